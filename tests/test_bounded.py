"""The class of scores in [−B, B]: its best risks, its dead zone, and the bound that holds in it."""

import mpmath
import numpy as np
import pytest
import scipy.optimize
import scipy.special
import sympy

import topklib as tk
from topklib import theory

SMOOTH = ["logistic", "sum_exp", "gce", "constrained_exp", "squared_hinge"]
PROVED = [(name, k) for name in tk.LOSSES for k in (1, 2) if k == 1 or name in SMOOTH]


def plain_risk(name, w, h):
    """The definitions, with α = 0.7 and ρ = 1. `w` weighs each label's term."""
    s, c = scipy.special.softmax(h, -1), h - h.mean(-1, keepdims=True)
    terms = {
        "logistic": lambda: -np.log(s),
        "sum_exp": lambda: 1 / s - 1,
        "mae": lambda: 1 - s,
        "gce": lambda: (1 - s**0.7) / 0.7,
        "constrained_exp": lambda: np.exp(c),
        "squared_hinge": lambda: (1 + c).clip(0) ** 2,
        "hinge": lambda: (1 + c).clip(0),
        "rho_margin": lambda: (1 + c).clip(0, 1),
    }
    return (terms[name]() * w).sum(-1)


def searched(name, w, bound, rng):
    trials = rng.uniform(-1.6 * bound, 1.6 * bound, (2000, len(w))).clip(-bound, bound)
    start, box = trials[plain_risk(name, w, trials).argmin()], [(-bound, bound)] * len(w)
    return scipy.optimize.minimize(
        lambda h: plain_risk(name, w, h), start, bounds=box, method="SLSQP", tol=1e-13
    ).fun


def distributions(rng, rows, n):
    """Flat ones, sharp ones, and some with labels that never occur."""
    p = rng.gamma(rng.choice([0.1, 1, 5], (rows, 1)), size=(rows, n)) * (
        rng.random((rows, n)) < 0.8
    )
    p[p.sum(1) == 0, 0] = 1
    return p / p.sum(1, keepdims=True)


@pytest.mark.parametrize("name", tk.LOSSES)
def test_the_best_risk_is_reached_and_no_search_beats_it(name):
    rng, constrained = np.random.default_rng(0), tk.LOSSES[name].constrained
    for n in [2, 3, 4, 6] * 2:
        p, bound = distributions(rng, 1, n)[0], 10 ** rng.uniform(-1.3, 0.5)
        w, best = 1 - p if constrained else p, theory.best_risk(p, name, score_bound=bound)
        scores = theory.best_scores(p, name, score_bound=bound)
        assert abs(scores).max() <= bound
        assert plain_risk(name, w, scores) == pytest.approx(best, abs=1e-12)
        assert searched(name, w, bound, rng) >= best - 1e-10
        costs = rng.random(n).round(1)
        best = theory.best_cost_sensitive_risk(costs, name, score_bound=bound)
        found = searched(name, costs if constrained else 1 - costs, bound, rng)
        assert found >= best - 1e-10
        assert found <= best + 1e-5 or not tk.LOSSES[name].convex  # else a search can stall


@pytest.mark.parametrize("name", tk.LOSSES)
def test_mpmath_agrees_and_a_huge_bound_is_no_limit(name):
    p = np.vstack([distributions(np.random.default_rng(1), 8, 4), np.eye(4)[0], np.full(4, 0.25)])
    exact = theory.best_risk(p * mpmath.mpf(1), name, score_bound=0.7)
    assert exact.astype(float) == pytest.approx(theory.best_risk(p, name, score_bound=0.7))
    for bound in (70, 1e4):
        loose = theory.best_risk(p, name, score_bound=bound)
        assert loose == pytest.approx(theory.best_risk(p, name), abs=1e-10)


@pytest.mark.parametrize(
    ("name", "k"), PROVED + [pytest.param(x, 3, marks=pytest.mark.slow) for x in SMOOTH]
)
def test_the_bound_holds_in_the_class(name, k):
    rng, said_something = np.random.default_rng(k), False
    for n, bound in [(k + 1, 0.4), (k + 1, 1.5), (k + 3, 2.5), (k + 1, 7), (k + 1, 15)]:
        p = distributions(rng, 60, n)
        # The best scores for a nearby distribution, shaken: the cheapest mistakes are among these.
        near = p + rng.random((60, 1)) ** 2 * (distributions(rng, 60, n) - p)
        noise = rng.normal(size=p.shape) * 10 ** rng.uniform(-2, 0, (60, 1))
        scores = (theory.best_scores(near, name, score_bound=bound) + noise).clip(-bound, bound)
        t, eps = (
            tk.topk_regret(p, scores, k),
            tk.surrogate_regret(p, scores, name, score_bound=bound),
        )
        allowed = tk.regret_bound(np.r_[eps, eps.mean()], name, k, n, score_bound=bound)
        assert np.all(np.r_[t, t.mean()] <= allowed)
        assert np.all(eps >= tk.psi(t, name, k, n, score_bound=bound))
        said_something |= np.any((t > 0) & (allowed[:-1] < 0.7))
    assert said_something


@pytest.mark.parametrize(("name", "k"), PROVED)
def test_the_complete_bound_fails_in_the_class(name, k):
    p = distributions(np.random.default_rng(k), 20, 4)
    scores = theory.best_scores(p, name, score_bound=0.05)
    t, eps = tk.topk_regret(p, scores, k), tk.surrogate_regret(p, scores, name, score_bound=0.05)
    assert np.any(t > 0.01 + tk.regret_bound(eps, name, k, 4))
    assert np.all(t <= tk.regret_bound(eps, name, k, 4, score_bound=0.05))


@pytest.mark.parametrize("name", tk.LOSSES)
def test_delta_covers_what_the_limit_costs_and_a_one_hot_label_needs_it(name):
    rng = np.random.default_rng(2)
    for n, bound in [(2, 0.9), (2, 2), (3, 1.4), (3, 6), (10, 4.9), (10, 25)]:
        p = np.vstack([np.eye(n)[0], distributions(rng, 300, n)])
        cost = theory.best_risk(p, name, score_bound=bound) - theory.best_risk(p, name)
        left = tk.psi(1, name, 1, n, score_bound=bound)
        needed = max(tk.psi(1, name, 1, n) - cost.max(), 0)
        assert left <= needed + 1e-12
        if name not in ("sum_exp", "rho_margin"):
            assert left == pytest.approx(needed, abs=1e-12)


@pytest.mark.parametrize(
    ("name", "params", "delta"),
    [("sum_exp", {}, 3 * 3 * np.exp(-3.8) / 2), ("rho_margin", {"rho": 1.25}, 3 * 0.24)],
)
def test_the_two_deltas_that_no_distribution_reaches(name, params, delta):
    assert tk.psi(1, name, 1, 4, score_bound=1.9, **params) == pytest.approx(1 - delta)


@pytest.mark.parametrize("name", SMOOTH[:4])
def test_a_wide_class_has_a_best_risk_for_labels_that_never_occur(name):
    p = [[1, 0, 0], [0.7, 0.3, 0]]
    for bound in np.arange(22.5, 120, 2.5):
        limited = theory.best_risk(p, name, score_bound=bound)
        assert limited == pytest.approx(theory.best_risk(p, name), abs=1e-6)


def test_the_hinge_curve_finds_equal_scores():
    p = [0.95 + 0.05 / 2, 0.05 / 2, 0]
    equal = tk.surrogate_regret(p, [0, 0, 0], "hinge", score_bound=1)
    assert tk.calibration_curve("hinge", 2, 3, [0.95], score_bound=1).eps[0] <= equal


@pytest.mark.parametrize(
    ("p", "k", "bound", "scores"),
    [([0.9, 0.1, 0], 2, 1, [1, -1, -1]), ([0.55, 0.45, 0], 1, 0.1, [0.1, 0.1, -0.1])],
)
def test_the_dead_zone_by_hand(p, k, bound, scores):
    assert theory.best_scores(p, "logistic", score_bound=bound) == pytest.approx(scores)
    assert tk.surrogate_regret(p, scores, "logistic", score_bound=bound) == 0
    assert tk.topk_regret(p, scores, k) == pytest.approx(0.1)
    delta = np.log1p(2 * np.exp(-2 * bound))
    allowed = tk.regret_bound(0, "logistic", k, 3, score_bound=bound)
    assert allowed == pytest.approx(tk.regret_bound(delta, "logistic", k, 3))
    edge = 1 / (np.exp(2 * bound) + 2) if k == 2 else 1 / (2 * np.exp(2 * bound) + 1)
    curve = tk.calibration_curve("logistic", k, 3, [0.99 * edge, 1.05 * edge], score_bound=bound)
    assert curve.eps[0] < 1e-14 and curve.eps[1] > 1e-6


@pytest.mark.parametrize("name", tk.LOSSES)
def test_the_curve_is_reached_and_lies_below_random_cases(name):
    rng, t = np.random.default_rng(3), np.array([0.1, 0.3, 0.6])
    curve = tk.calibration_curve(name, 2, 3, t, score_bound=1.2)
    assert abs(curve.scores).max() <= 1.2
    assert np.all(tk.topk_regret(curve.p, curve.scores, 2) >= t - 1e-12)
    p = distributions(rng, 4000, 3)
    scores = rng.uniform(-2, 2, p.shape).clip(-1.2, 1.2)
    eps = theory.conditional_risk(p, scores, name) - theory.best_risk(p, name, score_bound=1.2)
    regrets = tk.topk_regret(p, scores, 2)
    assert np.all(curve.eps <= np.array([eps[regrets >= each].min() for each in t]) + 1e-6)


def test_only_a_class_that_holds_the_best_scores_keeps_the_complete_bound():
    assert tk.regret_bound(0.1, "hinge", 1, 4, score_bound=2) == tk.regret_bound(0.1, "hinge", 1, 4)
    assert tk.regret_bound(0.1, "hinge", 1, 4, score_bound=1.9) == pytest.approx(0.25)
    assert tk.regret_bound(0, "logistic", 2, 3, score_bound=1000) > 0
    assert tk.regret_bound(0.1, "mae", 3, 3, score_bound=1) == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"loss": "topk_hinge_alpha"}, "no bound is proved"),
        ({"loss": tk.custom_loss(sympy.Symbol("u"), "comp_sum")}, "is proved"),
        ({"printed": True}, "only the default bound"),
        ({"n": None}, "pass n="),
        *[({"score_bound": bad}, "score_bound must lie") for bad in (0, -1, np.nan, np.inf)],
    ],
)
def test_what_is_not_proved_is_refused(options, cause):
    for function in (tk.regret_bound, tk.psi):
        with pytest.raises(ValueError, match=cause):
            function(0.1, **{"loss": "logistic", "k": 2, "n": 4, "score_bound": 1} | options)


def test_scores_outside_the_class_and_unknown_optima_are_refused():
    p, scores = [0.5, 0.3, 0.2], np.array([[1, 0, -1], [1.1, 0, -1]])
    with pytest.raises(ValueError, match="outside the class.* row 1"):
        tk.surrogate_regret(p, scores, "logistic", score_bound=1)
    here, shifted = (tk.surrogate_regret(p, scores[0] + c, "gce", score_bound=1) for c in (0, 5))
    assert here == pytest.approx(shifted)
    with pytest.raises(ValueError, match="paper's eight"):
        theory.best_risk(p, "topk_hinge_alpha", score_bound=1)
    with pytest.raises(ValueError, match="paper's eight"):
        tk.calibration_curve("topk_hinge_alpha", 2, 4, score_bound=1)
