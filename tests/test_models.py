"""Linear classes, and the bound on a model of one's own."""

import numpy as np
import pytest
import scipy.optimize
import scipy.special
import torch
from sklearn.linear_model import LogisticRegression
from torch import nn

import topklib as tk
from topklib import theory, ui

TWO_INPUTS = theory.KnownProblem(np.array([[1.0], [-1.0]]), np.array([[0.9, 0.1], [0.5, 0.5]]))
PLANE = theory.softmax_problem(n=5, rows=300)
SMALL = theory.softmax_problem(n=4, rows=100)


def test_the_example_by_hand():
    gaps = theory.linear_gaps(TWO_INPUTS, np.log(3) / 2, bias=False)  # the margin is a difference
    risks = gaps.best_in_class, gaps.pointwise_best, gaps.bayes
    assert risks == pytest.approx((0.610864, 0.545345, 0.509115), abs=1e-6)
    assert tk.predict_scores(gaps.model, [[1.0]]) @ [1, -1] == pytest.approx(np.log(7 / 3))
    assert not gaps.upper_estimate


@pytest.mark.parametrize("name", tk.LOSSES)
def test_a_class_that_is_small_enough_to_list(name):
    rng, axis = np.random.default_rng(0), np.linspace(-0.8, 0.8, 33)
    problem = theory.KnownProblem(np.array([[1], [-0.4], [0], [2]]), rng.dirichlet([1] * 3, 4))
    grid = np.stack(np.meshgrid(axis, axis, axis), -1).reshape(-1, 1, 3)
    listed = theory.minimizability_gap(problem.p, grid * problem.x, name)
    gaps = theory.linear_gaps(problem, 0.8, name, bias=False)
    assert -1e-9 <= listed.best_in_class - gaps.best_in_class < 5e-3
    assert -1e-9 <= listed.pointwise_best - gaps.pointwise_best < 5e-3
    assert gaps.upper_estimate != tk.LOSSES[name].convex


@pytest.mark.parametrize("k", [1, 2])
def test_the_top_k_gap_is_an_upper_estimate(k):
    p = np.array([[0.6, 0.3, 0.1], [0.5, 0.1, 0.4], [0.7, 0.2, 0.1]])
    problem, axis = theory.KnownProblem(np.array([[1], [-1], [0]]), p), [-1, 0, 1]
    grid = np.stack(np.meshgrid(axis, axis, axis), -1).reshape(-1, 1, 3)
    listed = theory.minimizability_gap(p, grid * problem.x, k=k)
    gaps = theory.linear_gaps(problem, 1, k=k, bias=False)
    assert gaps.upper_estimate and gaps.pointwise_best == pytest.approx(listed.pointwise_best)
    assert listed.best_in_class - 1e-12 <= gaps.best_in_class <= listed.best_in_class + 0.04


def test_a_small_gap_that_sampled_models_miss():
    x, p = np.c_[PLANE.x, np.ones(300)], PLANE.p

    def risks(weights):
        return -(p * scipy.special.log_softmax(x @ weights.reshape(3, 5), 1)).sum(1)

    least = scipy.optimize.minimize(
        lambda w: risks(w).mean(), np.zeros(15), method="SLSQP", bounds=[(-2, 2)] * 15, tol=1e-12
    )
    gaps = theory.linear_gaps(PLANE, 2)
    assert gaps.best_in_class == pytest.approx(least.fun, abs=1e-7) and not gaps.upper_estimate
    assert gaps.minimizability == pytest.approx(0.0075, abs=5e-5)
    drawn = np.random.default_rng(0).uniform(-2, 2, (300, 3, 5))
    assert theory.minimizability_gap(p, x @ drawn).minimizability > 10 * gaps.minimizability


def test_a_loose_bound_gives_scikit_learns_model_on_any_scale():
    rng = np.random.default_rng(0)
    p = rng.dirichlet([1] * 4, 100) / 2 + SMALL.p / 2
    theirs = LogisticRegression(C=1e12, tol=1e-10, max_iter=1000)
    theirs.fit(SMALL.x.repeat(4, 0), np.tile(range(4), 100), p.ravel())
    risk = -(p * theirs.predict_log_proba(SMALL.x)).sum(1).mean()
    gaps = theory.linear_gaps(theory.KnownProblem(SMALL.x * [1e3, 0.1], p), 50)
    assert gaps.best_in_class == pytest.approx(risk, abs=1e-7)
    assert gaps.minimizability == pytest.approx(gaps.approximation)


def test_the_bound_on_scores_by_hand():
    problem, scores = theory.KnownProblem([[0.0]], [[0.9, 0.1, 0]]), [[1, -1, -1]]
    excess = np.log(np.e + 2 / np.e) - 0.8 + 0.9 * np.log(0.9) + 0.1 * np.log(0.1)
    free, limited = (theory.model_bound(scores, problem, score_bound=b) for b in (None, 1))
    assert (free.t, free.eps, free.gaps.approximation) == pytest.approx((0.1, excess, 0))
    assert (limited.t, limited.eps, limited.gaps.approximation) == pytest.approx((0.1, 0, excess))
    assert free.bound == limited.bound == pytest.approx(tk.regret_bound(excess, "logistic", 2, 3))
    assert free.guessing == pytest.approx(1 / 3) and free.slack == pytest.approx(free.bound - 0.1)
    assert not theory.model_bound(scores, problem, "mae").informative


@pytest.mark.parametrize(
    "name",
    ["logistic", *(pytest.param(x, marks=pytest.mark.slow) for x in ("gce", "squared_hinge"))],
)
def test_the_bound_holds_for_linear_models(name):
    for limit in (0.1, 1, 4):
        best = theory.linear_gaps(SMALL, limit, name)
        found = theory.model_bound(best.model, SMALL, name, weight_bound=limit)
        assert found.t <= found.before_jensen <= found.bound
        assert found.eps == pytest.approx(best.minimizability, abs=1e-9)
        assert found.t <= tk.regret_bound(found.eps, name, 2, 4, score_bound=limit)
        assert found.topk_gaps.upper_estimate and "M ≤" in str(found)


def test_any_model_is_examined_and_left_as_it_was():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(2, 1), nn.Dropout(), nn.BatchNorm1d(1), nn.Linear(1, 4))
    before = {name: each.clone() for name, each in model.state_dict().items()}
    with torch.no_grad():
        found, unsearched = (theory.model_bound(model, SMALL, steps=steps) for steps in (50, 0))
    assert model.training and all(map(torch.equal, before.values(), model.state_dict().values()))
    # One hidden unit cannot follow two directions, so a gap remains.
    assert found.gaps.upper_estimate and 0.01 < found.gaps.minimizability < found.eps
    assert unsearched.gaps.minimizability == pytest.approx(found.eps)
    assert found.bound == theory.model_bound(tk.predict_scores(model, SMALL.x), SMALL).bound


def test_a_path_trains_the_given_model():
    torch.manual_seed(0)
    model = nn.Linear(2, 4).double()
    start = theory.model_bound(model, SMALL, steps=0)
    path = theory.regret_path(SMALL, "logistic", model=model, epochs=80, lr=0.2)
    end = theory.model_bound(model, SMALL, steps=0)
    assert path.eps[[0, -1]] == pytest.approx([start.eps, end.eps])
    assert path.t[[0, -1]] == pytest.approx([start.t, end.t])
    assert end.informative and not start.informative


def test_a_selectors_path_ends_at_the_regrets_of_its_scores():
    costs = theory.expected_costs(SMALL.p, SMALL.p, [1, 2, 3], lam=0.3)
    path = theory.selector_regret_path(SMALL.x, costs, "squared_hinge", epochs=40)
    eps = theory.cost_sensitive_regret(costs, path.scores, "squared_hinge")
    assert path.eps[-1] == pytest.approx(eps.mean()) and path.eps[-1] < path.eps[0] / 2
    assert path.t[-1] == pytest.approx(theory.selector_regret(costs, path.scores).mean())


def test_bad_input_names_its_cause():
    model = theory.linear_gaps(SMALL, 1).model
    for call, cause in [
        (lambda: theory.model_bound(model, SMALL, weight_bound=0.5), "outside the class"),
        (lambda: theory.model_bound(model, SMALL, score_bound=0.5), "outside the class"),
        (lambda: theory.model_bound(model, SMALL, score_bound=9, weight_bound=1), "not both"),
        (lambda: theory.model_bound(SMALL.p, SMALL, weight_bound=1), "nn.Linear"),
        (lambda: theory.model_bound(SMALL.p[:1], SMALL), "have shape"),
        (lambda: theory.regret_path(PLANE, "logistic", model=model), "gives 4 scores"),
        (lambda: theory.selector_regret_path(SMALL.x, SMALL.p[:, 0], "mae"), "inputs, choices"),
        (lambda: theory.selector_regret_path(PLANE.x, SMALL.p, "mae"), "number of rows"),
        (lambda: theory.linear_gaps(SMALL, 0), "weight_bound must"),
        (lambda: theory.linear_gaps(SMALL, 1, "topk_hinge_alpha"), "paper's eight"),
        (lambda: theory.linear_gaps(theory.KnownProblem(SMALL.x * np.nan, SMALL.p), 1), "NaN"),
        (lambda: theory.linear_gaps(theory.KnownProblem(PLANE.x, SMALL.p), 1), "number of rows"),
    ]:
        with pytest.raises((TypeError, ValueError), match=cause):
            call()


@pytest.mark.slow
def test_the_slider_shows_the_class_and_never_optimises(monkeypatch):
    panel = ui.linear_class_panel(SMALL)
    direct = theory.model_bound(theory.linear_gaps(SMALL, 0.5).model, SMALL, weight_bound=0.5)
    monkeypatch.delattr(scipy.optimize, "minimize")
    shown = [dict(panel.set(limit=limit)) for limit in (0.1, 0.5, 3)]
    assert all(each["t"] <= each["bound"] <= each["with δ"] for each in shown)
    assert shown[0]["A"] > shown[1]["A"] > shown[2]["A"]
    expected = direct.gaps.minimizability, direct.t, direct.bound
    assert [shown[1][name] for name in ("M", "t", "bound")] == pytest.approx(expected)


def test_the_dead_zone_is_drawn_below_its_bound():
    curves = [
        tk.calibration_curve(name, 2, 3, [0.1], score_bound=1) for name in ("logistic", "mae")
    ]
    for axes in ui.plot_dead_zone(curves).axes:
        bound, _, found, *_ = axes.lines
        assert 0.1 <= np.interp(found.get_xdata()[0], *bound.get_data()) < 1
