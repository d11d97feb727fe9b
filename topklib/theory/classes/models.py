"""The bound on a model of one's own, on a known distribution."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from torch import nn

from topklib import _checks as check
from topklib import _loop
from topklib._checks import Array
from topklib.losses import AnyLoss, Loss, get_loss
from topklib.theory import regret
from topklib.theory.bounds import regret_bound
from topklib.theory.classes import _fitting
from topklib.theory.classes.gaps import Gaps, linear_gaps
from topklib.theory.classes.synthetic import KnownProblem
from topklib.training import predict_scores

__all__ = ["ModelBound", "model_bound"]


@dataclass(frozen=True)
class ModelBound:
    """A model's mean regrets within its class, and what the theory promises for it.

    Attributes:
        t, eps: the top-k and the surrogate risk, less the mean best risk at each input. So each is
            the estimation error plus the minimizability gap.
        topk_gaps, gaps: the class's gaps for the two losses. The best risk in the class cancels
            from `t`, `eps` and `bound`, so these stand even where it is an upper estimate.
        bound: t is at most this. It is 1 for a loss with no bound.
        before_jensen: the mean of the bounds at the single inputs, between `t` and `bound`.
        guessing: the top-k regret of k labels that are drawn at random.
    """

    t: float
    eps: float
    topk_gaps: Gaps
    gaps: Gaps
    bound: float
    before_jensen: float
    guessing: float

    @property
    def slack(self) -> float:
        """The bound less the regret."""
        return self.bound - self.t

    @property
    def informative(self) -> bool:
        """Whether the bound shows that the model beats guessing."""
        return self.bound < self.guessing

    def __str__(self) -> str:
        lines = [f"top-k regret t = {self.t:.3g}, surrogate regret ε = {self.eps:.3g}"]
        for name, gaps in (("top-k", self.topk_gaps), ("surrogate", self.gaps)):
            sign = "≤" if gaps.upper_estimate else "="
            m, a = gaps.minimizability, gaps.approximation
            lines.append(f"{name} gaps: M {sign} {m:.4f}, A {sign} {a:.4f}")
        lines.append(
            f"bound {self.bound:.3g}, with a slack of {self.slack:.3g}: it says "
            f"{'more' if self.informative else 'no more'} than guessing ({self.guessing:.3g})"
        )
        return "\n".join(lines)


def _require_member(model: object, weight_bound: float) -> nn.Linear:
    if not isinstance(model, nn.Linear):
        raise TypeError(f"weight_bound needs a torch.nn.Linear, not {type(model).__name__}")
    largest = max(each.abs().max().item() for each in model.parameters())
    if largest > check.number(weight_bound, "weight_bound", strict=True) * (1 + 1e-6):
        raise ValueError(
            f"the model is outside the class of weight_bound = {weight_bound:g}: it has a weight "
            f"or bias of size {largest:g}"
        )
    return model


def _architecture_gaps(
    model: nn.Module, x: Array, p: np.ndarray, loss: Loss, k: int, steps: int
) -> list[Gaps]:
    """Upper estimates for the models of this shape, from descent on each of the two risks."""
    risks: list[_fitting.Risk] = [
        partial(_fitting.soft_topk_risk, p, k, 15),
        _fitting.surrogate_risk(loss, p),
    ]
    if not (steps and any(each.requires_grad for each in model.parameters())):
        risks = []
    trials = [_fitting.improved_scores(model, x, risk, steps) for risk in risks]
    trials = [scores for scores in trials if np.isfinite(scores).all()]
    topk = min((regret.topk_risk(p, scores, k).mean() for scores in trials), default=np.inf)
    least = min((regret.conditional_risk(p, s, loss).mean() for s in trials), default=np.inf)
    bayes = float(regret.best_topk_risk(p, k).mean()), float(regret.best_risk(p, loss).mean())
    return [Gaps(float(best), floor, floor, True) for best, floor in zip((topk, least), bayes)]


def _function_gaps(p: np.ndarray, loss: Loss, k: int, score_bound: float | None) -> list[Gaps]:
    """A class of all functions chooses freely at each input, so it has no minimizability gap."""
    topk, bayes = float(regret.best_topk_risk(p, k).mean()), float(regret.best_risk(p, loss).mean())
    best = max(bayes, float(regret.best_risk(p, loss, score_bound=score_bound).mean()))
    return [Gaps(topk, topk, topk), Gaps(best, best, bayes)]


@_loop.torch_defaults()
def model_bound(
    model: nn.Module | Array,
    problem: KnownProblem,
    loss: AnyLoss = "logistic",
    k: int = 2,
    *,
    score_bound: float | None = None,
    weight_bound: float | None = None,
    steps: int = 100,
    **params: float,
) -> ModelBound:
    """t ≤ ψ⁻¹(ε + A − M) for one model: both regrets, both gaps, the bound and its slack.

    ε + A − M is the model's distance from the Bayes risk, so this holds in any class. As p is
    known, A − M takes the place of the larger δ of `regret_bound`. The class decides the gaps:

    ================== ====================================================================
    `weight_bound=W`   the linear class of `linear_gaps`; `model` is a `torch.nn.Linear`
    `score_bound=B`    all functions with scores in [−B, B]
    a torch model      the models of its shape, taken to be complete; gaps are upper estimates
    scores             all functions, so both gaps are 0
    ================== ====================================================================

    Args:
        model: a torch model that takes `problem.x`, or its (N, n) scores. It is not changed.
        problem: equally likely inputs `x` (N, d), and the distributions `p` (N, n).
        loss, **params: anything that `get_loss` takes; a bounded class needs one of the paper's.
        k: the size of the set.
        steps: how long a copy of a torch model descends in search of the best of its shape.

    Returns:
        A `ModelBound`, which prints as a summary.

    References:
        docs/proofs-bounded.md; Mao, Mohri and Zhong 2024, section 2.

    >>> found = model_bound([[0, 1]], KnownProblem([[0.0]], [[0.6, 0.4]]), k=1)
    >>> round(found.t, 6), round(found.guessing, 6), found.informative
    (0.2, 0.1, False)
    """
    if score_bound is not None and weight_bound is not None:
        raise ValueError("give score_bound or weight_bound, not both: each names a class")
    p, steps = problem._checked(), check.whole(steps, "steps", 0)
    chosen = get_loss(loss, **params).at(check.one_k(k, p.shape[1]))
    given = predict_scores(model, problem.x) if isinstance(model, nn.Module) else model
    scores = check.to_numpy(check.as_floats(given, "scores")).astype(float)
    if scores.shape != p.shape:
        raise ValueError(f"the scores have shape {scores.shape}, but problem.p has {p.shape}")
    excess = regret.surrogate_regret(p, scores, chosen)
    if weight_bound is not None:
        bias = _require_member(model, weight_bound).bias is not None
        both = [linear_gaps(problem, weight_bound, chosen, k=each, bias=bias) for each in (k, None)]
    elif score_bound is None and isinstance(model, nn.Module):
        both = _architecture_gaps(model, problem.x, p, chosen, k, steps)
    else:
        both = _function_gaps(p, chosen, k, regret._score_bound(score_bound, scores))
    own = regret.topk_risk(p, scores, k), regret.conditional_risk(p, scores, chosen)
    topk_gaps, gaps = (each._with_member(float(risk.mean())) for each, risk in zip(both, own))
    t, eps = (
        max(float(regrets.mean()) - (each.pointwise_best - each.bayes), 0.0)
        for regrets, each in ((regret.topk_regret(p, scores, k), topk_gaps), (excess, gaps))
    )
    bounds = regret_bound(np.r_[excess.mean(), excess], chosen, k, p.shape[1])
    guessing = max(1 - k / p.shape[1] - topk_gaps.pointwise_best, 0.0)
    return ModelBound(t, eps, topk_gaps, gaps, float(bounds[0]), float(bounds[1:].mean()), guessing)
