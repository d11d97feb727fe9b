"""Counterexamples to the printed bounds, confirmed with as many digits as they need."""

from dataclasses import dataclass
from typing import Any

import mpmath
import numpy as np

from topklib import _checks as check
from topklib.losses import Loss, get_loss
from topklib.theory import _numbers as num
from topklib.theory import _optima
from topklib.theory.bounds import psi, regret_bound
from topklib.theory.calibration import calibration_curve, require_searchable
from topklib.theory.regret import surrogate_regret, topk_regret

__all__ = ["Counterexample", "find_counterexample"]

_MOST_DIGITS = 20_000


@dataclass(frozen=True)
class Counterexample:
    """`p` and `scores` whose top-k regret `t` exceeds the `printed_bound` at their `eps`.

    The numbers are floats, or mpmath numbers where floats cannot hold them. `digits` is a working
    precision that is enough to see the violation.
    """

    p: np.ndarray
    scores: np.ndarray
    t: Any
    eps: Any
    printed_bound: Any
    digits: int


def _shortfall(loss: Loss, k: int, p: np.ndarray, scores: np.ndarray) -> mpmath.mpf:
    """The surrogate regret over the least that the paper allows. Below 1, the paper is wrong."""
    p, scores = num.precise(p), num.precise(scores)
    w = _optima.weights(loss, p[None])
    eps = (_optima.risk(loss, w, scores[None]) - _optima.best_risk(loss, w))[0]
    rounding = mpmath.mpf(10) ** (10 - mpmath.mp.dps)
    return (eps + rounding) / psi(topk_regret(p, scores, k), loss, k, len(p), printed=True)


def _confirmed(loss: Loss, k: int, p: np.ndarray, scores: np.ndarray) -> Counterexample:
    t, eps = topk_regret(p, scores, k), surrogate_regret(num.precise(p), scores, loss)
    bound = regret_bound(eps, loss, k, len(p), printed=True)
    if not num.is_precise(p):
        eps, bound = float(eps), float(bound)
    return Counterexample(p, scores, t, eps, bound, mpmath.mp.dps)


def _nearly_one_hot(loss: Loss, k: int, n: int, t: mpmath.mpf) -> tuple[np.ndarray, np.ndarray]:
    """p = (1 − t, t, 0, …), with the scores that are best if t is spread over all other labels."""
    p = num.precise(np.array([1 - t, t] + [0] * (n - 2), dtype=object))
    spread = np.array([[1 - t] + [t / (n - 1)] * (n - 1)], dtype=object)
    scores = _optima.best_scores(loss, _optima.weights(loss, spread))[0]
    nudge = psi(t, loss, k, n, printed=True) / (1000 * n)
    scores = np.where(scores > -np.inf, scores, mpmath.log(nudge))
    scores[1] -= nudge * min(1, loss.params.get("rho", 1))  # so that no tie rule is to blame
    return p, scores


def _search_near_one_hot(loss: Loss, k: int, n: int) -> Counterexample | None:
    """Halve t again and again, for as long as that brings the printed bound closer to failing."""
    halvings, previous = 2, mpmath.inf
    while (digits := 50 + halvings) <= _MOST_DIGITS:
        with mpmath.workdps(digits):
            p, scores = _nearly_one_hot(loss, k, n, mpmath.mpf(2) ** -halvings)
            shortfall = _shortfall(loss, k, p, scores)
            if shortfall < 0.5:
                rounded = scores.astype(float)
                rounded[1] = min(rounded[1], np.nextafter(rounded[2], -np.inf))
                if halvings <= 52 and _shortfall(loss, k, p, rounded) < 0.9:
                    return _confirmed(loss, k, p.astype(float), rounded)
                return _confirmed(loss, k, p, scores)
            if halvings > 60 and shortfall > previous * (1 - mpmath.mpf(10) ** -15):
                return None
        halvings, previous = halvings + max(1, halvings // 4), shortfall
    raise ValueError(
        f"the printed bound looks false here, but a witness needs more than {_MOST_DIGITS} digits"
    )


def find_counterexample(
    loss: str | Loss, k: int = 2, n: int | None = None, **params: float
) -> Counterexample | None:
    """A distribution and scores that break the paper's bound for this loss, or None.

    It looks near one-hot distributions, and then along the calibration curve. None proves nothing
    by itself: see `CLAIMS` for what is proved. `n` is k + 1 by default, and at least 3.

    >>> found = find_counterexample("hinge")
    >>> found.t > found.printed_bound, find_counterexample("logistic")
    (True, None)
    """
    chosen = get_loss(loss, **params)
    n = max(3, check.whole(k, "k", 1) + 1) if n is None else n
    psi(0.5, chosen, k, n, printed=True)  # checks the arguments, and that a bound is printed
    if check.one_k(k, n) == n:
        return None
    require_searchable(n)
    if k > 1 and (found := _search_near_one_hot(chosen, int(k), int(n))):
        return found
    curve = calibration_curve(chosen, k, n, np.geomspace(0.01, 0.9, 6))
    with mpmath.workdps(50):
        for p, scores in zip(curve.p, curve.scores):
            if _shortfall(chosen, k, p, scores) < 1 - 1e-9:
                return _confirmed(chosen, k, p, scores)
    return None
