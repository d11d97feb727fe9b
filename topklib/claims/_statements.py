"""The bounds as they are stated in tables, read from the formulas that the library uses."""

from typing import Any, NamedTuple

import sympy

from topklib.losses import Loss
from topklib.theory.records import record

_T, _K, _N, _M, _KAPPA, _ALPHA, _R = sympy.symbols("t k n m kappa alpha r", positive=True)
_LONG = 25
"""A formula of more operations is given for n ≥ 2k alone, where it is simpler."""
_SIGNS = {"**": "^", "*": " ", "kappa": "κ", "alpha": "α", "sqrt": "√", "-": "−", "log": "ln"}
_NOT_CALIBRATED = "no bound vanishes with ε: the loss is not top-k calibrated"


class Statement(NamedTuple):
    """ε ≥ `least` in the `case` that is named. `least` is 0 if no bound vanishes with ε."""

    case: str
    least: sympy.Expr


def _in_force(formula: Any, loss: Loss) -> sympy.Expr:
    """The piece of a formula that holds for k ≥ 2 and the loss's α, with r = 1 / (1 − α)."""
    values = {_K: 2, _ALPHA: loss.params.get("alpha", 0)}
    formula = sympy.sympify(formula).replace(
        sympy.Piecewise, lambda *pieces: next(x for x, when in pieces if when.subs(values))
    )
    return formula.subs(1 / (1 - _ALPHA), _R)


def top_k(loss: Loss, printed: bool) -> list[Statement]:
    """A loss's top-k bound: as printed, or as proved for 2 ≤ k < n."""
    known: Any = record(loss)
    params = {name: sympy.Symbol(name, positive=True) for name in loss.params}
    if printed:
        return [Statement("", _in_force(known.printed(_T, _K, _N, **params), loss))]
    least = _in_force(known.proved(_T, _K, _N, _KAPPA, **params), loss)
    if least.count_ops() > _LONG:
        return [Statement("n ≥ 2k; more for a smaller n", known.proved(_T, _K, _N, _K, **params))]
    return [Statement("k ≥ 2", least)]


def selector(losses: list[Loss], printed: bool) -> list[Statement]:
    """The selector's bound for each loss. The paper has n where m will do."""
    statements = []
    for loss in losses:
        known: Any = record(loss)
        formula, size = (known.selector_printed, _N) if printed else (known.selector_proved, _M)
        power, constant = formula(size, **{x: sympy.Symbol(x, positive=True) for x in loss.params})
        statements.append(Statement(loss.title, _T**power / constant))
    return statements


def text(statements: list[Statement]) -> str:
    parts = []
    for case, least in statements:
        formula = sympy.sstr(least)
        for old, new in _SIGNS.items():
            formula = formula.replace(old, new)
        parts.append(f"ε ≥ {formula} ({case})" if least else f"{_NOT_CALIBRATED} ({case})")
    return "; ".join(parts)
