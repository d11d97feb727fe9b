"""Decide which of a table's columns hold the scores of classes.

The evidence, strongest first: labels that name a column, a prefix or suffix that the columns share,
rows that sum to 1, a column's name and values, and how well the labels fit the scores.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from topklib.data import _names

ID_NAME = re.compile(r"|unnamed \d+|(.* )?(id|index|idx)|row|no|nr|file|filename|path|name")
_CODE_NAME = re.compile(
    r"(.* )?(pred(icted|iction)?|fold|split|correct|label|class|target|true|truth|actual|gt|y)"
)
"""Names of columns that hold no scores if their numbers are whole."""
_MEASURE_NAME = re.compile(
    r"id|index|(.* )?(loss|nll|entropy|margin|weight|confidence|conf|uncertainty)"
    r"|(max|top ?1?) (p|prob|proba|probability|logit|score)|(p|prob|proba|logit|score) max"
)
"""Names of columns that hold no scores if nothing else says that they do."""
_ROWS = 2000
"""The number of rows that values are judged on."""


@dataclass
class _Columns:
    names: Sequence[str]
    values: np.ndarray
    """Evenly spaced rows, with NaN where a cell is no number."""
    whole: np.ndarray
    certain: set[int]
    """Columns that are classes whatever else is found."""
    least: int
    """The number of classes that the labels need."""

    def allow(self, kept: list[int]) -> bool:
        return len(kept) >= self.least and self.certain <= set(kept)


def _affix_family(columns: _Columns, pool: list[int]) -> list[int] | None:
    """The largest group with one first word, one last word, or one text around a number."""
    groups = defaultdict(list)
    for j in pool:
        name = columns.names[j]
        for pattern in (r"()(\D*)\d+(\D*)", r"([^\W_]+[\W_]+).+()()", r"()().+?([\W_]+[^\W_]+)"):
            if match := re.fullmatch(pattern, name):
                groups[match.groups()].append(j)
    runs = [
        group
        for (word, _, _), group in groups.items()
        if columns.allow(group) and pool.index(group[-1]) - pool.index(group[0]) < len(group)
    ]
    runs.sort(key=len, reverse=True)
    if apart := [run for run in runs if not set(run) & set(runs[0]) and len(run) == len(runs[0])]:
        one, other = (columns.names[run[0]] for run in (runs[0], apart[0]))
        raise ValueError(
            f"the scores could be the columns from {one!r} or those from {other!r}: choose with "
            "--score-columns"
        )
    return (
        runs[0] if runs and (2 * len(runs[0]) >= len(pool) or _numbered(columns, runs[0])) else None
    )


def _numbered(columns: _Columns, group: list[int]) -> bool:
    return _names.numbers_in([columns.names[j] for j in group]) is not None


def _summing_to_one(columns: _Columns, pool: list[int]) -> list[int] | None:
    """The columns that are probabilities, percentages or log-probabilities, if some are.

    A few columns at either end are tried without, and so is each single column.
    """
    given, n = columns.values[:, pool], len(pool)
    tolerance = 0.01 if len(given) >= 10 else 1e-5  # a few rows can come close by chance
    for shares in (given, given / 100, np.exp(given.clip(max=1))):
        shares = np.nan_to_num(shares, nan=2).clip(-2, 2)
        shares[shares < 0] = 2
        totals = np.pad(shares.cumsum(1), ((0, 0), (1, 0)))
        errors = {
            (*range(start), *range(end, n)): np.abs(totals[:, end] - totals[:, start] - 1).mean()
            for start in range(min(n, 9))
            for end in range(max(start + 2, n - 8), n + 1)
        }
        errors |= {(i,): e for i, e in enumerate(np.abs(totals[:, -1:] - shares - 1).mean(0))}
        errors = {
            out: error
            for out, error in errors.items()
            if error < tolerance
            and n - len(out) >= columns.least
            and not columns.certain & {pool[i] for i in out}
        }
        if errors:
            close = 2 * min(errors.values()) + 1e-6
            out = min((out for out, error in errors.items() if error <= close), key=len)
            return [j for i, j in enumerate(pool) if i not in out]
    return None


def _without_bookkeeping(columns: _Columns, pool: list[int]) -> list[int]:
    """Leave out ids, counts, codes and measurements, as far as the labels allow."""
    fractions = (~columns.whole[pool]).sum() >= 2

    def is_code(j: int) -> bool:
        name, values = _names.key(columns.names[j]), columns.values[:, j]
        steps = np.unique(np.diff(values))
        counts = values.max() > 1 and values.min() >= 0
        counts &= fractions or (len(steps) == 1 and steps[0] > 0 and len(values) > 2)
        return columns.whole[j] and bool(counts or _CODE_NAME.fullmatch(name))

    def is_measure(j: int) -> bool:
        named = _MEASURE_NAME.fullmatch(_names.key(columns.names[j]))
        return bool(named) and not (columns.values[:, j] < 0).any()

    kept = [j for j in pool if j in columns.certain or not is_code(j)]
    kept = kept if columns.allow(kept) else pool
    inner = [j for j in kept if j in columns.certain or not is_measure(j)]
    between = [j for j in kept if inner and inner[0] <= j <= inner[-1]]
    return between if columns.allow(between) else kept


def _is_unlike(columns: _Columns, j: int, classes: list[int]) -> bool:
    """Whether a column that is never the label behaves as no such class would."""
    own, others = columns.values[:, j], columns.values[:, classes]
    if len(own) < 30:
        return False
    only_positive = own.min() >= 0 and (others < 0).mean(0).min() > 0.1 and own.max() > 0
    return bool(only_positive or (own >= others.max(1)).mean() > 0.9)


def _best_start(columns: _Columns, pool: list[int], labels: np.ndarray) -> int:
    """How many columns stand before the class 0, by how well the labels fit the scores."""
    n, best = columns.least, 0
    hits = [
        _names.is_top(columns.values[:, pool[start : start + n]], labels)
        for start in range(min(len(pool) - n, 8) + 1)
    ]
    for start, each in enumerate(hits):
        best = start if _names.clearly_more(each, hits[best]) else best
    return best


def score_columns(
    names: Sequence[str], values: np.ndarray, labels: np.ndarray | None, least: int = 2
) -> tuple[list[int], list[int]]:
    """The columns that hold scores, and those of them for which no evidence speaks."""
    wanted = [] if labels is None else np.unique(labels).tolist()
    family, positions = _names.only_family(wanted, names), _names.positions(wanted, len(names))
    by_name = bool(family.found) and (len(family.found) == len(wanted) or not positions)
    counted = not by_name and bool(wanted) and len(positions) == len(wanted)
    step = -(-len(values) // _ROWS)
    missing = np.isnan(values)
    columns = _Columns(
        names,
        values[::step],
        ((values == values.round()) | missing).all(0),
        set(family.found.values()) if by_name else set(),
        max(least, max(positions.values()) + 1 if counted else 0),
    )
    usable = [
        j
        for j, name in enumerate(names)
        if j in columns.certain
        or not (
            missing[:, j].mean() > 0.5 or columns.whole[j] and ID_NAME.fullmatch(_names.key(name))
        )
    ]
    if by_name:
        numbered = [
            j for j, stem in family.stems.items() if _names.plain(stem).lstrip("-").isdecimal()
        ]
        if columns.allow(numbered):
            related, columns.certain = numbered, set(numbered)
        else:
            related = list(family.stems) if family.prefix or family.suffix else []
    else:
        related = _affix_family(columns, usable) or []
        if related and counted and labels is not None:  # classes can share a word by chance
            found = np.array([positions[label] for label in labels[::step]])
            fits = [_names.is_top(columns.values[:, each], found) for each in (usable, related)]
            related = [] if _names.clearly_more(*fits) else related
    pool = related or usable
    if len(pool) < 2:
        return pool, []
    lean = _without_bookkeeping(columns, pool)
    for each in (pool, lean, usable):
        if len(each) > 1 and (summing := _summing_to_one(columns, each)):
            return summing, []
    if counted and labels is not None and len(lean) >= columns.least:
        found = np.array([positions[label] for label in labels[::step]])
        start = _best_start(columns, lean, found)
        lean, sure = lean[start:], lean[start : start + columns.least]
        doubtful = lean[: len(lean) - len(sure)] if not start and len(found) < 30 else []
    else:
        sure, doubtful = sorted(columns.certain), []
    kept = [
        j
        for j in lean
        if not sure
        or sure[0] <= j <= sure[-1]
        or j in columns.certain
        or not _is_unlike(columns, j, sure)
    ]
    if related or not sure:
        return kept, []
    doubtful += sorted(
        set(kept) - set(sure) - set(doubtful), key=lambda j: (sure[0] < j < sure[-1], j)
    )
    return kept, doubtful
