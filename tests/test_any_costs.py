"""Selectors for any costs and any surrogate: training, regrets and verdicts."""

import math

import numpy as np
import pytest
import sympy
import torch
import torch.nn.functional as F

import topklib as tk
from tests.conftest import calibrated
from topklib import _audit, sets, theory

T = sympy.Symbol("t")
QUICK = {"epochs": 30, "hidden": 32, "progress": False}


def weighted_logistic(weigh):
    return tk.cost_loss(lambda r, c: -(weigh(c) * r.log_softmax(1)).sum(1))


SHIFTED = weighted_logistic(lambda c: c.amax(1, keepdim=True) - c)
EXPONENTIAL = weighted_logistic(lambda c: torch.exp(-c))
REGRESSION = tk.cost_loss(lambda r, c: ((r + c) ** 2).sum(1))
CHEAPEST = tk.cost_loss(lambda r, c: F.cross_entropy(r, c.argmin(1), reduction="none"))
COIN = {"costs": [[0, 0.45], [1, 0.45]], "chances": [0.5, 0.5]}


def problem(rows=600, seed=0):
    """Features, noisy costs, and their means. Each of three options is best somewhere."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 2))
    means = np.column_stack([0.1 + 0.8 * (x > 0), np.full(rows, 0.4)])
    return x, (rng.random(means.shape) < means).astype(float), means


def regret_of(model, x, means):
    return theory.selector_regret(means, tk.predict_scores(model, x)).mean()


@pytest.mark.parametrize("loss", ["logistic", "squared_hinge", REGRESSION])
def test_a_selector_learns_any_costs(loss):
    (x, costs, _), (new, _, means) = problem(), problem(seed=1)
    fixed = means.mean(0).min() - means.min(1).mean()
    assert regret_of(tk.train_selector(x, costs, loss, **QUICK), new, means) < fixed / 4


def test_the_units_of_costs_and_features_change_no_choice():
    x, costs, _ = problem()
    plain = tk.predict_scores(tk.train_selector(x, costs, **QUICK), x)
    for a, b in [(x, 1e9 + 3 * costs), (x, 1e-9 * costs), (x + [1e9, 0], costs - 5)]:
        scores = tk.predict_scores(tk.train_selector(a, b, **QUICK), a)
        np.testing.assert_allclose(scores, plain, atol=0.01)


def test_a_network_that_loses_on_the_held_out_rows_gives_way_to_the_best_option():
    x = np.linspace(-1, 1, 300)[:, None]
    costs = np.column_stack([x[:, 0] > 0, np.full(300, 0.3)])
    held = np.arange(0, 300, 6)
    costs[held, 0] = x[held, 0] < 0  # these rows say the opposite
    stopped = tk.train_selector(x, costs, held_out=held, **QUICK)
    alone = tk.train_selector(x, costs, early_stopping=False, **QUICK)
    assert set(tk.predict_scores(stopped, x).argmax(1)) == {1}
    assert set(tk.predict_scores(alone, x).argmax(1)) == {0, 1}


@pytest.mark.parametrize(
    "costs, options, message",
    [
        ([[0, 1], [math.nan, 0]], {}, "costs has NaN in row 1"),
        ([[0, math.inf], [1, 0]], {}, "infinite value in row 0"),
        ([0, 1], {}, "rows, options"),
        ([[0, 1]], {}, "same number of rows"),
        ([[0, 1], [1, 0]], {"held_out": [0, 1]}, "cannot be held out"),
        ([[0, 1], [1, 0]], {"held_out": []}, "cannot be held out"),
    ],
)
def test_bad_costs_are_refused(costs, options, message):
    with pytest.raises(ValueError, match=message):
        tk.train_selector([[0.0], [1.0]], costs, **options)


def test_a_cost_loss_goes_wherever_a_selectors_loss_goes(tmp_path):
    mine, (scores, labels) = weighted_logistic(lambda c: 1 - c), calibrated(300)
    costs, options = tk.cardinality_costs(scores, labels, [1, 2]), {"epochs": 2, "hidden": 8}
    x, r = scores[:20], scores[:, :2]
    calls = [
        lambda loss: tk.cost_sensitive_loss(r, costs, loss),
        lambda loss: theory.cost_sensitive_regret(costs[:3], r[:3], loss),
        lambda loss: theory.selector_regret_path(x, costs[:20], loss, epochs=1).eps,
        lambda loss: sets.selector_grid(scores, labels, x, [0.1], loss=loss, **options),
        lambda loss: tk.CardinalitySelector(loss=loss, **options).fit(scores, labels).predict_k(x),
    ]
    for call in calls:
        np.testing.assert_allclose(call(mine), call("logistic"), rtol=1e-4, atol=1e-7)
    assert mine(r, costs) == tk.cost_sensitive_loss(r, costs, mine)
    tk.CardinalitySelector(loss=mine, **options).fit(scores, labels).save(tmp_path / "m.npz")
    assert tk.load(tmp_path / "m.npz").predict_k(x).shape == (20,)


def test_costs_and_labels_are_not_mixed_up():
    for call in (
        lambda: tk.surrogate_loss([[0.0, 1.0]], [0], REGRESSION),
        lambda: tk.analyse_loss(REGRESSION),
        lambda: theory.best_risk([0.5, 0.5], REGRESSION),
        lambda: tk.multilabel_loss([[0.0, 1.0]], [[0, 1]], base=REGRESSION),
    ):
        with pytest.raises(TypeError, match="takes costs and no labels"):
            call()
    with pytest.raises(ValueError, match="use cost_loss"):
        theory.analyse_selector(lambda r, c: ((r + c) ** 2).sum(1))
    with pytest.raises(ValueError, match=r"must lie in \[0, 1\]"):
        tk.cost_sensitive_loss([[0.0, 1.0]], [[0, 2]], REGRESSION, shift=True)
    with pytest.raises(ValueError, match="other rows"):
        theory.analyse_selector(weighted_logistic(lambda c: c.mean() - c + 1))


def test_regrets_at_random_costs_by_hand():
    w = np.array([(1 + math.exp(-1)) / 2, math.exp(-0.45)])
    assert theory.selector_regret(scores=np.log(w), **COIN) == pytest.approx(0.05)
    assert theory.cost_sensitive_regret(scores=np.log(w), loss=EXPONENTIAL, **COIN) < 1e-12
    # The best regression is the mean, and what is left is the variance.
    assert theory.best_cost_sensitive_risk(loss=REGRESSION, **COIN) == pytest.approx(0.25)
    w = np.array([0.45, 0.55]) / 2  # the mean of max c − c, which is not that of the mean costs
    by_hand = w @ np.log(2 * w / w.sum())
    for loss, shift in [(SHIFTED, False), ("logistic", True)]:
        eps = theory.cost_sensitive_regret(scores=[0, 0], loss=loss, shift=shift, **COIN)
        assert eps == pytest.approx(by_hand)
    with pytest.raises(ValueError, match="one for each row"):
        theory.selector_regret([0, 1], [0, 1], chances=[0.5, 0.5])


@pytest.mark.parametrize("name", tk.LOSSES)
@pytest.mark.parametrize("m", [2, 4])
def test_the_shifted_loss_has_its_regret_and_obeys_its_bound(name, m):
    rng = np.random.default_rng(m)
    costs, scores = rng.choice([0, 0, 0.4, 1, 1], (300, 3, m)), rng.normal(size=(300, m)) / 50
    given = {"chances": rng.dirichlet([1] * 3, 300)}
    trained = [
        tk.cost_sensitive_loss(scores, costs[:, i], name, "none", shift=True) for i in range(3)
    ]
    risk = theory.cost_sensitive_risk(costs, scores, name, shift=True, **given)
    np.testing.assert_allclose(risk, (np.transpose(trained) * given["chances"]).sum(1))
    eps = theory.cost_sensitive_regret(costs, scores, name, shift=True, **given)
    t = theory.selector_regret(costs, scores, **given)
    assert np.all(t <= tk.selector_regret_bound(eps, name, m, shift=True) + 1e-12)


def test_with_two_options_the_shifted_bound_is_twice_as_good_and_reached():
    case = {"costs": [[0, 1], [1, 0]], "chances": [0.505, 0.495], "scores": [0, 0]}
    eps = theory.cost_sensitive_regret(**case, loss="logistic", shift=True)
    assert theory.selector_psi(0.01, "logistic", 2, shift=True) == pytest.approx(eps, rel=1e-4)
    assert theory.selector_psi(0.01, "logistic", 3, shift=True) == pytest.approx(eps / 2, rel=1e-4)


def pasted(witness, loss):
    """The t and ε of a witness, as it is printed."""
    case = {}
    exec(repr(witness), {}, case)
    return theory.selector_regret(**case), theory.cost_sensitive_regret(**case, loss=loss)


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    "loss, m, rate",
    [(REGRESSION, 2, 2), slow(SHIFTED, 3, 2), slow("rho_margin", 3, 1), slow("sum_exp", 2, 2)],
)
def test_calibrated_losses(loss, m, rate):
    found = theory.analyse_selector(loss, m)
    assert (found.verdict, found.random) == ("calibrated", True)
    assert found.rate == pytest.approx(rate, abs=0.05)


@pytest.mark.slow
@pytest.mark.parametrize(
    "loss", [EXPONENTIAL, CHEAPEST, weighted_logistic(lambda c: 1 - c + c**2 / 100)]
)
def test_losses_that_are_right_at_fixed_costs_alone(loss):
    assert theory.analyse_selector(loss, 2, random=False).verdict == "calibrated"
    found = theory.analyse_selector(loss, 2)
    t, eps = pasted(found.witness, loss)
    assert found.verdict == "not calibrated" and len(found.witness.costs) > 1
    assert t == pytest.approx(found.witness.t) and t > 1e-4 and eps < 1e-11


@pytest.mark.slow
def test_conjectures():
    tight = theory.check_selector_bound(T**2 / 4, "sum_exp", 3)
    assert tight.counterexample is None and tight.least_ratio < 1.01
    false = theory.check_selector_bound(1.01 * T / sympy.Symbol("m"), "mae", 3)
    t, eps = pasted(false.counterexample, "mae")
    assert eps < 1.01 * t / 3
    t, eps = pasted(
        theory.check_selector_bound(T**2 / 99, EXPONENTIAL, 2).counterexample, EXPONENTIAL
    )
    assert eps < t**2 / 99


@pytest.mark.slow
def test_the_audit_takes_a_cost_loss(tmp_path):
    file, page = tmp_path / "mine.py", tmp_path / "audit.html"
    file.write_text(
        "import torch, topklib\n@topklib.cost_loss\ndef mine(r, c, bias=0):\n"
        "    return ((r + c * torch.tensor([1, 1 + bias])) ** 2).sum(1)"
    )
    grid = _audit.audit(f"{file}:mine", page, {"bias": "0,0.02"}, "2")
    assert [each.verdict for each in grid.analyses] == ["calibrated", "not calibrated"]
    assert "not calibrated at fixed costs" in page.read_text(encoding="utf-8")
    with pytest.raises(ValueError, match="no --k"):
        _audit.audit(f"{file}:mine", tmp_path / "other.html", {"k": "2"})


def test_threshold_sets_are_options_like_any_other():
    p = [[0.5, 0.3, 0.2], [0.9, 0.06, 0.04]]
    sizes = sets.threshold_sizes(np.log(p), [0.95, 0.25, 0.05])
    assert sizes.tolist() == [[1, 2, 3], [1, 1, 2]]
    costs = tk.cardinality_costs(p, [1, 1], sizes, lam=0.1, size_cost="linear")
    np.testing.assert_allclose(1.3 * costs, [[1.1, 0.2, 0.3], [1.1, 1.1, 0.2]])
