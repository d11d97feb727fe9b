"""The losses under torch's transforms, and the helpers under its global settings."""

import pickle
from contextlib import contextmanager
from functools import partial

import numpy as np
import pytest
import scipy.sparse
import sympy
import torch
from torch import nn
from torch.autograd import forward_ad
from torch.utils._python_dispatch import TorchDispatchMode

import topklib as tk

each_loss = pytest.mark.parametrize("name", tk.LOSSES)
U = sympy.Symbol("u")


HELPERS = {
    "train": lambda x, y, **k: tk.train(x, y, "hinge", epochs=1, **k),
    "base_scores": lambda x, y, **k: tk.base_scores(x, y, x[:1], folds=2, epochs=1, **k),
    "selector": lambda x, y, **k: tk.CardinalitySelector(epochs=1, **k).fit(x, y),
    "grid": lambda x, y, **k: tk.sets.selector_grid(x, y, x[:1], [0.1, 1], epochs=1, **k),
    "multilabel": lambda x, y, **k: tk.train_multilabel(x, x > 0, "pol", epochs=1, **k),
}


class Watch(TorchDispatchMode):
    """Counts the host's reads of a tensor's values, each of which would wait for a GPU."""

    reads = 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.reads += func.__name__.startswith(("_local_scalar_dense", "nonzero", "is_nonzero"))
        return func(*args, **(kwargs or {}))


def batch(rows=6, n=5):
    generator = torch.Generator().manual_seed(0)
    return torch.randn(rows, n, generator=generator), torch.arange(rows) % n


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", sorted(tk.CATALOGUE.keys() - {"sparsemax", "polyhedral", "smooth_topk_svm"})
)
def test_vmap_and_compile(name):
    (scores, labels), loss = batch(), partial(tk.surrogate_loss, loss=name, reduction="sum", k=3)
    forms = [(loss, labels), (partial(tk.cost_sensitive_loss, loss=name), scores.sigmoid().flip(0))]
    for function, other in forms[: 1 if tk.CATALOGUE[name].family == "general" else 2]:
        rows = [
            torch.func.grad(function)(s[None], y[None]) for s, y in zip(scores, other, strict=True)
        ]
        mapped = torch.vmap(torch.func.grad(function))(scores[:, None], other[:, None])
        torch.testing.assert_close(mapped, torch.stack(rows))
        torch.compiler.reset()
        compiled = torch.compile(function, fullgraph=True, backend="eager")
        torch.testing.assert_close(compiled(scores, other), function(scores, other))
    each_label = torch.vmap(loss, (None, 0))(scores[:1], labels[:, None])
    torch.testing.assert_close(each_label, loss(scores[[0] * 6], labels, reduction="none"))


@each_loss
def test_forward_and_batched_gradients_of_a_large_batch(name):
    scores, labels = batch(600, 1000)
    values = tk.surrogate_loss(scores.requires_grad_(), labels, name, "none")
    (gradient,) = torch.autograd.grad(values.sum(), scores, retain_graph=True)
    weights = torch.tensor([[1.0], [3.0]]).expand(2, 600)
    (both,) = torch.autograd.grad(values, scores, weights, is_grads_batched=True)
    torch.testing.assert_close(both, torch.stack([gradient, 3 * gradient]), rtol=1e-4, atol=1e-4)
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(scores.detach(), gradient)
        slope = forward_ad.unpack_dual(tk.surrogate_loss(dual, labels, name, "none")).tangent
    torch.testing.assert_close(slope, gradient.square().sum(1), rtol=1e-3, atol=1e-4)


@each_loss
def test_without_validation_no_value_is_read(name):
    scores, labels = batch()
    calls = [
        partial(tk.surrogate_loss, scores, labels, name),
        partial(tk.cost_sensitive_loss, scores, scores.sigmoid(), name),
        partial(tk.multilabel_loss, scores, (scores > 0).float(), base=name),
    ]
    for call in calls:
        with Watch() as watch:
            value = call(validate=False)
        assert watch.reads == 0 and value == call()


@pytest.mark.parametrize("helper", HELPERS)
def test_the_host_reads_nothing_in_a_step(helper, monkeypatch):
    watch, run_steps, steps = Watch(), tk._loop.run_steps, []

    def watched(*arguments):
        with watch:
            steps.append(run_steps(*arguments))
        return steps[-1]

    monkeypatch.setattr("topklib._loop.run_steps", watched)
    HELPERS[helper](
        np.random.default_rng(0).normal(size=(300, 4)), np.arange(300) % 4, device="cpu"
    )
    assert steps and watch.reads == 0


def test_losses_pickle():
    scores, labels = batch()
    own = tk.custom_loss(sympy.sqrt(1 + U), "comp_sum")
    for loss in (*tk.LOSSES.values(), tk.get_loss("gce", alpha=0.2), own):
        copy = pickle.loads(pickle.dumps(loss))
        assert copy == loss
        assert tk.surrogate_loss(scores, labels, copy) == tk.surrogate_loss(scores, labels, loss)


@contextmanager
def float64_by_default():
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


def known(x, y, **options):
    return tk.theory.regret_path(tk.theory.softmax_problem(rows=20), "gce", epochs=1, **options).t


def own_model(x, y, **options):
    with torch.inference_mode(False):
        model = nn.Linear(4, 4, device="cpu", dtype=torch.float32)
        nn.init.zeros_(model.weight), nn.init.zeros_(model.bias)
    return tk.train(x, y, model=model, epochs=1, **options)


CALLS = HELPERS | {
    "adaptive": lambda x, y, **k: tk.AdaptiveTopK(0.8, **k).fit(x + x[:, ::-1], y, x),
    "plug-in": lambda x, y, **k: tk.sets.plug_in_k(x) + tk.cardinality_costs(x, y, [1])[:, 0],
    "own model": own_model,
    "regret path": known,
    "metrics": lambda x, y, **k: [tk.topk_accuracy(x, y, 2), tk.recall_at_k(x, x > 0, 2)],
}


@pytest.mark.parametrize("helper", CALLS)
@pytest.mark.parametrize(
    "setting", [torch.inference_mode, float64_by_default, partial(torch.device, "meta")]
)
def test_torchs_global_settings_change_no_result(helper, setting):
    x = np.random.default_rng(0).normal(size=(700, 4))

    def numbers():
        result = CALLS[helper](x, x.argmax(1), device="cpu")
        if isinstance(result, nn.Module):
            return tk.predict_scores(result, x)
        if hasattr(result, "predict_k"):
            return result.predict_k(x, x)
        return result[0] if isinstance(result, tuple) else result

    expected = numbers()
    with setting():
        np.testing.assert_allclose(numbers(), expected, atol=1e-4)


def test_embeddings_get_integers():
    tokens = np.random.default_rng(0).integers(6, size=(200, 1))
    labels = tokens[:, 0] % 3
    model = nn.Sequential(nn.Embedding(6, 3), nn.Flatten())
    tk.train(tokens, labels, model=model, epochs=40, lr=0.1)
    assert tk.topk_accuracy(tk.predict_scores(model, tokens), labels, 1) == 1
    tk.train_multilabel(tokens, np.eye(3)[labels - 1], model=model, epochs=100, lr=0.3)
    assert tk.topk_accuracy(tk.predict_scores(model, tokens), (labels - 1) % 3, 1) == 1


@pytest.mark.parametrize("rows", [129, 1281])
def test_batch_norm_never_gets_a_single_row_and_sees_every_row(rows):
    model, seen = nn.Sequential(nn.BatchNorm1d(5), nn.Linear(5, 5)), []
    model.register_forward_hook(lambda m, x, _: seen.append(len(x[0]) * m.training))
    tk.train(*batch(rows), model=model, epochs=1)
    assert sum(seen) == rows and seen[-1] == 129


def test_predicting_keeps_each_layers_mode():
    model = nn.Sequential(nn.BatchNorm1d(5).eval(), nn.Dropout())
    tk.predict_scores(model, batch()[0])
    assert [layer.training for layer in model.modules()] == [True, False, True]


def test_a_model_that_returns_more_than_scores():
    for call in (tk.predict_scores, lambda m, x: tk.train(x, [0] * 6, model=m)):
        with pytest.raises(TypeError, match="the model GRU returned a tuple"):
            call(nn.GRU(5, 5), batch()[0])


def test_time_stamps_keep_their_precision_or_are_refused():
    y = np.arange(200) % 2
    x, quick = 1_700_000_001.0 + 49 * y[:, None], {"epochs": 30, "lr": 0.1}
    sparse = scipy.sparse.csr_array(np.hstack([x, np.eye(200)[:, :1]]))
    for model, features in (
        (tk.train(x, y, **quick), x),
        (tk.train_multilabel(x, np.eye(2)[y], **quick), x),
        (tk.train_multilabel(sparse, np.eye(2)[y], **quick), sparse),
    ):
        assert tk.topk_accuracy(tk.predict_scores(model, features), y, 1) == 1
    assert len(np.unique(tk.base_scores(x, y, x, epochs=1).test[:, 0].round(4))) == 2
    with pytest.raises(ValueError, match="feature 0 varies too little"):
        tk.train(x, y, model=nn.Linear(1, 2), epochs=1)
    with pytest.raises(ValueError, match="feature 0 varies too little"):
        tk.train_multilabel(sparse, np.eye(2)[y], model=nn.Linear(2, 2), epochs=1)
    assert not tk.train(x, y, model=nn.Linear(1, 2).double(), epochs=1).training
    assert not tk.train(np.float32(x), y, model=nn.Linear(1, 2), epochs=1).training


def test_a_parameter_that_is_not_contiguous_trains_like_one_that_is():
    x, _ = batch(200, 2)
    weights = []
    for start in (torch.zeros(2, 4)[:, :2], torch.zeros(2, 2)):
        model = nn.Linear(2, 2, bias=False)
        model.weight = nn.Parameter(start)
        weights.append(tk.train(x, x.argmax(1), model=model, epochs=20, lr=0.05).weight)
    torch.testing.assert_close(*weights)
    assert weights[0][0, 0] > 1
