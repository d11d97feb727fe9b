"""`AdaptiveTopK` against the baselines, on the same rows and at the same test coverage."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from topklib import _checks as check
from topklib._checks import Array
from topklib.sets._base import SetPredictor, need
from topklib.sets._nested import SLACK, Rows, prefix_mask
from topklib.sets.adaptive import AdaptiveTopK
from topklib.sets.baselines import APS, RAPS, FixedTopK, Threshold
from topklib.sets.evaluation import SetEvaluation, evaluate_sets

__all__ = ["Comparison", "compare_sets"]

_OURS, _REFERENCE, _OWN = "AdaptiveTopK", "threshold", "second model's own threshold"


@dataclass(frozen=True)
class Comparison:
    """The result of `compare_sets`.

    `table` has a line for each method: its test coverage and mean size as calibrated, its
    `matched_size` when its threshold is moved to give exactly `matched_coverage` on the test rows,
    and that size as a `ratio` to the softmax threshold's. Columns that end in `_low` and `_high`
    are 95% intervals. `frontier` has the matched size at many coverages.
    """

    model: AdaptiveTopK
    evaluation: SetEvaluation
    test_rows: np.ndarray
    matched_coverage: float
    table: pd.DataFrame
    frontier: pd.DataFrame
    recommendation: str
    notes: list[str]


@dataclass(frozen=True)
class _Trace:
    """Each test row's set size and whether it is covered, at the fitted and at other thresholds."""

    fitted: np.ndarray
    sizes: np.ndarray
    covered: np.ndarray

    def size_at(self, coverage: Array, weights: np.ndarray | None = None) -> Array:
        means = (np.average(x, axis=0, weights=weights) for x in (self.covered, self.sizes))
        reached, first = np.unique(next(means), return_index=True)
        return np.interp(coverage, reached, next(means)[first])


def _trace(model: SetPredictor, rows: Rows, coverages: np.ndarray) -> _Trace:
    levels = [model._levels(part) for part in rows.chunks()]
    ranks = [part.ranks() for part in rows.chunks()]
    own = np.concatenate([part[np.arange(len(r)), r - 1] for part, r in zip(levels, ranks)])
    cuts = np.quantile(own, coverages, method="inverted_cdf")
    cuts = np.concatenate([[model.threshold_ + SLACK, -np.inf], cuts, [own.max()]])
    sizes = np.array([np.searchsorted(row, cuts, side="right") for part in levels for row in part])
    return _Trace(sizes[:, 0], sizes[:, 1:], own[:, None] <= cuts[1:])


def _coverage_grid(top1: float, around: float, rows: int) -> np.ndarray:
    """Coverages from the top label's to nearly 1, closer together near `around`."""
    wide = np.geomspace(max(1 - top1, 1 / rows), 0.5 / rows, 30)
    return np.unique(1 - np.concatenate([wide, (1 - around) * np.linspace(0.7, 1.3, 13)])).clip(
        0, 1
    )


def compare_sets(
    scores: Array,
    labels: Array,
    features: Array = None,
    *,
    coverage: float | None = None,
    mean_size: float | None = None,
    probabilities: bool = False,
    classes: Array = None,
    test_rows: Array = None,
    seed: int = 0,
    device: str = "auto",
    progress: bool = True,
) -> Comparison:
    """Fit every method on the same rows, and test it on the others.

    `test_rows` are row numbers; by default a random 30% of the rows, and at most 10,000.
    """
    coverage, mean_size = need(coverage, mean_size)
    rows = Rows.checked(scores, probabilities, features, labels, classes)
    others, chosen = rows.split(test_rows, 0.3, seed)
    fit, test = rows.take(others), rows.take(chosen)
    asked: dict[str, Any] = {"coverage": coverage, "mean_size": mean_size, "seed": seed}
    given = asked | {"probabilities": probabilities}
    model = AdaptiveTopK(**given, device=device, progress=progress)
    models: dict[str, SetPredictor] = {
        _OURS: model,
        _REFERENCE: Threshold(**given),
        "threshold with temperature": Threshold(**given, scale_temperature=True),
        "APS": APS(**given),
        "RAPS": RAPS(**given),
        "fixed top-k": FixedTopK(**given),
    }
    names = np.arange(rows.scores.shape[1]) if classes is None else check.to_numpy(classes)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        for each in models.values():
            each.fit(fit.scores, names[fit.labels], fit.features, classes=names)
    sets = model.predict_set(test.scores, test.features)
    evaluation = evaluate_sets(sets, names[test.labels], classes=names)
    matched, top1 = coverage or evaluation.coverage, float(np.mean(test.ranks() == 1))
    grid = _coverage_grid(top1, matched, len(chosen))
    traces = {name: _trace(each, test, grid) for name, each in models.items()}
    if model.source_ == "features":
        own = Rows(model.predict_proba(test.scores, test.features), True, None, test.labels)
        free = Threshold(mean_size=1, probabilities=True, seed=seed).fit(own.scores, own.labels)
        traces[_OWN] = _trace(free, own, grid)
    table = _table(traces, test, matched, np.random.default_rng(seed))
    frontier = pd.DataFrame({name: trace.size_at(grid) for name, trace in traces.items()}, grid)
    notes = list(dict.fromkeys(str(w.message) for w in caught if w.category is UserWarning))
    notes += _notes(model, evaluation, fit, top1, coverage)
    advice = _recommendation(table, matched)
    frontier = frontier.rename_axis("coverage")
    return Comparison(model, evaluation, chosen, matched, table, frontier, advice, notes)


def _table(
    traces: dict[str, _Trace], test: Rows, matched: float, rng: np.random.Generator
) -> pd.DataFrame:
    """The ratio's interval is a bootstrap over test rows, paired across methods."""
    count = len(test.labels)
    resamples = rng.multinomial(count, np.full(count, 1 / count), size=200)
    sizes = {
        name: np.array([trace.size_at(matched, weights) for weights in (None, *resamples)])
        for name, trace in traces.items()
    }
    lines = {}
    for name, trace in traces.items():
        ratios = sizes[name] / sizes[_REFERENCE]
        line: dict[str, float] = {}
        if name != _OWN:  # no rows are left that could calibrate it
            result = evaluate_sets(prefix_mask(test.scores, trace.fitted), test.labels)
            line |= _with_interval("coverage", result.coverage, result.coverage_interval)
            line |= _with_interval("mean_size", result.mean_size, result.size_interval)
        line["matched_size"] = sizes[name][0]
        lines[name] = line | _with_interval(
            "ratio", ratios[0], np.quantile(ratios[1:], (0.025, 0.975))
        )
    return pd.DataFrame.from_dict(lines, orient="index").rename_axis("method")


def _with_interval(name: str, value: float, interval: Array) -> dict[str, float]:
    return {name: value, f"{name}_low": interval[0], f"{name}_high": interval[1]}


def _notes(
    model: AdaptiveTopK, result: SetEvaluation, fit: Rows, top1: float, coverage: float | None
) -> list[str]:
    notes = []
    if coverage and top1 >= coverage:
        notes.append(
            f"The top label alone covers {top1:.1%}, which is more than was asked for. Sets are "
            "never empty, so the coverage stays above the target."
        )
    elif coverage and result.coverage_interval[0] > coverage:
        repeated = 1 - len(np.unique(fit.uniform(0))) / len(fit.scores)
        cause = (
            f"ties: {repeated:.0%} of the rows repeat another row's scores, and must get its set"
            if repeated > 0.2
            else f"the chance of calibrating on {model.n_calibration_} rows"
        )
        notes.append(f"The test coverage is above the target because of {cause}.")
    elif coverage and result.coverage_interval[1] < coverage:
        notes.append(
            "The test coverage is below the target. The guarantee is an average over calibration "
            f"samples (here of {model.n_calibration_} rows), and needs test rows like the others."
        )
    if fit.features is not None and model.source_ != "features":
        cause = "did not help on held-out rows" if model.validation_ else "need more rows to help"
        notes.append(f"The features {cause}, so the model uses the scores alone.")
    return notes


def _recommendation(table: pd.DataFrame, matched: float) -> str:
    ours = table.loc[_OURS]
    figures = (
        f"at {matched:.1%} coverage its sets hold {ours.matched_size:.2f} labels on average, "
        f"{ours.ratio:.2f} times the softmax threshold's ({ours.ratio_low:.2f} to "
        f"{ours.ratio_high:.2f})"
    )
    rivals = table.drop([_OURS, _OWN], errors="ignore")
    rival = rivals.loc[rivals.ratio.idxmin()]
    if rival.ratio_high < ours.ratio_low and rival.ratio < 0.98 * ours.ratio:
        text = f"Use {rival.name}, which needs {rival.matched_size:.2f} labels. "
        text += f"As for AdaptiveTopK, {figures}."
    elif ours.ratio_high < 1 and ours.ratio < 0.98:
        text = f"Use AdaptiveTopK: {figures}."
    else:
        text = f"One softmax threshold is enough. AdaptiveTopK does about the same: {figures}."
    if _OWN in table.index:
        text += (
            " Any gain comes from a second model on the features. If the sets need not follow your "
            f"ranking, that model's own threshold sets hold {table.matched_size[_OWN]:.2f} labels."
        )
    return text
