"""H-consistency bounds: proved by default, the paper's if `printed`, and the best if `exact`.

t is the target regret and ε the surrogate regret, at one input or averaged over a distribution.
The bounds need a symmetric and complete class: one whose scores at each input can be any vector.
With `score_bound`, they are weakened so that they hold for bounded scores. The proofs are in
docs/proofs.md and docs/proofs-bounded.md, and the theorems are those of Mao, Mohri and Zhong 2024.
"""

import warnings
from functools import partial
from typing import Any

import mpmath
import numpy as np
import sympy

from topklib import _checks as check
from topklib._checks import Array
from topklib.losses import AnyLoss, Loss, get_loss
from topklib.theory import arithmetic as num
from topklib.theory.inputs import checked_bound, checked_regrets, shaped_like
from topklib.theory.records import Formula, record

_ROUNDING = 1e-13  # more than the relative error of any ψ in floats


def psi(
    t: Any,
    loss: AnyLoss,
    k: Any = 2,
    n: Any = None,
    printed: bool = False,
    *,
    exact: bool = False,
    score_bound: float | None = None,
    **params: Any,
) -> Any:
    """ψ(t): a lower bound on the surrogate regret ε when the top-k regret is `t`.

    The least ε can be larger: `exact=True` gives it. For MAE, hinge and ρ-margin at k ≥ 2, ψ is 0
    up to t = κ′ / (κ′ + 1), where κ′ = min(k − 1, n − k): they are not top-k calibrated. It is 0
    with a warning for a loss that is not one of the paper's eight.

    Args:
        t: top-k regrets in [0, 1], of any shape.
        k, n: the size of the set and the number of labels. Without `n` the bound is true for
            every n. MAE and GCE need `n` at k = 1, and for their printed bounds.
        printed: the bound of Theorem 5, 6, 7, 8, 13, 14, 18 or 19, which may be false. Its
            t ≤ k ψ⁻¹(ε) appears as ψ(t / k).
        exact: the best bound for distributions, which needs `n`, and takes numbers only. For GCE,
            the constrained exponential and the squared hinge it rests on a numerical step, and is
            set about 1% low to stay true. Their first call at a k and n takes up to a second.
        score_bound: B, for ε within the class of scores in [−B, B]. The result is then
            max(ψ(t) − δ, 0), for numbers only; see `regret_bound`.
        **params: the loss's parameters.

    Returns:
        The shape of `t`; or an expression, for k < n, if t, k, n or a parameter is a sympy symbol.

    >>> psi(sympy.Symbol("t"), "sum_exp", k=sympy.Symbol("k"))
    k*(1 - sqrt(1 - t**2))
    >>> psi(0.3, "mae", k=2, n=3), round(psi(0.3, "mae", k=2, n=3, printed=True), 12)
    (0.0, 0.05)
    >>> psi(0.75, "mae", k=2, n=4), psi(0.5, "hinge", k=1, n=6, exact=True)
    (0.125, 1.0)
    """
    chosen, symbols = _with_symbols(loss, params)
    if _symbolic(t, k, n, *symbols.values()):
        if exact or score_bound is not None:
            raise TypeError("with exact or score_bound, psi takes numbers and no sympy symbols")
        return _psi_function(chosen, k, n, printed, **symbols)(num.constant(t, sympy.S.One))
    values = checked_regrets(t, "t", 1)
    delta = _delta(chosen, n, printed or exact, score_bound, values)
    least = (_exact_function if exact else _psi_function)(chosen, k, n, printed)(values)
    if delta:
        least = np.maximum(least * (1 - _ROUNDING) - delta, 0)
    return shaped_like(least, t)


def regret_bound(
    eps: Array,
    loss: AnyLoss,
    k: int = 2,
    n: int | None = None,
    printed: bool = False,
    *,
    exact: bool = False,
    score_bound: float | None = None,
    **params: float,
) -> Any:
    """ψ⁻¹(ε), rounded up: the top-k regret is at most this when the surrogate regret is `eps`.

    A value of 1 says nothing: `eps` is too large, or no bound is known for the loss.

    Args:
        eps: surrogate regrets, of any shape.
        k, n, exact, **params: as for `psi`, but numbers only.
        printed: the paper's formula, which may be false and may exceed 1.
        score_bound: B, if `eps` is the regret within the class of scores in [−B, B]. The result
            is then ψ⁻¹(ε + δ), where δ is the most that the limit adds to a best risk: for the
            logistic loss, ln(1 + (n − 1) e^(−2B)). It needs `n`.

    >>> regret_bound(0.015, "hinge", k=2, n=3), regret_bound(0.015, "hinge", 2, 3, printed=True)
    (0.50375, 0.03)
    """
    chosen = get_loss(loss, **params)
    values = checked_regrets(eps, "eps", np.inf)
    if delta := _delta(chosen, n, printed or exact, score_bound, values):
        values = (values + delta) * (1 + _ROUNDING)
    function = (_exact_function if exact else _psi_function)(chosen, k, n, printed)
    if k == n and not printed:
        return shaped_like(np.zeros(values.shape), eps)
    if not (known := record(chosen)):
        return shaped_like(np.ones(values.shape), eps)
    if printed:
        return shaped_like(_invert(function, values, k if known.ends_at_k else 1e150), eps)
    free = dead_zone(chosen, k, n, values)
    return shaped_like(np.maximum(_invert(function, values, 1), free), eps)


def dead_zone(loss: Loss, k: int, n: int | None, like: Any = 0.0) -> Any:
    """The largest t that one of the paper's losses can have at ε = 0, as a number `like` that."""
    k, _, kappa = _sizes(k, n)
    swaps = min(k - 1, kappa) if getattr(record(loss), "dead_zone", False) else 0
    return num.constant(swaps, like) / (swaps + 1)


def selector_psi(
    t: Any,
    loss: AnyLoss,
    m: Any = None,
    printed: bool = False,
    *,
    exact: bool = False,
    shift: bool = False,
    n: Any = None,
    **params: Any,
) -> Any:
    """t^power / constant: a lower bound on the cost-sensitive ε at the selector's regret `t`.

    It is the inverse of `selector_regret_bound`, and any of its numbers may be a sympy symbol.

    >>> selector_psi(sympy.Symbol("t"), "squared_hinge", exact=True)
    t**2/(2 - t)
    """
    chosen, symbols = _with_symbols(loss, params)
    symbolic = _symbolic(t, m, n, *symbols.values())
    values = num.constant(t, sympy.S.One) if symbolic else checked_regrets(t, "t", 1)
    if exact:
        least = _exact_selector(chosen, m, printed, shift, **symbols)(values)
    else:
        power, constant = _selector_shape(chosen, m, n, printed, shift, values, **symbols)
        least = values**power / constant if power else 0 * values
    return least if symbolic else shaped_like(least, t)


def selector_regret_bound(
    eps: Any,
    loss: AnyLoss,
    m: int | None = None,
    printed: bool = False,
    *,
    exact: bool = False,
    shift: bool = False,
    n: int | None = None,
    **params: float,
) -> Any:
    """γ(ε) = (constant · ε)^(1 / power): the most selector regret, for costs in [0, 1].

    Args:
        eps: cost-sensitive surrogate regrets, of any shape, or a sympy expression.
        m: the number of choices of k. MAE and GCE need it, and the other bounds hold for every m.
        printed, n: the constants of Theorems 15 and 16, which are stated with the number of
            classes `n`. They hold with `m` in its place, which is used if `n` is not given.
        exact: the best bound for m ≥ 2, which is proved too but is no power. Only for numbers.
        shift: `eps` is that of the shifted weights. The same constants hold, and with two options
            those of the square roots are halved.

    Returns:
        The shape of `eps`. Proved values are cut off at 1; a sympy expression is not.

    >>> selector_regret_bound(sympy.Symbol("e", positive=True), "squared_hinge")
    sqrt(2)*sqrt(e)
    """
    values = eps if _symbolic(eps) else checked_regrets(eps, "eps", np.inf)
    if exact:
        if _symbolic(eps):
            raise TypeError("with exact, the bound takes numbers: selector_psi has its inverse")
        function = _exact_selector(get_loss(loss, **params), m, printed, shift)
        return shaped_like(_invert(function, values, 1), eps)
    power, constant = _selector_shape(get_loss(loss, **params), m, n, printed, shift, values)
    bound = (constant * values) ** (num.constant(1, values) / power) if power else values**0
    if _symbolic(eps):
        return bound
    return shaped_like(bound if printed else np.minimum(bound, 1), eps)


def _symbolic(*values: Any) -> bool:
    return any(isinstance(value, sympy.Basic) for value in values)


def _with_symbols(loss: AnyLoss, params: dict[str, Any]) -> tuple[Loss, dict[str, Any]]:
    """The loss, and those of its parameters that are given as sympy expressions."""
    symbols = {name: x for name, x in params.items() if _symbolic(x)}
    numbers = {name: x for name, x in params.items() if name not in symbols}
    numbers |= {name: float(x) for name, x in symbols.items() if x.is_number}
    chosen = get_loss(loss, **numbers)
    if unknown := set(symbols) - set(chosen.params):
        raise TypeError(f"the {chosen.title} loss has no parameter {min(unknown)!r}")
    return chosen, symbols


def _is_unknown(size: Any) -> bool:
    return _symbolic(size) and not size.is_number


def _size(value: Any, name: str, least: int) -> Any:
    """A whole number, or an expression that stands for one."""
    return value if _is_unknown(value) else check.whole(value, name, least)


def _sizes(k: Any, n: Any) -> tuple[Any, Any, Any]:
    """k, n and κ. For a missing n: its symbol, or the n and κ at which a ψ for k ≥ 2 is least."""
    if _is_unknown(k) or _is_unknown(n):
        n = sympy.Symbol("n", integer=True, positive=True) if n is None else _size(n, "n", 2)
        return _size(k, "k", 1), n, 1 if k == 1 else sympy.Min(k, n - k)
    if n is None:
        k = check.whole(k, "k", 1)
        return k, k + 1, k
    k = check.one_k(k, check.whole(n, "n", 2))
    return k, int(n), min(k, int(n) - k)


def _formula(loss: Loss, printed: bool, prefix: str = "") -> Formula | None:
    """A formula from the loss's record, or None with a warning if nothing is proved about it."""
    found = getattr(record(loss), prefix + ("printed" if printed else "proved"), None)
    if found is None and printed:
        raise ValueError(f"the paper prints no bound for the {loss.title} loss")
    if found is None:
        warnings.warn(
            f"no bound is known for the {loss.title} loss, so the result says nothing, though one "
            "may exist: see analyse_loss and check_bound",
            stacklevel=4,
        )
    return found


def _require_free_of(name: str, formula: Formula, loss: Loss) -> None:
    """Refuse to leave out a size, the first argument of `formula`, if the bound depends on it."""
    size = sympy.Symbol(name, positive=True)
    bound = formula(size, **{each.name: each.symbol for each in loss.parameters})
    if sympy.sympify(bound).has(size):
        raise ValueError(f"this bound of the {loss.title} loss depends on {name}: pass {name}=")


def _psi_function(loss: Loss, k: Any, n: Any, printed: bool, **symbols: Any) -> Formula:
    """ψ as a function of t alone."""
    formula = _formula(loss, printed)
    k, labels, kappa = _sizes(k, n)
    if kappa == 0 and not printed:
        return _psi_of_all_labels
    if formula is None:
        return lambda t: 0 * t

    def at(t: Any, labels: Any, **params: Any) -> Any:
        sizes = (k, labels) if printed else (k, labels, kappa)
        return formula(t, *sizes, **params)

    if n is None and not _symbolic(k) and (printed or k == 1):
        _require_free_of("n", partial(at, sympy.Symbol("t")), loss)
    return lambda t: at(t, labels, **num.constants(loss.params | symbols, t))


def _psi_of_all_labels(t: Any) -> Any:
    """At k = n no ε allows a regret."""
    if _symbolic(t):
        return sympy.Piecewise((0, sympy.Eq(t, 0)), (sympy.oo, True))
    return np.where(t > 0, np.inf, 0 * t)


def _exact_record(loss: Loss, printed: bool) -> Any:
    if printed:
        raise ValueError("a bound is either printed or exact: pass one of the two")
    if not record(loss):
        raise ValueError(f"no exact bound is known for the {loss.title} loss: leave out exact=True")
    return record(loss)


def _exact_function(loss: Loss, k: int, n: int | None, printed: bool) -> Formula:
    """The best ψ as a function of t alone."""
    formula = _exact_record(loss, printed).exact
    if n is None:
        raise ValueError("the exact bound depends on the number of labels: pass n=")
    proved, (k, n, kappa) = _psi_function(loss, k, n, False), _sizes(k, n)
    if k == n:
        return proved
    if formula:
        return lambda t: formula(t, k, n, kappa, **loss.params)
    from topklib.theory.envelope import hull  # the proved bounds never load it

    return lambda t: np.maximum(proved(t), np.interp(t.astype(float), *hull(loss, k, n)))


def _exact_selector(loss: Loss, m: Any, printed: bool, shift: bool, **symbols: Any) -> Formula:
    formula = _exact_record(loss, printed).selector_exact
    if shift:
        raise ValueError("no exact curve is known for shifted weights: leave out exact or shift")
    if m is None:
        _require_free_of("m", partial(formula, sympy.Symbol("t")), loss)
    m = None if m is None else _size(m, "m", 1)
    return lambda t: formula(t, m, **num.constants(loss.params | symbols, t))


def _delta(loss: Loss, n: Any, printed_or_exact: bool, score_bound: Any, like: np.ndarray) -> Any:
    """The δ of ε + δ ≥ ψ(t) for bounded scores, rounded up. Refuses where nothing is proved."""
    bound, formula = checked_bound(score_bound), getattr(record(loss), "delta", None)
    if bound is None:
        return 0
    if printed_or_exact:
        raise ValueError("only the default bound takes a score_bound: leave out printed and exact")
    if n is None:
        raise ValueError("with score_bound the bound weakens as the labels grow in number: pass n=")
    if formula is None:
        raise ValueError(f"score_bound: no bound is proved for the {loss.title} loss")
    with mpmath.workdps(40):
        span = 2 * mpmath.mpf(bound)
        delta = formula(check.whole(n, "n", 2), span, **num.constants(loss.params, span)) * (
            1 + _ROUNDING
        )
    return np.nextafter(float(delta), np.inf) if delta and not num.is_precise(like) else delta


def _invert(function: Formula, eps: np.ndarray, top: float) -> np.ndarray:
    """The least t in [0, top] with function(t) ≥ ε, rounded up; `top` if there is none."""
    high = np.full(eps.shape, float(top))
    if num.is_precise(eps):
        with mpmath.workdps(40):
            # Every ψ is at most the identity near 0, so the answer lies above min(ε, 1) / 10⁶.
            return num.bisect(
                lambda t: function(t) >= eps,
                low=num.precise(np.minimum(eps, 1)) / 10**6,
                high=num.precise(high),
                steps=130,
                halfway=lambda low, high: num.sqrt(low * high),
            )[1]
    eps = np.where(eps > 0, eps.clip(min=1e-290), 0)  # below this, ψ loses digits to underflow
    # Positive floats are ordered like their bit patterns, so this takes 63 steps at any scale.
    _, bits = num.bisect(
        lambda bits: function(bits.view(np.float64)) >= eps,
        low=np.full(eps.shape, -1),
        high=high.view(np.int64),
        steps=63,
        halfway=lambda low, high: low + (high - low + 1) // 2,
    )
    return bits.view(np.float64)


def _selector_shape(
    loss: Loss, m: Any, n: Any, printed: bool, shift: bool, like: Any, **symbols: Any
) -> Any:
    """The power and the constant of the selector's bound, which are None if none is known."""
    size = None if m is None else _size(m, "m", 1)
    if n is not None:
        n = _size(n, "n", size if isinstance(size, int) else 1)
        size = n if printed else size
    formula = _formula(loss, printed, "selector_")
    if formula is None:
        return None, None
    if size is None:
        _require_free_of("m", formula, loss)
    power, constant = formula(size, **num.constants(loss.params | symbols, like))
    # One of two shifted weights is 0 in every example, so their means add up to at most 1, not 2.
    halved = shift and not printed and m == 2 and power == 2
    return power, constant * num.constant(1, like) / 2 if halved else constant
