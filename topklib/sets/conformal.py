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


def _grouped_threshold(levels: np.ndarray, coverage: float, groups: np.ndarray | None) -> float:
    """The threshold when G groups, and not rows, are exchangeable.

    It covers a share (G + 1) / G · coverage of the rows when every group has the same weight, which
    is hierarchical conformal prediction (Lee, Barber and Willett, 2023). It also covers that share
    when every row has the same weight, so that large hard groups are not short-changed.
    """
    if groups is None:
        return conformal_threshold(levels, coverage)
    sizes, least = np.bincount(groups), _rows_needed(coverage)
    if len(sizes) < least:
        warnings.warn(
            f"a coverage of {coverage:g} needs at least {least} calibration rows, and there are "
            f"{len(sizes)} when a group or a repeated row counts once: every set will hold all "
            "labels. If all rows are independent, give each a group of its own.",
            stacklevel=2,
        )
        return math.inf
    share, order = coverage * (1 + 1 / len(sizes)), np.argsort(levels)
    # The cap keeps one huge group from deciding for all.
    capped = sizes.clip(max=np.quantile(sizes, 0.99, method="lower"))
    places = []
    for weights in (1 / sizes, capped / sizes):
        mass = weights[groups[order]].cumsum()
        places.append(np.searchsorted(mass, share * mass[-1] * (1 - 1e-12)))
    return float(levels[order[max(places)]])
