"""Files that hold a model's output."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from topklib import _checks as check
from topklib import _files
from topklib._files import PathLike
from topklib.data._table import read_table

__all__ = ["ScoreFile", "load_scores"]

_LIMIT = 2 * 2**30


@dataclass(frozen=True)
class ScoreFile:
    """(N, n) `scores`, `labels` as column numbers, and `notes` on anything that was assumed."""

    scores: np.ndarray
    labels: np.ndarray
    classes: np.ndarray
    features: np.ndarray | None = None
    ids: np.ndarray | None = None
    notes: list[str] = field(default_factory=list)


def load_scores(
    path: PathLike,
    *,
    probabilities: bool = False,
    label_column: str | None = None,
    labels: PathLike | None = None,
    features: PathLike | None = None,
) -> ScoreFile:
    """Read an .npz archive, an .npy pair, or a CSV or TSV table, of up to 2 GiB unpacked.

    `labels` and `features` are .npy files. For `x_scores.npy` the labels are looked for in
    `x_labels.npy` and then `labels.npy`. See docs/files.md.
    """
    file = _files.existing(path, _LIMIT)
    ids, notes = None, list[str]()
    with _files.naming(path):
        if file.suffix.lower() == ".npz":
            arrays = {key.lower(): value for key, value in _files.read_npz(file, _LIMIT).items()}
        elif file.suffix.lower() == ".npy":
            arrays, labels = {"scores": _files.read_npy(file)}, labels or _labels_beside(file)
        else:
            s, y, names, ids, notes = read_table(file, label_column)
            arrays = {"scores": s, "labels": y, "classes": np.array(names)}
    for name, other in (("labels", labels), ("features", features)):
        if other:
            found = _files.existing(other, _LIMIT)
            with _files.naming(other):
                arrays[name] = _files.read_npy(found)
    with _files.naming(path):
        return _checked(arrays, probabilities, ids, notes)


def _labels_beside(file: Path) -> Path:
    twin = re.sub(r"scores?|logits?|probabilities|prob[as]?s?", "labels", file.name, flags=re.I)
    for candidate in (file.with_name(twin), file.with_name("labels.npy")):
        if candidate != file and candidate.is_file():
            return candidate
    raise ValueError("an .npy file holds only the scores: give the labels' file with --labels")


def _checked(
    arrays: dict[str, np.ndarray], probabilities: bool, ids: np.ndarray | None, notes: list[str]
) -> ScoreFile:
    _files.require_arrays(arrays, "scores", "labels")
    arrays = {
        k: np.char.decode(v, "utf-8") if v.dtype.kind == "S" else v for k, v in arrays.items()
    }
    classes, labels, features = arrays.get("classes"), arrays["labels"], arrays.get("features")
    named = labels.dtype.kind == "U" or (classes is not None and classes.dtype.kind in "iu")
    if named and classes is None:
        raise ValueError("its labels are names: add an array `classes` that names the columns")
    s, y = check.scores_and_labels(arrays["scores"], labels, classes if named else None)
    if classes is not None and classes.shape != s.shape[1:]:
        raise ValueError(f"classes has shape {classes.shape}, but there are {s.shape[1]} columns")
    if probabilities:
        try:
            check.require_probabilities(s)
        except ValueError as error:
            raise ValueError(f"{error}; if they are logits, leave out --probabilities") from None
    check.require_logits(s)
    if features is not None:
        check.same_rows(s, "scores", features, "features")
        features = check.feature_matrix(features).numpy()
    sums_to_one = bool(s.min() >= 0) and bool(((s.sum(1) - 1).abs() < 0.05).double().mean() > 0.9)
    if sums_to_one and not probabilities:
        notes.append(
            "The rows look like probabilities, but are read as logits: pass --probabilities."
        )
    if probabilities and not sums_to_one:
        notes.append("The rows do not sum to 1, and are rescaled. Are they really probabilities?")
    classes = np.arange(s.shape[1]) if classes is None else classes
    return ScoreFile(s.numpy(), y.numpy(), classes, features, ids, notes)
