"""`AdaptiveTopK` against the baselines, on the same rows and at the same test coverage."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from topklib import _loop
from topklib._checks import Array
from topklib.sets import _advice, _traces, screening
from topklib.sets._traces import EACH, FIXED, OURS, OWN, REFERENCE
from topklib.sets.adaptive import AdaptiveTopK
from topklib.sets.base import SetPredictor, need
from topklib.sets.baselines import APS, RAPS, FixedTopK, Threshold
from topklib.sets.evaluation import SetEvaluation, evaluate_sets
from topklib.sets.names import Names
from topklib.sets.nested import Rows
from topklib.sets.selector import CardinalitySelector


@dataclass(frozen=True)
class Comparison:
    """The result of `compare_sets`.

    `table` has a line for each method: its test coverage and mean size as calibrated, its
    `matched_size` when its threshold is moved to give exactly `matched_coverage` on the test rows,
    and that size as a `ratio` to the softmax threshold's. Columns that end in `_low` and `_high`
    are 95% intervals. `frontier` has the matched size at many coverages.

    `model` and `evaluation` are those of `AdaptiveTopK`. `recommended` is the simplest predictor
    that meets the need, fitted. Its name is "top label", "top-k" with the number, or a line of
    `table`. `recommendation` has two paragraphs: what it delivers, and the matched sizes.
    `warnings` are those of the `notes` that put the result in doubt.
    """

    model: AdaptiveTopK
    evaluation: SetEvaluation
    test_rows: np.ndarray
    matched_coverage: float
    table: pd.DataFrame
    frontier: pd.DataFrame
    recommendation: str
    notes: list[str]
    recommended: SetPredictor
    recommended_name: str
    recommended_evaluation: SetEvaluation
    warnings: list[str]


@_loop.torch_defaults()
def compare_sets(
    scores: Array,
    labels: Array,
    features: Array = None,
    *,
    coverage: float | None = None,
    mean_size: float | None = None,
    probabilities: bool | None = None,
    classes: Array = None,
    groups: Array = None,
    test_rows: Array = None,
    seed: int = 0,
    device: str = "auto",
    progress: bool = True,
    selector: bool | CardinalitySelector = False,
    per_class: bool = False,
) -> Comparison:
    """Fit every method on the same rows, and test it on the others.

    `test_rows` are row numbers; by default a random 30% of the rows, and at most about 10,000.
    Rows with the same entry in `groups`, or else exact repeats, stay on one side of every split.

    `selector=True` adds the paper's selector, calibrated to the same need. To choose its K, price
    or loss, pass a `CardinalitySelector`: a copy of it is fitted, with the settings of this call.

    `per_class=True` adds, and recommends, a threshold that gives each class the `coverage`.
    """
    if not isinstance(selector, bool | np.bool_ | CardinalitySelector):
        raise TypeError(f"selector must be True, False or a CardinalitySelector, not {selector!r}")
    coverage, mean_size = need(coverage, mean_size)
    rows = Rows.checked(scores, probabilities, features, labels, classes)
    guessing = screening.against_chance(rows)
    rows, names = screening.screened(rows, groups), Names.of(scores, labels, features, classes)
    others, chosen = rows.split(test_rows, 0.3, seed)
    copies = screening.shared_groups(rows, others, chosen, given=groups is not None)
    fit, test = rows.take(others), rows.take(chosen)

    common: dict[str, Any] = {"probabilities": probabilities, "seed": seed}
    asked: dict[str, Any] = common | {"coverage": coverage, "mean_size": mean_size}
    training: dict[str, Any] = asked | {"device": device, "progress": progress}
    model = AdaptiveTopK(**training)
    models: dict[str, SetPredictor] = {
        OURS: model,
        REFERENCE: Threshold(**asked),
        "threshold with temperature": Threshold(**asked, scale_temperature=True),
        "APS": APS(**asked),
        "RAPS": RAPS(**asked),
        FIXED: FixedTopK(**asked),
    }
    if selector:
        paper = selector if isinstance(selector, CardinalitySelector) else CardinalitySelector()
        models["CardinalitySelector"] = clone(paper).set_params(**training)
    if per_class:
        models = {EACH: Threshold(**asked, per_class=True)} | models

    def tested(each: SetPredictor) -> SetEvaluation:
        sets, y = each._fit_checked(fit, names)._sets(test), names.classes[test.labels]
        return evaluate_sets(sets, y, classes=names.classes, groups=test.groups)

    results = {name: tested(each) for name, each in models.items()}
    ranks = test.ranks()
    top1, matched = float(np.mean(ranks == 1)), coverage or results[OURS].coverage
    grid = _traces.coverage_grid(top1, matched, len(chosen))
    traces = {name: _traces.trace(models[name], test, grid) for name in models if name != EACH}
    if model.source_ == "features":
        traces[OWN] = _own_trace(model, test, grid)
    sizes = _traces.matched_sizes(traces, test, matched, seed)

    name = EACH if per_class else _advice.shortest_method(sizes, results)
    best, result = models[name], results[name]
    warnings = guessing + best._warnings()
    k = None if per_class else _advice.whole_k(models[FIXED], ranks, sizes[name][0], result)
    if k is None:
        advice = _advice.instruction(name, best, rows, results[REFERENCE])
    else:
        name = "top label" if k == 1 else f"top-{k}"
        best = FixedTopK(mean_size=k, **common)
        result, advice = tested(best), _advice.keep_k(k, len(names.classes), coverage)
    if guessing:
        advice = "But the scores are no better than chance: check the input before using any sets."
    lead = [_advice.delivered(coverage, mean_size, result), advice]
    headline = " ".join([*lead, _advice.worst_class(result, coverage, per_class)]).strip()

    if coverage and result.coverage_interval[1] < coverage:
        warnings.append(
            "The test coverage is below the target. The guarantee is an average over calibration "
            "samples, and needs test rows like the others."
        )
    remarks = _excess(result, top1, coverage) + copies + _feature_notes(model, fit)
    frontier = pd.DataFrame({name: trace.size_at(grid) for name, trace in traces.items()}, grid)
    return Comparison(
        model=model,
        evaluation=results[OURS],
        test_rows=chosen,
        matched_coverage=matched,
        table=_table(results, sizes),
        frontier=frontier.rename_axis("coverage"),
        recommendation=f"{headline}\n\n{_advice.comparison(sizes, name, matched)}",
        notes=warnings + remarks,
        recommended=best,
        recommended_name=name,
        recommended_evaluation=result,
        warnings=warnings,
    )


def _own_trace(model: AdaptiveTopK, test: Rows, grid: np.ndarray) -> _traces.Trace:
    """A threshold on the second model's probabilities, in their own order."""
    own = Rows(model.predict_proba(test.scores, test.features), True, labels=test.labels)
    names = Names(model.classes_, None, None, False)
    return _traces.trace(Threshold(seed=model.seed)._fit_checked(own, names), own, grid)


def _table(results: dict[str, SetEvaluation], sizes: dict[str, np.ndarray]) -> pd.DataFrame:
    """The second model's own threshold is not calibrated, and that for each class not matched."""
    lines: dict[str, dict[str, float]] = {name: {} for name in [*sizes, *results]}
    for name, result in results.items():
        lines[name] |= _with_interval("coverage", result.coverage, *result.coverage_interval)
        lines[name] |= _with_interval("mean_size", result.mean_size, *result.size_interval)
    for name, matched in sizes.items():
        lines[name]["matched_size"] = matched[0]
        lines[name] |= _with_interval("ratio", *_traces.ratio(matched, sizes[REFERENCE]))
    return pd.DataFrame(list(lines.values()), pd.Index(list(lines), name="method"))


def _with_interval(name: str, value: float, low: float, high: float) -> dict[str, float]:
    return {name: value, f"{name}_low": low, f"{name}_high": high}


def _excess(result: SetEvaluation, top1: float, coverage: float | None) -> list[str]:
    """Why the recommended sets cover more than was asked for."""
    if coverage is not None and top1 >= coverage:
        return [f"The top label alone covers {top1:.1%}, and sets are never empty."]
    if coverage is None or result.coverage_interval[0] <= coverage:
        return []
    return [
        "The test coverage is above the target. A guarantee errs on that side where calibration "
        "rows are few, where ties give many rows the same set, or where k is rounded up."
    ]


def _feature_notes(model: AdaptiveTopK, fit: Rows) -> list[str]:
    if fit.features is None or model.source_ == "features":
        return []
    cause = "did not help on held-out rows" if model.validation_ else "need more rows to help"
    return [f"The features {cause}, so AdaptiveTopK uses the scores alone."]
