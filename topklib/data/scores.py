"""Files that hold a model's output."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from topklib import _checks as check
from topklib import _files
from topklib._checks import Array
from topklib._files import PathLike
from topklib.data import _content, _names, _table
from topklib.data._table import Request

__all__ = ["ScoreFile", "load_scores"]

_LIMIT = 2 * 2**30
_SCORE_KEYS = ("logits", "probs", "probabilities", "proba", "probas", "y_score", "y_prob")
_LABEL_KEYS = ("labels", "label", "y_true", "targets", "target", "y")
_TORCH_SUFFIXES = (".pt", ".pth", ".safetensors")


@dataclass(frozen=True)
class ScoreFile:
    """(N, n) `scores`, `labels` as column numbers, and `notes` on anything that was assumed."""

    scores: np.ndarray
    labels: Array
    """(N,) column numbers. None only if the file has none, and none were required."""
    classes: np.ndarray
    features: np.ndarray | None = None
    ids: np.ndarray | None = None
    notes: list[str] = field(default_factory=list)
    groups: np.ndarray | None = None


def load_scores(
    path: PathLike,
    *,
    probabilities: bool = False,
    label_column: str | None = None,
    labels: PathLike | None = None,
    features: PathLike | None = None,
    score_columns: str | Sequence[str] | None = None,
    group_column: str | None = None,
    encoding: str | None = None,
    classes: Array = None,
    require_labels: bool = True,
) -> ScoreFile:
    """Read an .npz archive, an .npy pair, or a CSV, TSV or Parquet table, of up to 2 GiB.

    `labels` and `features` are other files. `score_columns` holds names or patterns such as
    `logit_*`, as a list or as one line of CSV. With `classes`, the class names of a model, the
    columns come back in the model's order. See docs/files.md.
    """
    file = _files.existing(path, _LIMIT)
    model = None if classes is None else _text(check.to_numpy(classes)).tolist()
    asked = Request(label_column, score_columns, group_column, encoding, model, require_labels)
    if file.suffix.lower() == ".npy" and not labels:
        labels = _labels_beside(file, require_labels)
    given = {
        name: _side_file(other, encoding if name == "labels" else None, name == "labels")
        for name, other in (("labels", labels), ("features", features))
        if other
    }
    with _files.naming(path):
        if file.suffix.lower() in _TORCH_SUFFIXES:
            raise ValueError(
                "PyTorch and safetensors files are not read: load the tensors yourself, and save "
                "them with np.savez('scores.npz', scores=scores.float().cpu(), labels=labels.cpu())"
            )
        if file.suffix.lower() in (".npz", ".npy"):
            data, names = _from_arrays(file, asked, given, probabilities)
        else:
            data, names = _from_table(file, asked, given)
        if model is not None:
            data = replace(_in_model_order(data, names, model), classes=check.to_numpy(classes))
        return _checked(data, probabilities)


def _text(array: np.ndarray) -> np.ndarray:
    array = np.char.decode(array, "utf-8") if array.dtype.kind == "S" else array
    spell = _names.plain if array.dtype.kind == "f" else _names.tidy
    return np.array([spell(str(item)) for item in array.ravel().tolist()])


def _labels_beside(file: Path, required: bool) -> Path | None:
    """`x_labels.npy` for `x_scores.npy`. A folder's `labels.npy` may belong to other scores."""
    twin = re.sub(r"scores?|logits?|probabilities|prob[as]?s?", "labels", file.name, flags=re.I)
    for name in (twin, "labels.npy") if required else (twin,):
        if name != file.name and file.with_name(name).is_file():
            return file.with_name(name)
    if required:
        raise ValueError(
            f"{file}: an .npy file holds only the scores: give the labels' file with --labels"
        )
    return None


def _side_file(path: PathLike, encoding: str | None, may_be_text: bool) -> np.ndarray:
    file = _files.existing(path, _LIMIT)
    with _files.naming(path):
        if not may_be_text or file.suffix.lower() not in (".txt", ".csv", ".tsv"):
            return _files.read_npy(file)
        lines = _content.read_text(file, encoding, _LIMIT)[0].strip().split("\n")
    named = _names.key(lines[0]) in ("label", "labels", "y true")
    return np.array([line.strip().strip('"') for line in lines[named:]])


def _label_list(labels: np.ndarray, scores: Array) -> np.ndarray:
    """One label for each row of `scores`. One-hot rows become column numbers."""
    check.same_rows(scores, "scores", labels, "labels")
    if labels.ndim == 2 and labels.shape[1] > 1 and labels.dtype.kind in "biuf":
        one_hot = ((labels == 1).sum(1) == 1) & ((labels != 0).sum(1) == 1)
        if not one_hot.all():
            raise ValueError(f"labels is a matrix, but its row {one_hot.argmin()} is not one-hot")
        return labels.argmax(1)
    if labels.size != len(labels):
        raise ValueError(f"labels must have shape (rows,), not {labels.shape}")
    return labels.ravel().astype(int) if labels.dtype == bool else labels.ravel()


def _is_one_hot(labels: np.ndarray | None, scores: np.ndarray) -> bool:
    if labels is None or labels.size == len(labels):
        return False
    if labels.shape != scores.shape:
        raise ValueError(f"one-hot labels have shape {labels.shape}, but scores {scores.shape}")
    return True


def _from_table(
    file: Path, asked: Request, given: dict[str, np.ndarray]
) -> tuple[ScoreFile, list[str] | None]:
    cells, labels = _table.read_cells(file, asked, _LIMIT), given.get("labels")
    listed = None if labels is None else _label_list(labels, cells.frame)
    table, ids, groups = _table.read_table(cells, asked, None if listed is None else _text(listed))
    y = listed if _is_one_hot(labels, table.scores) else table.labels
    classes, features = np.array(table.classes), given.get("features")
    data = ScoreFile(table.scores, y, classes, features, ids, table.notes, groups)
    return data, table.names if cells.named else None


def _pick(arrays: dict[str, np.ndarray], keys: Sequence[str], notes: list[str]) -> Array:
    """The array of the first of `keys` that is there, with a note if it had a rival."""
    found = [key for key in keys if key in arrays]
    if len(found) > 1:
        notes.append(f"The array {found[0]!r} was read, and not {_names.listed(found[1:])}.")
    return arrays[found[0]] if found else None


def _from_arrays(
    file: Path, asked: Request, given: dict[str, np.ndarray], probabilities: bool
) -> tuple[ScoreFile, list[str] | None]:
    if file.suffix.lower() == ".npy":
        arrays = {"scores": _files.read_npy(file)}
    else:
        arrays = {key.lower(): value for key, value in _files.read_npz(file, _LIMIT).items()}
    label_key, group_key = (
        name and name.lower() for name in (asked.label_column, asked.group_column)
    )
    _files.require_arrays(arrays, *filter(None, [group_key]))
    notes: list[str] = []
    score_keys = sorted(_SCORE_KEYS, key=lambda key: ("prob" in key) != probabilities)
    scores, labels = _pick(arrays, ["scores", *score_keys], notes), given.get("labels")
    if labels is None:
        labels = _pick(arrays, [label_key] if label_key in arrays else _LABEL_KEYS, notes)
    if scores is None or (labels is None and asked.require_labels):
        _files.require_arrays(arrays, "scores" if scores is None else label_key or "labels")
    listed = None if labels is None else _label_list(labels, scores)
    scores, classes = check.score_matrix(scores).numpy(), arrays.get("classes")
    if classes is not None and classes.shape != scores.shape[1:]:
        raise ValueError(
            f"classes has shape {classes.shape}, but there are {scores.shape[1]} columns"
        )
    names = None if classes is None else _text(classes).tolist()
    if names and len(set(names)) < len(names) and listed is not None and listed.dtype.kind in "US":
        raise ValueError("classes names a class twice")
    if asked.score_columns is not None:
        raise ValueError("--score-columns picks the columns of a table, and this is an array")
    spelled = names or (asked.classes if len(asked.classes or ()) == scores.shape[1] else None)
    if listed is not None and not _is_one_hot(labels, scores):
        text, rows = _text(listed), range(len(listed))
        if spelled and (names or listed.dtype.kind in "US"):
            strict = classes is not None and classes.dtype.kind in "iu"
            listed, _, said = _names.label_columns(text, spelled, scores, rows, strict)
            notes += said
        elif listed.dtype.kind in "US":
            numbers = [_names.plain(label) for label in text]
            if not all(map(str.isdecimal, numbers)):
                raise ValueError(
                    "its labels are names: add an array `classes` that names the columns"
                )
            listed = np.array(numbers, dtype=float)
    if classes is None or classes.dtype.kind == "S":
        classes = np.arange(scores.shape[1]) if names is None else np.array(names)
    features = given.get("features", arrays.get("features"))
    groups = _checked_groups(arrays.get(group_key or "groups"), scores)
    return ScoreFile(scores, listed, classes, features, None, notes, groups), names


def _checked_groups(groups: np.ndarray | None, scores: np.ndarray) -> np.ndarray | None:
    if groups is None:
        return None
    if groups.size != len(scores):
        raise ValueError(f"the groups have shape {groups.shape}, but there are {len(scores)} rows")
    groups = _text(groups) if groups.dtype.kind in "US" else groups.ravel()
    for row in np.flatnonzero(groups == "" if groups.dtype.kind == "U" else groups != groups)[:1]:
        raise ValueError(f"row {row} has no group")
    return groups


def _in_model_order(data: ScoreFile, names: list[str] | None, model: list[str]) -> ScoreFile:
    order, notes = names and _names.model_columns(model, names), list(data.notes)
    if not order:
        if data.scores.shape[1] != len(model):
            raise ValueError(
                f"it has {data.scores.shape[1]} score columns, and the model {len(model)} classes"
            )
        numbers = names and _names.numbers_in(names)
        from_one = numbers and sorted(numbers) == list(range(1, len(model) + 1))
        order = np.argsort(numbers).tolist() if from_one else list(range(len(model)))
        if names:
            notes.append(
                "The model's classes are numbers, so the columns were taken by position, "
                f"and their names were ignored: the class 0 is {names[order[0]]!r}."
            )
    if names and (extra := [names[j] for j in sorted(set(range(len(names))) - set(order))]):
        notes.append(f"The model has no class for {_names.listed(extra)}, which was left out.")
    labels = data.labels
    if labels is not None:
        place = np.full(data.scores.shape[1], -1)
        place[order] = np.arange(len(order))
        labels = place[check.label_vector(labels, len(place)).numpy()]
        for column in data.labels[labels < 0][:1]:
            raise ValueError(f"the label {str(data.classes[column])!r} is no class of the model")
    return replace(data, scores=data.scores[:, order], labels=labels, notes=notes)


def _checked(data: ScoreFile, probabilities: bool) -> ScoreFile:
    s, labels, features, notes = check.score_matrix(data.scores), None, None, list(data.notes)
    if data.labels is not None:
        labels = check.label_vector(data.labels, s.shape[1]).numpy()
    if probabilities:
        try:
            check.require_probabilities(s)
        except ValueError as error:
            raise ValueError(f"{error}; if they are logits, leave out --probabilities") from None
    check.require_logits(s)
    if data.features is not None:
        check.same_rows(s, "scores", data.features, "features")
        features = _content.dense_features(data.features)
        features = features.astype(_content.narrowest(features), copy=False)
    sums_to_one = bool(s.min() >= 0) and bool(((s.sum(1) - 1).abs() < 0.05).double().mean() > 0.9)
    if sums_to_one and not probabilities:
        notes.append(
            "The rows look like probabilities, but are read as logits: pass --probabilities."
        )
    if probabilities and not sums_to_one:
        notes.append("The rows do not sum to 1, and are rescaled. Are they really probabilities?")
    return replace(data, scores=s.numpy(), labels=labels, features=features, notes=notes)
