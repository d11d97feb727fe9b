"""Precision and recall at k, with ties to the highest index."""

from collections.abc import Sequence

import torch
from torch import Tensor

from topklib import _checks as check
from topklib import _loop
from topklib._checks import Array
from topklib._sparse import dense_rows, scores_and_relevant
from topklib.metrics import best_columns, score_chunks

__all__ = ["precision_at_k", "recall_at_k"]


@_loop.torch_defaults()
def row_metrics(scores: Array, relevant: Array, k: int | Sequence[int]) -> tuple[Tensor, Tensor]:
    """Each row's precision and recall at each k. The recall of a row with no label is NaN."""
    s, y = scores_and_relevant(scores, relevant)
    ks = torch.tensor(check.fixed_ks(k, *s.shape))
    check.reject_nan(s)
    hits, totals = torch.empty(len(s), len(ks)).double(), torch.empty(len(s), 1).double()
    for rows in score_chunks(s):
        labels = dense_rows(y, rows, s.device)
        found = labels.gather(1, best_columns(s[rows].detach(), int(ks.max()))).cumsum(1)
        hits[rows], totals[rows] = found.cpu()[:, ks - 1], labels.sum(1, keepdim=True).cpu()
    return hits / ks, hits / totals


def precision_at_k(scores: Array, relevant: Array, k: int | Sequence[int]) -> float | Array:
    """The mean share of the `k` best labels that are relevant: a float, or one value for each k.

    >>> precision_at_k([[4, 3, 2, 1]] * 2, [[1, 0, 0, 0], [1, 1, 1, 0]], 2)
    0.75
    """
    values = row_metrics(scores, relevant, k)[0].mean(0)
    return check.like(values, scores) if check.is_many(k) else float(values[0])


def recall_at_k(
    scores: Array, relevant: Array, k: int | Sequence[int], *, empty: str = "skip"
) -> float | Array:
    """The mean share of a row's relevant labels that are among its `k` best.

    Rows with no label are left out, as the theory assumes; `empty="zero"` counts them as 0.

    >>> recall_at_k([[3, 2, 1]] * 2, [[1, 0, 0], [0, 0, 0]], 1)
    1.0
    """
    check.choice(empty, "empty", ("skip", "zero"))
    recalls = row_metrics(scores, relevant, k)[1]
    values = recalls.nanmean(0) if empty == "skip" else recalls.nan_to_num(0).mean(0)
    if values.isnan().any():
        raise ValueError('no row has a label, so recall is undefined; empty="zero" counts it as 0')
    return check.like(values, scores) if check.is_many(k) else float(values[0])
