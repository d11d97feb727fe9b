"""The minimizability gap and the approximation error of a listed or a linear class.

Section 2 of Mao, Mohri and Zhong 2024 defines them, and docs/proofs-bounded.md has the method.
"""

from dataclasses import dataclass, field

import numpy as np
import torch
from torch import nn

from topklib import _checks as check
from topklib import _loop
from topklib._checks import Array
from topklib.losses import AnyLoss, get_loss
from topklib.theory import optima
from topklib.theory.classes import _fitting
from topklib.theory.classes.problems import KnownProblem, distributions_of
from topklib.theory.regret import best_risk, best_topk_risk, conditional_risk, topk_risk


@dataclass(frozen=True)
class Gaps:
    """Three risks, in decreasing order: of the best hypothesis, of the best one at each input
    separately, and of the best of all functions.

    With `upper_estimate`, `best_in_class` is only the least risk that a search found. Then it and
    both gaps can be too large, never too small, and a model's estimation error, which is its risk
    less `best_in_class`, can be too small. `model` is the best linear model, in float64.
    """

    best_in_class: float
    pointwise_best: float
    bayes: float
    upper_estimate: bool = False
    model: nn.Linear | None = field(default=None, repr=False, compare=False)

    @property
    def minimizability(self) -> float:
        """M: what is lost because one hypothesis must serve all inputs."""
        return self.best_in_class - self.pointwise_best

    @property
    def approximation(self) -> float:
        """A: what is lost against the best of all functions."""
        return self.best_in_class - self.bayes


def minimizability_gap(
    p: Array, hypotheses: Array, loss: AnyLoss = "logistic", *, k: int | None = None
) -> Gaps:
    """M = min_h mean_x risk(h, x) − mean_x min_h risk(h, x), for a class that can be listed.

    A sample of a large class is another class, with other gaps: see `linear_gaps`.

    Args:
        p: (N, n) distributions of the label, at equally likely inputs.
        hypotheses: (H, N, n) scores of every member of the class, such as a fine grid of weights.
        k: if given, the loss is the top-k loss and not a surrogate.
    """
    q, scores = check.to_numpy(p), check.to_numpy(hypotheses)
    if scores.ndim != 3 or scores.shape[1:] != q.shape:
        raise ValueError(f"hypotheses must have shape (H, *{q.shape}), not {scores.shape}")
    risks = conditional_risk(q, scores, loss) if k is None else topk_risk(q, scores, k)
    bayes = best_risk(q, loss) if k is None else best_topk_risk(q, k)
    return Gaps(float(risks.mean(1).min()), float(risks.min(0).mean()), float(np.mean(bayes)))


def _as_module(weights: np.ndarray, bias: bool) -> nn.Linear:
    """With `bias`, that is the last column of `weights`."""
    n, d = len(weights), weights.shape[1] - bias
    model = nn.Linear(d, n, bias, device="meta")
    model.weight = nn.Parameter(torch.tensor(weights[:, :d]))
    if bias:
        model.bias = nn.Parameter(torch.tensor(weights[:, d]))
    return model


@_loop.torch_defaults()
def linear_gaps(
    problem: KnownProblem,
    weight_bound: float,
    loss: AnyLoss = "logistic",
    *,
    k: int | None = None,
    bias: bool = True,
    seed: int = 0,
    **params: float,
) -> Gaps:
    """The gaps of the linear models h(x) = Ax + b with every entry of A and b in [−W, W].

    At x their scores fill [−B, B] with B = W (‖x‖₁ + 1), which gives the best risk at each input
    in closed form. SciPy finds the best single model. The result is an `upper_estimate` unless
    convexity proves it to be within 1e-5: so always for MAE, GCE, ρ-margin and the top-k loss.

    Args:
        weight_bound: W.
        loss, **params: one of the paper's eight losses.
        k: if given, the loss is the top-k loss and not a surrogate.
        bias: whether the models have a b.
        seed: for the starts of a search that is not convex.

    >>> two_inputs = KnownProblem([[1], [-1]], [[0.9, 0.1], [0.5, 0.5]])
    >>> round(linear_gaps(two_inputs, np.log(3) / 2, bias=False).minimizability, 5)
    0.06552
    """
    limit = check.number(weight_bound, "weight_bound", strict=True)
    p, chosen = distributions_of(problem), get_loss(loss, **params)
    rng = np.random.default_rng(check.whole(seed, "seed", 0))
    check.feature_matrix(problem.x, keep_precision=True)
    x = check.to_numpy(problem.x).astype(float)
    x = np.column_stack([x, np.ones(len(x))]) if bias else x
    reach = limit * abs(x).sum(1)
    if k is None:
        bayes = best_risk(p, chosen)
        pointwise = optima.best_risk(chosen, optima.weights(chosen, p), bound=reach)
        fit = _fitting.linear_surrogate(x, p, chosen, limit, rng)
        best = conditional_risk(p, x @ fit.weights.T, chosen)
    else:
        bayes = best_topk_risk(p, k)
        pointwise = np.where(reach > 0, bayes, topk_risk(p, 0 * p, k))  # at x = 0 all scores tie
        fit = _fitting.linear_topk(x, p, k, limit, rng)
        best = topk_risk(p, x @ fit.weights.T, k)
    # Rounding must not make a gap negative.
    bayes, pointwise, best = np.maximum.accumulate(np.mean([bayes, pointwise, best], 1)).tolist()
    return Gaps(best, pointwise, bayes, not fit.certain, _as_module(fit.weights, bool(bias)))
