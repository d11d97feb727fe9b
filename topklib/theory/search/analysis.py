"""Is a loss top-k calibrated? A search that answers, or says that it cannot tell.

A steep loss and a blind one both have regrets that floats cannot tell from 0. They differ in how
the regret gets there: a power of t sinks through each decade at the same pace, while a blind
loss's regret runs into 0 at some t > 0. Only the second kind makes a witness.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import mpmath
import numpy as np
import sympy
from scipy.special import expit, logit

from topklib.losses import AnyLoss, Loss, get_loss
from topklib.theory import arithmetic as num
from topklib.theory import optima
from topklib.theory.bounds import dead_zone, psi
from topklib.theory.records import record
from topklib.theory.regret import surrogate_regret, topk_regret
from topklib.theory.search import _paths
from topklib.theory.search.calibration import CalibrationCurve, calibration_curve, exact_cases
from topklib.theory.solvers.surface import Regrets, Surface, leads, surface_of

RUNGS = np.array(
    [0.999, 0.9, 0.75, 0.6, 0.5, 0.4, 0.33, 0.27, 0.2, 0.14, 0.1, 0.05, 0.02, 5e-3]
    + [10.0**-i for i in range(3, 11)]
)
"""The values of t at which each path is looked at."""
STEEPEST = 25
"""Above this rate, floats show too little of the curve to call the loss calibrated."""
_MOST_ZOOMS = 16
TOO_STEEP = "its regret sinks below the rounding error too soon to be followed"


@dataclass(frozen=True)
class Witness:
    """`p` and `scores` with the top-k regret `t`, and a surrogate regret `eps` near 0."""

    p: np.ndarray
    scores: np.ndarray
    t: float
    eps: float

    def __repr__(self) -> str:
        """With every digit, since NumPy's eight may no longer be a witness."""
        p, scores = self.p.tolist(), self.scores.tolist()
        return f"Witness({p=}, {scores=}, t={self.t!r}, eps={self.eps!r})"


@dataclass(frozen=True)
class LossAnalysis:
    """The result of `analyse_loss`. It is numerical evidence, not proof.

    Attributes:
        curve: the least surrogate regret that was found at each top-k regret.
        rate: for a calibrated loss, the power in ε ≈ c tʳᵃᵗᵉ at the lower end of the range.
        witness: for a loss that is not calibrated, a wrong set that costs it nothing.
        remark: how the witness was confirmed, or why there is no verdict.
        searched: the range of t. For a calibrated loss, that in which ε was seen to be positive.
    """

    curve: CalibrationCurve
    rate: float | None = None
    witness: Witness | None = None
    remark: str = ""
    searched: tuple[float, float] = (1e-3, RUNGS[0])

    @property
    def loss(self) -> Loss:
        """The loss that was judged."""
        return self.curve.loss

    @property
    def verdict(self) -> str:
        """One of "calibrated", "not calibrated" and "inconclusive"."""
        if self.witness:
            return "not calibrated"
        return "calibrated" if self.rate else "inconclusive"

    @property
    def settings(self) -> dict[str, float]:
        """Each value that was used: the loss's parameters, its own k if that differs, k and n."""
        loss, k = self.curve.loss, self.curve.k
        own = {} if loss.k in (None, k) else {"the loss's k": loss.k}
        return {**loss.params, **own, "k": k, "n": self.curve.n}

    def where(self, but: str = "") -> str:
        """The settings in words, without the one called `but`."""
        return in_words(self.settings, but)

    def __str__(self) -> str:
        loss, (low, high) = self.curve.loss, self.searched
        given = [loss.title, self.where()]
        if loss.expression is not None and not loss.source:
            given.insert(1, f"Φ(u) = {loss.phi(sympy.Symbol('u'))}")
        if found := self.witness:
            detail = (
                f".\nAt p = {_shown(found.p)}, the scores {_shown(found.scores)} have the top-k "
                f"regret {found.t:.3g} and no surrogate regret ({self.remark})"
            )
        elif self.rate:
            detail = f", with ε of the order t^{self.rate:.1f} near 0"
        else:
            detail = f": {self.remark}"
        return (
            f"{', '.join(given)}: {self.verdict}{detail}.\n"
            f"Searched t from {low:.2g} to {high:.3g}. A search is numerical evidence, not proof."
        )


def in_words(settings: dict[str, float], but: str) -> str:
    return ", ".join(f"{name} = {x:.15g}" for name, x in settings.items() if name != but)


def _shown(values: np.ndarray) -> str:
    """With the fewest digits that give the same floats back."""
    return f"({', '.join(repr(x + 0).removesuffix('.0') for x in values.tolist())})"


def analyse_loss(
    loss: AnyLoss, k: int = 2, n: int = 5, *, seed: int = 0, **params: float
) -> LossAnalysis:
    """Search for a wrong top-k set that costs the loss nothing, and else measure ε ≈ c tʳᵃᵗᵉ.

    A loss is top-k calibrated (Yang and Koyejo 2020) if a surrogate regret ε → 0 forces the top-k
    regret t → 0, for every p. Neither symmetry, convexity nor invariance to shifts is assumed.

    Args:
        loss, **params: anything that `get_loss` takes.
        k, n: the size of the set, and the number of labels: at most 200 for a torch function.

    >>> analyse_loss("hinge", k=2, n=4).verdict, round(analyse_loss("gce", alpha=0.9).rate, 3)
    ('not calibrated', 10.0)
    """
    chosen = _paths.searchable(get_loss(loss, **params), k, n)
    exact = _from_closed_form(chosen, k, n) if record(chosen) else None
    return exact or _by_search(chosen, k, n, seed)


def _from_closed_form(loss: Loss, k: int, n: int) -> LossAnalysis | None:
    """With as many digits as the proved bound says that ε can need; None if undecided."""
    curve = calibration_curve(loss, k, n, RUNGS[RUNGS >= 1e-3][::-1])
    if dead_zone(loss, k, n):  # the best scores themselves are the first suspects
        p = np.r_[0.6, 0.4, np.zeros(n - 2)]
        scores = optima.best_scores(loss, optima.weights(loss, p)).clip(min=-50)
        t, eps = topk_regret(p, scores, k), float(surrogate_regret(num.precise(p), scores, loss))
        found = LossAnalysis(curve, None, Witness(p, scores, t, eps), "confirmed in mpmath")
        return found if t > 0 and eps < 1e-15 else None

    def regrets(t: mpmath.mpf) -> np.ndarray:
        return np.array([optima.regret(loss, *case) for case in exact_cases(loss, k, n, t)])

    for small in map(mpmath.mpf, (1e-12, 1e-6, 1e-3)):
        digits = 60 - int(mpmath.log10(psi(small, loss, k, n)))
        if digits < 20_000:
            with mpmath.workdps(digits):
                rate = mpmath.log(max(regrets(2 * small) / regrets(small)), 2)
            return LossAnalysis(curve, float(rate), searched=(float(small), RUNGS[0]))
    return LossAnalysis(curve, remark="its regret is too small even for 20,000 digits")


def followed(land: Surface, paths: _paths.Paths) -> Regrets:
    """The regrets at each rung of each path."""
    p = paths.at(RUNGS)
    found = _paths.regrets(land, p, paths.chosen, 2, None)
    again = unsettled(found, land.scale)
    if land.symmetric and again.any():  # a loss that favours a label has such paths by right
        longer = _paths.regrets(land, p[again], paths.chosen[again], 4, found.hints[again])
        for old, new in zip(found, longer, strict=True):
            old[again] = new
    return found


def _by_search(loss: Loss, k: int, n: int, seed: int) -> LossAnalysis:
    land = surface_of(loss, n)
    paths = _paths.paths(land, k, np.random.default_rng(seed), max(96 // n, 2))
    p = paths.at(RUNGS)
    found = followed(land, paths)
    rate, witness, remark = _finding(land, paths, found)
    eps = np.where(found.eps > found.resolution, found.eps, 0)
    searched = RUNGS[: _leading(eps.min(0) > 0)] if rate else RUNGS
    lowest = min(witness.t / 100, 1e-3) if witness else searched[-1]
    shown = np.flatnonzero(lowest <= RUNGS)[::-1]
    worst = eps.argmin(0)[shown], shown
    scores = _paths.strict(found.scores[worst], paths.chosen[worst[0]])
    curve = CalibrationCurve(loss, k, n, RUNGS[shown], eps[worst], p[worst], scores)
    return LossAnalysis(curve, rate, witness, remark, (searched[-1], searched[0]))


def _finding(
    land: Surface, paths: _paths.Paths, found: Regrets
) -> tuple[float | None, Witness | None, str]:
    """A rate, or a witness and how it was confirmed, or the reason why there is neither."""
    witness, remark = blind_spot(land, paths, found, _witness)
    if witness or remark:
        return None, witness, remark
    if _paths.is_folded(land) and not land.symmetric:
        return None, None, "it does not treat all labels alike, and they are too many to try all"
    if unsettled(found, land.scale).any():
        return None, None, "the search did not settle on the best scores for some p"
    rate = rate_of(found, paths.start.max(1) == 1)
    return (rate, None, "") if 0 < rate <= STEEPEST else (None, None, TOO_STEEP)


def blind_spot(
    land: Surface, paths: _paths.Paths, found: Regrets, confirm: Callable[..., Any]
) -> tuple[Any, str]:
    """What `confirm` makes of a wrong choice that costs nothing; or None, and any doubt."""
    if (found.resolution > 0.01 * land.scale).any():
        return None, "its risk goes on falling as the scores grow, so none are the best"
    rows, rungs = _suspects(found)
    unclear, disagreed = len(rows) > _MOST_ZOOMS, False
    rivals = found.scores[rows[:_MOST_ZOOMS], rungs[:_MOST_ZOOMS]]
    for batch in (slice(2), slice(2, _MOST_ZOOMS)):
        some = rows[batch]
        if not len(some):
            break
        abrupt, missed = _ends_abruptly(land, paths.take(some), rungs[batch], found.hints[some])
        unclear = unclear or bool(missed.any())
        for row in some[abrupt][:3]:
            p = paths.at(RUNGS)[row, _roomy_rung(found.eps[row] <= found.resolution[row])]
            if confirmed := confirm(land, p, paths.chosen[row], found.hints[row], rivals):
                return confirmed
        disagreed = disagreed or bool(abrupt.any())
    if disagreed:
        return None, "a wrong set seemed to cost nothing, but a longer search disagreed"
    return None, TOO_STEEP if unclear else ""


def _leading(holds: np.ndarray) -> np.ndarray:
    """For how many entries each row is true before it is first false."""
    return holds.cumprod(-1).sum(-1)


def unsettled(found: Regrets, scale: float) -> np.ndarray:
    """The paths whose regret does not vanish with t, which is a sign of a search that got stuck."""
    end = found.eps[:, -1]
    return (end > 1e-6 * scale + found.resolution[:, -1]) & (end > 0.5 * found.eps[:, -4])


@np.errstate(all="ignore")
def _slopes(eps: np.ndarray, last: np.ndarray, axis: Callable = logit) -> np.ndarray:
    """Each row's power of t / (1 − t), or of t, between the rung `last` and the one above it."""
    rows, x = np.arange(len(eps)), axis(RUNGS)
    return np.log(eps[rows, last - 1] / eps[rows, last]) / (x[last - 1] - x[last])


def rate_of(found: Regrets, one_hot: np.ndarray) -> float:
    """The steeper end of the lowest curve and of the nearly one-hot paths; NaN if there is none."""
    clear = found.eps > 20 * found.resolution
    eps = np.vstack([found.eps.min(0), found.eps[one_hot]])
    last = _leading(np.vstack([clear.all(0), clear[one_hot]])) - 1
    # Far down, a few missing digits of the optimum would show in the slope.
    last = last.clip(max=np.flatnonzero(RUNGS >= 1e-6)[-1])
    if last.min() < 0 or RUNGS[last].max() > 0.35:
        return np.nan
    # The two axes agree near 0. Further up, the one on which the curve is straighter is taken.
    slopes = np.array([_slopes(eps, last, axis) for axis in (logit, np.log)])
    earlier = np.array([_slopes(eps, last - 1, axis) for axis in (logit, np.log)])
    return float(np.choose(abs(slopes - earlier).argmin(0), slopes).max())


def _suspects(found: Regrets) -> tuple[np.ndarray, np.ndarray]:
    """The paths whose regret vanishes sooner than its trend predicts, and the rung for each."""
    hidden, x = found.eps <= found.resolution, logit(RUNGS)
    rows, first = np.arange(len(hidden)), hidden.argmax(1)
    above = (first - 1).clip(min=0)
    trend = np.where(first > 1, _slopes(found.eps, above), 0)
    expected = found.eps[rows, above] * np.exp(trend * (x[first] - x[above]))
    odd = hidden.any(1) & ((first == 0) | (expected > 30 * found.resolution[rows, first]))
    rows = rows[odd][np.argsort(first[odd], kind="stable")]
    return rows, first[rows]


def _ends_abruptly(
    land: Surface, paths: _paths.Paths, rung: np.ndarray, hints: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Whether each path's regret runs into 0 just above its `rung`, and whether that is unclear."""
    rows = np.arange(len(rung))

    def heights(x: np.ndarray) -> np.ndarray:
        nonlocal hints
        found = _paths.regrets(land, paths.at(expit(x)), paths.chosen, 1, hints)
        hints = np.hstack([hints, found.hints])
        return found.eps / found.resolution

    # A power of t takes twice as long to rise by the factor², and a regret that starts at 0 longer.
    factor = np.clip(np.sqrt(2e-6 * land.scale / land.noise), 10, 1000)
    for _ in range(5):
        low, high = logit(RUNGS[rung]), logit(RUNGS[(rung - 1).clip(min=0)])
        for _ in range(4):  # close in on the largest t at which the regret is hidden
            x = np.linspace(low, high, 13, axis=1)
            visible = heights(x[:, 1:-1]) > 1
            last_hidden = 11 - _leading(visible[:, ::-1])
            low, high = x[rows, last_hidden], x[rows, last_hidden + 1]
        steps = np.r_[0, 2.0 ** np.arange(20)]
        height = heights(low[:, None] + (high - low)[:, None] * steps)
        # A search that missed the best scores at `low` would fake a leap. It has better hints now.
        missed = (height[:, 0] > 3) & (rung > 0)
        if not missed.all():
            break
    once, twice = _leading(height[:, 1:] < factor), _leading(height[:, 1:] < factor**2)
    abrupt = (rung == 0) | (once == 0) | ((twice >= once + 3) & (twice < 20))
    return abrupt & ~missed, missed


def _roomy_rung(free: np.ndarray) -> int:
    """The first rung that is `free`, or t = 1/2, which leaves more room for round numbers."""
    first, half = int(free.argmax()), RUNGS.tolist().index(0.5)
    return max(first, half) if free[first : half + 1].all() else first


def _round_distributions(p: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Ever finer roundings of `p`, at which the `chosen` set keeps most of its regret."""
    significant = [[float(f"{value:.{digits}g}") for value in p] for digits in (1, 3)]
    rounded = np.array([p.round(1), p.round(2), *significant, p])
    rounded[:, p.argmax()] += 1 - rounded.sum(1)
    rounded = rounded[(rounded >= 0).all(1)].round(15)
    regret = partial(topk_regret, scores=chosen, k=int(chosen.sum()))
    return rounded[regret(rounded) > 0.6 * regret(p)]


def _round_scores(scores: np.ndarray, k: int, unit: float) -> Iterator[np.ndarray]:
    """Ever finer roundings of the scores: clipped or not, and with the k-th at 0 or not."""
    for digits, limit, shift in product(range(7), (40 * unit, np.inf), (np.sort(scores)[-k], 0)):
        yield (scores - shift).clip(-limit, limit).round(digits)
    yield scores


def _regret(land: Surface, p: np.ndarray, scores: np.ndarray, best: np.ndarray) -> float:
    """The risk of `scores` less that of `best`: in mpmath, if the loss has a Φ."""
    if land.loss.expression is None:
        return float(land.risk(p, scores) - land.risk(p, best))
    with mpmath.workdps(60):
        w = optima.weights(land.loss, num.precise(p))
        risks = optima.risk(land.loss, w, num.precise(np.stack([scores, best])))
        return float(risks[0] - risks[1])


def free_scores(
    land: Surface, p: np.ndarray, chosen: np.ndarray, found: Regrets, regret: Callable
) -> np.ndarray | None:
    """The roundest scores that put `chosen` first, and are as good as the best that were found."""
    k, ceiling = int(chosen.sum()), land.risk(p, found.best) + 3 * found.resolution
    for scores in _round_scores(found.scores, k, land.unit):
        if leads(scores, chosen) < 0:
            continue
        if regret(scores) < regret(chosen):
            scores = _paths.strict(scores, chosen, 1e-13 * land.unit)
        if land.risk(p, scores) <= ceiling:
            return scores
    return None


def _witness(
    land: Surface, p: np.ndarray, chosen: np.ndarray, hints: np.ndarray, rivals: np.ndarray
) -> tuple[Witness, str] | None:
    """The simplest case near `p` whose regret is still 0 after a long search, and after restarts.

    `rivals` are the scores of the other suspects.
    """
    k, rounded = int(chosen.sum()), _round_distributions(p, chosen)
    copies = np.repeat(rounded[:, None], 8, axis=1)
    every = np.broadcast_to(hints, (len(rounded), *hints.shape))
    found = _paths.regrets(land, copies, np.tile(chosen, (len(rounded), 1)), 4, every)
    for row, p in enumerate(rounded):
        case = found.take((row, 0))
        order = np.lexsort((~chosen, -p)) if land.symmetric else np.arange(land.n)
        p, case = p[order], case._replace(scores=case.scores[order], best=case.best[order])
        scores = free_scores(land, p, chosen[order], case, partial(topk_regret, p, k=k))
        if scores is None:
            continue
        best = land.restarted(p, np.vstack([scores, case.best, rivals]))
        eps = _regret(land, p, scores, best)
        if eps <= 3 * case.resolution:
            how = "polished in float64" if land.loss.expression is None else "confirmed in mpmath"
            return Witness(p, scores, topk_regret(p, scores, k), max(eps, 0)), how
    return None
