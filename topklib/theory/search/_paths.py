"""Where to look for the worst cases of a loss that has no closed form.

A *path* starts from a distribution in which j labels of the chosen set tie with j others, so that
the set is a best one. It then moves a mass t to those others, which makes the set's regret t.
"""

from itertools import permutations
from typing import NamedTuple

import numpy as np

from topklib import _checks as check
from topklib.losses import Loss
from topklib.theory import arithmetic as num
from topklib.theory import optima
from topklib.theory.records import record
from topklib.theory.solvers.surface import Regrets, Surface, arranged, surface_of

MOST_LABELS = 2000
"""A search holds several hundred score vectors at once, and confirms them in mpmath."""
_MOST_FOR_ANY_LOSS = 12
"""The most labels for which the scores are searched with nothing assumed."""
_VARIATIONS = 12


def searchable(loss: Loss, k: int, n: int, most_for_phi: int = 200) -> Loss:
    """The loss at k. Refuses a number of labels for which a search would take many minutes."""
    if check.one_k(k, check.whole(n, "n", 2)) == n:
        raise ValueError(f"at k = n = {n} the top-k regret is always 0: there is nothing to search")
    most = _MOST_FOR_ANY_LOSS if loss.family == "general" else most_for_phi
    most = MOST_LABELS if record(loss) else most
    if n > most:
        raise ValueError(f"a search of the {loss.title} loss is limited to n = {most}, not {n}")
    return loss.at(k)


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
    start = np.where(tied, num.total(start * tied) / (2 * j), start)
    end = (tied & (places >= k)) / j
    return Paths(num.pick(start / num.total(start), order), num.pick(end, order), order < k)


def _known_shapes(k: int, n: int) -> list[tuple[np.ndarray, int]]:
    """Weights and j of the known worst cases: one-hot, flat, and the scales between them."""
    places, kappa, shapes = np.arange(n), min(k, n - k), {}
    for level in (0, 1, 0.3, 1e-2, 1e-5):
        swaps = {1, kappa, max(1, min(k - 1, kappa))} if level in (0, 1) else {1}
        for j in sorted(swaps):
            for heavy in sorted({1, max(1, k - j)}):
                for support in sorted({k + j, n}):
                    weights = np.where(places < heavy, 1, level * (places < support))
                    shapes[tuple(weights), j] = weights, j
    return list(shapes.values())


def paths(surface: Surface, k: int, rng: np.random.Generator, extra: int) -> Paths:
    """The known shapes and `extra` random ones, with the labels in random order."""
    n, shapes = surface.n, _known_shapes(k, surface.n)
    spreads = rng.choice([0.1, 0.5, 1.5, 4], size=extra)
    shapes += [(np.exp(spread * rng.normal(size=n)), 1) for spread in spreads]
    orders = [rng.permutation(n) for _ in shapes]
    if extra and not surface.symmetric:
        # Each pair of labels meets at the edge of the set, in both directions.
        places = np.arange(n)
        falling = [0.5**places, 1e-4 ** places.clip(max=k)] if n <= 6 else []
        for a, b in permutations(range(n), 2):
            for weights in [1.0 * (places <= k), *falling]:
                others = rng.permutation(np.delete(places, [a, b]))
                shapes.append((weights, 1))
                orders.append(np.insert(others, k - 1, [a, b]).argsort())
    weights, j = map(np.array, zip(*shapes, strict=True))
    return _tied(weights, k, j, np.array(orders))


def pooled(p: np.ndarray, chosen: np.ndarray, counts: np.ndarray | int = 1) -> np.ndarray:
    """p with the chosen labels raised, and the others lowered, to the level that keeps its sum."""
    level = num.pooling_level(p, counts, chosen)
    return np.where(chosen, np.maximum(p, level), np.minimum(p, level))


def regrets(
    surface: Surface, p: np.ndarray, chosen: np.ndarray, rounds: int, hints: np.ndarray | None
) -> Regrets:
    """`Surface.regrets`. With many labels, a Φ's structure takes the place of the free search."""
    if surface.n <= _MOST_FOR_ANY_LOSS:
        return surface.regrets(p, chosen, rounds, hints)
    loss, chosen = surface.loss, chosen[:, None]
    wrong = optima.best_scores(loss, optima.weights(loss, pooled(p, chosen)))
    best = optima.best_scores(loss, optima.weights(loss, p))
    found = surface.compared(p, arranged(wrong, p, chosen), best)
    return found._replace(resolution=found.resolution + 1e-10 * surface.scale)


def _varied(given: Paths, k: int, step: float, rng: np.random.Generator) -> Paths:
    """A random path near each given one, with the same order of the labels."""
    noise = step * rng.normal(size=given.start.shape) / given.start.shape[1] ** 0.5
    weights = (np.sqrt(given.start) + noise).clip(min=0) ** 2
    weights[~weights.any(1)] = 1
    places = np.lexsort((-given.end, ~given.chosen, -given.start))
    return _tied(weights, k, np.count_nonzero(given.end, axis=1), places.argsort())


def worst_cases(
    loss: Loss, k: int, n: int, t: np.ndarray, seed: int, effort: int = 3
) -> tuple[np.ndarray, Regrets]:
    """For each t, the p of least regret that is found, and its `Regrets`.

    Known and random paths compete first. Then each winner is varied, in ever smaller steps.
    """
    surface, rng, rungs = surface_of(loss, n), np.random.default_rng(seed), np.arange(len(t))
    tried = paths(surface, k, rng, 4 * effort)
    found = regrets(surface, tried.at(t), tried.chosen, 2 if effort else 1, None)
    winner = found.eps.argmin(0)
    tried, found = tried.take(winner), found.take(np.s_[winner, rungs, None])
    copies = np.repeat(rungs, _VARIATIONS)
    for step in 0.3 * 0.4 ** np.arange(effort):
        near = _varied(tried.take(copies), k, step, rng)
        new = regrets(surface, near.at(t[copies, None]), near.chosen, 1, found.hints[copies])
        best = _VARIATIONS * rungs + new.eps.reshape(-1, _VARIATIONS).argmin(1)
        better = (new.eps[best] < found.eps - found.resolution)[:, 0]
        for old, fresh in zip((*tried, *found), (*near, *new), strict=True):
            old[better] = fresh[best[better]]
    p = tried.at(t[:, None])
    # A best risk that was not reached would pass for a small regret, so the winners are polished.
    final = regrets(surface, p, tried.chosen, effort + 1, found.hints).take(np.s_[:, 0])
    return p[:, 0], final._replace(scores=strict(final.scores, tried.chosen))


def strict(scores: np.ndarray, chosen: np.ndarray, nudge: float = 0) -> np.ndarray:
    """The scores with the others below all `chosen` ones, so that no tie rule is to blame."""
    lowest = np.where(chosen, scores, np.inf).min(-1, keepdims=True)
    ceiling = lowest - nudge
    if not num.is_precise(scores):
        ceiling = np.minimum(ceiling, np.nextafter(lowest, -np.inf))
    return np.where(chosen, scores, np.minimum(scores, ceiling))
