"""`AdaptiveTopK` against the baselines, on the same rows and at the same test coverage."""

import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from topklib import _loop
from topklib._checks import Array
from topklib.sets import _advice, _traces, screening
from topklib.sets._traces import OURS, OWN, REFERENCE
from topklib.sets.adaptive import AdaptiveTopK
from topklib.sets.base import SetPredictor, need
from topklib.sets.baselines import APS, RAPS, FixedTopK, Threshold
from topklib.sets.evaluation import SetEvaluation, evaluate_sets
from topklib.sets.names import Names
from topklib.sets.nested import Rows, prefix_mask
from topklib.sets.selector import CardinalitySelector

__all__ = ["Comparison", "compare_sets"]

_FIXED = "fixed top-k"


@dataclass(frozen=True)
class Comparison:
    """The result of `compare_sets`.

    `table` has a line for each method: its test coverage and mean size as calibrated, its
    `matched_size` when its threshold is moved to give exactly `matched_coverage` on the test rows,
    and that size as a `ratio` to the softmax threshold's. Columns that end in `_low` and `_high`
    are 95% intervals. `frontier` has the matched size at many coverages.

    `model` and `evaluation` are those of `AdaptiveTopK`. `recommended` is the simplest predictor
    that meets the need, fitted. Its name is "top label", "top-k" with the number, or a line of
    `table`. `warnings` are those of the `notes` that put the result in doubt.
    """

    model: AdaptiveTopK
    evaluation: SetEvaluation
    test_rows: np.ndarray
    matched_coverage: float
    table: pd.DataFrame
    frontier: pd.DataFrame
    recommendation: str
    notes: list[str]
    recommended: SetPredictor = None  # type: ignore[assignment]
    recommended_name: str = OURS
    recommended_evaluation: SetEvaluation = None  # type: ignore[assignment]
    warnings: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.recommended is None:
            object.__setattr__(self, "recommended", self.model)
            object.__setattr__(self, "recommended_evaluation", self.evaluation)


@_loop.torch_defaults()
def compare_sets(
    scores: Array,
    labels: Array,
    features: Array = None,
    *,
    coverage: float | None = None,
    mean_size: float | None = None,
    probabilities: bool = False,
    classes: Array = None,
    groups: Array = None,
    test_rows: Array = None,
    seed: int = 0,
    device: str = "auto",
    progress: bool = True,
    selector: bool | CardinalitySelector = False,
) -> Comparison:
    """Fit every method on the same rows, and test it on the others.

    `test_rows` are row numbers; by default a random 30% of the rows, and at most about 10,000.
    Rows with the same entry in `groups`, or else exact repeats, stay on one side of every split.

    `selector=True` adds the paper's selector, calibrated to the same need. To choose its K, price
    or loss, pass a `CardinalitySelector`: a copy of it is fitted, with the settings of this call.
    """
    if not isinstance(selector, bool | np.bool_ | CardinalitySelector):
        raise TypeError(f"selector must be True, False or a CardinalitySelector, not {selector!r}")
    coverage, mean_size = need(coverage, mean_size)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        rows = Rows.checked(scores, probabilities, features, labels, classes)
        rows = screening.screened(rows, groups)
        others, chosen = rows.split(test_rows, 0.3, seed)
        remarks = screening.shared_groups(rows, others, chosen, given=groups is not None)
        of_input = len(caught)
        fit, test = rows.take(others), rows.take(chosen)
        names = Names.of(scores, labels, features, classes)
        common: dict[str, Any] = {"probabilities": probabilities, "seed": seed}
        asked: dict[str, Any] = common | {"coverage": coverage, "mean_size": mean_size}
        model = AdaptiveTopK(**asked, device=device, progress=progress)
        models = {OURS: model} | _baselines(asked)
        if selector:
            paper = selector if isinstance(selector, CardinalitySelector) else CardinalitySelector()
            models["CardinalitySelector"] = clone(paper).set_params(**model.get_params())
        for each in models.values():
            each._fit_checked(fit, names)
    doubts, of_fit = _messages(caught[:of_input]), _messages(caught[of_input:])

    def evaluate(sizes: np.ndarray) -> SetEvaluation:
        sets, y = prefix_mask(test.scores, sizes), names.classes[test.labels]
        return evaluate_sets(sets, y, classes=names.classes, groups=test.groups)

    ranks = test.ranks()
    top1 = float(np.mean(ranks == 1))
    matched = coverage or evaluate(model.predict_k(test.scores, test.features)).coverage
    grid = _traces.coverage_grid(top1, matched, len(chosen))
    traces = {name: _traces.trace(each, test, grid) for name, each in models.items()}
    results = {name: evaluate(trace.fitted) for name, trace in traces.items()}
    if model.source_ == "features":
        traces[OWN] = _own_trace(model, test, grid)
    sizes = _traces.matched_sizes(traces, test, matched, seed)

    name = _advice.shortest_method(sizes, results)
    best, result = models[name], results[name]
    if mean_size is None:
        k = _advice.k_for_coverage(models[_FIXED], sizes[name][0], result.mean_size)
    else:
        k = _advice.k_for_size(ranks, mean_size, result.coverage)
    if k is not None:
        best = FixedTopK(mean_size=k, **common)._fit_checked(fit, names)
        name, result = _advice.name_of(k), evaluate(best.predict_k(test.scores))
    advice = _advice.instruction(name, best, test, result)
    if any("no better than chance" in doubt for doubt in doubts):
        advice = "But the scores are no better than chance: check the input before using any sets."
    delivered = _advice.delivered(coverage, mean_size, result)

    calibrated = models[name if k is None else _FIXED].n_calibration_
    excess, shortfall = _coverage_notes(result, calibrated, fit, top1, coverage)
    frontier = pd.DataFrame({name: trace.size_at(grid) for name, trace in traces.items()}, grid)
    return Comparison(
        model,
        results[OURS],
        chosen,
        matched,
        _table(results, sizes),
        frontier.rename_axis("coverage"),
        f"{delivered} {advice} {_advice.comparison(sizes, name, matched)}",
        of_fit + excess + shortfall + doubts + remarks + _feature_notes(model, fit),
        best,
        name,
        result,
        doubts + of_fit + shortfall,
    )


def _baselines(asked: dict[str, Any]) -> dict[str, SetPredictor]:
    return {
        REFERENCE: Threshold(**asked),
        "threshold with temperature": Threshold(**asked, scale_temperature=True),
        "APS": APS(**asked),
        "RAPS": RAPS(**asked),
        _FIXED: FixedTopK(**asked),
    }


def _messages(caught: list[warnings.WarningMessage]) -> list[str]:
    return list(dict.fromkeys(str(w.message) for w in caught if w.category is UserWarning))


def _own_trace(model: AdaptiveTopK, test: Rows, grid: np.ndarray) -> _traces.Trace:
    """A threshold on the second model's probabilities, in their own order."""
    own = Rows(model.predict_proba(test.scores, test.features), True, None, test.labels)
    names = Names(model.classes_, None, None, False)
    free = Threshold(mean_size=1, probabilities=True, seed=model.seed)._fit_checked(own, names)
    return _traces.trace(free, own, grid)


def _table(results: dict[str, SetEvaluation], sizes: dict[str, np.ndarray]) -> pd.DataFrame:
    lines = {}
    for name, matched in sizes.items():
        line: dict[str, float] = {}
        if result := results.get(name):  # no rows are left to calibrate the second model's own
            line |= _with_interval("coverage", result.coverage, *result.coverage_interval)
            line |= _with_interval("mean_size", result.mean_size, *result.size_interval)
        line["matched_size"] = matched[0]
        lines[name] = line | _with_interval("ratio", *_traces.ratio(matched, sizes[REFERENCE]))
    return pd.DataFrame.from_dict(lines, orient="index").rename_axis("method")


def _with_interval(name: str, value: float, low: float, high: float) -> dict[str, float]:
    return {name: value, f"{name}_low": low, f"{name}_high": high}


def _coverage_notes(
    result: SetEvaluation, calibrated: int, fit: Rows, top1: float, coverage: float | None
) -> tuple[list[str], list[str]]:
    """Why the recommended sets cover more than was asked for, and why less."""
    if coverage is None:
        return [], []
    sample = f"{calibrated} {'rows' if fit.groups is None else 'independent rows or groups'}"
    if result.coverage_interval[1] < coverage:
        return [], [
            "The test coverage is below the target. The guarantee is an average over calibration "
            f"samples (here of {sample}), and needs test rows like the others."
        ]
    if result.mean_size == fit.scores.shape[1]:
        return [], []
    if top1 >= coverage:
        return [
            f"The top label alone covers {top1:.1%}, which is more than was asked for. Sets are "
            "never empty, so the coverage stays above the target."
        ], []
    if result.coverage_interval[0] <= coverage:
        return [], []
    tied = 1 - len(np.unique(fit.uniform(0))) / fit.units
    if tied > 0.2:
        cause = f"ties: {tied:.0%} of the rows have another row's scores, and must get its set"
    elif len(result.by_size) == 1:
        cause = "rounding up to one k for all rows"
    else:
        cause = f"the chance of calibrating on {sample}"
        cause += ", or groups of unequal size" * (fit.groups is not None)
    return [f"The test coverage is above the target because of {cause}."], []


def _feature_notes(model: AdaptiveTopK, fit: Rows) -> list[str]:
    if fit.features is None or model.source_ == "features":
        return []
    cause = "did not help on held-out rows" if model.validation_ else "need more rows to help"
    return [f"The features {cause}, so the model uses the scores alone."]
