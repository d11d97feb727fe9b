"""The paper's proof at a given input: the value of each line, and the first that fails."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import mpmath
import numpy as np
import sympy

from topklib import _checks as check
from topklib import theory
from topklib._checks import Array
from topklib.derivations import _symbols as sym
from topklib.derivations._pair import S, gap, h_a, h_b, pair, s_a, s_b, w_a, w_b
from topklib.derivations._paper import last_steps
from topklib.losses import Loss


@dataclass(frozen=True)
class ProofTrace:
    """The paper's chain of lower bounds at one input.

    `values[i]` has ε and the four lines for the i-th predicted label, counted from 1. A place whose
    label is at least as likely as it should be needs no proof, and is left out. `failure` is the
    first (line, place) that exceeds the line before it. `printed` is the theorem's bound on ε.
    `pairs[i]` has the proof's a and b: the indices of the i-th likeliest and predicted labels.
    """

    values: dict[int, tuple[float, ...]]
    failure: tuple[int, int] | None
    t: float
    eps: float
    printed: float
    theorem_holds: bool
    pairs: dict[int, tuple[int, int]]


@cache
def _numeric(lines: tuple[sympy.Expr, ...]) -> Callable[..., list[Any]]:
    arguments = (w_a, w_b), (S, gap), (s_a, s_b), (h_a, h_b), sym.n, (sym.alpha, sym.r, sym.rho)
    return sympy.lambdify(arguments, list(lines), "mpmath")


def evaluate(
    lines: Sequence[sympy.Expr], loss: Loss, w: Sequence[Any], scores: Array, a: int, b: int
) -> list[Any]:
    """The lines for the labels a and b. A weight of 0 is read as a limit."""
    h = [mpmath.mpf(float(each)) for each in scores]
    mean, total = mpmath.fsum(h) / len(h), mpmath.fsum(map(mpmath.exp, h))
    weights = [max(mpmath.mpf(w[j]), mpmath.ldexp(1, -(10**9))) for j in (a, b)]
    sum_and_gap = sum(weights), abs(weights[0] - weights[1]) * (1 - mpmath.mpf(10) ** -100)
    softmax, centred = [mpmath.exp(h[j]) / total for j in (a, b)], [h[j] - mean for j in (a, b)]
    params = [mpmath.mpf(x.p) / x.q for x in sym.constants(loss).values()]
    function = _numeric(tuple(lines))
    return function(weights, sum_and_gap, softmax, centred, mpmath.mpf(len(h)), params)


@mpmath.workdps(120)
def trace_proof(p: Array, scores: Array, loss: str, k: int = 2, **params: float) -> ProofTrace:
    """Each line of the paper's proof at one distribution `p` and one vector of finite scores.

    >>> trace_proof([0.5, 0.4, 0.1], [10, 0, 1], "mae", k=2).failure
    (3, 2)
    """
    chosen, t = sym.paper_loss(loss, **params), theory.topk_regret(p, scores, k)
    p, scores = (check.to_numpy(each).astype(float) for each in (p, scores))
    if p.ndim != 1 or scores.ndim != 1 or not np.isfinite(scores).all():
        raise ValueError("a proof is traced at one input: give one p, and one row of finite scores")
    exact = np.array([mpmath.mpf(each) for each in p]) / mpmath.fsum(p)
    eps = theory.surrogate_regret(exact, scores, chosen)
    printed = theory.psi(theory.topk_regret(exact, scores, k), chosen, k, len(p), printed=True)

    def exceeds(value: Any, limit: Any) -> bool:
        return bool(value > limit * (1 + 1e-12) + 1e-45 + 1e-100 * eps)

    lines = (*pair(loss).lines, last_steps(loss)[-1].right)
    w = 1 - exact if chosen.constrained else exact
    likeliest, predicted = (np.argsort(x, kind="stable")[::-1][:k] for x in (p, scores))
    values, pairs, failures = {}, {}, []
    for place, (a, b) in enumerate(zip(likeliest, predicted, strict=True), 1):
        if p[a] > p[b]:
            pairs[place] = int(a), int(b)
            chain = [eps, *evaluate(lines, chosen, w, scores, a, b)]
            values[place] = tuple(float(x) if x > 1e-45 else 0.0 for x in chain)
            failures += [(i, place) for i in range(1, 5) if exceeds(chain[i], chain[i - 1])]
    first, holds = min(failures, default=None), not exceeds(printed, eps)
    return ProofTrace(values, first, float(t), float(max(eps, 0)), float(printed), holds, pairs)
