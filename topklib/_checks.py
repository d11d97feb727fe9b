"""Turn what callers pass into tensors of a known shape, or say what is wrong with it."""

import math
import numbers
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
import scipy.sparse
import torch
from torch import Tensor
from torch._subclasses import FakeTensor

Array = Any
"""A NumPy array, a tensor, or anything that NumPy converts: lists, pandas objects."""

CHUNK = 2**18
"""Entries handled at once by row-wise work: 1 MB of float32, which stays in the cache."""


def row_chunks(rows: int, columns: int, entries: int = CHUNK) -> list[slice]:
    """Slices of about `entries` entries that cover all rows."""
    step = max(1, entries // max(columns, 1))
    return [slice(start, start + step) for start in range(0, rows, step)]


def has_values(x: Tensor) -> bool:
    """Whether the numbers in `x` can be read: not while torch compiles or transforms a function."""
    if torch.compiler.is_compiling() or torch._C._are_functorch_transforms_active():
        return False
    return not (x.is_meta or isinstance(x, FakeTensor))


def has_float64(x: Tensor) -> bool:
    """Whether the device of `x` is known to have float64. Apple's MPS lacks it."""
    return x.is_cpu or x.is_cuda


def first(mask: Tensor) -> int | None:
    """The first row in which `mask` is set."""
    if not has_values(mask) or not mask.any():
        return None
    return int(mask.nonzero()[0, 0])


def to_numpy(x: Array) -> np.ndarray:
    """A NumPy view or copy of `x`, wherever it lives."""
    if isinstance(x, Tensor):
        x = x.detach().cpu()
        return (x.float() if x.dtype == torch.bfloat16 else x).numpy()
    return np.asarray(x)


def like(result: Array, given: Array) -> Array:
    """`result` as a tensor on the device of `given` if that is a tensor, and else as NumPy."""
    if not isinstance(given, Tensor):
        return to_numpy(result)
    result = result if isinstance(result, Tensor) else torch.as_tensor(result, device="cpu")
    if result.dtype == torch.float64 and not has_float64(given):
        result = result.float()
    return result.to(given.device)


def as_floats(x: Array, name: str) -> Tensor:
    """A tensor of float32 or float64 that shares memory with `x` where it can."""
    if isinstance(x, Tensor):
        if x.is_complex():
            raise TypeError(f"{name} must be real numbers, not {x.dtype}")
        if x.dtype in (torch.float32, torch.float64):
            return x
        return x.float() if x.element_size() <= 2 or not has_float64(x) else x.double()
    if scipy.sparse.issparse(x):
        raise TypeError(f"{name} must be dense; call .toarray() on a sparse matrix")
    try:
        array = np.asarray(x)
        if array.dtype == object:
            array = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a rectangular array of numbers: {error}") from None
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must be real numbers, not {array.dtype}")
    narrow = array.itemsize <= 2 or (array.dtype.kind == "f" and array.itemsize == 4)
    array = np.asarray(array, dtype=np.float32 if narrow else np.float64, order="C")
    if any(stride < 0 for stride in array.strides):
        array = array.copy()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")
        return torch.from_numpy(array)


def score_matrix(scores: Array, name: str = "scores", columns: int = 2) -> Tensor:
    """(N, n) floats with at least one row. The values are not looked at."""
    s = as_floats(scores, name)
    shape = tuple(s.shape)
    if s.ndim != 2:
        raise ValueError(
            f"{name} must have shape (rows, classes), not {shape}; two classes need two columns"
        )
    if shape[1] < columns:
        raise ValueError(
            f"{name} has shape {shape}: give one column for each class, "
            "so two columns for two classes"
        )
    if shape[0] == 0:
        raise ValueError(f"{name} has no rows: its shape is {shape}")
    return s


def same_rows(a: Array, a_name: str, b: Array, b_name: str) -> None:
    """Require the same positive number of rows."""
    first_shape, second_shape = (
        tuple(x.shape) if hasattr(x, "shape") else np.shape(x) for x in (a, b)
    )
    if not first_shape or first_shape[:1] != second_shape[:1] or first_shape[0] == 0:
        raise ValueError(
            f"{a_name} has shape {first_shape} and {b_name} has shape {second_shape}: "
            "they need the same number of rows, and at least one"
        )


def same_shape(a: Array, a_name: str, b: Array, b_name: str) -> None:
    """Require arrays of one shape."""
    if tuple(a.shape) != tuple(b.shape):
        raise ValueError(
            f"{a_name} has shape {tuple(a.shape)} and {b_name} has shape {tuple(b.shape)}: "
            "they must be equal"
        )


def reject_nan(s: Tensor, name: str = "scores") -> None:
    """Infinite entries can be ranked, but NaN cannot."""
    if (row := first(s.detach().amax(-1).isnan())) is not None:
        raise ValueError(f"{name} has NaN in row {row}")


def require_logits(s: Tensor, name: str = "scores") -> None:
    """Require rows that have a softmax: -inf masks a class, but not every class."""
    if (row := first(~s.detach().amax(-1).isfinite())) is not None:
        reject_nan(s, name)
        raise ValueError(f"{name} has +inf, or nothing but -inf, in row {row}")


def require_finite(x: Tensor, name: str, reason: str = "") -> None:
    """Require finite entries. Row sums find the suspects without a mask as large as `x`."""
    rows = x.detach().reshape(len(x), -1)
    if first(~rows.sum(1).isfinite()) is None:
        return
    reject_nan(rows, name)
    if (row := first(rows.isinf())) is not None:
        raise ValueError(f"{name} has an infinite value in row {row}{reason}")


def require_probabilities(s: Tensor, name: str = "scores") -> None:
    """Require entries in [0, 1], not all zero. Rounded rows need not sum to exactly 1."""
    low, high = s.amin(-1), s.amax(-1)
    if (row := first(~((low >= 0) & (high > 0) & (high <= 1 + 1e-4)))) is not None:
        reject_nan(s, name)
        raise ValueError(
            f"row {row} of {name} does not hold probabilities: its values run from "
            f"{float(low[row]):g} to {float(high[row]):g}"
        )


def require_unit_range(x: Tensor, name: str, advice: str = "") -> None:
    """Require entries in [0, 1]."""
    require_finite(x, name)
    if (row := first((x < 0) | (x > 1))) is not None:
        raise ValueError(f"{name} must lie in [0, 1], but row {row} does not{advice}")


def feature_matrix(features: Array, keep_precision: bool = False) -> Tensor:
    """(N, d) finite float32; with `keep_precision`, float64 if a column would be blurred."""
    x = as_floats(features, "features").detach()
    if x.ndim != 2 or 0 in x.shape:
        raise ValueError(f"features must have shape (rows, features), not {tuple(x.shape)}")
    require_finite(x, "features")
    if x.dtype == torch.float32 or (keep_precision and blurred_columns(x).any()):
        return x
    x = x.float()
    require_finite(x, "features", ", once it is rounded to float32")
    return x


def blurred_columns(x: Array) -> np.ndarray:
    """The columns for whose range float32 has under a hundred values, as it has for time stamps.

    `x` is dense or SciPy sparse. A spread as small as float64's own rounding counts as none.
    """
    if scipy.sparse.issparse(x):
        low, high = x.min(0).toarray().ravel(), x.max(0).toarray().ravel()
    else:
        x = as_floats(x, "features")
        low, high = to_numpy(x.amin(0)), to_numpy(x.amax(0))
    size, spread = np.maximum(abs(low), abs(high)), high - low
    exact = (size <= 2**24) & (low % 1 == 0) & (high % 1 == 0)
    narrow = (spread > 1e-13 * size) & (spread < 1e-5 * size)
    return narrow & ~exact & (low.dtype != np.float32)


def require_float32(features: Array) -> None:
    """Refuse to train in float32 on a column that it blurs. A few rows may be close by chance."""
    blurred = np.flatnonzero(blurred_columns(features))
    if len(blurred) and np.shape(features)[0] > 3:
        raise ValueError(
            f"feature {blurred[0]} varies too little for its size, so float32 would lose it: "
            "subtract a typical value from it, or accept the loss by passing float32"
        )


def _is_whole(value: Any) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool)


def one_k(k: Any, n: int) -> int:
    """A set size between 1 and `n`."""
    if isinstance(k, Tensor | np.ndarray) and k.ndim == 0:
        k = k.item()
    if not _is_whole(k) or not 1 <= k <= n:
        raise ValueError(f"k must be a whole number from 1 to n = {n}, not k = {k!r}")
    return int(k)


def is_many(k: Any) -> bool:
    """Whether `k` is a collection of set sizes."""
    return isinstance(k, Iterable) and not isinstance(k, str) and getattr(k, "ndim", 1) > 0


def many_k(ks: Any, n: int) -> list[int]:
    """One or more set sizes between 1 and `n`, in the order given."""
    sizes = [one_k(k, n) for k in (ks if is_many(ks) else [ks])]
    if not sizes:
        raise ValueError(f"give at least one k from 1 to n = {n}")
    return sizes


def fixed_ks(k: Any, rows: int, n: int) -> list[int]:
    """The set sizes at which a metric is asked for. Each is for all rows."""
    sizes = many_k(k, n)
    if len(sizes) == rows and len(set(sizes)) < rows:
        raise ValueError(
            "k has an entry for each row, but each k is used for all rows: give each k once; "
            "evaluate_sets measures sets of different sizes"
        )
    return sizes


def whole(value: Any, name: str, least: int) -> int:
    """A whole number of at least `least`."""
    if not _is_whole(value) or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def number(
    value: Any, name: str, low: float = 0, high: float = math.inf, *, strict: bool = False
) -> float:
    """A finite number from `low` to `high`, without the ends if `strict`."""
    if not isinstance(value, numbers.Real) or isinstance(value, bool):
        raise TypeError(f"{name} must be a number, not {value!r}")
    x = float(value)
    inside = low < x < high if strict else low <= x <= high
    if not (inside and math.isfinite(x)):
        left = "(" if strict else "["
        right = ")" if strict or math.isinf(high) else "]"
        raise ValueError(f"{name} must lie in {left}{low:g}, {high:g}{right}, not {value!r}")
    return x


def choice(value: Any, name: str, allowed: Iterable[str]) -> str:
    """One of the allowed names."""
    if not isinstance(value, str) or value not in allowed:
        raise ValueError(f"unknown {name} {value!r}: choose from {', '.join(allowed)}")
    return value


def reduced(values: Tensor, reduction: str) -> Tensor:
    """The "mean" or the "sum" of the values, or the values themselves for "none"."""
    choice(reduction, "reduction", ("mean", "sum", "none"))
    if reduction == "none":
        return values
    return values.sum() if reduction == "sum" else values.mean()
