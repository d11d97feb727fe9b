"""The calibration curve: the least surrogate regret at each top-k regret, found by search.

For a given p and a wrong set T, the cheapest scores are the best ones for the *pooled* p, in which
T's entries are raised to one level and the others lowered to it. That leaves a search over p. It
covers distributions that are constant on five groups of labels: j that are missed, the j chosen
in their place, one label that may hold most of the mass, the others in T, and the rest.
"""

from dataclasses import dataclass

import numpy as np

from topklib import _checks as check
from topklib._checks import Array
from topklib.losses import Loss, get_loss
from topklib.theory import _numbers as num
from topklib.theory import _optima
from topklib.theory._records import record
from topklib.theory.regret import surrogate_regret

__all__ = ["CalibrationCurve", "calibration_curve"]

MOST_LABELS = 2000
"""A search holds several hundred score vectors at once, and confirms them in mpmath."""

_CHOSEN = np.array([False, False, True, True, True])  # rest, missed, intruders, others, heavy


@dataclass(frozen=True)
class CalibrationCurve:
    """Row i of `p` and `scores` has top-k regret at least `t[i]`, and surrogate regret `eps[i]`.

    Each point is reached, so the true curve can only lie at or below `eps`.
    """

    loss: Loss
    k: int
    n: int
    t: np.ndarray
    eps: np.ndarray
    p: np.ndarray
    scores: np.ndarray


def _pool(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Raise the chosen groups and lower the others to the level that keeps the total mass."""
    levels = np.sort(values, axis=-1)
    gaps = levels[..., None] - values[..., None, :]
    gained = np.where(_CHOSEN, gaps.clip(min=0), gaps.clip(max=0)) @ counts
    after = (gained >= 0).argmax(-1, keepdims=True).clip(min=1)
    x0, x1, y0, y1 = (
        np.take_along_axis(z, i, -1) for z in (levels, gained) for i in (after - 1, after)
    )
    level = x0 - y0 * (x1 - x0) / np.maximum(y1 - y0, 1e-300)
    return np.where(_CHOSEN, np.maximum(values, level), np.minimum(values, level))


def _case(
    loss: Loss, counts: np.ndarray, t: np.ndarray, z: np.ndarray, rough: bool
) -> tuple[np.ndarray, np.ndarray]:
    """p and its cheapest wrong scores. The mass 1 − t is shared out in proportion to z²."""
    shares = (z**2 + 1e-300)[..., [0, 1, 1, 2, 3]] * (counts > 0)
    values = (1 - t) * shares / shares.sum(-1, keepdims=True)
    values[..., 1:2] += t
    values /= counts.clip(min=1)
    p, pooled = (np.repeat(x, counts, axis=-1) for x in (values, _pool(values, counts)))
    scores = _optima.best_scores(loss, _optima.weights(loss, pooled), rough)
    # The chosen labels come last, and get the highest scores wherever the optimum leaves a choice.
    order = np.lexsort((p, np.broadcast_to(np.repeat(_CHOSEN, counts), p.shape)))
    np.put_along_axis(scores, order, np.sort(scores, axis=-1), -1)
    return p, scores


def _rough_regret(loss: Loss, counts: np.ndarray, t: np.ndarray, z: np.ndarray) -> np.ndarray:
    p, scores = _case(loss, counts, t[:, None, None], z, rough=True)
    w = _optima.weights(loss, p)
    return _optima.risk(loss, w, scores) - _optima.best_risk(loss, w, rough=True)


def _group_sizes(k: int, n: int, j: int) -> np.ndarray:
    heavy = min(1, k - j)
    return np.array([n - k - j, j, j, k - j - heavy, heavy])


def _starts(counts: np.ndarray, t: np.ndarray) -> np.ndarray:
    """Values of z for each t: first the flat distribution, and last the nearly one-hot one."""
    # All labels equally likely but the intruders: a narrow valley for the piecewise linear losses.
    flat = counts[[0, 1, 3, 4]] * (1 + t[:, None]) / counts.sum() - np.outer(t, [0, 1, 0, 0])
    corners = np.indices((2,) * 4).reshape(4, -1).T[:0:-1]
    return np.hstack([np.sqrt(flat.clip(min=0))[:, None], np.tile(corners, (len(t), 1, 1))])


def _known_worst_cases(loss: Loss, k: int, n: int, t: np.ndarray) -> np.ndarray:
    """Surrogate regrets that are reached at each t, with no search: quick enough for a slider."""
    counts = _group_sizes(k, n, 1)
    return _rough_regret(loss, counts, t, _starts(counts, t)[:, [0, 1, -4, -1]]).min(1)


def _search(loss: Loss, counts: np.ndarray, t: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random search with a shrinking step, for all t at once."""
    rounds, tries = (60, 24) if record(loss) else (25, 12)
    trial, step = _starts(counts, t), np.full((len(t), 1, 1), 0.4)
    for _ in range(rounds):
        winner = _rough_regret(loss, counts, t, trial).argmin(1)[:, None, None]
        best = np.take_along_axis(trial, winner, 1)
        best /= np.linalg.norm(best, axis=-1, keepdims=True).clip(min=1e-12)
        step = np.where(winner == 0, 0.6 * step, step)
        moves = rng.normal(size=(len(t), tries, 4)) * (rng.random((len(t), tries, 4)) < 0.7)
        trial = np.concatenate([best, best + step * moves], axis=1)
    return best[:, 0]


def require_searchable(n: int) -> None:
    """Refuse a number of labels for which a search would take minutes."""
    if n > MOST_LABELS:
        raise ValueError(
            f"a search is limited to n = {MOST_LABELS} labels, not {n}: psi takes any n"
        )


def calibration_curve(
    loss: str | Loss, k: int = 2, n: int = 10, t: Array = None, *, seed: int = 0, **params: float
) -> CalibrationCurve:
    """The least surrogate regret found at each top-k regret in `t` (20 values by default).

    >>> calibration_curve("sum_exp", k=2, n=4, t=[0.6]).eps.round(6).tolist()  # 2 (1 − √(1 − t²))
    [0.4]
    """
    chosen = get_loss(loss, **params)
    if check.one_k(k, check.whole(n, "n", 2)) == n:
        raise ValueError(f"at k = n = {n} the top-k regret is always 0, so there is no curve")
    require_searchable(n)
    ts = np.geomspace(0.02, 0.95, 20) if t is None else num.as_numbers(t, "t").astype(float).ravel()
    num.require((ts > 0) & (ts <= 1), "t must lie in (0, 1]")
    rng, kappa, cases = np.random.default_rng(seed), min(k, n - k), []
    for j in np.unique(np.linspace(1, kappa, 4).round().astype(int)):
        counts = _group_sizes(k, n, j)
        # The one-hot corner is always tried: the search cannot see regrets below 1e-16.
        for z in (_search(chosen, counts, ts, rng), _starts(counts, ts)[:, -1]):
            cases.append(_case(chosen, counts, ts[:, None], z, rough=False))
    p, scores = (np.stack(part) for part in zip(*cases))
    eps = surrogate_regret(p, scores, chosen)
    least = eps.argmin(0), np.arange(len(ts))
    return CalibrationCurve(chosen, k, n, ts, eps[least], p[least], scores[least])
