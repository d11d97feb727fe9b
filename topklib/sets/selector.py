"""The paper's cardinality selector (sections 5 and 6)."""

import math
import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from topklib import _checks as check
from topklib.costs import SizeCost, size_prices, sorted_ks
from topklib.losses import CATALOGUE, AnyLoss, get_loss
from topklib.metrics import last_argmax
from topklib.sets import _network, _selection
from topklib.sets.base import SetPredictor, need
from topklib.sets.conformal import _rows_needed
from topklib.sets.nested import Rows, break_ties, entry_rates

__all__ = ["CardinalitySelector"]

_BEYOND_K = 100.0
"""A level above those of all sizes in K, at which the set of all labels enters."""


def _own_name(name: str) -> str:
    """A user's loss is stored as a name alone, which must not pass for a built-in one."""
    return f"own {name}" if name in CATALOGUE else name


class CardinalitySelector(SetPredictor):
    """Chooses k from `ks` for each input, by minimising a cost-sensitive surrogate loss.

    The network reads the features if `fit` gets any, and else the sorted scores. Fit it on scores
    that are out of fold: on its own training rows a base model looks surer than it is.

    It starts as the plug-in rule with a fitted temperature. A sixth of the rows are held out, to
    choose the epoch and to decide how far the network may correct that rule. `early_stopping=False`
    is the paper's training: the network alone, on all rows, to the last epoch.

    With `coverage` or `mean_size`, a quarter of the rows train nothing and instead calibrate an
    extra price on log k, which gives a `coverage` the split-conformal guarantee.
    `shift` is that of `cost_sensitive_loss`.
    `epochs=None` makes up to about 4,000 steps. The fitted K is `ks_`.
    """

    unsure_first_ = False
    """With one k, whether the least sure rows get all labels first. Files without it say no."""

    def __init__(
        self,
        ks: Sequence[int] | None = None,
        lam: float = 0.05,
        size_cost: SizeCost = "log",
        loss: AnyLoss = "logistic",
        coverage: float | None = None,
        probabilities: bool = False,
        seed: int = 0,
        *,
        shift: bool = False,
        hidden: int = 128,
        epochs: int | None = None,
        device: str = "auto",
        progress: bool = True,
        early_stopping: bool = True,
        mean_size: float | None = None,
    ) -> None:
        self.ks = ks
        self.lam = lam
        self.size_cost = size_cost
        self.loss = loss
        self.coverage = coverage
        self.probabilities = probabilities
        self.seed = seed
        self.shift = shift
        self.hidden = hidden
        self.epochs = epochs
        self.device = device
        self.progress = progress
        self.early_stopping = early_stopping
        self.mean_size = mean_size

    def _trains_and_calibrates(self) -> bool:
        return self.coverage is not None or self.mean_size is not None

    def _fit(self, rows: Rows) -> None:
        self.ks_ = sorted_ks(self.ks, self.n_classes_)
        self.n_features_ = 0 if rows.features is None else rows.features.shape[1]
        self.calibrated_, self.unsure_first_ = self._trains_and_calibrates(), True
        if not self.calibrated_:
            self._train(rows)
            return
        coverage, mean_size = need(self.coverage, self.mean_size)
        asked = f"a coverage of {coverage:g}" if coverage else "a mean size"
        if mean_size is not None and mean_size < self.ks_[0]:
            raise ValueError(f"mean_size is {mean_size:g}, but the least k in ks is {self.ks_[0]}")
        total, least = rows.units, _rows_needed(coverage) if coverage else 1
        if total <= least:
            raise ValueError(
                f"{asked} needs at least {least} calibration rows and one more "
                f"to train on, but there are {total} rows"
                + " when a group or a repeated row counts once"
                * (rows.groups is not None)
            )
        held, rest = rows.deal([max(least, total // 4)], self.seed)
        self._train(rows.take(rest))
        self._calibrate(rows.take(held), coverage, mean_size)
        if coverage and self.threshold_ > _BEYOND_K / 2:
            warnings.warn(
                f"top-{self.ks_[-1]} sets cover less than {coverage:g}, so the hardest rows get "
                f"all {self.n_classes_} labels: add a larger k to ks",
                stacklevel=3,
            )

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
            given = loss.params | ({"k": loss.k} if loss.k else {})
            params["loss"] = [loss.name, given] if loss.source else _own_name(loss.name)
        return params | {"device": str(self.device)}

    @classmethod
    def _restore(cls, params: dict[str, Any], fitted: dict[str, Any]) -> Self:
        if isinstance(params["size_cost"], list):
            params["size_cost"] = dict(params["size_cost"]).__getitem__
        if isinstance(params["loss"], list):
            params["loss"] = get_loss(params["loss"][0], **params["loss"][1])
        # Files of version 1 hold selectors with the paper's training.
        return super()._restore({"early_stopping": False} | params, fitted)
