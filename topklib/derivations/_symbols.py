"""The symbols of the derivations, and each loss as a function of one label's position."""

import sympy

from topklib import _checks as check
from topklib.losses import LOSSES, Loss, get_loss

t, k, n, m, kappa = sympy.symbols("t k n m kappa", positive=True)
alpha, rho, r = sympy.symbols("alpha rho r", positive=True)


def paper_loss(name: str, **params: float) -> Loss:
    return get_loss(check.choice(name, "loss", LOSSES), **params)


def constants(loss: Loss) -> dict[sympy.Symbol, sympy.Expr]:
    """Exact values for α, r and ρ."""
    given = {"alpha": 0, "rho": 1} | loss.params
    a, margin = (sympy.Rational(str(given[name])) for name in ("alpha", "rho"))
    return {alpha: a, r: 1 / (1 - a), rho: margin}


def term(loss: Loss, x: sympy.Expr) -> sympy.Expr:
    """What a label of weight 1 adds to the risk, at the softmax or the centred score x."""
    if loss.constrained:
        return loss.phi(-x, rho=rho)
    s = sympy.Dummy(positive=True)
    return sympy.expand_log(loss.phi(1 / s - 1, alpha=alpha)).subs(s, x)
