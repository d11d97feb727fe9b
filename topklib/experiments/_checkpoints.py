"""Arrays that took long to compute, kept on disk so that an interrupted run can go on."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from topklib import _files
from topklib._files import PathLike
from topklib.experiments._trials import SOFTWARE, digest

Arrays = dict[str, np.ndarray]

_CODE = [_files.checksum(file) for file in sorted(Path(__file__).parents[1].rglob("[!.]*.py"))]
"""A run is often repeated after the code was mended, under the same version number."""


def remembered(folder: PathLike | None, key: object, compute: Callable[[], Arrays]) -> Arrays:
    """What this software stored under `key`. If that is absent or damaged, it is computed."""
    if folder is None:
        return compute()
    name = digest([SOFTWARE, _CODE, key])
    return _files.remembered(Path(folder).expanduser() / f"{name}.npz", compute)
