"""Give each column of a table its role: labels, scores, groups or the names of rows."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

import numpy as np

from topklib.data import _cells, _evidence, _names
from topklib.data._cells import Cells
from topklib.data._names import key, listed

_LABEL_NAMES = (
    *("label", "labels", "true label", "true class", "y true", "ground truth", "truth"),
    *("target", "actual", "true", "class", "y", "gt", "gold", "gold label", "y test"),
)
_PREDICTION = re.compile(r"pred|guess|hat\b|argmax|\btop")


class Request(NamedTuple):
    """What the caller said about a file of scores."""

    label_column: str | None
    score_columns: str | Sequence[str] | None
    group_column: str | None
    encoding: str | None
    classes: list[str] | None
    require_labels: bool


class Table(NamedTuple):
    """The content of a table, with its score columns in the order of the file."""

    scores: np.ndarray
    labels: np.ndarray | None
    classes: list[str]
    names: list[str]
    columns: list[int]
    notes: list[str]


def read_cells(path: Path, asked: Request, limit: int) -> Cells:
    """The cells of a Parquet file, or of delimited text."""
    if path.suffix.lower() in (".parquet", ".pq"):
        return _cells.read_parquet(path)
    label_keys = _LABEL_NAMES if asked.label_column is None else [key(asked.label_column)]

    def is_label(name: str) -> bool:
        return bool(name) and key(name) in label_keys

    def is_text(name: str) -> bool:
        group = asked.group_column is not None and key(name) == key(asked.group_column)
        return group or is_label(name) or bool(_evidence.ID_NAME.fullmatch(key(name)))

    return _cells.read_delimited(path, asked.encoding, limit, is_label, is_text)


def find_column(header: Sequence[str], name: str, option: str) -> int:
    """The column called `name`: exactly, or else apart from case and punctuation."""
    name = _names.tidy(name)
    found = [j for j, each in enumerate(header) if each == name]
    found = found or [j for j, each in enumerate(header) if key(each) == key(name)]
    if len(found) != 1:
        raise ValueError(
            f"{option} names {name!r}, but {len(found) or 'no'} columns are called that; the "
            f"columns are {listed(header)}"
        )
    return found[0]


def chosen_columns(
    header: Sequence[str], chosen: str | Sequence[str], taken: set[int]
) -> list[int]:
    """The columns that names and shell-style patterns pick, in the order given."""
    if isinstance(chosen, str):
        chosen = next(csv.reader([chosen], skipinitialspace=True), [])
    found = []
    for item in (_names.tidy(str(each)) for each in chosen):
        fitting = [j for j, name in enumerate(header) if name == item]
        if not fitting and set(item) & set("*?["):
            fitting = [
                j for j, name in enumerate(header) if fnmatchcase(name, item) and j not in taken
            ]
        found += fitting or [find_column(header, item, "--score-columns")]
    if both := [header[j] for j in found if j in taken]:
        raise ValueError(f"--score-columns names {both[0]!r}, which holds the labels or the groups")
    return list(dict.fromkeys(found))


def _label_candidates(
    cells: Cells, values: np.ndarray, asked: Request, free: list[int]
) -> list[int]:
    """Columns with a usual name for labels, in order of preference. A class can be called `y`."""
    if asked.label_column is not None:
        return [find_column(cells.header, asked.label_column, "--label-column")]
    usual = [j for j in free if key(cells.header[j]) in _LABEL_NAMES]
    usual.sort(key=lambda j: _LABEL_NAMES.index(key(cells.header[j])))

    def holds_labels(j: int) -> bool:
        if cells.header[j] in (asked.classes or ()):
            return False
        fractions = np.abs(values[:, j] - values[:, j].round()) > 0
        if not fractions.any() or key(cells.header[j]) == "label":
            return True
        example = cells.text(j)[fractions.argmax()]
        return any(example in name for name in cells.header)

    with np.errstate(invalid="ignore"):
        return [j for j in usual if holds_labels(j)]


def _require_numbers(cells: Cells, values: np.ndarray, kept: list[int]) -> None:
    if len(kept) < 2:
        raise ValueError(f"{_cells.TWO_COLUMNS}; --score-columns names them")
    if twice := [name for name, n in Counter(cells.header[j] for j in kept).items() if n > 1]:
        raise ValueError(f"two columns are called {twice[0]!r}")
    for row, i in np.argwhere(np.isnan(values[:, kept]))[:1]:
        cell = str(cells.text(kept[i])[row])
        raise ValueError(
            f"row {cells.frame.index[row]} has {repr(cell) if cell else 'nothing'} in the column "
            f"{cells.header[kept[i]]!r}, where a number with the decimal mark {cells.decimal!r} "
            "should be. If that column is no class, name the others with --score-columns"
        )


def _read(
    cells: Cells, values: np.ndarray, asked: Request, taken: set[int], labels: np.ndarray | None
) -> Table:
    """The table with these labels, and with scores from the columns that are not `taken`."""
    free = [j for j in range(len(cells.header)) if j not in taken]
    names, notes = [cells.header[j] for j in free], []
    if asked.score_columns is not None:
        kept = chosen_columns(cells.header, asked.score_columns, taken)
    elif asked.classes and cells.named and (found := _names.model_columns(asked.classes, names)):
        kept = sorted(free[i] for i in found)
    elif not cells.named:
        kept = [j for j in free if not np.isnan(values[:, j]).all()]
    else:
        least = len(asked.classes or "ab")
        picked, doubtful = _evidence.score_columns(names, values[:, free], labels, least)
        kept = [free[i] for i in picked]
        if doubtful:
            notes.append(
                f"Read as classes, though no label shows it: {listed([names[i] for i in doubtful])}"
                ". If one is no class, name the classes with --score-columns."
            )
    _require_numbers(cells, values, kept)
    names, scores = [cells.header[j] for j in kept], np.ascontiguousarray(values[:, kept])
    if labels is None:
        return Table(scores, None, names, names, kept, notes)
    columns, classes, said = _names.label_columns(labels, names, scores, cells.frame.index, True)
    gaps = set(range(min(kept), max(kept))) - set(kept) - taken
    if asked.score_columns is None and not set(labels) & set(classes):
        # Labels that count the columns would shift if a damaged class were left out.
        damaged = [
            j for j in gaps if np.isnan(values[:, j]).any() and not np.isnan(values[:, j]).all()
        ]
        damaged += [j for j in gaps if cells.header[j] and cells.frame[j].isna().all()]
        _require_numbers(cells, values, sorted(kept + damaged))
    return Table(scores, columns, classes, names, kept, notes + said)


def _truer_labels(
    cells: Cells, table: Table, label: int, usual: list[int]
) -> tuple[int, list[str]]:
    """Another column if `label` just repeats the top class, and a note that names both."""
    assert table.labels is not None
    always_top, name = _names.is_top(table.scores, table.labels).all(), cells.header[label]
    others = [j for j in range(len(cells.header)) if always_top and j not in usual]
    for j in usual + others:
        rival = cells.header[j]
        if j == label or j in table.columns or _PREDICTION.search(key(rival)):
            continue
        try:
            theirs = _names.label_columns(
                cells.text(j), table.names, table.scores, cells.frame.index, True
            )[0]
        except ValueError:  # it holds something else
            continue
        hits = _names.is_top(table.scores, theirs)
        by_chance = _names.is_top(table.scores, np.random.default_rng(0).permutation(theirs))
        labels_too = j in usual or set(key(rival).split()) & set(_LABEL_NAMES)
        if (theirs == table.labels).all() or not (
            labels_too or _names.clearly_more(hits, by_chance)
        ):
            continue
        if always_top and not hits.all():
            return j, [
                f"The column {name!r} always equals the top class, so the true labels were taken "
                f"from {rival!r}. --label-column chooses."
            ]
        return label, [
            f"The true labels were taken from {name!r}, not {rival!r}, which differs. "
            "--label-column chooses."
        ]
    return label, []


def _ids(cells: Cells, values: np.ndarray, others: list[int]) -> np.ndarray | None:
    """The first column whose cells all differ, unless it holds measurements."""
    for j in others:
        measured = (values[:, j] != values[:, j].round()).any() and not np.isnan(values[:, j]).any()
        if not measured or _evidence.ID_NAME.fullmatch(key(cells.header[j])):
            text = cells.text(j)
            if len(set(text)) == len(text):
                return text
    return None


def read_table(
    cells: Cells, asked: Request, labels: np.ndarray | None
) -> tuple[Table, np.ndarray | None, np.ndarray | None]:
    """The table, its ids and its groups. `labels` from another file replace the table's own."""
    header, groups, taken = cells.header, None, set()
    values = np.column_stack([cells.numbers(j) for j in range(len(header))])
    if asked.group_column is not None:
        taken = {find_column(header, asked.group_column, "--group-column")}
        groups = cells.text(*taken)
        for row in cells.frame.index[groups == ""][:1]:
            raise ValueError(f"row {row} has no group in the column {asked.group_column!r}")
    usual = _label_candidates(cells, values, asked, list(range(len(header))))
    if labels is not None or not usual:
        if labels is None and asked.require_labels:
            raise ValueError(
                "no header row has a column called 'label': name the column of true labels with "
                "--label-column, or their file with --labels. "
                + (f"The columns are {listed(header)}" if cells.named else "It has no header")
            )
        table, label, notes = _read(cells, values, asked, taken | set(usual[:1]), labels), -1, []
    else:
        label, notes = usual[0], []
        own = cells.text(label)
        blank = not asked.require_labels and (own == "").all()
        table = _read(cells, values, asked, taken | {label}, None if blank else own)
        if asked.label_column is None and not blank:
            label, notes = _truer_labels(cells, table, label, usual)
            if label != usual[0]:
                table = _read(cells, values, asked, taken | {label, usual[0]}, cells.text(label))
    used = {label, *table.columns, *taken}
    others = [j for j in range(len(header)) if j not in used and cells.frame[j].notna().any()]
    if asked.score_columns is None:
        notes += [f"The column {header[j] or j + 1!r} was not read as scores." for j in others[:10]]
        if rest := [header[j] for j in others[10:]]:
            notes.append(f"Nor were {listed(rest)}.")
    table = table._replace(notes=notes + table.notes + cells.notes)
    return table, _ids(cells, values, [j for j in others if j not in usual]), groups
