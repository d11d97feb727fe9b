"""The bounds as they are stated in tables, read from the formulas that the library uses."""

from functools import partial
from typing import Any, NamedTuple

import sympy

from topklib.losses import Loss
from topklib.theory.bounds import dead_zone, psi, selector_psi

_T, _K, _N, _M, _KAPPA, _ALPHA, _R = sympy.symbols("t k n m kappa alpha r", positive=True)
_LONG = 25
"""A formula of more operations is given for n ≥ 2k alone, where it is simpler."""
_SIGNS = {"**": "^", "*": " ", "kappa": "κ", "alpha": "α", "sqrt": "√", "-": "−", "log": "ln"}
_SIGNS |= {"Max": "max", "Min(−k + n, k − 1)": "κ′"}


class Statement(NamedTuple):
    """ε ≥ `least` in the `case` that is named."""

    case: str
    least: sympy.Expr


def _symbols(loss: Loss) -> dict[str, Any]:
    return {name: sympy.Symbol(name, positive=True) for name in loss.params}


def top_k(loss: Loss, printed: bool) -> list[Statement]:
    """A loss's top-k bound: as printed, or as proved for 2 ≤ k < n, with r = 1 / (1 − α)."""

    def in_force(*pieces: Any) -> sympy.Expr:
        values = {_K: 2, _ALPHA: loss.params.get("alpha", 0)}
        return next(formula for formula, when in pieces if when.subs(values))

    least = psi(_T, loss, _K, _N, printed, **_symbols(loss)).replace(sympy.Piecewise, in_force)
    least = least.subs(sympy.Min(_K, _N - _K), _KAPPA).subs(1 / (1 - _ALPHA), _R)
    if printed:
        return [Statement("", least)]
    if dead_zone(loss, 2, 3):
        return [Statement("k ≥ 2; no bound vanishes with ε", least)]
    if least.count_ops() > _LONG:
        return [Statement("n ≥ 2k; more for a smaller n", psi(_T, loss, _K, 2 * _K))]
    return [Statement("k ≥ 2", least)]


def selector(losses: list[Loss], printed: bool) -> list[Statement]:
    """The selector's bound for each loss. The paper has n where m will do."""
    bound = partial(selector_psi, _T, m=_M, printed=printed, n=_N)
    return [Statement(loss.title, bound(loss, **_symbols(loss))) for loss in losses]


def text(statements: list[Statement]) -> str:
    parts = []
    for case, least in statements:
        formula = sympy.sstr(least)
        for old, new in _SIGNS.items():
            formula = formula.replace(old, new)
        parts.append(f"ε ≥ {formula} ({case})")
    return "; ".join(parts)
