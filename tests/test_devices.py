"""Placement without a GPU, by tensors that hold no values; and real accelerators where present."""

import numpy as np
import pytest
import sympy
import torch
from torch._subclasses import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import topklib as tk
from topklib import _loop
from topklib.multilabel import REDUCTIONS

U = sympy.Symbol("u")
LOSSES = [*tk.LOSSES, tk.custom_loss(sympy.Max(0, 1 - U) ** 3, "constrained")]
ACCELERATORS = [
    pytest.param(name, marks=pytest.mark.skipif(not present, reason=f"needs a {name} device"))
    for name, present in (
        ("cuda", torch.cuda.is_available()),
        ("mps", torch.backends.mps.is_available()),
    )
]


class Watch(TorchDispatchMode):
    """Counts reads of a tensor's values by the host, and notes float64, which MPS lacks."""

    reads, doubles = 0, 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.reads += func.__name__.startswith(("_local_scalar_dense", "nonzero", "is_nonzero"))
        result = func(*args, **(kwargs or {}))
        tensors = [x for x in tree_leaves(result) if isinstance(x, torch.Tensor)]
        self.doubles += any(x.dtype == torch.float64 and not x.is_cpu for x in tensors)
        return result


def results_on(device):
    scores = torch.linspace(-2, 2, 48).sin().view(8, 6).to(device)
    labels = (torch.arange(8) % 6).to(device)
    costs = tk.cardinality_costs(scores, labels, [1, 2, 4])
    results = [
        costs,
        tk.topk_labels(scores, 1),
        tk.label_ranks(scores, labels),
        tk.sets.plug_in_k(scores),
    ]
    results += [tk.surrogate_loss(scores, labels, loss) for loss in (*LOSSES, *tk.CATALOGUE)]
    results += [tk.cost_sensitive_loss(scores[:, :3], costs, loss) for loss in LOSSES]
    one_label = (labels[:, None] == torch.arange(6).to(device)).float()
    return results + [tk.multilabel_loss(scores, one_label, method) for method in REDUCTIONS]


def test_nothing_is_left_on_the_cpu_or_in_float64():
    with Watch() as watch:
        assert all(result.is_meta for result in results_on("meta"))
    assert watch.doubles == 0
    with FakeTensorMode():  # unlike meta tensors, these refuse any mixture of devices
        assert all(result.is_meta for result in results_on("meta"))


@pytest.mark.parametrize("loss", LOSSES)
def test_training_steps_run_on_tensors_without_values(loss):
    x, y = torch.empty(64, 4, device="meta"), torch.empty(64, dtype=torch.long, device="meta")
    model = _loop.mlp(4, 8, 3).to("meta")
    optimiser, chosen = torch.optim.SGD(model.parameters(), 0.1), tk.get_loss(loss)
    order = torch.arange(64, device="meta")
    total = _loop.run_steps(
        lambda i: chosen.per_row(model(x[i]), y[i]).mean(), optimiser, order, 16
    )
    assert total.is_meta and model[0].weight.grad.is_meta


HELPERS = {
    "train": lambda x, y, **k: tk.train(x, y, "hinge", epochs=1, **k),
    "base_scores": lambda x, y, **k: tk.base_scores(x, y, x[:1], folds=2, epochs=1, **k),
    "selector": lambda x, y, **k: tk.CardinalitySelector(epochs=1, **k).fit(x, y),
    "grid": lambda x, y, **k: tk.sets.selector_grid(x, y, x[:1], [0.1, 1], epochs=1, **k),
    "multilabel": lambda x, y, **k: tk.train_multilabel(x, x > 0, "pol", epochs=1, **k),
}


@pytest.mark.parametrize("helper", HELPERS)
def test_the_host_reads_nothing_in_a_step(helper, monkeypatch):
    # The search for a temperature runs on the CPU, and its length varies with the rows.
    monkeypatch.setattr("topklib.sets._selection.likeliest_temperature", lambda rows: 1.0)
    reads, rng = [], np.random.default_rng(0)
    for rows in (128, 1280):
        x, y = rng.normal(size=(rows, 4)), np.arange(rows) % 4
        with Watch() as watch:
            HELPERS[helper](x, y, device="cpu")
        reads.append(watch.reads)
    assert 0 < reads[0] == reads[1]


@pytest.mark.parametrize("device", ACCELERATORS)
def test_an_accelerator_gives_the_results_of_the_cpu(device):
    for result, expected in zip(results_on(device), results_on("cpu")):
        assert result.device.type == device
        torch.testing.assert_close(result.cpu(), expected, rtol=1e-4, atol=1e-5)
    ties = torch.zeros(3, 4, device=device)
    assert tk.topk_accuracy(ties, [0, 1, 3], 2) == pytest.approx(1 / 3)
    assert tk.precision_at_k(ties, np.eye(4)[[0, 1, 3]], 2) == pytest.approx(1 / 6)


@pytest.mark.parametrize("device", ACCELERATORS)
def test_training_on_an_accelerator(device):
    x = torch.randn(3000, 4, generator=torch.Generator().manual_seed(0)).to(device)
    y = x.argmax(1)
    for helper in HELPERS.values():
        helper(x, y, device=device)
    model = tk.train(x, y, epochs=20, lr=0.05, device=device)
    assert tk.topk_accuracy(model(x), y, 1) > 0.9
    sets = tk.AdaptiveTopK(device=device).fit(torch.randn_like(x), y, x)
    assert sets.source_ == "features" and sets.predict_set(x, x).device.type == device
