"""The file of a saved model: an .npz archive of plain arrays, with a JSON header."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from topklib import _files
from topklib._checks import to_numpy
from topklib._files import PathLike

VERSION = 2
_FORMAT = "topklib-model"


def _plain(value: Any) -> Any:
    """Ranges, sets, arrays and NumPy scalars in the form that JSON has for them."""
    return to_numpy(sorted(value) if isinstance(value, set | frozenset) else value).tolist()


def write(path: PathLike, kind: str, params: dict[str, Any], fitted: dict[str, Any]) -> None:
    """Store a model's class name, arguments and fitted attributes."""
    arrays = {f"weights/{name}": value for name, value in fitted["weights_"].items()}
    arrays["classes"] = fitted["classes_"]
    state = {name: value for name, value in fitted.items() if name not in ("weights_", "classes_")}
    header = {"format": _FORMAT, "version": VERSION, "class": kind, "params": params}
    text = json.dumps(header | {"state": state}, default=_plain)
    _files.write_npz(path, {"header": np.array(text), **arrays})


def read(path: Path) -> tuple[str, dict[str, Any], dict[str, Any]]:
    """The inverse of `write`."""
    arrays = _files.read_npz(path)
    try:
        header = json.loads(str(arrays.get("header")))
    except json.JSONDecodeError:
        header = None
    if not isinstance(header, dict) or header.get("format") != _FORMAT:
        raise ValueError("it is not a model saved by topklib")
    if header["version"] > VERSION:
        raise ValueError(
            f"it has format version {header['version']}, which is newer than this topklib reads "
            f"({VERSION}): upgrade topklib"
        )
    weights = {name[8:]: value for name, value in arrays.items() if name.startswith("weights/")}
    fitted = header["state"] | {"weights_": weights, "classes_": arrays["classes"]}
    return header["class"], header["params"], fitted
