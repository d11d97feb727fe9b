"""What is looked at before a fit: repeated rows, and scores that are probably misread.

The checks read a bounded sample, so that they cost little beside the fit.
"""

import inspect
import itertools
import math
import traceback
import warnings

import numpy as np

from topklib import _checks as check
from topklib._checks import Array
from topklib.sets import _repeats
from topklib.sets.nested import Rows

_FEWEST_TO_JUDGE = 30
_MOST_TO_SEARCH = 10_000
_NATURAL_SHARE = 0.25
"""Up to 15% of the rows of Letter and of CIFAR-100 have a near-copy."""


def screened(rows: Rows, groups: Array, thorough: bool = True) -> Rows:
    """`rows` with their groups, given or found, after a warning for each thing that looks wrong.

    Near-copies hardly move the quantile of a large sample if nothing is trained on features or
    tested. So there they are searched for only if `thorough`.
    """
    warn_of_misreading(rows)
    if groups is not None:
        return rows._replace(groups=_repeats.group_numbers(groups, len(rows.scores)))
    rows = rows._replace(groups=_repeats.exact_repeats(rows))
    if thorough or len(rows.scores) <= _MOST_TO_SEARCH:
        share = _repeats.near_copy_share(rows)
        if share > _NATURAL_SHARE:
            warn(
                f"About {share:.0%} of the rows look repeated: each has a near-copy. If they come "
                "from one subject or source, coverage on new ones can be far lower than it seems "
                "here. Name each row's subject with groups= or --group-column."
            )
    return rows


def shared_groups(rows: Rows, fit: np.ndarray, test: np.ndarray, given: bool) -> list[str]:
    """Say that copies were found. Test rows may not cut a given group, nor many of those found."""
    if rows.groups is None:
        return []
    shared = test[np.isin(rows.groups[test], rows.groups[fit])]
    if given:
        if len(shared):
            raise ValueError(
                f"test_rows cut a group: row {shared[0]} is among them, and others of its group "
                "are not"
            )
        return []
    copies = len(rows.groups) - rows.units
    notes = [f"{copies} rows are exact copies of others. A row and its copies count as one."]
    count = f"{len(shared)} of the {len(test)} test rows"
    if len(shared) > 0.15 * len(test):
        warn(
            f"{count} are repeated among the other rows, so the test flatters every method that "
            "learns. Keep the copies of a row on one side of test_rows."
        )
    elif len(shared):
        notes.append(f"{count} also occur among the other rows.")
    return notes


def warn_of_misreading(rows: Rows) -> None:
    """Warn of probabilities that are read as logits, and of scores that know nothing."""
    if not rows.probabilities:
        warn_of_probabilities(rows.scores)
    total, n = rows.scores.shape
    count = min(total, max(500, check.CHUNK // n))
    if count < _FEWEST_TO_JUDGE:
        return
    sample = np.random.default_rng(0).choice(total, count, replace=False)
    scores, labels = rows.scores[sample], rows.labels[sample]
    top = scores.argmax(1)
    accuracy = np.mean(top == labels)
    chance = np.bincount(top, minlength=n) @ np.bincount(labels, minlength=n) / count**2
    if accuracy > chance + 3 * math.sqrt(chance * (1 - chance) / count):
        return
    # Where one class always comes first, a label may still score higher in its own row.
    logs = Rows(scores, rows.probabilities, None, labels).log_probabilities()
    own, others = (logs[np.roll(np.arange(count), shift), labels] for shift in (0, 1))
    differ = labels != np.roll(labels, 1)
    if differ.any() and np.mean(np.sign(own - others)[differ]) < 0.25:
        warn(
            f"The scores are no better than chance: the top label is right for {accuracy:.1%} of "
            f"the rows, and guessing gets {chance:.1%}. Are the labels off by one, are the rows or "
            "the columns in another order, or are the scores distances, where lower is better?"
        )


def sum_to_one(scores: Array) -> bool:
    """Whether the rows look like probabilities."""
    sample = check.to_numpy(scores[:: math.ceil(len(scores) / 200)])
    return bool(sample.min() >= 0 and np.mean(np.abs(sample.sum(1) - 1) < 0.05) > 0.9)


def warn_of_probabilities(logits: Array) -> None:
    """Warn if rows that are taken for logits look like probabilities."""
    if sum_to_one(logits):
        warn("The rows look like probabilities, but are read as logits: pass probabilities=True.")


def warn(message: str) -> None:
    """A warning that names the caller's line, however deep in the package it arises."""
    frames = traceback.walk_stack(inspect.currentframe())
    modules = (frame.f_globals.get("__name__", "") for frame, _ in frames)
    inside = itertools.takewhile(lambda name: name.startswith(("topklib.", "contextlib")), modules)
    warnings.warn(message, stacklevel=1 + len(list(inside)))
