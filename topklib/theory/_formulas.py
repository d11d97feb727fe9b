"""The longer functions ψ of the bounds ε ≥ ψ(t), which docs/proofs.md proves.

A formula takes a sympy expression, a float64 array or an array of mpmath numbers. Three of them
cancel near t = 0, and have a second, equal form for numbers.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import sympy

from topklib.theory import arithmetic as num


def logistic(t: Any, beta: Any = 1) -> Any:
    if isinstance(t, sympy.Basic):
        if beta == 1:
            return ((1 + t) * sympy.log(1 + t) + (1 - t) * sympy.log(1 - t)) / 2
        root = sympy.sqrt(t**2 * (1 - beta) ** 2 + beta**2 * (1 - t**2))
        u = (t * (1 - beta) + root) / (beta * (1 - t))
        return t * sympy.log(u) - sympy.log(1 - beta + beta * (u + 1 / u) / 2)
    inside = np.where(t < 1, t, 0 * t)
    root = num.sqrt(inside**2 * (1 - beta) ** 2 + beta**2 * (1 - inside**2))
    d = (inside + inside**2 * (1 - 2 * beta) / (root + beta)) / (beta * (1 - inside))  # u − 1
    value = inside * num.log1p(d) - num.log1p(beta * d**2 / (2 * (1 + d)))
    return np.where(t < 1, value, num.log(num.constant(2, t) / beta))


def sum_exp(t: Any) -> Any:
    if isinstance(t, sympy.Basic):
        return 1 - sympy.sqrt(1 - t**2)
    return t**2 / (1 + num.sqrt(1 - t**2))


def gce(t: Any, n: int, alpha: Any) -> Any:
    r = 1 / (1 - alpha)
    if isinstance(t, sympy.Basic):
        return ((((1 + t) ** r + (1 - t) ** r) / 2) ** (1 - alpha) - 1) / (alpha * n**alpha)
    # Both forms give log P with α as a factor, which the plain one would lose for a tiny α.
    alpha = max(alpha, num.constant(1e-30, t))
    small, large = np.where(r * t < 0.5, t, 0 * t), np.where(t < 1, t, 0 * t)
    x = alpha * r * num.arctanh(small)
    near = num.log1p(2 * num.sinh(x / 2) ** 2 + small * num.sinh(x)) / r
    near += alpha * num.log1p(-(small**2)) / 2
    far = num.log1p((1 - t) / 2 * num.expm1(-2 * alpha * r * num.arctanh(large))) / r
    far += alpha * num.log1p(t)
    return num.expm1(np.where(r * t < 0.5, near, far)) / (alpha * n**alpha)


def _either(condition: Any, first: Callable[[], Any], second: Callable[[], Any]) -> Any:
    """One of two formulas, or both as a Piecewise if the condition has symbols."""
    if isinstance(condition, sympy.Rel):
        return sympy.Piecewise((first(), condition), (second(), True))
    return first() if condition else second()


def _by_k(k: Any, at_1: Callable[[], Any], beyond: Callable[[], Any]) -> Any:
    return _either(sympy.Eq(k, 1) if isinstance(k, sympy.Basic) else k == 1, at_1, beyond)


def proved_logistic(t: Any, k: Any, n: Any, kappa: Any) -> Any:
    return logistic(t, num.constant(2, t) * kappa / (k + kappa))


def proved_gce(t: Any, k: Any, n: Any, kappa: Any, alpha: Any) -> Any:
    r = 1 / (1 - alpha)
    larger = sympy.Max if isinstance(t, sympy.Basic) else np.maximum

    def power_law(kappa: Any, steep_power: Any) -> Any:
        return _either(
            2 * alpha > 1,
            lambda: (1 - 2 ** (1 - r)) * (kappa * (t / kappa) ** steep_power) / (r - 1),
            lambda: r * 2**-r * kappa ** (1 - r) * t**2,
        )

    return _by_k(k, lambda: larger(power_law(1, 2), gce(t, n, alpha)), lambda: power_law(kappa, r))


def proved_exp(t: Any, k: Any, n: Any, kappa: Any) -> Any:
    one = num.constant(1, t)
    return _by_k(k, lambda: t**2 / 4, lambda: t**2 * (t / 4) ** (one / n) / (4 * kappa))


def proved_squared_hinge(t: Any, k: Any, n: Any, kappa: Any) -> Any:
    return _by_k(k, lambda: t**2 / 2, lambda: n**2 * t**4 / (2 * kappa * (1 + (n + 2) * t) ** 2))


def with_dead_zone(t: Any, k: Any, kappa: Any, at_1: Any, top: Any) -> Any:
    """`at_1` for k = 1. Otherwise 0 up to t = κ′ / (κ′ + 1), and then a line to `top` at t = 1."""
    larger, smaller = (sympy.Max, sympy.Min) if isinstance(t, sympy.Basic) else (np.maximum, min)
    return _by_k(k, lambda: at_1, lambda: top * larger(t - (1 - t) * smaller(k - 1, kappa), 0 * t))


def proved_mae(t: Any, k: Any, n: Any, kappa: Any) -> Any:
    return with_dead_zone(t, k, kappa, t / n, num.constant(1, t) * k / (kappa * (k + kappa)))


def proved_hinge(t: Any, k: Any, n: Any, kappa: Any) -> Any:
    return with_dead_zone(t, k, kappa, t, num.constant(1, t) * n * k / (kappa * (k + kappa)))


def proved_rho_margin(t: Any, k: Any, n: Any, kappa: Any, rho: Any) -> Any:
    return with_dead_zone(t, k, kappa, t, num.constant(1, t) / kappa)


def exact_mae(t: np.ndarray, k: int, n: int, kappa: int) -> np.ndarray:
    """At k = 1, the chords of t² / (1 + t) between t = 1 / (i + 1) and 1 / i."""
    if k > 1:
        return proved_mae(t, k, n, kappa)
    i = np.floor(1 / np.maximum(t.astype(float), 1 / n))
    return np.where(i >= n - 1, t / n, (2 * (i + 1) * t - 1) / ((i + 1) * (i + 2)))


def exact_sum_exp(t: np.ndarray, k: int, n: int, kappa: int) -> np.ndarray:
    """The largest of the lines in t. Each y gives a true bound, so an inexact root is safe."""
    if k == kappa:
        return k * sum_exp(t)

    def falling(y: np.ndarray) -> np.ndarray:
        return 2 * kappa * (2 * y - t * (1 + y**2)) >= (k - kappa) * t * (1 - y**2) ** 2

    y = num.bisect(falling, 0 * t, np.minimum(k * t, 1), 60)[0]
    return (k - kappa) * t * y + 2 * kappa * y * (t - y) / ((1 - y) * (1 + y))


def selector_exp(t: Any, m: Any) -> Any:
    if isinstance(t, sympy.Basic):
        return (1 - sympy.sqrt(1 - t)) ** 2
    return (t / (1 + num.sqrt(1 - t))) ** 2
