"""The best bounds for distributions: the convex envelopes of the curves in `worst_cases`."""

from functools import lru_cache

import numpy as np

from topklib import _checks as check
from topklib.losses import AnyLoss, Loss, get_loss
from topklib.theory.records import record
from topklib.theory.worst_cases import least, worst_cases

_TOLERANCE = 0.005
"""An interval is halved while its chord misses the curve at the middle by more than this share."""
_MARGIN = 0.01
"""The hull is lowered by this share, since the curve can dip between its points."""
_FLOOR = 1e-295
"""A smaller ε has lost digits to underflow, and is taken for 0."""
_GRID = np.r_[
    np.geomspace(1e-150, 1e-7, 50), np.geomspace(2e-7, 0.1, 200), np.arange(31, 301) / 300
]


def _sampled(loss: Loss, k: int, n: int) -> tuple[np.ndarray, np.ndarray]:
    """Points of the curve that are so close that straight lines between them follow it."""
    t, eps = _GRID, worst_cases(_GRID, loss, k, n).eps
    rough = np.arange(len(t) - 1)
    while len(rough):
        middle = np.sqrt(t[rough]) * np.sqrt(t[rough + 1])
        value = worst_cases(middle, loss, k, n).eps
        share = (middle - t[rough]) / (t[rough + 1] - t[rough])
        chord = (1 - share) * eps[rough] + share * eps[rough + 1]
        missed = (abs(chord - value) > _TOLERANCE * value) & (eps[rough + 1] > _FLOOR)
        missed &= t[rough + 1] - t[rough] > 1e-15 * middle
        t, eps = np.insert(t, rough + 1, middle), np.insert(eps, rough + 1, value)
        halved = (rough + np.arange(len(rough)))[missed]
        rough = np.union1d(halved, halved + 1)
    t, first = np.unique(t, return_index=True)
    return t, eps[first]


@lru_cache(maxsize=64)
def hull(loss: Loss, k: int, n: int) -> tuple[np.ndarray, np.ndarray]:
    """The t and ε of the corners of a convex function that lies just below the envelope."""
    t, eps = _sampled(loss, k, n)
    eps = np.where(eps > _FLOOR, eps, 0)
    corners = [(0.0, 0.0)]

    def slope(first: tuple[float, float], second: tuple[float, float]) -> float:
        return (second[1] - first[1]) / (second[0] - first[0])

    for point in zip(t.tolist(), ((1 - _MARGIN) * eps).tolist(), strict=True):
        while len(corners) > 1 and slope(*corners[-2:]) >= slope(corners[-2], point):
            corners.pop()
        corners.append(point)
    return tuple(np.array(corners).T)


def best_constant(loss: AnyLoss, k: int, n: int, **params: float) -> float:
    """The largest c such that ε ≥ c t² for every distribution, for the paper's eight losses.

    It is the least value of the exact curve over t², which need not be its limit at t = 0. For
    GCE, the constrained exponential and the squared hinge, a positive c rests on a numerical step.
    It is 0 where ε can vanish faster than t², and infinite at k = n.

    >>> round(best_constant("logistic", k=2, n=3), 9), best_constant("squared_hinge", k=2, n=3)
    (0.75, 0.0)
    """
    chosen, n = get_loss(loss, **params), check.whole(n, "n", 2)
    k = check.one_k(k, n)
    if not record(chosen):
        raise ValueError(f"no exact curve is known for the {chosen.title} loss: see check_bound")
    if k == n:
        return np.inf
    quadratic = chosen.name in ("logistic", "sum_exp") or chosen.params.get("alpha", 1) <= 1 / 2
    if k > 1 and not quadratic:
        return 0.0

    def ratio(t: np.ndarray) -> np.ndarray:
        return worst_cases(t.ravel(), chosen, k, n).eps.reshape(t.shape) / t**2

    t = _GRID[_GRID > 1e-30]
    best = ratio(t).argmin(0, keepdims=True)
    low, high = t[(best - 1).clip(min=0)], t[(best + 1).clip(max=len(t) - 1)]
    return float(ratio(least(ratio, low, high))[0])
