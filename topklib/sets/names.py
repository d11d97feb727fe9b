"""The names of classes and of a DataFrame's columns, which a fitted model holds its input to."""

from typing import NamedTuple

import numpy as np

from topklib import _checks as check
from topklib._checks import Array
from topklib._labels import class_names, listed, match_columns


class Names(NamedTuple):
    """What the columns were called at the fit, and whether the labels were their numbers."""

    classes: np.ndarray
    score_columns: list[str] | None
    feature_columns: list[str] | None
    numbered_labels: bool

    @classmethod
    def of(cls, scores: Array, labels: Array, features: Array, classes: Array) -> "Names":
        """From input that has been checked."""
        given, columns = class_names(scores, labels, classes), _columns(scores)
        if given is None:
            names = np.arange(np.shape(scores)[1]) if columns is None else np.array(columns)
        else:
            names = np.array(check.to_numpy(given).tolist())
        names = names.astype(str) if names.dtype == object else names
        one_label = check.to_numpy(labels).ravel()[:1].tolist()[0]
        numbered = names.dtype.kind == "U" and isinstance(one_label, int | float)
        return cls(names, columns, _columns(features), numbered)


def _columns(x: Array) -> list[str] | None:
    """A DataFrame's column names, unless they merely count from 0."""
    names = [str(name) for name in getattr(x, "columns", ())]
    return None if names == [str(j) for j in range(len(names))] else names


def column_order(scores: Array, fitted: list[str] | None, classes: np.ndarray) -> list[int] | None:
    """The column of each class in a DataFrame, or None if the scores need no reordering."""
    if not hasattr(scores, "columns"):
        return None
    given, expected = [str(name) for name in scores.columns], fitted or [str(c) for c in classes]
    # Columns that merely count say nothing, unless the classes are those same numbers.
    if given == expected or (_columns(scores) is None and set(given) != set(expected)):
        return None
    order = match_columns(given, expected)
    return None if order is None or order == sorted(order) else order


def require_features(features: Array, fitted: list[str] | None) -> None:
    """Refuse a DataFrame of features whose columns are not those of the fit, in their order."""
    given = _columns(features)
    if given and fitted and given != fitted:
        raise ValueError(
            f"the features are {listed(given)}, but in the fit they were {listed(fitted)}: the "
            "columns need the same names, in the same order"
        )
