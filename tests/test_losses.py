import math

import mpmath
import numpy as np
import pytest
import sympy
import torch

import topklib as tk

each_loss = pytest.mark.parametrize("name", tk.LOSSES)
LN2 = math.log(2)


def by_definition(name, scores, y):
    """The paper's formula, from the sympy Φ, in mpmath."""
    u = sympy.Symbol("u")
    phi, h = sympy.lambdify(u, tk.LOSSES[name].phi(u), "mpmath"), [mpmath.mpf(x) for x in scores]
    wrong = h[:y] + h[y + 1 :]
    if tk.LOSSES[name].constrained:
        return float(sum(phi(sum(h) / len(h) - x) for x in wrong))
    return float(phi(sum(mpmath.exp(x - h[y]) for x in wrong)))


@pytest.mark.parametrize(
    "name, scores, params, expected",
    [
        ("logistic", [0, 0, LN2], {}, math.log(4)),
        ("sum_exp", [0, 0, LN2], {}, 3),
        ("mae", [0, 0, LN2], {}, 0.75),
        ("gce", [0, 0, LN2], {"alpha": 0.5}, 1),
        ("constrained_exp", [5, 3, 7], {}, math.exp(-2) + math.exp(2)),
        ("squared_hinge", [5, 3, 7], {}, 9),
        ("hinge", [5, 3, 7], {}, 3),
        ("rho_margin", [5, 3, 7], {"rho": 4}, 1.5),
    ],
)
def test_values_worked_by_hand(name, scores, params, expected):
    assert float(tk.surrogate_loss([scores], [0], name, **params)) == pytest.approx(expected)


@each_loss
def test_plain_and_cost_sensitive_forms_follow_phi(name):
    rng = np.random.default_rng(0)
    scores, costs = 2 * rng.normal(size=(6, 4)), rng.random((6, 4))
    plain = np.array([[by_definition(name, row, y) for y in range(4)] for row in scores])
    assert tk.surrogate_loss(scores, [2] * 6, name, "none").numpy() == pytest.approx(plain[:, 2])
    assert float(tk.surrogate_loss(scores, [2] * 6, name, "sum")) == pytest.approx(
        plain[:, 2].sum()
    )
    if tk.LOSSES[name].constrained:
        terms = plain.sum(1, keepdims=True) / 3 - plain
        weights, shifted = costs, costs - costs.min(1, keepdims=True)
    else:
        terms, weights, shifted = plain, 1 - costs, costs.max(1, keepdims=True) - costs
    for shift, w in ((False, weights), (True, shifted)):
        found = tk.cost_sensitive_loss(scores, costs, name, "none", shift=shift)
        assert found.numpy() == pytest.approx((w * terms).sum(1))


@each_loss
def test_gradients(name):
    generator = torch.Generator().manual_seed(0)
    scores = torch.randn(4, 5, dtype=torch.float64, generator=generator).requires_grad_()
    costs = torch.rand(4, 5, generator=generator)
    assert torch.autograd.gradcheck(lambda s: tk.surrogate_loss(s, [0, 1, 4, 4], name), scores)
    assert torch.autograd.gradcheck(lambda s: tk.cost_sensitive_loss(s, costs, name), scores)


@each_loss
def test_a_large_batch_has_the_values_and_derivatives_of_small_ones(name):
    generator = torch.Generator().manual_seed(0)
    scores = torch.randn(700, 1000, dtype=torch.float64, generator=generator).requires_grad_()
    labels, upstream = torch.arange(700), torch.rand(700, generator=generator)
    results = []
    for size in (700, 100):
        parts = zip(scores.split(size), labels.split(size), strict=True)
        values = torch.cat([tk.surrogate_loss(s, y, name, "none") for s, y in parts])
        total = (values * upstream).sum()
        (first,) = torch.autograd.grad(total, scores, retain_graph=True)
        assert torch.equal(first.clone(), torch.autograd.grad(total, scores, retain_graph=True)[0])
        (again,) = torch.autograd.grad(total, scores, create_graph=True)
        penalty = again.square().sum() + scores.sum()
        results.append((values, first, torch.autograd.grad(penalty, scores)[0]))
    torch.testing.assert_close(*results)


def test_large_logits():
    scores = torch.tensor([[1000.0, 0]], requires_grad=True)
    loss = tk.surrogate_loss(scores, [1])
    assert loss == 1000 and torch.autograd.grad(loss, scores)[0].tolist() == [[1, -1]]
    assert tk.surrogate_loss(scores, [1], "sum_exp") == math.inf
    for name in tk.LOSSES:  # a confident right answer must not overflow on the way
        for loss in (
            tk.surrogate_loss(scores, [0], name),
            tk.cost_sensitive_loss(scores, [[0, 1]], name),
        ):
            assert loss == 0 and torch.autograd.grad(loss, scores)[0].isfinite().all()


@each_loss
def test_minus_infinity_masks_a_class(name):
    scores = torch.tensor([[1.0, 2, -math.inf]], requires_grad=True)
    if tk.LOSSES[name].constrained:
        with pytest.raises(ValueError, match="row 0.*cannot centre"):
            tk.surrogate_loss(scores, [0], name)
        return
    expected = tk.surrogate_loss([[1.0, 2]], [0], name).item()
    for loss in (
        tk.surrogate_loss(scores, [0], name),
        tk.cost_sensitive_loss(scores, [[0, 1, 1]], name),
    ):
        assert loss.item() == pytest.approx(expected)
        assert torch.autograd.grad(loss, scores)[0].isfinite().all()
    for row in ([math.inf, 0], [-math.inf, -math.inf]):
        with pytest.raises(ValueError, match="inf, in row 0"):
            tk.surrogate_loss([row], [0], name)


@each_loss
def test_half_precision_is_computed_in_float32(name):
    scores = torch.tensor([[14.0, -14, 0]], dtype=torch.float16, requires_grad=True)
    loss = tk.surrogate_loss(scores, [1], name)
    assert loss.dtype == torch.float32 and loss.requires_grad
    assert loss.item() == pytest.approx(by_definition(name, [14, -14, 0], 1), rel=1e-5)


def test_costs_are_normalised_by_one_constant():
    scores = np.tile(np.arange(100.0)[::-1], (2, 1))
    prices = 0.05 * np.log([1, 64])
    expected = np.array([prices, 1 + prices]) / (1 + prices[1])
    assert tk.cardinality_costs(scores, [0, 99], [1, 64]) == pytest.approx(expected)
    own = tk.cardinality_costs(scores, [0, 1], [2, 1], lam=1, size_cost=lambda k: k**2)
    assert own.tolist() == [[0.8, 0.2], [0.8, 0.4]]


def test_the_papers_choices_of_k_stay_below_n():
    found = [tk.sets.doubling_ks(n) for n in (2, 8, 9, 1000)]
    assert found == [[1], [1, 2, 4], [1, 2, 4, 8], [1, 2, 4, 8, 16, 32, 64]]


def test_the_plug_in_rule_reads_probabilities_as_such():
    p = np.array([[0.98, 0.01, 0.01], [0.5, 0.49, 0.01]])
    assert tk.sets.plug_in_k(p).tolist() == tk.sets.plug_in_k(np.log(p)).tolist() == [1, 2]
    assert tk.sets.plug_in_k(p, probabilities=False).tolist() == [2, 2]


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: tk.surrogate_loss([[1, 2]], [0], "svm"), "unknown loss 'svm'.*logistic"),
        (lambda: tk.surrogate_loss([[1, 2]], [0], "gce", alpha=1), r"alpha must lie in \(0, 1\)"),
        (lambda: tk.surrogate_loss([[1, 2]], [0], rho=1), "no parameter 'rho'"),
        (lambda: tk.surrogate_loss([[1, 2]], [0], reduction="max"), "unknown reduction"),
        (lambda: tk.cost_sensitive_loss([[1, 2]], [[0, 1.21]]), r"\[0, 1\], but row 0"),
        (lambda: tk.cost_sensitive_loss([[1, 2]], [[0, 1, 1]]), r"\(1, 2\).*\(1, 3\)"),
        (lambda: tk.cardinality_costs([[1, 2]], [0], [1], lam=-1), "lam must lie"),
        (lambda: tk.cardinality_costs([[1, 2]], [0], [1], size_cost=lambda k: -k), "size_cost"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
