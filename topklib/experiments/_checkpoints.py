"""Arrays that took long to compute, kept on disk so that an interrupted run can go on."""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from topklib import _files
from topklib._files import PathLike
from topklib.experiments._trials import SOFTWARE

Arrays = dict[str, np.ndarray]


def _name(key: object) -> str:
    return hashlib.sha256(json.dumps(key, default=repr).encode()).hexdigest()[:20]


def remembered(folder: PathLike | None, key: object, compute: Callable[[], Arrays]) -> Arrays:
    """What this software stored under `key`. If that is absent or damaged, it is computed."""
    if folder is None:
        return compute()
    path = Path(folder).expanduser() / _name(SOFTWARE) / f"{_name(key)}.npz"
    with suppress(ValueError):
        return _files.read_npz(path)
    arrays = compute()
    _files.write_npz(path, arrays)
    return arrays
