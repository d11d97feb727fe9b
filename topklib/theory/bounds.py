"""H-consistency bounds: the proved ones by default, and the paper's with `printed=True`.

t is the target regret and ε the surrogate regret, at one input or averaged over a distribution.
The bounds need a symmetric and complete class: one whose scores at each input can be any vector.
With `score_bound`, they are weakened so that they hold for bounded scores.
"""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import mpmath
import numpy as np
import sympy

from topklib import _checks as check
from topklib._checks import Array
from topklib.losses import AnyLoss, Loss, get_loss
from topklib.theory import _formulas
from topklib.theory import arithmetic as num
from topklib.theory.records import record
from topklib.theory.regret import _score_bound

__all__ = ["psi", "regret_bound", "selector_psi", "selector_regret_bound"]

_USUAL_N, _USUAL_M = 10, 4
_ROUNDING = 1e-13  # more than the relative error of any ψ in floats


def _formula(loss: Loss, printed: bool, prefix: str = "") -> Any:
    """A formula from the loss's record, or None with a warning if nothing is proved about it."""
    found = getattr(record(loss), prefix + ("printed" if printed else "proved"), None)
    if printed and found is None:
        raise ValueError(f"the paper prints no bound for the {loss.title} loss")
    if found is None:
        warnings.warn(
            f"no bound is known for the {loss.title} loss, so the result says nothing, though one "
            "may exist: see analyse_loss and check_bound",
            stacklevel=4,
        )
    return found


def _symbolic(*values: Any) -> bool:
    return any(isinstance(value, sympy.Basic) for value in values)


def _with_symbols(loss: AnyLoss, params: dict[str, Any]) -> tuple[Loss, dict[str, Any]]:
    """The loss, and those of its parameters that are given as sympy expressions."""
    symbols = {name: value for name, value in params.items() if _symbolic(value)}
    numbers = {name: float(x) for name, x in symbols.items() if x.is_number}
    chosen = get_loss(loss, **{n: x for n, x in params.items() if n not in symbols}, **numbers)
    if unknown := set(symbols) - set(chosen.params):
        raise TypeError(f"the {chosen.title} loss has no parameter {min(unknown)!r}")
    return chosen, symbols


def _size(value: Any, name: str, least: int) -> Any:
    """A whole number, or an expression that stands for one."""
    return value if _symbolic(value) and not value.is_number else check.whole(value, name, least)


def _exact_params(loss: Loss, like: Any, symbols: dict[str, Any]) -> dict[str, Any]:
    return {name: _formulas.exact(x, like) for name, x in (loss.params | symbols).items()}


def _assume(name: str, value: int, loss: Loss) -> None:
    warnings.warn(
        f"the bound of the {loss.title} loss depends on {name}, and {name} = {value} was assumed: "
        f"pass {name}=, since it can be false for another {name}",
        stacklevel=4,
    )


def _psi_function(
    loss: Loss, k: Any, n: Any, printed: bool, **symbols: Any
) -> Callable[[Any], Any]:
    """ψ as a function of t alone."""
    formula = _formula(loss, printed)

    def at(n: Any, kappa: Any, t: Any) -> Any:
        if kappa == 0 and not printed:  # the set of all labels has no regret
            if isinstance(t, sympy.Basic):
                return sympy.Piecewise((0, sympy.Eq(t, 0)), (sympy.oo, True))
            return np.where(t > 0, np.inf, 0 * t)
        sizes = (k, n) if printed else (k, n, kappa)
        return formula(t, *sizes, **_exact_params(loss, t, symbols)) if formula else 0 * t

    n = None if n is None else _size(n, "n", 2)
    if _symbolic(n) or (_symbolic(k) and not k.is_number):
        k = _size(k, "k", 1)
        n = sympy.Symbol("n", integer=True, positive=True) if n is None else n
        return partial(at, n, 1 if k == 1 else sympy.Min(k, n - k))
    k = check.one_k(k, n) if n else check.whole(k, "k", 1)
    if n:
        return partial(at, n, min(k, n - k))
    for_every_n = partial(at, k + 1, k)
    if k >= _USUAL_N and not printed:
        return for_every_n
    n, probe = max(k, _USUAL_N), num.precise(np.array([1e-6, 0.5, 1]))
    usual, probe = partial(at, n, min(k, n - k)), sympy.Symbol("t") if symbols else probe
    if np.any(usual(probe) != for_every_n(probe)):
        _assume("n", n, loss)
    return usual


def checked_regrets(x: Array, name: str, most: float) -> np.ndarray:
    """A flat array of regrets. Rounding just outside the range is forgiven."""
    values = num.as_numbers(x, name).reshape(-1)
    num.require(values >= -1e-9, f"{name} is a regret, and cannot be negative")
    num.require(values <= most + 1e-6, f"{name} is a target regret, and cannot exceed 1")
    # A negative ε is rounding error, which may hide a regret of its own size.
    values = np.minimum(np.maximum(values, 0), most) if most < np.inf else abs(values)
    return num.precise(values) if num.is_precise(values) else values


def shaped_like(values: np.ndarray, given: Array) -> Any:
    return num.result(values.reshape(np.shape(given)), given)


def _delta(loss: Loss, k: Any, n: Any, printed: bool, score_bound: Any, like: np.ndarray) -> Any:
    """The δ of ε + δ ≥ ψ(t) for bounded scores, rounded up. Refuses where nothing is proved."""
    if (bound := _score_bound(score_bound)) is None:
        return 0
    if printed:
        raise ValueError("the paper prints no bound for bounded scores: leave out printed=True")
    if (formula := getattr(record(loss), "delta", None)) is None:
        raise ValueError(f"no bound is proved for the {loss.title} loss with bounded scores")
    if n is None:
        raise ValueError("with score_bound the bound weakens as the labels grow in number: pass n=")
    one = num.precise(np.ones(1))
    if not _psi_function(loss, k, n, printed)(one)[0] > 0:
        raise ValueError(f"the {loss.title} loss has no bound at k = {k}, for any score_bound")
    with mpmath.workdps(40):
        delta = formula(int(n), 2 * mpmath.mpf(bound), **_exact_params(loss, one, {}))
        delta *= 1 + _ROUNDING
    return delta if num.is_precise(like) else delta and np.nextafter(float(delta), np.inf)


def psi(
    t: Any,
    loss: AnyLoss,
    k: Any = 2,
    n: Any = None,
    printed: bool = False,
    *,
    score_bound: float | None = None,
    **params: Any,
) -> Any:
    """ψ(t): the surrogate regret ε is at least this when the top-k regret is `t`.

    It is 0 where no bound exists, and 0 with a warning where none is known.

    Args:
        t: top-k regrets in [0, 1], of any shape.
        k, n: the size of the set and the number of labels. Without `n`, a k of 10 or more gives a
            bound that is true for every n. A smaller k takes n = 10, with a warning if another n
            could make the bound false.
        printed: the paper's bound, which may be false. Its t ≤ k ψ⁻¹(ε) appears as ψ(t / k).
        score_bound: B, for ε within the class of scores in [−B, B]. The result is then
            max(ψ(t) − δ, 0), for numbers only; see `regret_bound`.
        **params: the loss's parameters.

    Returns:
        The shape of `t`; or an expression, for k < n, if t, k, n or a parameter is a sympy symbol.

    References:
        docs/proofs.md; Mao, Mohri and Zhong 2024, Theorems 5 to 8, 13, 14, 18 and 19.

    >>> psi(sympy.Symbol("t"), "sum_exp", k=sympy.Symbol("k"))
    k*(1 - sqrt(1 - t**2))
    >>> psi(0.3, "mae", k=2, n=3), round(psi(0.3, "mae", k=2, n=3, printed=True), 12)
    (0.0, 0.05)
    """
    chosen, symbols = _with_symbols(loss, params)
    if score_bound is not None:
        if _symbolic(t, k, n, *symbols.values()):
            raise TypeError("with score_bound, psi takes numbers and no sympy symbols")
        values = checked_regrets(t, "t", 1)
        delta = _delta(chosen, k, n, printed, score_bound, values)
        least = _psi_function(chosen, k, n, printed)(values)
        return shaped_like(np.maximum(least * (1 - _ROUNDING) - delta, 0) if delta else least, t)
    function = _psi_function(chosen, k, n, printed, **symbols)
    if _symbolic(t, k, n, *symbols.values()):
        return function(_formulas.exact(t, sympy.S.One))
    return shaped_like(function(checked_regrets(t, "t", 1)), t)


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
    loss: AnyLoss,
    k: int = 2,
    n: int | None = None,
    printed: bool = False,
    *,
    score_bound: float | None = None,
    **params: float,
) -> Any:
    """ψ⁻¹(ε): the top-k regret is at most this when the surrogate regret is `eps`.

    A value of 1 says nothing: `eps` is too large, or the loss has no bound.

    Args:
        eps: surrogate regrets, of any shape.
        k, n, **params: as for `psi`, but numbers only.
        printed: the paper's formula, which may be false and may exceed 1.
        score_bound: B, if `eps` is the regret within the class of scores in [−B, B]. The result
            is then ψ⁻¹(ε + δ), where δ is the most that the limit adds to a best risk: for the
            logistic loss, ln(1 + (n − 1) e^(−2B)). It needs `n`. Where no bound is proved it is
            refused: outside the paper's eight losses, and for MAE, hinge and ρ-margin at k ≥ 2.

    Returns:
        The shape of `eps`, rounded up.

    References:
        docs/proofs.md; docs/proofs-bounded.md.

    >>> regret_bound(0.015, "hinge", k=2, n=3), regret_bound(0.015, "hinge", 2, 3, printed=True)
    (1.0, 0.03)
    """
    chosen = get_loss(loss, **params)
    values = checked_regrets(eps, "eps", np.inf)
    if delta := _delta(chosen, k, n, printed, score_bound, values):
        values = (values + delta) * (1 + _ROUNDING)
    function = _psi_function(chosen, k, n, printed)
    if k == n and not printed:
        return shaped_like(np.zeros(values.shape), eps)
    if not function(num.precise(np.ones(1)))[0] > 0:
        return shaped_like(np.ones(values.shape), eps)
    top = 1 if not printed else k if (known := record(chosen)) and known.ends_at_k else 1e150
    return shaped_like(_invert(function, values, top), eps)


def _selector_shape(
    loss: Loss, m: Any, n: Any, printed: bool, like: Any, symbols: dict[str, Any]
) -> Any:
    size = _USUAL_M if m is None else _size(m, "m", 1)
    classes = size if n is None else _size(n, "n", 1 if _symbolic(size) else size)
    if not (formula := _formula(loss, printed, "selector_")):
        return None
    shape = partial(formula, **_exact_params(loss, like, symbols))
    if m is None and not (printed and n) and shape(1) != shape(2):
        _assume("m", size, loss)
    return shape(classes if printed else size)


def selector_psi(
    t: Any, loss: AnyLoss, m: Any = None, printed: bool = False, *, n: Any = None, **params: Any
) -> Any:
    """The least cost-sensitive surrogate regret at selector regret `t`: the inverse of γ.

    It is t^power / constant, with a power of 1 or 2.

    Args:
        t: selector regrets in [0, 1], of any shape.
        m, n, printed, **params: as for `selector_regret_bound`. Any number may be a sympy symbol.

    Returns:
        The shape of `t`, or an expression.

    References:
        docs/proofs.md; Mao, Mohri and Zhong 2024, Theorems 15 and 16.
    """
    chosen, symbols = _with_symbols(loss, params)
    symbolic = _symbolic(t, m, n, *symbols.values())
    values: Any = _formulas.exact(t, sympy.S.One) if symbolic else checked_regrets(t, "t", 1)
    shape = _selector_shape(chosen, m, n, printed, values, symbols)
    least = values ** shape[0] / shape[1] if shape else 0 * values
    return least if symbolic else shaped_like(least, t)


def selector_regret_bound(
    eps: Any,
    loss: AnyLoss,
    m: int | None = None,
    printed: bool = False,
    *,
    n: int | None = None,
    **params: float,
) -> Any:
    """γ(ε) = (constant · ε)^(1 / power): the most selector regret, for costs in [0, 1].

    Args:
        eps: cost-sensitive surrogate regrets, of any shape, or a sympy expression.
        m: the number of choices of k. Without it, 4 is taken, with a warning if that matters.
        printed, n: the paper's constants, which it states with the number of classes `n`. That is
            taken to be `m` unless it is given.

    Returns:
        The shape of `eps`. Proved values are cut off at 1; a sympy expression is not.

    References:
        docs/proofs.md; Mao, Mohri and Zhong 2024, Theorems 15 and 16.

    >>> selector_regret_bound(sympy.Symbol("e", positive=True), "squared_hinge")
    sqrt(2)*sqrt(e)
    """
    values: Any = eps if isinstance(eps, sympy.Basic) else checked_regrets(eps, "eps", np.inf)
    shape = _selector_shape(get_loss(loss, **params), m, n, printed, values, {})
    bound = (shape[1] * values) ** (_formulas.exact(1, values) / shape[0]) if shape else values**0
    if isinstance(eps, sympy.Basic):
        return bound
    return shaped_like(bound if printed else np.minimum(bound, 1), eps)
