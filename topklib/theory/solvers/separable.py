"""Minimise Σ_j w_j Φ_j numerically, for a Φ that has no closed form.

The problem is separable: minimise Σ w_j g(x_j) under Σ x_j = total, where x is the softmax (total
1) or the centred score (total 0). For convex g, all w_j g'(x_j) are equal at the optimum, and
bisection finds their value. For other g, the solution for its convex envelope competes with scores
that single out one label, and descent improves the winner: a good value, but not a certain one.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy.optimize
import torch

from topklib import _loop
from topklib.losses import Loss
from topklib.theory import arithmetic as num


class _Table(NamedTuple):
    x: np.ndarray
    slopes: np.ndarray
    convex: bool


@lru_cache(maxsize=8)
def _tabulate(loss: Loss) -> _Table:
    """The slopes of g's convex envelope. The grid holds round numbers, where kinks tend to be."""
    if loss.constrained:
        tail = np.geomspace(8, 1e4, 20_000)[1:]
        x = argument = np.concatenate([-tail[::-1], np.arange(-80_000, 80_001) / 10_000, tail])
    else:
        x = np.concatenate([np.geomspace(1e-14, 0.01, 60_000)[:-1], np.arange(1000, 100_001) / 1e5])
        argument = -np.log(x)
    g = loss.term(torch.tensor(argument), **loss.params).numpy()
    x, g = x[np.abs(g) < 1e100], g[np.abs(g) < 1e100]
    raw = np.diff(g) / np.diff(x)
    slopes = scipy.optimize.isotonic_regression(raw, weights=np.diff(x)).x
    return _Table(x, slopes, bool((np.abs(slopes - raw) * np.diff(x)).sum() < 1e-6))


def _equal_slopes(loss: Loss, w: np.ndarray) -> np.ndarray:
    table = _tabulate(loss)
    sign, total = (1, 0) if loss.constrained else (-1, 1)
    inverse = sign / np.maximum(w, 1e-100)

    def allocation(level: np.ndarray) -> np.ndarray:
        return table.x[np.searchsorted(table.slopes, np.exp(sign * level) * inverse)]

    def enough(level: np.ndarray) -> np.ndarray:
        return num.total(allocation(level)) >= total

    widest = np.full((len(w), 1), 300.0)
    under, over = map(allocation, num.bisect(enough, -widest, widest, 45))
    gap = np.maximum(num.total(over - under), 1e-300)
    x = under + (over - under) * ((total - num.total(under)) / gap).clip(0, 1)
    return x if loss.constrained else np.log(x)


def _descend(loss: Loss, w: torch.Tensor, start: torch.Tensor, steps: int) -> torch.Tensor:
    """Rprop has a step size for each entry, so the rows stay independent problems."""
    scores, best, least = start.clone().requires_grad_(), start, loss.weighted(start, w)
    optimiser = torch.optim.Rprop([scores], lr=1e-3, step_sizes=(1e-14, 5))
    with torch.enable_grad():
        for _ in range(steps):
            optimiser.zero_grad()
            risk = loss.weighted(scores, w)
            better = risk.detach() < least - 1e-16
            best = torch.where(better[:, None], scores.detach(), best)
            least = torch.where(better, risk.detach(), least)
            risk.sum().backward()
            optimiser.step()
    return best


@_loop.torch_defaults()
def minimise(loss: Loss, weights: np.ndarray, rough: bool) -> np.ndarray:
    """Scores of least weighted risk for each row of `weights`."""
    w = torch.tensor(weights.reshape(-1, weights.shape[-1]))
    best, convex = torch.tensor(_equal_slopes(loss, w.numpy())), _tabulate(loss).convex
    if not convex:
        favourite = (w.argmin(1) if loss.constrained else w.argmax(1))[:, None]
        for lead in 2.0 ** np.arange(-2, 12):
            single = torch.zeros_like(w).scatter_(1, favourite, lead)
            better = loss.weighted(single, w) < loss.weighted(best, w) - 1e-12
            best = torch.where(better[:, None], single, best)
    if not (rough and convex):
        best = _descend(loss, w, best, 30 if rough else 200)
    return best.numpy().reshape(weights.shape)
