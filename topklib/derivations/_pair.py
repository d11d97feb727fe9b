"""The one argument behind appendices B, D and E: improve the scores of two labels alone.

Label b was predicted where the likelier a should have been. Their weights are w_a and w_b, and
their positions are softmax values for a comp-sum loss, or centred scores for a constrained one.
"""

from functools import cache
from typing import NamedTuple

import sympy

from topklib.derivations._algebra import one_root, solve_power, tidy, unclipped
from topklib.derivations._steps import AT_LEAST, Step, require
from topklib.derivations._symbols import n, term
from topklib.losses import LOSSES, Loss

w_a, w_b, s_a, s_b, S, gap = sympy.symbols("w_a w_b s_a s_b S Delta", positive=True)
h_a, h_b, mu = sympy.symbols("h_a h_b mu", real=True)

ONE_CHOICE = "one-choice-k--1-and-theorems-15-and-16"


class Pair(NamedTuple):
    """`lines` are the three lower bounds on ε, and `gain` is the last in terms of S and Δ."""

    steps: tuple[Step, ...]
    lines: tuple[sympy.Expr, ...]
    gain: sympy.Expr


def _positions(loss: Loss) -> tuple[sympy.Symbol, sympy.Symbol]:
    return (h_a, h_b) if loss.constrained else (s_a, s_b)


def _slope(loss: Loss, at: sympy.Expr) -> sympy.Expr:
    x = _positions(loss)[0]
    return unclipped(term(loss, x)).diff(x).subs(x, at)


def _is_linear(loss: Loss) -> bool:
    return not _slope(loss, mu).has(mu)


def _edge(loss: Loss) -> sympy.Expr:
    """Where a linear term ends: at its corner, or at a softmax of 0."""
    return sympy.solve(unclipped(term(loss, h_a)), h_a)[0] if loss.constrained else sympy.S.Zero


def _in_sum_and_gap(loss: Loss, expression: sympy.Expr) -> sympy.Expr:
    """Put the weights at (S ± Δ) / 2, in an expression that doubles when they do."""
    sign = -1 if loss.constrained else 1
    return one_root(expression.subs({w_a: S + sign * gap, w_b: S - sign * gap}) / 2)


def _best_mu(loss: Loss) -> sympy.Expr:
    x_a, x_b = _positions(loss)
    rise = w_b * _slope(loss, x_a + mu) - w_a * _slope(loss, x_b - mu)
    if _is_linear(loss):
        require(sympy.simplify(_in_sum_and_gap(loss, rise)).is_positive, "the risk rises with μ")
        return sympy.solve(x_a + mu - _edge(loss), mu)[0]
    if loss.constrained:
        return sympy.factor(sympy.solve(rise, mu)[-1])
    # These slopes are powers, so they balance at one ratio of the two new softmax values.
    odds = sympy.Dummy(positive=True)
    best = solve_power(w_a * _slope(loss, odds), w_b * _slope(loss, 1), odds)
    return sympy.factor(sympy.solve((x_b - mu) - best * (x_a + mu), mu)[0])


def _worst_case(loss: Loss) -> tuple[tuple[str, dict], tuple[str, dict]]:
    """The two assumptions about the scores, each with the substitution that it allows."""
    equal = "It is least at equal scores, **if $h_a \\le h_b$**."
    if loss.constrained:
        floor = "It is least at $h_b = 0$, **if $h_b \\ge 0$**.", {h_b: 0}
        if _is_linear(loss):
            return ("It is least with $h_a$ at the corner.", {h_a: _edge(loss)}), floor
        return (equal, {h_a: h_b}), floor
    floor = "It is least at $s_b = 1/n$, **if $s_b \\ge 1/n$**.", {s_b: 1 / n}
    if _is_linear(loss):
        return ("It does not depend on $s_a$.", {}), floor
    slope = _slope(loss, s_a)
    if sympy.simplify(1 + s_a * slope.diff(s_a) / slope).is_positive:  # the gain grows with s
        return (equal, {s_a: s_b}), floor
    mean = (s_a + s_b) / 2
    whole = "It is least at $s_a + s_b = 1$.", {s_a: 1 - s_b}
    return (equal, {s_a: mean, s_b: mean}), whole


@cache
def pair(name: str) -> Pair:
    """Build h_μ, solve for μ, and pass to the worst scores."""
    loss = LOSSES[name]
    x_a, x_b = _positions(loss)

    def gain(new_a: sympy.Expr, new_b: sympy.Expr) -> sympy.Expr:
        saved = [term(loss, x_a) - term(loss, new_a), term(loss, x_b) - term(loss, new_b)]
        return w_a * saved[0] + w_b * saved[1]

    best = _best_mu(loss)
    at_best = gain(sympy.factor(x_b - best), sympy.factor(x_a + best))
    (first, order), (second, level) = _worst_case(loss)
    ordered = tidy(at_best.subs(order, simultaneous=True))
    levelled = tidy(ordered.subs(level))
    last = Step(second, AT_LEAST, levelled, ONE_CHOICE)
    if levelled == ordered:
        last = Step("No score is left in it.", AT_LEAST, levelled)
    steps = (
        Step("The gain is largest at this $\\mu$.", r"\varepsilon \ge g(\mu^*), \ \mu^* =", best),
        Step(first, AT_LEAST, ordered, ONE_CHOICE if order else ""),
        last,
    )
    return Pair(steps, (at_best, ordered, levelled), _in_sum_and_gap(loss, levelled))
