"""For the paper's losses: the best scores with max h − min h ≤ span, and what that limit costs.

`*_scores` take weights (..., n) and spans (..., 1), both floats or both mpmath numbers, and give
scores up to a shift. `*_delta` take one mpmath span, and give δ: for no distribution does the
limit raise the best risk by more. The proofs are in docs/proofs-bounded.md.
"""

from typing import Any

import mpmath
import numpy as np

from topklib.theory import _closed_forms as complete
from topklib.theory import arithmetic as num
from topklib.theory.arithmetic import pick, total


def _clipped(w: np.ndarray, ratio: Any, price: Any) -> np.ndarray:
    """A multiple of clip(w, τ, ratio τ), for the τ with Σ (τ − w)₊ = price Σ (w − ratio τ)₊."""
    w = np.where(total(w) > 0, w, w + 1)
    w = w / w.max(-1, keepdims=True)
    # Each label takes part twice: it is lowered while τ < w / ratio, and raised once τ > w.
    raised = np.repeat([False, True], w.shape[-1])
    corners = np.concatenate([w / ratio, w], -1)
    level = num.pooling_level(corners, np.where(raised, 1, price * ratio), raised)
    return w.clip(level, ratio * level)


def gce_scores(w: np.ndarray, span: np.ndarray, alpha: Any) -> np.ndarray:
    """At α = 0 these are the logistic loss's, and at α = −1 the sum-exponential's."""
    q = _clipped(w, num.exp((1 - alpha) * span), num.exp(alpha * span))
    return num.log(q / q.max(-1, keepdims=True)) / (1 - alpha)


def exp_scores(w: np.ndarray, span: np.ndarray) -> np.ndarray:
    return -num.log(_clipped(w, num.exp(span), num.exp(-span)))


def _at_the_ends(w: np.ndarray, span: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The labels to which the squared hinge gives its lowest score, and its highest."""
    w = w.clip(min=1e-150)

    def too_wide(log_ratio: np.ndarray) -> np.ndarray:
        q = _clipped(w, np.exp(log_ratio), np.exp(-log_ratio))
        return np.ptp(complete.squared_hinge_scores(q), axis=-1, keepdims=True) > span

    widest = np.log(w.max(-1, keepdims=True) / w.min(-1, keepdims=True))
    _, log_ratio = num.bisect(too_wide, 0 * span, widest, 50)
    q = _clipped(w, np.exp(log_ratio), np.exp(-log_ratio))
    lowest = q == q.max(-1, keepdims=True)
    return lowest, (q == q.min(-1, keepdims=True)) & ~lowest


def squared_hinge_scores(w: np.ndarray, span: np.ndarray) -> np.ndarray:
    """1 + h = clip(level / w, floor, floor + span): linear equations, once the ends are known."""
    free = complete.squared_hinge_scores(w)
    w = np.where(w > 0, w, w + 1e-300)
    lowest, highest = _at_the_ends(w.astype(float), span.astype(float))
    ends = lowest | highest
    count, inverse = total(ends), total(np.where(ends, 0, 1 / w))
    # The level is slope · floor + offset, and the floor makes 1 + h sum to n.
    slope, offset = total(w * ends) / count, span * total(w * highest) / count
    floor = (w.shape[-1] - span * total(highest) - offset * inverse) / (count + slope * inverse)
    limited = ((slope * floor + offset) / w).clip(floor, floor + span)
    return np.where(np.ptp(free, axis=-1, keepdims=True) <= span, free, limited)


def mae_scores(w: np.ndarray, span: np.ndarray) -> np.ndarray:
    """The heaviest labels get the highest score, and all others the lowest."""
    n, small = w.shape[-1], num.exp(-span)
    order = (-w).argsort(-1, kind="stable")
    held, count = pick(w, order).cumsum(-1), np.arange(1, n + 1)
    gains = (held + small * (total(w) - held)) / (count + small * (n - count))
    return np.where(order.argsort(-1) <= gains.argmax(-1, keepdims=True), 0 * span, -span)


def hinge_scores(w: np.ndarray, span: np.ndarray, rho: Any = 1, cap: float = np.inf) -> np.ndarray:
    """The best for clip(1 + h / ρ, 0, cap). Labels are raised in turn, the lightest first."""
    n, order = w.shape[-1], w.argsort(-1, kind="stable")
    ordered = pick(w, order)
    # Candidate j raises j labels by the whole span, and the next by as much as is left.
    before = np.arange(n) * span
    amounts = np.minimum(before + span, n * num.constant(rho, w))

    def term(height: Any) -> np.ndarray:
        return np.minimum(1 + (height - amounts / n) / rho, cap)

    risks = num.sum_before(ordered) * term(span) + ordered * term(amounts - before)
    risks += (num.sum_from(ordered) - ordered) * term(0)
    best = np.where(before <= amounts, risks, np.inf).argmin(-1, keepdims=True)
    return (pick(amounts, best) - order.argsort(-1) * span).clip(0 * span, span)


def logistic_delta(n: int, span: Any) -> Any:
    return mpmath.log1p((n - 1) * mpmath.exp(-span))


def gce_delta(n: int, span: Any, alpha: Any = 1) -> Any:
    """At α = 1 this is MAE's."""
    return -mpmath.expm1(-alpha * logistic_delta(n, span)) / alpha


def hinge_delta(n: int, span: Any, rho: Any = 1) -> Any:
    """With ρ, this is the ρ-margin loss's."""
    return (n - 1) * max(mpmath.mpf(0), 1 - span / (n * rho))
