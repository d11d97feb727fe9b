"""The cardinality-aware cost of equation (1): a miss, plus λ times a price for the set's size."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from topklib import _checks as check
from topklib._checks import Array
from topklib._labels import scores_and_labels
from topklib._scores import are_probabilities
from topklib.metrics import last_argmax, ranks_of

__all__ = ["cardinality_costs", "doubling_ks", "plug_in_k", "threshold_sizes"]

SizeCost = str | Callable[[int], float]
_SIZE_COSTS: dict[str, Callable[[int], float]] = {"log": math.log, "linear": float}


def doubling_ks(n: int) -> list[int]:
    """The paper's K: powers of two below `n`, up to 64.

    >>> doubling_ks(10)
    [1, 2, 4, 8]
    """
    return [2**i for i in range(7) if 2**i < check.whole(n, "n", 2)]


def sorted_ks(ks: Sequence[int] | None, n: int) -> list[int]:
    """K in increasing order."""
    return doubling_ks(n) if ks is None else sorted(set(check.many_k(ks, n)))


def size_prices(ks: Sequence[int], lam: float, size_cost: SizeCost) -> Tensor:
    """λ C(k) for each k."""
    if not callable(size_cost):
        size_cost = _SIZE_COSTS[check.choice(size_cost, "size_cost", _SIZE_COSTS)]
    prices = [check.number(float(size_cost(k)), f"size_cost({k})") for k in ks]
    return check.number(lam, "lam") * torch.tensor(prices, dtype=torch.float64, device="cpu")


def priced_sizes(ks: Array, s: Tensor, lam: float, size_cost: SizeCost) -> tuple[Tensor, Tensor]:
    """Checked sizes and their λ C(k): (1, m) for one K, or (N, m) for one in each row of `s`."""
    if len(np.shape(ks)) == 2:
        check.same_rows(s, "scores", ks, "ks")
        distinct, places = np.unique(check.to_numpy(ks), return_inverse=True)
        sizes = check.many_k(distinct.tolist(), s.shape[1])
    else:
        sizes = check.many_k(ks, s.shape[1])
        places = np.arange(len(sizes))[None]
    index, prices = torch.from_numpy(places), size_prices(sizes, lam, size_cost).to(s.dtype)
    return torch.tensor(sizes, device="cpu")[index].to(s.device), prices[index].to(s.device)


def costs_at_ranks(ranks: Tensor, ks: Sequence[int] | Tensor, prices: Tensor) -> Tensor:
    """Normalised costs for labels at `ranks`, with the type and device of `prices`."""
    sizes = ks if isinstance(ks, Tensor) else torch.tensor(ks, device="cpu").to(ranks.device)
    misses = ranks[:, None] > sizes
    return (misses + prices) / (1 + prices.max())


def expected_worth(covered: Tensor, ks: Array, prices: Tensor) -> Tensor:
    """The plug-in rule's 1 − E[cost] of each k, from the probability of each top-1, top-2, …"""
    columns = torch.tensor(ks, device="cpu").to(covered.device) - 1
    return covered[:, columns] - prices.to(covered.dtype).to(covered.device)


def cheapest_k(covered: Tensor, ks: Sequence[int], lam: float, size_cost: SizeCost) -> Tensor:
    """The plug-in rule's k."""
    best = last_argmax(expected_worth(covered, ks, size_prices(ks, lam, size_cost)))
    return torch.tensor(ks, device="cpu").to(best.device)[best]


def cardinality_costs(
    scores: Array,
    labels: Array,
    ks: Array,
    lam: float = 0.05,
    size_cost: SizeCost = "log",
    *,
    classes: Array = None,
) -> Array:
    """(miss + λ C(k)) / (1 + λ max C) for each row and each k, as (N, len(ks)).

    `size_cost` is "log", "linear", or a function of k that is never negative. All rows
    are divided by one constant: scaling each row by its own could change the best k.
    `ks` may also be (N, m) sizes that differ from row to row, such as `threshold_sizes`.

    >>> cardinality_costs([[3, 2, 1]], [1], ks=[1, 2], lam=0.5, size_cost="linear").tolist()
    [[0.75, 0.5]]
    """
    s, y = scores_and_labels(scores, labels, classes)
    sizes, prices = priced_sizes(ks, s, lam, size_cost)
    return check.like(costs_at_ranks(ranks_of(s, y), sizes, prices), scores)


def threshold_sizes(
    scores: Array, thresholds: Sequence[float], *, probabilities: bool | None = None
) -> Array:
    """(N, len(thresholds)): how many labels have a softmax of at least each threshold, or 1.

    Such a set is a top-k set whose k depends on the row, so `cardinality_costs` can price it.

    >>> threshold_sizes([[0.5, 0.3, 0.2]], [0.9, 0.25]).tolist()
    [[1, 2]]
    """
    s = check.score_matrix(scores).detach()
    p = s if are_probabilities(s, probabilities) else s.softmax(1)
    levels = [check.number(each, "a threshold", 0, 1) for each in thresholds]
    if not levels:
        raise ValueError("give at least one threshold")
    return check.like(torch.stack([(p >= x).sum(1) for x in levels], 1).clamp(min=1), scores)


def plug_in_k(
    scores: Array,
    ks: Sequence[int] | None = None,
    lam: float = 0.05,
    size_cost: SizeCost = "log",
    *,
    probabilities: bool | None = None,
) -> Array:
    """The k of least expected cost if the scores were the true distribution. Nothing is trained.

    Rows that are non-negative and sum to 1 are probabilities, unless `probabilities` is False.

    >>> plug_in_k([[0.98, 0.01, 0.01], [0.5, 0.49, 0.01]]).tolist()
    [1, 2]
    """
    s = check.score_matrix(scores).detach()
    probabilities = are_probabilities(s, probabilities)
    sizes = sorted_ks(ks, s.shape[1])
    p = s / s.sum(1, keepdim=True) if probabilities else s.softmax(1)
    return check.like(cheapest_k(p.topk(sizes[-1]).values.cumsum(1), sizes, lam, size_cost), scores)
