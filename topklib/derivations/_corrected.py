"""The bounds that are true for 2 ≤ k < n, by the arguments of docs/proofs.md.

Each argument gives its steps and its result. The tests check the steps in prose on numbers.
"""

from functools import cache, partial

import sympy

from topklib import theory
from topklib.derivations import _symbols as sym
from topklib.derivations._algebra import taylor, with_r
from topklib.derivations._exact import SIZES, dead_zone
from topklib.derivations._lagrange import N, best_risk, best_risk_proof, w
from topklib.derivations._pair import gap
from topklib.derivations._paper import worst_weights
from topklib.derivations._steps import AT_LEAST, Argument, Derivation, Step, require_equal, tex
from topklib.derivations._symbols import k, kappa, n, t
from topklib.losses import LOSSES, Loss

ell, mu, u, d, rest = sympy.symbols("ell mu u d rest", positive=True)
mean = sympy.Symbol("wbar", positive=True)


@cache
def _logistic() -> Argument:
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
def _sum_exp() -> Argument:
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
def _averaging(name: str, steep: bool) -> Argument:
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


def _argument(loss: Loss) -> Argument:
    if loss.name in ("mae", "hinge", "rho_margin"):
        return dead_zone(loss)
    best_risk_proof(loss.name, **loss.params)
    if loss.name in ("logistic", "sum_exp"):
        return _logistic() if loss.name == "logistic" else _sum_exp()
    return _averaging(loss.name, loss.params.get("alpha", 0) >= 0.5)


def corrected_proof(loss: str, **params: float) -> Derivation:
    """Derive the bound that is true for 2 ≤ k < n, and check that it is `psi`.

    >>> corrected_proof("rho_margin").result
    Max(0, -kappaprime + t*(kappaprime + 1))/kappa
    """
    chosen = sym.paper_loss(loss, **params)
    steps, result = _argument(chosen)
    for sizes in SIZES:
        library = partial(theory.psi, loss=chosen, k=sizes[k], n=sizes[n])
        require_equal(result, library, chosen, sizes)
    if loss != "gce":  # at k = 1 the paper's chain is sound, and GCE alone has a better bound
        sound = worst_weights(loss).right.subs(gap, t)
        require_equal(sound, partial(theory.psi, loss=chosen, k=1, n=3), chosen, {n: 3})
    return Derivation(f"2 ≤ k < n, {chosen.title}", result, steps)
