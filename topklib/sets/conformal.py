"""The split-conformal quantile."""

import math
import warnings
from fractions import Fraction

import numpy as np

from topklib import _checks as check
from topklib._checks import Array

__all__ = ["conformal_threshold"]


def _rows_needed(coverage: float) -> int:
    """The fewest calibration rows that can guarantee `coverage`."""
    exact = Fraction(str(coverage))
    return math.ceil(exact / (1 - exact))


def conformal_threshold(levels: Array, coverage: float) -> float:
    """The ⌈(N + 1) coverage⌉-th smallest of N levels; inf, with a warning, if N is too small.

    >>> conformal_threshold(np.arange(1, 21) / 20, 0.9)
    0.95
    """
    coverage = check.number(coverage, "coverage", 0, 1, strict=True)
    values = check.to_numpy(check.as_floats(levels, "levels")).ravel()
    if np.isnan(values).any():
        raise ValueError(f"levels has NaN in row {np.isnan(values).argmax()}")
    place = math.ceil((len(values) + 1) * Fraction(str(coverage)))
    if place > len(values):
        warnings.warn(
            f"a coverage of {coverage:g} needs at least {_rows_needed(coverage)} calibration rows, "
            f"and there are {len(values)}: every set will hold all labels",
            stacklevel=2,
        )
        return math.inf
    return float(np.partition(values, place - 1)[place - 1])
