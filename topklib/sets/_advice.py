"""Which predictor `compare_sets` recommends, and in what words."""

import math

import numpy as np

from topklib.sets._traces import OURS, OWN, REFERENCE, ratio
from topklib.sets.base import SetPredictor
from topklib.sets.baselines import FixedTopK
from topklib.sets.evaluation import SetEvaluation
from topklib.sets.nested import NUDGE, SLACK, Rows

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


def k_for_coverage(fixed: SetPredictor, matched_size: float, delivered_size: float) -> int | None:
    """The least whole k that holds the calibrated `FixedTopK` sets, if it is no real loss."""
    k = int(np.clip(np.floor(fixed.threshold_ + SLACK) + 1, 1, fixed.n_classes_))
    return k if k <= max(matched_size / _WORTH_IT, delivered_size) else None


def k_for_size(ranks: np.ndarray, mean_size: float, delivered_coverage: float) -> int | None:
    """The least whole k within `mean_size` that misses about as seldom, if there is one."""
    for k in range(1, math.floor(mean_size) + 1):
        if _WORTH_IT * np.mean(ranks > k) <= 1 - delivered_coverage + 1e-12:
            return k
    return None


def name_of(k: int) -> str:
    """The name of the predictor that always gives k labels."""
    return "top label" if k == 1 else f"top-{k}"


def delivered(coverage: float | None, mean_size: float | None, result: SetEvaluation) -> str:
    """The need, and what the recommended predictor does on the test rows."""
    asked = f"{100 * coverage:g}% coverage" if coverage else f"a mean size of {mean_size:g}"
    low, high = result.coverage_interval
    return (
        f"You asked for {asked}. On the test rows the recommended sets cover "
        f"{result.coverage:.1%} ({low:.1%} to {high:.1%}) with {result.mean_size:.2f} labels on "
        "average."
    )


def instruction(name: str, model: SetPredictor, test: Rows, result: SetEvaluation) -> str:
    """What to do."""
    if result.mean_size == model.n_classes_:
        return "Nothing short of all labels can be shown to meet the need on these rows."
    if name == name_of(1):
        return "The top label alone is enough."
    if name.startswith("top-"):
        return f"A fixed k is enough: keep the {result.mean_size:.0f} best labels."
    if name != REFERENCE:
        mixing = ", mixing two neighbouring k" * isinstance(model, FixedTopK)
        return f"Use {name}{mixing}: its sets are clearly shorter than a plain threshold's."
    cut, caveat = _stated_cut(max(model.threshold_, 0), test, result.mean_size)
    return (
        "One softmax threshold is enough: keep the top label, and every label whose probability "
        f"is at least {cut:g}.{caveat}"
    )


def _stated_cut(level: float, test: Rows, mean_size: float) -> tuple[float, str]:
    """The probability e^−level with enough digits to give sets of `mean_size`, or why none do."""
    exact = math.exp(-level) if level < 184 else 0.0  # below 1e-80 it stands for no probability
    cuts = [float(f"{exact:.{digits}g}") for digits in range(3, 7)]
    for cut in cuts if exact else []:
        above = ((np.exp(part.log_probabilities()) >= cut).sum(1) for part in test.chunks())
        kept = sum(count.clip(min=1).sum() for count in above)
        if abs(kept / len(test.labels) / mean_size - 1) <= 0.01:
            return cut, ""
    logs = (part.log_probabilities() for part in test.chunks())
    near = np.concatenate([x[np.abs(x + level) < NUDGE * (x.shape[1] + 1)] for x in logs])
    if 0 < len(np.unique(near)) <= len(near) / 2:
        cut, how = cuts[0], "are tied at"
    else:
        cut, how = cuts[-1], "are very close to"
    return cut, f" Many labels {how} that value, and the predictor keeps only some of them."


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
