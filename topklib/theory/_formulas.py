"""Every ψ: the least surrogate regret that goes with a target regret t, printed and proved.

A formula takes a sympy expression, a float64 array or an array of mpmath numbers. Three of them
cancel near t = 0, and have a second, equal form for numbers. The proofs are in docs/proofs.md.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import sympy

from topklib.theory import _numbers as num


def exact(value: float, like: Any) -> Any:
    """A constant in the arithmetic of `like`."""
    if isinstance(like, sympy.Basic):
        return sympy.Rational(str(value))
    return num.constant(value, like)


def _logistic(t: Any, beta: Any = 1) -> Any:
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
    return np.where(t < 1, value, num.log(exact(2, t) / beta))


def _sum_exp(t: Any) -> Any:
    if isinstance(t, sympy.Basic):
        return 1 - sympy.sqrt(1 - t**2)
    return t**2 / (1 + num.sqrt(1 - t**2))


def _gce(t: Any, n: int, alpha: Any) -> Any:
    r = 1 / (1 - alpha)
    if isinstance(t, sympy.Basic):
        return ((((1 + t) ** r + (1 - t) ** r) / 2) ** (1 - alpha) - 1) / (alpha * n**alpha)
    # Both forms give log P with α as a factor, which the plain one would lose for a tiny α.
    alpha = max(alpha, exact(1e-30, t))
    small, large = np.where(r * t < 0.5, t, 0 * t), np.where(t < 1, t, 0 * t)
    x = alpha * r * num.arctanh(small)
    near = num.log1p(2 * num.sinh(x / 2) ** 2 + small * num.sinh(x)) / r
    near += alpha * num.log1p(-(small**2)) / 2
    far = num.log1p((1 - t) / 2 * num.expm1(-2 * alpha * r * num.arctanh(large))) / r
    far += alpha * num.log1p(t)
    return num.expm1(np.where(r * t < 0.5, near, far)) / (alpha * n**alpha)


Formula = Callable[..., Any]

PRINTED: dict[str, Formula] = {
    "logistic": lambda t, k, n: _logistic(t / k),
    "sum_exp": lambda t, k, n: _sum_exp(t / k),
    "mae": lambda t, k, n: t / (k * n),
    "gce": lambda t, k, n, alpha: _gce(t / k, n, alpha),
    "constrained_exp": lambda t, k, n: (t / (2 * k)) ** 2,
    "squared_hinge": lambda t, k, n: (t / (2 * k)) ** 2,
    "hinge": lambda t, k, n: t / k,
    "rho_margin": lambda t, k, n, rho: t / k,
}

ENDS_AT_K = ("logistic", "sum_exp", "gce")
"""Printed as k ψ⁻¹(ε), where ψ⁻¹ is at most 1."""


def _proved_gce(t: Any, k: int, n: int, kappa: int, alpha: Any) -> Any:
    r = 1 / (1 - alpha)
    if r >= 2:
        value = (1 - 2 ** (1 - r)) * (t**2 if k == 1 else kappa * (t / kappa) ** r) / (r - 1)
    else:
        value = r * 2**-r * kappa ** (1 - r) * t**2
    if k > 1:
        return value
    larger = sympy.Max if isinstance(t, sympy.Basic) else np.maximum
    return larger(value, _gce(t, n, alpha))


def _proved_exp(t: Any, k: int, n: int, kappa: int) -> Any:
    if k == 1:
        return t**2 / 4
    return t**2 * (t / 4) ** (exact(1, t) / n) / (4 * kappa)


def _proved_squared_hinge(t: Any, k: int, n: int, kappa: int) -> Any:
    if k == 1:
        return t**2 / 2
    return n**2 * t**4 / (2 * kappa * (1 + (n + 2) * t) ** 2)


# For k ≥ 2, each of these falls as κ = min(k, n − k) grows, and does not fall as n alone does.
PROVED: dict[str, Formula] = {
    "logistic": lambda t, k, n, kappa: _logistic(t, exact(2 * kappa, t) / (k + kappa)),
    "sum_exp": lambda t, k, n, kappa: k * _sum_exp(t),
    "mae": lambda t, k, n, kappa: t / n if k == 1 else 0 * t,
    "gce": _proved_gce,
    "constrained_exp": _proved_exp,
    "squared_hinge": _proved_squared_hinge,
    "hinge": lambda t, k, n, kappa: t if k == 1 else 0 * t,
    "rho_margin": lambda t, k, n, kappa, rho: t if k == 1 else 0 * t,
}

# Theorems 15 and 16 have the form ε ≥ t^power / constant, given here as (power, constant).
SELECTOR_PRINTED: dict[str, Formula] = {
    "logistic": lambda m: (2, 4),
    "sum_exp": lambda m: (2, 4),
    "mae": lambda m: (1, m),
    "gce": lambda m, alpha: (2, 4 * m**alpha),
    "constrained_exp": lambda m: (2, 4),
    "squared_hinge": lambda m: (2, 4),
    "hinge": lambda m: (1, 1),
    "rho_margin": lambda m, rho: (1, 1),
}

SELECTOR_PROVED: dict[str, Formula] = SELECTOR_PRINTED | {
    "gce": lambda m, alpha: (2, 4 * m**alpha / (1 + alpha)),
    "squared_hinge": lambda m: (2, 2),
}
