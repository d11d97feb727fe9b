"""Conditional risks and regrets at one input, or along the last axis for many.

`p` is the distribution of the label and `costs` the expected cost of each k, both of shape (n,) or
(..., n). Floats are computed in float64, and mpmath numbers give mpmath results.

`score_bound=B` limits the class to scores in [−B, B], for the paper's eight losses. They ignore a
shift of all scores, so the class is in effect max h − min h ≤ 2B. None is the complete class.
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
from topklib.theory.records import record

__all__ = [
    "best_cost_sensitive_risk",
    "best_risk",
    "best_scores",
    "best_topk_risk",
    "conditional_risk",
    "cost_sensitive_regret",
    "cost_sensitive_risk",
    "selector_regret",
    "surrogate_regret",
    "topk_regret",
    "topk_risk",
]


def as_vectors(x: Array, name: str, least: int) -> np.ndarray:
    values = num.as_numbers(x, name)
    if values.ndim == 0 or values.shape[-1] < least or values.size == 0:
        raise ValueError(f"{name} must have shape (..., n) with n ≥ {least}, not {values.shape}")
    return values


def _distribution(p: Array) -> np.ndarray:
    values = as_vectors(p, "p", 2)
    num.require(values >= 0, "p has a negative entry")
    total = values.sum(-1, keepdims=True)
    num.require(abs(total - 1) < 2e-3, "p does not sum to 1")
    # A rounded p is rescaled, since a tight bound would not survive a total above 1.
    return np.where(abs(total - 1) > 1e-14, values / total, values)


def _costs(costs: Array) -> np.ndarray:
    values = as_vectors(costs, "costs", 1)
    num.require((values >= 0) & (values <= 1), "costs has an entry outside [0, 1]")
    return values


def paired_rows(given: np.ndarray, scores: Array, loss: Loss | None = None) -> list[np.ndarray]:
    """`given` and the checked scores, with one shape and one kind of number."""
    s = as_vectors(scores, "scores", 1)
    if loss and loss.constrained:
        num.require(abs(s) < np.inf, f"the {loss.title} loss cannot centre the infinite score")
    elif loss:
        top = s.max(-1, keepdims=True)
        num.require(abs(top) < np.inf, "scores has +inf, or nothing but -inf,")
    sizes = zip(given.shape[::-1], s.shape[::-1])
    if given.shape[-1] != s.shape[-1] or any(a != b and 1 not in (a, b) for a, b in sizes):
        raise ValueError(f"the shapes {given.shape} and {s.shape} do not match")
    pair = [np.array(x) for x in np.broadcast_arrays(given, s)]
    return [num.precise(x) for x in pair] if any(map(num.is_precise, pair)) else pair


def _score_bound(value: Any, scores: np.ndarray | None = None) -> float | None:
    """The checked bound. `scores` must lie in its class, up to the rounding of float32."""
    if value is None:
        return None
    bound = check.number(value, "score_bound", 0, 1e300, strict=True)
    if scores is not None:
        span = scores.max(-1, keepdims=True) - scores.min(-1, keepdims=True)
        num.require(
            span <= 2 * bound * (1 + 1e-6),
            f"scores lie outside the class of score_bound = {bound:g}: the largest less the "
            f"smallest exceeds {2 * bound:g}",
        )
    return bound


def in_order(values: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """`values` from the best score to the worst, with ties to the highest index."""
    return np.take_along_axis(values, np.argsort(scores, axis=-1, kind="stable")[..., ::-1], -1)


def topk_risk(p: Array, scores: Array, k: int) -> Any:
    """1 − Σ p_y over the `k` best scores: the probability that the label is not among them.

    Args:
        p: (..., n) distributions of the label.
        scores: (..., n), broadcast against `p`. Ties go to the highest index.
        k: the size of the set.

    Returns:
        (...,) risks; a number for one input.

    References:
        Mao, Mohri and Zhong 2024, section 2.
    """
    q, s = paired_rows(_distribution(p), scores)
    return num.result(in_order(q, s)[..., check.one_k(k, q.shape[-1]) :].sum(-1), scores)


def best_topk_risk(p: Array, k: int) -> Any:
    """1 − Σ p_y over the `k` likeliest labels: the least `topk_risk`.

    Args:
        p: (..., n) distributions of the label.
        k: the size of the set.

    Returns:
        (...,) risks.

    References:
        Mao, Mohri and Zhong 2024, Lemma 4.
    """
    return topk_risk(p, p, k)


def topk_regret(p: Array, scores: Array, k: int) -> Any:
    """t = Σ p_y over the `k` likeliest labels, less Σ p_y over the `k` best scored.

    Args:
        p, scores: (..., n) each, and `k`, as for `topk_risk`.

    Returns:
        (...,) regrets in [0, 1].

    References:
        Mao, Mohri and Zhong 2024, Lemma 4.

    >>> round(topk_regret([0.5, 0.4, 0.1], [10, 0, 1], k=2), 12)
    0.3
    """
    q, s = paired_rows(_distribution(p), scores)
    k = check.one_k(k, q.shape[-1])
    # With both sides sorted no summand is negative, so nothing cancels.
    summands = np.sort(q, axis=-1)[..., -k:] - np.sort(in_order(q, s)[..., :k], axis=-1)
    return num.result(summands.sum(-1), scores)


def selector_regret(costs: Array, scores: Array) -> Any:
    """c_j − min c, where j is the choice of k with the best score.

    Args:
        costs: (..., m) expected costs in [0, 1], one for each choice of k.
        scores: (..., m) the selector's scores. Ties go to the highest index.

    Returns:
        (...,) regrets.

    References:
        Mao, Mohri and Zhong 2024, Lemma 20.
    """
    c, s = paired_rows(_costs(costs), scores)
    return num.result(in_order(c, s)[..., 0] - c.min(-1), scores)


def conditional_risk(p: Array, scores: Array, loss: AnyLoss, **params: float) -> Any:
    """Σ_y p_y loss(h, y): the expected surrogate loss when the label is drawn from `p`.

    Args:
        p: (..., n) distributions of the label.
        scores: (..., n) scores h, broadcast against `p`.
        loss, **params: anything that `get_loss` takes.

    Returns:
        (...,) risks; a number for one input.

    References:
        Mao, Mohri and Zhong 2024, section 2.
    """
    chosen = get_loss(loss, **params)
    q, s = paired_rows(_distribution(p), scores, chosen)
    return num.result(optima.risk(chosen, optima.weights(chosen, q), s), scores)


def best_risk(p: Array, loss: AnyLoss, *, score_bound: float | None = None, **params: float) -> Any:
    """inf_h Σ_y p_y loss(h, y): the least `conditional_risk` in the class.

    Args:
        p: (..., n) distributions of the label.
        loss, **params: anything that `get_loss` takes.
        score_bound: B, for the class of scores in [−B, B]; only for the paper's eight losses.

    Returns:
        (...,) risks; a number for one input.

    References:
        docs/proofs.md; docs/proofs-bounded.md.

    >>> round(best_risk([1, 0], "logistic", score_bound=1), 6)  # ln(1 + e⁻²)
    0.126928
    """
    chosen = get_loss(loss, **params)
    w = optima.weights(chosen, _distribution(p))
    return num.result(optima.best_risk(chosen, w, bound=_score_bound(score_bound)), p)


def best_scores(
    p: Array, loss: AnyLoss, *, score_bound: float | None = None, **params: float
) -> Array:
    """argmin_h Σ_y p_y loss(h, y): scores that reach or approach `best_risk`.

    Args:
        p: (..., n) distributions; `loss`, `score_bound` and `params` are as for `best_risk`.

    Returns:
        (..., n) scores. With a bound they lie in [−B, B], and a constrained loss centres them
        itself. Without one, those of a comp-sum loss may hold -inf.

    References:
        docs/proofs.md; docs/proofs-bounded.md.

    >>> best_scores([0.9, 0.1, 0], "logistic", score_bound=1).round(12).tolist()
    [1.0, -1.0, -1.0]
    """
    chosen, bound = get_loss(loss, **params), _score_bound(score_bound)
    scores = optima.best_scores(chosen, optima.weights(chosen, _distribution(p)), bound=bound)
    return num.result(optima.into_box(scores, bound), p)


def surrogate_regret(
    p: Array, scores: Array, loss: AnyLoss, *, score_bound: float | None = None, **params: float
) -> Any:
    """ε = `conditional_risk` − `best_risk`.

    If the scores misorder any labels, the result is rounded up, so that a bound on it stays true.
    Where the two risks cancel in float64, it is then computed again with mpmath, and a positive
    regret below the range of floats is given as the least positive float.

    Args:
        p, scores: (..., n) each; they, `loss` and `params` are as for `conditional_risk`.
        score_bound: B, to compare with the best scores in [−B, B]. Scores that no shift brings
            into that range are refused.

    Returns:
        (...,) regrets; a number for one input.

    References:
        Mao, Mohri and Zhong 2024, section 2; docs/proofs-bounded.md.

    >>> surrogate_regret([0.9, 0.1, 0], [1, -1, -1], "logistic", score_bound=1)  # and yet t = 0.1
    0.0
    """
    chosen = get_loss(loss, **params)
    q, s = paired_rows(_distribution(p), scores, chosen)
    weigh, bound = partial(optima.weights, chosen), _score_bound(score_bound, s)
    return num.result(excess_risk(chosen, weigh, q, q, s, bound), scores)


def cost_sensitive_risk(costs: Array, scores: Array, loss: AnyLoss, **params: float) -> Any:
    """Σ_j w_j Φ_j(h), with w = 1 − c for a comp-sum loss and w = c for a constrained one.

    Args:
        costs: (..., m) expected costs c in [0, 1], one for each choice of k.
        scores: (..., m) the selector's scores h.
        loss, **params: anything that `get_loss` takes.

    Returns:
        (...,) risks.

    References:
        Mao, Mohri and Zhong 2024, Theorems 15 and 16.
    """
    chosen = get_loss(loss, **params).at(1)
    c, s = paired_rows(_costs(costs), scores, chosen)
    return num.result(optima.risk(chosen, chosen.cost_weights(c), s), scores)


def best_cost_sensitive_risk(
    costs: Array, loss: AnyLoss, *, score_bound: float | None = None, **params: float
) -> Any:
    """inf_h Σ_j w_j Φ_j(h): the least `cost_sensitive_risk` in the class.

    Args:
        costs: (..., m) expected costs; `loss`, `score_bound` and `params` are as for `best_risk`.

    Returns:
        (...,) risks.

    References:
        docs/proofs.md; docs/proofs-bounded.md.
    """
    chosen = get_loss(loss, **params).at(1)
    w = chosen.cost_weights(_costs(costs))
    return num.result(optima.best_risk(chosen, w, bound=_score_bound(score_bound)), costs)


def cost_sensitive_regret(
    costs: Array, scores: Array, loss: AnyLoss, *, score_bound: float | None = None, **params: float
) -> Any:
    """ε = `cost_sensitive_risk` − `best_cost_sensitive_risk`, as careful as `surrogate_regret`.

    Args:
        costs, scores: (..., m) each; they, `loss` and `params` are as for `cost_sensitive_risk`.
        score_bound: as for `surrogate_regret`. `selector_regret_bound` does not hold for such an ε.

    Returns:
        (...,) regrets.

    References:
        Mao, Mohri and Zhong 2024, Theorems 15 and 16; docs/proofs-bounded.md.
    """
    chosen = get_loss(loss, **params).at(1)
    c, s = paired_rows(_costs(costs), scores, chosen)
    bound = _score_bound(score_bound, s)
    return num.result(excess_risk(chosen, chosen.cost_weights, c, -c, s, bound), scores)


_Weigh = Callable[[np.ndarray], np.ndarray]


@np.errstate(over="ignore", invalid="ignore")
def excess_risk(
    loss: Loss,
    weigh: _Weigh,
    given: np.ndarray,
    merit: np.ndarray,
    scores: np.ndarray,
    bound: float | None = None,
) -> np.ndarray:
    """The regret for the weights `weigh(given)`. `merit` orders the options as they should be."""
    shape, closed = given.shape[:-1], record(loss) is not None
    given, merit, scores = (x.reshape(-1, x.shape[-1]) for x in (given, merit, scores))
    if num.is_precise(given) and closed:
        rows = [_precise_regret(loss, weigh, x, s, bound) for x, s in zip(given, scores)]
        return np.array(rows, dtype=object).reshape(shape)
    w, scores = weigh(given.astype(float)), scores.astype(float)
    best, risk = optima.best_risk(loss, w, bound=bound), optima.risk(loss, w, scores)
    spread = np.ptp(scores, axis=-1) if loss.constrained else 0
    if bound is not None:  # the best risk then comes from scores too, which are rounded
        spread = spread + min(2 * bound, 750)
    rounding = rounding_error(risk + best + w.sum(-1) * (1 + spread))
    misordered = is_misordered(merit, scores)
    regret = np.maximum(risk - best, 0)
    lost = (misordered | ~(rounding < 1e-9)) & ~(regret > 1e7 * rounding) & closed
    regret += np.where(misordered, rounding, 0)
    for i in np.flatnonzero(lost):
        exact = _precise_regret(loss, weigh, num.precise(given[i]), num.precise(scores[i]), bound)
        regret[i] = np.nextafter(float(exact), np.inf) if exact else 0
    return regret.reshape(shape)


def rounding_error(size: Any) -> Any:
    """A bound on the rounding error of a difference of risks whose terms add up to `size`."""
    return 2e-15 * size


def is_misordered(merit: np.ndarray, scores: np.ndarray) -> Any:
    """Whether some option is ranked above a better one. If none is, every target regret is 0."""
    return (np.diff(in_order(merit, scores)) > 0).any(-1)


def _precise_regret(
    loss: Loss, weigh: _Weigh, given: np.ndarray, scores: np.ndarray, bound: float | None
) -> mpmath.mpf:
    """Add digits until twenty survive the subtraction, or far more than the input has are zero.

    A comp-sum loss can have a regret that is exponentially small in the scores. So if they misorder
    the options, the last resolution stands in for it, unless a `bound` allows that at no cost.
    """
    numbers = [x for x in (*given, *scores) if x and mpmath.isfinite(x)]
    held = int(max((x.bc + abs(mpmath.mag(x)) for x in numbers), default=0) / 3.3)
    sizes = [abs(x) for x in scores if mpmath.isfinite(x)] + [1 / x for x in loss.params.values()]
    spare = int(mpmath.log10(max(1, *sizes)))
    digits = 60 + held
    while True:
        with mpmath.workdps(digits + spare):
            w, resolution = weigh(given[None]), mpmath.mpf(10) ** (25 - digits)
            regret = (optima.risk(loss, w, scores[None]) - optima.best_risk(loss, w, bound=bound))[
                0
            ]
            if regret > resolution:
                return regret
            if digits > 400 + 2 * held:
                merit = -w[0] if loss.constrained else w[0]
                hidden = bound is None and not loss.constrained and is_misordered(merit, scores)
                return resolution if hidden and _may_be_positive(loss, w, scores) else mpmath.mpf(0)
        digits *= 3


def _may_be_positive(loss: Loss, w: np.ndarray, scores: np.ndarray) -> bool:
    """False only for MAE, whose risk is least whenever all but the best options are masked."""
    return loss.name != "mae" or bool(((scores > -np.inf) & (w[0] < w.max())).any())
