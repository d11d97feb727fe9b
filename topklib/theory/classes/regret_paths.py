"""Train on an exact risk, and follow both regrets from epoch to epoch."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from topklib import _checks as check
from topklib import _loop
from topklib._checks import Array
from topklib.losses import AnyLoss, Loss, get_loss
from topklib.theory import optima
from topklib.theory.classes.problems import KnownProblem, distributions_of
from topklib.theory.inputs import as_costs
from topklib.theory.regret import rounding_error, selector_regret, topk_regret
from topklib.training import fit_model, inputs_and_width, predict_scores


@dataclass(frozen=True)
class RegretPath:
    """The mean regrets `eps` and `t` at first and after each epoch, and the last `scores`."""

    loss: Loss
    eps: np.ndarray
    t: np.ndarray
    scores: np.ndarray


@_loop.torch_defaults()
def _follow(
    inputs: Array,
    weights: np.ndarray,
    loss: Loss,
    target_regret: Callable[[np.ndarray], np.ndarray],
    model: nn.Module | None,
    epochs: int,
    lr: float,
    device: str,
    seed: int,
    progress: bool,
) -> RegretPath:
    where, history = _loop.pick_device(device), []
    w = torch.tensor(weights).float().to(where)

    def objective(scores: Tensor, rows: Tensor) -> Tensor:
        return loss.weighted(scores, w[rows]).mean()

    with _loop.seeded(seed, where):
        if model is None:
            model = _loop.mlp(check.feature_matrix(inputs).shape[1], 64, w.shape[1])
        x, width = inputs_and_width(model, inputs)
        if width != w.shape[1]:
            raise ValueError(f"the model gives {width} scores, but p has {w.shape[1]} labels")

        def note_scores() -> None:
            history.append(check.to_numpy(predict_scores(model, x)).astype(float))

        note_scores()
        recipe = _loop.Recipe(epochs, lr, weight_decay=0, anneal=True)
        fit_model(model, x, objective, recipe, where, progress=progress, after_epoch=note_scores)
    best = optima.best_risk(loss, weights).mean()
    risks = np.array([optima.risk(loss, weights, scores).mean() for scores in history])
    eps = (risks - best).clip(min=0) + rounding_error(risks + best + weights.sum(-1).mean())
    t = np.array([target_regret(scores).mean() for scores in history])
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
    """Train a model on the exact conditional risk, and follow `surrogate_regret` and `topk_regret`.

    They are distances from the Bayes risks, so `regret_bound` holds for them whatever the model.

    Args:
        model: a torch model with n outputs, trained in place; by default a 64-64 ReLU network.
        lr: Adam's learning rate, which falls to 0 along a cosine.
    """
    p = distributions_of(problem)
    chosen = get_loss(loss).at(check.one_k(k, p.shape[1]))
    w, target = optima.weights(chosen, p), partial(topk_regret, p, k=k)
    return _follow(problem.x, w, chosen, target, model, epochs, lr, device, seed, progress)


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
    """`regret_path` for a selector, on (N, d) inputs and the (N, m) expected costs of each k."""
    chosen, c = get_loss(loss).at(1), as_costs(costs)
    if c.ndim != 2:
        raise ValueError(f"costs must have shape (inputs, choices), not {c.shape}")
    check.same_rows(x, "x", c, "costs")
    w, target = chosen.cost_weights(c), partial(selector_regret, c)
    return _follow(x, w, chosen, target, None, epochs, 5e-3, device, seed, progress)
