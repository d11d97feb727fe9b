"""Split a table into named columns, in the shapes that people and spreadsheets give it."""

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from topklib.data._content import read_text
from topklib.data._names import key, listed, plain, tidy

TWO_COLUMNS = "it needs one score column for each class, so two columns for two classes"
_NUMBER = re.compile(r"[-+−]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|inf)\s?%?", re.IGNORECASE)

Rows = list[list[str]]
NameTest = Callable[[str], bool]


class Cells(NamedTuple):
    """A table whose rows are indexed by their number in the file, and its columns by position."""

    frame: pd.DataFrame
    header: list[str]
    named: bool
    """Whether the header is the file's own, and not just 0, 1, 2…"""
    decimal: str
    notes: list[str]

    def text(self, j: int) -> np.ndarray:
        """A column as text, with "" where a cell is empty."""
        column = self.frame[j].astype(object)
        return np.array([tidy(str(cell)) for cell in column.where(column.notna(), "")])

    def numbers(self, j: int) -> np.ndarray:
        """A column as floats, with NaN where a cell is no number."""
        column, decimal = self.frame[j], self.decimal
        if column.dtype.kind in "iuf":
            return column.to_numpy(float, na_value=np.nan)
        text = column.astype(object).map(
            lambda cell: repr(cell).replace(".", decimal) if isinstance(cell, float) else str(cell)
        )
        text = text.str.strip().str.replace("−", "-")
        if decimal == ",":
            text = text.str.replace(".", "?").str.replace(",", ".")
        values = pd.to_numeric(text.str.rstrip("% \xa0"), errors="coerce").astype(float)
        return values.where(~text.str.endswith("%"), values / 100).to_numpy()


def _count_numbers(row: list[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in row)


def _typical(rows: Rows, measure: Callable[[list[str]], int]) -> float:
    """The median over the later rows, which are past any title."""
    filled = [row for row in rows if any(row)]
    return float(np.median([measure(row) for row in filled[len(filled) // 2 :][:20]] or [0]))


def _labelled_header(rows: Rows, is_label: NameTest) -> int | None:
    """The first row that names a label column, if it stands above the rows of data."""
    above: list[str] = []
    for i, row in enumerate(rows[:50]):
        fractions = sum(bool(_NUMBER.fullmatch(cell)) and not cell.isdigit() for cell in row)
        names = {key(cell) for cell in row if is_label(cell)}
        is_class = fractions and names & {word for cell in above for word in key(cell).split()}
        if names and sum(map(bool, row)) >= (2 if _typical(rows, len) == 2 else 3) and not is_class:
            return i
        if fractions >= 2 and sum(map(bool, row)) >= _typical(rows, len) - 1:
            break
        above = row
    return None


def _split(lines: list[str], is_label: NameTest, least_numbers: int) -> tuple[str, Rows]:
    """The first separator that gives rows of numbers under a header. A comma may be decimal."""
    splits = {}
    for separator in "\t;|, ":
        given = [line.strip() + "\n" for line in lines] if separator == " " else lines
        try:
            rows = list(csv.reader(given, delimiter=separator, skipinitialspace=True))
        except csv.Error:  # with the wrong separator, a long line is one field that is too large
            continue
        splits[separator] = [[tidy(cell) for cell in row] for row in rows]
        numeric = _typical(splits[separator], _count_numbers) >= least_numbers
        if numeric and _labelled_header(splits[separator], is_label) is not None:
            return separator, splits[separator]

    def fit(separator: str) -> tuple[bool, float]:
        return _typical(splits[separator], _count_numbers) >= 2, min(
            _typical(splits[separator], len), 2
        )

    best = max(splits, key=fit, default=None)
    if best is None or fit(best)[1] < 2:
        need = TWO_COLUMNS if least_numbers else "it needs columns of labels and of features"
        raise ValueError(f"{need}, separated by commas, semicolons, tabs or spaces")
    return best, splits[best]


def _header(rows: Rows, is_label: NameTest) -> tuple[int, list[str] | None]:
    """The number of rows above the data, and the header if there is one."""
    if (start := _labelled_header(rows, is_label)) is not None:
        return start + 1, rows[start]
    width = _typical(rows, lambda row: sum(map(bool, row)))
    full = [i for i, row in enumerate(rows) if sum(map(bool, row)) >= min(max(2, width - 1), width)]
    while len(full) > 2 and not _count_numbers(rows[full[0]] + rows[full[1]]):  # a wide title
        full.pop(0)
    first = rows[full[0]]
    numbers = [cell for cell in first if _NUMBER.fullmatch(cell)]
    if len(numbers) >= max(2, _typical(rows, _count_numbers) - 1):
        distinct = all(map(str.isdigit, numbers)) and len(set(numbers)) == len(numbers)
        counting = distinct and sorted(map(int, numbers)) == list(range(len(numbers)))
        fractions = _typical(
            rows,
            lambda row: sum(not plain(c).isdigit() and bool(_NUMBER.fullmatch(c)) for c in row),
        )
        if not counting and not (distinct and fractions >= 2):
            return full[0], None
    return full[0] + 1, first


def _refuse_swallowed_rows(frame: pd.DataFrame, separator: str) -> None:
    """A stray quotation mark makes one cell of everything up to the next mark."""
    for j in frame.select_dtypes(exclude=["number", "bool"]):
        for row, cell in frame[j].items():
            if isinstance(cell, str) and (breaks := cell.strip().count("\n")):
                lines = [line.split(separator) for line in cell.split("\n") if line.strip()]
                fields = [field.strip() for line in lines for field in line]
                joined = min(breaks, len(lines) - 1)
                whole_rows = len(fields) - len(lines) >= joined * (frame.shape[1] - 1)
                if whole_rows and _count_numbers(fields) >= 2 * joined:
                    raise ValueError(_open_quote(row))


def _open_quote(row: object) -> str:
    return (
        f"row {row} opens a quotation mark that takes in the rows after it: remove the mark, or "
        'write a cell like "5 inch as """5 inch"'
    )


def _parse(text: str, separator: str, skip: int, width: int, **options: object) -> pd.DataFrame:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        warnings.simplefilter("error", pd.errors.ParserWarning)
        try:
            frame = pd.read_csv(
                io.BytesIO(text.encode()),
                sep=r"\s+" if separator == " " else separator,
                names=range(width),
                index_col=False,
                skiprows=skip,
                skip_blank_lines=False,
                skipinitialspace=True,
                keep_default_na=False,
                na_values=[""],
                **options,
            )
        except pd.errors.ParserWarning:
            raise ValueError("some rows have more fields than the header") from None
        except pd.errors.ParserError as error:
            if unclosed := re.search(r"inside string starting at row (\d+)", str(error)):
                raise ValueError(_open_quote(int(unclosed[1]) + 1)) from None
            raise
    frame.index += skip + 1
    if '"' in text:
        _refuse_swallowed_rows(frame, separator)
    blank = frame[frame.select_dtypes("number").isna().all(axis=1)]
    for j in blank.select_dtypes(exclude="number"):
        blank = blank[blank[j].isna() | (blank[j].astype(str).str.strip() == "")]
    return frame.drop(blank.index)


def read_delimited(
    path: Path,
    encoding: str | None,
    limit: int,
    is_label: NameTest,
    is_text: NameTest,
    least_numbers: int = 2,
) -> Cells:
    """A CSV or TSV file. `is_label` finds the header, and `is_text` columns stay text."""
    text, notes = read_text(path, encoding, limit)
    if comments := re.match(r"(# .*\n)+", text):  # as np.savetxt writes a header
        text = re.sub(r"(?m)^# ", "", text, count=comments[0].count("\n"))
    lines = [line[0] for line, _ in zip(re.finditer(r".*\n|.+", text), range(200))]
    separator, rows = _split(lines, is_label, least_numbers)
    skip, given = _header(rows, is_label)
    body = [row for row in rows[skip:] if any(row)]
    if not body:
        raise ValueError(f"it has a header ({listed(given or [])}) but no rows")
    header = given or [str(j) for j in range(len(body[0]))]
    if all(len(row) == len(header) + 1 and row[-1] for row in body):  # R leaves row names unnamed
        header = ["", *header]
    header += [""] * all(len(row) > len(header) and not row[-1] for row in body)
    marks = Counter(
        m[1] for row in body for c in row if (m := re.fullmatch(r"\S?\d*([.,])\d\S*", c))
    )
    decimal = "," if marks[","] > marks["."] else "."
    for number, row in enumerate(rows[skip:], skip + 1):
        if any(row[len(header) :]):
            raise ValueError(
                f"row {number} has {len(row)} fields, but the header has {len(header)}"
            )
    kinds = {j: str for j, name in enumerate(header) if is_text(name)}
    frame = _parse(text, separator, skip, len(header), decimal=decimal, dtype=kinds)
    return Cells(frame, header, given is not None, decimal, notes)


def read_parquet(path: Path) -> Cells:
    """A Parquet file, with its index as a column unless that just counts the rows."""
    try:
        frame = pd.read_parquet(path)
    except ImportError:
        raise ValueError(
            "Parquet needs an engine: pip install pyarrow, or save it as CSV"
        ) from None
    except (OSError, ValueError) as error:
        raise ValueError(f"it is damaged, or not Parquet ({error})") from None
    if frame.empty:
        raise ValueError("it has no rows")
    frame = frame.reset_index(drop=isinstance(frame.index, pd.RangeIndex), allow_duplicates=True)
    header = [tidy(str(name)) for name in frame.columns]
    frame.index, frame.columns = frame.index + 1, range(len(header))
    return Cells(frame, header, True, ".", [])
