"""Mean coverage on new subjects at a target of 90%, with its standard error over splits."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.stats

import topklib as tk
from benchmarks.measure import Result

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


def run() -> Iterator[Result]:
    for methods, with_features, splits in ((ON_SCORES, False, 200), (ON_FEATURES, True, 20)):
        for method, make in methods.items():
            for name, case in CASES.items():
                each = [_coverage(make, case, with_features, seed) for seed in range(splits)]
                error = scipy.stats.sem(each)
                title = f"{method}{' with features' * with_features}, {name} (± {error:.3f})"
                yield Result(title, float(np.mean(each)), at_least=round(TARGET - 2 * error, 3))
