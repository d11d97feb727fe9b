"""The file of a saved model: an .npz archive of plain arrays, with a JSON header."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from topklib import _files
from topklib._checks import to_numpy
from topklib._files import PathLike

VERSION = 3
_FORMAT = "topklib-model"

Values = dict[str, Any]


def _plain(value: Any) -> Any:
    """Ranges, sets, arrays and NumPy scalars in the form that JSON has for them."""
    return to_numpy(sorted(value) if isinstance(value, set | frozenset) else value).tolist()


def write(path: PathLike, kind: str, params: Values, fitted: Values) -> None:
    """Store a model's class name, arguments and fitted attributes."""
    arrays = {f"weights/{name}": value for name, value in fitted["weights_"].items()}
    arrays["classes"] = fitted["classes_"]
    state = {name: value for name, value in fitted.items() if name not in ("weights_", "classes_")}
    header = {"format": _FORMAT, "version": VERSION, "class": kind, "params": params}
    text = json.dumps(header | {"state": state}, default=_plain)
    _files.write_npz(path, {"header": np.array(text), **arrays})


def read(path: Path) -> tuple[str, Values, Values]:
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
    kind, params = header["class"], header["params"]
    fitted = header["state"] | {"weights_": weights, "classes_": arrays["classes"]}
    if header["version"] < VERSION:
        params, fitted = _upgraded(kind, params, fitted)
    return kind, params, fitted


def _upgraded(kind: str, params: Values, fitted: Values) -> tuple[Values, Values]:
    """A model of version 1 or 2, with the values that give the sets that it always gave."""
    lacking: Values = {"score_columns_": None, "feature_columns_": None, "numbered_labels_": False}
    lacking |= {"probabilities_": params["probabilities"], "saw_negative_": False}
    # False was the default, and so says nothing, unless the fit took probabilities for logits.
    if fitted.pop("saw_logits_", True) and not params["probabilities"]:
        params["probabilities"] = None
    if kind == "AdaptiveTopK":
        lacking |= {"coarse_": False, "temperature_": 1.0}
    if kind == "CardinalitySelector":
        lacking["unsure_first_"] = False
        params.setdefault("early_stopping", False)
        if params["size_cost"] == "k":
            params["size_cost"] = "linear"
    return params, lacking | fitted
