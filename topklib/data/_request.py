"""What the caller says about a file of scores, and what its reader finds."""

import csv
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

import numpy as np

from topklib import _checks as check
from topklib._checks import Array
from topklib.data import _names
from topklib.data._names import key, listed

LIMIT = 2 * 2**30


class Request(NamedTuple):
    """The arguments of `load_scores`, with the arrays of its other files."""

    probabilities: bool
    label_column: str | None
    labels: np.ndarray | None
    score_columns: str | Sequence[str] | None
    group_column: str | None
    encoding: str | None
    classes: list[str] | None
    require_labels: bool


class Found(NamedTuple):
    """The content of a file, with its score columns in the file's own order."""

    scores: np.ndarray
    labels: np.ndarray | None
    counted: bool
    """Whether the file gives its labels as column numbers."""
    classes: Array
    names: list[str] | None
    """What the file calls the score columns, if anything."""
    notes: list[str]
    features: np.ndarray | None = None
    ids: np.ndarray | None = None
    groups: np.ndarray | None = None


def label_list(labels: np.ndarray, scores: Array) -> np.ndarray:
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


def is_one_hot(labels: np.ndarray | None, scores: np.ndarray) -> bool:
    """Whether the labels are a matrix, which must then have the shape of the scores."""
    if labels is None or labels.size == len(labels):
        return False
    if labels.shape != scores.shape:
        raise ValueError(f"one-hot labels have shape {labels.shape}, but scores {scores.shape}")
    return True


def find_column(header: Sequence[str], name: str, option: str) -> int:
    """The column called `name`: exactly, or else apart from case and punctuation."""
    name = _names.tidy(name)
    found = [j for j, each in enumerate(header) if each == name]
    found = found or [j for j, each in enumerate(header) if key(each) == key(name)]
    if len(found) != 1:
        raise ValueError(
            f"{option} names {name!r}, but {len(found) or 'no'} columns are called that; the "
            f"columns are {listed(header)}"
        )
    return found[0]


def chosen_columns(
    header: Sequence[str], chosen: str | Sequence[str], taken: set[int]
) -> list[int]:
    """The columns that names and shell-style patterns pick, in the order given."""
    if isinstance(chosen, str):
        chosen = next(csv.reader([chosen], skipinitialspace=True), [])
    found = []
    for item in (_names.tidy(str(each)) for each in chosen):
        fitting = [j for j, name in enumerate(header) if name == item]
        if not fitting and set(item) & set("*?["):
            fitting = [
                j for j, name in enumerate(header) if fnmatchcase(name, item) and j not in taken
            ]
        found += fitting or [find_column(header, item, "--score-columns")]
    if both := [header[j] for j in found if j in taken]:
        raise ValueError(f"--score-columns names {both[0]!r}, which holds the labels or the groups")
    return list(dict.fromkeys(found))
