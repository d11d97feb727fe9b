"""Run the course in batch, refresh its stored outputs, copy it and export it."""

import json
import platform
import re
import shlex
import shutil
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from topklib import _checks as check
from topklib import _files, _loop
from topklib._files import PathLike
from topklib.course import _notebooks
from topklib.course._notebooks import NotebookError
from topklib.course._parallel import run_all
from topklib.course.settings import Settings
from topklib.data import Dataset, load_dataset
from topklib.data.datasets import _fingerprint
from topklib.sets.costs import _choices

__all__ = ["NotebookError", "copy_notebooks", "export", "refresh", "reproduce"]

_PACKAGES = (
    "topklib",
    "torch",
    "numpy",
    "scipy",
    "sympy",
    "scikit-learn",
    "matplotlib",
    "papermill",
)


def _selected(folder: PathLike | None, only: Sequence[str]) -> list[Path]:
    found = {re.sub(r"^\d+_", "", path.stem): path for path in _notebooks.paths(folder)}
    names = [re.sub(r"^\d+_|\.ipynb$", "", name) for name in only]
    return [found[check.choice(name, "notebook", found)] for name in names] or list(found.values())


def _with_data(parameters: dict[str, Any], default: str | None) -> dict[str, Any]:
    """Read every data set now, to fail early, and send multilabel ones to their own parameter.

    The notebooks fall back on `default` if `data` stays unset, so K must then suit that one.
    """
    routed: dict[str, list[str]] = {}
    names = set()

    def checked(source: str) -> Dataset:
        data = load_dataset(source)
        if data.name in names:
            raise ValueError(f"two data sets are called {data.name!r}: rename one of the files")
        names.add(data.name)
        if not data.multilabel:
            with _files.naming(source):
                _choices(parameters.get("ks"), len(data.classes))
        return data

    for source in dict.fromkeys(parameters.get("data", []) + parameters.get("multilabel_data", [])):
        parameter = "multilabel_data" if checked(source).multilabel else "data"
        routed.setdefault(parameter, []).append(source)
    if default and "data" not in routed:
        checked(default)
    return {key: value for key, value in parameters.items() if not key.endswith("data")} | routed


def _record(name: str, parameters: dict[str, Any], notebook: Any) -> str:
    """What made a notebook's figures. Files appear by name and checksum, not by path."""
    sources = parameters.get("data", []) + parameters.get("multilabel_data", [])
    words = ["topklib", "reproduce", "--only", name]
    for source in sources:
        words += ["--data", Path(source).name]
    for key, value in parameters.items():
        if key == "full":
            words += ["--full"] * value
        elif not key.endswith("data"):
            shown = Path(value).name if isinstance(value, str) else json.dumps(value)
            words += ["-p", key, shown.replace("null", "None")]
    record = {
        "command": shlex.join(words),
        "defaults": [c.source for c in notebook.cells if _notebooks.tagged(c, "parameters")][
            0
        ].splitlines(),
        "sha256": {Path(source).name: _fingerprint(source) for source in sources},
        "device": _loop.pick_device(parameters.get("device", "auto")).type,
        "versions": {"python": platform.python_version()}
        | {name: version(name) for name in _PACKAGES},
    }
    return json.dumps(record, indent=2, ensure_ascii=False) + "\n"


def reproduce(
    out: PathLike = "results",
    parameters: Mapping[str, Any] | None = None,
    *,
    only: Sequence[str] = (),
    notebooks: PathLike | None = None,
    solutions: bool = False,
    timeout: int = 6 * 3600,
    jobs: int | None = None,
) -> None:
    """Run the course, or the notebooks in `only`, into `out`/figures and `out`/executed.

    Each notebook gets those of the `parameters` that it declares. `timeout` is in seconds for each
    cell. `jobs` notebooks run at once: by default one for each core, up to 4. If one fails, it is
    kept in `out`/failed, the others stop, and nothing else in `out` changes.
    """
    jobs = None if jobs is None else check.whole(jobs, "jobs", 1)
    sources = {path: _notebooks.read(path) for path in _selected(notebooks, only)}
    declared = {path: _notebooks.parameter_names(source) for path, source in sources.items()}
    known = sorted({name for names in declared.values() for name in names} - {"out"})
    default = "letter" if notebooks is None and "data" in known else None
    given = _with_data(vars(Settings(**(parameters or {}))), default)
    for name in given:
        if name not in known:
            raise ValueError(
                f"no notebook that is run has the parameter {name!r}; they have: {', '.join(known)}"
            )

    def run(scratch: Path, path: Path, **options: Any) -> None:
        start, target = time.perf_counter(), scratch / "executed" / path.name
        own = {name: value for name, value in given.items() if name in declared[path]}
        place = {"out": str(scratch)} if "out" in declared[path] else {}
        done = _notebooks.execute(sources[path], target, own | place, timeout, solutions, **options)
        if place:
            _notebooks.forget_scratch(done, "out")
            _notebooks.write(done, target)
            name = re.sub(r"^\d+_", "", path.stem)
            _files.write_text(scratch / "figures" / f"{name}.json", _record(name, own, done))
        sys.stderr.write(f"{path.name}: {time.perf_counter() - start:.0f} s\n")

    with _notebooks.staging(out) as scratch:
        print(f"Running {', '.join(path.stem for path in sources)}.", file=sys.stderr)
        try:
            run_all(partial(run, scratch), sources, jobs)
        except NotebookError as error:
            kept = scratch.parent / "failed" / error._path.name
            if not error._path.exists():
                raise
            kept.parent.mkdir(exist_ok=True)
            error._path.replace(kept)
            raise NotebookError(f"{error}\nIt is kept as {kept}.") from None


def refresh(folder: PathLike = "notebooks", *, only: Sequence[str] = ()) -> None:
    """Run the notebooks in `folder` with their defaults, and store their new outputs in them."""
    with tempfile.TemporaryDirectory() as scratch:

        def run(path: Path, **options: Any) -> None:
            source, target = _notebooks.read(path), Path(scratch) / path.name
            _notebooks.write(_notebooks.execute(source, target, {}, 3600, **options), path)
            sys.stderr.write(f"{path.name}\n")

        run_all(run, _selected(folder, only), None)


def copy_notebooks(folder: PathLike) -> bool:
    """Copy the course into `folder` unless that has notebooks already. Returns whether it did."""
    target = Path(folder)
    if any(target.glob("*.ipynb")):
        return False
    target.mkdir(parents=True, exist_ok=True)
    for path in _notebooks.paths():
        shutil.copyfile(path, target / path.name)
    return True


def export(out: PathLike = "site", notebooks: PathLike | None = None) -> None:
    """Write the executed notebooks as linked HTML pages; the first is also index.html."""
    with _notebooks.staging(out) as scratch:
        for i, path in enumerate(_notebooks.paths(notebooks)):
            notebook = _notebooks.read(path)
            _notebooks.require_executed(notebook, path.name)
            for cell in notebook.cells:
                if cell.cell_type == "markdown":
                    cell.source = re.sub(r"\]\(([\w-]+)\.ipynb", r"](\1.html", cell.source)
            page = _notebooks.html(notebook, path.stem, template_name="classic")
            for name in [path.stem] + ["index"] * (i == 0):
                _files.write_text(scratch / f"{name}.html", page)
