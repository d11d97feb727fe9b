"""A user's function, module or Φ goes wherever a loss name goes."""

import math
from functools import partial

import numpy as np
import pytest
import sympy
import torch
import torch.nn.functional as F
from torch import nn

import topklib as tk
from tests.conftest import calibrated
from topklib import experiments, theory, ui
from topklib.cli import main

U, BETA = sympy.symbols("u beta")
SCORES, LABELS = calibrated(200, 4)


def entropy(scores, labels, k, temperature=1.0):
    return F.cross_entropy(scores / temperature, labels, reduction="none")


class WithK(nn.Module):
    def forward(self, scores, labels, k):
        return entropy(scores, labels, k) * k / 3


@pytest.mark.parametrize(
    "loss",
    [
        entropy,
        F.cross_entropy,
        lambda s, y: entropy(s, y, 0),
        lambda s, y, *, k: entropy(s, y, k) * k / 3,
        partial(entropy, k=9),
        nn.CrossEntropyLoss(),
        nn.CrossEntropyLoss(weight=torch.ones(4), reduction="sum"),
        WithK(),
    ],
)
def test_every_form_of_the_logistic_loss(loss):
    before = getattr(loss, "reduction", None)
    found = tk.surrogate_loss(SCORES, LABELS, loss, "none", k=3)
    torch.testing.assert_close(found, tk.surrogate_loss(SCORES, LABELS, reduction="none"))
    assert getattr(loss, "reduction", None) == before


def test_a_function_goes_where_a_name_goes(blobs, tmp_path):
    p, costs, data = [0.5, 0.3, 0.2, 0], torch.rand(200, 4), tk.load_dataset(blobs)
    calls = [
        lambda loss: tk.train(SCORES, LABELS, loss, epochs=2).weight.detach(),
        lambda loss: tk.base_scores(SCORES, LABELS, SCORES, loss, epochs=1).test,
        lambda loss: tk.cost_sensitive_loss(SCORES, costs, loss),
        lambda loss: tk.multilabel_loss(SCORES, SCORES > 0, base=loss),
        lambda loss: tk.surrogate_regret(p, SCORES[:3], loss),
        lambda loss: theory.regret_path(theory.softmax_problem(3, 20), loss, epochs=2).eps,
        lambda loss: tk.calibration_curve(loss, 2, 4, [0.3]).eps,
        lambda loss: (
            tk.CardinalitySelector(loss=loss, epochs=2).fit(SCORES, LABELS).predict_k(SCORES)
        ),
        lambda loss: experiments.compare_losses(data, [loss], [1, 2], epochs=1).accuracy,
        lambda loss: ui.one_input_panel(loss).values["eps"],
    ]
    for call in calls:
        np.testing.assert_allclose(call(entropy), call("logistic"), rtol=1e-3, atol=1e-6)
    selector = tk.CardinalitySelector(loss=entropy, epochs=1).fit(SCORES, LABELS)
    selector.save(tmp_path / "model.npz")
    assert (tk.load(tmp_path / "model.npz").predict_k(SCORES) == selector.predict_k(SCORES)).all()


def test_a_function_with_a_built_in_name_gets_no_built_in_bound():
    def logistic(scores, labels, k):
        return 1 - scores.softmax(1).gather(1, labels[:, None])[:, 0]

    with pytest.warns(UserWarning, match="no bound is known"):
        assert tk.regret_bound(1e-9, logistic, 2, 3) == 1
    assert theory.best_risk([0.6, 0.4], logistic) == pytest.approx(0.4)


@pytest.mark.parametrize(
    "function, message",
    [
        (lambda s, y, k: F.cross_entropy(s, y), r"returned the shape \(\)"),
        (lambda s, y, k: s.gather(1, y[:, None]), r"returned the shape \(\d+, 1\)"),
        (lambda s, y, k: s[:, 0].log(), "NaN"),
        (lambda s, y, k: (s.argmax(1) != y).float(), "no gradient"),
        (lambda s, y, k: s.detach().numpy()[:, 0], "no gradient"),
        (nn.CrossEntropyLoss, "pass an instance"),
    ],
)
def test_a_bad_function_is_told_why(function, message):
    for call in (tk.analyse_loss, partial(tk.train, SCORES, LABELS, epochs=1)):
        with pytest.raises((ValueError, TypeError), match=message):
            call(function)


def test_a_flat_function_or_a_nan_gradient_is_not_analysed():
    with pytest.raises(ValueError, match="no gradient"):
        tk.analyse_loss(lambda s, y, k: s[:, 0].round())
    with pytest.raises(ValueError, match="gradient of the custom loss is NaN"):
        tk.analyse_loss(lambda s, y, k: torch.where(s > 0, s.sqrt(), 0).sum(1))


@pytest.mark.parametrize(
    "phi, expected",
    [
        (U / (1 + U), 1),
        (sympy.log(1 + U**2), 2000),
        (sympy.log(1 + sympy.sqrt(U)) ** 2, 500**2),
        (sympy.Min(U, 10), 10),
        (sympy.tanh(U), 1),
        (sympy.Piecewise((U, U < 1), (1 + sympy.log(U), True)), 1001),
    ],
)
def test_a_phi_is_finite_wherever_its_value_is(phi, expected):
    scores = torch.tensor([[0.0, 1000], [1000, 0], [0, 0.3], [0, 2]], requires_grad=True)
    values = tk.surrogate_loss(scores, [0] * 4, tk.custom_loss(phi, "comp_sum"), "none")
    near = [float(phi.subs(U, math.exp(gap))) for gap in (0.3, 2)]
    assert values.tolist() == pytest.approx([expected, 0, *near], rel=1e-5)
    assert torch.autograd.grad(values.sum(), scores)[0].isfinite().all()


def test_a_symbol_with_a_sign_is_refused_where_the_sign_matters():
    u = sympy.Symbol("u", positive=True)
    with pytest.raises(ValueError, match="declared with a sign"):
        tk.custom_loss(sympy.Piecewise((1, u < 0), (sympy.exp(-u), True)), "constrained")
    assert tk.custom_loss(u, "comp_sum").phi(3) == 3


@pytest.mark.slow
def test_parameters_get_sliders():
    mine = tk.custom_loss((1 - (1 + U) ** -BETA) / BETA, "comp_sum")
    expected = ui.bounds_panel("gce").set(alpha=0.3)["found"]
    assert ui.bounds_panel(mine).set(beta=0.3)["found"] == pytest.approx(expected, rel=1e-3)
    panel = ui.one_input_panel(entropy)
    assert panel.set(temperature=0.5)["eps"] == pytest.approx(
        tk.surrogate_regret([0.5, 0.4, 0.1], [12, -2, 0], "logistic")
    )
    shown = ui.bounds_panel(entropy, n=4).values
    assert shown["proved"] is None and shown["found"] == pytest.approx(0.005, rel=0.01)
    with pytest.raises(ValueError, match="call that one u"):
        tk.custom_loss(sympy.Symbol("x") ** BETA, "comp_sum")


@pytest.mark.slow
def test_audit(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "beside.py").write_text("POWER = 2")
    (tmp_path / "mine.py").write_text(
        "import torch\nfrom beside import POWER\n\n"
        "def square(s, y, k):\n    return ((s - torch.eye(s.shape[1])[y]) ** POWER).sum(1)\n"
    )
    assert main(["audit", "mine.py:square", "--n", "3"]) == 0
    assert "square, k = 2, n = 3: calibrated, with ε of the order t^2.0" in capsys.readouterr().out
    assert main(["audit", "gce", "-p", "alpha", "0.8", "--out", "gce.html"]) == 0
    page = (tmp_path / "gce.html").read_text(encoding="utf-8")
    assert "t^5.0" in page and "not proof" in page and "data:image/png" in page
    assert main(["audit", "hinge", "--k", "1,2", "--n", "3"]) == 0
    page = (tmp_path / "audit.html").read_text(encoding="utf-8")
    assert "from k = 1 to 2, at n = 3: calibrated → not" in page and page.count("<img") == 2
    assert main(["audit", "hinge", "--k", "one"]) == 1
    assert "k must be a number" in capsys.readouterr().err
    for bad, cause in (
        ("mine.py:cube", "no function"),
        ("mine.py", "mine.py:my_loss"),
        ("svm", "hinge"),
    ):
        assert main(["audit", bad]) == 1 and cause in capsys.readouterr().err
