"""Run the course in batch, and refresh its stored outputs."""

import hashlib
import json
import platform
import re
import shlex
import shutil
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from nbformat import NotebookNode

from topklib import _checks as check
from topklib import _files, _loop, _workers, _writing
from topklib._files import PathLike
from topklib.costs import sorted_ks
from topklib.course import notebooks as _notebooks
from topklib.course.notebooks import NotebookError
from topklib.course.settings import Settings, converted
from topklib.data.datasets import source_checksum, source_path
from topklib.data.splits import with_test_file
from topklib.experiments import BASES

__all__ = ["refresh", "reproduce"]

_PACKAGES = "topklib torch numpy scipy sympy scikit-learn matplotlib papermill"
_DATA = ("data", "multilabel_data")
_FILES = ("base", "test_data", "sweep", "file", "labels", "features")
_READING = ("probabilities", "label_column", "score_columns", "test_data", "encoding")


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
        path.absolute(): _short(path.stem) if shorts.count(_short(path.stem)) == 1 else path.stem
        for path in chosen or found
    }


def _sources(parameters: dict[str, Any]) -> list[str]:
    return parameters.get("data", []) + parameters.get("multilabel_data", [])


def _test_files(sources: list[str]) -> list[str]:
    return [str(file) for source in sources for file in with_test_file(source_path(source))[1:]]


def _inputs(parameters: dict[str, Any]) -> list[str]:
    """The data sets and the other files that the parameters name."""
    paths = [Path(parameters.get(name) or "") for name in _FILES]
    files = [str(path) for path in paths if path.is_absolute() and path.is_file()]
    return _sources(parameters) + _test_files(_sources(parameters)) + files


def _with_data(parameters: dict[str, Any], is_experiment: bool) -> dict[str, Any]:
    """Read every data set now, to fail early, and send multilabel ones to their own parameter."""
    reading = {name: parameters[name] for name in _READING if name in parameters}
    run = Settings(**reading, ks=parameters.get("ks"), base=parameters.get("base", "linear"))
    test_files = _test_files(_sources(parameters))
    sources = [each for each in dict.fromkeys(_sources(parameters)) if each not in test_files]
    if parameters.get("test_data") and len(sources) != 1:
        raise ValueError("--test-data needs one --data, whose test rows it holds")
    routed = {name: value for name, value in parameters.items() if name not in _DATA}
    names = set()
    for source in sources:
        data = run.dataset(source)
        if data.name in names:
            raise ValueError(f"two data sets are called {data.name!r}: rename one of the files")
        names.add(data.name)
        routed.setdefault("multilabel_data" if data.multilabel else "data", []).append(source)
        if not data.multilabel:
            with _files.naming(source):
                sorted_ks(run.ks, len(data.classes))
    if run.base not in BASES:
        if "data" in routed:
            raise ValueError("stored scores take the place of a data set: leave out --data")
        run.studies([0])
    elif is_experiment and "data" not in routed:
        with _files.naming("letter"):  # the default
            sorted_ks(run.ks, len(Settings().dataset("letter").classes))
    return routed


def _checked(parameters: Mapping[str, Any], defaults: dict[str, str]) -> dict[str, Any]:
    """The parameters as the notebooks get them. `defaults` has those that they declare."""
    given = {name: converted(name, value, defaults) for name, value in parameters.items()}
    given = _with_data(given, is_experiment="data" in defaults and "base" in defaults)
    known = sorted(set(defaults) - {"out"})
    for name in given:
        if name not in known:
            raise ValueError(
                f"no notebook that is run has the parameter {name!r}; they have: {', '.join(known)}"
            )
    return given


def _record(name: str, parameters: dict[str, Any], notebook: NotebookNode) -> str:
    """What makes a notebook's figures. Files appear by name and checksum, not by path."""
    words = ["topklib", "reproduce", "--only", name]
    for source in _sources(parameters):
        words += ["--data", Path(source).name]
    for key, value in parameters.items():
        if key == "full" and value:
            words.append("--full")
        elif key in (*_FILES, "checkpoints") and value:
            words += ["-p", key, Path(value).name]
        elif key == "score_columns" and isinstance(value, list):
            words += ["-p", key, ",".join('"{}"'.format(each.replace('"', '""')) for each in value)]
        elif key not in _DATA:
            words += ["-p", key, str(value)]
    versions = {package: version(package) for package in _PACKAGES.split()}
    record = {
        "command": shlex.join(words),
        "defaults": _notebooks.parameter_cell(notebook).splitlines(),
        "sha256": {Path(file).name: source_checksum(file) for file in _inputs(parameters)},
        "device": _loop.pick_device(parameters.get("device", "auto")).type,
        "versions": {"python": platform.python_version()} | versions,
    }
    return json.dumps(record, indent=2, ensure_ascii=False) + "\n"


@contextmanager
def _keeping_failure(out: Path, overwrite: bool) -> Iterator[None]:
    """Put a notebook that fails into `out`/failed, and say so."""
    try:
        yield
    except NotebookError as error:
        name = f"failed/{error.name}"
        try:
            with _writing.output_folder(out, overwrite=overwrite) as scratch:
                _notebooks.write(error.notebook, scratch / name)
        except OSError as cause:
            raise NotebookError(f"{error}\n{cause}") from None
        raise NotebookError(f"{error}\nIt is kept as {out / name}.") from None


def reproduce(
    out: PathLike = "results",
    parameters: Mapping[str, Any] | None = None,
    *,
    only: Sequence[str] = (),
    notebooks: PathLike | None = None,
    solutions: bool = False,
    timeout: int = 6 * 3600,
    jobs: int | None = None,
    overwrite: bool = False,
) -> None:
    """Run the course, or the notebooks in `only`, into `out`/figures and `out`/executed.

    Each notebook gets those of the `parameters` that it declares. `timeout` is in seconds for each
    cell. `jobs` notebooks run at once: by default one for each core, up to 4. If one fails, it is
    kept in `out`/failed, the others stop, and earlier results stay. The next run of the experiment
    then goes on from what this one had trained. A file that topklib did not write, or that was
    changed, is replaced only with `overwrite`.
    """
    jobs = _notebooks.JOBS if jobs is None else check.whole(jobs, "jobs", 1)
    names = _selected(notebooks, only)
    sources = {path: _notebooks.read(path) for path in names}
    declared = {path: _notebooks.defaults(source) for path, source in sources.items()}
    defaults = {name: text for each in declared.values() for name, text in each.items()}
    given = _checked(parameters or {}, defaults)

    out = Path(out).expanduser().absolute()
    records = {path: f"figures/{names[path]}.json" for path in names if "out" in declared[path]}
    expected = [*records.values(), *(f"executed/{path.name}" for path in names)]
    results = _writing.output_folder(out, expected, overwrite, [*names, *_inputs(given)])
    calls, checkpoints, verdicts = {}, {}, []
    with results as scratch, _keeping_failure(out, overwrite):
        for path, source in sources.items():
            own = {name: value for name, value in given.items() if name in declared[path]}
            if path in records:
                record = _record(names[path], own, source)
                _files.write_text(scratch / records[path], record)
                own["out"] = str(scratch)
                if {"parts", "checkpoints"} <= declared[path].keys() and not own.get("checkpoints"):
                    command = hashlib.sha256(record.encode()).hexdigest()[:20]
                    checkpoints[path] = out / ".unfinished-experiment" / command
                    own["checkpoints"] = str(checkpoints[path])
            folder = path.parent if notebooks else Path.cwd()
            calls[path] = partial(_notebooks.run, source, path, own, timeout, folder, solutions)

        print(f"Running {', '.join(path.stem for path in names)}.", file=sys.stderr)
        start = time.perf_counter()
        for path, done in _workers.locally(calls, jobs):
            if path in records:
                _notebooks.forget_scratch(done, "out")
            if path in checkpoints:
                _notebooks.forget_scratch(done, "checkpoints")
            _notebooks.write(done, scratch / "executed" / path.name)
            print(f"{path.name}: done after {time.perf_counter() - start:.0f} s", file=sys.stderr)
            verdicts += [cell for cell in done.cells if _notebooks.tagged(cell, "verdict")]

    for folder in checkpoints.values():
        shutil.rmtree(folder, ignore_errors=True)
        with suppress(OSError):  # it may hold the checkpoints of other commands
            folder.parent.rmdir()
    for name in _writing.own_files(out) & {f"failed/{path.name}" for path in names}:
        (out / name).unlink()
    outputs = [output for cell in verdicts for output in cell.get("outputs", ())]
    print("".join(output.text for output in outputs if output.get("name") == "stdout"), end="")


def refresh(folder: PathLike = "notebooks", *, only: Sequence[str] = ()) -> None:
    """Run the notebooks in `folder` with their defaults, and store their new outputs in them.

    Nothing else in them changes. One that is saved meanwhile is left alone, which is an error.
    """
    before = {path: path.read_bytes() for path in _selected(folder, only)}
    sources = {path: _notebooks.read(path) for path in before}
    calls = {p: partial(_notebooks.run, sources[p], p, {}, 3600, p.parent) for p in sources}
    saved = []
    for path, done in _workers.locally(calls, _notebooks.JOBS):
        if path.read_bytes() != before[path]:
            saved.append(path.name)
            continue
        for cell, ran in zip(sources[path].cells, done.cells, strict=True):
            if cell.cell_type == "code" and not _notebooks.tagged(cell, "skip-execution"):
                cell.outputs, cell.execution_count = ran.outputs, ran.execution_count
        sources[path].metadata.setdefault("language_info", done.metadata.language_info)
        _notebooks.write(sources[path], path)
        print(path.name, file=sys.stderr)
    if saved:
        raise NotebookError(
            f"{', '.join(sorted(saved))} changed while running. What was saved is kept, without "
            "the new outputs: refresh again"
        )
