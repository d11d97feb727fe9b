"""The least value of Σ_j w_j Φ_j over all scores or bounded ones, and scores that reach it.

The weights w are p for a comp-sum loss and 1 − p for a constrained one; cost-sensitive losses
have their own, and a `cost_loss` has fixed costs. A loss without a closed form is solved
numerically. A `bound` is the B of scores in [−B, B]: one number, or one for each row.
"""

from functools import lru_cache
from typing import Any

import numpy as np
import sympy

from topklib.losses import Loss
from topklib.theory import arithmetic as num
from topklib.theory.records import record


def weights(loss: Loss, p: np.ndarray) -> np.ndarray:
    """The weights that turn Σ_j w_j Φ_j into the expected loss under `p`."""
    loss.require_labels()
    if not loss.constrained:
        return p
    # Subtracting a probability near 1 from the total would lose the small ones.
    large = p > 0.75 * num.total(p)
    return np.where(large, num.total(np.where(large, 0, p)), num.total(p) - p)


@lru_cache(maxsize=64)
def _precise_phi(loss: Loss) -> Any:
    u = sympy.Symbol("u", real=True)
    return np.frompyfunc(sympy.lambdify(u, loss.phi(u), "mpmath"), 1, 1)


def risk(loss: Loss, w: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Σ_j w_j Φ_j: by the training code for floats, and from sympy's Φ for mpmath numbers."""
    if loss.expression is None:
        w, scores = w.astype(float), scores.astype(float)
    if not num.is_precise(w):
        if loss.constrained:  # the mean of scores with a large offset would be rounded
            scores = scores - np.where(abs(scores[..., :1]) > 1e3, scores[..., :1], 0)
        values = loss.weighted(num.tensor(scores), num.tensor(w)).detach().double().numpy()
        if loss.expression is None:
            num.require(values == values, f"the {loss.title} loss returned NaN")
        return values
    if loss.constrained:
        argument = num.total(scores) / scores.shape[-1] - scores
    else:
        e = num.exp(scores - scores.max(-1, keepdims=True))
        argument = np.where(e > 0, num.total(e) / np.where(e > 0, e, 1) - 1, np.inf)
    return (w * _precise_phi(loss)(num.precise(np.where(w > 0, argument, 0)))).sum(-1)


def _bounded_scores(loss: Loss, w: np.ndarray, bound: Any) -> np.ndarray:
    formula = getattr(record(loss), "bounded_scores", None)
    if formula is None:
        raise ValueError(
            f"the best bounded scores are not known for the {loss.title} loss: a bounded class "
            "needs one of the paper's eight losses"
        )
    kind, span = w.dtype, 2 * np.broadcast_to(bound, w.shape[:-1])[..., None].astype(float)
    # Beyond a span of 150, products of its exponentials would overflow in floats.
    if num.is_precise(w) or span.max() > 150:
        w, span = num.precise(w), num.precise(span)
    return formula(w, span, **num.constants(loss.params, w)).astype(kind)


def best_scores(loss: Loss, w: np.ndarray, rough: bool = False, bound: Any = None) -> np.ndarray:
    """Scores of least risk, in the box of a `bound`. `rough` lets a solver stop near 1e-9."""
    if bound is not None:
        scores = _bounded_scores(loss, w, bound)
        middle = (scores.max(-1, keepdims=True) + scores.min(-1, keepdims=True)) / 2
        limit = 0 * middle + bound
        return (scores - middle).clip(-limit, limit)
    if known := record(loss):
        return known.scores(w, **num.constants(loss.params, w))
    from topklib.theory.solvers import mixtures, separable, surface  # the paper's losses need none

    if loss.takes_costs:
        fixed = mixtures.packed(np.ones(1), w.astype(float)[..., None, :])
        return mixtures.CostSurface(loss, w.shape[-1]).best_scores(fixed)
    if loss.family == "general":
        return surface.surface_of(loss, w.shape[-1]).best_scores(w.astype(float))
    return separable.minimise(loss, w.astype(float), rough)


def best_risk(loss: Loss, w: np.ndarray, rough: bool = False, bound: Any = None) -> np.ndarray:
    """The infimum of `risk` over the scores."""
    if bound is not None:
        return risk(loss, w, _bounded_scores(loss, w, bound))
    if known := record(loss):
        return known.risk(w, **num.constants(loss.params, w))
    return risk(loss, w.astype(float), best_scores(loss, w, rough))


def regret(loss: Loss, p: np.ndarray, scores: np.ndarray) -> Any:
    """`risk` less `best_risk` for one distribution, at the working precision."""
    w = weights(loss, p[None])
    return (risk(loss, w, scores[None]) - best_risk(loss, w))[0]
