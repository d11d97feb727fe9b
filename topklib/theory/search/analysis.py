"""Is a loss top-k calibrated? A search that answers, or says that it cannot tell.

A steep loss and a blind one both have regrets that floats cannot tell from 0. They differ in how
the regret gets there: a power of t sinks through each decade at the same pace, while a blind
loss's regret runs into 0 at some t > 0. Only the second kind makes a witness.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import mpmath
import numpy as np
import sympy
from scipy.special import expit, logit

from topklib import _checks as check
from topklib.losses import AnyLoss, Loss, get_loss
from topklib.theory import arithmetic as num
from topklib.theory import optima
from topklib.theory._surface import Regrets, Surface, leads, surface
from topklib.theory.bounds import psi
from topklib.theory.records import record
from topklib.theory.regret import surrogate_regret, topk_regret
from topklib.theory.search import _paths
from topklib.theory.search._paths import Paths
from topklib.theory.search.calibration import CalibrationCurve, calibration_curve, exact_cases

__all__ = ["LossAnalysis", "Witness", "analyse_loss"]

_RUNGS = np.array(
    [0.999, 0.9, 0.75, 0.6, 0.5, 0.4, 0.33, 0.27, 0.2, 0.14, 0.1, 0.05, 0.02, 5e-3]
    + [10.0**-i for i in range(3, 11)]
)
_STEEPEST = 25
"""Above this rate, floats show too little of the curve to call the loss calibrated."""
_MOST_ZOOMS = 16
_HALF = _RUNGS.tolist().index(0.5)


@dataclass(frozen=True)
class Witness:
    """`p` and `scores` with the top-k regret `t`, and a surrogate regret `eps` near 0."""

    p: np.ndarray
    scores: np.ndarray
    t: float
    eps: float


@dataclass(frozen=True)
class LossAnalysis:
    """The result of `analyse_loss`. It is numerical evidence, not proof.

    Attributes:
        verdict: "calibrated", "not calibrated" or "inconclusive".
        curve: the least surrogate regret that was found at each top-k regret.
        rate: for a calibrated loss, the power in ε ≈ c tʳᵃᵗᵉ at the lower end of the range.
        witness: for a loss that is not calibrated, a wrong set that costs it nothing.
        searched: the range of t. For a calibrated loss, that in which ε was seen to be positive.
        remark: how the witness was confirmed, or why there is no verdict.
    """

    curve: CalibrationCurve
    rate: float | None
    witness: Witness | None
    standing: str = "numerical evidence"
    searched: tuple[float, float] = (0, 1)
    remark: str = ""

    @property
    def verdict(self) -> str:
        return "not calibrated" if self.witness else "calibrated" if self.rate else "inconclusive"

    def __str__(self) -> str:
        loss, finding = self.curve.loss, self.verdict
        given = [f"{name} = {value:g}" for name, value in loss.params.items()]
        given += (
            [f"Φ(u) = {loss.phi(sympy.Symbol('u'))}"] if loss.expression and not loss.source else []
        )
        if self.witness:
            p, scores = (_shown(x) for x in (self.witness.p, self.witness.scores))
            finding += (
                f".\nAt p = {p}, the scores {scores} have the top-k regret {self.witness.t:.3g} "
                f"and no surrogate regret ({self.remark})"
            )
        else:
            finding += (
                f", with ε of the order t^{self.rate:.1f} near 0"
                if self.rate
                else f": {self.remark}"
            )
        return (
            f"{', '.join([loss.title, *given])}, k = {self.curve.k}, n = {self.curve.n}: "
            f"{finding}.\n"
            f"Searched t from {self.searched[0]:.2g} to {self.searched[1]:.3g}. "
            f"A search is {self.standing}, not proof."
        )


def _shown(values: np.ndarray) -> str:
    return f"({', '.join(f'{x + 0:.15g}' for x in values)})"


def _from_closed_form(loss: Loss, k: int, n: int) -> LossAnalysis | None:
    """With as many digits as the proved bound says that ε can need; None if undecided."""
    curve = calibration_curve(loss, k, n, _RUNGS[_RUNGS >= 1e-3][::-1])
    for small in (mpmath.mpf(x) for x in (1e-12, 1e-6, 1e-3)):
        least = psi(small, loss, k, n)
        if least and (digits := 60 - int(mpmath.log10(least))) < 20_000:
            with mpmath.workdps(digits):
                eps = [
                    np.array([optima.regret(loss, *case) for case in exact_cases(loss, k, n, t)])
                    for t in (small, 2 * small)
                ]
                rate = float(max(num.log(eps[1] / eps[0])) / mpmath.log(2))
            return LossAnalysis(curve, rate, None, searched=(float(small), _RUNGS[0]))
    if least:
        remark = "its regret is too small even for 20,000 digits"
        return LossAnalysis(curve, None, None, searched=(1e-3, _RUNGS[0]), remark=remark)
    # Without a bound, the best scores themselves are the first suspects.
    p = np.r_[0.6, 0.4, np.zeros(n - 2)]
    scores = optima.best_scores(loss, optima.weights(loss, p)).clip(min=-50)
    t, eps = topk_regret(p, scores, k), surrogate_regret(num.precise(p), scores, loss)
    if not (t > 0 and eps < 1e-15):
        return None
    witness = Witness(p, scores, t, float(eps))
    return LossAnalysis(
        curve, None, witness, searched=(1e-3, _RUNGS[0]), remark="confirmed in mpmath"
    )


def _slopes(eps: np.ndarray, last: np.ndarray, axis: Callable = logit) -> np.ndarray:
    """Each row's power of t / (1 − t), or of t, between the rung `last` and the one above it."""
    rows, x = np.arange(len(eps)), axis(_RUNGS)
    with np.errstate(all="ignore"):
        return np.log(eps[rows, last - 1] / eps[rows, last]) / (x[last - 1] - x[last])


def _suspects(found: Regrets) -> tuple[np.ndarray, np.ndarray]:
    """The paths whose regret vanishes sooner than its trend predicts, and the rung for each."""
    hidden = found.eps <= found.resolution
    rows, first = np.arange(len(hidden)), hidden.argmax(1)
    above = (first - 1).clip(min=0)
    trend = np.where(first > 1, _slopes(found.eps, above), 0)
    expected = found.eps[rows, above] * np.exp(
        trend * (logit(_RUNGS[first]) - logit(_RUNGS[above]))
    )
    odd = hidden.any(1) & ((first == 0) | (expected > 30 * found.resolution[rows, first]))
    rows = rows[odd][np.argsort(first[odd], kind="stable")]
    return rows, first[rows]


def _ends_abruptly(
    land: Surface, paths: Paths, rung: np.ndarray, hints: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Whether each path's regret runs into 0 just above its `rung`, and whether that is unclear."""
    rows = np.arange(len(rung))
    low, high = logit(_RUNGS[rung]), logit(_RUNGS[(rung - 1).clip(min=0)])

    def heights(x: np.ndarray) -> np.ndarray:
        nonlocal hints
        found = _paths.regrets(land, paths.at(expit(x)), paths.chosen, 1, hints)
        hints = np.hstack([hints, found.scores, found.best])
        return found.eps / found.resolution

    for _ in range(4):
        x = np.linspace(low, high, 13, axis=1)
        last_hidden = 12 - np.c_[np.ones(len(x)), heights(x[:, 1:-1]) <= 1, np.zeros(len(x))][
            :, ::-1
        ].argmax(1)
        low, high = x[rows, last_hidden], x[rows, last_hidden + 1]
    # A power of t takes twice as long to rise by the factor², and a regret that starts at 0 longer.
    factor = np.clip(np.sqrt(2e-6 * land.scale / land.noise), 10, 1000)
    height = heights(low[:, None] + (high - low)[:, None] * np.r_[0, 2.0 ** np.arange(20)])
    once, twice = ((height[:, 1:] < level).cumprod(1).sum(1) for level in (factor, factor**2))
    # A search that missed the best scores at `low` would fake a leap. It has better hints by now.
    missed = (height[:, 0] > 3) & (rung > 0)
    abrupt = (rung == 0) | (once == 0) | ((twice >= once + 3) & (twice < 20))
    return abrupt & ~missed, missed


def _significant(x: np.ndarray, digits: int) -> np.ndarray:
    return np.array([float(f"{value:.{digits}g}") for value in x])


def _witness(
    land: Surface, p: np.ndarray, chosen: np.ndarray, hints: np.ndarray
) -> tuple[Witness, str] | None:
    """The simplest case near `p` whose regret is still 0 after a long search for better scores."""
    k, tidy = int(chosen.sum()), np.lexsort((~chosen, -p))
    if land.symmetric:
        p, chosen, hints = p[tidy], chosen[tidy], hints[:, tidy]
    rounded = np.array([p.round(1), p.round(2), _significant(p, 1), _significant(p, 3), p])
    rounded[:, p.argmax()] += 1 - rounded.sum(1)
    rounded = rounded[(rounded >= 0).all(1)].round(15)
    rounded = rounded[topk_regret(rounded, chosen, k) > 0.6 * topk_regret(p, chosen, k)]
    copies = np.repeat(rounded[:, None], 12, axis=1)
    hints = np.broadcast_to(hints, (len(rounded), *hints.shape))
    found = _paths.regrets(land, copies, np.tile(chosen, (len(rounded), 1)), 5, hints)
    for p, resolution, exact, best in zip(rounded, *(x[:, 0] for x in found[1:])):
        shifted = [exact - shift for shift in (np.sort(exact)[-k], 0)]
        for scores in [
            *(
                s.clip(-limit * land.unit, limit * land.unit).round(digits)
                for digits in range(7)
                for limit in (40, np.inf)
                for s in shifted
            ),
            exact,
        ]:
            if leads(scores, chosen) < 0:
                continue
            if topk_regret(p, scores, k) < topk_regret(p, chosen, k):
                scores = _paths.strict(scores, chosen, 1e-13 * land.unit)
            eps, how = land.risk(p, scores) - land.risk(p, best), "polished in float64"
            if land.loss.expression is not None and eps <= 3 * resolution:
                with mpmath.workdps(60):
                    w = optima.weights(land.loss, num.precise(p))
                    risks = [optima.risk(land.loss, w, num.precise(s)) for s in (scores, best)]
                    eps, how = risks[0] - risks[1], "confirmed in mpmath"
            if eps <= 3 * resolution:
                return Witness(p, scores, topk_regret(p, scores, k), max(float(eps), 0)), how
    return None


def _rate(found: Regrets, one_hot: np.ndarray) -> float:
    """The steeper end of the lowest curve and of the nearly one-hot paths; NaN if there is none."""
    clear = found.eps > 20 * found.resolution
    eps = np.vstack([found.eps.min(0), found.eps[one_hot]])
    last = np.vstack([clear.all(0), clear[one_hot]]).cumprod(1).sum(1) - 1
    # Far down, a few missing digits of the optimum would show in the slope.
    last = last.clip(max=np.flatnonzero(_RUNGS >= 1e-6)[-1])
    if last.min() < 0 or _RUNGS[last].max() > 0.35:
        return np.nan
    # The two axes agree near 0. Further up, the one on which the curve is straighter is taken.
    slopes = np.array([[_slopes(eps, last - i, axis) for i in (0, 1)] for axis in (logit, np.log)])
    straighter = abs(slopes[:, 0] - slopes[:, 1]).argmin(0)
    return float(slopes[straighter, 0, np.arange(len(eps))].max())


def _unsettled(found: Regrets, scale: float) -> np.ndarray:
    """The paths whose regret does not vanish with t, which is a sign of a search that got stuck."""
    end = found.eps[:, -1]
    return (end > 1e-6 * scale + found.resolution[:, -1]) & (end > 0.5 * found.eps[:, -4])


def _finding(land: Surface, paths: Paths, found: Regrets) -> tuple[Any, Witness | None, str]:
    """A rate, or a witness and how it was confirmed, or the reason why there is neither."""
    if (found.resolution > 0.01 * land.scale).any():
        return None, None, "its risk goes on falling as the scores grow, so none are the best"
    hints, (rows, rungs) = np.hstack([found.scores, found.best]), _suspects(found)
    unclear = len(rows) > _MOST_ZOOMS
    for batch in (slice(2), slice(2, _MOST_ZOOMS)):
        some = rows[batch]
        if len(some):
            abrupt, missed = _ends_abruptly(land, paths.take(some), rungs[batch], hints[some])
            some, unclear = some[abrupt], unclear or bool(missed.any())
        for row in some[:3]:
            # Where t = 1 costs nothing, t = 1/2 leaves more room for round numbers.
            free = found.eps[row] <= found.resolution[row]
            rung = _HALF if free[free.argmax() : _HALF + 1].all() else 0
            p = paths.at(_RUNGS)[row, max(rung, free.argmax())]
            if confirmed := _witness(land, p, paths.chosen[row], hints[row]):
                return None, *confirmed
        if len(some):
            return None, None, "a wrong set seemed to cost nothing, but a longer search disagreed"
    if _unsettled(found, land.scale).any():
        return None, None, "the search did not settle on the best scores for some p"
    rate = _rate(found, paths.start.max(1) == 1)
    if not 0 < rate <= _STEEPEST or unclear:
        return None, None, "its regret sinks below the rounding error too soon to be followed"
    return rate, None, ""


def _by_search(loss: Loss, k: int, n: int, seed: int) -> LossAnalysis:
    land = surface(loss, n)
    paths = _paths.paths(land, k, np.random.default_rng(seed), 96 // n)
    p = paths.at(_RUNGS)
    found = _paths.regrets(land, p, paths.chosen)
    if (again := _unsettled(found, land.scale)).any():
        hints = np.hstack([found.scores, found.best])[again]
        for old, new in zip(found, _paths.regrets(land, p[again], paths.chosen[again], 4, hints)):
            old[again] = new
    rate, witness, remark = _finding(land, paths, found)
    eps = np.where(found.eps > found.resolution, found.eps, 0)
    searched = _RUNGS[eps.all(0).cumprod() > 0] if rate else _RUNGS
    lowest = min(witness.t / 100, 1e-3) if witness else searched[-1]
    shown = np.flatnonzero(lowest <= _RUNGS)[::-1]
    worst = eps.argmin(0)[shown], shown
    scores = _paths.strict(found.scores[worst], paths.chosen[worst[0]])
    curve = CalibrationCurve(loss, k, n, _RUNGS[shown], eps[worst], p[worst], scores)
    return LossAnalysis(curve, rate, witness, searched=(searched[-1], searched[0]), remark=remark)


def analyse_loss(
    loss: AnyLoss, k: int = 2, n: int = 5, *, seed: int = 0, **params: float
) -> LossAnalysis:
    """Search for a wrong top-k set that costs the loss nothing, and else measure ε ≈ c tʳᵃᵗᵉ.

    A loss is top-k calibrated if a surrogate regret ε → 0 forces the top-k regret t → 0, for every
    distribution p. Neither symmetry, convexity nor invariance to shifts is assumed.

    Args:
        loss: anything that `get_loss` takes.
        k, n: the size of the set, and the number of labels: at most 12 for a torch function.
        **params: the loss's parameters.

    References:
        Yang and Koyejo 2020, for the definition.

    >>> analyse_loss("hinge", k=2, n=4).verdict, round(analyse_loss("gce", alpha=0.9).rate, 3)
    ('not calibrated', 10.0)
    """
    if check.one_k(k, check.whole(n, "n", 2)) == n:
        raise ValueError(f"at k = n = {n} the top-k regret is always 0, so there is no curve")
    chosen = get_loss(loss, **params).at(k)
    if record(chosen) and (exact := _from_closed_form(chosen, k, n)):
        return exact
    _paths.require_searchable(chosen, n, 200)
    return _by_search(chosen, k, n, seed)
