"""Train any base model with and without each fold, and keep only what a selector needs of it."""

import copy
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.preprocessing import StandardScaler
from torch import nn

from topklib import _checks as check
from topklib import _loop
from topklib._checks import Array
from topklib._scores import are_probabilities
from topklib.data import Dataset
from topklib.sets.nested import FLOOR, prefix_mask
from topklib.training import BaseScores, linear_blocks, predict_scores, train

BASES = ("linear", "mlp")
LEADING = 128
"""A selector reads no more than so many of a row's scores."""

_FOLDS, _HIDDEN, _STEPS = 5, 256, 3000

Block = tuple[str, Array, Array]
"""The name of a field of `BaseScores`, row numbers, and the scores of those rows."""


class Training(NamedTuple):
    """How a base is trained. A scikit-learn classifier takes only the seed."""

    seed: int
    device: str
    epochs: int | None
    standardise: bool


class Kept(NamedTuple):
    """A base's scores: whole on the test rows, and cut by `leading` on the training rows."""

    in_sample: np.ndarray
    in_sample_labels: np.ndarray
    out_of_fold: np.ndarray
    out_of_fold_labels: np.ndarray
    test: np.ndarray


def checked(base: Any, data: Dataset, probabilities: bool | None) -> Any:
    """A name, a scikit-learn classifier, a torch module, or logits that fit `data`."""
    if isinstance(base, str):
        return check.choice(base, "base", BASES)
    if isinstance(base, BaseScores):
        for part, scores in base._asdict().items():
            if np.shape(scores) != (shape := _shape(data, part)):
                raise ValueError(f"base.{part} has shape {np.shape(scores)}, and needs {shape}")
        arrays = [check.to_numpy(check.score_matrix(scores)) for scores in base]
        return BaseScores(*(_log(x) if are_probabilities(x, probabilities) else x for x in arrays))
    scoring = hasattr(base, "predict_proba") or hasattr(base, "decision_function")
    if isinstance(base, type) or not (isinstance(base, nn.Module) or scoring):
        raise TypeError(
            "base must be 'linear', 'mlp', a torch module, BaseScores, or a scikit-learn "
            f"classifier with predict_proba or decision_function, not {base!r}"
        )
    parts = [] if isinstance(base, nn.Module) else [base, *base.get_params().values()]
    if any(isinstance(part, FrozenEstimator) and is_classifier(part) for part in parts):
        raise ValueError(
            "a frozen classifier cannot be trained again without each fold: pass an unfitted one, "
            "or give its scores on rows that are new to it to Experiment.from_scores"
        )
    return base


def _shape(data: Dataset, part: str) -> tuple[int, int]:
    return len(data.y_test if part == "test" else data.y_train), len(data.classes)


def _log(probabilities: np.ndarray) -> np.ndarray:
    """Logits for probabilities, some of which may be zero."""
    return np.log(np.maximum(probabilities, np.exp(FLOOR), dtype=np.float64))


def _fit_estimator(base: Any, x: Array, y: Array, n: int, how: Training) -> Callable:
    """A fold that leaves one class predicts it. An SVM scores each class, and not each pair."""
    model = clone(base) if len(np.unique(y)) > 1 else DummyClassifier()
    params = model.get_params()
    changes: dict = {k: how.seed for k, v in params.items() if "random_state" in k and v is None}
    changes |= {name: "ovr" for name in params if name.endswith("decision_function_shape")}
    model.set_params(**changes).fit(x, y)

    def score(new: Array) -> np.ndarray:
        if hasattr(model, "predict_proba"):
            known = _log(model.predict_proba(new))
        else:
            known = model.decision_function(new)
            known = np.column_stack([0 * known, known]) if known.ndim == 1 else known
        scores = np.full((len(new), n), known.min(1, keepdims=True) + FLOOR)  # for unseen classes
        scores[:, model.classes_] = known
        return scores

    return score


def _fit_network(base: Any, x: Array, y: Array, n: int, how: Training) -> Callable:
    """A copy of a user's module reads the features as they are."""
    with _loop.torch_defaults(), _loop.seeded(how.seed, torch.device("cpu")):
        if isinstance(base, nn.Module):
            model = copy.deepcopy(base)
        else:
            model = _loop.mlp(x.shape[1], _HIDDEN, n) if base == "mlp" else nn.Linear(x.shape[1], n)
    scales = how.standardise and isinstance(base, str)
    prepare = StandardScaler().fit(x).transform if scales else np.asarray
    epochs = how.epochs or _loop.epochs_for(_STEPS, len(x), most=50)
    options: Any = {"classes": range(n), "progress": False}
    train(prepare(x), y, "logistic", model, epochs, how.device, how.seed, **options)
    return lambda new: predict_scores(model, prepare(new))


def blocks(base: Any, data: Dataset, how: Training) -> Iterator[Block]:
    """All scores of the base, a few rows at a time."""
    if isinstance(base, BaseScores):
        for part, scores in base._asdict().items():
            yield from ((part, rows, scores[rows]) for rows in check.row_chunks(*scores.shape))
    elif base == "linear" and how.standardise:
        x, y, classes = data.x_train, data.y_train, range(len(data.classes))
        yield from linear_blocks(
            x, y, data.x_test, "logistic", _FOLDS, how.epochs, how.device, how.seed, classes, False
        )
    else:
        yield from _blocks_by_fold(base, data, how)


def _blocks_by_fold(base: Any, data: Dataset, how: Training) -> Iterator[Block]:
    x, y, n = data.x_train, data.y_train, len(data.classes)
    fit = _fit_network if isinstance(base, str | nn.Module) else _fit_estimator

    def scored(part: str, score: Callable, z: Array, numbers: np.ndarray) -> Iterator[Block]:
        for piece in check.row_chunks(len(numbers), n, 2**22):
            yield part, numbers[piece], score(z[numbers[piece]])

    fold = np.random.default_rng(how.seed).permutation(len(y)) % _FOLDS
    for held in range(_FOLDS):
        score = fit(base, x[fold != held], y[fold != held], n, how)
        yield from scored("out_of_fold", score, x, np.flatnonzero(fold == held))
    score = fit(base, x, y, n, how)
    yield from scored("in_sample", score, x, np.arange(len(x)))
    yield from scored("test", score, data.x_test, np.arange(len(data.x_test)))


def leading(scores: np.ndarray, labels: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's `width` best scores in their old order, and its label's column among them.

    A label keeps its rank, or gets the last one if it is not among them.

    >>> leading(np.array([[3, 1, 5, 4], [3, 1, 5, 4]]), np.array([2, 1]), 3)
    (array([[3, 5, 4],
           [3, 5, 4]]), array([1, 0]))
    """
    if scores.shape[1] <= width:
        return scores, labels
    mask, rows = prefix_mask(scores, np.full(len(scores), width)), np.arange(len(scores))
    kept, before = scores[mask].reshape(-1, width), np.arange(mask.shape[1]) < labels[:, None]
    return kept, np.where(mask[rows, labels], (mask & before).sum(1), kept.argmin(1))


def keep(given: Iterable[Block], data: Dataset, width: int) -> dict[str, np.ndarray]:
    """The fields of `Kept`."""
    arrays: dict[str, np.ndarray] = {}
    for part, rows, scores in given:
        rows = rows if isinstance(rows, slice) else check.to_numpy(rows)
        values = {part: check.to_numpy(scores)}
        if part != "test":
            best, labels = leading(values[part], data.y_train[rows], width)
            values = {part: best, f"{part}_labels": labels}
        for name, block in values.items():
            if name not in arrays:
                arrays[name] = np.empty((_shape(data, part)[0], *block.shape[1:]), block.dtype)
            arrays[name][rows] = block
    return arrays
