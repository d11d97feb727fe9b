"""One set of formulas for two kinds of array: float64, and objects that are mpmath numbers."""

from typing import Any

import mpmath
import numpy as np
import torch

from topklib import _checks as check
from topklib._checks import Array


def _elementwise(name: str) -> Any:
    fast, precise = (
        getattr(np, name),
        np.frompyfunc(getattr(mpmath, name.replace("arc", "a")), 1, 1),
    )

    def function(x: Any) -> Any:
        if is_precise(x):
            return precise(x)
        with np.errstate(divide="ignore", over="ignore"):
            return fast(x)

    return function


def is_precise(x: Any) -> bool:
    """Whether `x` holds mpmath numbers."""
    return np.asarray(x).dtype == object


exp, expm1, log, log1p, sqrt, sinh, arctanh = map(
    _elementwise, ("exp", "expm1", "log", "log1p", "sqrt", "sinh", "arctanh")
)


def precise(x: np.ndarray) -> np.ndarray:
    """The same numbers in mpmath, unrounded."""
    return np.asarray(np.frompyfunc(mpmath.mpmathify, 1, 1)(x), dtype=object)


def constant(value: float, like: Any) -> Any:
    """A parameter such as α = 0.7, to as many digits as `like` has."""
    return mpmath.mpf(str(value)) if is_precise(like) else float(value)


def as_numbers(x: Array, name: str) -> np.ndarray:
    """float64, unless `x` holds mpmath numbers. NaN is refused."""
    if not isinstance(x, torch.Tensor):
        x = np.asarray(x)
        if x.dtype == object and any(isinstance(v, mpmath.mpf) for v in x.flat):
            x = precise(x)
            require(x == x, f"{name} has NaN")
            return x
    values = check.to_numpy(check.as_floats(x, name)).astype(np.float64)
    require(~np.isnan(values), f"{name} has NaN")
    return values


def require(good: Any, complaint: str) -> None:
    """Raise unless every entry is good, naming the first row that is not."""
    good = np.asarray(good, dtype=bool)
    if not good.all():
        where = f" in row {np.argwhere(~good)[0, 0]}" if good.ndim > 1 else ""
        raise ValueError(complaint + where)


def result(values: Any, given: Array) -> Any:
    """A single value as a Python or mpmath number, and else an array of the kind that was given."""
    values = np.asarray(values)
    if values.ndim == 0:
        return values.item()
    return values if is_precise(values) else check.like(values, given)


def tensor(x: np.ndarray) -> torch.Tensor:
    """A copy on the CPU, whatever torch's default device is."""
    return torch.tensor(x, device="cpu")


def total(x: np.ndarray) -> np.ndarray:
    """The sum along the last axis, which is kept."""
    return x.sum(-1, keepdims=True)
