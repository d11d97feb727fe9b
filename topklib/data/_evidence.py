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
    r"(.* )?(pred(icted|iction)?|fold|split|correct|label|truth|actual|gt)|.* (class|target|true)"
)
"""Names of columns that hold no scores if their numbers are whole."""
_ALSO_CLASSES = ("class", "target", "true", "y")
"""Names of label columns that are likely enough as names of classes."""
_MEASURE_NAME = re.compile(
    r"id|index|(.* )?(loss|nll|entropy|margin|weight|confidence|conf|uncertainty)"
    r"|(max|top ?1?) (p|prob|proba|probability|logit|score)|(p|prob|proba|logit|score) max"
)
"""Names of columns that hold no scores if nothing else says that they do."""
_ROWS = 2000
"""The number of rows that values are judged on."""
_ENOUGH = 30
"""The number of rows below which a pattern in the values may be chance."""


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
    positions: np.ndarray | None = None
    """The labels of those rows, if they are column numbers."""

    def hits(self, classes: list[int]) -> np.ndarray:
        assert self.positions is not None
        return _names.is_top(self.values[:, classes], self.positions)

    def allow(self, kept: list[int]) -> bool:
        return len(kept) >= self.least and self.certain <= set(kept)


def _affix_family(columns: _Columns, pool: list[int]) -> list[int]:
    """The largest group with one first word, one last word, or one text around a number."""
    groups = defaultdict(list)
    for j in pool:
        name = columns.names[j]
        for pattern in (r"()(\D*)\d+(\D*)", r"([^\W_]+[\W_]+).+()()", r"()().+?([\W_]+[^\W_]+)"):
            if match := re.fullmatch(pattern, name):
                groups[match.groups()].append(j)

    def is_family(group: list[int]) -> bool:
        adjacent = pool.index(group[-1]) - pool.index(group[0]) < len(group)
        numbers = _names.numbers_in([columns.names[j] for j in group]) or [2]
        counting = min(numbers) <= 1 and max(numbers) - min(numbers) < len(group)
        return counting or (adjacent and 2 * len(group) >= len(pool))

    found = [group for group in groups.values() if columns.allow(group) and is_family(group)]
    largest = max(found, key=len, default=[])
    for other in (g for g in found if len(g) == len(largest) and not set(g) & set(largest)):
        raise ValueError(
            f"the scores could be the columns from {columns.names[largest[0]]!r} or those from "
            f"{columns.names[other[0]]!r}: choose with --score-columns"
        )
    if not largest or columns.positions is None:
        return largest
    # Some classes can share a word by chance.
    return [] if _names.clearly_more(columns.hits(pool), columns.hits(largest)) else largest


def _labelled_family(columns: _Columns, family: _names.Family, pool: list[int]) -> list[int]:
    """The columns that are named like those that the labels name."""
    stems = {j: _names.plain(stem) for j, stem in family.stems.items()}
    numbered = [j for j, stem in stems.items() if stem.lstrip("-").isdecimal()]
    affixed = bool(family.prefix or family.suffix)
    if columns.allow(numbered) and (affixed or 2 * len(numbered) >= len(pool)):
        columns.certain = set(numbered)
        return numbered
    return list(stems) if affixed else []


def _summing_to_one(columns: _Columns, pool: list[int]) -> list[int] | None:
    """The columns that are probabilities, percentages, log-probabilities or votes, if some are.

    A few columns at either end are tried without, and so is each single column.
    """
    given, n = columns.values[:, pool], len(pool)
    tolerance = 0.01 if len(given) >= 10 else 1e-5  # a few rows can come close by chance
    votes = columns.whole[pool].all() and len(given) > 1 and np.ptp(given.sum(1)) == 0
    if votes and not ((given == given[0]).all(0) & (given[0] != 0)).any():
        return pool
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
            if error < (tolerance if out else 0.02)
            and n - len(out) >= columns.least
            and not columns.certain & {pool[i] for i in out}
        }
        if errors:
            rounding = min(shares[shares > 0].min(), 0.01)
            close = 2 * min(errors.values()) + rounding + 1e-6
            out = min((out for out, error in errors.items() if error <= close), key=len)
            return [j for i, j in enumerate(pool) if i not in out]
    return None


def _is_measure(columns: _Columns, j: int) -> bool:
    named = _MEASURE_NAME.fullmatch(_names.key(columns.names[j]))
    return bool(named) and not (columns.values[:, j] < 0).any()


def _without_bookkeeping(columns: _Columns, pool: list[int]) -> list[int]:
    """Leave out ids, counts, codes and measurements, as far as the labels allow."""
    fractions = (~columns.whole[pool]).sum() >= 2

    def is_code(j: int) -> bool:
        name, values = _names.key(columns.names[j]), columns.values[:, j]
        steps = np.unique(np.diff(values))
        counts = values.max() > 1 and values.min() >= 0
        counts &= fractions or (len(steps) == 1 and steps[0] > 0 and len(values) > 2)
        named = _CODE_NAME.fullmatch(name) or (name in _ALSO_CLASSES and fractions and values.any())
        return columns.whole[j] and bool(counts or named)

    kept = [j for j in pool if j in columns.certain or not is_code(j)]
    kept = kept if columns.allow(kept) else pool
    inner = [j for j in kept if j in columns.certain or not _is_measure(columns, j)]
    between = [j for j in kept if inner and inner[0] <= j <= inner[-1]]
    return between if columns.allow(between) else kept


def _is_unlike(columns: _Columns, j: int, classes: list[int]) -> bool:
    """Whether a column that is never the label behaves as no such class would."""
    own, others = columns.values[:, j], columns.values[:, classes]
    if len(own) < _ENOUGH:
        return False
    only_positive = own.min() >= 0 and (others < 0).mean(0).min() > 0.1 and own.max() > 0
    return bool(only_positive or (own >= others.max(1)).mean() > 0.9)


def _best_start(columns: _Columns, pool: list[int]) -> int:
    """How many columns stand before the class 0, by how well the labels fit the scores."""
    n, best = columns.least, 0
    hits = [columns.hits(pool[start : start + n]) for start in range(min(len(pool) - n, 8) + 1)]
    for start, each in enumerate(hits):
        best = start if _names.clearly_more(each, hits[best]) else best
    return best


def _by_the_labels(columns: _Columns, pool: list[int]) -> tuple[list[int], list[int]]:
    """The columns that remain after comparing them with the labels, and those still in doubt."""
    sure, doubtful = sorted(columns.certain), []
    if columns.positions is not None and len(pool) >= columns.least:
        pool = pool[_best_start(columns, pool) :]
        sure = pool[: columns.least]
        unseen = len(pool) - len(sure) if len(columns.values) < _ENOUGH else 0
        doubtful = pool[: max(unseen, columns.positions.min())]
        doubtful += [j for j in sure if _is_measure(columns, j) and j not in doubtful]
    if not sure:
        return pool, []
    outer = [j for j in pool if not sure[0] <= j <= sure[-1]]
    unlike = {j for j in outer if _is_unlike(columns, j, sure)}
    doubtful += [j for j in outer if j not in unlike] + sorted(set(pool) - {*sure, *outer})
    return [j for j in pool if j not in unlike], list(dict.fromkeys(doubtful))


def score_columns(
    names: Sequence[str], values: np.ndarray, labels: np.ndarray | None, least: int
) -> tuple[list[int], list[int]]:
    """The columns that hold scores, and those of them for which no evidence speaks."""
    wanted = [] if labels is None else np.unique(labels).tolist()
    family, numbers = _names.only_family(wanted, names), _names.positions(wanted, len(names))
    every, missing = slice(None, None, -(-len(values) // _ROWS)), np.isnan(values)
    whole = ((values == values.round()) | missing).all(0)
    columns = _Columns(names, values[every], whole, set(), least)
    if family.found and (len(family.found) == len(wanted) or not numbers):
        columns.certain = set(family.found.values())
    elif labels is not None and len(numbers) == len(wanted):
        columns.positions = np.array([numbers[label] for label in labels[every]])
        columns.least = max(least, max(numbers.values()) + 1)

    def is_usable(j: int) -> bool:
        is_id = whole[j] and ID_NAME.fullmatch(_names.key(names[j]))
        return j in columns.certain or not (is_id or missing[:, j].mean() > 0.5)

    usable = list(filter(is_usable, range(len(names))))
    if columns.certain:
        related = _labelled_family(columns, family, usable)
    else:
        related = _affix_family(columns, usable)
    pool = related or usable
    lean = _without_bookkeeping(columns, pool)
    for each in (pool, lean, usable):
        if len(each) > 1 and (summing := _summing_to_one(columns, each)):
            return summing, []
    kept, doubtful = _by_the_labels(columns, lean)
    return kept, [] if related else doubtful
