"""Which column of the scores a label or a class means."""

import math
import numbers
import os
import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from topklib import _checks as check
from topklib._checks import Array


def scores_and_labels(
    scores: Array, labels: Array, classes: Array = None, validate: bool = True
) -> tuple[Tensor, Tensor]:
    """The score matrix, with labels as column numbers on the same device."""
    s = check.as_floats(scores, "scores")
    check.same_rows(s, "scores", labels, "labels")
    s, classes = check.score_matrix(s), class_names(scores, labels, classes)
    return s, label_vector(labels, s.shape[1], classes, validate).to(s.device)


def class_list(classes: Array) -> list:
    """The names in column order. A dict maps columns to names, or names to columns."""
    if not isinstance(classes, Mapping):
        return check.to_numpy(classes).tolist()
    for names in (classes, {number: name for name, number in classes.items()}):
        if set(names) == set(range(len(classes))):
            return [names[j] for j in range(len(classes))]
    raise ValueError(f"classes must pair each name with a column from 0 to {len(classes) - 1}")


def class_names(scores: Array, labels: Array, classes: Array = None) -> Array:
    """`classes`, or a DataFrame's columns if the labels refer to those. The two must agree."""
    classes = None if classes is None else class_list(classes)
    if isinstance(scores, Tensor) or not hasattr(scores, "columns"):
        return classes
    columns = list(scores.columns)
    if classes is not None:
        _require_order(columns, classes)
        return classes
    y = check.to_numpy(labels)
    if _are_names(y):
        return columns
    # Columns that are called 0, 1, 10, 2 name their labels, whatever their order.
    numbered = [int(c) for c in map(str, columns) if c.isdecimal()]
    if len(numbered) == len(columns) and np.isin(y, numbered).all():
        return numbered
    order = match_columns(columns, range(len(columns)))  # as in p_0, p_1, p_10, p_2
    return None if order is None or order == sorted(order) else np.argsort(order).tolist()


def _require_order(columns: list, classes: list) -> None:
    """`classes` may give the columns other names, but may not move a name that they have."""
    if columns == list(range(len(columns))):
        return
    try:
        order = match_columns(columns, classes) or []
    except ValueError:  # some class has no column, so each name is looked for alone
        place = {name: j for j, name in enumerate(stems([str(name) for name in columns]))}
        order = [place.get(str(name), i) for i, name in enumerate(classes)]
    if moved := sorted((j, i) for i, j in enumerate(order) if i != j):
        column, entry = moved[0]
        raise ValueError(
            f"the class {str(classes[entry])!r} is column {column} of scores, but entry {entry} of "
            "classes: put the columns in the order of classes"
        )


def _are_names(y: np.ndarray) -> bool:
    return y.dtype.kind in "US" or (y.dtype == object and any(isinstance(v, str) for v in y.flat))


def _is_number(name: Any) -> bool:
    try:
        return math.isfinite(float(name))
    except (TypeError, ValueError):
        return False


def label_vector(
    labels: Array, n: int | None, classes: Array = None, validate: bool = True
) -> Tensor:
    """(N,) column numbers, below `n` if that is given.

    Labels are looked up in `classes`, but numbers index it if none of its entries is a number.
    """
    y = labels if isinstance(labels, Tensor) and classes is None else check.to_numpy(labels)
    if y.ndim == 2 and y.shape[1] == 1:
        y = y[:, 0]
    if y.ndim != 1:
        raise ValueError(f"labels must have shape (rows,), not {tuple(y.shape)}")
    if classes is not None:
        names = class_list(classes)
        y, n = _columns_of(check.to_numpy(y), names, n), len(names)
    if not isinstance(y, Tensor):
        if _are_names(y):
            raise ValueError("labels are names: pass classes=, the name of each score column")
        y = check.as_floats(y, "labels")
    if not validate:
        return y.long()
    if y.is_floating_point() and (row := check.first(~y.isfinite() | (y != y.round()))) is not None:
        raise ValueError(f"labels must be whole numbers, but row {row} has {float(y[row]):g}")
    y = y.long()
    outside = (y < 0) if n is None else (y < 0) | (y >= n)
    if (row := check.first(outside)) is not None:
        allowed = "be at least 0" if n is None else f"lie in 0..{n - 1}"
        raise ValueError(f"labels must {allowed}, but row {row} has {int(y[row])}")
    return y


def _columns_of(labels: np.ndarray, classes: list, n: int | None) -> np.ndarray:
    column = {name: j for j, name in enumerate(classes)}
    if len(column) != len(classes):
        raise ValueError("classes names a class twice")
    if n is not None and len(classes) != n:
        raise ValueError(f"classes has {len(classes)} names for {n} score columns")
    names = labels.tolist()
    if all(isinstance(v, numbers.Real) for v in set(names)) and not any(map(_is_number, classes)):
        return labels
    found = np.array([column.get(name, -1) for name in names], dtype=np.int64)
    if (row := check.first(torch.from_numpy(found < 0))) is not None:
        raise ValueError(f"the label {names[row]!r} in row {row} is not among classes")
    return found


def listed(names: Sequence[object]) -> str:
    """The first few names, for a message."""
    more = f" and {len(names) - 6} more" if len(names) > 6 else ""
    return ", ".join(repr(str(name)) for name in names[:6]) + more


def stems(names: Sequence[str]) -> list[str]:
    """The names without the prefix and the suffix that all share. No word or number is cut.

    >>> stems(["p_cat (%)", "p_cow (%)"]), stems(["class10", "class11"])
    (['cat', 'cow'], ['10', '11'])
    """
    shared = os.path.commonprefix(list(names))
    prefix = re.sub(r"[^\W_]*$", "", shared)
    if all(name[len(shared) :][:1].isdigit() for name in names):
        prefix = re.sub(r"\d*$", "", shared)
    endings = [name[len(prefix) :][::-1] for name in names]
    suffix = re.sub(r"^[^\W_]*", "", os.path.commonprefix(endings)[::-1])
    return [name[len(prefix) : len(name) - len(suffix)] for name in names]


def _loosely(name: str) -> str:
    """A name without letter case and leading zeros, and with each accent spelled one way."""
    folded = unicodedata.normalize("NFC", name).strip().casefold()
    return re.sub(r"(?<![\d.])0+(?=\d)", "", folded)


def _readings(columns: list[str], classes: list[str]) -> list[list[int]]:
    """Each class's column or -1, under each prefix and suffix that find one of the first two."""
    affixes = {("", ""): None}
    for name in filter(None, classes[:2]):
        whole_name = re.compile(rf"(?<!\d){re.escape(name)}(?!\d)")
        for column in columns:
            for found in whole_name.finditer(column):
                affixes[column[: found.start()], column[found.end() :]] = None
    place = {name: j for j, name in enumerate(columns)}
    return [[place.get(before + name + after, -1) for name in classes] for before, after in affixes]


def match_columns(columns: Sequence[object], classes: Sequence[object]) -> list[int] | None:
    """The number of the column that names each class. Other columns are the caller's to judge.

    A column names a class in full, or between a prefix and a suffix that are the same for all
    classes. Letter case and leading zeros count only where two names differ in nothing else.
    The result is None if the classes merely count from 0 and the names say nothing of their order.

    >>> match_columns(["id", "logit_owl", "logit_Cat"], ["cat", "owl"])
    [2, 1]
    """
    given, wanted = [str(name) for name in columns], [str(name) for name in classes]
    names, sought = [_loosely(name) for name in given], [_loosely(name) for name in wanted]
    if len(set(names)) < len(set(given)) or len(set(sought)) < len(set(wanted)):
        names, sought = given, wanted
    readings = _readings(names, sought)
    if all(-1 in reading for reading in readings):
        readings += _readings(names, stems(sought))
    complete = [reading for reading in readings if -1 not in reading]
    if complete:
        return _only_reading(complete, given, wanted)
    best = min(readings, key=lambda reading: reading.count(-1))
    if wanted == [str(j) for j in range(len(wanted))] and _are_positions(names, best):
        return None
    missing = [name for name, j in zip(wanted, best, strict=True) if j < 0]
    raise ValueError(
        f"there is no score column for the class {listed(missing)}; the columns are {listed(given)}"
    )


def _are_positions(columns: list[str], found: list[int]) -> bool:
    """Whether the columns count from 1 in order, or hold at most one of the numbers from 0."""
    for reading in _readings(columns, [str(j + 1) for j in range(len(found))]):
        if -1 not in reading:
            return reading == sorted(reading)
    return len(found) - found.count(-1) < 2


def _only_reading(readings: list[list[int]], columns: list[str], classes: list[str]) -> list[int]:
    """The one way to find all classes. Columns with just the classes' names come first."""
    chosen = readings[0]
    names = [columns[j] for j in chosen]
    rivals = [columns[other[0]] for other in readings if other != chosen and names != classes]
    if rivals:
        raise ValueError(
            f"both {names[0]!r} and {rivals[0]!r} could be the score of the class {classes[0]!r}: "
            "keep one set of columns, or choose it with --score-columns"
        )
    if twice := [name for name in names if columns.count(name) > 1]:
        raise ValueError(f"two columns are called {twice[0]!r}")
    return chosen
