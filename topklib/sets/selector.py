"""The paper's cardinality selector (sections 5 and 6)."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from topklib import _checks as check
from topklib.costs import SizeCost, size_prices, sorted_ks
from topklib.losses import CATALOGUE, AnyLoss, get_loss
from topklib.metrics import last_argmax
from topklib.sets import _network, _selection
from topklib.sets.base import SetPredictor
from topklib.sets.conformal import rows_needed
from topklib.sets.nested import Rows, break_ties, entry_rates

_BEYOND_K = 100.0
"""A level above those of all sizes in K, at which the set of all labels enters."""


@dataclass(repr=False, eq=False)
class CardinalitySelector(SetPredictor):
    """Chooses k from `ks` for each input, by minimising a cost-sensitive surrogate loss.

    The network reads the features if `fit` gets any, and else the sorted scores. Fit it on scores
    that are out of fold: on its own training rows a base model looks surer than it is.

    It starts as the plug-in rule with a fitted temperature. A sixth of the rows are held out, to
    choose the epoch and to decide how far the network may correct that rule. `early_stopping=False`
    trains the network alone, on all rows, to the last epoch.

    With `coverage` or `mean_size`, a quarter of the rows train nothing and instead calibrate an
    extra price on log k, which gives a `coverage` the split-conformal guarantee.
    `shift` is that of `cost_sensitive_loss`.
    `epochs=None` makes up to about 4,000 steps. The fitted K is `ks_`.
    """

    ks: Sequence[int] | None = None
    lam: float = 0.05
    size_cost: SizeCost = "log"
    loss: AnyLoss = "logistic"
    coverage: float | None = None
    probabilities: bool | None = None
    seed: int = 0
    _: KW_ONLY
    shift: bool = False
    hidden: int = 128
    epochs: int | None = None
    device: str = "auto"
    progress: bool = True
    early_stopping: bool = True
    mean_size: float | None = None
    _trains = True

    def _need(self) -> tuple[float | None, float | None]:
        if self.coverage is None and self.mean_size is None:
            return None, None
        return super()._need()

    def _fit(self, rows: Rows) -> None:
        coverage, mean_size = self._need()
        self.ks_ = sorted_ks(self.ks, self.n_classes_)
        self.n_features_ = 0 if rows.features is None else rows.features.shape[1]
        self.calibrated_ = coverage is not None or mean_size is not None
        self.unsure_first_ = True  # with one k, the least sure rows get all labels first
        if not self.calibrated_:
            return self._train(rows)
        if mean_size is not None and mean_size < self.ks_[0]:
            raise ValueError(f"mean_size is {mean_size:g}, but the least k in ks is {self.ks_[0]}")
        least = rows_needed(coverage)
        if rows.units <= least:
            raise ValueError(
                f"this needs at least {least} calibration rows and one more to train on, but there "
                f"are {rows.units} rows when a group or a repeated row counts once"
            )
        held, rest = rows.deal([max(least, rows.units // 4)], self.seed)
        self._train(rows.take(rest))
        self._calibrate(rows.take(held))

    def _warnings(self) -> list[str]:
        if self.coverage is None or self.threshold_ < _BEYOND_K / 2:
            return []
        return [
            f"The top-{self.ks_[-1]} sets cover less than {self.coverage:g}, so the hardest rows "
            f"get all {self.n_classes_} labels: add a larger k to ks."
        ]

    def _train(self, rows: Rows) -> None:
        loss = get_loss(self.loss).at(1)
        self.weights_ = _selection.fit(
            rows,
            _network.Objective([self.ks_], [self.lam], self.size_cost, loss, self.shift),
            early_stopping=self.early_stopping,
            hidden=check.whole(self.hidden, "hidden", 1),
            epochs=1 if len(self.ks_) == 1 else self.epochs,
            device=self.device,
            seed=self.seed,
            progress=self.progress,
        )

    def _sizes(self, rows: Rows) -> np.ndarray:
        if self.calibrated_:
            return super()._sizes(rows)
        outputs = _selection.outputs(self.weights_, rows)
        return np.array(self.ks_)[last_argmax(outputs).numpy()]

    def _levels(self, rows: Rows) -> np.ndarray:
        """k enters when the bonus on log k makes it the selector's best choice."""
        outputs = _selection.outputs(self.weights_, rows).softmax(1).numpy()
        rates = entry_rates(np.diff(outputs), np.diff(np.log(self.ks_)))
        steps = np.arctan(-rates)
        sign = 1 if self.unsure_first_ else -1
        hardness = steps[:, -1] if steps.size else sign * rows.log_probabilities().max(1)
        levels = np.column_stack([np.full(len(steps), -math.inf), steps, _BEYOND_K + hardness])
        levels = break_ties(levels, rows.uniform(self.seed))
        return levels[:, np.searchsorted(self.ks_, np.arange(1, self.n_classes_ + 1))]

    def _merit(self, covered: float, sizes: np.ndarray) -> float:
        """Uncalibrated, minus the mean cost: a miss, plus λ C(k)."""
        if self.calibrated_:
            return super()._merit(covered, sizes)
        prices = size_prices(self.ks_, self.lam, self.size_cost).numpy()
        return covered - 1 - prices[np.searchsorted(self.ks_, sizes)].mean()

    def _stored_params(self) -> dict[str, Any]:
        """A function is stored as its values on K, and a loss as its name and parameters."""
        params, loss = super()._stored_params(), self.loss
        if callable(self.size_cost):
            params["size_cost"] = [[k, float(self.size_cost(k))] for k in self.ks_]
        if not isinstance(loss, str):
            loss = get_loss(loss)
            if loss.source:
                params["loss"] = [loss.name, loss.params | {"k": loss.k} if loss.k else loss.params]
            else:  # a name alone, which must not pass for a built-in one
                params["loss"] = f"own {loss.name}" if loss.name in CATALOGUE else loss.name
        return params | {"device": str(self.device)}
