"""Every method's sets on the test rows, at many thresholds."""

from dataclasses import dataclass

import numpy as np

from topklib._checks import Array
from topklib.sets.base import SetPredictor
from topklib.sets.nested import Rows

OURS, REFERENCE, OWN = "AdaptiveTopK", "threshold", "second model's own threshold"
FIXED, EACH = "fixed top-k", "threshold for each class"


@dataclass(frozen=True)
class Trace:
    """Each test row's set size and whether it is covered, at each of many thresholds."""

    sizes: np.ndarray
    covered: np.ndarray

    def size_at(self, coverage: Array, weights: np.ndarray | None = None) -> Array:
        """The mean size at which the rows, with these weights, reach `coverage`."""
        coverages = np.average(self.covered, axis=0, weights=weights)
        sizes = np.average(self.sizes, axis=0, weights=weights)
        reached, first = np.unique(coverages, return_index=True)
        return np.interp(coverage, reached, sizes[first])


def trace(model: SetPredictor, rows: Rows, coverages: np.ndarray) -> Trace:
    """Move the model's threshold so that it covers each of `coverages` on `rows`."""
    levels = np.concatenate([model._levels(part) for part in rows.chunks()])
    own = levels[np.arange(len(levels)), rows.ranks() - 1]
    cuts = np.r_[-np.inf, np.quantile(own, coverages, method="inverted_cdf"), own.max()]
    sizes = np.array([np.searchsorted(row, cuts, side="right") for row in levels])
    return Trace(sizes, own[:, None] <= cuts)


def coverage_grid(top1: float, around: float, rows: int) -> np.ndarray:
    """Coverages from the top label's to nearly 1, closer together near `around`."""
    wide = np.geomspace(max(1 - top1, 1 / rows), 0.5 / rows, 30)
    misses = np.concatenate([wide, (1 - around) * np.linspace(0.7, 1.3, 13)])
    return np.unique(1 - misses).clip(0, 1)


def matched_sizes(
    traces: dict[str, Trace], test: Rows, coverage: float, seed: int
) -> dict[str, np.ndarray]:
    """Each method's size at `coverage`: on the test rows, then on 200 resamples of their units."""
    units = test.units
    resamples = np.random.default_rng(seed).multinomial(units, np.full(units, 1 / units), size=200)
    if test.groups is not None:
        resamples = resamples[:, test.groups]
    return {
        name: np.array([each.size_at(coverage, weights) for weights in (None, *resamples)])
        for name, each in traces.items()
    }


def ratio(sizes: np.ndarray, other: np.ndarray) -> tuple[float, float, float]:
    """The ratio of two methods' matched sizes, and the ends of its paired 95% interval."""
    ratios = sizes / other
    low, high = np.quantile(ratios[1:], (0.025, 0.975))
    return ratios[0], low, high
