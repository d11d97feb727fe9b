"""What is known in closed form about a loss: one record, which all of the theory reads."""

from collections.abc import Callable
from typing import Any, NamedTuple

from topklib.losses import CATALOGUE, Loss
from topklib.theory import _bounded_forms as bounded
from topklib.theory import _closed_forms as best
from topklib.theory import _formulas as psi

Formula = Callable[..., Any]


class Record(NamedTuple):
    """Each formula also takes the loss's parameters by name.

    `risk(w)` is the least Σ_j w_j Φ_j, and `scores(w)` reach or approach it. `proved(t, k, n,
    kappa)` and `printed(t, k, n)` are ψ. For k ≥ 2, `proved` must not rise with κ = min(k, n − k)
    nor fall with n alone. The selectors' bounds are ε ≥ t^power / constant, and their formulas
    give (power, constant) for m choices. `ends_at_k` marks a bound that is printed as k ψ⁻¹(ε),
    with ψ⁻¹ at most 1. `bounded_scores(w, span)` are the best with max h − min h ≤ span, and for
    no p is their risk more than `delta(n, span)` above the least.
    """

    risk: Formula
    scores: Formula
    proved: Formula
    selector_proved: Formula | None = None
    printed: Formula | None = None
    selector_printed: Formula | None = None
    ends_at_k: bool = False
    bounded_scores: Formula | None = None
    delta: Formula | None = None


def _square_root(m: Any) -> tuple[int, int]:
    return 2, 4


def _linear(m: Any, **_: Any) -> tuple[int, int]:
    return 1, 1


RECORDS = {
    "logistic": Record(
        best.logistic_risk,
        best.logistic_scores,
        bounded_scores=bounded.logistic_scores,
        delta=bounded.logistic_delta,
        proved=lambda t, k, n, kappa: psi.logistic(t, psi.exact(2, t) * kappa / (k + kappa)),
        printed=lambda t, k, n: psi.logistic(t / k),
        selector_proved=_square_root,
        selector_printed=_square_root,
        ends_at_k=True,
    ),
    "sum_exp": Record(
        best.sum_exp_risk,
        best.sum_exp_scores,
        bounded_scores=bounded.sum_exp_scores,
        delta=bounded.sum_exp_delta,
        proved=lambda t, k, n, kappa: k * psi.sum_exp(t),
        printed=lambda t, k, n: psi.sum_exp(t / k),
        selector_proved=_square_root,
        selector_printed=_square_root,
        ends_at_k=True,
    ),
    "mae": Record(
        best.mae_risk,
        best.mae_scores,
        bounded_scores=bounded.mae_scores,
        delta=bounded.gce_delta,
        proved=lambda t, k, n, kappa: psi.only_at_1(k, t / n),
        printed=lambda t, k, n: t / (k * n),
        selector_proved=lambda m: (1, m),
        selector_printed=lambda m: (1, m),
    ),
    "gce": Record(
        best.gce_risk,
        best.gce_scores,
        bounded_scores=bounded.gce_scores,
        delta=bounded.gce_delta,
        proved=psi.proved_gce,
        printed=lambda t, k, n, alpha: psi.gce(t / k, n, alpha),
        selector_proved=lambda m, alpha: (2, 4 * m**alpha / (1 + alpha)),
        selector_printed=lambda m, alpha: (2, 4 * m**alpha),
        ends_at_k=True,
    ),
    "constrained_exp": Record(
        best.exp_risk,
        best.exp_scores,
        bounded_scores=bounded.exp_scores,
        delta=bounded.exp_delta,
        proved=psi.proved_exp,
        printed=lambda t, k, n: (t / (2 * k)) ** 2,
        selector_proved=_square_root,
        selector_printed=_square_root,
    ),
    "squared_hinge": Record(
        best.squared_hinge_risk,
        best.squared_hinge_scores,
        bounded_scores=bounded.squared_hinge_scores,
        delta=bounded.squared_hinge_delta,
        proved=psi.proved_squared_hinge,
        printed=lambda t, k, n: (t / (2 * k)) ** 2,
        selector_proved=lambda m: (2, 2),
        selector_printed=_square_root,
    ),
    "hinge": Record(
        best.hinge_risk,
        best.hinge_scores,
        bounded_scores=bounded.hinge_scores,
        delta=bounded.hinge_delta,
        proved=lambda t, k, n, kappa: psi.only_at_1(k, t),
        printed=lambda t, k, n: t / k,
        selector_proved=_linear,
        selector_printed=_linear,
    ),
    "rho_margin": Record(
        best.rho_margin_risk,
        best.rho_margin_scores,
        bounded_scores=bounded.rho_margin_scores,
        delta=bounded.hinge_delta,
        proved=lambda t, k, n, kappa, rho: psi.only_at_1(k, t),
        printed=lambda t, k, n, rho: t / k,
        selector_proved=_linear,
        selector_printed=_linear,
    ),
}


def record(loss: Loss) -> Record | None:
    """The record of a built-in loss. A user's loss has none, whatever it is called."""
    built_in = loss.name in CATALOGUE and CATALOGUE[loss.name].term == loss.term
    return RECORDS.get(loss.name) if built_in else None
