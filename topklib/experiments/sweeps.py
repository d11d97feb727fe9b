"""Run many selectors in local processes or on a Dask cluster, and resume where a run stopped."""

import hashlib
import json
import os
import threading
import warnings
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import torch
from tqdm.auto import tqdm

from topklib import _checks as check
from topklib import _files, _loop
from topklib._files import PathLike
from topklib.costs import sorted_ks
from topklib.data import load_dataset
from topklib.data.datasets import portable_source, source_checksum
from topklib.experiments import _trials
from topklib.experiments._pool import workers as _workers
from topklib.experiments.cardinality import RECIPES, Experiment
from topklib.losses import CATALOGUE

__all__ = ["read_sweep", "sweep"]

_ONE_AT_A_TIME = threading.Lock()
"""torch has one random state for all threads of a worker."""


class _Job(NamedTuple):
    source: str
    rows: str
    """The checksum of the rows in `source` and in a test file beside it."""
    task: dict[str, Any]


@lru_cache(maxsize=2)
def _experiment(
    source: str, column: str | None, rows: str, seed: int, epochs: int | None, device: str
) -> Experiment:
    data = load_dataset(source, label_column=column)
    if _trials.rows_checksum(data) != rows:
        raise ValueError(f"{source} on this worker is not the data that the sweep was started with")
    return Experiment(data, [seed], epochs=epochs, device=device, progress=False)


def _work(source: str, rows: str, task: dict[str, Any], device: str) -> dict[str, Any]:
    """One trial. With one thread, its digits do not depend on the number of cores."""
    with _ONE_AT_A_TIME:
        torch.set_num_threads(1)
        column = task.get("label_column")
        experiment = _experiment(source, column, rows, task["seed"], task["epochs"], device)
        line = experiment.trial(
            task["recipe"], task["loss"], task["lam"], task["ks"], False, task["seed"]
        )
    return {"line": line, "software": _trials.SOFTWARE, "rows": rows}


def _plan(
    data: Sequence[PathLike],
    choices: Sequence[Sequence[int] | None],
    grid: dict[str, Any],
    label_column: str | None,
) -> dict[str, _Job]:
    """Each job by its file name. Jobs that share a base model are adjacent."""
    plan: dict[str, _Job] = {}
    for source in map(portable_source, data):
        dataset = Experiment(load_dataset(source, label_column=label_column)).data
        about = {"data": dataset.name, "sha256": source_checksum(source)}
        about |= {"label_column": label_column} if label_column else {}
        sizes = [sorted_ks(ks, len(dataset.classes)) for ks in choices]
        rows = _trials.rows_checksum(dataset)
        for values in product(*grid.values(), sizes):
            task = about | dict(zip([*grid, "ks"], values))
            digest = hashlib.sha256(json.dumps(task, sort_keys=True).encode()).hexdigest()
            job = _Job(source, rows, task)
            if plan.setdefault(f"{digest[:20]}.json", job).rows != rows:
                raise ValueError(f"two data sets are called {dataset.name!r}: rename one of them")
    return plan


def _warn_stale(reasons: dict[str, str], plan: dict[str, _Job], consequence: str) -> None:
    if reasons:
        lines = [f"{n} ({_trials.describe(plan[n].task)}): {why}" for n, why in reasons.items()]
        heading = f"stale trials, {len(reasons)} of {len(plan)}. {consequence}"
        warnings.warn("\n  ".join([heading, *lines]), stacklevel=2)


def _stored(folder: Path, plan: dict[str, _Job]) -> dict[str, dict[str, Any]]:
    """The trials that need not run again."""
    trials = {name: t for name, job in plan.items() if (t := _trials.read(folder / name, job.task))}
    changed = [n for n, trial in trials.items() if trial.get("rows") not in (None, plan[n].rows)]
    consequence = f"They are trained again, and their old results go to {folder / 'stale'}."
    _warn_stale(dict.fromkeys(changed, "its rows have changed"), plan, consequence)
    for name in changed:
        _trials.retire(folder / name, trials.pop(name))
    return trials


def _train(
    plan: dict[str, _Job],
    folder: Path,
    device: str,
    progress: bool,
    jobs: int,
    scheduler: str | None,
) -> dict[str, dict[str, Any]]:
    """Every trial of the plan. Those that `folder` lacks are trained, and stored as they arrive."""
    trials, failures = _stored(folder, plan), []
    calls = {name: (*job, device) for name, job in plan.items() if name not in trials}
    if not calls:
        return trials
    try:
        with _workers(_work, calls, min(jobs, len(calls)), scheduler) as finished:
            bar = tqdm(finished, "sweep", len(plan), initial=len(trials), disable=not progress)
            for name, future in bar:
                if error := future.exception():
                    failures.append((plan[name].task, error))
                else:
                    trials[name] = future.result()
                    _trials.write(folder / name, plan[name].task, trials[name])
    except ConnectionError as lost:
        raise ConnectionError(
            f"{lost}; {len(trials)} of {len(plan)} trials are saved, and a new run does the rest"
        ) from None
    if failures:
        task, error = failures[0]
        cause = "a worker died" if isinstance(error, BrokenExecutor) else repr(error)
        raise RuntimeError(
            f"{len(failures)} of {len(plan)} trials failed; the others are saved, and a new run "
            f"tries these again. The first was {_trials.describe(task)}: {cause}"
        )
    return trials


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
    label_column: str | None = None,
) -> pd.DataFrame:
    """Run all combinations that `out` does not hold yet, and write `out/sweep.csv`.

    `choices` lists the sets K. The table is that of `Experiment.run`. Local workers are new
    processes, so a script must call this under `if __name__ == "__main__":`. A warning lists the
    trials that are stale, because other code made them or their rows have changed.
    """
    if scheduler is None:
        _loop.pick_device(device)
    grid = {
        "seed": [check.whole(seed, "seed", 0) for seed in seeds],
        "epochs": [None if epochs is None else check.whole(epochs, "epochs", 1)],
        "recipe": [check.choice(recipe, "recipe", RECIPES) for recipe in recipes],
        "loss": [check.choice(loss, "loss", CATALOGUE) for loss in losses],
        "lam": [check.number(lam, "lam") for lam in lams],
    }
    jobs = min(os.cpu_count() or 1, 8) if jobs is None else check.whole(jobs, "jobs", 1)
    plan, folder = _plan(data, choices, grid, label_column), Path(out).expanduser() / "trials"
    if not plan:
        raise ValueError("the sweep is empty: every list needs at least one value")
    folder.mkdir(parents=True, exist_ok=True)
    trials = _train(plan, folder, device, progress, jobs, scheduler)
    table = pd.DataFrame([trials[name]["line"] for name in plan])
    with _files.atomic(folder.with_name("sweep.csv")) as temporary:
        _files.write_csv(temporary, table)
    stale = {n: f"made with {why}" for n in plan if (why := _trials.why_stale(trials[n]))}
    consequence = f"They are in the table. To train them again, delete their files in {folder}."
    _warn_stale(stale, plan, consequence)
    return table


def read_sweep(path: PathLike) -> pd.DataFrame:
    """A table that `sweep` or the experiments notebook wrote; `path` may be the sweep's folder."""
    given = Path(path).expanduser()
    file = _files.existing(given / "sweep.csv" if given.is_dir() else given)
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
