"""Search a class of models for its least risk on a known distribution, with SciPy."""

import copy
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.optimize
import scipy.sparse
import torch
from numpy.random import Generator
from torch import Tensor, nn

from topklib import _checks as check
from topklib import _loop
from topklib.losses import Loss
from topklib.theory import optima
from topklib.theory.regret import topk_risk
from topklib.training import model_inputs, placement_of

Risk = Callable[[Tensor], Tensor]
"""A mean risk, as a function of the (N, n) scores."""

TOLERANCE = 1e-5
"""A risk counts as the least if convexity proves it to be this close."""


class Fit(NamedTuple):
    """(n, d) weights, and whether their risk is `certain` to be the least."""

    weights: np.ndarray
    certain: bool


def _surrogate_risk(loss: Loss, p: np.ndarray) -> Risk:
    w = torch.tensor(optima.weights(loss, p))
    return lambda scores: loss.weighted(scores, w).mean()


def _soft_topk_risk(p: np.ndarray, k: int, sharpness: float, scores: Tensor) -> Tensor:
    """The top-k risk, with a sigmoid for the step between the k-th score and the next."""
    edge = scores.topk(min(k + 1, scores.shape[1])).values[:, -2:].mean(1, keepdim=True)
    centred = scores - scores.mean(1, keepdim=True)
    scale = (centred.square().mean() + 1e-300).sqrt()
    return (torch.tensor(p) * torch.sigmoid(sharpness * (edge - scores) / scale)).sum(1).mean()


def _descend(
    objective: Risk, start: np.ndarray, steps: int, bounds: scipy.optimize.Bounds | None = None
) -> scipy.optimize.OptimizeResult:
    def with_slope(values: np.ndarray) -> tuple[float, np.ndarray]:
        point = torch.tensor(values, requires_grad=True)
        value = objective(point)
        return value.item(), torch.autograd.grad(value, point)[0].numpy()

    options = {"maxiter": steps, "maxfun": 2 * steps, "ftol": 1e-15, "gtol": 1e-11}
    with _loop.torch_defaults(), torch.enable_grad():
        return scipy.optimize.minimize(
            with_slope, start, method="L-BFGS-B", jac=True, bounds=bounds, options=options
        )


def _descend_linear(x: np.ndarray, risk: Risk, limit: float, start: np.ndarray, steps: int) -> Fit:
    """`certain` holds only for a convex risk, which lies above its tangent plane."""
    scale = np.where(x.any(0), np.sqrt((x**2).mean(0)), 1)
    inputs, limits = torch.tensor(x / scale), np.tile(limit * scale, len(start))
    found = _descend(
        lambda point: risk(inputs @ point.view(start.shape).T),
        (start * scale).ravel(),
        steps,
        scipy.optimize.Bounds(-limits, limits),
    )
    excess = found.jac @ found.x + abs(found.jac) @ limits
    return Fit((found.x.reshape(start.shape) / scale).clip(-limit, limit), bool(excess < TOLERANCE))


def _hinge_weights(x: np.ndarray, p: np.ndarray, limit: float) -> np.ndarray:
    """The hinge risk has corners. Its dual is a linear programme with a row for each weight."""
    (rows, n), d = p.shape, x.shape[1]
    slopes, unit = scipy.sparse.kron(np.eye(n) - 1 / n, x.T), scipy.sparse.eye(n * d)
    most = np.r_[(1 - p.T).clip(min=0).ravel(), np.full(2 * n * d, np.inf)]
    found = scipy.optimize.linprog(
        np.r_[-np.ones(n * rows), np.full(2 * n * d, limit)],
        A_eq=scipy.sparse.hstack([slopes, -unit, unit]),
        b_eq=np.zeros(n * d),
        bounds=np.column_stack([np.zeros(len(most)), most]),
    )
    if not found.success:
        raise ValueError(f"the hinge loss's linear programme failed; scale x: {found.message}")
    return found.eqlin.marginals.reshape(n, d).clip(-limit, limit)


def _logistic_weights(x: np.ndarray, p: np.ndarray, limit: float) -> np.ndarray:
    risk = partial(nn.functional.cross_entropy, target=torch.tensor(p))
    return _descend_linear(x, risk, limit, np.zeros((p.shape[1], x.shape[1])), 200).weights


def linear_surrogate(x: np.ndarray, p: np.ndarray, loss: Loss, limit: float, rng: Generator) -> Fit:
    """The best weights in [−limit, limit]; for a loss that is not convex, of several starts."""
    risk, zero = _surrogate_risk(loss, p), np.zeros((p.shape[1], x.shape[1]))
    if loss.name == "hinge":
        return Fit(_hinge_weights(x, p, limit), True)
    if loss.convex:
        return _descend_linear(x, risk, limit, zero, 2000)
    drawn = rng.uniform(-limit, limit, (2, *zero.shape))
    starts = [zero, _logistic_weights(x, p, limit), *drawn]
    ends = [_descend_linear(x, risk, limit, start, 150).weights for start in starts]
    return Fit(min(ends, key=lambda weights: risk(torch.tensor(x @ weights.T)).item()), False)


def linear_topk(x: np.ndarray, p: np.ndarray, k: int, limit: float, rng: Generator) -> Fit:
    """Sharpen a soft top-k risk from two starts. Scaling to `limit` then changes no order."""
    trials = [np.zeros((p.shape[1], x.shape[1]))]
    drawn = rng.normal(size=trials[0].shape)
    for start in (_logistic_weights(x, p, 1e6), drawn):
        trials.append(start)
        for sharpness in (3, 15, 75):
            risk = partial(_soft_topk_risk, p, k, sharpness)
            trials.append(_descend_linear(x, risk, 1e6, trials[-1], 30).weights)
    scaled = [weights / (abs(weights).max() or 1) * limit for weights in trials]
    return Fit(min(scaled, key=lambda weights: topk_risk(p, x @ weights.T, k).mean()), False)


def improved_scores(
    model: nn.Module, x: np.ndarray, p: np.ndarray, loss: Loss, k: int, steps: int
) -> list[np.ndarray]:
    """The scores of copies of `model`, after descent on the top-k risk and on the surrogate's."""
    model = copy.deepcopy(model).eval()
    free = {name: each for name, each in model.named_parameters() if each.requires_grad}
    if not (free and steps):
        return []
    inputs = model_inputs(model, x).to(placement_of(model)[0])
    start = np.concatenate([check.to_numpy(each).ravel() for each in free.values()], dtype=float)

    def scores(point: Tensor) -> Tensor:
        parts = dict(zip(free, point.split([each.numel() for each in free.values()]), strict=True))
        values = {name: parts[name].to(old).view_as(old) for name, old in free.items()}
        return torch.func.functional_call(model, values, (inputs,)).cpu().double()

    def descended(risk: Risk) -> np.ndarray:
        found = _descend(lambda point: risk(scores(point)), start, steps)
        return check.to_numpy(scores(torch.from_numpy(found.x)))

    ends = descended(partial(_soft_topk_risk, p, k, 15)), descended(_surrogate_risk(loss, p))
    return [end for end in ends if np.isfinite(end).all()]
