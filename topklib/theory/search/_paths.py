"""Where to look for the worst cases of a loss that has no closed form.

A *path* starts from a distribution in which j labels of the chosen set tie with j others, so that
the set is a best one. It then moves a mass t to those others, which makes the set's regret t.
"""

from itertools import permutations
from typing import NamedTuple

import numpy as np

from topklib.losses import Loss
from topklib.theory import optima
from topklib.theory._surface import Regrets, Surface, arranged

MOST_FOR_ANY_LOSS = 12
"""The most labels for which the scores are searched with nothing assumed."""


class Paths(NamedTuple):
    """(F, n) each: the distribution at t = 0 and at t = 1, and the chosen set."""

    start: np.ndarray
    end: np.ndarray
    chosen: np.ndarray

    def at(self, t: np.ndarray) -> np.ndarray:
        """(F, R, n) distributions, for regrets of shape (R,) or (F, R)."""
        return (1 - t[..., None]) * self.start[:, None] + t[..., None] * self.end[:, None]

    def take(self, rows: np.ndarray) -> "Paths":
        return Paths(*(part[rows] for part in self))


def _tied(weights: np.ndarray, k: int, j: np.ndarray, order: np.ndarray) -> Paths:
    """Paths from any weights, with the j on each side of place k tied. `order` names the labels."""
    places, j = np.arange(weights.shape[1]), j[:, None]
    start, tied = -np.sort(-weights), (k - j <= places) & (places < k + j)
    start = np.where(tied, (start * tied).sum(1, keepdims=True) / (2 * j), start)
    parts = (
        start / start.sum(1, keepdims=True),
        (tied & (places >= k)) / j,
        np.broadcast_to(places < k, tied.shape),
    )
    return Paths(*(np.take_along_axis(part, order, 1) for part in parts))


def _shapes(k: int, n: int) -> list[tuple[np.ndarray, int]]:
    """Weights and j of the known worst cases: one-hot, flat, and the scales between them."""
    places, kappa = np.arange(n), min(k, n - k)
    shapes = [
        (np.where(places < heavy, 1, level * (places < support)), j)
        for level in (0, 1, 0.3, 1e-2, 1e-5)
        for j in sorted({1, kappa, max(1, min(k - 1, kappa))} if level in (0, 1) else {1})
        for heavy in sorted({1, max(1, k - j)})
        for support in sorted({k + j, n})
    ]
    return list({(tuple(w), j): (w, j) for w, j in shapes}.values())


def paths(surface: Surface, k: int, rng: np.random.Generator, extra: int) -> Paths:
    """The known shapes and `extra` random ones, with the labels in random order.

    For a loss that treats the labels differently, a few shapes are taken in many orders.
    """
    n, shapes = surface.n, _shapes(k, surface.n)
    spreads = rng.choice([0.1, 0.5, 1.5, 4], size=extra)
    shapes += [(np.exp(spread * rng.normal(size=n)), 1) for spread in spreads]
    orders = [rng.permutation(n) for _ in shapes]
    if extra and not surface.symmetric:
        # Each pair of labels meets at the edge of the set, in both directions.
        for a, b in permutations(range(n), 2):
            for weights in (
                np.arange(n) <= k,
                0.5 ** np.arange(n),
                1e-4 ** np.arange(n).clip(max=k),
            )[: 3 if n <= 6 else 1]:
                others = rng.permutation([i for i in range(n) if i not in (a, b)]).astype(int)
                shapes.append((weights * 1.0, 1))
                orders.append(np.insert(others, k - 1, [a, b]).argsort())
    weights, j = map(np.array, zip(*shapes))
    return _tied(weights, k, j, np.array(orders))


def _pooled(p: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """p with the chosen labels raised to one level and the others lowered to it."""
    low, high = np.zeros((*p.shape[:-1], 1)), np.ones((*p.shape[:-1], 1))
    for _ in range(90):
        level = (low + high) / 2
        pooled = np.where(chosen, np.maximum(p, level), np.minimum(p, level))
        over = (pooled - p).sum(-1, keepdims=True) > 0
        low, high = np.where(over, low, level), np.where(over, level, high)
    return pooled


def regrets(
    surface: Surface,
    p: np.ndarray,
    chosen: np.ndarray,
    rounds: int = 2,
    hints: np.ndarray | None = None,
) -> Regrets:
    """`Surface.regrets`. With many labels, a Φ's structure takes the place of the free search."""
    if surface.n <= MOST_FOR_ANY_LOSS:
        return surface.regrets(p, chosen, rounds, hints)
    loss, chosen = surface.loss, chosen[:, None]
    wrong, best = (
        optima.best_scores(loss, optima.weights(loss, q)) for q in (_pooled(p, chosen), p)
    )
    found = surface.compared(p, arranged(wrong, p, chosen), best)
    return found._replace(resolution=found.resolution + 1e-10 * surface.scale)


def require_searchable(loss: Loss, n: int, most_for_phi: int) -> None:
    """Refuse a number of labels for which a search would take many minutes."""
    most = MOST_FOR_ANY_LOSS if loss.family == "general" else most_for_phi
    if n > most:
        raise ValueError(
            f"a search of the {loss.title} loss is limited to n = {most} labels, not {n}"
        )


def worst_cases(
    surface: Surface, k: int, t: np.ndarray, seed: int, effort: int = 3
) -> tuple[np.ndarray, np.ndarray, Regrets]:
    """For each t, the p and the chosen set of least regret that are found, and their `Regrets`.

    Known and random paths compete first. Then each winner is varied, in ever smaller steps.
    """
    rng, n, rungs = np.random.default_rng(seed), surface.n, np.arange(len(t))
    tried = paths(surface, k, rng, 4 * effort)
    found = regrets(surface, tried.at(t), tried.chosen, 2 if effort else 1)
    winner = found.eps.argmin(0)
    tried, found = tried.take(winner), Regrets(*(x[winner, rungs] for x in found))
    for step in 0.3 * 0.4 ** np.arange(effort):
        near = tried.take(np.repeat(rungs, 12))
        places = np.lexsort((-near.end, ~near.chosen, -near.start))
        weights = (np.sqrt(near.start) + step * rng.normal(size=(12 * len(t), n)) / n**0.5).clip(
            min=0
        ) ** 2
        near = _tied(
            weights + ~weights.any(1, keepdims=True),
            k,
            np.count_nonzero(near.end, axis=1),
            places.argsort(),
        )
        hints = np.repeat(np.stack([found.scores, found.best], 1), 12, axis=0)
        new = regrets(surface, near.at(np.repeat(t, 12)[:, None]), near.chosen, 1, hints)
        best = 12 * rungs + new.eps.reshape(-1, 12).argmin(1)
        better = new.eps[best, 0] < found.eps - found.resolution
        for old, fresh in zip((*tried, *found), (*near, *(x[:, 0] for x in new))):
            old[better] = fresh[best[better]]
    p = tried.at(t[:, None])
    # A best risk that was not reached would pass for a small regret, so the winners are polished.
    final = regrets(surface, p, tried.chosen, effort + 1, np.stack([found.scores, found.best], 1))
    return p[:, 0], tried.chosen, Regrets(*(x[:, 0] for x in final))


def strict(scores: np.ndarray, chosen: np.ndarray, nudge: float = 0) -> np.ndarray:
    """The scores with the others below all `chosen` ones, so that no tie rule is to blame."""
    lowest = np.where(chosen, scores, np.inf).min(-1, keepdims=True)
    ceiling = lowest - nudge
    if scores.dtype != object:
        ceiling = np.minimum(ceiling, np.nextafter(lowest, -np.inf))
    return np.where(chosen, scores, np.minimum(scores, ceiling))
