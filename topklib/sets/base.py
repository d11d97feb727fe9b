"""The scikit-learn face of every set predictor."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from topklib import _checks as check
from topklib import _loop
from topklib._checks import Array
from topklib._files import PathLike
from topklib.metrics import topk_labels
from topklib.sets import _format, screening
from topklib.sets.conformal import _grouped_threshold
from topklib.sets.names import Names, require_columns
from topklib.sets.nested import SLACK, Rows, prefix_mask, size_threshold


class SetPredictor(BaseEstimator):
    """Predicts for each row a prefix of the ranking that its scores give."""

    probabilities: bool
    n_classes_: int
    n_features_: int
    """The number of feature columns that predictions need; 0 if they need none."""
    classes_: np.ndarray
    threshold_: float
    weights_: dict[str, np.ndarray]
    # The defaults stand for files that do not hold these four.
    score_columns_: list[str] | None = None
    feature_columns_: list[str] | None = None
    numbered_labels_ = False
    """Whether `fit` got column numbers as labels, although the classes have names."""
    saw_logits_ = False
    """Whether `fit` got scores that are clearly no probabilities."""
    _chunk = check.CHUNK

    def _fit(self, rows: Rows) -> None:
        raise NotImplementedError

    def _levels(self, rows: Rows) -> np.ndarray:
        """(N, n): the least threshold at which each rank is in the set, increasing along a row."""
        raise NotImplementedError

    def _sizes(self, rows: Rows) -> np.ndarray:
        return np.count_nonzero(self._levels(rows) <= self.threshold_ + SLACK, axis=1)

    def _label_levels(self, rows: Rows) -> np.ndarray:
        return self._levels(rows)[np.arange(len(rows.labels)), rows.ranks() - 1]

    def _mask(self, rows: Rows) -> np.ndarray:
        return prefix_mask(rows.scores, self._sizes(rows))

    def _calibrate(self, rows: Rows, coverage: float | None, mean_size: float | None) -> None:
        self.n_calibration_ = rows.units
        if coverage is not None:
            levels = np.concatenate([self._label_levels(part) for part in rows.chunks()])
            self.threshold_ = _grouped_threshold(levels, coverage, rows.groups)
        elif mean_size is not None:
            parts = map(self._levels, rows.chunks())
            self.threshold_ = size_threshold(parts, len(rows.scores), mean_size)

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
        split and count as one draw. Without `groups`, exact repeats are treated so. `y` is
        scikit-learn's name for `labels`.
        """
        labels = _labels_or_y(labels, y)
        rows = Rows.checked(scores, self.probabilities, features, labels, classes)
        names = Names.of(scores, labels, features, classes)
        thorough = features is not None and self._trains_and_calibrates()
        return self._fit_checked(screening.screened(rows, groups, thorough), names)

    def _trains_and_calibrates(self) -> bool:
        return False

    def _fit_checked(self, rows: Rows, names: Names) -> Self:
        # A fit that fails or is interrupted leaves an earlier one as it was.
        fresh = type(self)(**self.get_params(deep=False))
        fresh.n_classes_, fresh.n_features_, fresh.weights_ = rows.scores.shape[1], 0, {}
        fresh.classes_, fresh.score_columns_, fresh.feature_columns_, fresh.numbered_labels_ = names
        fresh.saw_logits_ = not (rows.probabilities or screening.sum_to_one(rows.scores))
        fresh._fit(rows)
        for name in self._fitted():
            delattr(self, name)
        for name, value in fresh._fitted().items():
            setattr(self, name, value)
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

    def _rows(self, scores: Array, features: Array) -> Rows:
        check_is_fitted(self)
        if self.n_features_ and features is None:
            raise ValueError("this model was fitted with features: pass features= here too")
        features = features if self.n_features_ else None
        return self._score_rows(scores, features)

    def _score_rows(self, scores: Array, features: Array) -> Rows:
        self._require_columns(scores, features)
        rows = Rows.checked(scores, self.probabilities, features)
        if rows.scores.shape[1] != self.n_classes_:
            raise ValueError(
                f"scores has {rows.scores.shape[1]} columns, but the model was fitted on "
                f"{self.n_classes_} classes"
            )
        if self.saw_logits_ and len(rows.scores) > 3 and screening.sum_to_one(rows.scores):
            screening.warn("The rows look like probabilities, but the model was fitted on logits.")
        if rows.features is not None and rows.features.shape[1] != self.n_features_:
            raise ValueError(
                f"features has {rows.features.shape[1]} columns, but the model was fitted on "
                f"{self.n_features_}"
            )
        return rows

    def _require_columns(self, scores: Array, features: Array) -> None:
        require_columns(scores, "scores", self.score_columns_, self.classes_)
        if self.n_features_:
            require_columns(features, "features", self.feature_columns_)

    @_loop.torch_defaults()
    def predict_k(self, scores: Array, features: Array = None) -> Array:
        """The size of each row's set, as (N,) integers."""
        parts = self._rows(scores, features).chunks()
        return check.like(np.concatenate([self._sizes(part) for part in parts]), scores)

    @_loop.torch_defaults()
    def predict_set(self, scores: Array, features: Array = None) -> Array:
        """Each row's set, as (N, n) booleans."""
        rows = self._rows(scores, features)
        mask, start = np.empty(rows.scores.shape, dtype=bool), 0
        for part in rows.chunks(self._chunk):
            mask[start : start + len(part.scores)] = self._mask(part)
            start += len(part.scores)
        return check.like(mask, scores)

    @_loop.torch_defaults()
    def predict_labels(self, scores: Array, features: Array = None) -> list[list]:
        """Each row's set, as a list of class names with the best first."""
        sets = []
        for part in self._rows(scores, features).chunks():
            sizes = self._sizes(part)
            best = self.classes_[topk_labels(part.scores, max(int(sizes.max()), 1))]
            sets += [row[:k].tolist() for row, k in zip(best, sizes)]
        return sets

    @_loop.torch_defaults()
    def predict(self, scores: Array) -> np.ndarray:
        """The top label of each row, named as in the labels that `fit` got."""
        check_is_fitted(self)
        best = topk_labels(self._score_rows(scores, None).scores, 1)[:, 0]
        return best if self.numbered_labels_ else self.classes_[best]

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
        classes = None if numbers else self.classes_
        columns = check.label_vector(labels, self.n_classes_, classes)
        sizes = np.concatenate([self._sizes(part) for part in rows.chunks()])
        covered = rows._replace(labels=check.to_numpy(columns)).ranks() <= sizes
        return float(self._merit(covered.mean(), sizes))

    def _merit(self, covered: float, sizes: np.ndarray) -> float:
        params = self.get_params(deep=False)
        coverage = need(params["coverage"], params.get("mean_size"))[0]
        if coverage is None:
            return covered
        return -sizes.mean() - self.n_classes_ * max(coverage - covered, 0)

    def save(self, path: PathLike) -> None:
        """Write the fitted model atomically, with no pickle. `topklib.load` reads it back."""
        check_is_fitted(self)
        _format.write(path, type(self).__name__, self._stored_params(), self._fitted())

    def _stored_params(self) -> dict[str, Any]:
        return self.get_params(deep=False)

    @classmethod
    def _restore(cls, params: dict[str, Any], fitted: dict[str, Any]) -> Self:
        model = cls(**params)
        for name, value in fitted.items():
            setattr(model, name, value)
        return model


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
