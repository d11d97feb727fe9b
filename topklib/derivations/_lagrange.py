"""The best risk of a smooth loss, for any number of labels, from its Lagrange conditions."""

from functools import cache
from typing import NamedTuple

import numpy as np
import sympy

from topklib import theory
from topklib.derivations import _symbols as sym
from topklib.derivations._algebra import solve_power, unclipped, with_r
from topklib.derivations._steps import Derivation, Step, require, tex
from topklib.losses import LOSSES

w, multiplier = sympy.symbols("w_j lambda", positive=True)
N = sympy.Symbol("N", positive=True)


class BestRisk(NamedTuple):
    """The best risk is `outer`, a function of N = Σ_j `inner`(w_j)."""

    inner: sympy.Expr
    outer: sympy.Expr
    steps: tuple[Step, ...]


def _parts(expression: sympy.Expr) -> dict[sympy.Expr, sympy.Expr]:
    """The factor that goes with each function of w_j."""
    found: dict[sympy.Expr, sympy.Expr] = {}
    for each in sympy.Add.make_args(sympy.expand(sympy.powdenest(expression), power_exp=False)):
        factor, function = with_r(each).as_independent(w, as_Add=False)
        found[function] = found.get(function, 0) + factor
    return found


@cache
def best_risk(name: str) -> BestRisk:
    loss = LOSSES[name]
    x = sympy.Symbol("h_j", real=True) if loss.constrained else sympy.Symbol("s_j", positive=True)
    term = unclipped(sym.term(loss, x))
    if not term.diff(x).has(x):
        raise ValueError(f"the {loss.title} loss is piecewise linear: its best risk is at a corner")
    if loss.constrained:
        position = sympy.expand(sympy.solve(w * term.diff(x) - multiplier, x)[0])
    else:
        position = solve_power(-w * term.diff(x), multiplier, x)
    in_constraint, in_risk = _parts(position), _parts(w * term.subs(x, position))
    # The sum of 1 is n, and a distribution sums to 1. One other sum is left in the risk.
    known = {sympy.S.One: sym.n} | ({} if loss.constrained else {w: sympy.S.One})
    (inner,) = (set(in_constraint) | set(in_risk)) - set(known)
    constraint, risk = (
        sympy.Add(*(factor * known.get(function, N) for function, factor in parts.items()))
        for parts in (in_constraint, in_risk)
    )
    (solved,) = sympy.solve(constraint - (0 if loss.constrained else 1), multiplier)
    outer = sympy.factor_terms(with_r(sympy.powdenest(risk.subs(multiplier, solved))))
    summed = f"They sum to {int(not loss.constrained)}. Put $N = \\sum_j {tex(inner)}$."
    steps = (
        Step("All weighted slopes have the same size $\\lambda$.", f"{x} =", position),
        Step(summed, r"\lambda =", solved),
        Step("The best risk.", "R(w) =", outer),
    )
    return BestRisk(inner, outer, steps)


def best_risk_proof(loss: str, **params: float) -> Derivation:
    """Derive the best risk of one of the five smooth losses, and check it against `best_risk`.

    >>> best_risk_proof("squared_hinge")
    Best risk, squared hinge: n**2/N
    """
    chosen = sym.paper_loss(loss, **params)
    inner, outer, steps = best_risk(loss)
    p = np.random.default_rng(0).dirichlet(np.ones(5), 50)
    sums = sympy.lambdify(w, inner.subs(sym.constants(chosen)))(1 - p if chosen.constrained else p)
    derived = sympy.lambdify(N, outer.subs(sym.constants(chosen) | {sym.n: 5}))(sums.sum(1))
    require(np.allclose(derived, theory.best_risk(p, chosen)), f"{outer} is the best risk")
    return Derivation(f"Best risk, {chosen.title}", outer, steps)
