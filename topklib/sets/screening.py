"""What is looked at before a fit: repeated rows, and scores that point the wrong way.

The checks read a bounded sample, so that they cost little beside the fit.
"""

import numpy as np

from topklib import _checks as check
from topklib._checks import Array
from topklib.sets import _repeats
from topklib.sets.nested import Rows

_FEWEST_TO_JUDGE = 30
_NATURAL_SHARE = 0.25
"""Up to 15% of the rows of Letter and of CIFAR-100 have a near-copy."""

_NAME_GROUPS = (
    "Name each row's subject or source with groups= (--group-column). If all rows are independent, "
    "give each a group of its own: groups=range(len(labels)), or a column of ids"
)


def screened(rows: Rows, groups: Array, near_copies: bool = True) -> Rows:
    """`rows` with their groups, given or found. Without `groups`, `near_copies` are refused."""
    if groups is not None:
        return rows._replace(groups=_repeats.group_numbers(groups, len(rows.scores)))
    rows = rows._replace(groups=_repeats.exact_repeats(rows))
    share = _repeats.near_copy_share(rows) if near_copies else 0
    if share > _NATURAL_SHARE:
        raise ValueError(
            f"about {share:.0%} of the rows look repeated: each has a near-copy. Coverage on new "
            f"subjects could then be far lower than on these rows. {_NAME_GROUPS}"
        )
    return rows


def shared_groups(rows: Rows, fit: np.ndarray, test: np.ndarray, given: bool) -> list[str]:
    """Say that copies were found. Test rows may not cut a given group, nor many of those found."""
    if rows.groups is None:
        return []
    shared = test[np.isin(rows.groups[test], rows.groups[fit])]
    if given and len(shared):
        raise ValueError(f"test_rows cut a group: row {shared[0]} is among them, but not its group")
    repeated = f"{len(shared)} of the {len(test)} test rows are repeated among the other rows"
    if len(shared) > 0.15 * len(test):
        raise ValueError(f"{repeated}: keep copies on one side of test_rows. {_NAME_GROUPS}")
    copies = len(rows.groups) - rows.units
    note = f"{copies} rows are exact copies of others. A row and its copies count as one."
    if len(shared):
        note += f" {repeated}."
    return [] if given else [note]


def against_chance(rows: Rows) -> list[str]:
    """Refuse scores that are worse than chance, and return a warning if they are no better.

    Each label's probability in its own row is set against that in a row of another label. Unlike
    accuracy, this sees skill also where one class always comes first.
    """
    total, n = rows.scores.shape
    count = min(total, max(500, check.CHUNK // n))
    chosen = np.random.default_rng(0).choice(total, count, replace=False)
    sample = Rows(rows.scores[chosen], rows.probabilities, labels=rows.labels[chosen])
    shifted, totals = sample._replace(labels=np.roll(sample.labels, 1)), sample.log_totals()
    own, other = np.roll(sample.label_logs(totals), 1), shifted.label_logs(totals)
    signs = ((own > other).astype(int) - (own < other))[sample.labels != shifted.labels]
    if len(signs) < _FEWEST_TO_JUDGE:
        return []
    lead, error = signs.mean(), len(signs) ** -0.5
    if lead < -max(4 * error, 0.1):
        raise ValueError(
            "the scores are worse than chance: a class scores lower where it is the label than "
            "where it is not. If they are distances or losses, negate them; or else check that "
            "the labels count the columns from 0, in their order"
        )
    useless = (
        "The scores are no better than chance, so the sets are long. Are the labels off by one, or "
        "the rows or the columns in another order?"
    )
    return [useless] if lead < min(3 * error, 0.25) else []
