"""Where to look for the worst costs of a selector's loss.

A path starts from costs at which the chosen option ties with a rival for the least mean. It ends
where the chosen one surely costs 1 and the rival 0, so its regret is the share t of the way.
"""

from itertools import permutations, product

import numpy as np
from scipy.optimize import linprog

from topklib.theory.search._paths import Paths
from topklib.theory.solvers.mixtures import CostSurface, packed, round_costs

_POOL, _RANDOM, _PROGRAMMES, _SOLUTIONS = 400, 12, 24, 4


def _corner(m: int, chosen: int, rival: int, others: float = 1) -> np.ndarray:
    corner = np.full(m, float(others))
    corner[[chosen, rival]] = 1, 0
    return corner


def fixed_paths(m: int, rng: np.random.Generator) -> Paths:
    """Paths of one cost vector: the known worst cases, and a random tie for each pair."""
    pairs, lines = rng.permutation(list(permutations(range(m), 2))), list[tuple]()
    for level, others in product((0, 0.5, 1), (0, 0.5, 1) if m > 2 else (1,)):
        chosen, rival = pairs[len(lines) % len(pairs)]
        start = np.full(m, max(level, others), dtype=float)
        start[[chosen, rival]] = level
        lines.append((start, _corner(m, chosen, rival, others), chosen))
    for chosen, rival in np.resize(pairs, (max(len(pairs), 6), 2)):
        start = rng.random(m).round(1)
        start[[chosen, rival]] = start.min()
        lines.append((start, _corner(m, chosen, rival, round(rng.random(), 1)), chosen))
    start, end, option = map(np.array, zip(*lines, strict=True))
    start, end = (packed(np.ones(1), x[:, None]) for x in (start, end))
    return Paths(start, end, option[:, None] == np.arange(m))


def _stationary(land: CostSurface, pool: np.ndarray, scores: np.ndarray) -> tuple:
    """The most regret of a mixture at which the `scores` have no slope, that mixture, their choice.

    It is a linear programme, so m + 1 cost vectors suffice. The regret is 0 if there is none.
    """
    rival, chosen = scores.argsort(kind="stable")[-2:]
    slopes = land.slopes(pool, scores)
    usable = (abs(slopes) < 1e6).all(1)
    if usable.any():
        pool, equations = pool[usable], np.vstack([np.ones(usable.sum()), slopes[usable].T])
        best = linprog(pool[:, rival] - pool[:, chosen], A_eq=equations, b_eq=np.eye(land.n + 1)[0])
        if best.success:
            atoms = best.x.argsort()[-land.n - 1 :]
            return -best.fun, best.x[atoms].clip(min=0), pool[atoms], chosen
    return (0,)


def mixed_paths(land: CostSurface, rng: np.random.Generator, ties: np.ndarray) -> Paths:
    """Paths whose chances change: from random mixtures, and from those that `ties` minimise."""
    m, lines = land.n, []
    pool = round_costs(rng, _POOL, m)
    solved = [_stationary(land, pool, scores) for scores in ties[:_PROGRAMMES]]
    solved = sorted((each for each in solved if each[0] > 1e-5), key=lambda each: -each[0])
    mixtures = [each[1:] for each in solved[:_SOLUTIONS]]
    misses = np.resize(1 - np.eye(m), (m + 1, m))  # as in classification, with two likely labels
    mixtures.append((np.r_[0.5, 0.5, np.zeros(m - 1)], misses, 0))
    for count in np.resize([2, 2, 3], _RANDOM):
        chances = np.r_[rng.dirichlet(np.ones(count)), np.zeros(m + 1 - count)]
        mixtures.append((chances, rng.choice(pool, m + 1), rng.integers(m)))
    for chances, costs, first in mixtures:
        means = chances @ costs
        second = int(np.where(np.arange(m) == first, np.inf, means).argmin())
        # Of two more cost vectors, one makes the pair tie, and each is the end of a path.
        gap = means[first] - means[second]
        costs = np.vstack([costs, _corner(m, first, second), _corner(m, second, first)])
        tie = np.r_[chances, max(-gap, 0), max(gap, 0)]
        for chosen, corner in ((first, -2), (second, -1)):
            end = np.eye(m + 3)[corner]
            lines.append(
                (packed(tie / tie.sum(), costs), packed(end, costs), np.arange(m) == chosen)
            )
    return Paths(*map(np.array, zip(*lines, strict=True)))
