"""Mean coverage of new subjects, and of rare classes, with its standard error over splits."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.stats

import topklib as tk
from benchmarks.measure import Result
from tests.given import rare_classes

TARGET, CLASSES, NEW = 0.9, 10, 1000
SELECTOR = partial(tk.CardinalitySelector, range(1, CLASSES + 1), hidden=32, progress=False)
ADAPTIVE = partial(tk.AdaptiveTopK, progress=False)
ON_SCORES = {
    "AdaptiveTopK": ADAPTIVE,
    "CardinalitySelector": partial(SELECTOR, epochs=3),
    "Threshold": tk.sets.Threshold,
    "Threshold with temperature": partial(tk.sets.Threshold, scale_temperature=True),
    "APS": tk.sets.APS,
    "RAPS": tk.sets.RAPS,
    "FixedTopK": tk.sets.FixedTopK,
}
ON_FEATURES = {"AdaptiveTopK": ADAPTIVE, "CardinalitySelector": partial(SELECTOR, epochs=40)}
# The fewest and the most rows of a subject, and the noise between them. Near-copies get groups.
CASES = {"independent rows": (1, 1, 0), "exact repeats": (2, 2, 0), "near-copies": (1, 9, 0.05)}


def _draw(rng: np.random.Generator, subjects: int, fewest: int, most: int, noise: float) -> tuple:
    """Scores, labels drawn from their softmax, features that hint at the label, and subjects."""
    scores = 2 * rng.normal(size=(subjects, CLASSES))
    labels = (scores + rng.gumbel(size=scores.shape)).argmax(1)
    features = rng.normal(size=(subjects, 20)) + 2 * np.eye(20)[labels]
    who = np.arange(subjects).repeat(rng.integers(fewest, most + 1, size=subjects))
    scores, features = (x[who] + noise * rng.normal(size=x[who].shape) for x in (scores, features))
    return scores, labels[who], features, who


def _coverage(make: Callable[..., Any], case: tuple, with_features: bool, seed: int) -> float:
    rng, noise = np.random.default_rng(seed), case[-1]
    scores, labels, features, who = _draw(rng, 600 if with_features else 200, *case)
    model = make(coverage=TARGET, seed=seed)
    with warnings.catch_warnings(action="error"):
        model.fit(scores, labels, features if with_features else None, who if noise else None)
    scores, labels, features, _ = _draw(rng, NEW, 1, 1, noise)
    return model.predict_set(scores, features)[np.arange(NEW), labels].mean()


def _each_class(rows: int, per_class: bool) -> Iterator[Result]:
    """A threshold at 95%, for eight classes of 12% and two of 2%."""
    splits = []
    for seed in range(200):
        scores, labels = rare_classes(rows + 5000, seed)
        model = tk.sets.Threshold(0.95, seed=seed, per_class=per_class)
        with warnings.catch_warnings(action="ignore"):  # of classes that are in every set
            model.fit(scores[:rows], labels[:rows])
        result = tk.evaluate_sets(model.predict_set(scores[rows:]), labels[rows:])
        by_class = result.by_class.coverage.to_numpy()
        splits.append([by_class[8:].mean(), by_class[:8].mean(), result.coverage, result.mean_size])
    means, errors = np.mean(splits, 0), scipy.stats.sem(splits)
    title = f"per_class={per_class}, {rows} rows: the rare classes (± {errors[0]:.3f})"
    yield Result(title, means[0], at_least=round(0.95 - 2 * errors[0], 3) if per_class else None)
    for name, mean in zip(("the common classes", "all rows", "mean size"), means[1:], strict=True):
        yield Result(f"  {name}", mean)


def run() -> Iterator[Result]:
    for rows in (500, 5000):
        for per_class in (False, True):
            yield from _each_class(rows, per_class)
    for methods, with_features, splits in ((ON_SCORES, False, 200), (ON_FEATURES, True, 20)):
        for method, make in methods.items():
            for name, case in CASES.items():
                each = [_coverage(make, case, with_features, seed) for seed in range(splits)]
                error = scipy.stats.sem(each)
                given = "features" if with_features else "scores"
                title = f"{method} on {given}, {name} (± {error:.3f})"
                yield Result(title, float(np.mean(each)), at_least=round(TARGET - 2 * error, 3))
