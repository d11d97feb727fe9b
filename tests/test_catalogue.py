"""The contract of every built-in loss, and the literature's losses against their formulas."""

import math
import pickle
import re
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import scipy.optimize
import sympy
import torch
from scipy.special import logsumexp, softmax

import topklib as tk
from tests.conftest import ROOT
from topklib import course, theory, ui
from topklib.theory.records import RECORDS

each_loss = pytest.mark.parametrize("name", tk.CATALOGUE)


def top(values, k):
    return np.sort(values)[::-1][:k]


def violations(s, y):
    return np.delete(1 + s - s[y], y)


def smooth_svm(s, y, k, tau=1):
    sets = list(map(list, combinations(range(len(s)), k)))
    every = logsumexp([((y not in each) + s[each].mean()) / tau for each in sets])
    return tau * (every - logsumexp([s[each].mean() / tau for each in sets if y in each]))


def sparsemax(s, y, k):
    level = scipy.optimize.brentq(lambda x: (s - x).clip(min=0).sum() - 1, s.max() - 2, s.max())
    p = (s - level).clip(min=0)
    return p @ s - p @ p / 2 + 0.5 - s[y]


FORMULAS = {
    "topk_hinge": lambda s, y, k: max(0, top(violations(s, y), k)[-1]),
    "topk_hinge_mean": lambda s, y, k: max(0, top(s + 1 - np.eye(len(s))[y], k).mean() - s[y]),
    "topk_hinge_beta": lambda s, y, k: top(violations(s, y).clip(min=0), k).mean(),
    "topk_hinge_alpha": lambda s, y, k: max(0, top(violations(s, y), k).mean()),
    "topk_hinge_next": lambda s, y, k: max(0, 1 + top(s, k + 1)[-1] - s[y]),
    "polyhedral": lambda s, y, k: (
        max(top(s, m).mean() + max(0, 1 - k / m) for m in range(1, len(s) + 1)) - s[y]
    ),
    "smooth_topk_svm": smooth_svm,
    "truncated_entropy": lambda s, y, k: logsumexp(
        [0, *np.sort(violations(s, y) - 1)[: len(s) - k]]
    ),
    "crammer_singer": lambda s, y, k: max(0, violations(s, y).max()),
    "weston_watkins": lambda s, y, k: violations(s, y).clip(min=0).sum(),
    "ova_hinge": lambda s, y, k: max(0, 1 - s[y]) + np.delete(1 + s, y).clip(min=0).sum(),
    "ova_logistic": lambda s, y, k: np.logaddexp(0, -s[y]) + np.logaddexp(0, np.delete(s, y)).sum(),
    "label_smoothing": lambda s, y, k: logsumexp(s) - 0.9 * s[y] - 0.1 * s.mean(),
    "focal": lambda s, y, k: (1 - softmax(s)[y]) ** 2 * (logsumexp(s) - s[y]),
    "poly1": lambda s, y, k: logsumexp(s) - s[y] + 1 - softmax(s)[y],
    "sparsemax": sparsemax,
}


@pytest.mark.parametrize("name", sorted(tk.CATALOGUE.keys() - tk.LOSSES.keys()))
def test_a_loss_is_its_formula(name):
    rng = np.random.default_rng(0)
    for k, n in ((1, 2), (2, 4), (3, 7), (6, 7), (1, 120)):
        scores = rng.normal(size=(24, n)) * np.repeat([0.01, 1, 3, 1000], 6)[:, None]
        scores[::3] = scores[::3].round()  # ties
        labels = rng.integers(n, size=24)
        expected = [FORMULAS[name](s, y, k) for s, y in zip(scores, labels, strict=True)]
        found = tk.surrogate_loss(scores, labels, name, "none", k=k).numpy()
        assert found == pytest.approx(expected, rel=1e-9, abs=1e-9)


def test_the_smooth_svm_with_many_labels_or_little_smoothing():
    # With equal scores, C(n − 1, k) sets lack the label, and C(n − 1, k − 1) hold it.
    for k in (5, 90, 500):
        found = tk.surrogate_loss(torch.zeros(1, 1000), [3], "smooth_topk_svm", k=k)
        assert found == pytest.approx(math.log1p(math.e * (1000 - k) / k), rel=1e-4)
    s = np.array([3.0, -40, 25, 7, 1])
    found = tk.surrogate_loss(np.float32([s]), [4], "smooth_topk_svm", k=3, tau=0.01)
    assert found == pytest.approx(smooth_svm(s, 4, 3, 0.01), rel=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name, best",
    [
        ("topk_hinge", 0.6),
        *((name, 0.9) for name in ("topk_hinge_mean", "topk_hinge_beta", "topk_hinge_alpha")),
        ("weston_watkins", 2.4),
        ("topk_hinge_next", 0.35),
        ("polyhedral", 0.35),
        ("sparsemax", (1 - 0.285) / 2),
    ],
)
def test_best_risks_known_from_linear_programming(name, best):
    assert theory.best_risk([0.4, 0.25, 0.2, 0.15], name, k=2) == pytest.approx(best, abs=1e-10)


def assert_the_contract(name):
    loss, generator = tk.CATALOGUE[name], torch.Generator().manual_seed(0)
    scores = torch.randn(6, 5, dtype=torch.float64, generator=generator).requires_grad_()
    labels = torch.arange(6) % 5
    assert loss.name == name and loss.formula and loss.source
    assert pickle.loads(pickle.dumps(loss)) == loss
    assert torch.autograd.gradcheck(lambda s: tk.surrogate_loss(s, labels, name, "none"), scores)
    for size in (0, 1, 30 if "exp" in name else 1e4):
        narrow = (size * scores.detach().float().tanh()).requires_grad_()
        values = tk.surrogate_loss(narrow, labels, name, "none", k=3)
        assert values.dtype == torch.float32 and values.shape == (6,) and values.min() > -1e-6
        assert (
            values.isfinite().all()
            and torch.autograd.grad(values.sum(), narrow)[0].isfinite().all()
        )
    ends, many = 3 * torch.randn(2, 3000, 5, generator=generator), torch.arange(3000) % 5
    first, last, middle = (tk.surrogate_loss(s, many, name, "none") for s in (*ends, ends.mean(0)))
    assert loss.convex in (None, bool((middle <= (first + last) / 2 + 1e-4).all()))
    by_k = [tk.surrogate_loss(scores, labels, name, k=k) for k in (1, 3)]
    assert loss.uses_k == bool(by_k[0] != by_k[1])
    if loss.family == "comp_sum":
        odds = float(1 / scores.detach().softmax(1)[0, 0] - 1)
        assert tk.surrogate_loss(scores[:1], [0], name).item() == pytest.approx(
            float(loss.phi(odds))
        )
    for parameter in loss.parameters:
        low, high = (
            tk.surrogate_loss(scores, labels, name, **{parameter.name: x}) for x in parameter.slider
        )
        assert low != high


@each_loss
def test_the_contract(name):
    assert_the_contract(name)


@pytest.mark.parametrize("name", [x for x, loss in tk.CATALOGUE.items() if not loss.constrained])
def test_a_masked_class_is_as_good_as_absent(name):
    scores = torch.tensor([[1.0, 2, 0.5, -math.inf]], requires_grad=True)
    loss = tk.surrogate_loss(scores, [0], name)
    expected = (
        math.inf if name == "label_smoothing" else tk.surrogate_loss([[1.0, 2, 0.5]], [0], name)
    )
    assert loss.item() == pytest.approx(float(expected), rel=1e-5)
    assert torch.autograd.grad(loss, scores)[0].isfinite().all()


def test_k_is_checked_and_kept():
    with pytest.raises(ValueError, match="needs k < n = 2, not k = 2"):
        tk.surrogate_loss([[1, 2]], [0], "topk_hinge")
    assert tk.get_loss("logistic", k=3) == tk.LOSSES["logistic"]
    own_k = tk.calibration_curve(tk.get_loss("polyhedral", k=1), 2, 3, [0.1])
    assert own_k.loss.k == 1 and own_k.eps[0] < 1e-12  # the loss for top-1 is blind to second place


def doubled(x):
    return 2 * x


@pytest.mark.slow
def test_a_ninth_loss_is_one_entry(monkeypatch):
    logistic, u = tk.LOSSES["logistic"], sympy.Symbol("u", real=True)
    ninth = replace(
        logistic, name="ninth", title="Ninth", expression=2 * sympy.log(1 + u), term=doubled
    )
    monkeypatch.setitem(tk.CATALOGUE, "ninth", ninth)
    assert_the_contract("ninth")
    assert tk.analyse_loss("ninth", 2, 3).rate == pytest.approx(2, abs=0.05)
    assert ui.one_input_panel().set(loss="ninth")["eps"] > 1
    assert "Ninth" in ui.catalogue_latex() and course.Settings(loss="ninth").loss == "ninth"
    assert ui.plot_losses(["ninth"]).axes[0].lines[0].get_color() != "#000000"
    known = RECORDS["logistic"]
    twice = {"risk": lambda w: 2 * known.risk(w), "proved": lambda *sizes: 2 * known.proved(*sizes)}
    monkeypatch.setitem(RECORDS, "ninth", known._replace(**twice, printed=None))
    shown = ui.bounds_panel().set(loss="ninth")
    assert shown["proved"] == pytest.approx(0.01, rel=0.01) and shown["printed"] is None
    assert tk.check_bound(sympy.Symbol("t") ** 2, "ninth").least_ratio == pytest.approx(1)


def test_the_manuals_verdicts_are_those_that_notebook_10_computed():
    page = (ROOT / "docs" / "losses.md").read_text(encoding="utf-8")
    stated = re.findall(r"^\| `(\w+)` \|.* \| ((?:not )?calibrated) \| (\S*) \|$", page, re.M)
    table = pd.read_csv(ROOT / "figures" / "catalogue.csv").set_index("loss")
    assert [name for name, *_ in stated] == list(table.index) == list(tk.CATALOGUE)
    for name, verdict, rate in stated:
        assert verdict == table.verdict[name]
        assert float(rate or "nan") == pytest.approx(table.rate[name], abs=0.005, nan_ok=True)
