"""Read a CSV or TSV file of scores in the shapes that people and spreadsheets give it."""

import csv
import os
import re
import unicodedata
import warnings
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from topklib.data._text import detect_encoding

_LABEL_NAMES = (
    *("label", "labels", "true label", "true class", "y true", "ground truth", "truth"),
    *("target", "actual", "true", "class", "y"),
)
_ID_NAME = re.compile(r"|unnamed \d+|(.* )?(id|index|idx)|row|no|nr|file|filename|path|name")
"""Names of columns that hold no scores, unless their numbers have fractions."""
_OTHER_NAME = re.compile(
    r"id|index|(y )?pred(icted|iction)?( label| class)?|fold|split|confidence|correct"
)
"""Names of columns that hold no scores, unless a label has that name."""


class Table(NamedTuple):
    """The content of a table, with notes on what was assumed or left out."""

    scores: np.ndarray
    labels: np.ndarray
    classes: list[str]
    ids: np.ndarray | None
    notes: list[str]


def _tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip().strip("\ufeff\u200b")


def _key(name: str) -> str:
    """A column's name without case or punctuation."""
    return " ".join(re.findall(r"[^\W_]+", name.casefold()))


def _split(lines: list[str]) -> tuple[str, list[list[str]]]:
    """The first separator that gives most lines three fields. A comma may be decimal."""
    for separator in "\t;|,":
        rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
        widths = [len(row) for row in rows if any(map(str.strip, row))]
        if widths and np.median(widths[len(widths) // 2 :]) >= 3:
            return separator, [[_tidy(cell) for cell in row] for row in rows]
    raise ValueError(
        "it needs a label column and one score column for each class (two columns for two "
        "classes), separated by commas, semicolons or tabs"
    )


def _find_header(rows: list[list[str]], label_column: str | None) -> tuple[int, int]:
    """The header's row, and the label column's place in it."""
    wide = [(i, row) for i, row in enumerate(rows[:50]) if sum(map(bool, row)) >= 3]
    for i, row in wide:
        if label_column in row:
            return i, row.index(str(label_column))
        keys = [_key(cell) for cell in row]
        for name in _LABEL_NAMES if label_column is None else [_key(label_column)]:
            if name in keys and not any(re.fullmatch(r"-?\d*[.,]\d{3,}.*", c) for c in row):
                return i, keys.index(name)
    shown = ", ".join(map(repr, wide[0][1][:8])) if wide else "nothing"
    wanted = "'label'" if label_column is None else repr(label_column)
    raise ValueError(
        f"no header row has a column called {wanted}: name the column of true labels with "
        f"--label-column. The first full row starts with {shown}"
    )


def _frame(path: Path, label_column: str | None) -> tuple[pd.DataFrame, list[str], int, str, str]:
    """The cells under the header, indexed by row number; names; label column; decimal; encoding."""
    encoding = detect_encoding(path)
    with open(path, encoding=encoding) as file:
        separator, rows = _split(list(islice(file, 200)))
    start, label = _find_header(rows, label_column)
    header, body = rows[start], [row for row in rows[start + 1 :] if any(row)]
    if not body:
        raise ValueError("it has a header but no rows")
    if all(len(row) == len(header) + 1 and row[-1] for row in body):  # R leaves row names unnamed
        header, label = ["", *header], label + 1
    header += [""] * all(len(row) > len(header) and not row[-1] for row in body)
    marks = Counter(
        m[1] for row in body for c in row if (m := re.fullmatch(r"\S?\d*([.,])\d\S*", c))
    )
    decimal = "," if marks[","] > marks["."] else "."
    for number, row in enumerate(rows[start + 1 :], start + 2):
        if any(row[len(header) :]):
            raise ValueError(
                f"row {number} has {len(row)} fields, but the header has {len(header)}"
            )
    with warnings.catch_warnings(), open(path, encoding=encoding) as file:
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        warnings.simplefilter("error", pd.errors.ParserWarning)
        try:
            frame = pd.read_csv(
                file,
                sep=separator,
                decimal=decimal,
                names=range(len(header)),
                index_col=False,
                skiprows=start + 1,
                skip_blank_lines=False,
                skipinitialspace=True,
                dtype={j: str for j, name in enumerate(header) if j == label or _is_id(name)},
                keep_default_na=False,
                na_values=[""],
            )
        except pd.errors.ParserWarning:
            raise ValueError("some rows have more fields than the header") from None
    frame.index += start + 2
    blank = frame[frame[label].fillna("").str.strip() == ""]
    blank = blank[blank.map(lambda cell: pd.isna(cell) or not str(cell).strip()).all(axis=1)]
    return frame.drop(blank.index), header, label, decimal, encoding


def _is_id(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(_key(name)))


def _numbers(column: pd.Series, decimal: str) -> pd.Series:
    """The column as floats, with NaN where a cell is no number."""
    if column.dtype.kind in "iuf":
        return column.astype(float)
    text = column.map(lambda c: repr(c).replace(".", decimal) if isinstance(c, float) else str(c))
    text = text.str.strip().str.replace("−", "-")
    if decimal == ",":
        text = text.str.replace(".", "?").str.replace(",", ".")
    values = pd.to_numeric(text.str.rstrip("% \xa0"), errors="coerce").astype(float)
    return values.where(~text.str.endswith("%"), values / 100)


def _match(labels: pd.Series, names: list[str]) -> tuple[np.ndarray, list[str]]:
    """Each label's column: by name, by name without a shared prefix, or as a column number."""
    prefix = os.path.commonprefix(names)
    prefix = re.sub(r"[^\W_]*$", "", prefix) or re.sub(r"\d*$", "", prefix)
    short = [name[len(prefix) :] for name in names]
    whole = labels.str.replace(r"^(\d+)[.,]0*$", r"\1", regex=True)
    attempts = []
    for spelling, values in ((names, labels), (names, whole), (short, whole)):
        for fold in (str, str.casefold):
            column = {fold(name): j for j, name in enumerate(spelling)}
            if len(column) == len(names):
                attempts.append((values.map(fold).map(column), spelling))
    by_number = whole.map({str(j): j for j in range(len(names))})
    # Numbers that name the columns are never read as positions as well.
    if not all(name.isdigit() for name in names) or not attempts[0][0].notna().any():
        attempts.append((by_number, names))
    found, spelling = max(attempts, key=lambda attempt: attempt[0].notna().sum())
    if found.isna().any():
        row = found.isna().idxmax()
        problem = f"the label {labels[row]!r}" if labels[row] else "no label"
        raise ValueError(
            f"row {row} has {problem}: a label must name a score column "
            f"({', '.join(map(repr, names[:6]))}{', …' if len(names) > 6 else ''}) or be a "
            f"column number in 0..{len(names) - 1}"
        )
    return found.to_numpy(dtype=np.int64), spelling


def read_table(path: Path, label_column: str | None) -> Table:
    """The scores and labels of a delimited text file."""
    try:
        frame, header, label, decimal, encoding = _frame(path, label_column)
    except csv.Error as error:
        raise ValueError(f"it is not a table ({error})") from None
    labels = frame.pop(label).fillna("").map(_tidy)
    used = set(labels.str.casefold())
    numbers = {j: _numbers(frame[j], decimal) for j in frame}
    whole = {j for j, values in numbers.items() if (values.dropna() % 1 == 0).all()}
    mostly_fractions = len(whole) < len(numbers) - 1

    def is_score(j: int) -> bool:
        if header[j] and header[j].casefold() in used:
            return True
        if _OTHER_NAME.fullmatch(_key(header[j])):
            return False
        if _is_id(header[j]):
            return j not in whole
        if numbers[j].isna().all():
            return frame[j].isna().all()  # text is left out, but a blank column is an error
        counts = j in whole and numbers[j].max() > 1 and numbers[j].min() >= 0
        return not (counts and (mostly_fractions or (numbers[j].diff()[1:] == 1).all()))

    kept = [j for j in frame if is_score(j)]
    others = [j for j in frame if j not in kept and frame[j].notna().any()]
    names = [header[j] for j in kept]
    if len(kept) < 2:
        raise ValueError("it needs one score column for each class, so two columns for two classes")
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"two columns are called {twice[0]!r}")
    for j in kept:
        if numbers[j].isna().any():
            row = numbers[j].isna().idxmax()
            cell = "nothing" if pd.isna(frame[j][row]) else repr(frame[j][row])
            raise ValueError(
                f"row {row} has {cell} in the column {header[j]!r}, where a number with the "
                f"decimal mark {decimal!r} should be"
            )
    columns, classes = _match(labels, names)
    notes = [f"The column {header[j] or j + 1!r} was not read as scores." for j in others]
    if not encoding.startswith("utf"):
        notes.append(f"The file is not UTF-8, and was read as {encoding}.")
    unique = [frame[j].fillna("").astype(str) for j in others if frame[j].is_unique]
    ids = unique[0].to_numpy(dtype=str) if unique else None
    return Table(np.column_stack([numbers[j] for j in kept]), columns, classes, ids, notes)
