"""Which columns hold the scores of classes, and which column each label means."""

import csv
import re
from collections import defaultdict
from collections.abc import Sequence
from fnmatch import fnmatchcase

import numpy as np

from topklib._labels import listed, match_columns
from topklib._scores import are_probabilities
from topklib.data import _cells
from topklib.data._tables import Table

_AFFIXES = (r"(\D*)\d+(\D*)", r"([^\W_]+[\W_]+).+", r".+?([\W_]+[^\W_]+)")
"""What related names share: the text around a number, the first word, or the last."""


def is_top(scores: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Whether the given column has the highest score of each row."""
    return scores[np.arange(len(scores)), columns] >= scores.max(1)


def refuse_rival(scores: np.ndarray, labels: np.ndarray, rival: np.ndarray, problem: str) -> None:
    """Refuse labels if another reading of them fits better, by four standard errors."""
    gain = is_top(scores, rival).astype(int) - is_top(scores, labels)
    if gain.sum() > 4 * np.count_nonzero(gain) ** 0.5:
        raise ValueError(f"{problem}, and the scores fit that better: write each as a class's name")


def named_columns(labels: np.ndarray, names: Sequence[str]) -> dict[str, int]:
    """The column that each label names. There are none if the labels are column numbers."""
    wanted = sorted(set(labels), key=lambda label: (len(label), label))
    try:
        found = match_columns(names, wanted)
    except ValueError as error:
        if not all(label.isdecimal() and int(label) < len(names) for label in wanted):
            raise ValueError(f"{error}. A label names a column, or counts them from 0") from None
        wanted = [str(j) for j in range(max(map(int, wanted)) + 1)]
        found = match_columns(names, wanted)
    return {} if found is None else dict(zip(wanted, found, strict=True))


def label_columns(
    labels: np.ndarray, names: Sequence[str], scores: np.ndarray
) -> np.ndarray | None:
    """The column that each row's label names, or None if the labels are column numbers."""
    if not (named := named_columns(labels, names)):
        return None
    columns = np.array([named[label] for label in labels])
    if all(label.isdecimal() and int(label) < len(names) for label in named):
        problem = "the labels are numbers in the columns' names, but could count the columns from 0"
        refuse_rival(scores, columns, labels.astype(int), problem)
    return columns


def chosen(names: dict[int, str], asked: str | Sequence[str], every: list[int]) -> list[int]:
    """The columns that names and shell-style patterns pick, in that order. `*` picks `every`."""
    if isinstance(asked, str):
        asked = next(csv.reader([asked], skipinitialspace=True), [])
    found = []
    for item in (_cells.tidy(str(each)) for each in asked):
        exact = [j for j, name in names.items() if name == item]
        fitting = every if item == "*" else [j for j in names if fnmatchcase(names[j], item)]
        if not exact and not fitting:
            exact = [[*names][_cells.find_column([*names.values()], item, "--score-columns")]]
        found += exact or fitting
    return list(dict.fromkeys(found))


def candidates(table: Table, values: dict[int, np.ndarray]) -> list[int]:
    """The columns of numbers, without ids, and without counts that stand beside fractions."""
    numeric = [j for j, column in values.items() if np.isnan(column).mean() <= 0.5]
    fractions = {j for j in numeric if _cells.has_fractions(values[j])}

    def is_bookkeeping(j: int) -> bool:
        is_count = len(fractions) > 1 and np.nanmax(values[j]) > 1
        return j not in fractions and (is_count or _cells.is_id_name(table.header[j]))

    return [j for j in numeric if not is_bookkeeping(j)]


def _family(header: list[str], pool: list[int], named: set[int]) -> list[int]:
    """Columns that share a prefix or suffix: with all the `named` ones, or else with most."""
    for pattern in _AFFIXES:
        groups = defaultdict(list)
        for j in pool:
            if match := re.fullmatch(pattern, header[j]):
                groups[match.groups()].append(j)
        for group in groups.values():
            fits = named <= set(group) if named else 2 * len(group) > len(pool)
            if fits and len(group) > 1:
                return group
    return []


def _sample(values: dict[int, np.ndarray], columns: list[int]) -> np.ndarray:
    """Up to a thousand evenly spaced rows of the columns, without those that lack a number."""
    rows = np.column_stack([values[j][:: len(values[j]) // 1000 + 1] for j in columns])
    return rows[~np.isnan(rows).any(1)]


def _sum_to_one(values: dict[int, np.ndarray], columns: list[int]) -> bool:
    """Whether the columns are probabilities, or the logarithms of such."""
    try:
        rows = _sample(values, columns)
        return are_probabilities(np.exp(rows) if (rows <= 0).all() else rows)
    except ValueError:  # they are too few, or only come near
        return False


def decided(table: Table, values: dict[int, np.ndarray], named: set[int], count: int) -> list[int]:
    """The columns of scores, given the `named` ones, or the `count` of classes that is known."""
    pool = sorted(named.union(candidates(table, values)))
    if len(pool) <= max(1, len(named), count) or not table.named:
        return pool
    family = _family(table.header, pool, named)
    for columns in (pool, family, sorted(named)):
        if _sum_to_one(values, columns):
            return columns
    if family:
        rows = _sample(values, family)
        # Shares that do not sum to 1 may have a stranger among them, such as p_max.
        if len(family) in (len(named), count) or ((rows < 0) | (rows > 1)).any():
            return family
    doubts = [table.header[j] for j in pool if j not in named]
    raise ValueError(
        f"no label names {listed(doubts)}, and nothing else shows which of them are classes: name "
        "the classes with --score-columns, or pass --score-columns '*' if all of these are"
    )


def of_model(table: Table, values: dict[int, np.ndarray], named: set[int]) -> list[int]:
    """The columns that a model's classes name, unless others are named just like them."""
    family = _family(table.header, sorted(named.union(candidates(table, values))), named)
    extra = [table.header[j] for j in family if j not in named]
    if extra and not _sum_to_one(values, sorted(named)):
        raise ValueError(
            f"the model has {len(named)} classes, and none for {listed(extra)}: if that is no "
            "class, name the others with --score-columns"
        )
    return sorted(named)
