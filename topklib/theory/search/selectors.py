"""Is a selector's loss calibrated, and is a bound on it true? The top-k searches, on costs.

The regret depends on the mean costs alone, but a surrogate's risk need not. So after fixed costs,
the searches try mixtures of cost vectors.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from topklib import _checks as check
from topklib.losses import AnyLoss, Loss, get_loss
from topklib.theory.regret import selector_regret
from topklib.theory.search import _cost_paths, _paths, analysis, conjectures
from topklib.theory.search.analysis import RUNGS
from topklib.theory.solvers.mixtures import CostSurface, packed
from topklib.theory.solvers.surface import Regrets, leads


@dataclass(frozen=True)
class CostWitness:
    """An input whose cost vector is row i of `costs` with the chance `chances[i]`.

    There the `scores` have the regret `t` and the surrogate regret `eps`, where a conjecture
    `claimed` a larger one. `selector_regret` and `cost_sensitive_regret` take the three arrays.
    """

    costs: np.ndarray
    chances: np.ndarray
    scores: np.ndarray
    t: float
    eps: float
    claimed: float | None = None

    def __repr__(self) -> str:
        """Python that gives the same case back."""
        lines = [f"{x} = {getattr(self, x).tolist()}" for x in ("costs", "chances", "scores")]
        free = f"The regret is {self.t:.3g}, and there is no surrogate regret."
        return "\n".join([*lines, f"# {conjectures.violation(self) if self.claimed else free}"])


@dataclass(frozen=True)
class SelectorAnalysis:
    """The result of `analyse_selector`. It is numerical evidence, not proof.

    Attributes:
        random: whether random costs were searched. They are not, once fixed costs have a witness.
        t, eps: selector regrets, and the least surrogate regret that was found at each.
        rate: for a calibrated loss, the power in ε ≈ c tʳᵃᵗᵉ; 0 if ε stays away from 0.
        witness: for a loss that is not calibrated, a wrong choice that costs it nothing.
        remark: why there is no verdict.
    """

    loss: Loss
    m: int
    random: bool
    t: np.ndarray
    eps: np.ndarray
    rate: float | None = None
    witness: CostWitness | None = None
    remark: str = ""

    @property
    def verdict(self) -> str:
        """One of "calibrated", "not calibrated" and "inconclusive"."""
        if self.witness:
            return "not calibrated"
        return "inconclusive" if self.rate is None else "calibrated"

    @property
    def settings(self) -> dict[str, float]:
        """Each value that was used: the loss's parameters, and the number of options."""
        return {**self.loss.params, "options" if "m" in self.loss.params else "m": self.m}

    @property
    def searched(self) -> tuple[float, float]:
        """The range of t. For a calibrated loss, that in which ε was seen to be positive."""
        return float(self.t[0]), float(self.t[-1])

    def where(self, but: str = "") -> str:
        """The settings in words, without the one called `but`."""
        return analysis.in_words(self.settings, but)

    def __str__(self) -> str:
        if self.witness:
            detail = f" at {'random' if self.random else 'fixed'} costs.\n{self.witness!r}"
        elif self.rate is not None:
            detail = f", with ε of the order t^{self.rate:.1f} near 0."
        else:
            detail = f": {self.remark}."
        family, (low, high) = "fixed and random" if self.random else "fixed", self.searched
        return (
            f"{self.loss.title}, {self.where()}: {self.verdict}{detail}\n"
            f"Searched {family} costs, and t from {low:.2g} to {high:.3g}. A search is numerical "
            "evidence, not proof."
        )


def _surface(loss: Loss, m: int, shift: bool) -> CostSurface:
    if check.whole(m, "m", 2) > _paths.FEW_LABELS:
        raise ValueError(f"a search of a selector is limited to m = {_paths.FEW_LABELS}, not {m}")
    try:
        return CostSurface(loss.at(1), int(m), shift)
    except (RuntimeError, IndexError) as error:
        hint = "" if loss.takes_costs else ". If it takes costs and no labels, use cost_loss"
        raise ValueError(f"the loss {loss.title} failed on {m} options: {error}{hint}") from error


def _stages(land: CostSurface, random: bool, seed: int) -> Iterator[tuple[_paths.Paths, Regrets]]:
    """The paths of fixed costs with their regrets, and then those of random costs."""
    rng = np.random.default_rng(check.whole(seed, "seed", 0))
    paths = _cost_paths.fixed_paths(land.n, rng)
    found = analysis.followed(land, paths)
    yield paths, found
    if random:
        paths = _cost_paths.mixed_paths(land, rng, found.scores[:, -1])
        yield paths, analysis.followed(land, paths)


def _regret(land: CostSurface, p: np.ndarray, scores: np.ndarray) -> Any:
    chances, costs = land.unpacked(p)
    return selector_regret(costs, scores, chances=chances)


def _case(land: CostSurface, p: np.ndarray, scores: np.ndarray, eps: float) -> CostWitness:
    chances, costs = (x[land.unpacked(p)[0] > 0] for x in land.unpacked(p))
    return CostWitness(costs, chances, scores + 0.0, _regret(land, p, scores), float(eps))


def _simpler(land: CostSurface, p: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Mixtures of the same costs at which `chosen` keeps most of its regret, the plainest first."""
    chances, costs = land.unpacked(p)
    units, tried = np.eye(len(chances))[chances > 0], []
    for share in (0.5, 0.6, 0.4, 0.7, 0.3, 0.8, 0.2, 0.9, 0.1):
        tried += [share * a + (1 - share) * b for a, b in combinations(units, 2)]
    for digits in (1, 2, 3, 5, 14):
        tried.append(chances.round(digits))
        tried[-1][chances.argmax()] += 1 - tried[-1].sum()
    weights = np.array(tried).round(14)
    weights = weights[(weights >= 0).all(1)]
    mixtures = packed(weights, np.broadcast_to(costs.round(14), (len(weights), *costs.shape)))
    return mixtures[_regret(land, mixtures, chosen) > 0.6 * _regret(land, p, chosen)]


def _witness(
    land: CostSurface, p: np.ndarray, chosen: np.ndarray, hints: np.ndarray, rivals: np.ndarray
) -> tuple[CostWitness, str] | None:
    """The plainest mixture near `p` with no regret after a long search, and after restarts."""
    tried = _simpler(land, p, chosen)
    every = np.broadcast_to(hints, (len(tried), *hints.shape))
    found = land.regrets(tried[:, None], np.tile(chosen, (len(tried), 1)), 4, every)
    tied = leads(found.scores[:, 0], chosen) < 1e-3 * land.unit  # these convince less
    for row in tied.argsort(kind="stable"):
        p, case = tried[row], found.take((row, 0))
        if case.eps > case.resolution:
            continue
        scores = analysis.free_scores(land, p, chosen, case, partial(_regret, land, p))
        if scores is None:
            continue
        best = land.restarted(p, np.vstack([scores, case.best, rivals]))
        eps = land.risk(p, scores) - land.risk(p, best)
        if eps <= 3 * case.resolution:
            return _case(land, p, scores, max(eps, 0)), ""
    return None


def analyse_selector(
    loss: AnyLoss,
    m: int = 3,
    *,
    random: bool = True,
    shift: bool = False,
    seed: int = 0,
    **params: float,
) -> SelectorAnalysis:
    """Search for costs at which a wrong option costs the loss nothing, as `analyse_loss` does.

    A selector's loss is calibrated if a surrogate regret ε → 0 forces the regret t → 0, for every
    distribution of the costs. It can be right at every fixed cost vector, and yet wrong on data.

    Args:
        loss, **params: a `cost_loss`, or anything that `get_loss` takes.
        m: the number of options, from 2 to 12.
        random: False tries fixed costs alone.
        shift: that of `cost_sensitive_loss`.
    """
    land = _surface(get_loss(loss, **params), m, shift)
    seen, doubt = [], ""
    for paths, found in _stages(land, random, seed):
        seen.append(found)
        witness, remark = analysis.blind_spot(land, paths, found, _witness)
        # A loss may jump with fixed costs, as an argmin does. No risk jumps with the chances.
        if len(seen) > 1 and not remark and analysis.unsettled(found, land.scale).any():
            remark = "the search did not settle on the best scores for some costs"
        doubt = doubt or remark
        if witness:
            break
    found = Regrets(*map(np.concatenate, zip(*seen, strict=True)))
    eps = np.where(found.eps > found.resolution, found.eps, 0).min(0)
    shown = (min(witness.t / 100, 1e-3) if witness else 0) <= RUNGS
    rate = None if witness or doubt else analysis.rate_of(found, np.zeros(len(found.eps), bool))
    if rate is not None and rate <= analysis.STEEPEST:
        rate, shown = max(rate, 0.0), (eps > 0).cumprod() > 0
    elif rate is not None:
        rate, doubt = None, analysis.TOO_STEEP
    curve = RUNGS[shown][::-1], eps[shown][::-1]
    remark = "" if witness else doubt
    return SelectorAnalysis(land.loss, land.n, len(seen) > 1, *curve, rate, witness, remark)


def check_selector_bound(
    formula: Any,
    loss: AnyLoss,
    m: int = 3,
    *,
    random: bool = True,
    shift: bool = False,
    seed: int = 0,
    **params: float,
) -> conjectures.BoundCheck:
    """Try to refute the conjecture ε ≥ f(t, m) with one input, as `check_bound` does.

    It works in float64, for t from 0.999 down to 10⁻¹⁰ or the rounding error.

    Args:
        formula: f, in sympy symbols called t, m, or like a parameter of the loss.
        loss, m, random, shift, **params: as for `analyse_selector`.
    """
    land, trials = _surface(get_loss(loss, **params), m, shift), []
    bound = conjectures.as_function(formula, {"m": land.n, **land.loss.params})
    for paths, found in _stages(land, random, seed):
        # The worst path at each rung is searched for longer, since a missed optimum hides a regret.
        rungs, worst = np.arange(len(RUNGS)), found.eps.argmin(0)
        p, chosen = paths.at(RUNGS)[worst, rungs], paths.chosen[worst]
        found = land.regrets(p[:, None], chosen, 3, found.hints[worst]).take(np.s_[:, 0])
        found = found._replace(scores=_paths.strict(found.scores, chosen))
        trials += conjectures.compared(land, bound, p, _regret(land, p, found.scores), found)
        if any(trial.broken for trial in trials):
            break
    if not trials:
        raise ValueError(conjectures.TOO_SMALL)
    least = min(trials, key=conjectures.highest_ratio)
    case = _case(land, least.case.p, least.case.scores, least.case.eps)
    return conjectures.summary(
        trials, least._replace(case=replace(case, claimed=least.case.claimed))
    )
