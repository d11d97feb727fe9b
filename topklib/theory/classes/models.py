"""The bound on a model of one's own, on a known distribution. See docs/proofs-bounded.md."""

from dataclasses import dataclass, replace

import numpy as np
from torch import nn

from topklib import _checks as check
from topklib import _loop
from topklib._checks import Array
from topklib.losses import AnyLoss, get_loss
from topklib.theory import regret
from topklib.theory.bounds import regret_bound
from topklib.theory.classes import _fitting
from topklib.theory.classes.gaps import Gaps, linear_gaps
from topklib.theory.classes.problems import KnownProblem, distributions_of
from topklib.theory.inputs import checked_bound
from topklib.training import predict_scores


@dataclass(frozen=True)
class ModelBound:
    """A model's mean regrets within its class, and what the theory promises. It prints a summary.

    Attributes:
        t, eps: the top-k and the surrogate risk, less the mean best risk at each input. So each is
            the estimation error plus the minimizability gap.
        topk_gaps, gaps: the class's gaps for the two losses. The best risk in the class cancels
            from `t`, `eps` and `bound`, so these stand even where it is an upper estimate.
        bound: t is at most this. It is 1 for a loss with no known bound.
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


def _with_members(gaps: Gaps, risks: np.ndarray) -> Gaps:
    """The gaps, now that members of the class are known to have these risks."""
    best = float(min(gaps.best_in_class, *risks))
    model = None if best < gaps.best_in_class - _fitting.TOLERANCE else gaps.model
    return replace(gaps, best_in_class=max(best, gaps.pointwise_best), model=model)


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
        loss, **params: anything that `get_loss` takes; a bounded class needs one of the paper's.
        steps: how long a copy of a torch model descends in search of the best of its shape.

    >>> found = model_bound([[0, 1]], KnownProblem([[0.0]], [[0.6, 0.4]]), k=1)
    >>> round(found.t, 6), round(found.guessing, 6), found.informative
    (0.2, 0.1, False)
    """
    if score_bound is not None and weight_bound is not None:
        raise ValueError("give score_bound or weight_bound, not both: each names a class")
    p, steps = distributions_of(problem), check.whole(steps, "steps", 0)
    chosen = get_loss(loss, **params).at(check.one_k(k, p.shape[1]))
    given = predict_scores(model, problem.x) if isinstance(model, nn.Module) else model
    scores = check.to_numpy(check.as_floats(given, "scores")).astype(float)
    if scores.shape != p.shape:
        raise ValueError(f"the scores have shape {scores.shape}, but problem.p has {p.shape}")

    # The class's gaps, and the scores of the members that are at hand.
    topk_bayes, members = float(regret.best_topk_risk(p, k).mean()), [scores]
    bayes = float(regret.best_risk(p, chosen).mean())
    if weight_bound is not None:
        bias = _require_member(model, weight_bound).bias is not None
        topk_gaps = linear_gaps(problem, weight_bound, chosen, k=k, bias=bias)
        gaps = linear_gaps(problem, weight_bound, chosen, bias=bias)
    elif score_bound is None and isinstance(model, nn.Module):
        topk_gaps = Gaps(np.inf, topk_bayes, topk_bayes, upper_estimate=True)
        gaps = Gaps(np.inf, bayes, bayes, upper_estimate=True)
        members += _fitting.improved_scores(model, problem.x, p, chosen, k, steps)
    else:  # all functions: each input has its own scores, so there is no minimizability gap
        bound = checked_bound(score_bound, scores)
        best = max(bayes, float(regret.best_risk(p, chosen, score_bound=bound).mean()))
        topk_gaps, gaps = Gaps(topk_bayes, topk_bayes, topk_bayes), Gaps(best, best, bayes)
    topk_gaps = _with_members(topk_gaps, regret.topk_risk(p, members, k).mean(1))
    gaps = _with_members(gaps, regret.conditional_risk(p, members, chosen).mean(1))

    excess = regret.surrogate_regret(p, scores, chosen)
    t = regret.topk_regret(p, scores, k).mean() - (topk_gaps.pointwise_best - topk_gaps.bayes)
    eps = excess.mean() - (gaps.pointwise_best - gaps.bayes)
    bounds = regret_bound(np.r_[excess.mean(), excess], chosen, k, p.shape[1])
    return ModelBound(
        t=max(float(t), 0.0),
        eps=max(float(eps), 0.0),
        topk_gaps=topk_gaps,
        gaps=gaps,
        bound=float(bounds[0]),
        before_jensen=float(bounds[1:].mean()),
        guessing=max(1 - k / p.shape[1] - topk_gaps.pointwise_best, 0.0),
    )
