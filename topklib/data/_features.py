"""A table of features with a column of labels, in one file or in a pair."""

import re
import unicodedata
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from topklib import _files
from topklib._labels import listed
from topklib.data import _cells, _tables, _text, splits
from topklib.data._tables import Table

_MISSING = {"", "?", "nan", "NaN", "NA", "N/A", "n/a", "#N/A", "<NA>", "null", "NULL", "NaT"}
_MOST_CATEGORIES = 1000
_AMOUNT = re.compile(r"([A-Z]{3} |[A-Z]{1,2}\$)?\W{0,3}\d+([\s.,'’]\d{3}|,\d\d)*([.,]\d+)?\D{0,8}")
"""A number, perhaps with a currency, a unit, brackets or marks for thousands."""

Column = list[tuple[Path, Table, int]]
"""Where a column is in each file."""


def is_table(path: Path, label_column: str | None) -> bool:
    """A `.txt` file is svmlight unless a label column is named."""
    suffix = _text.unpacked_name(path).suffix.lower()
    named = label_column is not None and suffix in (".txt", ".data", ".tab")
    return named or suffix in (".csv", ".tsv", *_tables.PARQUET)


def _note(path: Path, text: str) -> None:
    warnings.warn(f"{path.name}: {text}", stacklevel=2)


def _refuse(column: Column, bad: np.ndarray, problem: str) -> None:
    """Name the first of the `bad` cells, which run through the rows of all files."""
    for path, table, j in column:
        with _files.naming(path):
            table.refuse(j, bad[: len(table.frame)], problem)
        bad = bad[len(table.frame) :]


def _words(column: Column) -> pd.Series:
    """A column as text, of which none is missing. Among codes such as EU, NA is one too."""
    words = pd.Series(np.concatenate([table.text(j) for _, table, j in column]), dtype=object)
    others = set(words) - {"NA"}
    are_codes = len(others) > 1 and all(2 <= len(each) <= 4 and each.isupper() for each in others)
    missing = words.isin(_MISSING - {"NA"} if are_codes else _MISSING)
    _refuse(column, missing.to_numpy(), "which is a missing value: fill it in, or remove the row")
    return pd.Series(_cells.names(words.to_numpy()), dtype=object)


def _require_one_spelling(column: Column, words: pd.Series) -> None:
    commonest: dict[str, str] = {}
    for word in words.value_counts().index:
        usual = commonest.setdefault(unicodedata.normalize("NFKC", word).lower().rstrip("."), word)
        if usual != word:
            problem = f"and other rows have {usual!r}: spell the two alike, or clearly apart"
            _refuse(column, (words == word).to_numpy(), problem)


def _numbers_the_rows(name: str, parts: list[np.ndarray]) -> bool:
    """Whole numbers that all differ, and are called ids or fill half the steps of their range."""
    if any(len(np.unique(part)) < len(part) or _cells.has_fractions(part) for part in parts):
        return False
    steps = np.diff(np.unique(np.concatenate(parts)))
    return _cells.is_id_name(name) or (len(steps) >= 9 and steps.mean() <= 2 * steps.min())


def _feature(name: str, column: Column, train: np.ndarray) -> np.ndarray | None:
    """A column's numbers, or a column of 0 and 1 for each category of the training rows."""
    path, first, _ = column[0]
    parts = [table.numbers(j) for _, table, j in column]
    values = np.concatenate(parts)
    numeric = np.isfinite(values)
    if numeric.all():
        if _numbers_the_rows(name, parts):
            _note(path, f"the column {name!r} numbers the rows, so it is no feature")
            return None
        return values[:, None]
    words = _words(column)
    counts = words.value_counts()
    # Sizes such as 2, 4 and "more" are categories. A rare word among numbers is a slip.
    others = counts[words[~numeric].unique()]
    are_words = others.index.str.contains(r"[^\W\d]|[<>]|\+$").all()
    are_sizes = len(counts) <= 12 and are_words and others.min() > max(1, len(words) / 100)
    amounts = sum(count for word, count in others.items() if _AMOUNT.fullmatch(word))
    if 2 * (numeric.sum() + amounts) > len(words) and not are_sizes and not _cells.is_id_name(name):
        _refuse(column, ~numeric, first.no_number)
    if len(counts) > min(_MOST_CATEGORIES, max(len(words) / 2, 2)):
        _note(path, f"the column {name!r} is left out: it has {len(counts):,} different texts")
        return None
    _require_one_spelling(column, words)
    codes, _ = pd.factorize(words, sort=True)
    return codes[:, None] == np.unique(codes[train])


def _labels(column: Column) -> tuple[np.ndarray, np.ndarray]:
    """Each row's class number, and the classes. Whole numbers keep their numerical order."""
    words = _words(column)
    if words.nunique() > max(len(words) / 2, 10):
        path, table, j = column[0]
        raise ValueError(
            f"{path}: the column {table.header[j]!r} has {words.nunique():,} values in "
            f"{len(words):,} rows, so it holds no classes: name the labels with --label-column"
        )
    _require_one_spelling(column, words)
    whole = words.str.fullmatch(r"-?\d{1,15}").all()
    y, classes = pd.factorize(words.astype(int) if whole else words, sort=True)
    return y, np.array(classes.tolist())


def read(files: list[Path], label_column: str | None, encoding: str | None) -> dict:
    """The arrays of a data set. The columns of a test file are matched by name."""
    label_name, labels, columns = label_column or "label", [], dict[str, Column]()
    for file in files:
        with _files.naming(file):
            table = _tables.read(file, encoding, _files.MAX_BYTES, [_cells.key(label_name)])
            label = _cells.find_column(table.header, label_name, "--label-column")
            labels.append((file, table, label))
            for j, name in enumerate(table.header):
                if name and table.header.count(name) > 1:
                    raise ValueError(f"two columns are called {name!r}")
                if j != label and (name or table.frame[j].notna().any()):
                    columns.setdefault(name, []).append((file, table, j))
    if odd := [name for name, column in columns.items() if len(column) != len(files)]:
        raise ValueError(f"{listed(files)}: the column {listed(odd)} must be once in each file")
    y, classes = _labels(labels)
    rows = len(labels[0][1].frame)
    with _files.naming(files[0]):
        train, test = np.split(np.arange(len(y)), [rows]) if files[1:] else splits.split_rows(rows)
    found = [_feature(name, column, train) for name, column in columns.items()]
    blocks = [block for block in found if block is not None]
    if not blocks:
        raise ValueError(f"{files[0]}: no column of numbers or categories is left as a feature")
    if unseen := classes[np.setdiff1d(y[test], y[train])].tolist():
        _note(files[0], f"no training row has the class {listed(unseen)}")
    x = np.hstack(blocks, dtype=np.float64)
    arrays = {"x_train": x[train], "y_train": y[train], "x_test": x[test], "y_test": y[test]}
    return arrays | {"classes": classes}
