"""The calibration curve: the least surrogate regret at each top-k regret.

For the paper's losses it comes from `worst_cases`. The search here is for bounded scores, and for
any other loss.

For a given p and a wrong set T, the cheapest scores are the best ones for the *pooled* p, in which
T's entries are raised to one level and the others lowered to it. That leaves a search over p. It
covers distributions that are constant on six groups of labels: some that never occur, the rest
outside T, j that are missed, the j intruders in their place, the others in T, and one heavy label.
All this holds for a loss with a Φ; any other is left to `_paths`.

The missed labels hold the mass t. Four numbers z share out 1 − t, in proportion to z²: to the rest,
to the missed and the intruders alike, to the others, and to the heavy label.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from topklib import _checks as check
from topklib._checks import Array
from topklib.losses import AnyLoss, Loss, get_loss
from topklib.theory import arithmetic as num
from topklib.theory import optima
from topklib.theory.inputs import as_numbers, checked_bound
from topklib.theory.records import record
from topklib.theory.regret import surrogate_regret
from topklib.theory.search import _paths
from topklib.theory.solvers.surface import arranged
from topklib.theory.worst_cases import worst_cases

_NEVER, _REST, _MISSED, _INTRUDERS, _OTHERS, _HEAVY = range(6)
_CHOSEN = np.arange(6) >= _INTRUDERS
_GROUP_OF_Z = [_REST, _MISSED, _OTHERS, _HEAVY]
_Z_OF_GROUP = [0, 0, 1, 1, 2, 3]
_MOST_ENTRIES = 50_000_000


@dataclass(frozen=True)
class CalibrationCurve:
    """Row i of `p` and `scores` has top-k regret at least `t[i]`, and surrogate regret `eps[i]`.

    Each point is reached, so the true curve can only lie at or below `eps`. If the curve is `exact`
    it lies at most 0.1% below; for GCE, the constrained exponential and the squared hinge, that
    rests on a numerical step. With a `score_bound`, the scores and their regret are those of the
    bounded class.
    """

    loss: Loss
    k: int
    n: int
    t: np.ndarray
    eps: np.ndarray
    p: np.ndarray
    scores: np.ndarray
    score_bound: float | None = None
    exact: bool = False


def _patterns(k: int, n: int) -> list[np.ndarray]:
    """Sizes of the groups to try. The first has one swap, and no label that never occurs."""
    kappa = min(k, n - k)
    swaps = {*np.linspace(1, kappa, 4).round().astype(int), min(max(k - 1, 1), kappa)}
    sizes = [(j, n - k - j) for j in sorted(swaps)]
    if k == 1:
        sizes += [(1, rest) for rest in (1, 2) if rest < n - 2]
    counts = [[n - k - j - rest, rest, j, j, max(k - j - 1, 0), min(1, k - j)] for j, rest in sizes]
    return list(np.array(counts))


def _case(
    loss: Loss, counts: np.ndarray, t: Any, z: np.ndarray, rough: bool, bound: float | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The p of `z`, and its cheapest wrong scores."""
    squares = z**2 if num.is_precise(z) else z**2 + 1e-300
    shares = squares[..., _Z_OF_GROUP] * (counts > 0)
    shares[..., _NEVER] *= 0
    values = (1 - t) * shares / num.total(shares)
    values[..., [_MISSED]] += t
    values /= counts.clip(min=1)
    p = np.repeat(values, counts, axis=-1)
    pooled = np.repeat(_paths.pooled(values, _CHOSEN, counts), counts, axis=-1)
    scores = optima.best_scores(loss, optima.weights(loss, pooled), rough, bound)
    if loss.name == "hinge" and bound is not None:  # its best scores need not tie; their means do
        tied = pooled != p
        mean = num.total(scores * tied) / num.total(tied).clip(min=1)
        scores = np.where(tied, mean.clip(-bound, bound), scores)
    # The chosen labels come last, and get the highest scores wherever the optimum leaves a choice.
    likelihood = p.argsort(kind="stable").argsort() if num.is_precise(p) else p  # for lexsort
    return p, arranged(scores, likelihood, np.repeat(_CHOSEN, counts))


def _rough_regret(
    loss: Loss, counts: np.ndarray, t: np.ndarray, z: np.ndarray, bound: float | None = None
) -> np.ndarray:
    p, scores = _case(loss, counts, t[:, None, None], z, rough=True, bound=bound)
    w = optima.weights(loss, p)
    return optima.risk(loss, w, scores) - optima.best_risk(loss, w, rough=True, bound=bound)


def _flat(counts: np.ndarray, t: Any) -> np.ndarray:
    """z² with all labels alike but the intruders: a narrow valley for piecewise linear losses."""
    masses = counts[_GROUP_OF_Z] * (1 + t) / counts[_REST:].sum()
    return np.maximum(masses - t * np.array([0, 1, 0, 0]), 0)


def _starts(counts: np.ndarray, t: np.ndarray) -> np.ndarray:
    """Values of z for each t: the flat one, and the corners from (1, 1, 1, 1) to (0, 0, 0, 1)."""
    corners = np.indices((2,) * 4).reshape(4, -1).T[:0:-1]
    return np.hstack([np.sqrt(_flat(counts, t[:, None, None])), np.tile(corners, (len(t), 1, 1))])


def _search(
    loss: Loss, counts: np.ndarray, t: np.ndarray, rng: np.random.Generator, bound: float | None
) -> np.ndarray:
    """A random search for z with a shrinking step, for all t at once."""
    rounds, tries = (60, 24) if record(loss) else (25, 12)
    trial, step = _starts(counts, t), np.full((len(t), 1, 1), 0.4)
    for _ in range(rounds):
        winner = _rough_regret(loss, counts, t, trial, bound).argmin(1)[:, None, None]
        best = np.take_along_axis(trial, winner, 1)
        best /= np.linalg.norm(best, axis=-1, keepdims=True).clip(min=1e-12)
        step = np.where(winner == 0, 0.6 * step, step)
        moves = rng.normal(size=(len(t), tries, 4)) * (rng.random((len(t), tries, 4)) < 0.7)
        trial = np.concatenate([best, best + step * moves], axis=1)
    return best[:, 0]


def known_worst_cases(loss: Loss, k: int, n: int, t: np.ndarray) -> np.ndarray:
    """Surrogate regrets that are reached at each t, with no search over p: for a slider."""
    if record(loss):
        return worst_cases(t, loss, k, n).eps
    if loss.family == "general":
        return _paths.worst_cases(loss.at(k), k, n, t, seed=0, effort=0)[1].eps
    flat, everywhere, swapped, one_hot = 0, 1, -4, -1
    found = []
    for counts in _patterns(k, n):
        starts = _starts(counts, t)[:, [flat, everywhere, swapped, one_hot]]
        found.append(_rough_regret(loss, counts, t, starts).min(1))
    return np.min(found, 0)


def exact_cases(loss: Loss, k: int, n: int, t: Any) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The known worst cases at an mpmath t, nearly one-hot ones first. The last k are chosen."""
    few_labels, patterns = n <= 100, _patterns(k, n)
    for counts in patterns if few_labels else patterns[:1]:
        sizes = counts[_GROUP_OF_Z]
        # The mass 1 − t: on one label, on all alike, on the swapped and chosen, on the swapped.
        masses = [[0, 0, 0, 1], _flat(counts, t)]
        if few_labels:
            masses += [[0, *sizes[1:]], [0, 1, 0, 0]]
        for squares in num.precise(np.array(masses, dtype=object)):
            if squares @ (sizes > 0):
                yield _case(loss, counts, t, num.sqrt(squares), rough=False)


def _exact_curve(loss: Loss, k: int, n: int, t: np.ndarray) -> CalibrationCurve:
    if len(t) * n > _MOST_ENTRIES:
        raise ValueError(f"the curve holds n scores for each t, at most {_MOST_ENTRIES:,} in all")
    found = worst_cases(t, loss, k, n)
    counts = found.counts.ravel().astype(int)
    p, pooled = (np.repeat(x, counts).reshape(-1, n) for x in (found.p, found.pooled))
    scores = np.sort(optima.best_scores(loss, optima.weights(loss, pooled)))
    return CalibrationCurve(loss, k, n, t, found.eps, p, scores, exact=True)


def calibration_curve(
    loss: AnyLoss,
    k: int = 2,
    n: int = 10,
    t: Array = None,
    *,
    seed: int = 0,
    score_bound: float | None = None,
    **params: float,
) -> CalibrationCurve:
    """min {ε : the top-k regret is at least t} over p and the scores at one input.

    It is exact for the paper's eight losses, and else what a search finds. It need not be convex,
    so it is no bound for distributions: that is `psi(..., exact=True)`.

    Args:
        loss, **params: anything that `get_loss` takes.
        k, n: the size of the set, and the number of labels. A search takes at most 2,000 for a
            loss with a Φ, and 200 for any other.
        t: (R,) top-k regrets in (0, 1]; 20 values by default.
        score_bound: B, for the class of scores in [−B, B]; only for the paper's eight losses. The
            curve can then start with a dead zone, in which ε = 0 and t > 0.

    >>> calibration_curve("sum_exp", k=2, n=4, t=[0.6]).eps.round(6).tolist()  # 2 (1 − √(1 − t²))
    [0.4]
    """
    chosen, bound = get_loss(loss, **params), checked_bound(score_bound)
    ts = np.geomspace(0.02, 0.95, 20) if t is None else as_numbers(t, "t").astype(float).ravel()
    num.require((ts > 0) & (ts <= 1), "t must lie in (0, 1]")
    if record(chosen) and bound is None and check.one_k(k, check.whole(n, "n", 2)) < n:
        return _exact_curve(chosen, int(k), int(n), ts)
    chosen = _paths.searchable(chosen, k, n, _paths.MOST_LABELS)
    if chosen.family == "general" and bound is None:
        p, found = _paths.worst_cases(chosen, k, n, ts, seed)
        return CalibrationCurve(chosen, k, n, ts, found.eps, p, found.scores)
    rng, cases = np.random.default_rng(seed), []
    for counts in _patterns(k, n):
        # The one-hot corner is always tried: the search cannot see regrets below 1e-16.
        for z in (_search(chosen, counts, ts, rng, bound), _starts(counts, ts)[:, -1]):
            cases.append(_case(chosen, counts, ts[:, None], z, rough=False, bound=bound))
    p, scores = map(np.stack, zip(*cases, strict=True))
    eps = surrogate_regret(p, scores, chosen, score_bound=bound)
    least = eps.argmin(0), np.arange(len(ts))
    return CalibrationCurve(chosen, k, n, ts, eps[least], p[least], scores[least], bound)
