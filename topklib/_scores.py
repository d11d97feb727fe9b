"""What scores mean: whether they are probabilities, and which column is which class."""

import math
import os
import re
import unicodedata
from collections.abc import Sequence

from torch import Tensor

from topklib import _checks as check
from topklib._checks import Array

_SAMPLE = 200


def are_probabilities(scores: Array, stated: bool | None = None) -> bool:
    """Whether (N, n) scores are probabilities, or else logits. Their values are checked as such.

    Unless the caller has `stated` it, they are probabilities if no entry is negative and each row
    sums to 1, within 1%. They are refused if most rows only come near that, or are percentages.
    """
    s = check.score_matrix(scores).detach()
    if stated is None:
        stated = check.has_values(s) and _sum_to_one(s)
    if stated:
        check.require_probabilities(s)
    else:
        check.require_logits(s)
    return bool(stated)


def _sum_to_one(s: Tensor) -> bool:
    sample = s[:: math.ceil(len(s) / _SAMPLE)]
    totals = sample.sum(1).where(sample.amin(1) > -0.01, math.nan)
    if ((totals - 100).abs() <= 2).float().mean() > 0.5:
        raise ValueError(
            "the rows of scores sum to 100, as percentages do: divide them by 100, or say that "
            "they are logits with probabilities=False (--logits)"
        )
    if ((totals > 0) & (totals < 1.1)).float().mean() <= 0.5:
        return False
    check.reject_nan(s)
    row = check.first((s.amin(1) < 0) | ((s.sum(1) - 1).abs() > 0.01))
    if row is not None:
        raise ValueError(
            f"the scores look like probabilities, but row {row} sums to {float(s[row].sum()):.4g} "
            f"and its least entry is {float(s[row].min()):.4g}: say what they are, with "
            "probabilities=True (--probabilities) or probabilities=False (--logits)"
        )
    return True


def listed(names: Sequence[object]) -> str:
    """The first few names, for a message."""
    more = f" and {len(names) - 6} more" if len(names) > 6 else ""
    return ", ".join(repr(str(name)) for name in names[:6]) + more


def stems(names: Sequence[str]) -> list[str]:
    """The names without the prefix and the suffix that all share. No word or number is cut.

    >>> stems(["p_cat (%)", "p_cow (%)"]), stems(["class10", "class11"])
    (['cat', 'cow'], ['10', '11'])
    """
    shared = os.path.commonprefix(list(names))
    prefix = re.sub(r"[^\W_]*$", "", shared)
    if all(name[len(shared) :][:1].isdigit() for name in names):
        prefix = re.sub(r"\d*$", "", shared)
    endings = [name[len(prefix) :][::-1] for name in names]
    suffix = re.sub(r"^[^\W_]*", "", os.path.commonprefix(endings)[::-1])
    return [name[len(prefix) : len(name) - len(suffix)] for name in names]


def _loosely(name: str) -> str:
    """A name without letter case and leading zeros, and with each accent spelled one way."""
    folded = unicodedata.normalize("NFC", name).strip().casefold()
    return re.sub(r"(?<![\d.])0+(?=\d)", "", folded)


def _readings(columns: list[str], classes: list[str]) -> list[list[int]]:
    """Each class's column or -1, under each prefix and suffix that find one of the first two."""
    affixes = {("", ""): None}
    for name in filter(None, classes[:2]):
        whole_name = re.compile(rf"(?<!\d){re.escape(name)}(?!\d)")
        for column in columns:
            for found in whole_name.finditer(column):
                affixes[column[: found.start()], column[found.end() :]] = None
    place = {name: j for j, name in enumerate(columns)}
    return [[place.get(before + name + after, -1) for name in classes] for before, after in affixes]


def match_columns(columns: Sequence[object], classes: Sequence[object]) -> list[int] | None:
    """The number of the column that names each class. Other columns are the caller's to judge.

    A column names a class in full, or between a prefix and a suffix that are the same for all
    classes. Letter case and leading zeros count only where two names differ in nothing else.
    The result is None if the classes merely count from 0 and the names say nothing of their order.

    >>> match_columns(["id", "logit_owl", "logit_Cat"], ["cat", "owl"])
    [2, 1]
    """
    given, wanted = [str(name) for name in columns], [str(name) for name in classes]
    names, sought = [_loosely(name) for name in given], [_loosely(name) for name in wanted]
    if len(set(names)) < len(set(given)) or len(set(sought)) < len(set(wanted)):
        names, sought = given, wanted
    readings = _readings(names, sought)
    if all(-1 in reading for reading in readings):
        readings += _readings(names, stems(sought))
    complete = [reading for reading in readings if -1 not in reading]
    if complete:
        return _only_reading(complete, given, wanted)
    best = min(readings, key=lambda reading: reading.count(-1))
    if wanted == [str(j) for j in range(len(wanted))] and _are_positions(names, best):
        return None
    missing = [name for name, j in zip(wanted, best, strict=True) if j < 0]
    raise ValueError(
        f"there is no score column for the class {listed(missing)}; the columns are {listed(given)}"
    )


def _are_positions(columns: list[str], found: list[int]) -> bool:
    """Whether the columns count from 1 in order, or hold at most one of the numbers from 0."""
    for reading in _readings(columns, [str(j + 1) for j in range(len(found))]):
        if -1 not in reading:
            return reading == sorted(reading)
    return len(found) - found.count(-1) < 2


def _only_reading(readings: list[list[int]], columns: list[str], classes: list[str]) -> list[int]:
    """The one way to find all classes. Columns with just the classes' names come first."""
    chosen = readings[0]
    names = [columns[j] for j in chosen]
    rivals = [columns[other[0]] for other in readings if other != chosen and names != classes]
    if rivals:
        raise ValueError(
            f"both {names[0]!r} and {rivals[0]!r} could be the score of the class {classes[0]!r}: "
            "keep one set of columns, or choose it with --score-columns"
        )
    if twice := [name for name in names if columns.count(name) > 1]:
        raise ValueError(f"two columns are called {twice[0]!r}")
    return chosen
