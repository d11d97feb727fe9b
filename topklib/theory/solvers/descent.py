"""Many small minimisations at once, by BFGS with a weak Wolfe line search.

That method copes with kinks and with optima at infinity, and no scaling disturbs it. SciPy's takes
one problem at a time, and its strong Wolfe search stops at a kink. Here each problem is at its own
stage of its own line search, so one call of the objective serves them all.
"""

from collections.abc import Callable

import numpy as np

Objective = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
"""From the numbers of some problems and a point for each, their values and gradients."""

_PATIENCE, _LONGEST_SEARCH = 70, 25


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("bi,bi->b", a, b)


def _fresh(gradient: np.ndarray) -> np.ndarray:
    """An inverse Hessian whose first step has the length 1/2."""
    length = np.linalg.norm(gradient, axis=1).clip(min=1e-100)
    return np.eye(gradient.shape[1]) * (0.5 / length)[:, None, None]


def _updated(inverse: np.ndarray, move: np.ndarray, change: np.ndarray) -> np.ndarray:
    """The inverse Hessian after a `move` that changed the gradient by `change`."""
    move = move / np.sqrt(_dot(move, change))[:, None]
    change = change / _dot(move, change)[:, None]
    image = np.einsum("bij,bj->bi", inverse, change)
    correction = (1 + _dot(change, image))[:, None] / 2 * move - image
    cross = move[:, :, None] * correction[:, None]
    return inverse + cross + cross.transpose(0, 2, 1)


@np.errstate(all="ignore")
def minimise(objective: Objective, start: np.ndarray, noise: float, steps: int) -> np.ndarray:
    """The best point that is met from each row of `start`. A rise within `noise` counts as none."""
    live, x, best = np.arange(len(start)), start.copy(), start.copy()
    value, gradient = objective(live, x)
    least, inverse = value.copy(), _fresh(gradient)
    low, tries, idle = np.zeros((3, len(x)))
    step, high = np.ones(len(x)), np.full(len(x), np.inf)
    for _ in range(steps):
        direction = -np.einsum("bij,bj->bi", inverse, gradient)
        slope, trial = _dot(gradient, direction), x + step[:, None] * direction
        new, new_gradient = objective(live, trial)
        idle = np.where(new < least - noise, 0, idle + 1)
        best[live[new < least]] = trial[new < least]
        least = np.fmin(least, new)

        # Each line search holds its step between `low` and `high`, until Wolfe's conditions hold.
        falls = new <= value + 1e-4 * step * slope + noise
        flattens = _dot(new_gradient, direction) >= 0.6 * slope
        taken = falls & flattens & (slope < 0)
        low, high = np.where(falls, step, low), np.where(falls, high, step)
        shorter = np.where(low > 0, (low + high) / 2, high / 5)
        step = np.where(high == np.inf, 4 * step, shorter)

        stuck = ~taken & ((tries >= _LONGEST_SEARCH) | ~(slope < 0))
        move, change = trial - x, new_gradient - gradient
        moved = taken | (stuck & falls)
        x[moved], value[moved], gradient[moved] = trial[moved], new[moved], new_gradient[moved]
        inverse[taken] = _updated(inverse[taken], move[taken], change[taken])
        if stuck.any():
            inverse[stuck] = _fresh(gradient[stuck])
        tries += 1
        again = taken | stuck
        step[again], low[again], high[again], tries[again] = 1, 0, np.inf, 0

        keep = (idle < _PATIENCE) & (abs(gradient).max(1) > noise / 100)
        if not keep.any():
            break
        if not keep.all():
            live, x, value, gradient = live[keep], x[keep], value[keep], gradient[keep]
            least, inverse, idle = least[keep], inverse[keep], idle[keep]
            low, high, step, tries = low[keep], high[keep], step[keep], tries[keep]
    return best
