"""The names of classes and of a DataFrame's columns, which a fitted model holds its input to."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from topklib import _checks as check
from topklib._checks import Array


class Names(NamedTuple):
    """What the columns were called at the fit, and whether the labels were their numbers."""

    classes: np.ndarray
    score_columns: list[str] | None
    feature_columns: list[str] | None
    numbered_labels: bool

    @classmethod
    def of(cls, scores: Array, labels: Array, features: Array, classes: Array) -> "Names":
        """From input that has been checked."""
        given, columns = check.class_names(scores, labels, classes), _columns(scores)
        if given is None:
            names = np.arange(np.shape(scores)[1]) if columns is None else np.array(columns)
        else:
            names = np.array(check.to_numpy(given).tolist())
        names = names.astype(str) if names.dtype == object else names
        one_label = check.to_numpy(labels).ravel()[:1].tolist()[0]
        numbered = names.dtype.kind == "U" and isinstance(one_label, int | float)
        return cls(names, columns, _columns(features), numbered)


def _axis(x: Array) -> list[str] | None:
    """The column labels of a DataFrame, or of one row of it."""
    axis = x.index if isinstance(x, pd.Series) else getattr(x, "columns", None)
    return None if axis is None else [str(name) for name in axis]


def _columns(x: Array) -> list[str] | None:
    """A DataFrame's column names, unless they merely count from 0."""
    names = _axis(x)
    return None if names is None or names == _counting(len(names)) else names


def _counting(n: int) -> list[str]:
    return [str(j) for j in range(n)]


def require_columns(x: Array, name: str, fitted: list[str] | None, classes: Array = None) -> None:
    """Refuse a DataFrame whose columns are not the fitted ones, or stand in another order."""
    given = _axis(x)
    if given is None:
        return
    expected = fitted or (_counting(len(given)) if classes is None else list(map(str, classes)))
    reordered = set(given) == set(expected)
    # Columns that merely count say nothing, unless those of the fit had the same numbers.
    refused = (fitted or reordered) if _columns(x) else (fitted and reordered)
    if refused and len(given) == len(expected) and given != expected:
        j = next(j for j, pair in enumerate(zip(given, expected)) if pair[0] != pair[1])
        raise ValueError(
            f"column {j} of {name} is {given[j]!r}, but it was {expected[j]!r} in the fit: the "
            "columns need the same names, in the same order"
        )
