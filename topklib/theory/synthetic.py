"""Problems whose p(y|x) is known, so that regrets are computed and not guessed from test error."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from topklib import _checks as check
from topklib import _loop
from topklib._checks import Array
from topklib.losses import AnyLoss, Loss, get_loss
from topklib.sets.costs import SizeCost, _prices
from topklib.theory import _optima
from topklib.theory.regret import (
    _costs,
    _distribution,
    _in_order,
    _paired,
    _rounding,
    selector_regret,
    topk_regret,
)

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
    """Gaussian points in the plane, with p = softmax(sharpness · Wx) for a Gaussian W."""
    rng = np.random.default_rng(check.whole(seed, "seed", 0))
    w = rng.normal(size=(2, check.whole(n, "n", 2)))
    x = rng.normal(size=(check.whole(rows, "rows", 1), 2))
    logits = check.number(sharpness, "sharpness") * x @ w
    return KnownProblem(x, torch.from_numpy(logits).softmax(1).numpy())


def top2_separable() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Seven points in the style of Yang and Koyejo, their labels, and a W of top-2 error 0.

    Without an intercept, the linear minimiser of each comp-sum loss has top-2 error 1/7.
    """
    x = np.vstack([np.eye(3), np.eye(3), [[-1, 0, 0]]])
    return x, np.array([0, 1, 2, 0, 1, 2, 0]), np.array([[2.0, 0, 0], [1, 1, 0], [3, 0, 1]])


def expected_costs(
    p: Array, scores: Array, ks: Sequence[int], lam: float = 0.05, size_cost: SizeCost = "log"
) -> Array:
    """The mean of `cardinality_costs` when the label is drawn from `p`, as (..., len(ks))."""
    q, s = (x.astype(float) for x in _paired(_distribution(p), scores))
    sizes = check.many_k(ks, q.shape[-1])
    prices = _prices(sizes, lam, size_cost).numpy()
    missed = (1 - _in_order(q, s).cumsum(-1)[..., np.array(sizes) - 1]).clip(0, 1)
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
) -> list[np.ndarray]:
    """Train a small network on an exact risk. Returns its scores at first and after each epoch."""
    where, history = _loop.pick_device(device), []
    check.same_rows(inputs, "x", weights, "its distribution")
    x, w = check.feature_matrix(inputs).to(where), torch.tensor(weights).float().to(where)
    with _loop.seeded(seed, where):
        network = _loop.mlp(x.shape[1], 64, w.shape[1]).to(where)

        def after_epoch() -> None:
            history.append(check.to_numpy(network(x)).astype(float))

        after_epoch()
        recipe = _loop.Recipe(epochs, lr=5e-3, weight_decay=0, anneal=True)

        def batch_loss(rows: Tensor) -> Tensor:
            return risk(network(x[rows]), w[rows]).mean()

        _loop.fit(network, batch_loss, len(x), recipe, progress=progress, after_epoch=after_epoch)
    return history


def _path(
    x: Array,
    w: np.ndarray,
    loss: Loss,
    target_regret: Callable[[np.ndarray], np.ndarray],
    epochs: int,
    device: str,
    seed: int,
    progress: bool,
) -> RegretPath:
    history = _fit_known(x, w, loss._weighted, epochs, device, seed, progress)
    best = _optima.best_risk(loss, w)
    risks = np.array([np.mean(_optima.risk(loss, w, scores)) for scores in history])
    eps = (risks - best.mean()).clip(min=0) + _rounding(risks + best.mean() + w.sum(-1).mean())
    t = np.array([np.mean(target_regret(scores)) for scores in history])
    return RegretPath(loss, eps, t, history[-1])


def regret_path(
    problem: KnownProblem,
    loss: AnyLoss,
    k: int = 2,
    *,
    epochs: int = 60,
    device: str = "auto",
    seed: int = 0,
    progress: bool = False,
) -> RegretPath:
    """Train a 64-64 ReLU network on the exact conditional risk, and follow both regrets."""
    chosen, p = get_loss(loss), _distribution(problem.p)
    chosen = chosen._at(check.one_k(k, p.shape[-1]))
    w = _optima.weights(chosen, p)
    return _path(
        problem.x, w, chosen, lambda s: topk_regret(p, s, k), epochs, device, seed, progress
    )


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
    """The same for a selector, given the expected cost of each k at each input."""
    chosen, c = get_loss(loss)._at(1), _costs(costs)
    w = chosen._cost_weights(c)
    return _path(x, w, chosen, lambda s: selector_regret(c, s), epochs, device, seed, progress)
