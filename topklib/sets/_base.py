"""The scikit-learn face of every set predictor."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from topklib import _checks as check
from topklib._checks import Array
from topklib._files import PathLike
from topklib.sets import _format
from topklib.sets._nested import SLACK, Rows, prefix_mask, size_threshold
from topklib.sets.conformal import conformal_threshold


class SetPredictor(BaseEstimator):
    """Predicts for each row a prefix of the ranking that its scores give."""

    probabilities: bool
    n_classes_: int
    n_features_: int
    """The number of feature columns that predictions need; 0 if they need none."""
    classes_: np.ndarray
    threshold_: float
    weights_: dict[str, np.ndarray]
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
        self.n_calibration_ = len(rows.scores)
        if coverage is not None:
            levels = np.concatenate([self._label_levels(part) for part in rows.chunks()])
            self.threshold_ = conformal_threshold(levels, coverage)
        elif mean_size is not None:
            parts = map(self._levels, rows.chunks())
            self.threshold_ = size_threshold(parts, len(rows.scores), mean_size)

    def fit(
        self, scores: Array, labels: Array, features: Array = None, *, classes: Array = None
    ) -> Self:
        """Fit on (N, n) scores of rows that the scoring model was not trained on."""
        if labels is None:
            raise ValueError("fit needs labels")
        rows = Rows.checked(scores, self.probabilities, features, labels, classes)
        # A fit that fails or is interrupted leaves an earlier one as it was.
        fresh = type(self)(**self.get_params(deep=False))
        fresh.n_classes_, fresh.n_features_, fresh.weights_ = rows.scores.shape[1], 0, {}
        names = np.arange(fresh.n_classes_) if classes is None else check.to_numpy(classes)
        fresh.classes_ = np.array(names.tolist())
        if fresh.classes_.dtype == object:
            fresh.classes_ = fresh.classes_.astype(str)
        fresh._fit(rows)
        self.__dict__ = fresh.__dict__
        return self

    def _rows(
        self, scores: Array, features: Array, labels: Array = None, classes: Array = None
    ) -> Rows:
        check_is_fitted(self)
        if self.n_features_ and features is None:
            raise ValueError("this model was fitted with features: pass features= here too")
        features = features if self.n_features_ else None
        rows = Rows.checked(scores, self.probabilities, features, labels, classes)
        if rows.scores.shape[1] != self.n_classes_:
            raise ValueError(
                f"scores has {rows.scores.shape[1]} columns, but the model was fitted on "
                f"{self.n_classes_} classes"
            )
        if rows.features is not None and rows.features.shape[1] != self.n_features_:
            raise ValueError(
                f"features has {rows.features.shape[1]} columns, but the model was fitted on "
                f"{self.n_features_}"
            )
        return rows

    def predict_k(self, scores: Array, features: Array = None) -> Array:
        """The size of each row's set, as (N,) integers."""
        parts = self._rows(scores, features).chunks()
        return check.like(np.concatenate([self._sizes(part) for part in parts]), scores)

    def predict_set(self, scores: Array, features: Array = None) -> Array:
        """Each row's set, as (N, n) booleans."""
        rows = self._rows(scores, features)
        mask, start = np.empty(rows.scores.shape, dtype=bool), 0
        for part in rows.chunks(self._chunk):
            mask[start : start + len(part.scores)] = self._mask(part)
            start += len(part.scores)
        return check.like(mask, scores)

    def save(self, path: PathLike) -> None:
        """Write the fitted model atomically, with no pickle. `topklib.load` reads it back."""
        check_is_fitted(self)
        fitted = {name: value for name, value in vars(self).items() if name.endswith("_")}
        _format.write(path, type(self).__name__, self._stored_params(), fitted)

    def _stored_params(self) -> dict[str, Any]:
        return self.get_params(deep=False)

    @classmethod
    def _restore(cls, params: dict[str, Any], fitted: dict[str, Any]) -> Self:
        model = cls(**params)
        for name, value in fitted.items():
            setattr(model, name, value)
        return model


def need(coverage: float | None, mean_size: float | None) -> tuple[float | None, float | None]:
    """Exactly one of the two, checked; a coverage of 0.95 if neither is given."""
    if coverage is not None and mean_size is not None:
        raise ValueError("give coverage or mean_size, not both")
    if mean_size is not None:
        return None, check.number(mean_size, "mean_size", 1)
    return check.number(0.95 if coverage is None else coverage, "coverage", 0, 1, strict=True), None
