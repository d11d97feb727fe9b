"""Run many selectors in local processes or on a Dask cluster, and resume where a run stopped."""

import hashlib
import json
import multiprocessing
import os
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor, as_completed
from contextlib import contextmanager
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from tqdm.auto import tqdm

from topklib import _checks as check
from topklib import _files, _loop
from topklib._files import PathLike
from topklib.data import load_dataset
from topklib.data.datasets import _fingerprint, _source
from topklib.experiments.cardinality import RECIPES, Experiment
from topklib.losses import LOSSES
from topklib.sets.costs import _choices

__all__ = ["read_sweep", "sweep"]

_VERSION = 1
_ONE_AT_A_TIME = threading.Lock()
"""torch has one random state for all threads of a worker."""


@lru_cache(maxsize=2)
def _experiment(
    source: str, fingerprint: str, seed: int, epochs: int | None, device: str
) -> Experiment:
    if _fingerprint(source) != fingerprint:
        raise ValueError(f"{source} on this worker is not the file that the sweep was started with")
    return Experiment(load_dataset(source), [seed], epochs=epochs, device=device, progress=False)


def _work(source: str, task: dict[str, Any], device: str) -> dict[str, Any]:
    """One line of the table. With one thread, its digits do not depend on the number of cores."""
    with _ONE_AT_A_TIME:
        torch.set_num_threads(1)
        experiment = _experiment(source, task["sha256"], task["seed"], task["epochs"], device)
        return experiment.trial(
            task["recipe"], task["loss"], task["lam"], task["ks"], False, task["seed"]
        )


@contextmanager
def _workers(jobs: int, scheduler: str | None) -> Iterator[Executor]:
    if scheduler is None:
        pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"))
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)
        return
    try:
        from distributed import Client
    except ImportError:
        raise ImportError('a scheduler needs the cluster extra: pip install ".[cluster]"') from None
    with Client(scheduler, timeout=20, set_as_default=False) as client:
        yield client.get_executor(pure=False)


def _stored(path: Path, task: dict[str, Any]) -> dict[str, Any] | None:
    """The line that an earlier run left, or None if it is absent or damaged."""
    try:
        content = json.loads(path.read_bytes())
        if content["version"] <= _VERSION:
            return dict(content["line"]) if content["task"] == task else None
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None
    raise ValueError(f"{path} was written by a newer topklib: upgrade, or choose another folder")


def _tasks(
    data: Sequence[PathLike], choices: Sequence[Sequence[int] | None], grid: dict[str, Any]
) -> dict[str, tuple[str, dict[str, Any]]]:
    """Each task by its file name. Tasks that share a base model are adjacent."""
    tasks = {}
    for source in map(_source, data):
        experiment, fingerprint = Experiment(load_dataset(source)), _fingerprint(source)
        sizes = [_choices(ks, len(experiment.data.classes)) for ks in choices]
        for values in product(*grid.values(), sizes):
            task = {"data": experiment.data.name, "sha256": fingerprint} | dict(
                zip([*grid, "ks"], values)
            )
            digest = hashlib.sha256(json.dumps(task, sort_keys=True).encode()).hexdigest()
            tasks[f"{digest[:20]}.json"] = source, task
    return tasks


def sweep(
    out: PathLike,
    data: Sequence[PathLike] = ("letter",),
    *,
    losses: Sequence[str] = ("logistic",),
    lams: Sequence[float] = (0.05,),
    choices: Sequence[Sequence[int] | None] = (None,),
    seeds: Sequence[int] = (0,),
    recipes: Sequence[str] = ("scores",),
    epochs: int | None = None,
    device: str = "auto",
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Run all combinations that `out` does not hold yet, and write `out/sweep.csv`.

    `choices` lists the sets K. The table is that of `Experiment.run`. Local workers are new
    processes, so a script must call this under `if __name__ == "__main__":`.
    """
    if scheduler is None:
        _loop.pick_device(device)
    grid = {
        "seed": [check.whole(seed, "seed", 0) for seed in seeds],
        "epochs": [None if epochs is None else check.whole(epochs, "epochs", 1)],
        "recipe": [check.choice(recipe, "recipe", RECIPES) for recipe in recipes],
        "loss": [check.choice(loss, "loss", LOSSES) for loss in losses],
        "lam": [check.number(lam, "lam") for lam in lams],
    }
    jobs = min(os.cpu_count() or 1, 8) if jobs is None else check.whole(jobs, "jobs", 1)
    tasks, folder = _tasks(data, choices, grid), Path(out) / "trials"
    if not tasks:
        raise ValueError("the sweep is empty: every list needs at least one value")
    folder.mkdir(parents=True, exist_ok=True)
    lines = {name: _stored(folder / name, task) for name, (_, task) in tasks.items()}
    missing, failures = [name for name in tasks if lines[name] is None], []
    if missing:
        with _workers(min(jobs, len(missing)), scheduler) as workers:
            names = {workers.submit(_work, *tasks[name], device): name for name in missing}
            done = len(tasks) - len(missing)
            for future in tqdm(
                as_completed(names), "sweep", len(tasks), initial=done, disable=not progress
            ):
                name = names[future]
                if error := future.exception():
                    failures.append((tasks[name][1], error))
                    continue
                lines[name] = future.result()
                content = {"version": _VERSION, "task": tasks[name][1], "line": lines[name]}
                _files.write_text(folder / name, json.dumps(content))
    if failures:
        task, error = failures[0]
        cause = "a worker died" if isinstance(error, BrokenExecutor) else repr(error)
        raise RuntimeError(
            f"{len(failures)} of {len(tasks)} trials failed; the others are saved, and a new run "
            f"tries these again. The first was {task}: {cause}"
        )
    table = pd.DataFrame(list(lines.values()))
    _files.write_csv(Path(out) / "sweep.csv", table)
    return table


def read_sweep(path: PathLike) -> pd.DataFrame:
    """A table that `sweep` or the experiments notebook wrote; `path` may be the sweep's folder."""
    file = _files.existing(Path(path) / "sweep.csv" if Path(path).is_dir() else path)
    with _files.naming(file):
        text = dict.fromkeys(("data", "ks", "counts"), str)
        table = pd.read_csv(file, dtype=text, keep_default_na=False)
        needed = {
            "data",
            "recipe",
            "loss",
            "lam",
            "ks",
            "seed",
            "coverage",
            "mean_size",
            "fixed_size",
        }
        if missing := sorted(needed - set(table)):
            raise ValueError(f"it is not the table of a sweep: it lacks {', '.join(missing)}")
    return table.assign(data=table["data"].str.replace(r"^'(?=\s*[=+\-@])", "", regex=True))
