"""A list length for each row: by a threshold with a stated recall, or by costs for a selector."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from topklib import _checks as check
from topklib import _loop
from topklib._checks import Array
from topklib._sparse import dense_rows, scores_and_relevant
from topklib.costs import SizeCost, size_prices
from topklib.metrics import last_argmax
from topklib.multilabel.metrics import row_metrics

_SLACK = 1e-10
"""Taken from a threshold, so that rounding, which varies with the batch, never decides a list."""


@dataclass(eq=False)
class Threshold:
    """Lists the top label, and all whose share of the row's softmax is above one threshold.

    `fit` sets it by conformal risk control (Angelopoulos et al., 2024). A new row that has a label,
    and is exchangeable with the fitted ones, then has an expected recall of at least `recall`.

    Args:
        recall: the mean share of a row's relevant labels that its list must hold.
        normalise: False puts the threshold on the scores themselves, which suits "ova_n".
        probabilities: whether the scores are probabilities, which are divided by their row's sum
            in place of a softmax. By default they are, if `fit` sees none outside [0, 1].

    >>> model = Threshold(recall=0.75).fit([[3, 2, 0]] * 9, [[1, 1, 0]] * 9)
    >>> model.predict_set([[3, 2, 0], [9, 2, 0]]).tolist()
    [[True, True, False], [True, False, False]]
    """

    recall: float = 0.9
    _: KW_ONLY
    normalise: bool = True
    probabilities: bool | None = None

    def _levels(self, s: Tensor, probabilities: bool) -> Tensor:
        """The highest threshold at which each label is listed."""
        s = s.detach().cpu().double()
        levels = s.clone()
        if self.normalise and probabilities:
            levels = (s / s.sum(1, keepdim=True).clamp(min=1e-300)).log()
        elif self.normalise:
            levels = s.log_softmax(1)
        return levels.scatter_(1, last_argmax(s)[:, None], math.inf)

    @_loop.torch_defaults()
    def fit(self, scores: Array, relevant: Array) -> Self:
        """Calibrate on (N, L) scores and 0/1 labels of rows that the model was not trained on."""
        recall = check.number(self.recall, "recall", 0, 1, strict=True)
        s, y = scores_and_relevant(scores, relevant)
        probabilities = _in_unit_range(s) if self.probabilities is None else self.probabilities
        _check_kind(s, probabilities)
        levels, shares, count = [], [], 0
        for rows in check.row_chunks(*s.shape):
            marks = dense_rows(y, rows, torch.device("cpu")).double()
            levels.append(self._levels(s[rows], probabilities)[marks > 0])
            shares.append((marks / marks.sum(1, keepdim=True))[marks > 0])
            count += int(marks.any(1).sum())
        # The rows' recalls must add up to enough for one more row, which may find nothing.
        falling, order = torch.cat(levels).sort(descending=True)
        enough = torch.cat(shares)[order].cumsum(0) >= (count + 1) * recall * (1 - 1e-12)
        place = check.first(enough)
        if place is None:
            warnings.warn(
                f"{count} rows with a label are too few to promise a recall of {recall:g}, so "
                "every list holds all labels",
                stacklevel=3,
            )
        self.threshold_ = -math.inf if place is None else float(falling[place])
        self.probabilities_, self.n_labels_ = probabilities, s.shape[1]
        self.columns_ = list(getattr(scores, "columns", ()))
        return self

    @_loop.torch_defaults()
    def predict_set(self, scores: Array) -> Array:
        """Each row's list, as (N, L) booleans."""
        if not hasattr(self, "threshold_"):
            raise ValueError("this Threshold is not fitted yet: call fit first")
        s, columns = check.score_matrix(scores), list(getattr(scores, "columns", ()))
        if s.shape[1] != self.n_labels_ or (columns and self.columns_ not in ([], columns)):
            raise ValueError(
                f"scores needs the {self.n_labels_} columns of the fit, in their order"
            )
        _check_kind(s, self.probabilities_)
        guessed = self.probabilities is None and not self.probabilities_
        if guessed and s.numel() > 50 and _in_unit_range(s):
            raise ValueError(
                "the fit was on logits, but these scores all lie in [0, 1]: give logits, or say "
                "that they are with probabilities=False"
            )
        parts = (self._levels(s[rows], self.probabilities_) for rows in check.row_chunks(*s.shape))
        return check.like(torch.cat([part >= self.threshold_ - _SLACK for part in parts]), scores)


def _in_unit_range(s: Tensor) -> bool:
    return bool(s.min() >= 0 and s.max() <= 1)


def _check_kind(s: Tensor, probabilities: bool) -> None:
    check.require_logits(s)
    if probabilities:
        check.require_unit_range(s, "scores", ": the fit takes them for probabilities")


@_loop.torch_defaults()
def recall_costs(
    scores: Array,
    relevant: Array,
    ks: Sequence[int],
    lam: float = 0.05,
    size_cost: SizeCost = "linear",
) -> Array:
    """(1 − recall at k + λ C(k)) / (1 + λ max C) for each row and k: costs for `train_selector`.

    `size_cost` is that of `cardinality_costs`; "linear" aims at a short mean length. A row with no
    label misses nothing.

    >>> recall_costs([[3, 2, 1]], [[1, 1, 0]], [1, 2], lam=0.5).tolist()
    [[0.5, 0.5]]
    """
    sizes = check.many_k(ks, check.score_matrix(scores).shape[1])
    missed, prices = 1 - row_metrics(scores, relevant, sizes)[1], size_prices(sizes, lam, size_cost)
    return check.like((missed.nan_to_num(0) + prices) / (1 + prices.max()), scores)


class ListEvaluation(NamedTuple):
    """The mean `length` and `recall` of lists, and the `fixed_k` that has the same recall.

    `ratio` is length / fixed_k, with a 95% bootstrap interval from `low` to `high`.
    """

    length: float
    recall: float
    fixed_k: float
    ratio: float
    low: float
    high: float


def evaluate_lists(scores: Array, relevant: Array, lengths: Array, seed: int = 0) -> ListEvaluation:
    """Compare lists of each row's best labels with fixed k, which may mix two neighbouring k.

    `lengths` is (N,), such as `predict_set(scores).sum(1)`. Rows with no label have no recall.
    """
    check.same_rows(scores, "scores", lengths, "lengths")
    sizes, n = check.to_numpy(lengths), check.score_matrix(scores).shape[1]
    if sizes.ndim != 1:
        raise ValueError(f"lengths must have shape (rows,), not {sizes.shape}")
    check.many_k(np.unique(sizes).tolist(), n)
    recalls = row_metrics(scores, relevant, range(1, n + 1))[1].numpy()
    labelled, recalls = ~np.isnan(recalls[:, 0]), np.nan_to_num(recalls)
    if not labelled.any():
        raise ValueError("no row has a label, so recall is undefined")
    own = recalls[np.arange(len(sizes)), sizes - 1]

    def measured(counts: np.ndarray) -> tuple[float, float, float, float]:
        """With each row so many times. Of the k with equal recall, the least counts."""
        curve, found = counts @ recalls, counts @ own
        after = int(curve.searchsorted(found * (1 - 1e-12)))
        pair = slice(max(after - 1, 0), after + 1)
        fixed = float(np.interp(found, curve[pair], np.arange(1, n + 1)[pair]))
        length = float(counts @ sizes / len(sizes))
        return length, float(found / max(counts @ labelled, 1)), fixed, length / fixed

    rng, ones = np.random.default_rng(check.whole(seed, "seed", 0)), np.ones(len(sizes))
    ratios = [measured(rng.multinomial(len(ones), ones / len(ones)))[-1] for _ in range(1000)]
    return ListEvaluation(*measured(ones), *np.quantile(ratios, [0.025, 0.975]).tolist())
