"""Conditional risks and regrets, as in section 2 of Mao, Mohri and Zhong 2024.

`p` is the distribution of the label and `costs` the expected cost of each k. They and the scores
have the shape (n,) for one input, which gives a number, or (..., n) for many, which gives (...,).
Floats are computed in float64, and mpmath numbers give mpmath results.

`score_bound=B` limits the class to scores in [−B, B], for the paper's eight losses. They ignore a
shift of all scores, so the class is in effect max h − min h ≤ 2B. None is the complete class.
The best risks are derived in docs/proofs.md and docs/proofs-bounded.md.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import mpmath
import numpy as np

from topklib import _checks as check
from topklib._checks import Array
from topklib.losses import AnyLoss, Loss, get_loss
from topklib.theory import arithmetic as num
from topklib.theory import optima
from topklib.theory.inputs import as_distribution, as_mixture, checked_bound, paired_rows, result
from topklib.theory.records import record


def in_order(values: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """`values` from the best score to the worst, with ties to the highest index."""
    return num.pick(values, np.argsort(scores, axis=-1, kind="stable")[..., ::-1])


def topk_risk(p: Array, scores: Array, k: int) -> Any:
    """1 − Σ p_y over the `k` best scores: the probability that the label is not among them."""
    q, s = paired_rows(as_distribution(p), scores)
    return result(in_order(q, s)[..., check.one_k(k, q.shape[-1]) :].sum(-1), scores)


def best_topk_risk(p: Array, k: int) -> Any:
    """1 − Σ p_y over the `k` likeliest labels: the least `topk_risk` (the paper's Lemma 4)."""
    return topk_risk(p, p, k)


def topk_regret(p: Array, scores: Array, k: int) -> Any:
    """t = Σ p_y over the `k` likeliest labels, less Σ p_y over the `k` best scored (Lemma 4).

    Args:
        p: (..., n) distributions of the label.
        scores: (..., n), broadcast against `p`. Ties go to the highest index.

    Returns:
        (...,) regrets in [0, 1]; a number for one input.

    >>> round(topk_regret([0.5, 0.4, 0.1], [10, 0, 1], k=2), 12)
    0.3
    """
    q, s = paired_rows(as_distribution(p), scores)
    k = check.one_k(k, q.shape[-1])
    # With both sides sorted no summand is negative, so nothing cancels.
    summands = np.sort(q, axis=-1)[..., -k:] - np.sort(in_order(q, s)[..., :k], axis=-1)
    return result(summands.sum(-1), scores)


def selector_regret(costs: Array, scores: Array, *, chances: Array = None) -> Any:
    """c_j − min c, where j is the option with the best score (Lemma 20).

    Args:
        costs: (..., m) expected costs in [0, 1], one for each option.
        scores: (..., m) the selector's scores. Ties go to the highest index.
        chances: (..., A), if the costs are random. `costs` is then (..., A, m): the A cost vectors
            that an input can have.

    >>> round(selector_regret([[0, 0.45], [1, 0.45]], [1, 0], chances=[0.5, 0.5]), 12)
    0.05
    """
    c, s = paired_rows(_mean(*as_mixture(costs, chances)), scores)
    return result(in_order(c, s)[..., 0] - c.min(-1), scores)


def conditional_risk(p: Array, scores: Array, loss: AnyLoss, **params: float) -> Any:
    """Σ_y p_y loss(h, y): the expected loss of the scores h when the label is drawn from `p`."""
    chosen = get_loss(loss, **params)
    q, s = paired_rows(as_distribution(p), scores, chosen)
    return result(optima.risk(chosen, optima.weights(chosen, q), s), scores)


def best_risk(p: Array, loss: AnyLoss, *, score_bound: float | None = None, **params: float) -> Any:
    """inf_h Σ_y p_y loss(h, y), over all scores or over those in [−score_bound, score_bound].

    >>> round(best_risk([1, 0], "logistic", score_bound=1), 6)  # ln(1 + e⁻²)
    0.126928
    """
    chosen = get_loss(loss, **params)
    w = optima.weights(chosen, as_distribution(p))
    return result(optima.best_risk(chosen, w, bound=checked_bound(score_bound)), p)


def best_scores(
    p: Array, loss: AnyLoss, *, score_bound: float | None = None, **params: float
) -> Array:
    """argmin_h Σ_y p_y loss(h, y): (..., n) scores that reach or approach `best_risk`.

    With a bound they lie in [−B, B], and a constrained loss centres them itself. Without one,
    those of a comp-sum loss may hold -inf.

    >>> best_scores([0.9, 0.1, 0], "logistic", score_bound=1).round(12).tolist()
    [1.0, -1.0, -1.0]
    """
    chosen = get_loss(loss, **params)
    w = optima.weights(chosen, as_distribution(p))
    return result(optima.best_scores(chosen, w, bound=checked_bound(score_bound)), p)


def surrogate_regret(
    p: Array, scores: Array, loss: AnyLoss, *, score_bound: float | None = None, **params: float
) -> Any:
    """ε = `conditional_risk` − `best_risk`.

    If the scores misorder any labels, the result is rounded up, so that a bound on it stays true.
    Where the two risks cancel in float64, it is then computed again with mpmath, and a positive
    regret below the range of floats is given as the least positive float.

    Args:
        p, scores: (..., n) each, as for `topk_regret`.
        loss, **params: anything that `get_loss` takes.
        score_bound: B, to compare with the best scores in [−B, B]; only for the paper's eight
            losses. Scores that no shift brings into that range are refused.

    >>> surrogate_regret([0.9, 0.1, 0], [1, -1, -1], "logistic", score_bound=1)  # and yet t = 0.1
    0.0
    """
    chosen = get_loss(loss, **params)
    q, s = paired_rows(as_distribution(p), scores, chosen)
    weigh = partial(optima.weights, chosen)
    return result(excess_risk(chosen, weigh, q, q, s, checked_bound(score_bound, s)), scores)


def _mean(chances: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Over the cost vectors of a mixture. Rounding cannot take it above 1."""
    if values.shape[-2] == 1:
        return values[..., 0, :]
    return np.minimum((chances[..., None] * values).sum(-2), 1)


def cost_sensitive_risk(
    costs: Array,
    scores: Array,
    loss: AnyLoss,
    *,
    chances: Array = None,
    shift: bool = False,
    **params: float,
) -> Any:
    """Σ_j w_j Φ_j(h), with w = 1 − c for a comp-sum loss and w = c for a constrained one.

    These are the surrogates of Theorems 15 and 16, on the arguments of `selector_regret`. `shift`
    is that of `cost_sensitive_loss`. With it, or with a `cost_loss`, the risk depends on more than
    the mean costs: without `chances`, the costs are taken for fixed.
    """
    chosen, (q, c) = get_loss(loss, **params).at(1), as_mixture(costs, chances)
    w, s = paired_rows(_mean(q, chosen.cost_weights(c, shift)), scores, chosen)
    if chosen.takes_costs:
        each = optima.risk(chosen, *np.broadcast_arrays(c, s[..., None, :]))
        return result((q.astype(float) * each).sum(-1), scores)
    return result(optima.risk(chosen, w, s), scores)


def best_cost_sensitive_risk(
    costs: Array,
    loss: AnyLoss,
    *,
    chances: Array = None,
    shift: bool = False,
    score_bound: float | None = None,
    **params: float,
) -> Any:
    """The least `cost_sensitive_risk`, in the class of `best_risk`. A `cost_loss` is searched."""
    chosen, (q, c) = get_loss(loss, **params).at(1), as_mixture(costs, chances)
    bound = checked_bound(score_bound)
    if chosen.takes_costs and bound is None:
        from topklib.theory.solvers.mixtures import CostSurface, packed  # the eight never load it

        land, p = CostSurface(chosen, c.shape[-1]), packed(q, c).astype(float)
        return result(land.risk(p, land.best_scores(p)), costs)
    w = _mean(q, chosen.cost_weights(c, shift))
    return result(optima.best_risk(chosen, w, bound=bound), costs)


def cost_sensitive_regret(
    costs: Array,
    scores: Array,
    loss: AnyLoss,
    *,
    chances: Array = None,
    shift: bool = False,
    score_bound: float | None = None,
    **params: float,
) -> Any:
    """ε = `cost_sensitive_risk` − `best_cost_sensitive_risk`, as careful as `surrogate_regret`.

    `selector_regret_bound` is for the complete class: give it the ε without a `score_bound`.

    >>> round(cost_sensitive_regret([0.2, 0.5], [0, 0], "logistic", shift=True), 4)  # 0.3 ln 2
    0.2079
    """
    chosen, (q, atoms) = get_loss(loss, **params).at(1), as_mixture(costs, chances)
    c, s = paired_rows(_mean(q, atoms), scores, chosen)
    bound = checked_bound(score_bound, s)
    if chosen.takes_costs:
        best = best_cost_sensitive_risk(atoms, chosen, chances=q, score_bound=bound)
        return result(
            np.maximum(cost_sensitive_risk(atoms, s, chosen, chances=q) - best, 0), scores
        )
    if shift:
        w = paired_rows(_mean(q, chosen.cost_weights(atoms, shift)), s)[0]
        return result(excess_risk(chosen, lambda w: w, w, -c, s, bound), scores)
    return result(excess_risk(chosen, chosen.cost_weights, c, -c, s, bound), scores)


def rounding_error(size: Any) -> Any:
    """A bound on the rounding error of a difference of risks whose terms add up to `size`."""
    return 2e-15 * size


def is_misordered(merit: np.ndarray, scores: np.ndarray) -> Any:
    """Whether some option is ranked above a better one. If none is, every target regret is 0."""
    return (np.diff(in_order(merit, scores)) > 0).any(-1)


@np.errstate(over="ignore", invalid="ignore")
def excess_risk(
    loss: Loss,
    weigh: Callable[[np.ndarray], np.ndarray],
    given: np.ndarray,
    merit: np.ndarray,
    scores: np.ndarray,
    bound: float | None = None,
) -> np.ndarray:
    """The regret for the weights `weigh(given)`. `merit` orders the options as they should be."""
    shape = given.shape[:-1]
    given, merit, scores = (x.reshape(-1, x.shape[-1]) for x in (given, merit, scores))
    precisely = partial(_precise_regret, loss, weigh, bound)
    if num.is_precise(given) and record(loss):
        return np.array(list(map(precisely, given, scores)), dtype=object).reshape(shape)
    w, scores = weigh(given.astype(float)), scores.astype(float)
    best, risk = optima.best_risk(loss, w, bound=bound), optima.risk(loss, w, scores)
    regret = np.maximum(risk - best, 0)

    spread = np.ptp(scores, axis=-1) if loss.constrained else 0
    if bound is not None:  # the best risk then comes from scores too, which are rounded
        spread = spread + min(2 * bound, 750)
    rounding = rounding_error(risk + best + w.sum(-1) * (1 + spread))
    misordered = is_misordered(merit, scores)
    harmless = ~misordered & (rounding < 1e-9)
    accurate = regret > 1e7 * rounding
    regret += np.where(misordered, rounding, 0)
    if record(loss):
        for i in np.flatnonzero(~harmless & ~accurate):
            exact = precisely(num.precise(given[i]), num.precise(scores[i]))
            regret[i] = np.nextafter(float(exact), np.inf) if exact else 0
    return regret.reshape(shape)


def _precise_regret(
    loss: Loss, weigh: Callable, bound: float | None, given: np.ndarray, scores: np.ndarray
) -> mpmath.mpf:
    """Add digits until twenty survive the subtraction, or far more than the input has are zero."""
    numbers = [x for x in (*given, *scores) if x and mpmath.isfinite(x)]
    held = int(max((x.bc + abs(mpmath.mag(x)) for x in numbers), default=0) / 3.3)
    sizes = [abs(x) for x in scores if mpmath.isfinite(x)] + [1 / x for x in loss.params.values()]
    spare = int(mpmath.log10(max(1, *sizes)))
    digits = 60 + held
    while True:
        with mpmath.workdps(digits + spare):
            w, resolution = weigh(given[None]), mpmath.mpf(10) ** (25 - digits)
            risk, best = optima.risk(loss, w, scores[None]), optima.best_risk(loss, w, bound=bound)
            regret = risk[0] - best[0]
        if regret > resolution:
            return regret
        if digits > 400 + 2 * held:
            # A comp-sum regret can be exponentially small in the scores, and still be positive.
            hidden = bound is None and not loss.constrained and _is_wrong(loss, w[0], scores)
            return resolution if hidden else mpmath.mpf(0)
        digits *= 3


def _is_wrong(loss: Loss, w: np.ndarray, scores: np.ndarray) -> bool:
    """Whether a comp-sum loss is sure to pay for a wrong order. MAE ignores masked options."""
    if loss.name == "mae" and np.all(scores[w < w.max()] == -np.inf):
        return False
    return is_misordered(w, scores)
