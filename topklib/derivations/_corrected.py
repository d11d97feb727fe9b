"""The bounds that are true for 2 ≤ k < n, by the arguments of docs/proofs.md.

Each argument gives its steps and its result. The tests check the steps in prose on numbers.
"""

from functools import cache, partial

import numpy as np
import sympy

from topklib import theory
from topklib.derivations import _symbols as sym
from topklib.derivations._algebra import taylor, with_r
from topklib.derivations._lagrange import N, best_risk, best_risk_proof, w
from topklib.derivations._pair import gap
from topklib.derivations._paper import worst_weights
from topklib.derivations._steps import AT_LEAST, Derivation, Step, require, require_equal, tex
from topklib.derivations._symbols import k, kappa, n, t
from topklib.losses import LOSSES, Loss

ell, mu, u, d, delta, rest = sympy.symbols("ell mu u d delta rest", positive=True)
mean = sympy.Symbol("wbar", positive=True)

_Argument = tuple[tuple[Step, ...], sympy.Expr]


@cache
def _logistic() -> _Argument:
    section = "logistic-loss-theorem-5"
    moment = (kappa * u + kappa / u + k - kappa) / (k + kappa)
    bound = t * sympy.log(u) - sympy.log(moment)
    (best,) = (x for x in sympy.solve(bound.diff(u), u) if x.subs({t: 0.5, k: 2, kappa: 1}) > 1)
    result, usual = bound.subs(u, best), worst_weights("logistic").right.subs(gap, t)
    require_equal(result, partial(usual.subs, t), LOSSES["logistic"], {k: 3, kappa: 3})
    gives = "The best $u$ gives $\\varepsilon \\ge t \\ln u - \\ln M(u) = \\psi_\\beta(t)$."
    steps = (
        Step("At worst, $s$ is uniform on $k + \\kappa$ labels.", "M(u) =", moment, section),
        Step(gives, "u =", sympy.factor_terms(best)),
        Step("For $n \\ge 2k$, where $\\kappa = k$.", AT_LEAST, usual),
    )
    return steps, result


@cache
def _sum_exp() -> _Argument:
    section = "sum-exponential-loss-theorem-6"
    s = 1 / (2 * k)
    q = sum(sympy.cancel(k * s / (1 + (mu + sign * ell) * s)) for sign in (1, -1))
    (least,) = (x for x in sympy.solve(q - 1, mu) if x.subs({k: 1, ell: 1}) > 0)
    # With u = t / √(1 − t²), sympy knows the sign of every root.
    bound = ell * u / sympy.sqrt(1 + u**2) - least
    (best,) = sympy.solve(bound.diff(ell), ell)
    back = [(1 + u**2, 1 / rest**2), (u, t / rest), (rest, sympy.sqrt(1 - t**2))]
    result = sympy.factor(sympy.simplify(bound.subs(ell, best)).subs(back[:1])).subs(back[1:])
    steps = (
        Step("At worst, $s$ is uniform on $2k$ labels.", "Q =", q, section),
        Step("The least $\\mu$ with $Q \\le 1$.", r"\mu =", least),
        Step("The $\\ell$ that makes $\\ell t - \\mu$ largest.", r"\ell =", best.subs(back)),
        Step("Put both in.", AT_LEAST, result),
    )
    return steps, result


@cache
def _averaging(name: str, steep: bool) -> _Argument:
    """Compare the best risk with that of the distribution whose swapped pairs are averaged."""
    section = "gce-constrained-exponential-and-squared-hinge-theorems-8-13-and-14"
    inner, outer, lagrange = best_risk(name)
    # How far N can go, and the mean weight at which the pairs change it least.
    extreme, worst = {
        "gce": (sympy.S.One, d if steep else 1 / (2 * kappa)),
        "constrained_exp": (sympy.log(t / 4), sympy.S.One),
        "squared_hinge": (n + 2 + 1 / t, sympy.S.One),
    }[name]
    change = inner.subs(w, mean + d) + inner.subs(w, mean - d) - 2 * inner.subs(w, mean)
    slope = outer.diff(N).subs(sym.alpha, 1 - 1 / sym.r).subs(N, extreme)
    slope = sympy.factor_terms(sympy.together(sympy.powdenest(slope)))
    least = (change if steep else taylor(change, d)).subs(mean, worst)
    result = -slope * kappa * least.subs(d, t / (2 * kappa))
    if name == "gce":
        result = with_r(sympy.factor_terms(sympy.expand_power_base(result)))
    kept = "" if steep else " Keep the first term in $d$."
    pairs = "At worst, $\\kappa$ pairs have $d = t/(2\\kappa)$."
    steps = (
        Step("Splitting $\\bar w$ into $\\bar w \\pm d$ adds $D$ to $N$.", "D =", change),
        Step(f"At worst, $N = {tex(extreme)}$.", "R' =", slope, section),
        Step(f"At worst, $\\bar w = {tex(worst)}$.{kept}", "D_0 =", least, section),
        Step(pairs, r"\varepsilon \ge -\kappa R' D_0 =", result, section),
    )
    return lagrange + steps, result


def _active_piece(part: sympy.Expr) -> sympy.Expr:
    """For δ < 1/2 every score stays on one piece of the loss."""
    return next(x for x in part.args if (x - part).subs(delta, sympy.Rational(1, 4)) == 0)


def _not_calibrated(loss: Loss) -> _Argument:
    """Scores with the top-2 regret t at p = (1 − t, t, 0), whose ε is as small as we like."""
    section = "mae-hinge-and-ρ-margin-theorems-7-18-and-19"
    if loss.constrained:
        name, weights, unit = "h", (t, 1 - t, 1), sym.rho if loss.params else 1
        x = sympy.Tuple(unit * (2 - 3 * delta), unit * (delta - 1), unit * (2 * delta - 1))
    else:
        name, weights = "s", (1 - t, t, 0)
        x = sympy.Tuple(1 - 3 * delta, delta, 2 * delta)
    risk = sympy.Add(*(weights[j] * sym.term(loss, x[j]) for j in range(3)))
    risk = risk.replace(lambda part: isinstance(part, sympy.Max | sympy.Min), _active_piece)
    best = sympy.expand(risk.subs(delta, 0))
    scores = np.array(x.subs(sym.constants(loss) | {delta: 0.01}), dtype=float)
    for point in (0.01, 0.3):
        p = [1 - point, point, 0]
        gap_to_best = abs(best.subs(t, point) - theory.best_risk(p, loss))
        require(gap_to_best < 1e-12, f"{best} is the best risk")
        require(theory.topk_regret(p, scores, 2) == point, "the regret is t")
    eps = sympy.factor(risk - best)
    steps = (
        Step("The last two are in the wrong order.", f"{name} =", x, section),
        Step("The best risk is at $\\delta = 0$.", "R =", best, section),
        Step("What these scores lose.", r"\varepsilon =", eps),
        Step("Let $\\delta \\to 0$.", r"\inf \varepsilon =", sympy.limit(eps, delta, 0)),
    )
    return steps, steps[-1].right


def _argument(loss: Loss) -> _Argument:
    if loss.name in ("mae", "hinge", "rho_margin"):
        return _not_calibrated(loss)
    best_risk_proof(loss.name, **loss.params)
    if loss.name in ("logistic", "sum_exp"):
        return _logistic() if loss.name == "logistic" else _sum_exp()
    return _averaging(loss.name, loss.params.get("alpha", 0) >= 0.5)


def corrected_proof(loss: str, **params: float) -> Derivation:
    """Derive the bound that is true for 2 ≤ k < n, and check that it is `psi`.

    >>> corrected_proof("hinge").result
    0
    """
    chosen = sym.paper_loss(loss, **params)
    steps, result = _argument(chosen)
    for size, labels in ((2, 3), (2, 5), (3, 7), (5, 7)):
        sizes = {k: size, n: labels, kappa: min(size, labels - size)}
        require_equal(result, partial(theory.psi, loss=chosen, k=size, n=labels), chosen, sizes)
    if loss != "gce":  # at k = 1 the paper's chain is sound, and GCE alone has a better bound
        sound = worst_weights(loss).right.subs(gap, t)
        require_equal(sound, partial(theory.psi, loss=chosen, k=1, n=3), chosen, {n: 3})
    return Derivation(f"2 ≤ k < n, {chosen.title}", result, steps)
