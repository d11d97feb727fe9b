"""The bounds at their edges: values worked by hand, known worst cases, and extreme arguments."""

import math
from functools import partial

import mpmath
import numpy as np
import pytest

import topklib as tk
from topklib import theory

LN = math.log


@pytest.mark.parametrize(
    "name, params, t, k, n, eps",
    [
        ("logistic", {}, 0.6, 3, 7, 0.4 * LN(0.8) + 0.6 * LN(1.2)),
        ("sum_exp", {}, 0.84, 3, 7, 1 - 0.96),  # 0.28² + 0.96² = 1
        ("mae", {}, 0.42, 3, 7, 0.02),
        ("gce", {"alpha": 0.5}, 0.84, 3, 16, (math.hypot(1, 0.28) - 1) / 2),
        ("gce", {"alpha": 0.75}, 1, 2, 16, (((1.5**4 + 0.5**4) / 2) ** 0.25 - 1) / 6),
        ("constrained_exp", {}, 0.6, 3, 7, 0.01),
        ("squared_hinge", {}, 0.8, 4, 7, 0.01),
        ("hinge", {}, 0.6, 3, 7, 0.2),
        ("rho_margin", {"rho": 2}, 0.6, 4, 7, 0.15),
    ],
)
def test_the_printed_bounds_are_the_papers(name, params, t, k, n, eps):
    assert tk.psi(t, name, k, n, True, **params) == pytest.approx(eps, rel=1e-12)
    assert tk.regret_bound(eps, name, k, n, True, **params) == pytest.approx(t, rel=1e-12)


@pytest.mark.parametrize(
    "name, params, t, k, n, eps",
    [
        ("logistic", {}, 0.6, 3, 7, 0.8 * LN(1.6) + 0.2 * LN(0.4)),
        ("logistic", {}, 0.25, 3, 4, 0.25 * LN(5 / 3) - LN(16 / 15)),  # β = 1/2, at ℓ = ln(5/3)
        ("sum_exp", {}, 0.6, 3, 7, 0.6),
        ("mae", {}, 0.42, 1, 7, 0.06),
        ("gce", {"alpha": 0.5}, 0.75, 1, 2, (1.25 - 1) / (0.5 * 2**0.5)),  # the paper's is larger
        ("gce", {"alpha": 0.5}, 0.6, 1, 100, 0.36 / 2),
        ("gce", {"alpha": 0.75}, 0.6, 1, 10**4, 0.36 * (7 / 8) / 3),
        ("gce", {"alpha": 1 / 3}, 0.6, 4, 9, 1.5 * 0.36 / (8**0.5 * 2)),
        ("gce", {"alpha": 0.75}, 0.6, 5, 7, (7 / 8) * 0.6**4 / (3 * 8)),
        ("constrained_exp", {}, 0.6, 1, 7, 0.09),
        ("constrained_exp", {}, 0.125, 3, 5, 1 / (64 * 2 * 8)),
        ("squared_hinge", {}, 0.6, 1, 7, 0.18),
        ("squared_hinge", {}, 0.5, 5, 8, 64 / (16 * 6 * 36)),
        ("hinge", {}, 0.6, 1, 7, 0.6),
        ("rho_margin", {"rho": 2}, 0.6, 1, 7, 0.6),
    ],
)
def test_the_proved_bounds_are_those_of_the_proofs(name, params, t, k, n, eps):
    assert tk.psi(t, name, k, n, **params) == pytest.approx(eps, rel=1e-12)
    assert tk.regret_bound(eps, name, k, n, **params) == pytest.approx(t, rel=1e-12)


@pytest.mark.parametrize(
    "name, printed, proved",
    [
        ("logistic", 0.02, 0.02),
        ("sum_exp", 0.02, 0.02),
        ("mae", 0.0081, 0.0016),
        ("gce", 0.02 * 27**0.5, 0.02 * (8 / 1.75) ** 0.5),
        ("constrained_exp", 0.02, 0.02),
        ("squared_hinge", 0.02, 0.01 * 2**0.5),
        ("hinge", 1e-4, 1e-4),
        ("rho_margin", 1e-4, 1e-4),
    ],
)
def test_the_selectors_bounds_by_hand(name, printed, proved):
    loss = tk.get_loss(name, **({"alpha": 0.75} if name == "gce" else {}))
    found = [tk.selector_regret_bound(1e-4, loss, 16, each, n=81) for each in (True, False)]
    assert found == pytest.approx([printed, proved])
    assert (
        tk.selector_regret_bound(50, loss, 16) == 1 < tk.selector_regret_bound(50, loss, 16, True)
    )


def worst_cases(k, n, t):
    """Each p with regret t if the last k are chosen, and p with its swapped pairs averaged."""
    kappa = min(k, n - k)
    for j in {1, kappa}:
        gaps = np.r_[np.ones(j), np.zeros(n - 2 * j), -np.ones(j)] * t / (2 * j)
        pairs, chosen = gaps != 0, np.arange(n) >= n - k
        shapes = [(pairs | chosen) / (k + j), np.full(n, 1 / n)]
        light = (pairs | chosen) * t / (2 * j)
        if j < k and light.sum() <= 1:
            shapes.append(light + (1 - light.sum()) * (np.arange(n) == n - k))
        yield from ((q + gaps, q) for q in shapes if (q + gaps >= 0).all())


SMOOTH = ["logistic", "sum_exp", "constrained_exp", "squared_hinge"]
SMOOTH += [tk.get_loss("gce", alpha=alpha) for alpha in (0.1, 0.45, 0.7, 0.9)]


@pytest.mark.parametrize("loss", SMOOTH, ids=lambda x: x if isinstance(x, str) else str(x.params))
@pytest.mark.parametrize(
    "k, n",
    [
        (1, 30),
        (2, 30),
        (14, 20),
        *(pytest.param(k, 100, marks=pytest.mark.slow) for k in (50, 70, 99)),
    ],
)
def test_the_proved_bounds_hold_at_their_worst_cases(loss, k, n):
    for least in np.array([0.004, 0.3, 0.97]) * min(1, 2 * (n - k) / n):
        p, averaged = map(np.array, zip(*worst_cases(k, n, least), strict=True))
        scores = theory.best_scores(averaged, loss)
        t, eps = tk.topk_regret(p, scores, k), tk.surrogate_regret(p, scores, loss)
        assert t.min() == pytest.approx(least)
        for given in [n, None] if k > 1 else [n]:
            assert np.all(t <= tk.regret_bound(eps, loss, k, given) * (1 + 1e-12))


@pytest.mark.parametrize("name", ["mae", "hinge", "rho_margin"])
@pytest.mark.parametrize("n", [2, 30, 100])
def test_the_linear_bounds_are_reached_at_k_1(name, n):
    t = 0.5 / n
    p, scores = np.full(n, (1 + t) / n) - t * (np.arange(n) == n - 1), np.zeros(n)
    if name == "rho_margin":
        scores[-1] = n
    assert tk.topk_regret(p, scores, 1) == pytest.approx(t)
    assert tk.psi(t, name, 1, n) == pytest.approx(tk.surrogate_regret(p, scores, name))


@pytest.mark.parametrize("loss", [*tk.LOSSES, *SMOOTH[4:]], ids=str)
@pytest.mark.parametrize("m", [2, 7, 100])
def test_the_selectors_bounds_hold_at_their_worst_cases(loss, m):
    for t in (0.001, 0.5, 1):
        for level in (0, 1 - t):
            for rest in (level, level + t):
                costs = np.r_[level, np.full(m - 2, rest), level + t]
                eps = theory.cost_sensitive_regret(costs, np.zeros(m), loss)
                assert t <= tk.selector_regret_bound(eps, loss, m) * (1 + 1e-12)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", tk.LOSSES)
@pytest.mark.parametrize("printed", [False, True])
def test_without_n_a_bound_is_true_for_every_n_or_is_refused(name, printed):
    t = np.array([1e-9, 0.01, 0.5, 1])
    for k in (1, 2, 6, 12):
        if name in ("mae", "gce") and (printed or k == 1):
            for function in (tk.psi, tk.regret_bound):
                with pytest.raises(ValueError, match="depends on n: pass n="):
                    function(t, name, k, printed=printed)
            continue
        value = tk.psi(t, name, k, printed=printed)
        least = np.min([tk.psi(t, name, k, n, printed) for n in (*range(k + 1, 3 * k), 10**6)], 0)
        assert np.all(value <= least * (1 + 1e-12)) and np.all(value >= least / k - 1e-15)
        inverse = tk.regret_bound(value, name, k, printed=printed)
        assert inverse == pytest.approx(np.where(value > 0, t, 1 - 1 / k))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", tk.LOSSES)
@pytest.mark.parametrize("function", [theory.selector_psi, tk.selector_regret_bound])
def test_without_m_a_selectors_bound_is_true_for_every_m_or_is_refused(name, function):
    assert function(0.01, name, printed=True, n=9) == function(0.01, name, 3, True, n=9)
    if name in ("mae", "gce"):
        with pytest.raises(ValueError, match="depends on m: pass m="):
            function(0.01, name, n=9)
    else:
        assert function(0.01, name) == function(0.01, name, 2) == function(0.01, name, 1000)


@pytest.mark.parametrize("name", [*tk.LOSSES, tk.get_loss("gce", alpha=0.999)], ids=str)
@pytest.mark.parametrize("k", [1, 2])
def test_no_scale_of_scores_breaks_a_bound(name, k):
    p = [[0.9, 0.1, 0], [1 - 1e-12, 1e-12, 0], [0.6008, 0.4008, 0], [0.3 + 1e-12, 0.3, 0.4 - 1e-12]]
    scores = [[0, -2000, -1900], [0, -1e6, -1e6], [1e300, -1e300, 0], [0, 0, -50], [0, 1e-300, 0]]
    scores += [1e15 + np.array([0, 0.125, 0]), [0, 0, 0], [1.7e308, -1.7e308, 1.7e308]]
    p, scores = np.array(p)[:, None], np.array(scores)
    t, eps = tk.topk_regret(p, scores, k), tk.surrogate_regret(p, scores, name)
    assert np.all(t <= tk.regret_bound(eps, name, k, 3) * (1 + 1e-13))
    assert np.all(eps[t > 0] > 0) or name == "rho_margin"


def test_a_regret_of_zero_stays_zero():
    assert tk.surrogate_regret([0.5, 0.4, 0.1], [0, -np.inf, -np.inf], "mae") == 0
    assert tk.surrogate_regret([0.5, 0.4, 0.1], [2, -1, -1], "hinge") == 0
    assert tk.surrogate_regret([0.5, 0.4, 0.1], [0, -5000, -4000], "mae") > 0


def test_a_negative_eps_from_rounding_gives_no_bound_of_zero():
    assert tk.regret_bound(-1e-10, "hinge", 1, 3) == pytest.approx(1e-10)


@pytest.mark.parametrize("alpha", [1e-300, 1e-15, 1e-8])
def test_gce_with_a_tiny_alpha_is_the_logistic_loss(alpha):
    gce, t = tk.get_loss("gce", alpha=alpha), np.array([1e-6, 0.3, 0.5, 0.9, 1])
    assert tk.psi(t, gce, 1, 2, True) == pytest.approx(tk.psi(t, "logistic", 1, 2), rel=1e-6)
    assert tk.psi(0.5, gce, 1, 2) == pytest.approx(0.1308, abs=1e-4)
    assert float(tk.psi(mpmath.mpf(0.5), gce, 1, 2)) == pytest.approx(0.1308, abs=1e-4)
    scores = np.float32([[1, 2, -3]])
    for p in ([0.5, 0.3, 0.2], [0.5, 0.5, 0], [1, 0, 0]):
        expected = tk.surrogate_regret(p, scores, "logistic")
        assert tk.surrogate_regret(p, scores, gce) == pytest.approx(expected, rel=1e-6)
    assert tk.surrogate_loss(scores, [0], gce) == pytest.approx(tk.surrogate_loss(scores, [0]))


@pytest.mark.parametrize("method, base", [("ova", "logistic"), ("ova", "square"), ("pal_n", "gce")])
def test_a_reductions_regret_does_not_cancel(method, base):
    known = tk.multilabel.LabelSetDistribution([[1, 0], [0, 1]], [0.5 + 1e-10, 0.5 - 1e-10])
    eps = known.regret([0.5, 0.5] if base == "square" else [0, 0], method, base)
    assert tk.multilabel.reduction_regret_bound(eps, method, 1, 2, base=base) >= 1.99e-10


def test_a_search_refuses_a_huge_n_at_once():
    for search in (partial(tk.calibration_curve, score_bound=1), tk.find_counterexample):
        with pytest.raises(ValueError, match="limited to n = 2000"):
            search("logistic", 5, 10**6)
    assert tk.find_counterexample("mae", k=3).p.shape == (4,)


@pytest.mark.parametrize("eps", [5e-324, 1e-320, 1e-305])
def test_a_bound_is_rounded_up_where_floats_run_out(eps):
    for name, params in (("gce", {"alpha": 0.999}), ("squared_hinge", {}), ("logistic", {})):
        bound = tk.regret_bound(eps, name, 2, 5, **params)
        assert tk.psi(mpmath.mpf(bound), name, 2, 5, **params) >= eps
