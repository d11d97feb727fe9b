"""A known distribution over label sets: marginals, Bayes scorers, exact regrets and bounds."""

from functools import partial
from typing import Any

import numpy as np
import scipy.special
import torch

from topklib import _checks as check
from topklib._checks import Array
from topklib._sparse import dense_rows, label_matrix
from topklib.losses import AnyLoss, Loss
from topklib.multilabel.losses import Reduction, get_reduction
from topklib.theory import arithmetic as num
from topklib.theory import optima
from topklib.theory.bounds import regret_bound
from topklib.theory.inputs import as_vectors, checked_regrets, paired_rows, shaped_like
from topklib.theory.regret import excess_risk, in_order, is_misordered, rounding_error

__all__ = ["LabelSetDistribution", "reduction_regret_bound"]


class LabelSetDistribution:
    """The label sets `sets` (S, L) and their probabilities `p`, (S,) or (..., S) for many inputs.

    Methods that take scores return one value for each input. An empty set has recall 0.

    >>> known = LabelSetDistribution([[1, 1, 0], [0, 0, 1]], [0.6, 0.4])
    >>> known.marginals.tolist(), known.normalised_marginals.tolist()
    ([0.6, 0.6, 0.4], [0.3, 0.3, 0.4])
    """

    def __init__(self, sets: Array, p: Array) -> None:
        cpu = torch.device("cpu")
        self.sets = dense_rows(label_matrix(sets), slice(None), cpu, torch.float64).numpy()
        self.p = as_vectors(p, "p", 1).astype(float)
        sums_to_one = abs(self.p.sum(-1, keepdims=True) - 1) < 1e-5
        num.require((self.p >= 0) & sums_to_one, "p is no distribution")
        if self.p.shape[-1] != len(self.sets):
            raise ValueError(f"p has shape {self.p.shape}, but there are {len(self.sets)} sets")

    @property
    def marginals(self) -> np.ndarray:
        """P(y_i = 1), whose order is best for precision."""
        return self.p @ self.sets

    @property
    def normalised_marginals(self) -> np.ndarray:
        """E[y_i / Σ y], whose order is best for recall."""
        return self.p @ (self.sets / self.sets.sum(1, keepdims=True).clip(min=1))

    def _targets(self, method: Reduction) -> np.ndarray:
        return (self.normalised_marginals if method.normalised else self.marginals).clip(0, 1)

    def sample(self, seed: int = 0) -> np.ndarray:
        """One label set for each input."""
        u = np.random.default_rng(seed).random((*self.p.shape[:-1], 1))
        return self.sets[(u >= self.p.cumsum(-1)[..., :-1]).sum(-1)]

    def precision(self, scores: Array, k: int) -> Any:
        """The expected precision at k (Lemma 1)."""
        return _mass(self.marginals, scores, k) / k

    def recall(self, scores: Array, k: int) -> Any:
        """The expected recall at k (Lemma 3)."""
        return _mass(self.normalised_marginals, scores, k)

    def precision_regret(self, scores: Array, k: int) -> Any:
        """The best precision at k, less that of `scores`."""
        return np.maximum(self.precision(self.marginals, k) - self.precision(scores, k), 0)

    def recall_regret(self, scores: Array, k: int) -> Any:
        """The best recall at k, less that of `scores`."""
        return np.maximum(self.recall(self.normalised_marginals, k) - self.recall(scores, k), 0)

    def bayes_scores(self, method: str, base: AnyLoss = "logistic") -> np.ndarray:
        """The scores that minimise a reduction's risk (Corollary 7), on the base loss's scale."""
        chosen = get_reduction(method)
        targets, loss = self._targets(chosen), chosen.base_loss(base)
        if isinstance(loss, Loss):
            return optima.best_scores(loss, optima.weights(loss, targets))
        return targets if loss == "square" else scipy.special.logit(targets)

    def risk(self, scores: Array, method: str, base: AnyLoss = "logistic") -> Any:
        """The expected loss of a reduction (Proposition 5)."""
        chosen = get_reduction(method)
        targets, s = (num.tensor(x) for x in paired_rows(self._targets(chosen), scores))
        return chosen.risk(s, targets, chosen.base_loss(base)).numpy()[()]

    def regret(self, scores: Array, method: str, base: AnyLoss = "logistic") -> Any:
        """`risk`, less its infimum; rounded up if the scores misorder any labels."""
        chosen = get_reduction(method)
        q, loss = self._targets(chosen), chosen.base_loss(base)
        q, s = paired_rows(q, scores)
        if isinstance(loss, Loss):
            return excess_risk(loss, partial(optima.weights, loss), q, q, s)[()]
        if loss == "square":
            return ((s - q) ** 2).sum(-1)
        risk = self.risk(scores, method, base)
        best = (scipy.special.entr(q) + scipy.special.entr(1 - q)).sum(-1)
        return np.maximum(risk - best, 0) + is_misordered(q, s) * rounding_error(risk + best + 1)


def _mass(weights: np.ndarray, scores: Array, k: int) -> Any:
    w, s = paired_rows(weights, scores)
    return in_order(w, s)[..., : check.one_k(k, w.shape[-1])].sum(-1)


def reduction_regret_bound(
    eps: Array,
    method: str,
    k: int,
    n: int,
    *,
    base: AnyLoss = "logistic",
    mean_labels: float | None = None,
) -> Any:
    """A proved bound on the metric that a reduction aims at, from its regret `eps`, for n labels.

    That is precision at k for "ova" and "pal", and recall at k for the others. "pal" needs the
    mean number of labels in a row. The bounds on recall assume that no label set is empty.

    >>> round(reduction_regret_bound(1 / 6, "ova_n", k=3, n=6, base="square"), 12)
    1.0
    """
    chosen, values = get_reduction(method), checked_regrets(eps, "eps", np.inf).astype(float)
    loss, kappa = chosen.base_loss(base), min(check.one_k(k, check.whole(n, "n", 2)), n - k)
    if isinstance(loss, Loss) and chosen.normalised:
        bound = regret_bound(values, loss, k, n)
    elif isinstance(loss, Loss):
        c = check.number(mean_labels, "mean_labels", strict=True)
        bound = c / k * regret_bound(values / c, loss, k, n)
    elif loss == "logistic" and chosen.normalised:
        bound = regret_bound(values, "logistic", 1, 2) * (kappa > 0)
    else:
        strength = 2 if loss == "square" else 4
        bound = 2 * np.sqrt(kappa * values / strength) / (1 if chosen.normalised else k)
    return shaped_like(np.minimum(bound, 1), eps)
