"""The split-conformal quantile."""

import math
import warnings
from fractions import Fraction

import numpy as np

from topklib import _checks as check
from topklib._checks import Array


def rows_needed(coverage: float | None) -> int:
    """The fewest calibration rows that can guarantee `coverage`. A mean size needs one."""
    if coverage is None:
        return 1
    exact = Fraction(str(coverage))
    return math.ceil(exact / (1 - exact))


def too_few(coverage: float, count: int) -> str:
    """The words for a sample that is smaller than `rows_needed`."""
    return (
        f"A coverage of {coverage:g} needs at least {rows_needed(coverage)} calibration rows, and "
        f"there are {count}, where a group or a repeated row counts once."
    )


def conformal_threshold(levels: Array, coverage: float) -> float:
    """The ⌈(N + 1) coverage⌉-th smallest of N levels; inf, with a warning, if N is too small.

    >>> conformal_threshold(np.arange(1, 21) / 20, 0.9)
    0.95
    """
    coverage = check.number(coverage, "coverage", 0, 1, strict=True)
    values = check.to_numpy(check.as_floats(levels, "levels")).ravel()
    if np.isnan(values).any():
        raise ValueError(f"levels has NaN in row {np.isnan(values).argmax()}")
    if len(values) < rows_needed(coverage):
        warnings.warn(f"{too_few(coverage, len(values))} The threshold is inf.", stacklevel=2)
    return quantile(values, coverage)


def quantile(levels: np.ndarray, coverage: float, groups: np.ndarray | None = None) -> float:
    """`conformal_threshold` of checked levels; or, if G groups are exchangeable, its like.

    That covers a share (G + 1) / G · coverage of the rows when every group has the same weight,
    which is hierarchical conformal prediction (Lee, Barber and Willett, 2023). It also covers that
    share when every row has the same weight, so that large hard groups are not short-changed.
    """
    if len(levels if groups is None else np.unique(groups)) < rows_needed(coverage):
        return math.inf
    if groups is None:
        place = math.ceil((len(levels) + 1) * Fraction(str(coverage)))
        return float(np.partition(levels, place - 1)[place - 1])
    _, numbers, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    share, order = coverage * (1 + 1 / len(sizes)), np.argsort(levels)
    # The cap keeps one huge group from deciding for all.
    capped = sizes.clip(max=np.quantile(sizes, 0.99, method="lower"))
    places = []
    for weights in (1 / sizes, capped / sizes):
        mass = weights[numbers[order]].cumsum()
        places.append(np.searchsorted(mass, share * mass[-1] * (1 - 1e-12)))
    return float(levels[order[max(places)]])
