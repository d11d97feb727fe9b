"""Conformal baselines. Each takes `coverage` (0.95 by default) or `mean_size`.

Like `AdaptiveTopK` they always keep the top label, and their calibration counts it as covered.
`allow_empty=True` gives the textbook form, which other libraries implement.
"""

import math

import numpy as np
import torch

from topklib import _checks as check
from topklib.metrics import last_argmax
from topklib.sets.base import SetPredictor, need
from topklib.sets.conformal import _rows_needed, conformal_threshold
from topklib.sets.estimates import likeliest_temperature
from topklib.sets.nested import FLOOR, NUDGE, SLACK, Rows, break_ties

__all__ = ["APS", "RAPS", "FixedTopK", "Threshold"]


class _Baseline(SetPredictor):
    def __init__(
        self,
        coverage: float | None = None,
        mean_size: float | None = None,
        probabilities: bool = False,
        seed: int = 0,
        *,
        allow_empty: bool = False,
    ) -> None:
        self.coverage = coverage
        self.mean_size = mean_size
        self.probabilities = probabilities
        self.seed = seed
        self.allow_empty = allow_empty

    def _raw_levels(self, rows: Rows) -> np.ndarray:
        raise NotImplementedError

    def _levels(self, rows: Rows) -> np.ndarray:
        levels = self._raw_levels(rows)
        if not self.allow_empty:
            levels[:, 0] = -math.inf
        return levels

    def _fit(self, rows: Rows) -> None:
        self._calibrate(rows, *need(self.coverage, self.mean_size))

    def _set_aside(self, rows: Rows) -> tuple[Rows, Rows]:
        """Up to a fifth of the rows to tune on, and the rest to calibrate."""
        coverage, total = need(self.coverage, self.mean_size)[0], rows.units
        spare = total - (_rows_needed(coverage) if coverage else 1)
        most = max(1, 5000 * total // len(rows.scores))
        tuning, rest = rows.deal([max(0, min(total // 5, spare, most))], self.seed)
        return rows.take(tuning), rows.take(rest)


class FixedTopK(_Baseline):
    """The same k for every row, mixing two neighbouring k at random to meet the need exactly."""

    def _raw_levels(self, rows: Rows) -> np.ndarray:
        return np.arange(self.n_classes_) + rows.uniform(self.seed)[:, None]

    def _calibrate(self, rows: Rows, coverage: float | None, mean_size: float | None) -> None:
        super()._calibrate(rows, coverage, mean_size)
        if mean_size is not None and mean_size.is_integer():
            self.threshold_ = mean_size - 2 * SLACK  # exactly k, also on rows not seen yet


class Threshold(_Baseline):
    """The labels whose softmax probability is above one threshold (LAC).

    With `scale_temperature`, a fifth of the rows first fit `temperature_` by maximum likelihood.
    """

    _chunk = 4 * check.CHUNK  # it does so little to each score that the calls themselves count

    def __init__(
        self,
        coverage: float | None = None,
        mean_size: float | None = None,
        probabilities: bool = False,
        seed: int = 0,
        *,
        allow_empty: bool = False,
        scale_temperature: bool = False,
    ) -> None:
        super().__init__(coverage, mean_size, probabilities, seed, allow_empty=allow_empty)
        self.scale_temperature = scale_temperature

    def _fit(self, rows: Rows) -> None:
        self.temperature_ = 1.0
        if self.scale_temperature:
            tuning, rows = self._set_aside(rows)
            if len(tuning.scores):
                self.temperature_ = likeliest_temperature(tuning)
        super()._fit(rows)

    def _raw_levels(self, rows: Rows) -> np.ndarray:
        logs = rows.log_probabilities(ordered=True)
        if self.temperature_ != 1:
            logs = torch.from_numpy(logs / self.temperature_).log_softmax(1).numpy()
        return break_ties(-logs, rows.uniform(self.seed))

    def _needs_no_sort(self, log_totals: np.ndarray) -> bool:
        """Whether the shortcuts below agree with the levels. Huge logits would round them apart."""
        return self.temperature_ == 1 and np.abs(log_totals).max() < 1e4

    def _calibrate(self, rows: Rows, coverage: float | None, mean_size: float | None) -> None:
        """A row's random draw is below `NUDGE`, so only the rows near the quantile need theirs."""
        if coverage is None or rows.groups is not None:
            return super()._calibrate(rows, coverage, mean_size)
        levels = np.concatenate([self._undrawn_levels(part) for part in rows.chunks(self._chunk)])
        self.n_calibration_, self.threshold_ = len(levels), conformal_threshold(levels, coverage)
        if math.isfinite(self.threshold_):
            near = np.flatnonzero(np.abs(levels - self.threshold_) <= 2 * NUDGE)
            for part in check.row_chunks(len(near), self.n_classes_):
                levels[near[part]] = self._label_levels(rows.take(near[part]))
            self.threshold_ = conformal_threshold(levels, coverage)

    def _undrawn_levels(self, rows: Rows) -> np.ndarray:
        """`_label_levels`, up to the random draws."""
        totals = rows.log_totals()
        if not self._needs_no_sort(totals):
            return self._label_levels(rows)
        own, places = rows.scores[np.arange(len(totals)), rows.labels], rows.ranks() - 1
        with np.errstate(divide="ignore"):
            logs = (np.log(own, dtype=np.float64) if rows.probabilities else own) - totals
        levels = NUDGE * places - logs.clip(min=FLOOR)
        return levels if self.allow_empty else np.where(places, levels, -math.inf)

    def _mask(self, rows: Rows) -> np.ndarray:
        totals = rows.log_totals()
        if not self._needs_no_sort(totals) or abs(self.threshold_) > -FLOOR - 1:
            return super()._mask(rows)
        margins = NUDGE * np.array([[-1], [self.n_classes_ + 1]])
        cuts = totals - self.threshold_ + margins
        low, high = (np.exp(cuts) if rows.probabilities else cuts).astype(rows.scores.dtype)
        mask = rows.scores > high[:, None]
        # Rows are sorted only if a nudge could decide a label.
        unsure = (mask != (rows.scores >= low[:, None])).any(1)
        if not self.allow_empty:
            empty = np.flatnonzero(~mask.any(1))
            mask[empty, last_argmax(torch.from_numpy(rows.scores[empty])).numpy()] = True
        if unsure.any():
            mask[unsure] = super()._mask(rows.take(unsure))
        return mask


class APS(_Baseline):
    """Randomised adaptive prediction sets: labels in order until their mass reaches a threshold."""

    def _raw_levels(self, rows: Rows) -> np.ndarray:
        s, u = rows.wide(ordered=True), rows.uniform(self.seed)
        p = s.div_(s.sum(1, keepdim=True)) if rows.probabilities else s.softmax(1)
        levels = p.cumsum(1).addcmul_(p, torch.from_numpy(u)[:, None], value=-1).numpy()
        return break_ties(levels, u, step=100 * SLACK)


class RAPS(APS):
    """APS with a penalty on each label past the first `free_`, tuned on a fifth of the rows.

    `free_` is the fixed k that meets the need, and `penalty_` the value among 0.001, 0.01, 0.1,
    0.2 and 0.5 that does best with it.
    """

    def _fit(self, rows: Rows) -> None:
        coverage, mean_size = need(self.coverage, self.mean_size)
        tuning, rest = self._set_aside(rows)
        self.free_, self.penalty_ = 1, 0.001
        if len(tuning.scores):
            ranks = tuning.ranks()
            share = coverage or float(np.mean(ranks <= mean_size))
            self.free_ = int(np.quantile(ranks, share, method="higher"))
            plain = np.concatenate([APS._raw_levels(self, part) for part in tuning.chunks()])

            def size(penalty: float) -> int:
                levels = plain + penalty * self._excess()
                own = levels[np.arange(len(ranks)), ranks - 1]
                return int(np.count_nonzero(levels[:, 1:] <= np.quantile(own, share)))

            self.penalty_ = min((0.001, 0.01, 0.1, 0.2, 0.5), key=size)
        self._calibrate(rest, coverage, mean_size)

    def _excess(self) -> np.ndarray:
        return (np.arange(1, self.n_classes_ + 1) - self.free_).clip(min=0)

    def _raw_levels(self, rows: Rows) -> np.ndarray:
        levels = super()._raw_levels(rows)
        levels += self.penalty_ * self._excess()
        return levels
