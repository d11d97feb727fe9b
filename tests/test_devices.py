"""All that takes a `device`, on the one that `pytest --device` names: sim, cuda, mps or auto."""

import inspect
from importlib import import_module

import numpy as np
import pytest
import scipy.sparse
import sympy
import torch
from torch import nn

import topklib as tk
from tests.conftest import ROOT, calibrated
from topklib import _loop, experiments, multilabel, sets, theory, ui

U = sympy.Symbol("u")
LOSSES = [*tk.CATALOGUE, tk.custom_loss(sympy.Max(0, 1 - U) ** 3, "constrained")]
S, Y = calibrated(600, n=5)
S = S.astype(np.float32)
X = S + np.random.default_rng(1).normal(size=S.shape).astype(np.float32)
DATA = tk.data.Dataset("five", X[:400], Y[:400], X[400:], Y[400:], np.arange(5))
MULTILABEL = tk.data.Dataset("many", X[:400], S[:400] > 0, X[400:], S[400:] > 0, np.arange(5))


def results_on(device):
    scores = torch.tensor(S[:40].round()).to(device).requires_grad_()  # with ties
    labels, relevant = torch.tensor(Y[:40]).to(device), torch.tensor(X[:40] > 0).to(device)
    smooth = torch.tensor(S[:40]).to(device).requires_grad_()
    costs = tk.cardinality_costs(scores, labels, [1, 2, 4])
    losses = [tk.surrogate_loss(smooth, labels, loss) for loss in LOSSES]
    losses += [tk.cost_sensitive_loss(smooth[:, :3], costs, loss) for loss in LOSSES]
    losses += [tk.multilabel_loss(smooth, relevant, name) for name in ("ova", "pal", "pal_n")]
    return [
        costs,
        tk.topk_labels(scores, 2),
        tk.label_ranks(scores, labels),
        tk.topk_accuracy(scores, labels, [1, 2]).float(),
        tk.recall_at_k(scores, relevant, [1, 2]).float(),
        sets.plug_in_k(scores),
        tk.cardinality_costs(scores, labels, sets.threshold_sizes(smooth, [0.3, 0.1])),
        tk.get_loss("gce", ignore_index=1)(smooth, labels),
        multilabel.Threshold(0.8).fit(smooth, relevant).predict_set(smooth),
        multilabel.recall_costs(scores, relevant, [1, 2]).float(),
        sets.Threshold(0.8).fit(scores, labels).predict_set(scores),
        *losses,
        *(torch.autograd.grad(loss, smooth)[0] for loss in losses),
    ]


def test_tensors_on_the_device_give_the_results_of_the_cpu(device):
    for result, expected in zip(results_on(device), results_on("cpu"), strict=True):
        assert result.device.type == device
        torch.testing.assert_close(result.cpu(), expected, rtol=1e-4, atol=1e-5)


def own_model():
    with _loop.seeded(0, torch.device("cpu")):
        return nn.Sequential(nn.Linear(5, 5), nn.BatchNorm1d(5))


def train(put, **on):
    models = [tk.train(put(X), put(Y), "hinge", m, 2, **on) for m in (None, own_model())]
    return [tk.predict_scores(model, put(X)) for model in models]


def train_multilabel(put, **on):
    sparse = scipy.sparse.csr_array
    inputs = [(put(X), put(S > 0)), (sparse(X), put(S > 0)), (put(X), sparse(S > 0))]
    models = [tk.train_multilabel(x, y, "ova", epochs=2, **on) for x, y in inputs]
    models.append(tk.train_multilabel(*inputs[0], "pal", own_model(), epochs=2, **on))
    return [tk.predict_scores(model, put(X)) for model in models]


def predictor(kind, **options):
    def fitted(put, **on):
        model = kind(coverage=0.9, **options, **on).fit(put(S / 3), put(Y), put(X))
        return [model.predict_set(put(S / 3), put(X)).sum(1).sum() / len(S)]

    return fitted


def compare_sets(put, **on):
    found = tk.compare_sets(put(S), put(Y), put(X), selector=True, **on)
    return [found.recommended.predict_k(S, X).mean()]


def regret_path(put, **on):
    problem = theory.softmax_problem(n=5, rows=100)
    linear = theory.regret_path(problem, "gce", epochs=2, **on)
    model = nn.Linear(problem.x.shape[1], 5)
    nn.init.zeros_(model.weight), nn.init.zeros_(model.bias)
    return [linear.eps, theory.regret_path(problem, "hinge", model=model, epochs=2, **on).eps]


def experiment(put, **on):
    studies = [experiments.Experiment(DATA, [0], epochs=1, base=b, **on) for b in experiments.BASES]
    tables = [studies[0].figure1(), studies[0].by_lambda(), studies[1].run(["scores"])]
    choices = experiments.open_choices(studies[0], [8], [1], [False])
    return [choices.test_coverage, *(table.coverage.mean() for table in tables)]


def sweep(put, device):
    np.savez("five.npz", x_train=X[:400], y_train=Y[:400], x_test=X[400:], y_test=Y[400:])
    return [experiments.sweep(device, ["five.npz"], epochs=1, device=device, jobs=1).coverage]


def train_selector(put, **on):
    own = tk.cost_loss(lambda r, c: ((r + c) ** 2).sum(1))
    cases = [(-S, "logistic"), (-S, own), (0 * S + np.arange(5, dtype=np.float32), "hinge")]
    models = [tk.train_selector(put(X), put(c), loss, epochs=2, **on) for c, loss in cases]
    return [tk.predict_scores(model, put(X)) for model in models]


CALLS = {
    "train_selector": train_selector,
    "train": train,
    "train_multilabel": train_multilabel,
    "base_scores": lambda put, **on: tk.base_scores(put(X), put(Y), put(X), epochs=2, **on),
    "AdaptiveTopK": predictor(tk.AdaptiveTopK),
    "CardinalitySelector": predictor(tk.CardinalitySelector, epochs=2),
    "compare_sets": compare_sets,
    "selector_grid": lambda put, **on: [
        sets.selector_grid(put(S), put(Y), put(S), [0.1, 1], epochs=2, **on).sum() / (6 * len(S))
    ],
    "regret_path": regret_path,
    "selector_regret_path": lambda put, **on: [
        theory.selector_regret_path(X, abs(np.sin(S)), "logistic", epochs=2, **on).eps
    ],
    "learn_corollary_4": lambda put, **on: [
        multilabel.learn_corollary_4(600, epochs=1, **on).query("method != 'pol'").learned
    ],
    "Experiment": experiment,
    "compare_losses": lambda put, **on: [
        experiments.compare_losses(DATA, ["gce", "topk_hinge"], [2], epochs=2, **on).accuracy
    ],
    "compare_reductions": lambda put, **on: [
        experiments.compare_reductions(MULTILABEL, [1], steps=4, **on)
        .query("method == 'ova'")
        .value
    ],
    "sweep": sweep,
    "explore": lambda put, **on: [
        ui.explore(put(S), put(Y), epochs=1, **on).set(lam=0.1)["plug_in_size"]
    ],
}


def test_no_public_name_with_a_device_is_left_out():
    """`extract_features` needs torchvision, so tests/test_images.py has it."""
    parts = [import_module(f"topklib.{p.parent.name}") for p in ROOT.glob("topklib/*/__init__.py")]
    public = {name: getattr(part, name) for part in (tk, *parts) for name in part.__all__}
    assert {name for name, thing in public.items() if takes_device(thing)} == set(CALLS)


def takes_device(thing):
    function = thing.__init__ if isinstance(thing, type) else thing
    return inspect.isfunction(function) and "device" in inspect.signature(function).parameters


@pytest.mark.parametrize("name", CALLS)
def test_the_device_trains_as_the_cpu_does(name, device, trained_on, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("topklib._loop.epochs_for", lambda *sizes, **more: 3)
    found = CALLS[name](lambda x: torch.as_tensor(x).to(device), device=device)
    assert trained_on == {device}
    tolerance = 1e-3 if device == "sim" else 0.1  # a GPU rounds otherwise, and draws other numbers
    for result, expected in zip(found, CALLS[name](np.asarray, device="cpu"), strict=True):
        result = result.cpu() if isinstance(result, torch.Tensor) else result
        np.testing.assert_allclose(result, expected, rtol=tolerance, atol=tolerance)
