"""Check the arguments of the theory's functions, and give results in the kind of the input."""

from typing import Any

import mpmath
import numpy as np
import torch

from topklib import _checks as check
from topklib._checks import Array
from topklib.losses import Loss
from topklib.theory.arithmetic import is_precise, precise, require, total


def as_numbers(x: Array, name: str) -> np.ndarray:
    """float64, unless `x` holds mpmath numbers. NaN is refused."""
    x = x if isinstance(x, torch.Tensor) else np.asarray(x)
    if x.dtype == object and any(isinstance(value, mpmath.mpf) for value in x.flat):
        values = precise(x)
    else:
        values = check.to_numpy(check.as_floats(x, name)).astype(np.float64)
    require(values == values, f"{name} has NaN")
    return values


def as_vectors(x: Array, name: str, least: int) -> np.ndarray:
    values = as_numbers(x, name)
    if values.ndim == 0 or values.shape[-1] < least or values.size == 0:
        raise ValueError(f"{name} must have shape (..., n) with n ≥ {least}, not {values.shape}")
    return values


def as_distribution(p: Array, name: str = "p", least: int = 2) -> np.ndarray:
    values = as_vectors(p, name, least)
    require(values >= 0, f"{name} has a negative entry")
    mass = total(values)
    require(abs(mass - 1) < 2e-3, f"{name} does not sum to 1")
    # A rounded p is rescaled, since a tight bound would not survive a total above 1.
    return np.where(abs(mass - 1) > 1e-14, values / mass, values)


def as_costs(costs: Array) -> np.ndarray:
    values = as_vectors(costs, "costs", 1)
    require((values >= 0) & (values <= 1), "costs has an entry outside [0, 1]")
    return values


def as_mixture(costs: Array, chances: Array) -> tuple[np.ndarray, np.ndarray]:
    """(..., A) chances and (..., A, m) costs. Without `chances`, one cost vector is certain."""
    c = as_costs(costs)
    if chances is None:
        return np.ones(1), c[..., None, :]
    q = as_distribution(chances, "chances", 1)
    if q.shape not in (c.shape[:-1], c.shape[-2:-1]):
        raise ValueError(f"chances has shape {q.shape}, and costs {c.shape}: give one for each row")
    return q, c


def paired_rows(given: np.ndarray, scores: Array, loss: Loss | None = None) -> list[np.ndarray]:
    """`given` and the checked scores, with one shape and one kind of number."""
    s = as_vectors(scores, "scores", 1)
    if loss and loss.constrained:
        require(abs(s) < np.inf, f"the {loss.title} loss cannot centre the infinite score")
    elif loss:
        require(abs(s.max(-1, keepdims=True)) < np.inf, "scores has +inf, or nothing but -inf,")
    sizes = zip(given.shape[::-1], s.shape[::-1], strict=False)
    if given.shape[-1] != s.shape[-1] or any(a != b and 1 not in (a, b) for a, b in sizes):
        raise ValueError(f"the shapes {given.shape} and {s.shape} do not match")
    pair = [np.array(x) for x in np.broadcast_arrays(given, s)]
    return [precise(x) for x in pair] if any(map(is_precise, pair)) else pair


def checked_bound(score_bound: Any, scores: np.ndarray | None = None) -> float | None:
    """The B of a bounded class. `scores` must lie in it, up to the rounding of float32."""
    if score_bound is None:
        return None
    bound = check.number(score_bound, "score_bound", 0, 1e300, strict=True)
    if scores is not None:
        require(
            np.ptp(scores, axis=-1, keepdims=True) <= 2 * bound * (1 + 1e-6),
            f"scores lie outside the class of score_bound = {bound:g}: the largest less the "
            f"smallest exceeds {2 * bound:g}",
        )
    return bound


def checked_regrets(x: Array, name: str, most: float) -> np.ndarray:
    """A flat array of regrets. Rounding just outside the range is forgiven."""
    values = as_numbers(x, name).reshape(-1)
    require(values >= -1e-9, f"{name} is a regret, and cannot be negative")
    require(values <= most + 1e-6, f"{name} is a target regret, and cannot exceed 1")
    # A negative ε is rounding error, which may hide a regret of its own size.
    values = values.clip(0, most) if most < np.inf else abs(values)
    return precise(values) if is_precise(values) else values


def result(values: Any, given: Array) -> Any:
    """A single value as a Python or mpmath number, and else an array of the kind that was given."""
    values = np.asarray(values)
    if values.ndim == 0:
        return values.item()
    return values if is_precise(values) else check.like(values, given)


def shaped_like(values: np.ndarray, given: Array) -> Any:
    return result(values.reshape(np.shape(given)), given)
