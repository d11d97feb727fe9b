"""Files that hold a model's output."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from topklib import _checks as check
from topklib import _files
from topklib._checks import Array
from topklib._files import PathLike
from topklib.data import _arrays, _content, _names, _precision, _request, _table
from topklib.data._request import Found, Request

__all__ = ["ScoreFile", "load_scores"]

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
    file = _files.existing(path, _request.LIMIT)
    suffix = file.suffix.lower()
    if suffix in _TORCH_SUFFIXES:
        raise ValueError(
            f"{path}: PyTorch and safetensors files are not read. Load the tensors, and convert "
            "them to .npz: np.savez('scores.npz', scores=scores.float().cpu(), labels=labels.cpu())"
        )
    if suffix == ".npy" and not labels:
        with _files.naming(path):
            labels = _arrays.labels_beside(file, require_labels)
    model = None if classes is None else _names.texts(check.to_numpy(classes)).tolist()
    asked = Request(
        probabilities,
        label_column,
        _labels_file(labels, encoding) if labels else None,
        score_columns,
        group_column,
        encoding,
        model,
        require_labels,
    )
    other_features = _npy_file(features) if features else None
    with _files.naming(path):
        found = (_arrays if suffix in (".npz", ".npy") else _table).read(file, asked)
        if other_features is not None:
            found = found._replace(features=other_features)
        if found.labels is not None:
            y = check.label_vector(found.labels, found.scores.shape[1])
            found = found._replace(labels=y.numpy())
        if model is not None:
            found = _in_model_order(found, model)._replace(classes=check.to_numpy(classes))
        return _checked(found, probabilities)


def _npy_file(path: PathLike) -> np.ndarray:
    file = _files.existing(path, _request.LIMIT)
    with _files.naming(path):
        return _files.read_npy(file)


def _labels_file(path: PathLike, encoding: str | None) -> np.ndarray:
    """An .npy file, or text with one label on each line."""
    file = _files.existing(path, _request.LIMIT)
    if file.suffix.lower() not in (".txt", ".csv", ".tsv"):
        return _npy_file(path)
    with _files.naming(path):
        text, notes = _content.read_text(file, encoding, _request.LIMIT)
    for note in notes:
        warnings.warn(note, stacklevel=3)
    lines = [line.strip().strip('"') for line in text.strip().split("\n")]
    lines = lines[_names.key(lines[0]) in ("label", "labels", "y true") :]
    numbers = [_names.plain(line) for line in lines]
    return np.array(numbers, dtype=int) if all(map(str.isdecimal, numbers)) else np.array(lines)


def _by_position(found: Found, n: int) -> tuple[list[int], list[str]]:
    """The order of columns that have no names, or none that a model of `n` classes knows."""
    if found.scores.shape[1] != n:
        raise ValueError(f"it has {found.scores.shape[1]} score columns, and the model {n} classes")
    if not found.names:
        return list(range(n)), []
    numbers = _names.numbers_in(found.names) or []
    from_one = sorted(numbers) == list(range(1, n + 1))
    order = np.argsort(numbers).tolist() if from_one else list(range(n))
    return order, [
        "The model's classes are numbers, so the columns were taken by position, and their names "
        f"were ignored: the class 0 is {found.names[order[0]]!r}."
    ]


def _in_model_order(found: Found, model: list[str]) -> Found:
    names, labels, notes = found.names or [], found.labels, list[str]()
    order = _names.model_columns(model, names) if names else None
    if order is None:
        order, notes = _by_position(found, len(model))
    if extra := [names[j] for j in sorted(set(range(len(names))) - set(order))]:
        notes.append(f"Left out, as the model has no such class: {_names.listed(extra)}.")
    scores = found.scores[:, order]
    if found.labels is not None:
        place = np.full(found.scores.shape[1], -1)
        place[order] = np.arange(len(order))
        labels = place[found.labels]
        for column in found.labels[labels < 0][:1]:
            raise ValueError(f"the label {names[column]!r} is no class of the model")
        if found.counted and (labels != found.labels).any() and found.labels.max() < len(model):
            as_given = _names.is_top(scores, found.labels)
            counts_model = _names.clearly_more(as_given, _names.is_top(scores, labels))
            labels = found.labels if counts_model else labels
            notes.append(
                "The columns are not in the model's order, and the labels were taken to count "
                + ("the model's classes, which fits better." if counts_model else "the file's.")
            )
    return found._replace(scores=scores, labels=labels, notes=found.notes + notes)


def _checked(found: Found, probabilities: bool) -> ScoreFile:
    s, features, notes = check.score_matrix(found.scores), None, list(found.notes)
    if probabilities:
        try:
            check.require_probabilities(s)
        except ValueError as error:
            raise ValueError(f"{error}; if they are logits, leave out --probabilities") from None
    check.require_logits(s)
    if found.features is not None:
        check.same_rows(s, "scores", found.features, "features")
        (features,) = _precision.narrowed(_precision.checked_features(found.features))
    sums_to_one = bool(s.min() >= 0) and bool(((s.sum(1) - 1).abs() < 0.05).double().mean() > 0.9)
    if sums_to_one and not probabilities:
        notes.append(
            "The rows look like probabilities, but are read as logits: pass --probabilities."
        )
    if probabilities and not sums_to_one:
        notes.append("The rows do not sum to 1, and are rescaled. Are they really probabilities?")
    classes = np.asarray(found.classes)
    return ScoreFile(s.numpy(), found.labels, classes, features, found.ids, notes, found.groups)
