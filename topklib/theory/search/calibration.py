"""The calibration curve: the least surrogate regret at each top-k regret, found by search.

For a given p and a wrong set T, the cheapest scores are the best ones for the *pooled* p, in which
T's entries are raised to one level and the others lowered to it. That leaves a search over p. It
covers distributions that are constant on six groups of labels: j that are missed, the j chosen
in their place, one label that may hold most of the mass, the others in T, some that never occur,
and the rest. All this holds for a loss with a Φ; any other is left to `_paths`.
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
from topklib.theory._surface import arranged, surface
from topklib.theory.records import record
from topklib.theory.regret import _score_bound, surrogate_regret
from topklib.theory.search import _paths

__all__ = ["CalibrationCurve", "calibration_curve"]

MOST_LABELS = 2000
"""A search holds several hundred score vectors at once, and confirms them in mpmath."""

_CHOSEN = np.arange(6) > 2  # the groups: impossible, rest, missed, intruders, others, heavy


@dataclass(frozen=True)
class CalibrationCurve:
    """Row i of `p` and `scores` has top-k regret at least `t[i]`, and surrogate regret `eps[i]`.

    Each point is reached, so the true curve can only lie at or below `eps`. With a `score_bound`,
    the scores and their regret are those of the bounded class.
    """

    loss: Loss
    k: int
    n: int
    t: np.ndarray
    eps: np.ndarray
    p: np.ndarray
    scores: np.ndarray
    score_bound: float | None = None


def _pool(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Raise the chosen groups and lower the others to the level that keeps the total mass."""
    levels = np.sort(values, axis=-1)
    gaps = levels[..., None] - values[..., None, :]
    gained = np.where(_CHOSEN, gaps.clip(min=0), gaps.clip(max=0)) @ counts
    after = (gained >= 0).argmax(-1, keepdims=True).clip(min=1)
    x0, x1, y0, y1 = (
        np.take_along_axis(z, i, -1) for z in (levels, gained) for i in (after - 1, after)
    )
    level = x0 - y0 * (x1 - x0) / np.where(y1 > y0, y1 - y0, 1)
    return np.where(_CHOSEN, np.maximum(values, level), np.minimum(values, level))


def _case(
    loss: Loss,
    counts: np.ndarray,
    t: np.ndarray,
    z: np.ndarray,
    rough: bool,
    bound: float | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """p and its cheapest wrong scores. The mass 1 − t is shared out in proportion to z²."""
    shares = (z**2 + (0 if num.is_precise(z) else 1e-300))[..., [0, 0, 1, 1, 2, 3]] * (counts > 0)
    shares[..., 0] *= 0
    values = (1 - t) * shares / shares.sum(-1, keepdims=True)
    values[..., 2:3] += t
    values /= counts.clip(min=1)
    p, pooled = (np.repeat(x, counts, axis=-1) for x in (values, _pool(values, counts)))
    scores = optima.best_scores(loss, optima.weights(loss, pooled), rough, bound)
    scores = optima.into_box(scores, bound)
    # The chosen labels come last, and get the highest scores wherever the optimum leaves a choice.
    return p, arranged(scores, p.argsort(kind="stable").argsort(), np.repeat(_CHOSEN, counts))


def _rough_regret(
    loss: Loss, counts: np.ndarray, t: np.ndarray, z: np.ndarray, bound: float | None = None
) -> np.ndarray:
    p, scores = _case(loss, counts, t[:, None, None], z, rough=True, bound=bound)
    w = optima.weights(loss, p)
    return optima.risk(loss, w, scores) - optima.best_risk(loss, w, rough=True, bound=bound)


def _patterns(k: int, n: int) -> list[np.ndarray]:
    """Sizes of the groups to try. The first has one swap, and no label that never occurs."""
    kappa = min(k, n - k)
    swaps = sorted({*np.linspace(1, kappa, 4).round().astype(int), min(max(k - 1, 1), kappa)})
    sizes = [(j, n - k - j) for j in swaps] + [
        (1, rest) for rest in (1, 2) if rest < n - k - 1 and k == 1
    ]
    return [
        np.array([n - k - j - rest, rest, j, j, max(k - j - 1, 0), min(1, k - j)])
        for j, rest in sizes
    ]


def _starts(counts: np.ndarray, t: np.ndarray) -> np.ndarray:
    """Values of z for each t: first the flat distribution, and last the nearly one-hot one."""
    # All labels equally likely but the intruders: a narrow valley for the piecewise linear losses.
    flat = counts[[1, 2, 4, 5]] * (1 + t[:, None]) / counts[1:].sum() - np.outer(t, [0, 1, 0, 0])
    corners = np.indices((2,) * 4).reshape(4, -1).T[:0:-1]
    return np.hstack([np.sqrt(flat.clip(min=0))[:, None], np.tile(corners, (len(t), 1, 1))])


def known_worst_cases(loss: Loss, k: int, n: int, t: np.ndarray) -> np.ndarray:
    """Surrogate regrets that are reached at each t, with no search over p: for a slider."""
    if loss.family == "general":
        return _paths.worst_cases(surface(loss.at(k), n), k, t, seed=0, effort=0)[2].eps
    counts, (flat, everywhere, swapped, one_hot) = _patterns(k, n)[0], (0, 1, -4, -1)
    starts = _starts(counts, t)[:, [flat, everywhere, swapped, one_hot]]
    return _rough_regret(loss, counts, t, starts).min(1)


def _search(
    loss: Loss, counts: np.ndarray, t: np.ndarray, rng: np.random.Generator, bound: float | None
) -> np.ndarray:
    """A random search with a shrinking step, for all t at once."""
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


def exact_cases(loss: Loss, k: int, n: int, t: Any) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The known worst cases at an mpmath number t, with the nearly one-hot ones first.

    The chosen labels are the last k.
    """
    for counts in _patterns(k, n)[: None if n <= 100 else 1]:
        flat = counts[[1, 2, 4, 5]] * (1 + t) / counts[1:].sum() - np.array([0, t, 0, 0])
        # The mass 1 − t: on one label, on all alike, on the swapped and chosen, on the swapped.
        masses = [[0, 0, 0, 1], flat, [0, *counts[[2, 4, 5]]], [0, 1, 0, 0]]
        for z in masses[: None if n <= 100 else 2]:
            z = num.precise(np.array([max(x, 0) for x in z], dtype=object))
            if z @ (counts[[1, 2, 4, 5]] > 0):
                yield _case(loss, counts, t, num.sqrt(z), rough=False)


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
    """min {ε : the top-k regret is at least t} over p and the scores, as far as a search finds.

    Args:
        loss: anything that `get_loss` takes.
        k, n: the size of the set, and the number of labels: at most 2,000 for a loss with a Φ,
            and 12 for any other.
        t: (R,) top-k regrets in (0, 1]; 20 values by default.
        score_bound: B, for the class of scores in [−B, B]; only for the paper's eight losses. The
            curve can then start with a dead zone, in which ε = 0 and t > 0.

    Returns:
        The curve: `t` and `eps` (R,), and the `p` and `scores` (R, n) that reach each point.

    References:
        docs/proofs.md; docs/proofs-bounded.md.

    >>> calibration_curve("sum_exp", k=2, n=4, t=[0.6]).eps.round(6).tolist()  # 2 (1 − √(1 − t²))
    [0.4]
    """
    if check.one_k(k, check.whole(n, "n", 2)) == n:
        raise ValueError(f"at k = n = {n} the top-k regret is always 0, so there is no curve")
    chosen, bound = get_loss(loss, **params).at(k), _score_bound(score_bound)
    _paths.require_searchable(chosen, n, MOST_LABELS)
    ts = np.geomspace(0.02, 0.95, 20) if t is None else num.as_numbers(t, "t").astype(float).ravel()
    num.require((ts > 0) & (ts <= 1), "t must lie in (0, 1]")
    if chosen.family == "general" and bound is None:
        p, sets, found = _paths.worst_cases(surface(chosen, n), k, ts, seed)
        return CalibrationCurve(chosen, k, n, ts, found.eps, p, _paths.strict(found.scores, sets))
    rng, cases = np.random.default_rng(seed), []
    for counts in _patterns(k, n):
        # The one-hot corner is always tried: the search cannot see regrets below 1e-16.
        for z in (_search(chosen, counts, ts, rng, bound), _starts(counts, ts)[:, -1]):
            cases.append(_case(chosen, counts, ts[:, None], z, rough=False, bound=bound))
    p, scores = (np.stack(part) for part in zip(*cases))
    eps = surrogate_regret(p, scores, chosen, score_bound=bound)
    least = eps.argmin(0), np.arange(len(ts))
    return CalibrationCurve(chosen, k, n, ts, eps[least], p[least], scores[least], bound)
