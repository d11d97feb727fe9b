"""AdaptiveTopK's mean size over the threshold's, at equal test coverage."""

import os
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import topklib as tk
from benchmarks.measure import Result

# The coverage, and the target with features.
SETS = {
    "letter": (0.95, None),
    "cifar10": (0.98, 0.95),
    "cifar100": (0.98, 0.93),
    "tiny-imagenet": (0.95, 0.95),
}


def _ratio(name: str, result: tk.sets.Comparison, target: float | None) -> Result:
    ours, threshold = result.table.loc["AdaptiveTopK"], result.table.loc["threshold"]
    sizes = f"{ours.matched_size:.2f} / {threshold.matched_size:.2f}"
    interval = f"{ours.ratio_low:.2f}–{ours.ratio_high:.2f}"
    return Result(f"{name}: {sizes} ({interval}), covers {ours.coverage:.3f}", ours.ratio, target)


def run() -> Iterator[Result | str]:
    folder = Path(os.environ.get("TOPKLIB_DATA", "."))
    for name, (coverage, target) in SETS.items():
        source = name if name == "letter" else folder / f"{name}.npz"
        if name != "letter" and not Path(source).exists():
            yield f"skipped {name}: set TOPKLIB_DATA to a folder with {name}.npz"
            continue
        data = tk.load_dataset(source)
        base = tk.base_scores(data.x_train, data.y_train, data.x_test, progress=False)
        scores, labels = np.vstack([base.out_of_fold, base.test]), np.r_[data.y_train, data.y_test]
        test_rows = np.arange(len(data.y_train), len(labels))
        options = {"coverage": coverage, "test_rows": test_rows, "progress": False}
        yield _ratio(f"{name}, scores", tk.compare_sets(scores, labels, **options), 1.02)
        start = time.perf_counter()
        result = tk.compare_sets(scores, labels, np.vstack([data.x_train, data.x_test]), **options)
        yield _ratio(f"{name}, features", result, target)
        yield Result("  seconds to fit and compare all methods", time.perf_counter() - start)
        for method, size in result.table.matched_size.iloc[2:].items():
            yield Result(f"  size of {method}", size)
    if (path := folder / "cifar10-probabilities.npz").exists():
        given = tk.load_scores(path, probabilities=True)
        result = tk.compare_sets(given.scores, given.labels, coverage=0.98, probabilities=True)
        yield _ratio("another group's CIFAR-10 model", result, 1.02)
