"""What is known in closed form about a loss: one record, which all of the theory reads."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import mpmath

from topklib.losses import CATALOGUE, Loss
from topklib.theory import _bounded_forms as bounded
from topklib.theory import _closed_forms as best
from topklib.theory import _formulas as psi
from topklib.theory import arithmetic as num

Formula = Callable[..., Any]


class Record(NamedTuple):
    """Each formula also takes the loss's parameters by name.

    Attributes:
        risk, scores: of w: the least Σ_j w_j Φ_j, and scores that reach or approach it.
        proved: ψ of t, k, n and κ = min(k, n − k). For k ≥ 2 it must not rise with κ, nor fall
            with n alone. With a `dead_zone` it is 0 up to some t > 0 for k ≥ 2.
        exact: the best ψ, of the same arguments, where it has a closed form.
        printed: the paper's ψ of t, k and n. It `ends_at_k` if it is k ψ⁻¹(ε), with ψ⁻¹ at most 1.
        selector_proved, selector_printed: of m: the power and the c of ε ≥ t^power / c.
        selector_exact: the selector's best ψ, of t and m.
        bounded_scores: of w and a span: the best scores with max h − min h ≤ span.
        delta: of n and a span: the most by which that limit raises a best risk.
    """

    risk: Formula
    scores: Formula
    proved: Formula
    printed: Formula | None = None
    selector_proved: Formula | None = None
    selector_printed: Formula | None = None
    bounded_scores: Formula | None = None
    delta: Formula | None = None
    exact: Formula | None = None
    selector_exact: Formula | None = None
    ends_at_k: bool = False
    dead_zone: bool = False


RECORDS = {
    "logistic": Record(
        risk=best.logistic_risk,
        scores=num.log,
        proved=psi.proved_logistic,
        printed=lambda t, k, n: psi.logistic(t / k),
        selector_proved=lambda m: (2, 4),
        selector_printed=lambda m: (2, 4),
        bounded_scores=partial(bounded.gce_scores, alpha=0),
        delta=bounded.logistic_delta,
        exact=psi.proved_logistic,
        selector_exact=lambda t, m: (2 - t) * psi.logistic(t / (2 - t)),
        ends_at_k=True,
    ),
    "sum_exp": Record(
        risk=lambda w: num.sqrt(w).sum(-1) ** 2 - w.sum(-1),
        scores=lambda w: num.log(w) / 2,
        proved=lambda t, k, n, kappa: k * psi.sum_exp(t),
        printed=lambda t, k, n: psi.sum_exp(t / k),
        selector_proved=lambda m: (2, 4),
        selector_printed=lambda m: (2, 4),
        bounded_scores=partial(bounded.gce_scores, alpha=-1),
        delta=lambda n, span: (n - 1) * (1 + mpmath.sqrt(n)) * mpmath.exp(-span) / 2,
        exact=psi.exact_sum_exp,
        selector_exact=psi.selector_exp,
        ends_at_k=True,
    ),
    "mae": Record(
        risk=lambda w: w.sum(-1) - w.max(-1),
        scores=lambda w: num.log(0 * w + (w == w.max(-1, keepdims=True))),
        proved=psi.proved_mae,
        printed=lambda t, k, n: t / (k * n),
        selector_proved=lambda m: (1, m),
        selector_printed=lambda m: (1, m),
        bounded_scores=bounded.mae_scores,
        delta=bounded.gce_delta,
        exact=psi.exact_mae,
        selector_exact=lambda t, m: t / m,
        dead_zone=True,
    ),
    "gce": Record(
        risk=best.gce_risk,
        scores=lambda w, alpha: num.log(w) / (1 - alpha),
        proved=psi.proved_gce,
        printed=lambda t, k, n, alpha: psi.gce(t / k, n, alpha),
        selector_proved=lambda m, alpha: (2, 4 * m**alpha / (1 + alpha)),
        selector_printed=lambda m, alpha: (2, 4 * m**alpha),
        bounded_scores=bounded.gce_scores,
        delta=bounded.gce_delta,
        selector_exact=lambda t, m, alpha: (2 - t) * psi.gce(t / (2 - t), m, alpha),
        ends_at_k=True,
    ),
    "constrained_exp": Record(
        risk=lambda w: w.shape[-1] * num.exp(num.log(w).sum(-1) / w.shape[-1]),
        scores=best.exp_scores,
        proved=psi.proved_exp,
        printed=lambda t, k, n: (t / (2 * k)) ** 2,
        selector_proved=lambda m: (2, 4),
        selector_printed=lambda m: (2, 4),
        bounded_scores=bounded.exp_scores,
        delta=lambda n, span: (n - 1) * mpmath.exp(-span / n),
        selector_exact=psi.selector_exp,
    ),
    "squared_hinge": Record(
        risk=best.squared_hinge_risk,
        scores=best.squared_hinge_scores,
        proved=psi.proved_squared_hinge,
        printed=lambda t, k, n: (t / (2 * k)) ** 2,
        selector_proved=lambda m: (2, 2),
        selector_printed=lambda m: (2, 4),
        bounded_scores=bounded.squared_hinge_scores,
        delta=lambda n, span: bounded.hinge_delta(n, span) ** 2 / (n - 1),
        selector_exact=lambda t, m: t**2 / (2 - t),
    ),
    "hinge": Record(
        risk=lambda w: w.shape[-1] * w.min(-1),
        scores=best.hinge_scores,
        proved=psi.proved_hinge,
        printed=lambda t, k, n: t / k,
        selector_proved=lambda m: (1, 1),
        selector_printed=lambda m: (1, 1),
        bounded_scores=bounded.hinge_scores,
        delta=bounded.hinge_delta,
        exact=lambda t, k, n, kappa: n * psi.exact_mae(t, k, n, kappa),
        selector_exact=lambda t, m: t,
        dead_zone=True,
    ),
    "rho_margin": Record(
        risk=lambda w, rho: w.min(-1),
        scores=best.rho_margin_scores,
        proved=psi.proved_rho_margin,
        printed=lambda t, k, n, rho: t / k,
        selector_proved=lambda m, rho: (1, 1),
        selector_printed=lambda m, rho: (1, 1),
        bounded_scores=partial(bounded.hinge_scores, cap=1),
        delta=bounded.hinge_delta,
        exact=psi.proved_rho_margin,
        selector_exact=lambda t, m, rho: t,
        dead_zone=True,
    ),
}


def record(loss: Loss) -> Record | None:
    """The record of a built-in loss. A user's loss has none, whatever it is called."""
    built_in = loss.name in CATALOGUE and CATALOGUE[loss.name].term == loss.term
    return RECORDS.get(loss.name) if built_in else None
