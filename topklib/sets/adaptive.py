"""The smallest top-k sets for a stated coverage or mean size."""

import math
from functools import partial

import numpy as np
import pandas as pd
import torch
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from topklib import _checks as check
from topklib import _loop
from topklib._checks import Array
from topklib.metrics import rank_order
from topklib.sets import _second_model
from topklib.sets import estimates as _estimates
from topklib.sets.base import SetPredictor, need
from topklib.sets.conformal import _rows_needed
from topklib.sets.nested import SLACK, Rows, break_ties

__all__ = ["AdaptiveTopK"]

_FEWEST_TO_TUNE = 300
_SCORE_VIEWS = 3
_MARGIN = 0.96
"""A recalibration gains little where it gains at all, so chance must not select it."""


class AdaptiveTopK(SetPredictor):
    """Non-empty prefixes of your ranking, as short as a `coverage` or a `mean_size` allows.

    It estimates, for each row, the probability that the true label has each rank, and extends the
    set while a further label buys more than one price in probability. The price is calibrated on
    rows that trained nothing, so a new row is covered with probability at least `coverage`.

    `source_` says where the estimate comes from: "scores", "recalibrated scores" or "features".
    The last two are used only if they do better on held-out rows; `validation_` has those mean
    sizes. With neither argument, the coverage is 0.95.

    >>> rng = np.random.default_rng(0)
    >>> scores = 3 * rng.normal(size=(500, 10))
    >>> labels = (scores + rng.gumbel(size=scores.shape)).argmax(1)
    >>> model = AdaptiveTopK(coverage=0.9).fit(scores, labels)
    >>> model.predict_k([[9, 0, 0, 0, 0, 0, 0, 0, 0, 0], [9, 9, 9, 0, 0, 0, 0, 0, 0, 0]]).tolist()
    [1, 3]
    """

    # The defaults stand for files that do not hold these two.
    coarse_ = False
    temperature_ = 1.0

    def __init__(
        self,
        coverage: float | None = None,
        mean_size: float | None = None,
        probabilities: bool = False,
        seed: int = 0,
        *,
        device: str = "auto",
        progress: bool = True,
    ) -> None:
        self.coverage = coverage
        self.mean_size = mean_size
        self.probabilities = probabilities
        self.seed = seed
        self.device = device
        self.progress = progress

    def _trains_and_calibrates(self) -> bool:
        return True

    def _fit(self, rows: Rows) -> None:
        coverage, mean_size = need(self.coverage, self.mean_size)
        _loop.pick_device(self.device)
        self.source_, self.validation_ = "scores", dict[str, float]()
        self.coarse_ = rows.are_coarse()
        to_calibrate = rows.units if rows.features is None else _to_calibrate(rows.units, coverage)
        counts = [_to_choose(rows, coverage), to_calibrate]
        held, calibration, training = rows.deal(counts, self.seed)
        fewest = len(held) if rows.features is None else 3 * min(len(held), len(training))
        if fewest >= _FEWEST_TO_TUNE:
            self._choose_source(rows.take(held), rows.take(training), coverage, mean_size)
            rows = rows.take(calibration)
        elif self.coarse_ and (spare := _spare_for_temperature(rows, coverage)):
            held, calibration = rows.deal([spare], self.seed)
            self.source_ = "recalibrated scores"
            self.temperature_ = _estimates.likeliest_temperature(rows.take(held))
            rows = rows.take(calibration)
        self._calibrate(rows, coverage, mean_size)

    def _choose_source(
        self, held: Rows, training: Rows, coverage: float | None, mean_size: float | None
    ) -> None:
        if training.features is not None:
            self.n_features_ = training.features.shape[1]
            self.weights_ = _second_model.fit(
                training.features,
                training.labels,
                self.n_classes_,
                self.device,
                self.seed,
                self.progress,
            )
        views = torch.cat([self._views(part).float() for part in held.chunks()])
        places = torch.from_numpy(held.ranks() - 1)
        best = torch.from_numpy(held.log_probabilities(ordered=True))
        miss, bonus = 1 - (coverage or 0), self._bonus(held)
        if mean_size is not None:
            miss = _estimates.miss_rate(best, places, mean_size, bonus)
        size_of = partial(_estimates.size_near, places=places, miss=miss, bonus=bonus)
        self.validation_["scores"], blend = size_of(best), None
        if self.coarse_:
            # Votes are seldom calibrated, so a temperature is used unless it clearly does harm.
            temperature = _estimates.likeliest_temperature(held)
            logs = _estimates.tempered(best, temperature)
            if 0.98 * (size := size_of(logs)) <= self.validation_["scores"]:
                self.source_, self.temperature_, best = "recalibrated scores", temperature, logs
                self.validation_[self.source_] = size
        least = self.validation_[self.source_]
        candidates = [
            ("recalibrated scores", _SCORE_VIEWS, _MARGIN),
            ("features", views.shape[-1], 1.0),
        ]
        for source, count, margin in candidates[: 2 if self.n_features_ else 1]:
            coefficients = _estimates.likeliest_blend(views[..., :count], places)
            logs = (views[..., :count] @ coefficients).double().log_softmax(1)
            size = size_of(logs)
            if size < margin * least and _estimates.likelier(logs, best, held):
                self.source_, best, least, blend = source, logs, size, coefficients
            if source != self.source_ or best is logs:
                self.validation_[source] = size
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
            order = rank_order(check.as_floats(rows.scores, "scores"))
            opinions = _second_model.opinions(self.weights_, rows.features, self.n_classes_)
            views += [opinion.gather(1, order) for opinion in opinions]
        return torch.stack(views, -1)

    def _rank_logs(self, rows: Rows) -> Tensor:
        if "blend" in self.weights_:
            return (self._views(rows) @ torch.tensor(self.weights_["blend"])).log_softmax(1)
        logs = torch.from_numpy(rows.log_probabilities(ordered=True))
        return logs if self.temperature_ == 1 else _estimates.tempered(logs, self.temperature_)

    def _bonus(self, rows: Rows) -> np.ndarray:
        """Gives ties in coarse scores to the row of higher entropy.

        A label with no vote is likelier where the votes are split than where they agree.
        """
        if not self.coarse_:
            return np.zeros(len(rows.scores))
        logs = rows.log_probabilities()
        return -0.01 * np.sum(np.exp(logs) * logs, axis=1)

    def _levels(self, rows: Rows) -> np.ndarray:
        levels = _estimates.entry_levels(self._rank_logs(rows), self._bonus(rows))
        return break_ties(levels, rows.uniform(self.seed))

    @_loop.torch_defaults()
    def predict_proba(self, scores: Array, features: Array = None) -> Array:
        """The estimated probability of each class, as (N, n). Its order may differ from yours."""
        parts = []
        for rows in self._rows(scores, features).chunks():
            p, order = (
                self._rank_logs(rows).exp(),
                rank_order(check.as_floats(rows.scores, "scores")),
            )
            parts.append(torch.empty_like(p).scatter_(1, order, p))
        return check.like(torch.cat(parts), scores)

    @_loop.torch_defaults()
    def explain(self, scores: Array, features: Array = None) -> pd.DataFrame:
        """Why one input, with scores of shape (n,), got its k: a line for each rank.

        A label is in the set if its `gain` reaches the `price`. The gain is the `estimated`
        probability, averaged with later ranks where a likelier label waits behind this one.
        """
        if np.shape(scores)[:-1] not in ((), (1,)):
            raise ValueError(f"explain takes one row of scores, not the shape {np.shape(scores)}")
        check_is_fitted(self)
        self._require_columns(scores, features)
        one = [None if x is None else check.to_numpy(x).reshape(1, -1) for x in (scores, features)]
        rows = self._rows(one[0], one[1])
        levels = self._levels(rows)[0]
        columns = {
            "label": self.classes_[rank_order(check.as_floats(rows.scores, "scores"))[0].numpy()],
            "from scores": np.exp(rows.log_probabilities(ordered=True)[0]),
            "estimated": self._rank_logs(rows)[0].exp().numpy(),
            "gain": np.exp(-levels),
            "price": math.exp(-self.threshold_),
            "in set": levels <= self.threshold_ + SLACK,
        }
        return pd.DataFrame(columns, index=pd.RangeIndex(1, len(levels) + 1, name="rank"))


def _to_calibrate(total: int, coverage: float | None) -> int:
    """A fifth of the rows up to 6,000, or more if that would leave under 50 expected misses."""
    if coverage is None:
        return min(max(total // 5, 1), 6000)
    wanted = max(min(total // 5, 6000), round(50 / (1 - coverage)))
    return max(_rows_needed(coverage), min(total // 2, wanted))


def _spare_for_temperature(rows: Rows, coverage: float | None) -> int:
    """A fifth of a sample that is too small to choose a source, if that is at least 20 units."""
    spare = min(rows.units // 5, rows.units - (_rows_needed(coverage) if coverage else 1))
    return spare if spare >= 20 else 0


def _to_choose(rows: Rows, coverage: float | None) -> int:
    """How many units choose the source."""
    (total, n), training = rows.scores.shape, rows.features is not None
    spare = rows.units - _to_calibrate(rows.units, coverage)
    most_rows = min(max(total // 10, 1500), 5000, max(_FEWEST_TO_TUNE, 4_000_000 // n))
    held = min(spare // 3 if training else spare // 2, math.ceil(most_rows * rows.units / total))
    return max(held, 0)
