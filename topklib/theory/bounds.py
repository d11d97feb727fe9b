"""H-consistency bounds: the proved ones by default, and the paper's with `printed=True`.

t is the target regret and ε the surrogate regret, at one input or averaged over a distribution.
The bounds need a symmetric and complete class: one whose scores at each input can be any vector.
"""

import sys
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import mpmath
import numpy as np
import sympy

from topklib import _checks as check
from topklib._checks import Array
from topklib.losses import Loss, get_loss
from topklib.theory import _formulas
from topklib.theory import _numbers as num
from topklib.theory._records import record

__all__ = ["psi", "regret_bound", "selector_psi", "selector_regret_bound"]

_USUAL_N, _USUAL_M = 10, 4


def _formula(loss: Loss, printed: bool, prefix: str = "") -> Any:
    """A formula from the loss's record, or None if nothing is proved about it."""
    found = getattr(record(loss), prefix + ("printed" if printed else "proved"), None)
    if printed and found is None:
        raise ValueError(f"the paper prints no bound for the {loss.title} loss")
    return found


def _exact_params(loss: Loss, like: Any) -> dict[str, Any]:
    return {name: _formulas.exact(value, like) for name, value in loss.params.items()}


def _assume(name: str, value: int, loss: Loss) -> None:
    warnings.warn(
        f"the bound of the {loss.title} loss depends on {name}, and {name} = {value} was assumed: "
        f"pass {name}=, since it can be false for another {name}",
        stacklevel=4,
    )


def _psi_function(loss: Loss, k: int, n: int | None, printed: bool) -> Callable[[Any], Any]:
    """ψ as a function of t alone."""
    formula = _formula(loss, printed)

    def at(n: int, kappa: int, t: Any) -> Any:
        if kappa == 0 and not printed:  # the set of all labels has no regret
            if isinstance(t, sympy.Basic):
                return sympy.Piecewise((0, sympy.Eq(t, 0)), (sympy.oo, True))
            return np.where(t > 0, np.inf, 0 * t)
        sizes = (k, n) if printed else (k, n, kappa)
        return formula(t, *sizes, **_exact_params(loss, t)) if formula else 0 * t

    if n is not None:
        k = check.one_k(k, check.whole(n, "n", 2))
        return partial(at, int(n), min(k, int(n) - k))
    k = check.one_k(k, sys.maxsize)
    for_every_n = partial(at, k + 1, k)
    if k >= _USUAL_N and not printed:
        return for_every_n
    n, probe = max(k, _USUAL_N), num.precise(np.array([1e-6, 0.5, 1]))
    usual = partial(at, n, min(k, n - k))
    if (usual(probe) != for_every_n(probe)).any():
        _assume("n", n, loss)
    return usual


def _regrets(x: Array, name: str, most: float) -> np.ndarray:
    """A flat array of regrets. Rounding just outside the range is forgiven."""
    values = num.as_numbers(x, name).reshape(-1)
    num.require(values >= -1e-9, f"{name} is a regret, and cannot be negative")
    num.require(values <= most + 1e-6, f"{name} is a target regret, and cannot exceed 1")
    # A negative ε is rounding error, which may hide a regret of its own size.
    values = np.minimum(np.maximum(values, 0), most) if most < np.inf else abs(values)
    return num.precise(values) if num.is_precise(values) else values


def _shaped(values: np.ndarray, given: Array) -> Any:
    return num.result(values.reshape(np.shape(given)), given)


def psi(
    t: Any,
    loss: str | Loss,
    k: int = 2,
    n: int | None = None,
    printed: bool = False,
    **params: float,
) -> Any:
    """The least surrogate regret that goes with top-k regret `t`, as far as it is proved.

    It is 0 where no bound exists. The paper's t ≤ k ψ⁻¹(ε) appears as ψ(t / k).

    Without `n`, a k of 10 or more gives a bound that is true for every n. A smaller k takes
    n = 10, with a warning if another n could make the bound false.

    >>> psi(sympy.Symbol("t"), "sum_exp", k=2)
    2 - 2*sqrt(1 - t**2)
    >>> psi(0.3, "mae", k=2, n=3), round(psi(0.3, "mae", k=2, n=3, printed=True), 12)
    (0.0, 0.05)
    """
    function = _psi_function(get_loss(loss, **params), k, n, printed)
    if isinstance(t, sympy.Basic):
        return function(t)
    return _shaped(function(_regrets(t, "t", 1)), t)


def _invert(function: Callable[[Any], Any], eps: np.ndarray, top: float) -> np.ndarray:
    """The least t in [0, top] with function(t) ≥ ε, rounded up; `top` if there is none."""
    if num.is_precise(eps):
        # Every ψ is at most the identity near 0, so the answer lies above min(ε, 1) / 10⁶.
        with mpmath.workdps(40):
            low = num.precise(np.minimum(eps, 1)) / 10**6
            high = num.precise(np.full(eps.shape, top))
            for _ in range(130):
                middle = num.sqrt(low * high)
                reached = function(middle) >= eps
                low, high = np.where(reached, low, middle), np.where(reached, middle, high)
        return high
    eps = np.where(eps > 0, eps.clip(min=1e-290), 0)  # below this, ψ loses digits to underflow
    # Positive floats are ordered like their bit patterns, so this takes 63 steps at any scale.
    low, high = np.full(eps.shape, -1), np.full(eps.shape, float(top)).view(np.int64)
    while (high - low > 1).any():
        middle = low + (high - low + 1) // 2
        reached = function(middle.view(np.float64)) >= eps
        low, high = np.where(reached, low, middle), np.where(reached, middle, high)
    return high.view(np.float64)


def regret_bound(
    eps: Array,
    loss: str | Loss,
    k: int = 2,
    n: int | None = None,
    printed: bool = False,
    **params: float,
) -> Any:
    """The best proved bound on the top-k regret at surrogate regret `eps`: the inverse of `psi`.

    A value of 1 says nothing: `eps` is too large, or the loss has no bound. `printed=True`
    evaluates the paper's formula, which may be false and may exceed 1.

    >>> regret_bound(0.015, "hinge", k=2, n=3), regret_bound(0.015, "hinge", 2, 3, printed=True)
    (1.0, 0.03)
    """
    chosen = get_loss(loss, **params)
    function, values = _psi_function(chosen, k, n, printed), _regrets(eps, "eps", np.inf)
    if k == n and not printed:
        return _shaped(np.zeros(values.shape), eps)
    if not function(num.precise(np.ones(1)))[0] > 0:
        return _shaped(np.ones(values.shape), eps)
    top = 1 if not printed else k if (known := record(chosen)) and known.ends_at_k else 1e150
    return _shaped(_invert(function, values, top), eps)


def _selector_shape(loss: Loss, m: int | None, n: int | None, printed: bool, like: Any) -> Any:
    size = _USUAL_M if m is None else check.whole(m, "m", 1)
    classes = size if n is None else check.whole(n, "n", size)
    if not (formula := _formula(loss, printed, "selector_")):
        return None
    shape = partial(formula, **_exact_params(loss, like))
    if m is None and not (printed and n) and shape(1) != shape(2):
        _assume("m", size, loss)
    return shape(classes if printed else size)


def selector_psi(
    t: Any,
    loss: str | Loss,
    m: int | None = None,
    printed: bool = False,
    *,
    n: int | None = None,
    **params: float,
) -> Any:
    """The least cost-sensitive surrogate regret at selector regret `t`: the inverse of γ."""
    values: Any = t if isinstance(t, sympy.Basic) else _regrets(t, "t", 1)
    shape = _selector_shape(get_loss(loss, **params), m, n, printed, values)
    least = values ** shape[0] / shape[1] if shape else 0 * values
    return least if isinstance(t, sympy.Basic) else _shaped(least, t)


def selector_regret_bound(
    eps: Any,
    loss: str | Loss,
    m: int | None = None,
    printed: bool = False,
    *,
    n: int | None = None,
    **params: float,
) -> Any:
    """γ(ε) of Theorems 15 and 16, for `m` choices of k and costs in [0, 1].

    Proved values are cut off at 1; a sympy expression is not. The paper states its constants with
    the number of classes `n`, which is taken to be `m` unless it is given. Without `m` it is 4,
    with a warning if the bound depends on it.

    >>> selector_regret_bound(sympy.Symbol("e", positive=True), "squared_hinge")
    sqrt(2)*sqrt(e)
    """
    values: Any = eps if isinstance(eps, sympy.Basic) else _regrets(eps, "eps", np.inf)
    shape = _selector_shape(get_loss(loss, **params), m, n, printed, values)
    bound = (shape[1] * values) ** (_formulas.exact(1, values) / shape[0]) if shape else values**0
    if isinstance(eps, sympy.Basic):
        return bound
    return _shaped(bound if printed else np.minimum(bound, 1), eps)
