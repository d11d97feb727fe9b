"""Scores in NumPy's files."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from topklib import _checks as check
from topklib import _files
from topklib._checks import Array
from topklib.data import _names, _request
from topklib.data._request import Found, Request

_SCORE_KEYS = ("logits", "probs", "probabilities", "proba", "probas", "y_score", "y_prob")
_LABEL_KEYS = ("labels", "label", "y_true", "targets", "target", "y")


def labels_beside(file: Path, required: bool) -> Path | None:
    """`x_labels.npy` for `x_scores.npy`. A folder's `labels.npy` may belong to other scores."""
    twin = re.sub(r"scores?|logits?|probabilities|prob[as]?s?", "labels", file.name, flags=re.I)
    for name in (twin, "labels.npy") if required else (twin,):
        if name != file.name and file.with_name(name).is_file():
            return file.with_name(name)
    if required:
        raise ValueError("an .npy file holds only the scores: give the labels' file with --labels")
    return None


def _pick(arrays: dict[str, np.ndarray], keys: Sequence[str], notes: list[str]) -> Array:
    """The array of the first of `keys` that is there, with a note if it had a rival."""
    found = [key for key in keys if key in arrays]
    if len(found) > 1:
        notes.append(f"The array {found[0]!r} was read, and not {_names.listed(found[1:])}.")
    return arrays[found[0]] if found else None


def _given_labels(arrays: dict[str, np.ndarray], asked: Request, notes: list[str]) -> Array:
    if asked.labels is not None:
        return asked.labels
    named = (asked.label_column or "").lower()
    labels = _pick(arrays, [named] if named in arrays else _LABEL_KEYS, notes)
    if labels is None and (named or asked.require_labels):
        _files.require_arrays(arrays, named or "labels")
    if named and named not in arrays:
        notes.append(f"--label-column was ignored, as no array is called {named!r}.")
    return labels


def _label_columns(
    labels: np.ndarray, scores: np.ndarray, names: list[str] | None, strict: bool
) -> _names.Labels:
    listed = _request.label_list(labels, scores)
    if _request.is_one_hot(labels, scores):
        return _names.Labels(listed, [], [], counted=True)
    if names:
        if listed.dtype.kind in "US" and len(set(names)) < len(names):
            raise ValueError("classes names a class twice")
        return _names.label_columns(_names.texts(listed), names, scores, range(len(scores)), strict)
    if listed.dtype.kind in "US":
        raise ValueError("its labels are names: add an array `classes` that names the columns")
    return _names.Labels(listed, [], [], counted=True)


def _groups(arrays: dict[str, np.ndarray], name: str | None, rows: int) -> np.ndarray | None:
    if name is None and "groups" not in arrays:
        return None
    name = (name or "groups").lower()
    _files.require_arrays(arrays, name)
    groups = arrays[name]
    if groups.size != rows:
        raise ValueError(f"{name} has shape {groups.shape}, but there are {rows} rows")
    groups = _names.texts(groups) if groups.dtype.kind in "US" else groups.ravel()
    for row in np.flatnonzero(groups == "" if groups.dtype.kind == "U" else groups != groups)[:1]:
        raise ValueError(f"row {row} has no group")
    return groups


def read(file: Path, asked: Request) -> Found:
    """An .npz archive, or an .npy file of scores alone."""
    if file.suffix.lower() == ".npy":
        arrays = {"scores": _files.read_npy(file)}
    else:
        arrays = {k.lower(): array for k, array in _files.read_npz(file, _request.LIMIT).items()}
    notes: list[str] = []
    keys = sorted(_SCORE_KEYS, key=lambda key: ("prob" in key) != asked.probabilities)
    if (scores := _pick(arrays, ["scores", *keys], notes)) is None:
        _files.require_arrays(arrays, "scores")
    if (labels := _given_labels(arrays, asked, notes)) is not None:
        check.same_rows(scores, "scores", labels, "labels")
    scores = check.score_matrix(scores).numpy()
    classes = arrays.get("classes", np.arange(scores.shape[1]))
    if classes.shape != scores.shape[1:]:
        raise ValueError(
            f"classes has shape {classes.shape}, but there are {scores.shape[1]} columns"
        )
    classes = np.char.decode(classes, "utf-8") if classes.dtype.kind == "S" else classes
    if asked.score_columns is not None:
        kept = _request.chosen_columns(_names.texts(classes).tolist(), asked.score_columns, set())
        scores, classes = scores[:, kept], classes[kept]
    names = _names.texts(classes).tolist() if "classes" in arrays else None
    groups = _groups(arrays, asked.group_column, len(scores))
    found = Found(scores, None, False, classes, names, notes, arrays.get("features"), None, groups)
    if labels is None:
        return found
    model = asked.classes if len(asked.classes or ()) == len(classes) else None
    y = _label_columns(labels, scores, names or model, bool(names) and classes.dtype.kind in "iu")
    return found._replace(labels=y.columns, counted=y.counted, notes=notes + y.notes)
