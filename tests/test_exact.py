"""The exact curves and bounds, against brute force through the losses, mpmath and hand values."""

import mpmath
import numpy as np
import pytest
import sympy
from scipy.optimize import differential_evolution
from scipy.special import softmax

import topklib as tk
from topklib import theory

LOSSES = [*tk.LOSSES.values(), tk.get_loss("gce", alpha=0.3), tk.get_loss("rho_margin", rho=2.5)]
NUMERICAL = ["gce", "constrained_exp", "squared_hinge"]
T = np.array([0.003, 0.08, 0.3, 0.55, 0.668, 0.81, 0.95, 1])
each_loss = pytest.mark.parametrize("loss", LOSSES, ids=lambda x: f"{x.name}{x.params or ''}")


@each_loss
def test_each_point_of_the_curve_is_reached(loss):
    for k, n in [(1, 2), (1, 7), (2, 3), (2, 9), (4, 6), (4, 8)]:
        curve = tk.calibration_curve(loss, k, n, T, seed=1)
        risks = theory.conditional_risk(curve.p, curve.scores, loss)
        assert risks - theory.best_risk(curve.p, loss) == pytest.approx(curve.eps, 1e-4, 1e-13)
        assert tk.topk_regret(curve.p, curve.scores, k) == pytest.approx(T)
        assert curve.exact and curve.p.sum(1) == pytest.approx(1, abs=1e-12)


@each_loss
def test_no_input_lies_below_the_curve(loss):
    """The worst inputs, shaken a little or a lot, and with the best scores for a similar p."""
    rng = np.random.default_rng(0)
    for k, n in [(1, 4), (2, 5), (4, 6)]:
        start = np.repeat(tk.calibration_curve(loss, k, n, T).p, 25, axis=0)
        p = start + rng.dirichlet(np.full(n, 0.3), len(start)) * 10 ** rng.uniform(-3, 1, (200, 1))
        p /= p.sum(1, keepdims=True)
        tied = np.where(np.arange(n) < n - k, np.minimum(p, 1 / n), np.maximum(p, 1 / n))
        scores = np.sort(theory.best_scores(tied / tied.sum(1, keepdims=True), loss))
        t = tk.topk_regret(p, scores, k)
        eps = theory.conditional_risk(p, scores, loss) - theory.best_risk(p, loss)
        least = tk.calibration_curve(loss, k, n, t[t > 0]).eps
        assert len(least) > 100 and np.all(eps[t > 0] >= least * (1 - 1e-4) - 1e-13)


@pytest.mark.slow
@pytest.mark.parametrize("name", tk.LOSSES)
@pytest.mark.parametrize("k, n, t", [(1, 3, 0.45), (2, 4, 0.6), (3, 4, 0.7)])
def test_a_search_over_all_inputs_and_scores_finds_the_curve(name, k, n, t):
    def penalised(x):
        p = softmax(8 * x[:n].T, axis=-1)
        scores = np.cumsum(x[n:].T.clip(min=0) ** 2 * 12, axis=-1)  # the last k are chosen
        eps = theory.conditional_risk(p, scores, name) - theory.best_risk(p, name)
        return eps + 30 * np.maximum(t - tk.topk_regret(p, scores, k), 0)

    options = {"popsize": 25, "maxiter": 250, "tol": 1e-4, "polish": False}
    options |= {"vectorized": True, "updating": "deferred"}
    limits = [(-1, 1)] * n + [(-0.3, 1)] * n
    (eps,) = tk.calibration_curve(name, k, n, [t]).eps
    for seed in range(8):  # a search can end in a local minimum, but never below the curve
        found = differential_evolution(penalised, limits, seed=seed, **options).fun
        assert found >= eps * (1 - 1e-4) - 1e-12
        if found <= 1.05 * eps + 1e-3:
            return
    pytest.fail(f"no search came near {eps}")


@pytest.mark.parametrize(
    "name, alpha, k, n, t, eps",
    [
        ("gce", 0.85, 1, 3, 0.667, 0.3234367275),  # a light label outside the tie
        ("gce", 0.7, 1, 20, 0.3792793509895479, 0.12596899114),  # the tie's size has two dips
        ("gce", 0.8462926960368629, 1, 200, 0.006997595787800121, 8.768825122e-5),
        ("mae", None, 1, 100, 0.1, 0.1 / 11),
        ("hinge", None, 2, 5, 0.9, 5 * 0.9 / 4),
        ("mae", None, 1, 100, 0.36, 0.36 - 1 / 4),
        ("rho_margin", None, 2, 4, 0.9, (3 * 0.9 - 1) / 4),
    ],
)
def test_values_that_a_simpler_rule_gets_wrong(name, alpha, k, n, t, eps):
    params = {"alpha": alpha} if alpha else {}
    assert tk.calibration_curve(name, k, n, [t], **params).eps[0] == pytest.approx(eps, rel=1e-4)


@pytest.mark.parametrize("name", NUMERICAL)
@pytest.mark.parametrize("t", [1e-6, 1e-40])
def test_tiny_regrets_keep_their_digits(name, t):
    """With k = 2 and n = 3, the worst p is (1 − t, t, 0)."""
    with mpmath.workdps(400):
        x = mpmath.mpf(t)
        p, tied = np.array([[1 - x, x, 0 * x], [1 - x, x / 2, x / 2]])
        eps = float(theory.best_risk(tied, name) - theory.best_risk(p, name))
    assert tk.calibration_curve(name, 2, 3, [t]).eps[0] == pytest.approx(eps, rel=1e-6, abs=0)


def test_the_ends_of_alpha_and_a_large_n():
    for alpha, like, close in [(1e-12, "logistic", 1e-4), (0.99999, "mae", 1e-2)]:
        eps = tk.calibration_curve("gce", 2, 6, T[2:], alpha=alpha).eps
        assert eps == pytest.approx(tk.calibration_curve(like, 2, 6, T[2:]).eps, close, 1e-12)
    curve = tk.calibration_curve("squared_hinge", 5, 10**5, [0.3])
    assert tk.surrogate_regret(curve.p, curve.scores, curve.loss) == pytest.approx(curve.eps)
    with pytest.raises(ValueError, match="at most 50,000,000 in all"):
        tk.calibration_curve("mae", 5, 10**9)


def lowest_mixture(loss, k, n, t):
    """The least mean ε of two inputs whose mean regret is t."""
    grid = np.unique(np.r_[t, np.linspace(0, 1, 421)])
    eps = np.r_[0, tk.calibration_curve(loss, k, n, grid[1:]).eps]
    found = []
    for x in t:
        left, right = grid[grid <= x, None], grid[grid > x]
        share = (x - left) / (right - left)
        chords = (1 - share) * eps[grid <= x, None] + share * eps[grid > x]
        found.append(chords.min(initial=eps[grid == x][0]))
    return np.array(found)


@pytest.mark.parametrize("name", tk.LOSSES)
@pytest.mark.parametrize(
    "k, n", [(1, 5), *(pytest.param(*x, marks=pytest.mark.slow) for x in [(2, 6), (5, 7)])]
)
def test_the_exact_bound_is_the_lowest_mixture_and_never_above_it(name, k, n):
    lowest, exact = lowest_mixture(name, k, n, T), tk.psi(T, name, k, n, exact=True)
    assert np.all(exact <= lowest * (1 + 1e-12) + 1e-15)
    assert exact == pytest.approx(lowest, rel=0.015 if name in NUMERICAL else 1e-9, abs=1e-15)
    assert np.all(exact >= tk.psi(T, name, k, n) * (1 - 1e-12))
    back = tk.regret_bound(exact, name, k, n, exact=True)
    assert back[exact > 0] == pytest.approx(T[exact > 0])


@pytest.mark.parametrize("name, top", [("mae", 3 / 10), ("hinge", 3 / 2), ("rho_margin", 1 / 2)])
def test_the_default_has_a_dead_zone(name, top):
    assert tk.psi([0.6, 5 / 6, 1], name, 3, 5) == pytest.approx([0, top / 2, top])
    assert tk.regret_bound([0, top / 2, 9], name, 3, 5) == pytest.approx([2 / 3, 5 / 6, 1])
    with mpmath.workdps(30):
        assert tk.regret_bound(mpmath.mpf(0), name, 3, 5) == mpmath.mpf(2) / 3
    assert tk.regret_bound(0, name, 1, 5) == tk.regret_bound(0, name, 5, 5) == 0
    bounded = tk.calibration_curve(name, 2, 3, [0.7, 1], score_bound=1.4)
    allowed = tk.regret_bound(bounded.eps, name, 2, 3, score_bound=1.4)
    assert np.all(bounded.t <= allowed) and allowed[0] < 1


@each_loss
def test_the_selectors_exact_bound_is_true_and_inverts(loss):
    rng = np.random.default_rng(0)
    costs, scores = rng.beta(0.2, 0.2, (3000, 3)), rng.normal(size=(3000, 3)) / 50
    eps = theory.cost_sensitive_risk(costs, scores, loss)
    eps = eps - theory.best_cost_sensitive_risk(costs, loss) + 1e-12
    t = theory.selector_regret(costs, scores)
    assert np.all(eps >= theory.selector_psi(t, loss, 3, exact=True))
    exact = theory.selector_psi(T, loss, 3, exact=True)
    assert np.all(exact >= theory.selector_psi(T, loss, 3))
    assert tk.selector_regret_bound(exact, loss, 3, exact=True) == pytest.approx(T)


@pytest.mark.parametrize(
    "name, params, k, n, constant",
    [
        ("logistic", {}, 5, 6, 6 / 4),
        ("sum_exp", {}, 3, 4, 16 / 8),
        ("sum_exp", {}, 9, 10, 8),  # not the limit at t = 0, which is 12.5
        ("mae", {}, 1, 7, 1 / 2),
        ("hinge", {}, 1, 7, 7 / 2),
        ("rho_margin", {}, 1, 7, 1),
        ("gce", {"alpha": 0.25}, 1, 7, 4 / 3 / 2**1.25),
        ("gce", {"alpha": 0.7}, 1, 7, (1 - 2**-0.7) / 0.7),
        ("gce", {"alpha": 0.5}, 2, 3, 1 / 2),
        ("gce", {"alpha": 0.51}, 2, 3, 0),
        ("constrained_exp", {}, 2, 100, 0),
        ("mae", {}, 2, 3, 0),
        ("mae", {}, 3, 3, np.inf),
    ],
)
def test_best_constants(name, params, k, n, constant):
    assert theory.best_constant(name, k, n, **params) == pytest.approx(constant, rel=1e-6)


@pytest.mark.parametrize(
    "call, cause",
    [
        (lambda: tk.psi(0.1, "gce", 2, exact=True), "pass n="),
        (lambda: tk.psi(0.1, "gce", 2, 3, printed=True, exact=True), "printed or exact"),
        (lambda: tk.psi(sympy.Symbol("t"), "gce", 2, 3, exact=True), "no sympy symbols"),
        (lambda: tk.regret_bound(0.1, "gce", 2, 3, exact=True, score_bound=1), "score_bound"),
        (lambda: tk.regret_bound(0.1, "focal", 2, 3, exact=True), "no exact bound"),
        (lambda: theory.best_constant("focal", 2, 3), "no exact curve"),
        (lambda: theory.selector_psi(0.1, "gce", exact=True), "pass m="),
        (lambda: tk.selector_regret_bound(sympy.Symbol("e"), "mae", 3, exact=True), "numbers"),
    ],
)
def test_what_has_no_exact_answer_is_refused(call, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        call()
