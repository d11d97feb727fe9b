"""Problems whose p(y|x) is known, so that regrets are computed and not guessed from test error."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from topklib import _checks as check
from topklib import _loop
from topklib._checks import Array
from topklib.costs import SizeCost, size_prices
from topklib.losses import AnyLoss, Loss, get_loss
from topklib.theory import optima
from topklib.theory.regret import (
    _costs,
    _distribution,
    in_order,
    paired_rows,
    rounding_error,
    selector_regret,
    topk_regret,
)
from topklib.training import model_inputs, placement_of, predict_scores

__all__ = [
    "KnownProblem",
    "RegretPath",
    "expected_costs",
    "regret_path",
    "selector_regret_path",
    "softmax_problem",
    "top2_separable",
]


@dataclass(frozen=True)
class KnownProblem:
    """Equally likely inputs `x` (N, d), and the distribution `p` (N, n) of the label at each."""

    x: np.ndarray
    p: np.ndarray

    def _checked(self) -> np.ndarray:
        """`p` in floats, once it is known to hold one distribution for each input."""
        p = _distribution(self.p).astype(float)
        if p.ndim != 2:
            raise ValueError(f"p must have shape (inputs, labels), not {p.shape}")
        check.same_rows(self.x, "x", p, "its distribution")
        return p


@dataclass(frozen=True)
class RegretPath:
    """The mean regrets `eps` and `t` after each epoch, and the last `scores`."""

    loss: Loss
    eps: np.ndarray
    t: np.ndarray
    scores: np.ndarray


def softmax_problem(
    n: int = 5, rows: int = 2000, sharpness: float = 2.0, seed: int = 0
) -> KnownProblem:
    """Gaussian points in the plane, with p = softmax(sharpness · Wx) for a Gaussian W.

    Args:
        n, rows: the numbers of labels and of inputs.
        sharpness: 0 makes all labels equally likely, and a large value makes one certain.

    Returns:
        The problem, with `x` (rows, 2) and `p` (rows, n).
    """
    rng = np.random.default_rng(check.whole(seed, "seed", 0))
    w = rng.normal(size=(2, check.whole(n, "n", 2)))
    x = rng.normal(size=(check.whole(rows, "rows", 1), 2))
    logits = check.number(sharpness, "sharpness") * x @ w
    return KnownProblem(x, torch.from_numpy(logits).softmax(1).numpy())


def top2_separable() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Seven points in the style of Yang and Koyejo, their labels, and a W of top-2 error 0.

    Without an intercept, the linear minimiser of each comp-sum loss has top-2 error 1/7.

    Returns:
        The points (7, 3), the labels (7,) and W (3, 3).

    References:
        Yang and Koyejo 2020, On the consistency of top-k surrogate losses.
    """
    x = np.vstack([np.eye(3), np.eye(3), [[-1, 0, 0]]])
    return x, np.array([0, 1, 2, 0, 1, 2, 0]), np.array([[2.0, 0, 0], [1, 1, 0], [3, 0, 1]])


def expected_costs(
    p: Array, scores: Array, ks: Sequence[int], lam: float = 0.05, size_cost: SizeCost = "log"
) -> Array:
    """c_k = (top-k risk + λ C(k)) / (1 + λ max C): the mean of `cardinality_costs` under `p`.

    Args:
        p, scores: (..., n) distributions of the label, and the base model's scores.
        ks, lam, size_cost: the m choices of k, λ and C.

    Returns:
        (..., m) costs in [0, 1].

    References:
        Mao, Mohri and Zhong 2024, Lemma 20.
    """
    q, s = (x.astype(float) for x in paired_rows(_distribution(p), scores))
    sizes = check.many_k(ks, q.shape[-1])
    prices = size_prices(sizes, lam, size_cost).numpy()
    missed = (1 - in_order(q, s).cumsum(-1)[..., np.array(sizes) - 1]).clip(0, 1)
    return check.like((missed + prices) / (1 + prices.max()), scores)


@_loop.torch_defaults()
def _fit_known(
    inputs: Array,
    weights: np.ndarray,
    risk: Callable[[Tensor, Tensor], Tensor],
    epochs: int,
    device: str,
    seed: int,
    progress: bool,
    model: nn.Module | None = None,
    lr: float = 5e-3,
) -> list[np.ndarray]:
    """Train a model on an exact risk. Returns its scores at first and after each epoch."""
    where, history = _loop.pick_device(device), []
    check.same_rows(inputs, "x", weights, "its distribution")
    x = (check.feature_matrix(inputs) if model is None else model_inputs(model, inputs)).to(where)
    w, recipe = (
        torch.tensor(weights).float().to(where),
        _loop.Recipe(epochs, lr, weight_decay=0, anneal=True),
    )
    with _loop.seeded(seed, where):
        network = _loop.mlp(x.shape[1], 64, w.shape[1]) if model is None else model

        def after_epoch() -> None:
            scores = check.to_numpy(predict_scores(network, x)).astype(float)
            if scores.shape != weights.shape:
                raise ValueError(f"the scores have shape {scores.shape}, but p has {weights.shape}")
            history.append(scores)

        def batch_loss(rows: Tensor) -> Tensor:
            return risk(network(x[rows]), w[rows]).mean()

        home = placement_of(network)[0]
        try:
            network.to(where)
            after_epoch()
            _loop.fit(
                network, batch_loss, len(x), recipe, progress=progress, after_epoch=after_epoch
            )
        finally:
            network.to(home)
    return history


def _path(
    history: list[np.ndarray],
    w: np.ndarray,
    loss: Loss,
    target_regret: Callable[[np.ndarray], np.ndarray],
) -> RegretPath:
    best = optima.best_risk(loss, w)
    risks = np.array([np.mean(optima.risk(loss, w, scores)) for scores in history])
    eps = (risks - best.mean()).clip(min=0) + rounding_error(risks + best.mean() + w.sum(-1).mean())
    t = np.array([np.mean(target_regret(scores)) for scores in history])
    return RegretPath(loss, eps, t, history[-1])


def regret_path(
    problem: KnownProblem,
    loss: AnyLoss,
    k: int = 2,
    *,
    model: nn.Module | None = None,
    epochs: int = 60,
    lr: float = 5e-3,
    device: str = "auto",
    seed: int = 0,
    progress: bool = False,
) -> RegretPath:
    """Train a model on the exact conditional risk, and follow both regrets.

    They are distances from the Bayes risks, so `regret_bound` holds for them whatever the model.

    Args:
        problem: equally likely inputs `x` (N, d), and the distributions `p` (N, n).
        model: a torch model with n outputs, which is trained in place. By default, a new 64-64
            ReLU network.
        lr: Adam's learning rate, which falls to 0 along a cosine.

    Returns:
        The means of `surrogate_regret` and `topk_regret`, each (epochs + 1,), and the last scores.
    """
    if model is not None and not isinstance(model, nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, not {type(model).__name__}")
    chosen, p = get_loss(loss), _distribution(problem.p)
    chosen = chosen.at(check.one_k(k, p.shape[-1]))
    w = optima.weights(chosen, p)
    history = _fit_known(problem.x, w, chosen.weighted, epochs, device, seed, progress, model, lr)
    return _path(history, w, chosen, lambda s: topk_regret(p, s, k))


def selector_regret_path(
    x: Array,
    costs: Array,
    loss: AnyLoss,
    *,
    epochs: int = 60,
    device: str = "auto",
    seed: int = 0,
    progress: bool = False,
) -> RegretPath:
    """`regret_path` for a selector, which is a 64-64 ReLU network.

    Args:
        x, costs: (N, d) inputs, and (N, m) expected costs of each k.

    Returns:
        The means of `cost_sensitive_regret` and `selector_regret`, each (epochs + 1,).
    """
    chosen, c = get_loss(loss).at(1), _costs(costs)
    w = chosen.cost_weights(c)
    history = _fit_known(x, w, chosen.weighted, epochs, device, seed, progress)
    return _path(history, w, chosen, lambda s: selector_regret(c, s))
