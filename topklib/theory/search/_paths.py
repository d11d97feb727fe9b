"""Where to look for the worst cases of a loss that has no closed form.

A *path* starts from a distribution in which j labels of the chosen set tie with j others, so that
the set is a best one. It then moves a mass t to those others, which makes the set's regret t.

Worst cases have few levels. So with many labels, p and the scores are constant on a few groups.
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
FEW_LABELS = 12
"""The most labels for which each has a score of its own in the search."""
_MOST_WITHOUT_FORMULA = 200
_VARIATIONS = 12


def searchable(loss: Loss, k: int, n: int, most_for_phi: int = 200) -> Loss:
    """The loss at k. Refuses a number of labels for which a search would take many minutes."""
    if check.one_k(k, check.whole(n, "n", 2)) == n:
        raise ValueError(f"at k = n = {n} the top-k regret is always 0: there is nothing to search")
    most = _MOST_WITHOUT_FORMULA if loss.family == "general" else most_for_phi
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


def is_folded(surface: Surface) -> bool:
    """Whether the search keeps to the `_groups`."""
    return surface.n > FEW_LABELS and surface.loss.family == "general"


def _places(surface: Surface, k: int) -> np.ndarray:
    """Each label's place in a folded search. The two that differ most meet at the set's edge."""
    if surface.symmetric:
        return np.arange(surface.n)
    mildest, *others, harshest = surface.harshness.argsort(kind="stable")
    return np.insert(others, k - 1, [mildest, harshest]).argsort()


def _groups(surface: Surface, k: int) -> np.ndarray:
    """Each label's group. If the loss tells labels apart, only k + 1 occur, each on its own."""
    if surface.symmetric:
        kappa = min(k, surface.n - k)
        swaps = np.array([0, 1, min(k - 1, kappa), kappa])
        cuts = np.unique(np.r_[1, k - swaps, k + swaps])
    elif k + 2 <= FEW_LABELS:
        cuts = np.arange(k + 2)
    else:
        raise ValueError(
            f"the {surface.loss.title} loss does not treat all labels alike, so a search with more "
            f"than {FEW_LABELS} of them is limited to k = {FEW_LABELS - 2}, not {k}"
        )
    return cuts[cuts > 0].searchsorted(_places(surface, k), "right")


def _levelled(surface: Surface, k: int, given: Paths) -> Paths:
    """The paths, made constant on the groups of a folded search."""
    if not is_folded(surface):
        return given
    groups = _groups(surface, k)
    members = np.eye(groups.max() + 1)[groups]
    start = (given.start @ members / members.sum(0))[:, groups]
    if not surface.symmetric:
        start[:, groups > k] = 0
    return given._replace(start=start / num.total(start))


def paths(surface: Surface, k: int, rng: np.random.Generator, extra: int) -> Paths:
    """The known shapes and `extra` random ones, with the labels in random order."""
    n, shapes = surface.n, _known_shapes(k, surface.n)
    spreads = rng.choice([0.1, 0.5, 1.5, 4], size=extra)
    shapes += [(np.exp(spread * rng.normal(size=n)), 1) for spread in spreads]
    orders = [rng.permutation(n) for _ in shapes]
    if is_folded(surface):
        order = _places(surface, k)
        orders = [order] * len(shapes)
        if not surface.symmetric:  # one swap, in both directions
            shapes = 2 * [(weights, j) for weights, j in shapes if j == 1]
            swapped = order + (order == k - 1) - (order == k)
            orders = list(np.repeat([order, swapped], len(shapes) // 2, axis=0))
    elif extra and not surface.symmetric:
        # Each pair of labels meets at the edge of the set, in both directions.
        places = np.arange(n)
        falling = [0.5**places, 1e-4 ** places.clip(max=k)] if n <= 6 else []
        for a, b in permutations(range(n), 2):
            for weights in [1.0 * (places <= k), *falling]:
                others = rng.permutation(np.delete(places, [a, b]))
                shapes.append((weights, 1))
                orders.append(np.insert(others, k - 1, [a, b]).argsort())
    weights, j = map(np.array, zip(*shapes, strict=True))
    return _levelled(surface, k, _tied(weights, k, j, np.array(orders)))


def pooled(p: np.ndarray, chosen: np.ndarray, counts: np.ndarray | int = 1) -> np.ndarray:
    """p with the chosen labels raised, and the others lowered, to the level that keeps its sum."""
    level = num.pooling_level(p, counts, chosen)
    return np.where(chosen, np.maximum(p, level), np.minimum(p, level))


def regrets(
    surface: Surface, p: np.ndarray, chosen: np.ndarray, rounds: int, hints: np.ndarray | None
) -> Regrets:
    """`Surface.regrets`. With many labels, groups or a Φ's structure replace the free search."""
    if surface.n <= FEW_LABELS:
        return surface.regrets(p, chosen, rounds, hints)
    if is_folded(surface):
        groups = _groups(surface, chosen[0].sum())
        firsts = np.unique(groups, return_index=True)[1]
        hints = None if hints is None else hints[..., firsts]
        found = surface.folded(groups).regrets(p[..., firsts], chosen[:, firsts], rounds, hints)
        return found._replace(scores=found.scores[..., groups], best=found.best[..., groups])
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
        near = _levelled(surface, k, _varied(tried.take(copies), k, step, rng))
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
