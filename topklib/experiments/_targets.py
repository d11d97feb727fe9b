"""The coverage to compare at and the price that aims at it, both chosen on training rows."""

import math
from bisect import bisect
from collections.abc import Sequence

import numpy as np

from topklib.costs import plug_in_k
from topklib.sets.estimates import likeliest_temperature
from topklib.sets.nested import Rows

_PREFERRED = (0.98, 0.95, 0.99, 0.9, 0.995, 0.8, 0.999)
_PRICES = np.geomspace(1e-5, 1, 2049)
_MOST_ROWS = 50_000


def suitable_coverage(ranks: np.ndarray, ks: Sequence[int]) -> float:
    """The paper's 98%, or the nearest round figure that leaves a selector something to choose.

    It allows at most half the misses of the smallest k, and at least twice those of the largest.
    Where none does, it lies halfway between the two.

    >>> suitable_coverage(np.array([1] * 97 + [2] * 3), [1, 2])
    0.99
    """
    most, least = (float(np.mean(ranks > k)) for k in (ks[0], ks[-1]))
    fitting = (c for c in _PREFERRED if 2 * least <= 1 - c <= most / 2)
    return next(fitting, round(1 - (most + least) / 2, 4))


def linear_price(rows: Rows, ks: Sequence[int], coverage: float) -> float:
    """The λ at which the plug-in rule with a linear price covers that share, to two digits."""
    rows = rows.take(slice(None, None, math.ceil(len(rows.scores) / _MOST_ROWS)))
    scores, ranks = rows.log_probabilities(ordered=True) / likeliest_temperature(rows), rows.ranks()

    def too_dear(lam: float) -> bool:
        sizes = plug_in_k(scores, ks, lam, "linear", probabilities=False)
        return np.mean(ranks <= sizes) < coverage

    first_too_dear = bisect(_PRICES, False, 1, len(_PRICES) - 1, key=too_dear)
    return float(f"{_PRICES[first_too_dear - 1]:.2g}")
