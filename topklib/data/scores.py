"""Files that hold a model's output."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from topklib import _checks as check
from topklib import _files
from topklib._checks import Array
from topklib._files import PathLike
from topklib._labels import class_list, label_vector, listed, match_columns, stems
from topklib._scores import are_probabilities
from topklib.data import _cells, _columns, _score_files, _text
from topklib.data._score_files import LIMIT, Found, Request

__all__ = ["ScoreFile", "load_scores"]


@dataclass(frozen=True)
class ScoreFile:
    """(N, n) `scores`, `labels` as column numbers, and `notes` on how the file was read."""

    scores: np.ndarray
    labels: Array
    """(N,) column numbers. None only if the file has none, and none were required."""
    classes: np.ndarray
    features: np.ndarray | None = None
    ids: np.ndarray | None = None
    notes: list[str] = field(default_factory=list)
    groups: np.ndarray | None = None
    probabilities: bool | None = None
    """Whether the scores are probabilities or logits. None is decided from their values."""

    def __post_init__(self) -> None:
        decided = are_probabilities(self.scores, self.probabilities)
        object.__setattr__(self, "probabilities", decided)


def load_scores(
    path: PathLike,
    *,
    probabilities: bool | None = None,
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
    file = _files.existing(path, LIMIT)
    suffix = file.suffix.lower()
    if suffix in (".pt", ".pth", ".safetensors"):
        raise ValueError(
            f"{path}: PyTorch and safetensors files are not read. Load the tensors, and convert "
            "them to .npz: np.savez('scores.npz', scores=scores.float().cpu(), labels=labels.cpu())"
        )
    if suffix == ".npy" and not labels:
        labels = _labels_beside(file, require_labels)
    model = None if classes is None else np.array(class_list(classes))
    asked = Request(
        probabilities=probabilities,
        label_column=label_column,
        labels=_side_file(labels, encoding) if labels else None,
        score_columns=score_columns,
        group_column=group_column,
        encoding=encoding,
        classes=None if model is None else _cells.names(model).tolist(),
        require_labels=require_labels,
    )
    x = _side_file(features, encoding) if features else None
    read = _score_files.read_arrays if suffix in (".npz", ".npy") else _score_files.read_table
    with _files.naming(path):
        found = read(file, asked)
        x = found.features if x is None else x
        if x is not None:
            check.same_rows(found.scores, "scores", x, "features")
            x = check.feature_matrix(x, keep_precision=True).numpy()
        scores, y, names, notes = found.scores, None, found.names, list[str]()
        if found.left_out and score_columns is None:
            notes.append(f"Not read as scores: {listed(found.left_out)}.")
        if found.labels is not None:
            y, names = _label_columns(found, asked)
        if asked.classes is not None:
            order = _model_order(found, asked.classes, notes)
            scores, names = scores[:, order], model
            y = None if y is None else _labels_in_order(y, order, scores)
        names = np.arange(scores.shape[1]) if names is None else names
        return ScoreFile(scores, y, names, x, found.ids, notes, found.groups, probabilities)


def _labels_beside(file: Path, required: bool) -> Path | None:
    """`x_labels.npy` for `x_scores.npy`. A folder's `labels.npy` may belong to other scores."""
    twin = re.sub(r"scores?|logits?|probabilities|prob[as]?s?", "labels", file.name, flags=re.I)
    for name in (twin, "labels.npy") if required else (twin,):
        if name != file.name and file.with_name(name).is_file():
            return file.with_name(name)
    return None


def _side_file(path: PathLike, encoding: str | None) -> np.ndarray:
    """An .npy file, or text with one label on each line."""
    file = _files.existing(path, LIMIT)
    with _files.naming(path):
        if file.suffix.lower() not in (".txt", ".csv", ".tsv"):
            return _files.read_npy(file)
        text = _text.read_text(file, encoding)
    lines = [line.strip().strip('"') for line in text.strip().split("\n")]
    has_header = _cells.key(lines[0]) in ("label", "labels", "y true")
    return np.array(lines[1:] if has_header else lines, dtype=object)


def _label_columns(found: Found, asked: Request) -> tuple[np.ndarray, np.ndarray | None]:
    """The column of each row's label, and the classes as the labels call them."""
    labels, scores, classes = np.asarray(found.labels), found.scores, found.names
    check.same_rows(scores, "scores", labels, "labels")
    if labels.size != len(labels):
        if labels.shape != scores.shape:
            raise ValueError(f"one-hot labels have shape {labels.shape}, but scores {scores.shape}")
        one_hot = ((labels == 1).sum(1) == 1) & ((labels != 0).sum(1) == 1)
        if not one_hot.all():
            raise ValueError(f"labels is a matrix, but its row {one_hot.argmin()} is not one-hot")
        return labels.argmax(1), classes
    spelt = _cells.names(labels.astype(int) if labels.dtype == bool else labels)
    names = asked.classes if classes is None else _cells.names(classes).tolist()
    y = _columns.label_columns(spelt, names, scores) if names else None
    if y is None:
        if not names and not all(map(_cells.is_number, set(spelt))):
            raise ValueError("its labels are names: add a header, or an array `classes`")
        y = label_vector(spelt.astype(float), scores.shape[1]).numpy()
    elif names and classes is not None and (short := stems(names)) != names:
        pairs = set(zip(spelt, y, strict=True))
        if all(label.casefold() in short[j].casefold() for label, j in pairs):
            classes = np.array(short)
    is_guess = asked.require_labels and asked.labels is None and asked.label_column is None
    if is_guess and found.left_out and len(y) >= 100 and _columns.is_top(scores, y).all():
        raise ValueError(
            "the labels always equal the top class, as predictions do, and there is also "
            f"{listed(found.left_out)}: name the true labels with --label-column"
        )
    return y, classes


def _model_order(found: Found, model: list[str], notes: list[str]) -> list[int]:
    """The column of each of a model's classes: by name, or by position if the names say nothing."""
    names = [] if found.names is None else _cells.names(found.names).tolist()
    order, n = match_columns(names, model) if names else None, found.scores.shape[1]
    if n != len(model):
        raise ValueError(f"it has {n} score columns, and the model {len(model)} classes")
    if names and order is None:
        notes.append(f"The columns were taken by position: the model's class 0 is {names[0]!r}.")
    return order or list(range(n))


def _labels_in_order(y: np.ndarray, order: list[int], scores: np.ndarray) -> np.ndarray:
    """Labels that count the file's columns, as numbers of the reordered ones."""
    moved = np.argsort(order)[y]
    problem = "the labels count the file's columns, but could count the model's classes"
    _columns.refuse_rival(scores, moved, y, problem)
    return moved
