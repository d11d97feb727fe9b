"""Ranks and top-k accuracy. Ties go to the highest index, as in the paper."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from topklib import _checks as check
from topklib._checks import Array
from topklib._labels import scores_and_labels

__all__ = ["label_ranks", "topk_accuracy", "topk_labels"]

_BLOCK, _ABOVE = 2048, 4096


def score_chunks(s: Tensor) -> list[slice]:
    """Cache-sized pieces on a CPU; an accelerator prefers few large ones."""
    return check.row_chunks(len(s), s.shape[1], check.CHUNK if s.is_cpu else 2**26)


def rank_order(s: Tensor) -> Tensor:
    """All labels, best first. A stable ascending sort leaves the highest tied index last."""
    return s.argsort(dim=-1, stable=True).flip(-1)


def last_argmax(x: Tensor) -> Tensor:
    """The first column of `rank_order`."""
    return x.shape[-1] - 1 - x.flip(-1).argmax(-1)


def losers_of_tie(tied: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Of the entries that `tied` marks in row i, the `counts[i]` that come last in `rank_order`."""
    return tied & (tied.cumsum(1) <= counts[:, None])


def best_columns(s: Tensor, k: int) -> Tensor:
    """The first `k` columns of `rank_order`, sorting in full only rows that have a tie there."""
    best = torch.empty((len(s), k), dtype=torch.long, device=s.device)
    for rows in score_chunks(s):
        part = s[rows]
        if 4 * k >= s.shape[1] or not s.is_cpu:
            best[rows] = rank_order(part)[:, :k]
            continue
        values, labels = part.topk(k + 1)
        tied = (values[:, 1:] == values[:, :-1]).any(1)
        labels[tied] = rank_order(part[tied])[:, : k + 1]
        best[rows] = labels[:, :k]
    return best


def _ranks_by_definition(s: Tensor, y: Tensor) -> Tensor:
    own = s.gather(1, y[:, None])
    later = torch.arange(s.shape[1], device=s.device) > y[:, None]
    return 1 + ((s > own) | ((s == own) & later)).sum(1)


def _count_above_and_below(s: Tensor, own: Tensor) -> Tensor:
    """(2, N): how many entries of each row are above its `own`, and how many below.

    One sum counts both. Clamping turns each difference into `_ABOVE` units or −1 unit, where a unit
    is the least normal float. A tie adds nothing, and NaN stays NaN. With at most `_BLOCK` columns
    the sum is exact. An `own` next to 0 may leave differences too small for this.
    """
    unit, sums = torch.finfo(s.dtype).tiny, s.new_empty(len(s))
    step = max(1, check.CHUNK * torch.get_num_threads() // s.shape[1])
    buffer = s.new_empty((min(step, len(s)), s.shape[1]))
    for part, level, out in zip(s.split(step), own.split(step), sums.split(step), strict=True):
        gaps = torch.sub(part, level, out=buffer[: len(part)])
        torch.sum(gaps.clamp_(-unit, _ABOVE * unit), 1, out=out)
    above = (sums.div_(unit) / _ABOVE).ceil_()
    return torch.stack([above, _ABOVE * above - sums]).double()


def ranks_of(s: Tensor, y: Tensor) -> Tensor:
    """The place of each label, from 1. Raises on NaN, which is found in the same sweep."""
    s = s.detach()
    if not s.is_cpu or not check.has_values(s):
        check.reject_nan(s)
        return torch.cat([_ranks_by_definition(s[rows], y[rows]) for rows in score_chunks(s)])
    own, limits = s.gather(1, y[:, None]), torch.finfo(s.dtype)
    counts = s.new_zeros((2, len(s)), dtype=torch.float64)
    for block in s.split(_BLOCK, 1):
        counts += _count_above_and_below(block, own)
    ranks = counts[0].nan_to_num().long() + 1
    # A second entry that is neither above nor below the label's is a tie or NaN.
    next_to_zero = own[:, 0].abs() < 4 * _ABOVE * limits.tiny / limits.eps
    unsure = ((counts.sum(0) != s.shape[1] - 1) | next_to_zero).nonzero()[:, 0]
    for rows in unsure.split(score_chunks(s)[0].stop):
        part = s[rows]
        if part.isnan().any():
            check.reject_nan(s)
        ranks[rows] = _ranks_by_definition(part, y[rows])
    return ranks


def topk_labels(scores: Array, k: int) -> Array:
    """The `k` best labels of each row of (N, n) scores, as (N, k), best first.

    >>> topk_labels([[0.2, 0.7, 0.2]], 2).tolist()
    [[1, 2]]
    """
    s = check.score_matrix(scores).detach()
    k = check.one_k(k, s.shape[1])
    check.reject_nan(s)
    return check.like(best_columns(s, k), scores)


def label_ranks(scores: Array, labels: Array, *, classes: Array = None) -> Array:
    """The place of each true label in its row: the least k whose top-k set holds it.

    >>> label_ranks([[0.2, 0.7, 0.2]], ["a"], classes=["a", "b", "c"]).tolist()
    [3]
    """
    return check.like(ranks_of(*scores_and_labels(scores, labels, classes)), scores)


def topk_accuracy(
    scores: Array, labels: Array, k: int | Sequence[int], *, classes: Array = None
) -> float | Array:
    """The share of rows whose label is among the `k` best: a float, or one value for each k.

    >>> topk_accuracy([[1, 6, 2, 1], [5, 1, 3, 1]], [1, 2], k=[1, 2]).tolist()
    [0.5, 1.0]
    """
    s, y = scores_and_labels(scores, labels, classes)
    ks = check.fixed_ks(k, *s.shape)
    hits = torch.bincount(ranks_of(s, y), minlength=s.shape[1] + 1).cumsum(0)
    accuracy = hits.cpu().numpy()[ks] / len(s)
    return check.like(accuracy, scores) if check.is_many(k) else float(accuracy[0])
