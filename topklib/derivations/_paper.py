"""The paper's proofs, in symbols and at a given input."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import mpmath
import numpy as np
import sympy

from topklib import _checks as check
from topklib import theory
from topklib._checks import Array
from topklib.derivations import _symbols as sym
from topklib.derivations._algebra import taylor
from topklib.derivations._pair import ONE_CHOICE, S, gap, h_a, h_b, pair, s_a, s_b, w_a, w_b
from topklib.derivations._steps import (
    AT_LEAST,
    Derivation,
    Step,
    constants,
    examples,
    require,
    require_descending,
    require_equal,
)
from topklib.losses import LOSSES, Loss

THEOREMS = dict(zip(LOSSES, (5, 6, 7, 8, 13, 14, 18, 19)))
_DIGITS = 120


def _without_later_terms(gain: sympy.Expr) -> sympy.Expr:
    """The Taylor polynomial in Δ. It is a lower bound, since the fourth derivative is ≥ 0."""
    rest, c = sympy.symbols("rest c", positive=True)
    fourth = gain.diff(gap, 4).subs({S: gap + rest, sym.alpha: c / (1 + c)})
    require(
        sympy.factor(fourth, deep=True).is_nonnegative,
        f"the fourth derivative of {gain} is positive",
    )
    return taylor(gain, gap)


@cache
def worst_weights(name: str) -> Step:
    """The bound of one pair, in terms of Δ alone."""
    if not pair(name).gain.has(S):
        return Step("Only the gap $\\Delta$ is left in it.", AT_LEAST, pair(name).gain)
    if not LOSSES[name].constrained:
        reason = "It is least at $w_a + w_b = 1$."
        return Step(reason, AT_LEAST, pair(name).gain.subs(S, 1), ONE_CHOICE)
    reason = "Keep the first term in $\\Delta$; $w_a + w_b \\le 2$."
    return Step(reason, AT_LEAST, _without_later_terms(pair(name).gain).subs(S, 2))


def _last_steps(name: str) -> list[Step]:
    steps = [worst_weights(name)]
    if name == "squared_hinge":
        weaker = worst_weights("constrained_exp").right
        require(steps[0].right / weaker >= 1, "the constant of Theorem 13 is the weaker one")
        steps.append(Step("The paper settles for the constant of Theorem 13.", AT_LEAST, weaker))
    return steps


def _holder() -> sympy.Expr:
    """What Hölder's inequality leaves of GCE's gain."""
    mean = ((1 + gap / S) ** (1 + sym.alpha) + (1 - gap / S) ** (1 + sym.alpha)) / 2
    return S * (mean - 1) / (sym.alpha * sym.n**sym.alpha)


@cache
def _selector_steps(name: str) -> tuple[Step, ...]:
    gain = pair(name).gain
    steps = [Step("The gain of the pair, as for $k = 1$.", AT_LEAST, gain, ONE_CHOICE)]
    if name == "gce":
        gain = _holder()
        steps.append(Step("Hölder's inequality.", AT_LEAST, gain, ONE_CHOICE))
    if (first := _without_later_terms(gain)) != gain:
        steps.append(Step("Taylor: the fourth derivative is positive.", AT_LEAST, first))
    if first.has(S):
        steps.append(Step("Costs in $[0, 1]$ have $S \\le 2$.", AT_LEAST, first.subs(S, 2)))
    return tuple(steps)


@cache
def _numeric(lines: tuple[sympy.Expr, ...]) -> Callable[..., list[Any]]:
    arguments = (w_a, w_b, S, gap, s_a, s_b, h_a, h_b, sym.n, sym.alpha, sym.r, sym.rho)
    return sympy.lambdify(arguments, list(lines), "mpmath")


def _evaluate(
    lines: Sequence[sympy.Expr], loss: Loss, w: Sequence[Any], scores: Array, a: int, b: int
) -> list[Any]:
    """The lines for the labels a and b. A weight of 0 is read as a limit."""
    h = [mpmath.mpf(float(each)) for each in scores]
    mean, total = mpmath.fsum(h) / len(h), mpmath.fsum(map(mpmath.exp, h))
    first, second = (max(mpmath.mpf(w[j]), mpmath.ldexp(1, -(10**9))) for j in (a, b))
    apart = abs(first - second) * (1 - mpmath.mpf(10) ** -100)
    return _numeric(tuple(lines))(
        *(first, second, first + second, apart),
        *(mpmath.exp(h[a]) / total, mpmath.exp(h[b]) / total, h[a] - mean, h[b] - mean),
        *(mpmath.mpf(len(h)), *(mpmath.mpf(x.p) / x.q for x in constants(loss).values())),
    )


@dataclass(frozen=True)
class ProofTrace:
    """The paper's chain of lower bounds at one input.

    `values[i]` has ε and the four lines for the i-th predicted label, counted from 1. A place whose
    label is at least as likely as it should be needs no proof, and is left out. `failure` is the
    first (line, place) that exceeds the line before it. `printed` is the theorem's bound on ε.
    """

    values: dict[int, tuple[float, ...]]
    failure: tuple[int, int] | None
    t: float
    eps: float
    printed: float
    theorem_holds: bool


def trace_proof(p: Array, scores: Array, loss: str, k: int = 2, **params: float) -> ProofTrace:
    """Each line of the paper's proof at one distribution `p` and one vector of finite scores.

    >>> trace_proof([0.5, 0.4, 0.1], [10, 0, 1], "mae", k=2).failure
    (3, 2)
    """
    chosen, t = sym.paper_loss(loss, **params), theory.topk_regret(p, scores, k)
    p, scores = (check.to_numpy(each).astype(float) for each in (p, scores))
    if p.ndim != 1 or scores.ndim != 1 or not np.isfinite(scores).all():
        raise ValueError("a proof is traced at one input: give one p, and one row of finite scores")
    lines = (*pair(loss).lines, _last_steps(loss)[-1].right)
    likeliest, predicted = (np.argsort(x, kind="stable")[::-1][:k] for x in (p, scores))
    with mpmath.workdps(_DIGITS):
        exact = np.array([mpmath.mpf(each) for each in p]) / mpmath.fsum(p)
        eps = theory.surrogate_regret(exact, scores, chosen)
        printed = theory.psi(theory.topk_regret(exact, scores, k), chosen, k, len(p), True)
        w = 1 - exact if chosen.constrained else exact
        chains = {
            place: [eps, *_evaluate(lines, chosen, w, scores, a, b)]
            for place, (a, b) in enumerate(zip(likeliest, predicted), 1)
            if p[a] > p[b]
        }

        def exceeds(value: Any, limit: Any) -> bool:
            return bool(value > limit * (1 + 1e-12) + 1e-45 + 1e-100 * eps)

        failures = [
            (line, place)
            for place, chain in chains.items()
            for line in range(1, len(chain))
            if exceeds(chain[line], chain[line - 1])
        ]
    values = {i: tuple(float(x) if x > 1e-45 else 0.0 for x in c) for i, c in chains.items()}
    first, holds = min(failures, default=None), not exceeds(printed, eps)
    return ProofTrace(values, first, float(t), float(max(eps, 0)), float(printed), holds)


def paper_proof(loss: str, **params: float) -> Derivation:
    """Derive the bound that the paper prints, and check that it is `psi(..., printed=True)`.

    The steps that rest on an assumption are checked numerically at k = 1, where it is true.

    >>> paper_proof("mae")
    Theorem 7, MAE: t/(k*n)
    """
    chosen = sym.paper_loss(loss, **params)
    numbered = [*pair(loss).steps, *_last_steps(loss)]
    steps = [x._replace(reason=f"({min(i, 4)}) {x.reason}") for i, x in enumerate(numbered, 1)]
    result = steps[-1].right.subs(gap, sym.t / sym.k)
    steps.append(Step("One of the $k$ pairs has $\\Delta \\ge t/k$.", AT_LEAST, result))
    for k, n in ((1, 2), (2, 3), (3, 7)):
        library = partial(theory.psi, loss=chosen, k=k, n=n, printed=True)
        require_equal(result, library, chosen, {sym.k: k, sym.n: n})
    for p, other in zip(*examples(4, 30)):
        trace = trace_proof(p, np.log(other), loss, 1, **params)
        require(not trace.failure, f"the proof for the {chosen.title} loss is sound at k = 1")
    return Derivation(f"Theorem {THEOREMS[loss]}, {chosen.title}", result, tuple(steps))


def selector_proof(loss: str, **params: float) -> Derivation:
    """Derive Theorem 15 or 16 for m choices, and check that the bound is `selector_psi`.

    >>> selector_proof("squared_hinge")
    Theorem 16, squared hinge: t**2/2
    """
    chosen, steps = sym.paper_loss(loss, **params), _selector_steps(loss)
    title = f"Theorem {16 if chosen.constrained else 15}, {chosen.title}"
    shown = tuple(x._replace(right=x.right.subs({gap: sym.t, sym.n: sym.m})) for x in steps)
    for m in (2, 5):
        library = partial(theory.selector_psi, loss=chosen, m=m)
        require_equal(shown[-1].right, library, chosen, {sym.m: m})
        require(library(0.5) >= library(0.5, printed=True), "the printed bound follows")
    p, other = examples(4, 40)
    costs, scores = 1 - p**0.5, np.log(other)
    regrets = theory.cost_sensitive_regret(costs, scores, chosen)
    lines, weights = [x.right for x in steps], costs if chosen.constrained else 1 - costs
    with mpmath.workdps(_DIGITS):
        rows = zip(regrets, weights, scores, costs.argmin(1), scores.argmax(1))
        require_descending(([eps, *_evaluate(lines, chosen, *row)] for eps, *row in rows), title)
    return Derivation(title, shown[-1].right, shown)
