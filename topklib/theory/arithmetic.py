"""One set of formulas for two kinds of array: float64, and objects that are mpmath numbers."""

from collections.abc import Callable
from typing import Any

import mpmath
import numpy as np
import sympy
import torch


def is_precise(x: Any) -> bool:
    """Whether `x` holds mpmath numbers."""
    return np.asarray(x).dtype == object


def precise(x: np.ndarray) -> np.ndarray:
    """The same numbers in mpmath, unrounded."""
    return np.asarray(np.frompyfunc(mpmath.mpmathify, 1, 1)(x), dtype=object)


def _elementwise(for_floats: Any, for_mpmath: Any) -> Any:
    fast = np.errstate(divide="ignore", over="ignore")(for_floats)
    slow = np.frompyfunc(for_mpmath, 1, 1)
    return lambda x: slow(x) if is_precise(x) else fast(x)


exp = _elementwise(np.exp, mpmath.exp)
expm1 = _elementwise(np.expm1, mpmath.expm1)
log = _elementwise(np.log, mpmath.log)
log1p = _elementwise(np.log1p, mpmath.log1p)
sqrt = _elementwise(np.sqrt, mpmath.sqrt)
sinh = _elementwise(np.sinh, mpmath.sinh)
arctanh = _elementwise(np.arctanh, mpmath.atanh)


def constant(value: Any, like: Any) -> Any:
    """A number such as α = 0.7, to as many digits as `like` has: all, if that is from sympy."""
    if isinstance(value, sympy.Basic):
        return value
    if isinstance(like, sympy.Basic):
        return sympy.Rational(str(value))
    return mpmath.mpf(str(value)) if is_precise(like) else float(value)


def constants(values: dict[str, Any], like: Any) -> dict[str, Any]:
    return {name: constant(value, like) for name, value in values.items()}


def require(good: Any, complaint: str) -> None:
    """Raise unless every entry is good, naming the first row that is not."""
    good = np.asarray(good, dtype=bool)
    if not good.all():
        where = f" in row {np.argwhere(~good)[0, 0]}" if good.ndim > 1 else ""
        raise ValueError(complaint + where)


def tensor(x: np.ndarray) -> torch.Tensor:
    """A copy on the CPU, whatever torch's default device is."""
    return torch.tensor(x, device="cpu")


def pick(values: np.ndarray, index: np.ndarray) -> np.ndarray:
    return np.take_along_axis(values, index, -1)


def total(x: np.ndarray) -> np.ndarray:
    return x.sum(-1, keepdims=True)


def sum_before(x: np.ndarray) -> np.ndarray:
    return np.concatenate([0 * x[..., :1], x[..., :-1].cumsum(-1)], -1)


def sum_from(x: np.ndarray) -> np.ndarray:
    return x[..., ::-1].cumsum(-1)[..., ::-1]


def pooling_level(values: np.ndarray, weights: Any, raised: np.ndarray) -> np.ndarray:
    """The level at which lifting the `raised` values takes the mass that lowering the others gives.

    It solves Σ weight (level − value)₊ over the raised = Σ weight (value − level)₊ over the rest.
    """
    order = values.argsort(-1, kind="stable")
    values, weights, raised = (pick(x, order) for x in np.broadcast_arrays(values, weights, raised))
    # Between two neighbouring values the equation is linear: its root is the mean of what moves.
    mass, weight = (
        sum_before(x * raised) + sum_from(x * ~raised) for x in (weights * values, weights)
    )
    roots = np.where(weight > 0, mass / np.where(weight > 0, weight, 1), values)
    reached = roots <= values
    reached[..., -1] = True
    first = reached.argmax(-1, keepdims=True)
    # Rounding can hide a root that lies on a value. The next equation then has one below its range.
    return np.maximum(pick(roots, first), pick(values, (first - 1).clip(min=0)))


def bisect(
    reached: Callable[[np.ndarray], np.ndarray],
    low: np.ndarray,
    high: np.ndarray,
    steps: int,
    halfway: Callable[[Any, Any], Any] = lambda low, high: (low + high) / 2,
) -> tuple[np.ndarray, np.ndarray]:
    """Brackets round the points where `reached` turns true. SciPy's finders take no mpmath."""
    for _ in range(steps):
        middle = halfway(low, high)
        above = reached(middle)
        low, high = np.where(above, low, middle), np.where(above, middle, high)
    return low, high
