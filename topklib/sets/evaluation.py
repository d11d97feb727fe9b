"""How well prediction sets do on labelled rows, with 95% intervals."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.stats

from topklib import _checks as check
from topklib._checks import Array
from topklib._labels import class_names, label_vector, scores_and_labels
from topklib.metrics import topk_accuracy
from topklib.sets._repeats import group_numbers

_Z = 1.96
"""Half of a 95% normal interval, in standard errors."""


@dataclass(frozen=True)
class SetEvaluation:
    """Coverage and mean size. `by_size` is also the histogram of sizes, in its column `rows`."""

    coverage: float
    coverage_interval: tuple[float, float]
    mean_size: float
    size_interval: tuple[float, float]
    by_class: pd.DataFrame
    by_size: pd.DataFrame


def share_interval(hits: Array, rows: Array) -> tuple[np.ndarray, np.ndarray]:
    """Clopper and Pearson's interval."""
    low = scipy.stats.beta.ppf(0.025, hits, rows - hits + 1)
    high = scipy.stats.beta.ppf(0.975, hits + 1, rows - hits)
    return np.nan_to_num(low, nan=0), np.nan_to_num(high, nan=1)


def half_width(values: np.ndarray) -> Array:
    """Half of the normal interval for the mean along the first axis."""
    return _Z * np.std(values, axis=0, ddof=int(len(values) > 1)) / np.sqrt(len(values))


def standard_error(values: np.ndarray, groups: np.ndarray | None) -> float:
    """That of the mean over rows, if groups are independent and the rows of a group are not."""
    deviations = values - values.mean()
    sums = deviations if groups is None else np.bincount(pd.factorize(groups)[0], deviations)
    return float(np.sqrt(np.sum(sums**2) * len(sums) / max(len(sums) - 1, 1)) / len(values))


def _coverage_interval(covered: np.ndarray, groups: np.ndarray | None) -> tuple[float, float]:
    """With groups, the interval of as many independent rows as would vary as much."""
    share, rows = covered.mean(), float(len(covered))
    if groups is not None:
        error = standard_error(covered, groups)
        if error > 1e-12:
            rows = min(rows, share * (1 - share) / error**2)
        else:  # nothing shows how alike a group's rows are, so take them for copies
            rows = rows**2 / np.sum(np.bincount(groups) ** 2)
    low, high = share_interval(share * rows, rows)
    return float(low), float(high)


def _by(name: str, keys: np.ndarray, covered: np.ndarray, groups: Array) -> pd.DataFrame:
    parts = pd.Series(covered).groupby(keys)
    counts = parts.agg(["sum", "size"]).rename_axis(name)
    low, high = share_interval(counts["sum"], counts["size"])
    if groups is not None:
        intervals = [_coverage_interval(covered[p.index], groups[p.index]) for _, p in parts]
        low, high = np.transpose(intervals)
    coverage = counts["sum"] / counts["size"]
    return pd.DataFrame({"rows": counts["size"], "coverage": coverage, "low": low, "high": high})


def evaluate_sets(
    sets: Array, labels: Array, *, classes: Array = None, groups: Array = None
) -> SetEvaluation:
    """Evaluate (N, n) boolean sets. With `classes`, the labels are names.

    With `groups`, the intervals allow for the rows of one group being alike.

    >>> result = evaluate_sets([[True, False], [True, True]], [1, 1])
    >>> result.coverage, result.mean_size
    (0.5, 1.5)
    """
    mask = check.to_numpy(sets)
    check.same_rows(mask, "sets", labels, "labels")
    if mask.ndim != 2 or (mask.dtype != bool and not np.isin(mask, (0, 1)).all()):
        raise ValueError("sets must be booleans of shape (rows, classes), as from predict_set")
    classes = class_names(sets, labels, classes)
    y = check.to_numpy(label_vector(labels, mask.shape[1], classes))
    groups = None if groups is None else group_numbers(groups, len(y))
    covered, sizes = mask[np.arange(len(y)), y].astype(bool), np.count_nonzero(mask, axis=1)
    by_class = _by("class", y, covered, groups)
    if classes is not None:
        by_class.index = pd.Index(check.to_numpy(classes)[by_class.index], name="class")
    mean, half = float(sizes.mean()), _Z * standard_error(sizes, groups)
    return SetEvaluation(
        float(covered.mean()),
        _coverage_interval(covered, groups),
        mean,
        (mean - half, mean + half),
        by_class,
        _by("size", sizes, covered, groups),
    )


def fixed_k_size(scores: Array, labels: Array, coverage: Array, *, classes: Array = None) -> Array:
    """The mean size at which fixed top-k reaches `coverage`, mixing two neighbouring k.

    >>> fixed_k_size([[3, 2, 1], [3, 2, 1]], [0, 1], 0.75)
    1.5
    """
    s, y = scores_and_labels(scores, labels, classes)
    curve = check.to_numpy(topk_accuracy(s, y, range(1, s.shape[1] + 1)))
    wanted = np.asarray(coverage, dtype=float)
    if not ((wanted >= 0) & (wanted <= 1)).all():
        raise ValueError(f"coverage must lie in [0, 1], not {coverage}")
    after = np.searchsorted(curve, wanted - 1e-7).clip(min=1)
    short = (curve[after] - wanted) / np.maximum(curve[after] - curve[after - 1], 1e-300)
    size = after + 1 - np.where(wanted <= curve[0], 1, short.clip(0, 1))
    return size if size.ndim else float(size)
