"""The paper's proofs, in symbols. The tests check each step that is done in prose on numbers."""

from functools import cache, partial

import sympy

from topklib import theory
from topklib.derivations import _symbols as sym
from topklib.derivations._algebra import taylor
from topklib.derivations._exact import exact_selector
from topklib.derivations._pair import ONE_CHOICE, S, gap, pair
from topklib.derivations._steps import AT_LEAST, Derivation, Step, require, require_equal
from topklib.losses import LOSSES

_THEOREMS = dict(zip(LOSSES, (5, 6, 7, 8, 13, 14, 18, 19), strict=True))


def _without_later_terms(gain: sympy.Expr) -> sympy.Expr:
    """The Taylor polynomial in Δ. It is a lower bound, since the fourth derivative is ≥ 0."""
    rest, c = sympy.symbols("rest c", positive=True)
    fourth = gain.diff(gap, 4).subs({S: gap + rest, sym.alpha: c / (1 + c)})
    fourth = sympy.factor(fourth, deep=True)
    require(fourth.is_nonnegative, f"the fourth derivative of {gain} is positive")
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


def last_steps(name: str) -> list[Step]:
    steps = [worst_weights(name)]
    if name == "squared_hinge":
        weaker = worst_weights("constrained_exp").right
        require(steps[0].right / weaker >= 1, "the constant of Theorem 13 is the weaker one")
        steps.append(Step("The paper settles for the constant of Theorem 13.", AT_LEAST, weaker))
    return steps


@cache
def selector_steps(name: str) -> tuple[Step, ...]:
    gain = pair(name).gain
    steps = [Step("The gain of the pair, as for $k = 1$.", AT_LEAST, gain, ONE_CHOICE)]
    if name == "gce":
        mean = ((1 + gap / S) ** (1 + sym.alpha) + (1 - gap / S) ** (1 + sym.alpha)) / 2
        gain = S * (mean - 1) / (sym.alpha * sym.n**sym.alpha)
        steps.append(Step("Hölder's inequality.", AT_LEAST, gain, ONE_CHOICE))
    if (first := _without_later_terms(gain)) != gain:
        steps.append(Step("Taylor: the fourth derivative is positive.", AT_LEAST, first))
    if first.has(S):
        steps.append(Step("Costs in $[0, 1]$ have $S \\le 2$.", AT_LEAST, first.subs(S, 2)))
    return tuple(steps)


def paper_proof(loss: str, **params: float) -> Derivation:
    """Derive the bound that the paper prints, and check that it is `psi(..., printed=True)`.

    The assumptions of its steps are true at k = 1. `trace_proof` shows where they fail.

    >>> paper_proof("mae")
    Theorem 7, MAE: t/(k*n)
    """
    chosen = sym.paper_loss(loss, **params)
    numbered = [*pair(loss).steps, *last_steps(loss)]
    steps = [x._replace(reason=f"({min(i, 4)}) {x.reason}") for i, x in enumerate(numbered, 1)]
    result = steps[-1].right.subs(gap, sym.t / sym.k)
    steps.append(Step("One of the $k$ pairs has $\\Delta \\ge t/k$.", AT_LEAST, result))
    for k, n in ((1, 2), (2, 3), (3, 7)):
        library = partial(theory.psi, loss=chosen, k=k, n=n, printed=True)
        require_equal(result, library, chosen, {sym.k: k, sym.n: n})
    return Derivation(f"Theorem {_THEOREMS[loss]}, {chosen.title}", result, tuple(steps))


def selector_proof(loss: str, *, exact: bool = False, **params: float) -> Derivation:
    """Derive Theorem 15 or 16 for m choices, and check that the bound is `selector_psi`.

    With `exact`, it is the best bound, with costs that reach it.

    >>> selector_proof("squared_hinge")
    Theorem 16, squared hinge: t**2/2
    """
    chosen = sym.paper_loss(loss, **params)
    if exact:
        steps, result = exact_selector(chosen)
        return Derivation(f"The selector's exact curve, {chosen.title}", result, steps)
    steps = selector_steps(loss)
    title = f"Theorem {16 if chosen.constrained else 15}, {chosen.title}"
    shown = tuple(x._replace(right=x.right.subs({gap: sym.t, sym.n: sym.m})) for x in steps)
    for m in (2, 5):
        library = partial(theory.selector_psi, loss=chosen, m=m)
        require_equal(shown[-1].right, library, chosen, {sym.m: m})
        require(library(0.5) >= library(0.5, printed=True), "the printed bound follows")
    return Derivation(title, shown[-1].right, shown)
