"""AdaptiveTopK's mean size over the threshold's, at equal test coverage."""

import json
import os
import platform
import time
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import topklib as tk
from benchmarks.measure import Result
from topklib import _files
from topklib.data.datasets import source_checksum
from topklib.sets._traces import trace
from topklib.sets.nested import Rows

# The coverage, and the target with features.
SETS = {
    "letter": (0.95, None),
    "cifar10": (0.98, 0.95),
    "cifar100": (0.98, 0.93),
    "tiny-imagenet": (0.95, 0.95),
}
OUT = Path("results") / "figures"
OPTIONS = {"seed": 0, "device": "cpu", "progress": False}
PACKAGES = ("topklib", "torch", "numpy", "scipy", "scikit-learn", "pandas")


def _ratio(name: str, result: tk.sets.Comparison, target: float | None) -> Result:
    ours, threshold = result.table.loc["AdaptiveTopK"], result.table.loc["threshold"]
    sizes = f"{ours.matched_size:.2f} / {threshold.matched_size:.2f}"
    interval = f"{ours.ratio_low:.2f}–{ours.ratio_high:.2f}"
    return Result(f"{name}: {sizes} ({interval}), covers {ours.coverage:.3f}", ours.ratio, target)


def _size_with_neighbours(data: Any, base: Any, coverage: float) -> float:
    """The matched size of the model that keeps its training rows."""
    model = tk.AdaptiveTopK(coverage, keep_rows=True, **OPTIONS)
    model.fit(base.out_of_fold, data.y_train, data.x_train)
    test = Rows.checked(base.test, False, data.x_test, data.y_test)
    return trace(model, test, np.array([coverage])).size_at(coverage)


def _save(results: dict[tuple[str, str], tk.sets.Comparison], sources: list[Path]) -> None:
    """Every comparison's table, and a record that names files by checksum and not by path."""
    tables = {(*key, each.matched_coverage): each.table for key, each in results.items()}
    table = pd.concat(tables, names=["data", "input", "matched_coverage"])
    _files.write_csv(OUT / "set_sizes.csv", table.round(6))
    record = {
        "command": "python -m benchmarks set_sizes",
        "seed": OPTIONS["seed"],
        "sha256": {source.name: source_checksum(source) for source in sources},
        "device": OPTIONS["device"],
        "versions": {"python": platform.python_version()} | {p: version(p) for p in PACKAGES},
    }
    _files.write_text(OUT / "set_sizes.json", json.dumps(record, indent=2) + "\n")


def run() -> Iterator[Result | str]:
    folder, results, sources = Path(os.environ.get("TOPKLIB_DATA", ".")), {}, []
    for name, (coverage, target) in SETS.items():
        source = Path(name) if name == "letter" else folder / f"{name}.npz"
        if name != "letter" and not source.exists():
            yield f"skipped {name}: set TOPKLIB_DATA to a folder with {name}.npz"
            continue
        sources.append(source)
        data = tk.load_dataset(source)
        base = tk.base_scores(data.x_train, data.y_train, data.x_test, **OPTIONS)
        scores, labels = np.vstack([base.out_of_fold, base.test]), np.r_[data.y_train, data.y_test]
        features = np.vstack([data.x_train, data.x_test])
        options = OPTIONS | {
            "coverage": coverage,
            "test_rows": range(len(data.y_train), len(labels)),
        }
        results[name, "scores"] = tk.compare_sets(scores, labels, **options)
        yield _ratio(f"{name}, scores", results[name, "scores"], 1.02)
        start = time.perf_counter()
        result = results[name, "features"] = tk.compare_sets(scores, labels, features, **options)
        yield _ratio(f"{name}, features", result, target)
        yield Result("  seconds to fit and compare all methods", time.perf_counter() - start)
        for method, size in result.table.matched_size.iloc[2:].items():
            yield Result(f"  size of {method}", size)
        yield Result("  size with keep_rows=True", _size_with_neighbours(data, base, coverage))
        yield from (f"  {note}" for note in result.notes)
    if (path := folder / "cifar10-probabilities.npz").exists():
        sources.append(path)
        given = tk.load_scores(path, probabilities=True)
        result = results[path.stem, "scores"] = tk.compare_sets(
            given.scores, given.labels, coverage=0.98, probabilities=True, **OPTIONS
        )
        yield _ratio("another group's CIFAR-10 model", result, 1.02)
    _save(results, sources)
    yield f"set_sizes.csv and set_sizes.json are in {OUT}"
