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


def _pick(values: np.ndarray, index: np.ndarray) -> np.ndarray:
    return np.take_along_axis(values, index, -1)


def _sum_before(x: np.ndarray) -> np.ndarray:
    return np.concatenate([0 * x[..., :1], x[..., :-1].cumsum(-1)], -1)


def _sum_from(x: np.ndarray) -> np.ndarray:
    return x[..., ::-1].cumsum(-1)[..., ::-1]


def _clipped(w: np.ndarray, ratio: Any, price: Any) -> np.ndarray:
    """A multiple of clip(w, τ, ratio τ), for the τ with Σ (τ − w)₊ = price Σ (w − ratio τ)₊."""
    w = np.where(num.total(w) > 0, w, w + 1)
    w = w / w.max(-1, keepdims=True)
    # As τ rises it passes each w / ratio, where a label stops being lowered, and each w, where it
    # starts being raised. Between two such corners the equation is linear.
    corners = np.concatenate([w / ratio, w], -1)
    order = corners.argsort(-1, kind="stable")
    raises, corners = order >= w.shape[-1], _pick(corners, order)
    passed = _pick(w, order % w.shape[-1])
    mass = _sum_before(passed * raises) + price * _sum_from(passed * ~raises)
    slope = _sum_before(1 * raises) + price * ratio * _sum_from(1 * ~raises)
    roots = np.where(slope > 0, mass / np.where(slope > 0, slope, 1), corners)
    reached = roots <= corners
    reached[..., -1] = True
    level = _pick(roots, reached.argmax(-1, keepdims=True))
    return np.minimum(np.maximum(w, level), ratio * level)


def gce_scores(w: np.ndarray, span: np.ndarray, alpha: Any) -> np.ndarray:
    q = _clipped(w, num.exp((1 - alpha) * span), num.exp(alpha * span))
    return num.log(q / q.max(-1, keepdims=True)) / (1 - alpha)


def logistic_scores(w: np.ndarray, span: np.ndarray) -> np.ndarray:
    return gce_scores(w, span, 0)


def sum_exp_scores(w: np.ndarray, span: np.ndarray) -> np.ndarray:
    return gce_scores(w, span, -1)


def exp_scores(w: np.ndarray, span: np.ndarray) -> np.ndarray:
    return -num.log(_clipped(w, num.exp(span), num.exp(-span)))


def _at_the_ends(w: np.ndarray, span: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The labels to which the squared hinge gives its lowest score, and its highest."""
    w = w.clip(min=1e-150)
    low, high = 0 * span, np.log(w.max(-1, keepdims=True) / w.min(-1, keepdims=True))
    for _ in range(50):
        middle = (low + high) / 2
        q = _clipped(w, np.exp(middle), np.exp(-middle))
        fits = np.ptp(complete.squared_hinge_scores(q), axis=-1, keepdims=True) <= span
        low, high = np.where(fits, middle, low), np.where(fits, high, middle)
    lowest = q == q.max(-1, keepdims=True)
    return lowest, (q == q.min(-1, keepdims=True)) & ~lowest


def squared_hinge_scores(w: np.ndarray, span: np.ndarray) -> np.ndarray:
    """1 + h = clip(level / w, floor, floor + span): linear equations, once the ends are known."""
    free, w = complete.squared_hinge_scores(w), np.where(w > 0, w, w + 1e-300)
    lowest, highest = _at_the_ends(w.astype(float), span.astype(float))
    ends = lowest | highest
    count, inverse = num.total(ends), num.total(np.where(ends, 0, 1 / w))
    slope, offset = num.total(w * ends) / count, span * num.total(w * highest) / count
    floor = (w.shape[-1] - span * num.total(highest) - offset * inverse) / (count + slope * inverse)
    limited = np.minimum(np.maximum((slope * floor + offset) / w, floor), floor + span)
    fits = free.max(-1, keepdims=True) - free.min(-1, keepdims=True) <= span
    return np.where(fits, free, limited)


def mae_scores(w: np.ndarray, span: np.ndarray) -> np.ndarray:
    """The heaviest labels get the highest score, and all others the lowest."""
    order, n, small = (-w).argsort(-1, kind="stable"), w.shape[-1], num.exp(-span)
    held, count = _pick(w, order).cumsum(-1), np.arange(1, n + 1)
    gains = (held + small * (num.total(w) - held)) / (count + small * (n - count))
    return np.where(order.argsort(-1) <= gains.argmax(-1, keepdims=True), 0 * span, -span)


def _filled(w: np.ndarray, span: np.ndarray, margin: Any, most: float) -> np.ndarray:
    """The best for clip(1 + h / margin, 0, most). Labels are raised in turn, the lightest first."""
    order, n = w.argsort(-1, kind="stable"), w.shape[-1]
    ordered, before = _pick(w, order), np.arange(n) * span
    amounts = np.minimum(before + span, n * margin)
    raised = (span, amounts - before, 0)
    weights = (_sum_before(ordered), ordered, _sum_from(ordered) - ordered)
    risks = sum(
        weight * np.minimum(1 + (height - amounts / n) / margin, most)
        for weight, height in zip(weights, raised)
    )
    best = np.where(before <= amounts, risks, np.inf).argmin(-1, keepdims=True)
    return np.minimum(np.maximum(_pick(amounts, best) - order.argsort(-1) * span, 0 * span), span)


def hinge_scores(w: np.ndarray, span: np.ndarray) -> np.ndarray:
    return _filled(w, span, num.constant(1, w), np.inf)


def rho_margin_scores(w: np.ndarray, span: np.ndarray, rho: Any) -> np.ndarray:
    return _filled(w, span, rho, 1)


def logistic_delta(n: int, span: Any) -> Any:
    return mpmath.log1p((n - 1) * mpmath.exp(-span))


def sum_exp_delta(n: int, span: Any) -> Any:
    return (n - 1) * (1 + mpmath.sqrt(n)) * mpmath.exp(-span) / 2


def gce_delta(n: int, span: Any, alpha: Any = 1) -> Any:
    """At α = 1 this is MAE's."""
    return -mpmath.expm1(-alpha * logistic_delta(n, span)) / alpha


def exp_delta(n: int, span: Any) -> Any:
    return (n - 1) * mpmath.exp(-span / n)


def hinge_delta(n: int, span: Any, rho: Any = 1) -> Any:
    """With ρ, this is the ρ-margin loss's."""
    return (n - 1) * max(mpmath.mpf(0), 1 - span / (n * rho))


def squared_hinge_delta(n: int, span: Any) -> Any:
    return hinge_delta(n, span) ** 2 / (n - 1)
