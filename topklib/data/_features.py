"""A table of features with a column of labels, in one file or in a pair."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from topklib import _files
from topklib.data import _cells, _content, _evidence, splits
from topklib.data._names import key, listed, plain
from topklib.data._request import find_column

_PARQUET = (".parquet", ".pq")
_MISSING = ("", "?", "nan", "NaN", "NA", "N/A", "n/a", "#N/A", "<NA>", "null", "NULL", "NaT")
_MOST_CATEGORIES = 1000


def is_table(path: Path, label_column: str | None) -> bool:
    """A `.txt` file is svmlight unless a label column is named."""
    suffix = _content.unpacked_name(path).suffix.lower()
    named = label_column is not None and suffix in (".txt", ".data", ".tab")
    return named or suffix in (".csv", ".tsv", *_PARQUET)


class _Table:
    """One file's columns by name, and the name of its labels."""

    def __init__(self, path: Path, label_column: str, encoding: str | None) -> None:
        def is_label(name: str) -> bool:
            return key(name) == key(label_column)

        self.path = path
        with _files.naming(path):
            if path.suffix.lower() in _PARQUET:
                self.cells = _cells.read_parquet(path)
            else:
                self.cells = _cells.read_delimited(
                    path, encoding, _files.MAX_BYTES, is_label, is_label, least_numbers=0
                )
            header, frame = self.cells.header, self.cells.frame
            if not any(map(is_label, header)):
                raise ValueError(
                    f"no column is called {label_column!r}: name the column of labels with "
                    f"--label-column. The columns are {listed(header)}"
                )
            self.label = find_column(header, label_column, "--label-column")
            self.columns: dict[str, int] = {}
            for j, name in enumerate(header):
                wanted = j != self.label and (name or frame[j].notna().any())
                if wanted and self.columns.setdefault(name, j) != j:
                    raise ValueError(f"two columns are called {name!r}")

    def refuse(self, j: int, bad: np.ndarray, problem: str) -> None:
        """Name the first of the `bad` rows, if there is one."""
        for i in np.flatnonzero(bad)[:1]:
            cell = str(self.cells.text(j)[i])
            raise ValueError(
                f"{self.path}: row {self.cells.frame.index[i]} has "
                f"{repr(cell) if cell else 'nothing'} in the column {self.cells.header[j]!r}, "
                f"{problem}" + f" ({bad.sum()} rows are like that)" * int(bad.sum() > 1)
            )

    def words(self, j: int) -> np.ndarray:
        """A column as text, of which none is missing. Among codes such as EU, NA is one too."""
        text = self.cells.text(j)
        others = set(text) - {"NA"}
        codes = len(others) > 1 and all(len(w) in (2, 3, 4) and w.isupper() for w in others)
        if codes and "NA" in text:
            _note(self.path, f"'NA' in {self.cells.header[j]!r} is read as a name, not as missing")
        missing = np.isin(text, [word for word in _MISSING if not (codes and word == "NA")])
        self.refuse(j, missing, "which is a missing value: fill it in, or remove the row")
        return np.array([plain(word) for word in text])


def _note(path: Path, text: str) -> None:
    warnings.warn(f"{path.name}: {text}", stacklevel=2)


def _column(tables: list[_Table], name: str) -> np.ndarray | None:
    """A column's numbers, or its text. None if it only tells the rows apart."""
    parts = [table.cells.numbers(table.columns[name]) for table in tables]
    values, path = np.concatenate(parts), tables[0].path
    numeric, rows = np.isfinite(values), len(values)
    is_id = bool(_evidence.ID_NAME.fullmatch(key(name)))
    if numeric.all():
        whole = is_id and (values == values.round()).all()
        if whole and all(len(np.unique(part)) == len(part) for part in parts):
            _note(path, f"the column {name!r} numbers the rows, so it is no feature")
            return None
        return values
    text = np.concatenate([table.words(table.columns[name]) for table in tables])
    counts = pd.Series(text).value_counts()
    # Sizes such as 2, 4 and "more" are categories. A rare word among numbers is a slip.
    like_sizes = len(counts) <= 12 and counts[text[~numeric]].min() > max(1, rows / 100)
    if numeric.mean() > 0.5 and not like_sizes and not is_id:
        for table, part in zip(tables, parts):
            problem = (
                f"where a finite number with the decimal mark {table.cells.decimal!r} should be"
            )
            table.refuse(table.columns[name], ~np.isfinite(part), problem)
    if len(counts) > min(_MOST_CATEGORIES, max(rows / 2, 2)):
        _note(
            path,
            f"the column {name!r} is left out: its {len(counts):,} different texts, such as "
            f"{str(text[~numeric][0][:40])!r}, are neither numbers nor categories",
        )
        return None
    if numeric.any() or len(counts) > 50:
        _note(path, f"the column {name!r} is read as categories: {listed(list(counts.index))}")
    return text


def _labels(tables: list[_Table]) -> tuple[np.ndarray, np.ndarray]:
    """Each row's class number, and the classes. Whole numbers keep their numerical order."""
    text = np.concatenate([table.words(table.label) for table in tables])
    whole = all(word.lstrip("-").isdecimal() and len(word) < 16 for word in set(text))
    classes, y = np.unique(text.astype(int) if whole else text, return_inverse=True)
    path, name = tables[0].path, tables[0].cells.header[tables[0].label]
    if len(classes) > max(len(y) / 2, 10):
        raise ValueError(
            f"{path}: the column {name!r} has {len(classes):,} values in {len(y):,} rows, so it "
            "holds no classes: name the column of labels with --label-column"
        )
    spellings = pd.Series(classes).groupby([str(each).casefold() for each in classes]).agg(list)
    for alike in [each for each in spellings if len(each) > 1][:1]:
        _note(path, f"{listed(alike)} differ only in case, and are read as different classes")
    return y, classes


def read(
    files: list[Path], label_column: str | None, encoding: str | None
) -> dict[str, np.ndarray]:
    """The arrays of a data set. Each category of the training rows becomes a column of 0 and 1."""
    tables = [_Table(file, label_column or "label", encoding) for file in files]
    for note in (note for table in tables for note in table.cells.notes):
        warnings.warn(note, stacklevel=3)
    if odd := sorted(set(tables[0].columns) ^ set(tables[-1].columns)):
        raise ValueError(f"{files[0]} and {files[-1]}: only one has the column {listed(odd)}")
    y, classes = _labels(tables)
    with _files.naming(files[0]):
        first = len(tables[0].cells.frame)
        train, test = (
            np.split(np.arange(len(y)), [first]) if files[1:] else splits.split_rows(first)
        )
    x = []
    for column in (_column(tables, name) for name in tables[0].columns):
        if column is not None:
            is_text = column.dtype.kind == "U"
            x.append(column[:, None] == np.unique(column[train]) if is_text else column[:, None])
    if not x:
        raise ValueError(f"{files[0]}: no column of numbers or categories is left as a feature")
    if unseen := [str(name) for name in classes[np.setdiff1d(y[test], y[train])]]:
        _note(files[0], f"no training row has the class {listed(unseen)}")
    features = np.hstack(x, dtype=float)
    arrays = {"x_train": features[train], "x_test": features[test], "classes": classes}
    return arrays | {"y_train": y[train], "y_test": y[test]}
