"""What fixed top-k and the softmax threshold need on the test rows, and how sure that is.

Many thresholds cover the same number of rows, and so may several k. Taking the smallest would fit
the baseline to those rows. So sets are compared with the one that is nearest to them in size, and
a baseline that was calibrated anywhere else ties with itself.
"""

from collections.abc import Iterator

import numpy as np

from topklib.sets import fixed_k_size
from topklib.sets.baselines import softmax_levels
from topklib.sets.nested import Rows

_RESAMPLES = 400
_EDGES = np.array([-1e-9, 1e-9])
"""Either side of a number of hits, where a curve's flat stretch begins and ends."""


def fixed_size(ranks: np.ndarray, sizes: np.ndarray, counts: np.ndarray | None = None) -> float:
    """The size of fixed top-k that covers as many rows as `sizes`. Rows may have `counts`.

    >>> round(fixed_size(np.array([1, 1, 2, 2]), np.array([1, 1, 1, 2])), 6)
    1.5
    """
    counts = np.ones(len(ranks)) if counts is None else counts
    hits, by_k = counts @ (ranks <= sizes), np.bincount(ranks - 1, counts).cumsum()
    ends = np.interp(hits + _EDGES, by_k, np.arange(1, len(by_k) + 1), right=np.inf)
    return float(np.clip(np.average(sizes, weights=counts), *ends))


class Baselines:
    """Both baselines on one base's test scores, at any coverage."""

    def __init__(self, scores: np.ndarray, labels: np.ndarray) -> None:
        self.rows = Rows.checked(scores, False, None, labels)
        self.ranks = np.concatenate([part.ranks() for part in self.rows.chunks()])
        own = [x[np.arange(len(x)), part.ranks() - 1] for part, x in self._levels()]
        self.own = np.concatenate(own)
        """The threshold at which each row's label enters its set."""
        self.cuts = np.unique(np.append(self.own, -np.inf))
        self.coverage = np.searchsorted(np.sort(self.own), self.cuts, "right") / len(labels)
        below = np.nextafter(np.append(self.cuts[1:], np.inf), -np.inf)
        ends = [self.cuts, below]
        counts = (np.searchsorted(np.sort(x, None), ends, "right") for _, x in self._levels())
        self.size, self.widest = np.divide(sum(counts), len(labels))
        """The mean size at each cut, and just before the next."""

    def _levels(self) -> Iterator[tuple[Rows, np.ndarray]]:
        return ((part, softmax_levels(part)) for part in self.rows.chunks())

    def sizes(self, coverage: np.ndarray | float) -> dict:
        """The least mean size of each baseline at these coverages."""
        return {
            "fixed_size": fixed_k_size(self.rows.scores, self.rows.labels, coverage),
            "threshold_size": np.interp(coverage, self.coverage, self.size),
        }

    def beside(self, sizes: np.ndarray) -> dict[str, float]:
        """The coverage and mean size of sets of these sizes, and each baseline's size there."""
        coverage, size = float(np.mean(self.ranks <= sizes)), float(sizes.mean())
        least = np.interp(coverage, self.coverage, self.size)
        most = self.widest[np.searchsorted(self.coverage, coverage, "right") - 1]
        return {
            "coverage": coverage,
            "mean_size": size,
            "fixed_size": fixed_size(self.ranks, sizes),
            "threshold_size": float(max(least, min(size, most))),
        }

    def resampled_shares(self, sizes: np.ndarray) -> np.ndarray:
        """(resamples, 2): the mean of `sizes` over each baseline's at the same coverage.

        A resample of the rows moves the coverage and the baselines too. Every call on as many rows
        draws the same resamples.
        """
        total, covered = len(sizes), self.ranks <= sizes
        spread = (6 * covered.std() * total**0.5 + 3) / total
        near = np.searchsorted(self.coverage, covered.mean() + np.linspace(-spread, spread, 61))
        cuts = self.cuts[np.unique([0, *near.clip(max=len(self.cuts) - 1)])]
        parts = [np.column_stack([(x <= cut).sum(1) for cut in cuts]) for _, x in self._levels()]
        held = np.concatenate(parts, dtype=float)
        hits = (self.own[:, None] <= cuts).astype(float)
        rng, shares = np.random.default_rng(0), []
        for _ in range(_RESAMPLES):
            counts = np.bincount(rng.integers(total, size=total), minlength=total).astype(float)
            size, stretch = counts @ sizes / total, counts @ covered + np.array([0, 1]) - 1e-9
            ends = np.interp(stretch, counts @ hits, counts @ held / total, right=np.inf)
            shares.append([size / fixed_size(self.ranks, sizes, counts), size / size.clip(*ends)])
        return np.array(shares)
