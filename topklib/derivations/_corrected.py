"""The bounds that are true for 2 ≤ k < n, by the arguments of docs/proofs.md."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import sympy
from scipy.special import softmax

from topklib import theory
from topklib.derivations import _symbols as sym
from topklib.derivations._algebra import taylor, with_r
from topklib.derivations._lagrange import N, best_risk, best_risk_proof, w
from topklib.derivations._pair import gap
from topklib.derivations._paper import worst_weights
from topklib.derivations._steps import (
    AT_LEAST,
    Derivation,
    Step,
    constants,
    examples,
    require,
    require_descending,
    require_equal,
    tex,
)
from topklib.derivations._symbols import k, kappa, n, t
from topklib.losses import LOSSES, Loss

_SIZES = ((2, 3), (2, 5), (3, 7), (5, 7))
ell, mu, u, d, delta, rest = sympy.symbols("ell mu u d delta rest", positive=True)
mean = sympy.Symbol("wbar", positive=True)


class _Case(NamedTuple):
    """An input with a top-k regret. The labels `a` were missed, and `b` predicted instead."""

    p: np.ndarray
    scores: np.ndarray
    a: np.ndarray
    b: np.ndarray
    t: float
    eps: float
    at: Callable[..., float]


class _Argument(NamedTuple):
    """`chain` gives the falling values that its steps in prose claim, from ε down."""

    steps: list[Step]
    result: sympy.Expr
    chain: Callable[[Loss, _Case], list[float]]


@cache
def _function(expression: sympy.Expr) -> Callable[..., float]:
    return sympy.lambdify((t, k, n, kappa, sym.alpha, sym.r, sym.rho, d, mean), expression)


def _cases(loss: Loss, size: int, labels: int) -> Iterator[_Case]:
    """Seeded inputs, whose scores are the best ones for a nearby distribution."""
    p, other = examples(labels, 40)
    scores = theory.best_scores(other, loss)
    regrets = theory.topk_regret(p, scores, size), theory.surrogate_regret(p, scores, loss)
    fixed = (size, labels, min(size, labels - size), *map(float, constants(loss).values()))

    def at(regret: float, expression: sympy.Expr, half_gap: float = 0, middle: float = 1) -> float:
        return _function(expression)(regret, *fixed, half_gap, middle)

    for row, h, regret, eps in zip(p, scores, *regrets):
        best, predicted = (np.argsort(x)[-size:] for x in (row, h))
        if regret > 0:
            a, b = np.setdiff1d(best, predicted), np.setdiff1d(predicted, best)
            yield _Case(row, h, a, b, regret, eps, partial(at, regret))


@cache
def _logistic() -> _Argument:
    section = "logistic-loss-theorem-5"
    moment = (kappa * u + kappa / u + k - kappa) / (k + kappa)
    bound = t * sympy.log(u) - sympy.log(moment)
    (best,) = (x for x in sympy.solve(bound.diff(u), u) if x.subs({t: 0.5, k: 2, kappa: 1}) > 1)
    result, usual = bound.subs(u, best), worst_weights("logistic").right.subs(gap, t)
    require_equal(result, partial(usual.subs, t), LOSSES["logistic"], {k: 3, kappa: 3})
    steps = [
        Step("At worst, $s$ is uniform on $k + \\kappa$ labels.", "M(u) =", moment, section),
        Step(
            "The best $u$ gives $\\varepsilon \\ge t \\ln u - \\ln M(u) = \\psi_\\beta(t)$.",
            "u =",
            sympy.factor_terms(best),
        ),
        Step("For $n \\ge 2k$, where $\\kappa = k$.", AT_LEAST, usual),
    ]

    def chain(loss: Loss, case: _Case) -> list[float]:
        s, tilt = softmax(case.scores), case.at(best)
        actual = 1 + (tilt - 1) * s[case.a].sum() + (1 / tilt - 1) * s[case.b].sum()
        return [case.t * np.log(tilt) - np.log(actual)]

    return _Argument(steps, result, chain)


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
    best = best.subs(back)
    steps = [
        Step("At worst, $s$ is uniform on $2k$ labels.", "Q =", q, section),
        Step("The least $\\mu$ with $Q \\le 1$.", r"\mu =", least),
        Step("The $\\ell$ that makes $\\ell t - \\mu$ largest.", r"\ell =", best),
        Step("Put both in.", AT_LEAST, result),
    ]

    def chain(loss: Loss, case: _Case) -> list[float]:
        s, slope, offset = softmax(case.scores), case.at(best), case.at(least.subs(ell, best))
        z = np.full(len(s), offset)
        z[case.a], z[case.b] = offset - slope, offset + slope
        require((s / (1 + z * s)).sum() <= 1 + 1e-12, "Q ≤ 1")
        return [slope * case.t - offset]

    return _Argument(steps, result, chain)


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
    steps = [
        *lagrange,
        Step("Splitting $\\bar w$ into $\\bar w \\pm d$ adds $D$ to $N$.", "D =", change),
        Step(f"At worst, $N = {tex(extreme)}$.", "R' =", slope, section),
        Step(f"At worst, $\\bar w = {tex(worst)}$.{kept}", "D_0 =", least, section),
        Step(
            "At worst, $\\kappa$ pairs have $d = t/(2\\kappa)$.",
            r"\varepsilon \ge -\kappa R' D_0 =",
            result,
            section,
        ),
    ]

    def chain(loss: Loss, case: _Case) -> list[float]:
        averaged, halves = case.p.copy(), (case.p[case.a] - case.p[case.b]) / 2
        averaged[case.a] = averaged[case.b] = case.p[case.b] + halves
        changes = case.at(least if loss.constrained else change, halves, averaged[case.a])
        risks = theory.best_risk(np.array([averaged, case.p]), loss)
        return [risks[0] - risks[1], -case.at(slope) * np.sum(changes)]

    return _Argument(steps, result, chain)


def _no_bound(loss: Loss) -> _Argument:
    """Scores with the top-2 regret t at p = (1 − t, t, 0), whose ε is as small as we like."""
    p = (1 - t, t, 0)
    if loss.constrained:
        unit = sym.rho if loss.params else 1
        x = [unit * each for each in (2 - 3 * delta, delta - 1, 2 * delta - 1)]
    else:
        x = [1 - 3 * delta, delta, 2 * delta]
    weights = [1 - each if loss.constrained else each for each in p]
    risk = sympy.Add(*(each * sym.term(loss, position) for each, position in zip(weights, x)))
    # For δ < 1/2 every score stays on its piece of the loss.
    risk = risk.replace(
        lambda part: isinstance(part, sympy.Max | sympy.Min),
        lambda part: next(
            a for a in part.args if (a - part).subs(delta, sympy.Rational(1, 4)) == 0
        ),
    )
    best = sympy.expand(risk.subs(delta, 0))
    for point in (0.01, 0.3):
        library = theory.best_risk([1 - point, point, 0], loss)
        require(abs(best.subs(t, point) - library) < 1e-12, f"{best} is the best risk")
        scores = np.array([float(each.subs(constants(loss) | {delta: 0.01})) for each in x])
        require(theory.topk_regret([1 - point, point, 0], scores, 2) == point, "the regret is t")
    eps = sympy.factor(risk - best)
    section = "mae-hinge-and-ρ-margin-theorems-7-18-and-19"
    steps = [
        Step(
            "The last two are in the wrong order.",
            "h =" if loss.constrained else "s =",
            sympy.Tuple(*x),
            section,
        ),
        Step("The best risk is at $\\delta = 0$.", "R =", best, section),
        Step("What these scores lose.", r"\varepsilon =", eps),
        Step("Let $\\delta \\to 0$.", r"\inf \varepsilon =", sympy.limit(eps, delta, 0)),
    ]
    return _Argument(steps, steps[-1].right, lambda loss, case: [])


def _argument(loss: Loss) -> _Argument:
    if loss.name in ("mae", "hinge", "rho_margin"):
        return _no_bound(loss)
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
    steps, result, chain = _argument(chosen)
    title = f"2 ≤ k < n, {chosen.title}"
    for size, labels in _SIZES:
        sizes = {k: size, n: labels, kappa: min(size, labels - size)}
        require_equal(result, partial(theory.psi, loss=chosen, k=size, n=labels), chosen, sizes)
        if result != 0:
            cases = _cases(chosen, size, labels)
            require_descending(([x.eps, *chain(chosen, x), x.at(result)] for x in cases), title)
    if loss != "gce":  # at k = 1 the paper's chain is sound, and GCE alone has a better bound
        sound = worst_weights(loss).right.subs(gap, t)
        require_equal(sound, partial(theory.psi, loss=chosen, k=1, n=3), chosen, {n: 3})
    return Derivation(title, result, tuple(steps))
