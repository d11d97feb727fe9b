"""Run the course in batch, and refresh its stored outputs."""

import json
import platform
import re
import shlex
import shutil
import sys
import time
from collections.abc import Mapping, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from topklib import _checks as check
from topklib import _files, _loop, _writing
from topklib._files import PathLike
from topklib.costs import sorted_ks
from topklib.course import notebooks as _notebooks
from topklib.course._parallel import run_all
from topklib.course.exports import copy_notebooks, export
from topklib.course.notebooks import NotebookError
from topklib.course.settings import _CONVERTERS, Settings, _own
from topklib.data import Dataset
from topklib.data.datasets import source_checksum, source_path
from topklib.data.splits import with_test_file
from topklib.experiments import BASES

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


_DATA = ("data", "multilabel_data")
_CHECKPOINTS = ".unfinished-experiment"
_READING = ("label_column", "score_columns", "test_data", "encoding")
_COMMON_NAMES = {"base": '"linear"', "parts": '"all"', "test_data": '""', "checkpoints": '""'}
"""With another default than these, such a parameter is one of a user's own."""


def _short(name: str) -> str:
    return re.sub(r"^\d+_", "", name)


def _selected(folder: PathLike | None, only: Sequence[str]) -> dict[Path, str]:
    """The notebooks to run, with their names. A name keeps its number if it needs it."""
    found, chosen = _notebooks.paths(folder), []
    shorts = [_short(path.stem) for path in found]
    for name in (each.removesuffix(".ipynb") for each in only):
        short = check.choice(_short(name), "notebook", dict.fromkeys(shorts))
        exact = [path for path in found if path.stem == name]
        chosen += exact or [path for path in found if _short(path.stem) == short]
    return {
        path: _short(path.stem) if shorts.count(_short(path.stem)) == 1 else path.stem
        for path in chosen or found
    }


def _with_data(parameters: dict[str, Any], default: str | None) -> dict[str, Any]:
    """Read every data set now, to fail early, and send multilabel ones to their own parameter.

    The notebooks fall back on `default` if `data` stays unset, so K must then suit that one.
    """
    routed: dict[str, list[str]] = {}
    names, sources = set(), parameters.get("data", []) + parameters.get("multilabel_data", [])
    run = Settings(**{name: parameters[name] for name in _READING if name in parameters})
    twins = {str(twin) for source in sources for twin in with_test_file(source_path(source))[1:]}
    sources = [source for source in dict.fromkeys(sources) if source not in twins]
    if parameters.get("test_data") and len(sources) != 1:
        raise ValueError("--test-data needs one --data, whose test rows it holds")

    def checked(source: str) -> Dataset:
        data = run.dataset(source)
        if data.name in names:
            raise ValueError(f"two data sets are called {data.name!r}: rename one of the files")
        names.add(data.name)
        if not data.multilabel:
            with _files.naming(source):
                sorted_ks(parameters.get("ks"), len(data.classes))
        return data

    for source in sources:
        parameter = "multilabel_data" if checked(source).multilabel else "data"
        routed.setdefault(parameter, []).append(source)
    if default and parameters.get("base", "linear") not in BASES:
        if "data" in routed:
            raise ValueError("stored scores take the place of a data set: leave out --data")
        Settings(**vars(run), base=parameters["base"], ks=parameters.get("ks")).studies([0])
    elif default and "data" not in routed:
        checked(default)
    return {key: value for key, value in parameters.items() if key not in _DATA} | routed


def _converted(parameters: Mapping[str, Any], defaults: dict[str, str]) -> dict[str, Any]:
    """The course's parameters as `Settings` checks them, and those that the notebooks add."""
    for name in parameters:
        check.choice(name, "parameter", defaults | _CONVERTERS)
    theirs = {name for name, text in _COMMON_NAMES.items() if defaults.get(name, text) != text}
    ours = {name: parameters[name] for name in parameters if name in _CONVERTERS.keys() - theirs}
    return vars(Settings(**ours)) | {
        name: _own(value, name, defaults[name])
        for name, value in parameters.items()
        if name not in ours
    }


def _keep(error: NotebookError, out: Path, scratch: Path) -> str:
    """Put the notebook that failed into `out`/failed, and say so."""
    name = Path("failed", error._name)
    try:
        with _writing.output_folder(out) as folder:
            _notebooks.write(error._notebook, folder / name)
    except OSError as cause:
        return f"It could not be kept: {cause.strerror or cause}."
    return f"It is kept as {out / name}."


def _record(name: str, parameters: dict[str, Any], notebook: Any) -> str:
    """What made a notebook's figures. Files appear by name and checksum, not by path."""
    sources = parameters.get("data", []) + parameters.get("multilabel_data", [])
    files = [file for source in sources for file in with_test_file(source_path(source))[1:]]
    words = ["topklib", "reproduce", "--only", name]
    for source in sources:
        words += ["--data", Path(source).name]
    for key, value in parameters.items():
        if key == "full":
            words += ["--full"] * value
        elif key not in _DATA:
            is_path = isinstance(value, str) and key in _CONVERTERS and Path(value).is_absolute()
            words += ["-p", key, Path(value).name if is_path else str(value)]
            files += [Path(value)] if is_path and Path(value).is_file() else []
    record = {
        "command": shlex.join(words),
        "defaults": [c.source for c in notebook.cells if _notebooks.tagged(c, "parameters")][
            0
        ].splitlines(),
        "sha256": {Path(source).name: source_checksum(source) for source in sources + files},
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
    kept in `out`/failed, the others stop, and earlier results stay. The next run of the experiment
    then goes on from what this one had trained.
    """
    jobs = None if jobs is None else check.whole(jobs, "jobs", 1)
    names = _selected(notebooks, only)
    sources = {path: _notebooks.read(path) for path in names}
    declared = {path: _notebooks.defaults(source) for path, source in sources.items()}
    defaults = {name: text for each in declared.values() for name, text in each.items()}
    known = sorted(set(defaults) - {"out"})
    is_course = notebooks is None or defaults.get("base") == _COMMON_NAMES["base"]
    default = "letter" if is_course and "data" in known else None
    given = _with_data(_converted(parameters or {}, defaults), default)
    for name in given:
        if name not in known:
            raise ValueError(
                f"no notebook that is run has the parameter {name!r}; they have: {', '.join(known)}"
            )

    verdicts: list[str] = []

    def run(scratch: Path, path: Path, **options: Any) -> None:
        start = time.perf_counter()
        own = {name: value for name, value in given.items() if name in declared[path]}
        place = {"out": str(scratch)} if "out" in declared[path] else {}
        if {"parts", "checkpoints"} <= declared[path].keys() and not own.get("checkpoints"):
            place["checkpoints"] = str(scratch.parent / _CHECKPOINTS)
        folder = path.parent if notebooks else "."
        done = _notebooks.run(
            sources[path], path.name, own | place, timeout, solutions, folder, **options
        )
        for name in place:
            _notebooks.forget_scratch(done, name)
        if "out" in place:
            record = _record(names[path], own, done)
            _files.write_text(scratch / "figures" / f"{names[path]}.json", record)
        _notebooks.write(done, scratch / "executed" / path.name)
        sys.stderr.write(f"{path.name}: {time.perf_counter() - start:.0f} s\n")
        for cell in done.cells:
            if _notebooks.tagged(cell, "verdict"):
                verdicts.extend(o.text for o in cell.outputs if o.get("name") == "stdout")

    with _notebooks.staging(out) as scratch:
        print(f"Running {', '.join(path.stem for path in sources)}.", file=sys.stderr)
        try:
            run_all(partial(run, scratch), sources, jobs)
        except NotebookError as error:
            raise NotebookError(f"{error}\n{_keep(error, scratch.parent, scratch)}") from None
    if any("checkpoints" in each for each in declared.values()):
        shutil.rmtree(scratch.parent / _CHECKPOINTS, ignore_errors=True)
    for path in sources:
        if f"failed/{path.name}" in _writing.own_files(scratch.parent):
            (scratch.parent / "failed" / path.name).unlink()
    print(*verdicts, sep="", end="")


def refresh(folder: PathLike = "notebooks", *, only: Sequence[str] = ()) -> None:
    """Run the notebooks in `folder` with their defaults, and store their new outputs in them.

    Nothing else in them changes. One that is saved meanwhile is left alone, which is an error.
    """
    saved = []

    def run(path: Path, **options: Any) -> None:
        before, notebook = _files.checksum(path), _notebooks.read(path)
        done = _notebooks.run(notebook, path.name, {}, 3600, folder=path.parent, **options)
        _notebooks.take_outputs(notebook, done)
        if _files.checksum(path) == before:
            _notebooks.write(notebook, path)
            sys.stderr.write(f"{path.name}\n")
        else:
            saved.append(path.name)

    run_all(run, _selected(folder, only), None)
    if saved:
        raise NotebookError(
            f"{', '.join(sorted(saved))} changed while running. What was saved is kept, without "
            "the new outputs: refresh again"
        )
