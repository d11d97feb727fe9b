"""Run many selectors in local processes or on a Dask cluster, and resume where a run stopped."""

import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import lru_cache, partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import pandas as pd
import torch
from tqdm.auto import tqdm

from topklib import _checks as check
from topklib import _files, _loop, _workers, _writing
from topklib._files import PathLike
from topklib.costs import sorted_ks
from topklib.data import load_dataset
from topklib.data.datasets import portable_source, source_checksum, source_path
from topklib.experiments import _trials
from topklib.experiments.cardinality import RECIPES, Experiment
from topklib.losses import CATALOGUE

__all__ = ["read_sweep", "sweep"]

_COLUMNS = {"data", "recipe", "loss", "lam", "ks", "seed", "coverage", "mean_size", "fixed_size"}
_ONE_AT_A_TIME = threading.Lock()
"""torch has one random state for all threads of a worker."""


class _Job(NamedTuple):
    source: str
    rows: str
    """The checksum of the rows in `source` and in a test file beside it."""
    task: dict[str, Any]

    def is_done_by(self, trial: dict[str, Any]) -> bool:
        """Early trials name only their file's checksum, which settles the rows of an .npz."""
        assumed = self.rows if source_path(self.source).suffix == ".npz" else None
        return trial.get("task") == self.task and trial.get("rows", assumed) == self.rows


@lru_cache(maxsize=2)
def _experiment(source: str, rows: str, reading: tuple, seed: int, **more: Any) -> Experiment:
    data = load_dataset(source, **dict(reading))
    if _trials.rows_checksum(data) != rows:
        raise ValueError(f"{source} on this worker is not the data that the sweep was started with")
    return Experiment(data, [seed], progress=False, **more)


def _work(job: _Job, device: str) -> dict[str, Any] | str:
    """A trial, or why it failed. With one thread, its digits do not depend on the cores."""
    source, rows, task = job
    reading = tuple((name, task.get(name)) for name in ("label_column", "encoding"))
    seed = task["seed"]
    with _ONE_AT_A_TIME:
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            study = _experiment(source, rows, reading, seed, epochs=task["epochs"], device=device)
            line = study.trial(task["recipe"], task["loss"], task["lam"], task["ks"], False, seed)
        except Exception as error:
            return f"{task}: {error!r}"
        finally:
            torch.set_num_threads(threads)
    return {"task": task, "line": line, "software": _trials.SOFTWARE, "rows": rows}


def _plan(
    sources: list[str], choices: Sequence[Any], grid: dict[str, list], reading: dict[str, Any]
) -> dict[str, _Job]:
    """Each job by its file name. Jobs that share a base model are adjacent."""
    plan: dict[str, _Job] = {}
    for source in sources:
        dataset = Experiment(load_dataset(source, **reading)).data
        about = {"data": dataset.name, "sha256": source_checksum(source)}
        about |= {name: value for name, value in reading.items() if value}
        axes = grid | {"ks": [sorted_ks(ks, len(dataset.classes)) for ks in choices]}
        rows = _trials.rows_checksum(dataset)
        for values in product(*axes.values()):
            task = about | dict(zip(axes, values, strict=True))
            job = plan.setdefault(f"{_trials.digest(task)}.json", _Job(source, rows, task))
            if job.rows != rows:
                raise ValueError(f"two data sets are called {dataset.name!r}: rename one of them")
    if not plan:
        raise ValueError("the sweep is empty: every list needs at least one value")
    return plan


def _only_repeats(table: Path, trials: dict[str, dict[str, Any]]) -> bool:
    """Whether the table holds nothing but lines of these trials, as in a sweep that was copied."""
    lines = pd.DataFrame([trial["line"] for trial in trials.values() if trial])
    known = lines.to_csv(index=False).encode().splitlines()
    return table.is_file() and set(table.read_bytes().splitlines()) <= set(known)


def sweep(
    out: PathLike = "sweep",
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
    encoding: str | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Run all combinations that `out` does not hold yet, and write `out/sweep.csv`.

    `choices` lists the sets K. The table is that of `Experiment.run`. One that was edited is
    replaced only with `overwrite`.
    """
    if scheduler is None:
        _loop.pick_device(device)
    jobs = min(joblib.cpu_count(), 8) if jobs is None else check.whole(jobs, "jobs", 1)
    grid: dict[str, list] = {
        "seed": [check.whole(seed, "seed", 0) for seed in seeds],
        "epochs": [None if epochs is None else check.whole(epochs, "epochs", 1)],
        "recipe": [check.choice(recipe, "recipe", RECIPES) for recipe in recipes],
        "loss": [check.choice(loss, "loss", CATALOGUE) for loss in losses],
        "lam": [check.number(lam, "lam") for lam in lams],
    }
    sources = [portable_source(source) for source in data]
    plan = _plan(sources, choices, grid, {"label_column": label_column, "encoding": encoding})
    folder = Path(out).expanduser()
    stored = {path.name: _trials.read(path) for path in folder.glob("trials/*.json")}
    missing = [name for name, job in plan.items() if not job.is_done_by(stored.get(name, {}))]
    calls = {name: partial(_work, plan[name], device) for name in missing}

    def output() -> AbstractContextManager[Path]:
        is_free = overwrite or _only_repeats(folder / "sweep.csv", stored)
        return _writing.output_folder(folder, ["sweep.csv"], is_free, sources)

    with output():  # to refuse now; the table may also be edited while the trials run
        pass
    if scheduler and calls:
        results = _workers.on_cluster(calls, scheduler)
    else:
        results = _workers.locally(calls, jobs)
    trials, failures = dict(stored), []
    for name, result in tqdm(results, "sweep", len(calls), disable=not progress):
        if isinstance(result, str):
            failures.append(result)
        else:
            trials[name] = result
            _trials.write(folder / "trials" / name, result)
    _experiment.cache_clear()
    if failures:
        raise RuntimeError(
            f"{len(failures)} of {len(plan)} trials failed; the others are saved, and a new run "
            f"tries these again. The first was {failures[0]}"
        )
    table = pd.DataFrame([trials[name]["line"] for name in plan])
    with output() as scratch:
        _files.write_csv(scratch / "sweep.csv", table)
    return table


def read_sweep(path: PathLike) -> pd.DataFrame:
    """A table that `sweep` or the experiments notebook wrote; `path` may be the sweep's folder."""
    given = Path(path).expanduser()
    file = _files.existing(given / "sweep.csv" if given.is_dir() else given)
    with _files.naming(file):
        text = dict.fromkeys(("data", "ks", "counts"), str)
        table = pd.read_csv(file, dtype=text, keep_default_na=False)
        if missing := sorted(_COLUMNS - set(table)):
            raise ValueError(f"it is not the table of a sweep: it lacks {', '.join(missing)}")
    return table.assign(data=table["data"].str.replace(r"^'(?=\s*[=+\-@])", "", regex=True))
