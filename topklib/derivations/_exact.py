"""The exact curves that have closed forms, from the risks at the inputs that are worst."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import sympy

from topklib import theory
from topklib.derivations import _symbols as sym
from topklib.derivations._pair import ONE_CHOICE, S, gap, pair
from topklib.derivations._steps import AT_LEAST, Argument, Derivation, Step, require, require_equal
from topklib.derivations._symbols import k, kappa, m, n, t
from topklib.losses import Loss

N, y, ell, mu = sympy.symbols("N y ell mu", positive=True)
swaps = sympy.Symbol("kappaprime", positive=True)
SIZES = [
    {k: size, n: labels, kappa: min(size, labels - size), swaps: min(size - 1, labels - size)}
    for size, labels in ((2, 3), (2, 5), (3, 7), (5, 7))
]
_LINEAR = "the-piecewise-linear-losses-theorems-7-18-and-19"
_EQUALS = r"\varepsilon ="

_Group = tuple[Any, Any]
"""A number of labels, and the probability of each."""


def _risk(loss: Loss, scored: list[_Group], others: list[_Group]) -> sympy.Expr:
    """The risk of a piecewise linear loss, if the `scored` labels share all the score equally."""
    size = sympy.Add(*(count for count, _ in scored))
    never = n - size - sum(count for count, _ in others), 0
    risk = sympy.S.Zero
    for groups, share in ((scored, 1 / size), ([*others, never], sympy.S.Zero)):
        unit = sym.rho if loss.params else 1
        term = sym.term(loss, unit * (n * share - 1) if loss.constrained else share)
        term = sympy.sympify(term).replace(sympy.Min, lambda *pieces: sympy.S.One)  # as n ≥ 1
        risk += term * sum(count * (1 - p if loss.constrained else p) for count, p in groups)
    return risk


def _regret(loss: Loss, scored: list[_Group], others: list[_Group], likeliest: Any) -> sympy.Expr:
    """That risk less the best one, which has all the score on a label of p = `likeliest`."""
    best = _risk(loss, [(1, likeliest)], [(1, 1 - likeliest)])
    at = {t: 0.9, k: 2, kappa: 2, swaps: 1, N: 4, n: 5}
    top = float(likeliest.subs(at))
    stated = theory.best_risk([top] + [(1 - top) / 4] * 4, loss)
    require(abs(best.subs(at) - stated) < 1e-12, f"{best} is the best risk")
    return sympy.collect(sympy.factor(_risk(loss, scored, others) - best), t)


def _one_hot(loss: Loss) -> Step:
    eps = _regret(loss, [(1, 1 - t)], [(swaps, t / swaps)], t / swaps)
    reason = "One label has $1 - t$ and all the score, and $\\kappa'$ missed ones share $t$."
    return Step(reason, "H =", eps)


def _even_tie(loss: Loss) -> Step:
    level = (1 + t) / N
    eps = _regret(loss, [(N - kappa, level), (kappa, level - t / kappa)], [], level)
    reason = "$N$ labels tie, and are equally likely but for $\\kappa$ intruders."
    return Step(reason, "F_1 =", eps)


def _empty_intruders(loss: Loss) -> Step:
    tie = [(kappa, t / kappa), (kappa, 0), (N - 2 * kappa, (1 - t) / (N - 2 * kappa))]
    reason = "Or the intruders have 0, and the $\\kappa$ missed labels share $t$."
    return Step(reason, "F_2 =", _regret(loss, tie, [], t / kappa))


def _all_missed(loss: Loss) -> Step:
    each = (1 + t) / (2 * k)
    reason = "For $n \\ge 2k$: an intruder has $(1 - t)/2$ and all the score, and $k$ are missed."
    return Step(reason, "G =", _regret(loss, [(1, (1 - t) / 2)], [(k, each)], each))


def dead_zone(loss: Loss) -> Argument:
    """The line from the largest t that costs nothing to the least ε at t = 1."""
    one_hot = _one_hot(loss)
    (free,) = sympy.solve(one_hot.right, t)
    if loss.name == "rho_margin":
        scores, top = (
            "one of $T$ has all the score",
            _regret(loss, [(1, 0)], [(kappa, 1 / kappa)], 1 / kappa),
        )
    else:
        scores, top = "they tie with $T$", _empty_intruders(loss).right.subs({t: 1, N: k + kappa})
    line = sympy.factor(top) * sympy.Max(0, sympy.collect(sympy.cancel((t - free) / (1 - free)), t))
    steps = (
        one_hot,
        Step("Up to this $t$ those scores are the best ones.", "t_0 =", free),
        Step(
            f"At $t = 1$, $\\kappa$ missed labels have all the mass, and {scores}.",
            _EQUALS,
            sympy.factor(top),
        ),
        Step(
            "Mixing the two inputs gives a line, and nothing lies below it.",
            AT_LEAST,
            line,
            _LINEAR,
        ),
    )
    return steps, line


def _linear_curve(loss: Loss) -> tuple[tuple[Step, ...], Callable[[dict], Any]]:
    """The steps, and the value of their result at given numbers."""
    h, g, f_1, f_2 = sympy.symbols("H G F_1 F_2")
    if loss.name == "rho_margin":
        inputs, left = {h: _one_hot(loss), g: _all_missed(loss)}, _EQUALS
        least = sympy.Max(0, sympy.Min(h, g))
    else:
        inputs = {h: _one_hot(loss), f_1: _even_tie(loss), f_2: _empty_intruders(loss)}
        left = _EQUALS + r" \min_{k + \kappa \le N \le n}"
        least = sympy.Min(sympy.Max(0, h), sympy.Max(f_1, f_2))

    def value(at: dict) -> Any:
        known = {name: step.right.subs(at) for name, step in inputs.items()}
        if at[n] < 2 * at[k]:
            known[g] = sympy.oo
        sizes = range(at[k] + at[kappa], at[n] + 1)
        return min(least.xreplace({x: known[x].subs(N, size) for x in known}) for size in sizes)

    return (*inputs.values(), Step("No input costs less.", left, least, _LINEAR)), value


def _sum_exp_curve() -> tuple[tuple[Step, ...], Callable[[dict], Any]]:
    groups = (kappa, mu - ell), (kappa, mu + ell), (k - kappa, mu)
    q = sympy.Add(*(count / (k + kappa + z) for count, z in groups))
    offset = 2 * kappa * y**2 / (1 - y**2)
    roots = sympy.solve(q.subs(mu, offset) - 1, ell)
    (root,) = (x for x in roots if x.subs({k: 2, kappa: 1, y: 0.5}) > 0)
    slope = sympy.collect(sympy.expand(root), [k, kappa], sympy.factor)
    section = "sum-exponential-loss-theorem-6"
    steps = (
        Step("At worst, $s$ is uniform on $k + \\kappa$ labels.", "Q =", q, section),
        Step("Name each $\\mu$ by a number $0 \\le y < 1$.", r"\mu =", offset),
        Step("The $\\ell$ that makes $Q = 1$.", r"\ell =", slope),
        Step(
            "The curve is the largest of the lines $\\ell t - \\mu$.",
            _EQUALS + r" \sup_y",
            slope * t - offset,
        ),
    )

    def value(at: dict) -> Any:
        return sympy.lambdify(y, steps[-1].right.subs(at))(np.linspace(0, 0.99, 100_000)).max()

    return steps, value


def curve_proof(loss: str, **params: float) -> Derivation:
    """Derive the least ε at one input for 2 ≤ k < n, and check that it is `calibration_curve`.

    It is for the sum-exponential loss, MAE, hinge and ρ-margin. For the logistic loss, the result
    of `corrected_proof` is exact already. The other three have no closed form.

    >>> curve_proof("mae").steps[1].right
    t/N
    """
    chosen = sym.paper_loss(loss, **params)
    if loss not in ("sum_exp", "mae", "hinge", "rho_margin"):
        raise ValueError(f"the {chosen.title} loss has no derivation but that of corrected_proof")
    steps, value = _sum_exp_curve() if loss == "sum_exp" else _linear_curve(chosen)
    for sizes in SIZES:
        curve = theory.calibration_curve(chosen, sizes[k], sizes[n], [0.3, 0.6, 0.7, 0.8, 0.95])
        derived = [float(value(sizes | {t: point})) for point in curve.t]
        require(np.allclose(derived, curve.eps, 1e-7, 1e-12), f"{derived} is the library's curve")
    return Derivation(f"The exact curve, {chosen.title}", steps[-1].right, steps)


_OTHER_WEIGHT = {
    "logistic": 1 - t / 2,
    "sum_exp": sympy.S.Zero,
    "mae": sympy.S.One,
    "gce": ((1 + (1 - t) ** sym.r) / 2) ** (1 / sym.r),
    "constrained_exp": sympy.sqrt(1 - t),
    "squared_hinge": 2 * (1 - t) / (2 - t),
}
"""At the worst costs, the weight of each option that is not one of the pair."""


def _reached(loss: Loss, other: sympy.Expr, options: int, at: float) -> float:
    """The ε of equal scores, where the last option wins the tie and has the regret `at`."""
    weight = float(other.subs(sym.constants(loss) | {t: at}))
    costs = np.full(options, weight if loss.constrained else 1 - weight)
    costs[[0, -1]] = (1 - at, 1) if loss.constrained and weight else (0, at)
    scores = np.zeros(options)
    if loss.name == "sum_exp":
        scores[1:-1] = -np.inf
    require(np.isclose(theory.selector_regret(costs, scores), at), "the regret is t")
    return theory.cost_sensitive_regret(costs, scores, loss)


def exact_selector(loss: Loss) -> Argument:
    """The gain of the pair at the largest sum of its weights, and costs that reach it."""
    gain = pair(loss.name).gain.subs({gap: t, n: m})
    result = gain.subs(S, 2 - t).replace(sympy.Pow, lambda x, e: sympy.factor(x) ** e)
    result = result.replace(sympy.log, lambda x: sympy.log(sympy.factor(x)))
    other = _OTHER_WEIGHT.get(loss.name, sympy.S.Zero)
    for options in (2, 5):
        library = partial(theory.selector_psi, loss=loss, m=options, exact=True)
        require_equal(result, library, loss, {m: options})
        require(np.isclose(_reached(loss, other, options, 0.3), library(0.3)), "it is reached")
    steps = (
        Step("The gain of the pair, as for $k = 1$.", AT_LEAST, gain, ONE_CHOICE),
        Step("It does not rise with $S$, and $S \\le 2 - t$.", AT_LEAST, result, ONE_CHOICE),
        Step("It is reached, with this weight on the other options.", "w =", other, ONE_CHOICE),
    )
    return steps, result
