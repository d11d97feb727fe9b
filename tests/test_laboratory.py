"""Verdicts on losses and on conjectures whose answers are known."""

from functools import partial
from types import SimpleNamespace

import mpmath
import numpy as np
import pytest
import sympy
import torch
import torch.nn.functional as F

import topklib as tk
from topklib import theory
from topklib.theory.search import _paths, analysis
from topklib.theory.solvers.surface import Regrets

U = sympy.Symbol("u")
T, K, N, ALPHA = sympy.symbols("t k n alpha")
PSI = ((1 + T) * sympy.log(1 + T) + (1 - T) * sympy.log(1 - T)) / 2


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def entropy(s, y, k):
    return F.cross_entropy(s, y, reduction="none")


def gce(alpha):
    return lambda s, y, k: (1 - s.softmax(1).gather(1, y[:, None])[:, 0] ** alpha) / alpha


@pytest.mark.parametrize("alpha", [0.6, 0.9, 0.99])
def test_the_rate_of_gce(alpha):
    found = tk.analyse_loss("gce", 2, 4, alpha=alpha)
    assert found.verdict == "calibrated" and found.rate == pytest.approx(1 / (1 - alpha), rel=1e-4)
    assert "not proof" in str(found) and "Searched t from 1e-12" in str(found)


@pytest.mark.parametrize(
    "name, k, n, rate",
    [
        ("constrained_exp", 2, 10, 2.1),
        ("squared_hinge", 3, 5, 4),
        ("mae", 1, 4, 1),
        ("gce", 1, 3, 2),
    ],
)
def test_the_rates_that_are_proved(name, k, n, rate):
    assert tk.analyse_loss(name, k, n).rate == pytest.approx(rate, rel=1e-4)


@pytest.mark.parametrize(
    "loss, rate",
    [
        (lambda s, y, k: 1e-12 * entropy(s / 100, y, k), 2),
        slow(lambda s, y, k: 1000 + entropy(s, y, k), 2),
        slow(lambda s, y, k: entropy(s.float(), y, k).double(), 2),
        (lambda s, y, k: (s - F.one_hot(y, 3)).square().sum(1), 2),  # changes under a shift
        slow(tk.custom_loss(sympy.sqrt(U), "comp_sum"), 2),
        slow(gce(0.95), 20),
        ("topk_hinge_next", 1),
    ],
)
def test_a_calibrated_loss(loss, rate):
    found = tk.analyse_loss(loss, 2, 3)
    assert found.verdict == "calibrated" and found.rate == pytest.approx(rate, abs=0.15, rel=0.02)
    assert found.searched[0] == found.curve.t[0] and found.curve.eps.min() > 0
    assert np.all(tk.topk_regret(found.curve.p, found.curve.scores, 2) > 0.999 * found.curve.t)


SHIFT = torch.tensor([0, 0.01, 0])


@pytest.mark.parametrize(
    "loss, best_risk, how",
    [
        ("hinge", lambda p: 3 * (1 - p.max()), "mpmath"),
        (gce(1), lambda p: 1 - p.max(), "float64"),
        slow(
            lambda s, y, k: entropy(s + SHIFT, y, k),
            lambda p: theory.best_risk(p, "logistic"),
            "float64",
        ),
        slow(
            tk.custom_loss(sympy.Min(sympy.log(1 + U), 10), "comp_sum"),
            lambda p: 10 * (1 - p.max()),
            "mpmath",
        ),
    ],
)
def test_a_witness_is_real(loss, best_risk, how):
    found = tk.analyse_loss(loss, 2, 3)
    witness = found.witness
    assert found.verdict == "not calibrated" and found.rate is None and how in str(found)
    assert tk.topk_regret(witness.p, witness.scores, 2) == witness.t > 0
    risk = theory.conditional_risk(witness.p, witness.scores, loss)
    assert risk == pytest.approx(best_risk(witness.p), abs=1e-11)
    assert witness.p.round(4).tolist() == witness.p.tolist()


@pytest.mark.parametrize(
    "loss, reason",
    [
        (gce(0.99), "rounding error"),
        slow(gce(0.9999), "rounding error"),
        (tk.get_loss("gce", alpha=1 - 1e-6), "20,000 digits"),
        (lambda s, y, k: -s.gather(1, y[:, None])[:, 0], "goes on falling"),
    ],
)
def test_what_cannot_be_told_is_inconclusive(loss, reason):
    found = tk.analyse_loss(loss, 2, 3)
    assert found.verdict == "inconclusive" and reason in str(found)


@pytest.mark.parametrize(
    "curve, abrupt",
    [(lambda t: (t - 0.45).clip(0) + 1e-13, True), (lambda t: 1e-13 * (t / 0.45) ** 30, False)],
)
def test_a_dead_zone_is_told_from_a_steep_power_at_its_edge(curve, abrupt):
    """Both curves sink to the resolution at t = 0.45, between two rungs."""
    asked = []

    def regrets(p, chosen, rounds, hints):
        asked.append(p[0, :, 1])
        return Regrets(curve(p[..., 1]), np.full(p.shape[:-1], 1e-13), p, p)

    land = SimpleNamespace(n=3, scale=1, noise=2e-16, regrets=regrets)
    path = _paths.Paths(np.eye(3)[[0]], np.eye(3)[[1]], np.array([[True, False, True]]))
    rung = np.flatnonzero(analysis.RUNGS == 0.4)
    found, missed = analysis._ends_abruptly(land, path, rung, np.zeros((1, 1, 3)))
    assert (found.item(), missed.item()) == (abrupt, False)
    assert 0.4499 < asked[-1][0] <= 0.45 < asked[-1][1] < 0.4501


@pytest.mark.slow
def test_a_phi_with_many_labels():
    root = tk.custom_loss(sympy.sqrt(1 + U) - 1, "comp_sum")
    assert tk.analyse_loss(root, 2, 13).rate == pytest.approx(2, rel=0.05)


@pytest.mark.parametrize("search", [tk.analyse_loss, partial(tk.check_bound, T)])
def test_what_cannot_be_searched_is_refused(search):
    for loss, k, n, cause in [
        (entropy, 2, 201, "limited to n = 200,"),
        (tk.custom_loss(U, "comp_sum"), 2, 201, "limited to n = 200,"),
        ("logistic", 2, 2001, "limited to n = 2000,"),
        ("logistic", 4, 4, "always 0"),
    ]:
        with pytest.raises(ValueError, match=cause):
            search(loss, k, n)


def test_the_free_search_finds_the_logistic_curve():
    t = np.array([0.1, 0.5])
    assert tk.calibration_curve(entropy, 2, 3, t).eps == pytest.approx(
        tk.psi(t, "logistic", 2, 3), rel=0.01
    )


@pytest.mark.parametrize(
    "formula, loss, k, n",
    [
        (PSI, "logistic", 2, 4),
        slow(T**2 / 2.0, "logistic", 3, 7),
        slow(K * (1 - sympy.sqrt(1 - T**2)), "sum_exp", 2, 5),
        (T / N, "mae", 1, 3),
        (T, "rho_margin", 1, 4),
        slow(PSI, entropy, 2, 4),
    ],
)
def test_a_tight_bound_stands_and_two_per_cent_more_falls(formula, loss, k, n):
    true = tk.check_bound(formula, loss, k, n)
    assert true.counterexample is None and true.least_ratio == pytest.approx(1, abs=2e-3)
    assert (
        true.searched[0] < 1e-3
        and true.searched[1] == pytest.approx(1)
        and "not proof" in str(true)
    )
    found = tk.check_bound(1.02 * formula, loss, k, n).counterexample
    with mpmath.workdps(found.digits):
        t = tk.topk_regret(found.p, found.scores, k)
        claimed = 1.02 * formula.subs({T: t, K: k, N: n}).evalf(30)
        assert tk.surrogate_regret(found.p, found.scores, loss) < claimed


@pytest.mark.parametrize(
    "formula, loss, low, high",
    [
        (T**2 / (4 * K**2), "constrained_exp", 0, 1e-3),
        (T**2 * sympy.Piecewise((0.6, T < 1e-40), (0.1, True)), "logistic", 0, 1e-40),
        (T**1.99 / 3, "logistic", 0, 1e-17),
        (T**2 / 2 + 0.2 * T**5000, "logistic", 0.999, 1),
        (PSI * (0.95 + 0.06 * sympy.exp(-(((T - 0.51) / 0.02) ** 2))), "logistic", 0.49, 0.53),
        (1e-30 * T**9, "hinge", 0, 1),
        slow(T**2 / 1000, tk.custom_loss(sympy.Max(0, 1 - U) ** 2, "constrained"), 0, 0.02),
    ],
)
def test_a_failure_is_found_where_it_hides(formula, loss, low, high):
    result = tk.check_bound(formula, loss, 2, 4)
    found = result.counterexample
    assert low < found.t <= high and found.eps < found.claimed and "False" in str(result)


@pytest.mark.parametrize(
    "name", [slow(x) if x in ("logistic", "sum_exp") else x for x in tk.LOSSES]
)
def test_psi_takes_symbols(name):
    params = {x: sympy.Symbol(x) for x in tk.LOSSES[name].params}
    for printed in (False, True):
        formula = tk.psi(T, name, K, N, printed, **params)
        for k, n, value in ((1, 4, 0.3), (1, 50, 0.8), (2, 3, 0.8), (3, 9, 0.3)):
            numbers = dict.fromkeys(params, value)
            found = formula.subs({T: 0.2, K: k, N: n} | dict.fromkeys(params.values(), value))
            assert float(found) == pytest.approx(tk.psi(0.2, name, k, n, printed, **numbers))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["logistic", "sum_exp", "gce", "constrained_exp", "squared_hinge"])
def test_the_search_does_not_refute_a_proved_bound(name):
    params = {x: sympy.Symbol(x) for x in tk.LOSSES[name].params}
    assert tk.check_bound(tk.psi(T, name, K, N, **params), name).counterexample is None


@pytest.mark.parametrize(
    "formula, message",
    [
        ("t**2", "sympy expression"),
        (U * T, "the symbol u"),
        (sympy.log(T - 2), "not a real"),
        (-T, "nowhere"),
    ],
)
def test_a_bad_conjecture(formula, message):
    with pytest.raises((ValueError, TypeError), match=message):
        tk.check_bound(formula, "logistic")
