"""The least surrogate regret at one input, for the paper's eight losses, and where it is reached.

docs/proofs.md shows that the worst p has few levels. A *tie* of labels shares one score: j missed
labels, the j intruders that win the tie, and some in between. One *free* label has the rest of
the mass, and all others have none. The scores are the best ones for p with its tie averaged.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import boxcox1p

from topklib.losses import Loss
from topklib.theory import _formulas
from topklib.theory import arithmetic as num

_POWERS = {"logistic": 1, "sum_exp": 1 / 2, "constrained_exp": 0, "squared_hinge": -1}
"""The best risk of a smooth loss depends on the weights through the sum of this power of them."""
_LEAST_ALPHA = 1e-6
"""A smaller α would lose its digits in 1 / (1 − α), and hardly changes GCE's curve."""


class WorstCases(NamedTuple):
    """The regret `eps` at each t, and the input that has it, in groups of equal labels.

    The groups are on the last axis, from the lowest score to the highest: labels that never occur,
    a light free one, the missed, those in between, the intruders, and a heavy free one. So the last
    k labels are chosen. The scores are the best ones for the distribution `pooled`.
    """

    eps: np.ndarray
    counts: np.ndarray
    p: np.ndarray
    pooled: np.ndarray


class _Tie(NamedTuple):
    """`size` labels with the `mass` in all, of which `swaps` are missed and as many intrude."""

    t: np.ndarray
    swaps: int
    size: Any
    mass: Any

    @property
    def between(self) -> Any:
        return self.size - 2 * self.swaps

    @property
    def most_lift(self) -> np.ndarray:
        """The *lift* is what a label in between has more than an intruder."""
        return np.minimum(self.t / self.swaps, (self.mass - self.t) / np.maximum(self.between, 1))

    def intruder(self, lift: Any) -> np.ndarray:
        return np.maximum(self.mass - self.t - self.between * lift, 0) / self.size

    def cases(self, eps: np.ndarray, lift: Any, n: int, heavy: bool = False) -> WorstCases:
        low, level, free = self.intruder(lift), self.mass / self.size, 1 - self.mass
        light = 0 if heavy else self.size < n
        tied = [self.swaps, self.between, self.swaps]
        counts = [n - self.size - light - heavy, light, *tied, heavy]
        p = [0, free, low + self.t / self.swaps, low + lift, low, free]
        return _grouped(eps, counts, p, [0, free, level, level, level, free])


def _grouped(eps: np.ndarray, *columns: list[Any]) -> WorstCases:
    tables = [np.stack([x + np.zeros(eps.shape) for x in column], -1) for column in columns]
    return WorstCases(eps, *tables)


def least(function: Callable, low: np.ndarray, high: np.ndarray, rounds: int = 5) -> np.ndarray:
    """Where a function is least between two positive limits, by ever finer grids on a log scale."""
    for _ in range(rounds):
        grid = np.geomspace(low, high, 17).clip(low, high)
        best = function(grid).argmin(0)
        around = np.array([best - 1, best, best + 1]).clip(0, len(grid) - 1)
        low, middle, high = np.take_along_axis(grid, around, 0)
    return middle


def _power(loss: Loss) -> float:
    if loss.name == "gce":
        return 1 / (1 - max(loss.params["alpha"], _LEAST_ALPHA))
    return _POWERS[loss.name]


def _best_lift(tie: _Tie, loss: Loss) -> np.ndarray:
    """Lagrange's condition: the slope in between is the mean of the missed and the intruders'."""
    gap, power, most = tie.t / tie.swaps, _power(loss), tie.most_lift
    if not np.any(tie.between):
        return 0 * most

    def too_high(lift: np.ndarray) -> np.ndarray:
        missed = tie.intruder(lift) + gap
        weight = -(1 - missed) if loss.constrained else missed  # with the sign of its slope in p
        between, intruder = (boxcox1p(-drop / weight, power - 1) for drop in (gap - lift, gap))
        return 2 * abs(between) <= abs(intruder)

    return num.bisect(too_high, 0 * most, most, 18)[1]


def _log_curvature(u: np.ndarray, power: float) -> np.ndarray:
    """The logarithm of (1 + u)^power less its tangent at 0, over power (power − 1)."""
    u = np.maximum(u, -1)
    series = u**2 / 2 * (1 + (power - 2) * u / 3)
    value = np.where(abs(u) * max(power, 1) < 1e-3, series, (boxcox1p(u, power) - u) / (power - 1))
    if power <= 1:
        return np.log(value)
    leading = power * np.log1p(u) - np.log(power * (power - 1))
    return np.where(value < np.inf, np.log(value), leading)


def _regret(tie: _Tie, lift: np.ndarray, loss: Loss, n: int) -> np.ndarray:
    """The best risk with the tie averaged, less that of p. Nothing cancels, however small t is."""
    power, level = _power(loss), tie.mass / tie.size
    weight = -(1 - level) if loss.constrained else level
    above = (tie.t + tie.between * lift) / tie.size  # the level, over an intruder
    groups = [(tie.swaps, tie.t / tie.swaps), (tie.between, lift), (tie.swaps, 0)]
    terms = [np.log(count) + _log_curvature((x - above) / weight, power) for count, x in groups]
    log_change = power * np.log(abs(weight)) + np.logaddexp.reduce(terms)
    if loss.name == "constrained_exp":
        best = n * np.exp((tie.size * np.log1p(-level) + np.log(tie.mass)) / n)
        return -best * np.expm1(-np.exp(log_change) / n)
    if loss.name == "squared_hinge":
        total = tie.size / (1 - level) + 1 / tie.mass + (n - tie.size - 1)
        return n**2 / total / (1 + total * np.exp(-log_change) / 2)
    log_total = np.logaddexp(np.log(tie.size) + power * np.log(level), power * np.log1p(-tie.mass))
    growth = np.logaddexp(0, log_change + np.log(power * (power - 1)) - log_total)
    return np.exp(log_total / power) * np.expm1(growth / power) / (1 - 1 / power)


def _searched(t: np.ndarray, loss: Loss, k: int, n: int) -> list[WorstCases]:
    """GCE and the smooth constrained losses. That these few ties suffice is checked numerically."""

    def regret(tie: _Tie) -> np.ndarray:
        return _regret(tie, _best_lift(tie, loss), loss, n)

    def solved(tie: _Tie, heavy: bool = False, possible: Any = True) -> WorstCases:
        lift = _best_lift(tie, loss)
        return tie.cases(np.where(possible, _regret(tie, lift, loss, n), np.inf), lift, n, heavy)

    found, whole = [], np.ones(t.shape)
    if swaps := min(k - 1, n - k):
        size = k - 1 + swaps
        most = size / (size + 1)  # the heavy label has at least the level of the tie
        top = most if 1 < _power(loss) < 2 else t * size / swaps  # or the intruders have 0
        mass = least(
            lambda x: regret(_Tie(t, swaps, size, x)), t, np.maximum(t, np.fmin(top, most))
        )
        found.append(solved(_Tie(t, swaps, size, mass), heavy=True, possible=t <= most))
        found.append(solved(_Tie(t, swaps, size + 1, whole)))
    if n >= 2 * k:
        largest = np.minimum(n, np.floor(2 * k / t))
        sizes = np.array([2 * k * whole, largest])
        if _power(loss) > 2:  # the best size may lie between, in a narrow dip: search in parts
            ends = np.geomspace(sizes[0], sizes[1], 5)
            sizes = least(lambda x: regret(_Tie(t, k, x.round(), 1.0)), ends[:-1], ends[1:], 3)
        found += [solved(_Tie(t, k, size.round(), whole)) for size in sizes]
        if np.any(largest < n):  # a light label takes what a full tie cannot hold
            lightest = np.maximum(largest / (largest + 1), t)
            mass = least(lambda x: regret(_Tie(t, k, largest, x)), lightest, whole, rounds=3)
            found.append(solved(_Tie(t, k, largest, mass), possible=largest < n))
    return found


def _piecewise_linear(t: np.ndarray, loss: Loss, k: int, n: int) -> list[WorstCases]:
    """MAE, hinge and ρ-margin: all the score on one label, or shared equally within a tie."""
    found, kappa, swaps = [], min(k, n - k), min(k - 1, n - k)
    scale = n if loss.name == "hinge" else 1

    def one_hot(missed: int, each: np.ndarray, heavy: np.ndarray) -> WorstCases:
        counts = [n - k - missed, 0, missed, 0, k - 1, 1]
        eps = scale * np.maximum(each - heavy, 0)
        return _grouped(eps, counts, [0, 0, each, 0, 0, heavy], [0, 0, 0, 0, 0, 1])

    if swaps:
        found.append(one_hot(swaps, t / swaps, 1 - t))
    if loss.name != "rho_margin":
        turn = np.floor(kappa * (1 + t) / t)  # where the two terms of ε cross
        for size in (turn.clip(k + kappa, n), (turn + 1).clip(k + kappa, n)):
            tie, eps = _Tie(t, kappa, size, 1.0), np.maximum(t / size, t / kappa - 1 / size)
            found.append(tie.cases(scale * eps, tie.most_lift, n))
    elif n >= 2 * k:
        all_missed = one_hot(k, (1 + t) / (2 * k), (1 - t) / 2)
        found.append(all_missed._replace(eps=t) if k == 1 else all_missed)  # as 1 ± t is rounded
    return found


@np.errstate(all="ignore")
def worst_cases(t: np.ndarray, loss: Loss, k: int, n: int) -> WorstCases:
    """The worst input for each of the (R,) regrets 0 < t ≤ 1, where 1 ≤ k < n."""
    kappa = min(k, n - k)
    if loss.name in ("logistic", "sum_exp"):
        tie = _Tie(t, kappa, k + kappa, 1.0)
        curve = _formulas.proved_logistic if loss.name == "logistic" else _formulas.exact_sum_exp
        return tie.cases(curve(t, k, n, kappa), _best_lift(tie, loss), n)
    smooth = loss.name == "gce" or loss.name in _POWERS
    found = (_searched if smooth else _piecewise_linear)(t, loss, k, n)
    eps, *tables = map(np.stack, zip(*found, strict=True))
    best = eps.argmin(0), np.arange(len(t))
    return WorstCases(eps[best], *(table[best] for table in tables))
