"""Conformal baselines. Each takes `coverage` (0.95 by default) or `mean_size`.

Like `AdaptiveTopK` they always keep the top label, and their calibration counts it as covered.
`allow_empty=True` gives the textbook form, which other libraries implement.

`per_class=True` gives the coverage to each class (Mondrian conformal prediction). `threshold_` then
has an entry for each class, and a set need not be a prefix of the ranking.
"""

import math
from dataclasses import KW_ONLY, dataclass

import numpy as np
import torch

from topklib import _checks as check
from topklib._checks import Array
from topklib._labels import listed
from topklib.metrics import last_argmax
from topklib.sets.base import SetPredictor
from topklib.sets.conformal import quantile, rows_needed
from topklib.sets.estimates import likeliest_temperature
from topklib.sets.nested import FLOOR, NUDGE, SLACK, Rows, break_ties


@dataclass(repr=False, eq=False)
class _Baseline(SetPredictor):
    coverage: float | None = None
    mean_size: float | None = None
    probabilities: bool | None = None
    seed: int = 0
    _: KW_ONLY
    allow_empty: bool = False
    per_class: bool = False

    def _raw_levels(self, rows: Rows) -> np.ndarray:
        raise NotImplementedError

    def _levels(self, rows: Rows) -> np.ndarray:
        levels = self._raw_levels(rows)
        if not self.allow_empty:
            levels[:, 0] = -math.inf
        return levels

    def _fit(self, rows: Rows) -> None:
        self._calibrate(rows)

    def _calibrate(self, rows: Rows) -> None:
        if not self.per_class:
            return super()._calibrate(rows)
        coverage = self._need()[0]
        if coverage is None:
            raise ValueError("per_class gives each class a coverage, so it takes no mean_size")
        levels, thresholds = self._label_levels(rows), []
        for label in range(self.n_classes_):
            own = rows.labels == label
            groups = None if rows.groups is None else rows.groups[own]
            thresholds.append(quantile(levels[own], coverage, groups))
        self.n_calibration_, self.threshold_ = rows.units, thresholds

    def _mask(self, rows: Rows) -> np.ndarray:
        if not self.per_class:
            return super()._mask(rows)
        by_class = np.empty(rows.scores.shape)
        np.put_along_axis(by_class, rows.order().numpy(), self._levels(rows), axis=1)
        return by_class <= np.add(self.threshold_, SLACK)

    def _sizes(self, rows: Rows) -> np.ndarray:
        return self._mask(rows).sum(1) if self.per_class else super()._sizes(rows)

    def _warnings(self) -> list[str]:
        if not self.per_class:
            return super()._warnings()
        rare = self.classes_[np.isposinf(self.threshold_)].tolist()
        if not rare:
            return []
        return [
            f"Every set holds {listed(rare)}: a class needs {rows_needed(self._need()[0])} "
            "calibration rows before it can be left out of any."
        ]

    def _set_aside(self, rows: Rows) -> tuple[Rows, Rows]:
        """Up to a fifth of the rows to tune on, and the rest to calibrate."""
        total = rows.units
        spare = total - rows_needed(self._need()[0])
        most = max(1, 5000 * total // len(rows.scores))
        tuning, rest = rows.deal([max(0, min(total // 5, spare, most))], self.seed)
        return rows.take(tuning), rows.take(rest)


class FixedTopK(_Baseline):
    """The same k for every row, mixing two neighbouring k at random to meet the need exactly."""

    def _raw_levels(self, rows: Rows) -> np.ndarray:
        return np.arange(self.n_classes_) + rows.uniform(self.seed)[:, None]

    def _calibrate(self, rows: Rows) -> None:
        super()._calibrate(rows)
        mean_size = self._need()[1]
        if mean_size is not None and mean_size.is_integer():
            self.threshold_ = mean_size - 2 * SLACK  # exactly k, also on rows not seen yet


@dataclass(repr=False, eq=False)
class Threshold(_Baseline):
    """The labels whose softmax probability is above one threshold (LAC).

    With `scale_temperature`, a fifth of the rows first fit `temperature_` by maximum likelihood.
    """

    _: KW_ONLY
    scale_temperature: bool = False
    _chunk = 4 * check.CHUNK  # it does so little to each score that the calls themselves count

    def _fit(self, rows: Rows) -> None:
        self.temperature_ = 1.0
        if self.scale_temperature:
            tuning, rows = self._set_aside(rows)
            if len(tuning.scores):
                self.temperature_ = likeliest_temperature(tuning)
        self._calibrate(rows)

    def _logs(self, rows: Rows) -> np.ndarray:
        logs = rows.log_probabilities(ordered=True)
        if self.temperature_ == 1:
            return logs
        return torch.from_numpy(logs / self.temperature_).log_softmax(1).numpy()

    def _raw_levels(self, rows: Rows) -> np.ndarray:
        return break_ties(-self._logs(rows), rows.uniform(self.seed))

    def _reasons(self, row: Rows) -> dict[str, Array]:
        by_class = np.broadcast_to(self.threshold_, self.n_classes_)
        return {
            "estimated": np.exp(self._logs(row)[0]),
            "gain": np.exp(-self._levels(row)[0]),
            "price": np.exp(-by_class[row.order()[0].numpy()]),
        }

    def _needs_no_sort(self, log_totals: np.ndarray) -> bool:
        """Whether the shortcuts below agree with the levels. Huge logits would round them apart."""
        return not self.per_class and self.temperature_ == 1 and np.abs(log_totals).max() < 1e4

    def _calibrate(self, rows: Rows) -> None:
        """A row's random draw is below `NUDGE`, so only the rows near the quantile need theirs."""
        coverage = self._need()[0]
        if coverage is None or rows.groups is not None or self.per_class:
            return super()._calibrate(rows)
        levels = np.concatenate([self._undrawn_levels(part) for part in rows.chunks(self._chunk)])
        self.n_calibration_, self.threshold_ = len(levels), quantile(levels, coverage)
        if math.isfinite(self.threshold_):
            near = np.flatnonzero(np.abs(levels - self.threshold_) <= 2 * NUDGE)
            levels[near] = self._label_levels(rows.take(near))
            self.threshold_ = quantile(levels, coverage)

    def _undrawn_levels(self, rows: Rows) -> np.ndarray:
        """`_label_levels`, up to the random draws."""
        totals = rows.log_totals()
        if not self._needs_no_sort(totals):
            return self._label_levels(rows)
        places = rows.ranks() - 1
        levels = NUDGE * places - rows.label_logs(totals).clip(min=FLOOR)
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


def softmax_levels(rows: Rows) -> np.ndarray:
    """(N, n): the levels of a plain `Threshold`, for a curve over all its thresholds."""
    rule = Threshold()
    rule.temperature_ = 1.0
    return rule._levels(rows)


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
        coverage, mean_size = self._need()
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
        self._calibrate(rest)

    def _excess(self) -> np.ndarray:
        return (np.arange(1, self.n_classes_ + 1) - self.free_).clip(min=0)

    def _raw_levels(self, rows: Rows) -> np.ndarray:
        levels = super()._raw_levels(rows)
        levels += self.penalty_ * self._excess()
        return levels
