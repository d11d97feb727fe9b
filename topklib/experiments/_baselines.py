"""What fixed top-k and the softmax threshold need on the test rows, and how sure that is."""

from collections.abc import Iterator

import numpy as np

from topklib.sets import fixed_k_size
from topklib.sets.baselines import softmax_levels
from topklib.sets.nested import Rows

_RESAMPLES = 400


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
        counts = (np.searchsorted(np.sort(x, None), self.cuts, "right") for _, x in self._levels())
        self.size = sum(counts) / len(labels)

    def _levels(self) -> Iterator[tuple[Rows, np.ndarray]]:
        return ((part, softmax_levels(part)) for part in self.rows.chunks())

    def sizes(self, coverage: np.ndarray | float) -> dict:
        """The mean size of each baseline at these coverages."""
        return {
            "fixed_size": fixed_k_size(self.rows.scores, self.rows.labels, coverage),
            "threshold_size": np.interp(coverage, self.coverage, self.size),
        }

    def beside(self, sizes: np.ndarray) -> dict[str, float]:
        """The coverage and mean size of sets of these sizes, and each baseline's size there."""
        coverage = float(np.mean(self.ranks <= sizes))
        line = {"coverage": coverage, "mean_size": sizes.mean()} | self.sizes(coverage)
        return {name: float(value) for name, value in line.items()}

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
            weights = np.bincount(rng.integers(total, size=total), minlength=total) / total
            coverage = weights @ covered - 1e-9  # on a flat stretch, the smallest size counts
            by_k = np.bincount(self.ranks - 1, weights).cumsum()
            fixed = np.interp(coverage, by_k, np.arange(1, len(by_k) + 1))
            threshold = np.interp(coverage, weights @ hits, weights @ held)
            shares.append(weights @ sizes / np.array([fixed, threshold]))
        return np.array(shares)
