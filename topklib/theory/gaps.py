"""The minimizability gap and the approximation error of a class that can be listed."""

from dataclasses import dataclass

import numpy as np

from topklib import _checks as check
from topklib._checks import Array
from topklib.losses import AnyLoss
from topklib.theory.regret import best_risk, best_topk_risk, conditional_risk, topk_risk

__all__ = ["Gaps", "minimizability_gap"]


@dataclass(frozen=True)
class Gaps:
    """Three risks, in decreasing order: of the best hypothesis, of the best one at each input
    separately, and of the best of all functions."""

    best_in_class: float
    pointwise_best: float
    bayes: float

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
    """The gaps on equally likely inputs with distributions `p` (N, n).

    `hypotheses` (H, N, n) holds the scores of every member of the class, such as a fine grid of
    weights. With `k`, the loss is the top-k loss and not a surrogate.
    """
    q, scores = check.to_numpy(p), check.to_numpy(hypotheses)
    if scores.ndim != 3 or scores.shape[1:] != q.shape:
        raise ValueError(f"hypotheses must have shape (H, *{q.shape}), not {scores.shape}")
    risks = conditional_risk(q, scores, loss) if k is None else topk_risk(q, scores, k)
    bayes = best_risk(q, loss) if k is None else best_topk_risk(q, k)
    return Gaps(float(risks.mean(1).min()), float(risks.min(0).mean()), float(np.mean(bayes)))
