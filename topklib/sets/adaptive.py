"""The smallest top-k sets for a stated coverage or mean size."""

import math
from dataclasses import KW_ONLY, dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from topklib import _checks as check
from topklib import _loop
from topklib._checks import Array
from topklib.sets import _second_model, estimates
from topklib.sets.base import SetPredictor
from topklib.sets.conformal import rows_needed
from topklib.sets.nested import Rows, break_ties

_FEWEST_TO_TUNE = 300
_SCORE_VIEWS = 3
_MARGIN = 0.96
"""A recalibration gains little where it gains at all, so chance must not select it."""


@dataclass(repr=False, eq=False)
class AdaptiveTopK(SetPredictor):
    """Non-empty prefixes of your ranking, as short as a `coverage` or a `mean_size` allows.

    It estimates, for each row, the probability that the true label has each rank, and extends the
    set while a further label buys more than one price in probability. The price is calibrated on
    rows that trained nothing, so a new row is covered with probability at least `coverage`.

    `source_` says where the estimate comes from: "scores", "recalibrated scores" or "features".
    The last two are used only if they do better on held-out rows; `validation_` has those mean
    sizes. With neither argument, the coverage is 0.95.

    The model holds no training row. With `keep_rows=True` it also consults the nearest neighbours
    in the features, and then holds a projection of up to 50,000 rows with their labels.

    >>> rng = np.random.default_rng(0)
    >>> scores = 3 * rng.normal(size=(500, 10))
    >>> labels = (scores + rng.gumbel(size=scores.shape)).argmax(1)
    >>> model = AdaptiveTopK(coverage=0.9).fit(scores, labels)
    >>> model.predict_k([[9, 0, 0, 0, 0, 0, 0, 0, 0, 0], [9, 9, 9, 0, 0, 0, 0, 0, 0, 0]]).tolist()
    [1, 3]
    """

    coverage: float | None = None
    mean_size: float | None = None
    probabilities: bool | None = None
    seed: int = 0
    _: KW_ONLY
    device: str = "auto"
    progress: bool = True
    keep_rows: bool = False
    _trains = True

    def _fit(self, rows: Rows) -> None:
        coverage = self._need()[0]
        _loop.pick_device(self.device)
        self.source_, self.validation_ = "scores", dict[str, float]()
        self.coarse_, self.temperature_ = rows.are_coarse(), 1.0
        to_calibrate = rows.units if rows.features is None else _to_calibrate(rows.units, coverage)
        counts = [_to_choose(rows, coverage), to_calibrate]
        held, calibration, training = rows.deal(counts, self.seed)
        fewest = len(held) if rows.features is None else 3 * min(len(held), len(training))
        spare = min(rows.units // 5, rows.units - rows_needed(coverage))
        if fewest >= _FEWEST_TO_TUNE:
            self._train(rows.take(training))
            self._choose_source(rows.take(held))
        elif self.coarse_ and spare >= 20:  # too few to choose, but enough for a temperature
            held, calibration = rows.deal([spare], self.seed)
            self.source_ = "recalibrated scores"
            self.temperature_ = estimates.likeliest_temperature(rows.take(held))
        else:
            return self._calibrate(rows)
        self._calibrate(rows.take(calibration))

    def _train(self, rows: Rows) -> None:
        if rows.features is not None:
            self.n_features_ = rows.features.shape[1]
            options = self.device, self.seed, self.progress, self.keep_rows
            self.weights_ = _second_model.fit(rows.features, rows.labels, self.n_classes_, *options)

    def _choose_source(self, held: Rows) -> None:
        coverage, mean_size = self._need()
        views = torch.cat([self._views(part).float() for part in held.chunks()])
        places = torch.from_numpy(held.ranks() - 1)
        best = torch.from_numpy(held.log_probabilities(ordered=True))
        miss, bonus = 1 - (coverage or 0), self._bonus(held)
        if mean_size is not None:
            miss = estimates.miss_rate(best, places, mean_size, bonus)
        size_of = partial(estimates.size_near, places=places, miss=miss, bonus=bonus)
        self.validation_["scores"], blend = size_of(best), None
        if self.coarse_:
            # Votes are seldom calibrated, so a temperature is used unless it clearly does harm.
            temperature = estimates.likeliest_temperature(held)
            logs = estimates.tempered(best, temperature)
            size = size_of(logs)
            if 0.98 * size <= self.validation_["scores"]:
                self.source_, self.temperature_, best = "recalibrated scores", temperature, logs
                self.validation_[self.source_] = size
        candidates = [("recalibrated scores", views[..., :_SCORE_VIEWS], _MARGIN)]
        if self.n_features_:
            candidates.append(("features", views, 1.0))
        for source, evidence, margin in candidates:
            coefficients = estimates.likeliest_blend(evidence, places)
            logs = (evidence @ coefficients).double().log_softmax(1)
            size = size_of(logs)
            shorter = size < margin * self.validation_[self.source_]
            if shorter and estimates.likelier(logs, best, held):
                self.source_, self.validation_[source] = source, size
                best, blend = logs, coefficients
            self.validation_.setdefault(source, size)
        if self.source_ != "features":
            self.n_features_, self.weights_ = 0, {}
        if blend is not None:
            self.weights_["blend"], self.temperature_ = blend.double().numpy(), 1.0

    def _views(self, rows: Rows) -> Tensor:
        """(N, n, views): evidence on each rank, of which the estimate's logarithm is a blend."""
        logs = torch.from_numpy(rows.log_probabilities(ordered=True))
        places = torch.arange(1, self.n_classes_ + 1).double().expand_as(logs)
        views = [logs.clamp(min=-25), -places.log(), (logs < -25).double()]
        if self.n_features_ and rows.features is not None:
            order = rows.order()
            opinions = _second_model.opinions(self.weights_, rows.features, self.n_classes_)
            views += [opinion.gather(1, order) for opinion in opinions]
        return torch.stack(views, -1)

    def _rank_logs(self, rows: Rows) -> Tensor:
        if "blend" in self.weights_:
            return (self._views(rows) @ torch.tensor(self.weights_["blend"])).log_softmax(1)
        logs = torch.from_numpy(rows.log_probabilities(ordered=True))
        return logs if self.temperature_ == 1 else estimates.tempered(logs, self.temperature_)

    def _bonus(self, rows: Rows) -> np.ndarray:
        """Gives ties in coarse scores to the row of higher entropy.

        A label with no vote is likelier where the votes are split than where they agree.
        """
        if not self.coarse_:
            return np.zeros(len(rows.scores))
        logs = rows.log_probabilities()
        return -0.01 * np.sum(np.exp(logs) * logs, axis=1)

    def _levels(self, rows: Rows) -> np.ndarray:
        levels = estimates.entry_levels(self._rank_logs(rows), self._bonus(rows))
        return break_ties(levels, rows.uniform(self.seed))

    def _reasons(self, row: Rows) -> dict[str, Array]:
        return {
            "estimated": self._rank_logs(row)[0].exp().numpy(),
            "gain": np.exp(-self._levels(row)[0]),
            "price": math.exp(-self.threshold_),
        }

    @_loop.torch_defaults()
    def predict_proba(self, scores: Array, features: Array = None) -> Array:
        """The estimated probability of each class, as (N, n). Its order may differ from yours."""
        parts = []
        for rows in self._rows(scores, features, any_order=False).chunks():
            p = self._rank_logs(rows).exp()
            parts.append(torch.empty_like(p).scatter_(1, rows.order(), p))
        return check.like(torch.cat(parts), scores)


def _to_calibrate(total: int, coverage: float | None) -> int:
    """A fifth of the rows up to 6,000, or more if that would leave under 50 expected misses."""
    if coverage is None:
        return min(max(total // 5, 1), 6000)
    wanted = max(min(total // 5, 6000), round(50 / (1 - coverage)))
    return max(rows_needed(coverage), min(total // 2, wanted))


def _to_choose(rows: Rows, coverage: float | None) -> int:
    """How many units choose the source."""
    (total, n), training = rows.scores.shape, rows.features is not None
    spare = rows.units - _to_calibrate(rows.units, coverage)
    most_rows = min(max(total // 10, 1500), 5000, max(_FEWEST_TO_TUNE, 4_000_000 // n))
    held = min(spare // 3 if training else spare // 2, math.ceil(most_rows * rows.units / total))
    return max(held, 0)
