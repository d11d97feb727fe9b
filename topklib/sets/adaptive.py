"""The smallest top-k sets for a stated coverage or mean size."""

import math

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from topklib import _checks as check
from topklib import _loop
from topklib._checks import Array
from topklib.metrics import _order
from topklib.sets import _second_model
from topklib.sets._base import SetPredictor, need
from topklib.sets._nested import SLACK, Rows, break_ties, entry_rates
from topklib.sets.conformal import _rows_needed
from topklib.sets.evaluation import _standard_error

__all__ = ["AdaptiveTopK"]

_FEWEST_TO_TUNE = 300
_SCORE_VIEWS = 3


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

    _reads_features = True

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

    def _fit(self, rows: Rows) -> None:
        coverage, mean_size = need(self.coverage, self.mean_size)
        _loop.pick_device(self.device)
        self.source_, self.validation_ = "scores", dict[str, float]()
        to_choose = _to_choose(rows, coverage)
        to_calibrate = rows.units if rows.features is None else _to_calibrate(rows.units, coverage)
        held, calibration, training = rows.deal([to_choose, to_calibrate], self.seed)
        if to_choose:
            self._choose_source(rows.take(held), rows.take(training), coverage, mean_size)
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
        miss = 1 - coverage if coverage else _miss_rate(best, places, mean_size or 1)
        self.validation_["scores"], blend = _size_near(best, places, miss), None
        # A recalibration gains little where it gains at all, so chance must not select it.
        candidates = [
            ("recalibrated scores", _SCORE_VIEWS, 0.96),
            ("features", views.shape[-1], 1.0),
        ]
        for source, count, margin in candidates[: 2 if self.n_features_ else 1]:
            coefficients = _likeliest_blend(views[..., :count], places)
            logs = (views[..., :count] @ coefficients).double().log_softmax(1)
            size = self.validation_[source] = _size_near(logs, places, miss)
            if size < margin * self.validation_[self.source_] and _likelier(logs, best, held):
                self.source_, best, blend = source, logs, coefficients
        if self.source_ != "features":
            self.n_features_, self.weights_ = 0, {}
        if blend is not None:
            self.weights_["blend"] = blend.double().numpy()

    def _views(self, rows: Rows) -> Tensor:
        """(N, n, views): evidence on each rank, of which the estimate's logarithm is a blend."""
        logs = torch.from_numpy(rows.log_probabilities(ordered=True))
        places = torch.arange(1, self.n_classes_ + 1).double().expand_as(logs)
        views = [logs.clamp(min=-25), -places.log(), (logs < -25).double()]
        if self.n_features_ and rows.features is not None:
            order = _order(check.as_floats(rows.scores, "scores"))
            opinions = _second_model.opinions(self.weights_, rows.features, self.n_classes_)
            views += [opinion.gather(1, order) for opinion in opinions]
        return torch.stack(views, -1)

    def _rank_logs(self, rows: Rows) -> Tensor:
        if self.source_ == "scores":
            return torch.from_numpy(rows.log_probabilities(ordered=True))
        return (self._views(rows) @ torch.tensor(self.weights_["blend"])).log_softmax(1)

    def _levels(self, rows: Rows) -> np.ndarray:
        return break_ties(_entry_levels(self._rank_logs(rows)), rows.uniform(self.seed))

    def predict_proba(self, scores: Array, features: Array = None) -> Array:
        """The estimated probability of each class, as (N, n). Its order may differ from yours."""
        parts = []
        for rows in self._rows(scores, features).chunks():
            p, order = self._rank_logs(rows).exp(), _order(check.as_floats(rows.scores, "scores"))
            parts.append(torch.empty_like(p).scatter_(1, order, p))
        return check.like(torch.cat(parts), scores)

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
            "label": self.classes_[_order(check.as_floats(rows.scores, "scores"))[0].numpy()],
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
        return min(total // 5, 6000)
    wanted = max(min(total // 5, 6000), round(50 / (1 - coverage)))
    return max(_rows_needed(coverage), min(total // 2, wanted))


def _to_choose(rows: Rows, coverage: float | None) -> int:
    """How many units choose the source: none in a small sample."""
    (total, n), training = rows.scores.shape, rows.features is not None
    spare = rows.units - _to_calibrate(rows.units, coverage)
    most_rows = min(max(total // 10, 1500), 5000, max(_FEWEST_TO_TUNE, 4_000_000 // n))
    held = min(spare // 3 if training else spare // 2, math.ceil(most_rows * rows.units / total))
    enough = held * total / rows.units * (3 if training else 1) >= _FEWEST_TO_TUNE
    return held if enough else 0


def _entry_levels(logs: Tensor) -> np.ndarray:
    """−log of the price at which each rank enters. The first is always in."""
    rates = entry_rates(logs[:, 1:].clamp(min=-600).exp().numpy())
    return np.column_stack([np.full(len(rates), -math.inf), -np.log(rates.clip(min=1e-300))])


def _size_near(logs: Tensor, places: Tensor, miss: float) -> float:
    """The mean size at miss rates around `miss`, which is steadier than the size at one."""
    levels = break_ties(_entry_levels(logs), np.linspace(0, 1, len(logs), endpoint=False))
    own = levels[np.arange(len(levels)), places.numpy()]
    cuts = np.quantile(own, (1 - miss * np.linspace(0.6, 1.5, 10)).clip(0, 1), method="higher")
    return float(np.mean([np.count_nonzero(levels <= cut) for cut in cuts]) / len(levels))


def _miss_rate(logs: Tensor, places: Tensor, mean_size: float) -> float:
    levels = _entry_levels(logs)
    cut = np.quantile(levels, min(1, mean_size / levels.shape[1]), method="lower")
    return float(np.mean(levels[np.arange(len(levels)), places.numpy()] > cut))


def _likelier(new: Tensor, old: Tensor, rows: Rows) -> bool:
    """Whether `new` explains the ranks better by more than two standard errors."""
    gains = (new.clamp(min=-25) - old.clamp(min=-25)).numpy()
    own = gains[np.arange(len(gains)), rows.ranks() - 1]
    return bool(own.mean() > 2 * _standard_error(own, rows.groups))


def _likeliest_blend(views: Tensor, places: Tensor) -> Tensor:
    """Maximum likelihood with a weak Gaussian prior."""
    views = views.contiguous()
    with torch.enable_grad():
        coefficients = torch.zeros(views.shape[-1], requires_grad=True)
        optimiser = torch.optim.LBFGS([coefficients], max_iter=60, line_search_fn="strong_wolfe")

        def objective() -> Tensor:
            optimiser.zero_grad()
            value = F.cross_entropy(views @ coefficients, places)
            value = value + coefficients.square().sum() / (2 * len(places))
            value.backward()
            return value

        optimiser.step(objective)
    return coefficients.detach()
