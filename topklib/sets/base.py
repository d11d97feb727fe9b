"""The scikit-learn face of every set predictor."""

import math
import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from topklib import _checks as check
from topklib import _loop
from topklib._checks import Array
from topklib._files import PathLike
from topklib._labels import label_vector
from topklib._scores import are_probabilities
from topklib.metrics import topk_labels
from topklib.sets import _format, conformal, screening
from topklib.sets.names import Names, column_order, require_features
from topklib.sets.nested import SLACK, Rows, prefix_mask, size_threshold

_MOST_TO_SEARCH = 10_000
"""In more rows, near-copies hardly move a quantile. They matter only if features are trained on."""


class SetPredictor(BaseEstimator):
    """Predicts for each row a set of the labels that its scores rank highest."""

    coverage: float | None
    mean_size: float | None
    probabilities: bool | None
    n_classes_: int
    n_features_: int
    """The number of feature columns that predictions need; 0 if they need none."""
    classes_: np.ndarray
    score_columns_: list[str] | None
    feature_columns_: list[str] | None
    numbered_labels_: bool
    probabilities_: bool
    """Whether `fit` read the scores as probabilities."""
    saw_negative_: bool
    threshold_: Any
    weights_: dict[str, np.ndarray]
    _chunk = check.CHUNK
    _trains = False
    # With scikit-learn's metadata routing, a search passes these on with no further request.
    __metadata_request__score = {"scores": UNUSED, "labels": UNUSED, "features": True}
    __metadata_request__fit = __metadata_request__score | {"groups": True, "classes": True}

    def _fit(self, rows: Rows) -> None:
        raise NotImplementedError

    def _need(self) -> tuple[float | None, float | None]:
        return need(self.coverage, self.mean_size)

    def _levels(self, rows: Rows) -> np.ndarray:
        """(N, n): the least threshold at which each rank is in the set, increasing along a row."""
        raise NotImplementedError

    def _label_levels(self, rows: Rows) -> np.ndarray:
        own = [self._levels(p)[np.arange(len(p.labels)), p.ranks() - 1] for p in rows.chunks()]
        return np.concatenate(own)

    def _sizes(self, rows: Rows) -> np.ndarray:
        return np.count_nonzero(self._levels(rows) <= self.threshold_ + SLACK, axis=1)

    def _mask(self, rows: Rows) -> np.ndarray:
        return prefix_mask(rows.scores, self._sizes(rows))

    def _sets(self, rows: Rows) -> np.ndarray:
        mask, start = np.empty(rows.scores.shape, dtype=bool), 0
        for part in rows.chunks(self._chunk):
            mask[start : start + len(part.scores)] = self._mask(part)
            start += len(part.scores)
        return mask

    def _calibrate(self, rows: Rows) -> None:
        coverage, mean_size = self._need()
        self.n_calibration_ = rows.units
        if coverage is not None:
            self.threshold_ = conformal.quantile(self._label_levels(rows), coverage, rows.groups)
        elif mean_size is not None:
            parts = map(self._levels, rows.chunks())
            self.threshold_ = size_threshold(parts, len(rows.scores), mean_size)

    def _warnings(self) -> list[str]:
        """Why the sets are longer than they could be. They cover as asked all the same."""
        coverage = self._need()[0]
        if coverage is None or self.threshold_ < math.inf:
            return []
        return [f"{conformal.too_few(coverage, self.n_calibration_)} Every set holds all labels."]

    @_loop.torch_defaults()
    def fit(
        self,
        scores: Array,
        labels: Array = None,
        features: Array = None,
        groups: Array = None,
        *,
        classes: Array = None,
        y: Array = None,
    ) -> Self:
        """Fit on (N, n) scores of rows that the scoring model was not trained on.

        Rows with the same entry in `groups`, such as one subject's, stay on one side of every
        split and count as one draw. Without `groups`, exact repeats are treated so, and many
        near-copies are refused. `y` is scikit-learn's name for `labels`.
        """
        labels = _labels_or_y(labels, y)
        rows = Rows.checked(scores, self.probabilities, features, labels, classes)
        guessing = screening.against_chance(rows)
        calibrates = self._need() != (None, None)
        exposed = len(rows.scores) <= _MOST_TO_SEARCH or (self._trains and features is not None)
        rows = screening.screened(rows, groups, near_copies=calibrates and exposed)
        self._fit_checked(rows, Names.of(scores, labels, features, classes))
        for message in guessing + self._warnings():
            warnings.warn(message, stacklevel=3)
        return self

    def _fit_checked(self, rows: Rows, names: Names) -> Self:
        # A fit that fails or is interrupted leaves an earlier one as it was.
        fresh = type(self)(**self.get_params(deep=False))
        fresh.n_classes_, fresh.n_features_, fresh.weights_ = rows.scores.shape[1], 0, {}
        fresh.classes_, fresh.score_columns_, fresh.feature_columns_, fresh.numbered_labels_ = names
        fresh.probabilities_ = rows.probabilities
        fresh.saw_negative_ = bool(rows.scores[:1000].min() < 0)
        fresh._fit(rows)
        for name in self._fitted():
            delattr(self, name)
        self.__dict__.update(fresh._fitted())
        return self

    def _fitted(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name.endswith("_")}

    @property
    def n_features_in_(self) -> int:
        """The number of score columns, which are what scikit-learn calls features."""
        return self.n_classes_

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The names of the score columns, if `fit` got a DataFrame that has any."""
        if self.score_columns_ is None:
            raise AttributeError("feature_names_in_ needs a fit on a DataFrame with named columns")
        return np.array(self.score_columns_, dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _are_probabilities(self, s: Tensor) -> bool:
        """The kind of new scores. It may differ from the fit's if the logits have a negative."""
        found = are_probabilities(s, self.probabilities)
        if self.probabilities is None:
            doubtful = found != self.probabilities_ and not (self.saw_negative_ or (s < 0).any())
        else:  # a few rows of logits may sum to 1 by chance
            doubtful = not found and self.saw_negative_ and len(s) > 3 and are_probabilities(s)
        if doubtful:
            kind = "probabilities" if self.probabilities_ else "logits"
            raise ValueError(
                f"the model was fitted on {kind}, but these scores do not look like {kind}: say "
                "what they are with set_params(probabilities=...), --probabilities or --logits"
            )
        return found

    def _score_rows(self, scores: Array, any_order: bool = True) -> Rows:
        check_is_fitted(self)
        s = check.score_matrix(scores).detach()
        if s.shape[1] != self.n_classes_:
            raise ValueError(
                f"scores has {s.shape[1]} columns, but the model was fitted on "
                f"{self.n_classes_} classes"
            )
        if order := column_order(scores, self.score_columns_, self.classes_):
            if not any_order:
                raise ValueError(
                    "the result has a column for each of classes_, so the columns of scores need "
                    "the same order as in the fit. predict_labels takes them in any order"
                )
            s = s[:, order]
        return Rows(check.to_numpy(s), self._are_probabilities(s))

    def _rows(self, scores: Array, features: Array, any_order: bool = True) -> Rows:
        rows = self._score_rows(scores, any_order)
        if not self.n_features_:
            return rows
        if features is None:
            raise ValueError("this model was fitted with features: pass features= here too")
        check.same_rows(rows.scores, "scores", features, "features")
        require_features(features, self.feature_columns_)
        x = check.to_numpy(check.feature_matrix(features))
        if x.shape[1] != self.n_features_:
            raise ValueError(
                f"features has {x.shape[1]} columns, but the model was fitted on {self.n_features_}"
            )
        return rows._replace(features=x)

    @_loop.torch_defaults()
    def predict_k(self, scores: Array, features: Array = None) -> Array:
        """The size of each row's set, as (N,) integers."""
        parts = self._rows(scores, features).chunks()
        return check.like(np.concatenate([self._sizes(part) for part in parts]), scores)

    @_loop.torch_defaults()
    def predict_set(self, scores: Array, features: Array = None) -> Array:
        """Each row's set, as (N, n) booleans."""
        return check.like(self._sets(self._rows(scores, features, any_order=False)), scores)

    @_loop.torch_defaults()
    def predict_labels(self, scores: Array, features: Array = None) -> list[list]:
        """Each row's set, as a list of class names with the best first."""
        sets = []
        for part in self._rows(scores, features).chunks():
            for mask, order in zip(self._mask(part), part.order().numpy(), strict=True):
                sets.append(self.classes_[order[mask[order]]].tolist())
        return sets

    @_loop.torch_defaults()
    def predict(self, scores: Array) -> np.ndarray:
        """The top label of each row, named as in the labels that `fit` got."""
        best = topk_labels(self._score_rows(scores).scores, 1)[:, 0]
        return best if self.numbered_labels_ else self.classes_[best]

    @_loop.torch_defaults()
    def explain(self, scores: Array, features: Array = None) -> pd.DataFrame:
        """Why one input, with scores of shape (n,), got its set: a line for each rank.

        For `AdaptiveTopK` and `Threshold`, a label is in the set if its `gain` reaches the `price`.
        The gain is the `estimated` probability, averaged with later ranks where a likelier label
        waits behind this one. The top label's gain is infinite.
        """
        if np.shape(scores)[:-1] not in ((), (1,)):
            raise ValueError(f"explain takes one row of scores, not the shape {np.shape(scores)}")
        rows = self._rows(_one_row(scores), _one_row(features))
        order = rows.order()[0].numpy()
        columns = {
            "label": self.classes_[order],
            "from scores": np.exp(rows.log_probabilities(ordered=True)[0]),
            **self._reasons(rows),
            "in set": self._mask(rows)[0, order],
        }
        return pd.DataFrame(columns, index=pd.RangeIndex(1, len(order) + 1, name="rank"))

    def _reasons(self, row: Rows) -> dict[str, Array]:
        return {}

    @_loop.torch_defaults()
    def score(
        self, scores: Array, labels: Array = None, features: Array = None, *, y: Array = None
    ) -> float:
        """How well the need is met on these rows. Higher is better.

        For a `mean_size` it is the coverage. For a `coverage` it is minus the mean size, with each
        miss beyond the allowed share charged as a set of all labels.
        """
        rows, labels = self._rows(scores, features), _labels_or_y(labels, y)
        check.same_rows(rows.scores, "scores", labels, "labels")
        numbers = self.numbered_labels_ and check.to_numpy(labels).dtype.kind in "iuf"
        columns = label_vector(labels, self.n_classes_, None if numbers else self.classes_)
        sets = self._sets(rows)
        covered = sets[np.arange(len(sets)), check.to_numpy(columns)]
        return float(self._merit(covered.mean(), sets.sum(1)))

    def _merit(self, covered: float, sizes: np.ndarray) -> float:
        coverage = self._need()[0]
        if coverage is None:
            return covered
        return -sizes.mean() - self.n_classes_ * max(coverage - covered, 0)

    def save(self, path: PathLike) -> None:
        """Write the fitted model atomically, with no pickle. `topklib.load` reads it back."""
        check_is_fitted(self)
        _format.write(path, type(self).__name__, self._stored_params(), self._fitted())

    def _stored_params(self) -> dict[str, Any]:
        return self.get_params(deep=False)


def _one_row(x: Array) -> Array:
    if x is None or isinstance(x, pd.DataFrame):
        return x
    return x.to_frame().T if isinstance(x, pd.Series) else check.to_numpy(x).reshape(1, -1)


def _labels_or_y(labels: Array, y: Array) -> Array:
    if labels is not None and y is not None:
        raise ValueError("give labels or y, not both")
    if labels is None and y is None:
        raise ValueError("this needs labels: it requires y to be passed, but the target y is None")
    return y if labels is None else labels


def need(coverage: float | None, mean_size: float | None) -> tuple[float | None, float | None]:
    """Exactly one of the two, checked; a coverage of 0.95 if neither is given."""
    if coverage is not None and mean_size is not None:
        raise ValueError("give coverage or mean_size, not both")
    if mean_size is not None:
        return None, check.number(mean_size, "mean_size", 1)
    return check.number(0.95 if coverage is None else coverage, "coverage", 0, 1, strict=True), None
