"""A sweep's stored trials, and what each was made with."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import torch

from topklib import _files
from topklib._version import __version__
from topklib.data import Dataset

_VERSION = 1


def _code_checksum() -> str:
    """Of the whole package, since code can change under one version number."""
    files = sorted(Path(__file__).parents[1].glob("**/[!.]*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


SOFTWARE = {
    "topklib": __version__,
    "torch": torch.__version__.split("+")[0],
    "code": _code_checksum(),
}
"""Taken at import, so that a worker which outlives an upgrade tells what it really runs."""


def checksum(*arrays: np.ndarray) -> str:
    """Of the arrays' shapes and values."""
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(str(array.shape).encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def rows_checksum(data: Dataset) -> str:
    """Of the rows as they were read, from however many files."""
    return checksum(data.x_train, data.y_train, data.x_test, data.y_test)


def read(path: Path, task: dict[str, Any]) -> dict[str, Any] | None:
    """The trial that an earlier run left, or None if it is absent or damaged."""
    try:
        content = json.loads(path.read_bytes())
        if content["version"] <= _VERSION:
            parts = {"line": dict(content["line"]), "software": dict(content.get("software", {}))}
            return content | parts if content["task"] == task else None
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None
    raise ValueError(f"{path} was written by a newer topklib: upgrade, or choose another folder")


def write(path: Path, task: dict[str, Any], trial: dict[str, Any]) -> None:
    """Store a trial: its `line` of the table, its `software` and the checksum of its `rows`."""
    _files.write_text(path, json.dumps({"version": _VERSION, "task": task} | trial))


def retire(path: Path, trial: dict[str, Any]) -> None:
    """Move a trial of other rows into the folder stale/ beside it."""
    (path.parent / "stale").mkdir(exist_ok=True)
    path.replace(path.parent / "stale" / f"{path.stem}-{trial['rows'][:8]}.json")


def why_stale(trial: dict[str, Any]) -> str | None:
    """How the software that made a trial differs from this, if it does."""
    software = trial["software"]
    if not software:
        return "an earlier topklib"
    for name in ("topklib", "torch"):
        if software.get(name) != SOFTWARE[name]:
            return f"{name} {software.get(name)}"
    return None if software == SOFTWARE else f"other code of topklib {__version__}"


def describe(task: dict[str, Any]) -> str:
    """A task's settings in words."""
    settings = (f"{name} {task[name]}" for name in ("recipe", "loss", "lam", "ks", "seed"))
    return f"{task['data']}, {', '.join(settings)}"
