"""A loss from a Φ in sympy: its translation to torch, in a form that does not overflow."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import sympy
import torch
from sympy.codegen.cfunctions import expm1
from torch import Tensor

from topklib import _checks as check
from topklib.losses._loss import Loss, U
from topklib.losses._own import own_parameter
from topklib.losses._paper import LOSSES

_X = sympy.Symbol("x", real=True)


def _to_torch(expression: sympy.Expr, x: sympy.Symbol, value: Tensor) -> Tensor:
    """Evaluate on a tensor. sympy's own torch printer puts constants on the CPU."""

    def walk(node: sympy.Basic) -> Tensor:
        if node == x:
            return value
        if node.is_number:
            return value.new_full((), float(node))
        if node is sympy.true:
            return value.new_full((), True, dtype=torch.bool)
        if isinstance(node, sympy.Piecewise):
            result = value.new_full((), torch.nan)
            for piece, condition in reversed(node.args):
                # A piece sees a detached input where it is not in force, so its NaN stays there.
                holds = walk(condition)
                guarded = torch.where(holds, value, value.detach())
                result = torch.where(holds, _to_torch(piece, x, guarded), result)
            return result
        name = type(node).__name__
        if name not in _OPERATIONS:
            raise ValueError(f"Φ uses {name}; the functions known are {', '.join(_OPERATIONS)}")
        first, *others = map(walk, node.args)
        if not others:
            return _OPERATIONS[name](first)
        for other in others:
            first = _OPERATIONS[name](first, other)
        return first

    return walk(expression)


def _growth(node: sympy.Expr) -> tuple[sympy.Expr, sympy.Expr]:
    """(c, rest) with node = exp(c x) · rest for u = exp(x) − 1, where rest does not overflow."""
    zero = sympy.S.Zero
    if node == U:
        return sympy.S.One, -expm1(-_X)
    if not node.has(U):
        return zero, node
    rates, rests = zip(*map(_growth, node.args), strict=True)
    if isinstance(node, sympy.Mul):
        return sum(rates), sympy.Mul(*rests)
    if isinstance(node, sympy.Pow) and node.exp.is_number:
        return rates[0] * node.exp, rests[0] ** node.exp
    if isinstance(node, sympy.log):
        return zero, rates[0] * _X + sympy.log(rests[0])
    parts = list(zip(rates, rests, strict=True))
    if isinstance(node, sympy.Add | sympy.Max):
        top = max(rates)
        return top, node.func(*(sympy.exp((c - top) * _X) * x for c, x in parts))
    # Any other function, such as Min or tanh, gets a large argument in place of an infinite one.
    return zero, node.func(*(sympy.exp(sympy.Min(c * _X, 80)) * x for c, x in parts))


def _of_surprise(phi: sympy.Expr) -> sympy.Expr:
    """Φ(exp(x) − 1): as it stands for a small x, and with its growth factored out for a large."""
    if isinstance(phi, sympy.Piecewise):
        pieces = [(_of_surprise(piece), when.subs(U, expm1(_X))) for piece, when in phi.args]
        return sympy.Piecewise(*pieces, evaluate=False)
    rate, rest = _growth(phi)
    pieces = [(phi.subs(U, expm1(_X)), _X < 1), (sympy.exp(rate * _X) * rest, True)]
    return sympy.Piecewise(*pieces, evaluate=False)


@lru_cache(maxsize=256)
def _expression(phi: sympy.Expr, constrained: bool, values: tuple) -> sympy.Expr:
    phi = phi.subs({sympy.Symbol(name, real=True): sympy.Rational(str(x)) for name, x in values})
    return phi.subs(U, -_X) if constrained else _of_surprise(sympy.piecewise_fold(phi))


@dataclass(frozen=True)
class _Term:
    """Φ as the `term` of a loss. Unlike a closure, it can be pickled."""

    phi: sympy.Expr
    constrained: bool

    def __call__(self, x: Tensor, **params: float) -> Tensor:
        if not self.constrained:  # a sure and right row gets no gradient, even from √u
            x = torch.where(x > 0, x, x.detach())
        return _to_torch(_expression(self.phi, self.constrained, tuple(params.items())), _X, x)


_OPERATIONS: dict[str, Callable[..., Tensor]] = {
    name: getattr(torch, name.lower())
    for name in "Add Mul Pow Abs exp expm1 log log1p sinh cosh tanh atan asinh erf erfc".split()  # noqa: SIM905
} | {
    "Max": torch.maximum,
    "Min": torch.minimum,
    "And": torch.logical_and,
    "Or": torch.logical_or,
    "LessThan": torch.le,
    "StrictLessThan": torch.lt,
    "GreaterThan": torch.ge,
    "StrictGreaterThan": torch.gt,
}


def _variable(phi: sympy.Expr, family: str, params: dict[str, float]) -> sympy.Symbol:
    """The symbol that Φ is a function of."""
    free = {symbol for symbol in phi.free_symbols if symbol.name not in params}
    free = free if len(free) == 1 else {symbol for symbol in free if symbol.name == "u"}
    if len(free) != 1:
        raise ValueError(
            "Φ must have exactly one symbol besides its parameters: call that one u, or give each "
            "parameter a value, as in custom_loss(phi, family, beta=0.5)"
        )
    (u,) = free
    if u.is_integer or u.is_nonpositive or (u.is_nonnegative and family == "constrained"):
        raise ValueError(
            f"the symbol {u} is declared with a sign or as an integer, so sympy may have dropped "
            f"a part of Φ that the family {family!r} needs: use Symbol({u.name!r}, real=True)"
        )
    return u


def custom_loss(phi: sympy.Expr, family: str, name: str = "custom", **params: float) -> Loss:
    """A loss from Φ, a sympy expression. Pass it wherever a loss name goes.

    Args:
        phi: Φ(u). Further symbols are parameters, and get sliders in the panels.
        family: "comp_sum" for Φ(Σ_{j ≠ y} exp(h_j − h_y)), where Φ must not decrease on u ≥ 0,
            or "constrained" for Σ_{j ≠ y} Φ(−h_j), where it must not increase on all u.
        name: its name in tables and figures.
        **params: the parameters' values, which are 0.5 unless they are given.

    >>> u, beta = sympy.symbols("u beta")
    >>> custom_loss(sympy.log(1 + sympy.exp(-beta * u)), "constrained", beta=2).params
    {'beta': 2.0}
    """
    check.choice(family, "family", ("comp_sum", "constrained"))
    if not isinstance(phi, sympy.Expr):
        raise TypeError(f"Φ must be a sympy expression, not {type(phi).__name__}")
    if name in LOSSES:
        raise ValueError(f"the name {name!r} belongs to one of the paper's losses")
    u = _variable(phi, family, params)
    symbols = sorted(phi.free_symbols - {u}, key=str)
    if unknown := set(params) - set(map(str, symbols)):
        raise TypeError(f"Φ has no parameter {min(unknown)!r}")
    if taken := {"k", "n"} & set(map(str, symbols)):
        raise ValueError(f"a parameter cannot be called {min(taken)}: rename it")
    values = {x.name: check.number(params.get(x.name, 0.5), x.name, -math.inf) for x in symbols}
    declared = tuple(own_parameter(*item) for item in values.items())
    renamed = {x: each.symbol for x, each in zip(symbols, declared, strict=True)}
    phi = phi.xreplace(renamed | {u: U})
    loss = Loss(name, name, family, phi, _Term(phi, family == "constrained"), declared)
    grid = torch.linspace(-20 if loss.constrained else 0, 20, 4001, dtype=torch.float64)
    terms = loss.term(grid, **loss.params)
    if terms.isnan().any() or terms.min() < -1e-12 * terms.nan_to_num(posinf=0).abs().median():
        raise ValueError("Φ must be defined and at least 0 on its whole domain")
    if (terms.diff() < -1e-12 * terms[1:].abs()).any() or terms[0] == terms[-1]:
        direction = "decrease" if loss.constrained else "increase"
        raise ValueError(f"in the family {family!r}, Φ must {direction}, and never turn back")
    return loss
