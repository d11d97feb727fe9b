"""Verdicts on losses that are written as people write them, against what is proved."""

import re

import mpmath
import nbformat
import numpy as np
import pytest
import sympy
import torch
import torch.nn.functional as F

import topklib as tk
from benchmarks.verdicts import FUNCTIONS, Case
from tests.conftest import ROOT
from topklib import theory
from topklib.theory.search import analysis
from topklib.theory.solvers.surface import Surface

T = sympy.Symbol("t")
entropy, mae, rho_margin = (FUNCTIONS[name] for name in ("logistic", "mae", "rho_margin"))


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    "case",
    [
        Case("rho_margin", "plain", 1, 6),
        Case("mae", "float32", 2, 14),
        slow(Case("rho_margin", "float32", 5, 100)),
        slow(Case("logistic", "weighted", 1, 100)),
    ],
    ids=str,
)
def test_a_proved_verdict_is_found(case):
    assert case.outcome() == "right"


@pytest.mark.parametrize("n", [8, 40])
def test_the_best_risk_is_no_local_minimum(n):
    p = 1 / np.arange(1, n + 1)
    p /= p.sum()
    assert theory.best_risk(p, rho_margin) == pytest.approx(1 - p.max())


def test_a_local_minimum_does_not_survive_restarts():
    land, p = Surface(tk.get_loss(rho_margin), 6), np.array([0.1, 0.1, 0.4, 0.2, 0.1, 0.1])
    plateau = np.array([[50.0, -10, -10, -10, -10, -10]])
    assert land.risk(p, land.restarted(p, plateau)) == pytest.approx(0.6)


def test_a_witness_that_a_restart_beats_is_not_shown(monkeypatch):
    def stuck(self, p, chosen, rounds, hints):
        scores = np.broadcast_to(np.where(chosen, 50.0, -10)[:, None], p.shape)
        return self.compared(p, scores.copy(), scores.copy())

    monkeypatch.setattr(Surface, "regrets", stuck)
    assert tk.analyse_loss(rho_margin, 1, 3).verdict == "inconclusive"
    assert tk.check_bound(T, rho_margin, 1, 3).counterexample is None


@pytest.mark.slow
def test_theorem_19_is_not_refuted():
    result = tk.check_bound(T, rho_margin, 1, 8)
    assert result.counterexample is None and result.least_ratio == pytest.approx(1, abs=1e-3)


def one_versus_all(s, y, weight=1.0):
    weights = torch.ones(s.shape[1])
    weights[-1] = weight
    target = F.one_hot(y, s.shape[1]).float()
    each = F.binary_cross_entropy_with_logits(s, target, pos_weight=weights, reduction="none")
    return each.sum(1)


def weighted_entropy(s, y):
    return F.cross_entropy(s, y, weight=torch.tensor([1.0, 1, 2]), reduction="none")


@pytest.mark.parametrize(
    "narrow",
    [
        lambda s: s.float(),
        lambda s: s.to(torch.float32),
        lambda s: s.type(torch.FloatTensor),
        lambda s: s @ torch.eye(3),
        lambda s: torch.zeros(s.shape).add_(s),
        lambda s: s.log_softmax(1, dtype=torch.half),
    ],
)
def test_float64_scores_stay_in_float64(narrow):
    p, scores = [0.5, 0.3, 0.2], [0.1, 0.2, 0.7]
    found = theory.conditional_risk(p, scores, lambda s, y: entropy(narrow(s), y))
    assert found == pytest.approx(theory.conditional_risk(p, scores, "logistic"), rel=1e-14)


@pytest.mark.slow
def test_class_weights_in_float32_are_seen():
    for loss, weight in (tk.get_loss(one_versus_all, weight=1.02), 1.02), (weighted_entropy, 2):
        found = tk.analyse_loss(loss, 2, 3).witness
        odds = found.p if loss is weighted_entropy else found.p / (1 - found.p)
        assert tk.topk_regret(found.p, odds * [1, 1, weight], 2) == found.t > 0
    assert tk.check_bound(T / 20, one_versus_all, 2, 3).counterexample


def test_only_an_argument_named_k_gets_k():
    def gce(scores, labels, q):
        return (1 - torch.exp(-q * entropy(scores, labels))) / q

    with pytest.raises(TypeError, match="no value for 'q'"):
        tk.analyse_loss(gce)
    scores, labels = torch.tensor([[1.0, 2, 4]]), [1]
    expected = tk.surrogate_loss(scores, labels, "gce", alpha=0.4)
    assert tk.surrogate_loss(scores, labels, gce, q=0.4, k=2) == pytest.approx(expected)


def test_a_parameter_is_any_number_under_any_name():
    def mine(scores, labels, s=2, y=0.5, K=1, extra=None, flag=True):
        return s * scores.topk(K).values[:, -1] + y + (extra or 0)

    scores, labels = torch.tensor([[1.0, 2, 4]]), [1]
    assert tk.get_loss(mine).params == {"s": 2, "y": 0.5, "K": 1}
    assert tk.surrogate_loss(scores, labels, mine, s=1.5, y=1, K=2, extra=10) == 14


def test_the_verdict_shows_each_value_that_was_used():
    def mine(scores, labels, k, topk=5):
        return entropy(scores + torch.tensor([0, 1]), labels)

    found = tk.analyse_loss(tk.get_loss(mine, k=2), 1, 2)
    assert str(found).startswith("mine, topk = 5, the loss's k = 2, k = 1, n = 2: not calibrated")
    p, scores = (eval(x) for x in re.findall(r"\([-\d., e]+\)", str(found)))
    pasted = eval(repr(found.witness), {"Witness": analysis.Witness})
    assert list(p) == pasted.p == found.witness.p.tolist()
    assert list(scores) == pasted.scores == found.witness.scores.tolist()


def harder_half(s, y):
    values = entropy(s, y)
    return values * (values >= values.median())


class Coarse(torch.autograd.Function):
    forward = staticmethod(lambda ctx, s: torch.from_numpy(s.numpy().astype("f4").astype("f8")))
    backward = staticmethod(lambda ctx, gradient: gradient)


@pytest.mark.parametrize(
    "loss, cause",
    [
        (lambda s, y: (-entropy(s, y)).exp().detach() * entropy(s, y), "not that of its value"),
        (harder_half, "depends on the other rows"),
        (lambda s, y: entropy(s - s.mean(0), y), "depends on the other rows"),
        (lambda s, y: entropy(F.dropout(s, 0.1), y), "or on chance"),
        (lambda s, y: entropy(Coarse.apply(s), y), "rounding error"),
    ],
)
def test_what_has_no_risk_is_refused(loss, cause):
    with pytest.raises(ValueError, match=cause):
        tk.analyse_loss(loss, 1, 3)


def test_too_many_labels_for_a_best_risk_are_refused():
    with pytest.raises(ValueError, match="limited to n = 1000"):
        theory.best_risk(np.full(50_000, 2e-5), "sparsemax")


@pytest.mark.slow
def test_a_floor_under_the_probability_makes_a_small_dead_zone():
    found = tk.analyse_loss(lambda s, y: -torch.log(1 - mae(s, y) + 1e-3), 2, 3)
    # The best softmax is (1.003 p − 0.001)₊, scaled: it is 0 for both of the lesser labels.
    assert 0 < found.witness.t <= np.sort(found.witness.p)[1] < 1e-3


@pytest.mark.parametrize(
    "formula, loss, k, n",
    [
        (T**2 / 16, "constrained_exp", 2, 10),
        (T**2 / 16, "constrained_exp", 2, 3),
        (T**1.99 / 3, "logistic", 2, 3),
        slow(0.501 * T**2, entropy, 1, 2),
    ],
)
def test_a_printed_counterexample_is_one(formula, loss, k, n):
    result, pasted = tk.check_bound(formula, loss, k, n), {"mpmath": mpmath}
    assert str(result).endswith(repr(result.counterexample))
    exec(str(result).split("\n", 1)[1], pasted)
    p, scores = pasted["p"], pasted["scores"]
    name = loss if isinstance(loss, str) else "logistic"
    assert tk.surrogate_regret(p, scores, name) < formula.subs(T, tk.topk_regret(p, scores, k))


@pytest.mark.slow
def test_a_ratio_that_keeps_falling_is_told_from_one_that_settles():
    falling = tk.check_bound(T**1.9 / 10, entropy, 2, 3)
    assert falling.counterexample is None and "rates differ" in str(falling)
    assert falling.rate_gap == pytest.approx(0.1, abs=0.01)
    settling = tk.check_bound(T**2 * (1 - T) / 10, entropy, 2, 3)
    assert settling.rate_gap is None and "rates differ" not in str(settling)


@pytest.mark.slow
def test_what_notebook_10_says_of_its_blend():
    """The notebook asserts none of this, so that a reader can put another loss in its place."""
    cells = nbformat.read(ROOT / "notebooks" / "10_your_loss.ipynb", 4).cells
    shown = {x.source: x.outputs[0].get("text") for x in cells if x.get("outputs")}
    verdict, bold, modest = (text for source, text in shown.items() if text and "blend," in source)
    case = {"torch": torch}
    exec(next(x.source for x in cells if x.source.startswith("def blend")), case)
    exec(bold.split("\n", 1)[1], case)
    t = tk.topk_regret(case["p"], case["scores"], 2)
    eps = tk.surrogate_regret(case["p"], case["scores"], case["blend"])
    assert eps == pytest.approx(t**2 / 4, rel=0.15) and ": calibrated" in verdict
    assert modest.startswith("No counterexample") and "the bound is 1.2" in modest


def test_a_grid_shows_where_the_verdict_changes():
    grid = theory.analyse_grid("rho_margin", k=[3, 1, 2], n=3, rho=[1, 2])
    assert len(grid.analyses) == 4  # k = n = 3 is left out
    steps = {(name, a.settings["k"], b.settings["k"]) for name, a, b in grid.changes}
    assert steps == {("k", 1, 2)} and len(grid.changes) == 2
    assert "from k = 1 to 2, at rho = 2, n = 3: calibrated → not calibrated" in str(grid)
    assert not theory.analyse_grid("gce", k=[1, 2], n=3).changes  # only the rate does
    with pytest.raises(ValueError, match="no k is below an n"):
        theory.analyse_grid("hinge", k=[3, 4], n=3)
