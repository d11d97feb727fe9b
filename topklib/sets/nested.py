"""What all set predictors share: nested prefixes of a ranking, and their calibration.

A method gives each row an increasing *level* for each rank. Its set holds the ranks whose level is
at most one threshold. The level of the true label's rank is then a conformal score.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.optimize
import torch

from topklib import _checks as check
from topklib._checks import Array
from topklib._labels import scores_and_labels
from topklib._scores import are_probabilities
from topklib.metrics import losers_of_tie, rank_order, ranks_of

FLOOR = -200.0
"""Stands for the logarithm of a probability of zero."""

SLACK = 1e-10
"""Added to a threshold, so that rounding, which varies with the batch, never decides a set."""

NUDGE = 1e-6
"""The distance at which `break_ties` puts equal levels."""


class Rows(NamedTuple):
    """Checked input on the CPU: scores, and the features, labels and groups if there are any.

    A *unit* is what is drawn independently: a group, or a row if there are no groups. Groups are
    numbered from 0 with no gaps.
    """

    scores: np.ndarray
    probabilities: bool
    features: np.ndarray | None = None
    labels: np.ndarray = np.empty(0, dtype=np.int64)
    groups: np.ndarray | None = None

    @classmethod
    def checked(
        cls,
        scores: Array,
        probabilities: bool | None,
        features: Array = None,
        labels: Array = None,
        classes: Array = None,
    ) -> "Rows":
        """Check everything once, and decide whether the scores are probabilities."""
        if labels is None:
            s, y = check.score_matrix(scores), torch.empty(0, dtype=torch.long)
        else:
            s, y = scores_and_labels(scores, labels, classes)
        probabilities = are_probabilities(s, probabilities)
        if features is not None:
            check.same_rows(s, "scores", features, "features")
            if labels is not None:
                check.require_float32(features)
            features = check.to_numpy(check.feature_matrix(features))
        return cls(check.to_numpy(s), probabilities, features, check.to_numpy(y))

    def take(self, rows: slice | np.ndarray) -> "Rows":
        """Some of the rows."""
        features = None if self.features is None else self.features[rows]
        labels = self.labels[rows] if len(self.labels) else self.labels
        groups = None if self.groups is None else pd.factorize(self.groups[rows])[0]
        return Rows(self.scores[rows], self.probabilities, features, labels, groups)

    @property
    def units(self) -> int:
        """How many independent units there are."""
        return len(self.scores) if self.groups is None else int(self.groups.max(initial=-1)) + 1

    def deal(self, counts: list[int], seed: int) -> list[np.ndarray]:
        """Row numbers of random units: so many in each part, and the rest in a last one."""
        order = np.random.default_rng(check.whole(seed, "seed", 0)).permutation(self.units)
        if self.groups is None:
            return np.split(order, np.cumsum(counts))
        places = np.argsort(order)[self.groups]
        rows = np.argsort(places, kind="stable")
        return np.split(rows, np.searchsorted(places[rows], np.cumsum(counts)))

    def split(self, test_rows: Array, share: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Row numbers to fit on and to test on: `test_rows`, or a random `share` up to 10,000."""
        total, seed = len(self.scores), check.whole(seed, "seed", 0)
        if test_rows is None:
            test_rows = self.deal([round(self.units * min(share, 10_000 / total))], seed)[0]
        test = np.unique(np.arange(total)[check.to_numpy(test_rows)])
        if not 0 < len(test) < total:
            what = (
                f"{total} rows" if self.groups is None else f"{total} rows in {self.units} groups"
            )
            raise ValueError(f"{what} are too few to test on {len(test)} and fit on others")
        return np.setdiff1d(np.arange(total), test), test

    def chunks(self, entries: int = check.CHUNK) -> list["Rows"]:
        """The rows in pieces of bounded size."""
        width = max(self.scores.shape[1], 128)
        return [self.take(rows) for rows in check.row_chunks(len(self.scores), width, entries)]

    def ranks(self) -> np.ndarray:
        """The place of each label, from 1."""
        scores = check.as_floats(self.scores, "scores")
        return ranks_of(scores, torch.tensor(self.labels)).numpy()

    def order(self) -> torch.Tensor:
        """(N, n): each row's columns, best first."""
        return rank_order(check.as_floats(self.scores, "scores"))

    def wide(self, ordered: bool = False) -> torch.Tensor:
        """A copy of the scores in float64; in decreasing order if `ordered`."""
        s = np.sort(self.scores, axis=1)[:, ::-1] if ordered else self.scores
        return torch.from_numpy(s.astype(np.float64))

    def log_totals(self) -> np.ndarray:
        """The logarithm of each row's normalising constant."""
        if self.probabilities:
            return np.log(self.scores.sum(1, dtype=np.float64))
        return self.wide().logsumexp(1).numpy()

    def label_logs(self, log_totals: np.ndarray) -> np.ndarray:
        """The log-probability of each label, with no floor."""
        own = self.scores[np.arange(len(self.labels)), self.labels].astype(np.float64)
        with np.errstate(divide="ignore"):
            return (np.log(own) if self.probabilities else own) - log_totals

    def log_probabilities(self, ordered: bool = False) -> np.ndarray:
        """Log-probabilities in float64 and at least `FLOOR`; in decreasing order if `ordered`."""
        s = self.wide(ordered)
        logs = (s / s.sum(1, keepdim=True)).log_() if self.probabilities else s.log_softmax(1)
        return logs.clamp_(min=FLOOR).numpy()

    def are_coarse(self) -> bool:
        """Whether the scores have many ties or zeros, as votes and rounded probabilities have."""
        sample = self.take(slice(None, None, math.ceil(len(self.scores) / 200)))
        logs = sample.log_probabilities(ordered=True)
        tied = (np.diff(logs[:, :5]) == 0).any(1)
        return bool(tied.mean() > 0.2 or np.mean(logs == FLOOR) > 0.1)

    def uniform(self, seed: int) -> np.ndarray:
        """A number in [0, 1) for each row: a seeded hash of its scores, whatever its batch."""
        return (row_hashes(self.scores, seed) >> 11) / 2.0**53


def row_hashes(x: np.ndarray, seed: int = 0) -> np.ndarray:
    """64 bits for each row, which are the same for rows that are equal in float32."""
    with np.errstate(over="ignore"):
        words = np.ascontiguousarray(x + 0.0, dtype=np.float32).view(np.uint32)
    rng = np.random.default_rng(check.whole(seed, "seed", 0))
    keys = rng.integers(2**63, size=words.shape[1] + 1, dtype=np.uint64) * 2 + 1
    state = np.einsum("ij,j->i", words, keys[1:]) + keys[0]
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        state = (state ^ (state >> 31)) * np.uint64(multiplier)
    return state


def prefix_mask(scores: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """(N, n) booleans: the `sizes[i]` best labels of row i."""
    mask = np.empty(scores.shape, dtype=bool)
    for rows in check.row_chunks(*scores.shape):
        s, k = scores[rows], sizes[rows, None]
        last = np.take_along_axis(np.sort(s, axis=1), np.minimum(-k, -1), 1)
        keep = np.greater_equal(s, last, out=mask[rows])
        excess = np.count_nonzero(keep, axis=1) - k[:, 0]
        over = excess.nonzero()[0]
        keep[over] &= ~losers_of_tie(s[over] == last[over], excess[over])
    return mask


def entry_rates(gains: np.ndarray, widths: np.ndarray | None = None) -> np.ndarray:
    """The price per unit of width below which each step is worth taking, if steps go in order.

    These are the slopes of the least concave majorant of the cumulative gain: a poor step is
    pooled with the better ones that it stands in the way of.
    """
    rates = gains / (1 if widths is None else widths)
    for row in (np.diff(rates, axis=1) > 0).any(1).nonzero()[0]:
        rates[row] = scipy.optimize.isotonic_regression(
            rates[row], weights=widths, increasing=False
        ).x
    return rates


def size_threshold(levels: Iterable[np.ndarray], rows: int, mean_size: float) -> float:
    """The largest threshold at which the chunks of `levels` give at most `mean_size` labels."""
    allowed, lowest = math.floor(mean_size * rows + 1e-9), list[np.ndarray]()
    for part in levels:
        lowest.append(part.ravel())
        if sum(map(len, lowest)) > 2 * allowed:
            lowest = [np.partition(np.concatenate(lowest), allowed)[: allowed + 1]]
    flat = np.concatenate(lowest)
    if allowed >= len(flat):
        return math.inf
    return float(np.partition(flat, allowed)[allowed]) - 2 * SLACK


def break_ties(levels: np.ndarray, uniform: np.ndarray, step: float = NUDGE) -> np.ndarray:
    """Nudge equal levels apart, by rank and then by row, so that a threshold can cut a tie."""
    levels += step * np.arange(levels.shape[1])
    levels += step * uniform[:, None]
    return levels
