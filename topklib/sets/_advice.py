"""Which predictor `compare_sets` recommends, and in what words."""

import math

import numpy as np

from topklib.sets._traces import EACH, FIXED, OURS, OWN, REFERENCE, ratio
from topklib.sets.base import SetPredictor
from topklib.sets.evaluation import SetEvaluation
from topklib.sets.nested import SLACK, Rows

_WORTH_IT = 0.98
"""A less simple method must need less than this share of the labels."""


def shortest_method(sizes: dict[str, np.ndarray], results: dict[str, SetEvaluation]) -> str:
    """The threshold, unless another baseline or, after that, `AdaptiveTopK` is clearly shorter."""
    rival = min((name for name in sizes if name not in (OURS, OWN)), key=lambda n: sizes[n][0])
    choice = REFERENCE
    for name in (rival, OURS):
        share, _, high = ratio(sizes[name], sizes[choice])
        # A few hundred test rows can leave the interval open around sets a third as long.
        far_shorter = results[name].mean_size < 0.75 * results[choice].mean_size
        if share < _WORTH_IT and (high < 1 or far_shorter):
            choice = name
    return choice


def whole_k(fixed: SetPredictor, ranks: np.ndarray, size: float, best: SetEvaluation) -> int | None:
    """The least k that does about as well as the `best` method, whose matched size is `size`."""
    if fixed.mean_size is None:
        k = int(np.clip(np.floor(fixed.threshold_ + SLACK) + 1, 1, fixed.n_classes_))
        return k if k <= max(size / _WORTH_IT, best.mean_size) else None
    for k in range(1, math.floor(fixed.mean_size) + 1):
        if _WORTH_IT * np.mean(ranks > k) <= 1 - best.coverage + 1e-12:
            return k
    return None


def delivered(coverage: float | None, mean_size: float | None, result: SetEvaluation) -> str:
    """The need, and what the recommended predictor does on the test rows."""
    asked = f"{100 * coverage:g}% coverage" if coverage else f"a mean size of {mean_size:g}"
    low, high = result.coverage_interval
    return (
        f"You asked for {asked}. On the test rows the recommended sets cover "
        f"{result.coverage:.1%} ({low:.1%} to {high:.1%}) with {result.mean_size:.2f} labels on "
        "average."
    )


def keep_k(k: int, n: int, coverage: float | None) -> str:
    """What to do if one k serves all rows. Only a coverage is a need that can be enough."""
    labels = "the top label" if k == 1 else f"the {k} best labels"
    if coverage is None:
        return f"Keep {labels}: within that size, no method covers clearly more."
    if k == n:
        return "Nothing short of all labels can be shown to meet the need on these rows."
    return "The top label alone is enough." if k == 1 else f"A fixed k is enough: keep {labels}."


def instruction(name: str, model: SetPredictor, rows: Rows, plain: SetEvaluation) -> str:
    """What to do with a fitted method. `plain` is what one threshold delivers."""
    if name == EACH:
        return (
            "Each class has a threshold of its own, and so the guarantee. One threshold for all "
            f"needs {plain.mean_size:.2f} labels, but covers its worst class "
            f"{plain.by_class.coverage.min():.1%} of the time."
        )
    if name != REFERENCE:
        title = f"{name}, mixing two neighbouring k" if name == FIXED else name
        return f"Use {title}: its sets are clearly shorter than a plain threshold's."
    verdict = "Use one softmax threshold" if model.mean_size else "One softmax threshold is enough"
    cut = _stated_cut(model, rows)
    if cut is None:
        return (
            f"{verdict}, and apply it with the saved predictor. No cut by hand gives its sets, "
            "since it keeps only some of the labels that are tied, or nearly so, at its threshold."
        )
    return f"{verdict}: keep the top label, and every label whose probability is at least {cut}."


def _stated_cut(model: SetPredictor, rows: Rows) -> float | None:
    """A probability of few digits that gives each row the model's set, if there is one."""
    least_kept, most_left = 1.0, 0.0
    for part in rows.chunks():
        scores = part.wide(ordered=True)
        p = (scores if part.probabilities else scores.softmax(1)).numpy()[:, 1:]
        kept = np.arange(1, model.n_classes_) < model._sizes(part)[:, None]
        least_kept = p.min(initial=least_kept, where=kept)
        most_left = p.max(initial=most_left, where=~kept)
    # The margins leave room for a softmax in float32, and for votes that are stored in it.
    low, high = most_left * (1 + 1e-6), least_kept * (1 - 1e-6)
    near = min(max(math.exp(-max(model.threshold_, 0)), low), high)
    for digits in range(3, 9):
        for aim in (near, (low + high) / 2):
            cut = float(f"{aim:.{digits}g}")
            if low < cut <= high:
                return cut
    return None


def worst_class(result: SetEvaluation, coverage: float | None, per_class: bool) -> str:
    """The least covered of the classes whose whole interval is below the need, or nothing."""
    below = result.by_class[result.by_class.high < (coverage or result.coverage)]
    if below.empty:
        return ""
    worst = next(below.nsmallest(1, "coverage").itertuples())
    share = (
        f"the class {str(worst.Index)!r} is covered only {worst.coverage:.1%} of the time "
        f"({worst.low:.1%} to {worst.high:.1%}, on {worst.rows} test rows)"
    )
    if per_class:
        return f"Still, {share}: a guarantee is an average over calibration samples."
    return f"But {share}. For a coverage of each class, use --per-class (per_class=True)."


def comparison(sizes: dict[str, np.ndarray], name: str, matched: float) -> str:
    """The matched sizes that the choice rests on."""
    share, low, high = ratio(sizes[OURS], sizes[REFERENCE])
    rival = f"{name} {sizes[name][0]:.2f}, " if name in set(sizes) - {OURS, REFERENCE} else ""
    text = (
        f"For comparison only, with each threshold moved to cover exactly {matched:.1%} of the "
        f"test rows: the softmax threshold needs {sizes[REFERENCE][0]:.2f} labels, {rival}and "
        f"AdaptiveTopK {sizes[OURS][0]:.2f}, which is {share:.2f} times the threshold's "
        f"({low:.2f} to {high:.2f})."
    )
    if OWN in sizes:
        text += (
            " Any gain comes from a second model on the features. If the sets need not follow your "
            f"ranking, that model's own threshold needs {sizes[OWN][0]:.2f} labels."
        )
    return text
