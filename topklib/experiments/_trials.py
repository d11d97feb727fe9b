"""A sweep's stored trials, and the checksums that tell one from another."""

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
SOFTWARE = {"topklib": __version__, "torch": torch.__version__.split("+")[0]}


def digest(settings: object) -> str:
    """A file name that stands for the settings."""
    text = json.dumps(settings, sort_keys=True, default=repr)
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def checksum(*arrays: np.ndarray) -> str:
    """Of the arrays' shapes and values."""
    total = hashlib.sha256()
    for array in arrays:
        total.update(str(array.shape).encode())
        total.update(np.ascontiguousarray(array).data)
    return total.hexdigest()


def rows_checksum(data: Dataset) -> str:
    """Of the rows as they were read, from however many files."""
    return checksum(data.x_train, data.y_train, data.x_test, data.y_test)


def read(path: Path) -> dict[str, Any]:
    """The trial that an earlier run left. It is empty if the file is absent or damaged."""
    try:
        trial = json.loads(path.read_bytes())
        if trial["version"] <= _VERSION:
            return trial | {"line": dict(trial["line"])}
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return {}
    raise ValueError(f"{path} was written by a newer topklib: upgrade, or choose another folder")


def write(path: Path, trial: dict[str, Any]) -> None:
    """Store a trial: its `task`, its `line` of the table, its `software` and its `rows`."""
    _files.write_text(path, json.dumps({"version": _VERSION} | trial))
