"""Split delimited text, or a Parquet file, into named columns."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import median_low

import numpy as np
import pandas as pd

from topklib import _files
from topklib._labels import listed
from topklib.data import _cells, _text

PARQUET = (".parquet", ".pq")
_SEPARATORS = "\t;|, "
_HEAD = 100
"""The number of rows that show the separator, the header and the decimal mark."""

Rows = list[list[str]]


@dataclass
class Table:
    """Columns by position. The index counts the rows from 0, with those of empty cells left out."""

    frame: pd.DataFrame
    header: list[str]
    named: bool
    """Whether the header is the file's own, and not just 0, 1, 2…"""
    decimal: str
    lines: np.ndarray
    """Where in the file each row is, counted from 1."""
    as_written: Callable[[int], pd.Series]
    """A column of numbers as the file spells them, so with the zeros of 00123."""

    def text(self, j: int) -> np.ndarray:
        """A column as text, with "" where a cell is empty."""
        column = self.as_written(j) if self.frame[j].dtype.kind in "iuf" else self.frame[j]
        codes, distinct = pd.factorize(column.loc[self.frame.index])
        return np.array([*(str(cell).strip() for cell in distinct), ""], dtype=object)[codes]

    def numbers(self, j: int) -> np.ndarray:
        """A column as floats, with NaN where a cell is no number."""
        if self.frame[j].dtype.kind in "iuf":
            return self.frame[j].to_numpy(float, na_value=np.nan)
        codes, distinct = pd.factorize(self.text(j))
        return np.array([_cells.number(cell, self.decimal) for cell in distinct])[codes]

    def refuse(self, j: int, bad: np.ndarray, problem: str) -> None:
        """Name the first of the `bad` cells of a column, if there is one."""
        if bad.any():
            row = bad.argmax()
            cell = self.text(j)[row][:60]
            raise ValueError(
                f"row {self.lines[self.frame.index[row]]} has {repr(cell) if cell else 'nothing'} "
                f"in the column {self.header[j] or j + 1!r}, {problem}"
            )

    @property
    def no_number(self) -> str:
        """What is wrong with a cell that is not spelt as a number."""
        spelling = f"the decimal mark {self.decimal!r}, no unit and no mark for thousands"
        return f"where a finite number should be, with {spelling}"


def _separator(head: str) -> str:
    """The sniffer sees an x for each cell, and the last row so often that no title outweighs it."""
    shape = re.sub(r'"[^"]*"|[^\t;|, \n"]+', "x", head).replace('"', "")
    lines = [re.sub(" +", " ", line.strip(" ")) for line in shape.split("\n") if "x" in line]
    lines = [line for line in lines if line != "x"]
    sample = lines[:5] + lines[5:][-15:] + lines[-1:] * 200
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    try:
        return sniffer.sniff("\n".join(sample), _SEPARATORS).delimiter
    except csv.Error:
        raise ValueError(
            "it needs two columns or more, separated by commas, semicolons, tabs, bars or spaces"
        ) from None


def _reach(row: list[str]) -> int:
    return max((j + 1 for j, cell in enumerate(row) if cell), default=0)


def _is_data(row: list[str], below: list[str]) -> bool:
    """Whether a row has numbers wherever the next has, and they are not the numbers of classes."""
    cells = [cell for cell, under in zip(row, below, strict=False) if _cells.is_number(under)]
    if not cells or not all(map(_cells.is_number, cells)):
        return False
    if not all(map(str.isdecimal, cells)) or len(set(cells)) < len(cells):
        return True
    counting = set(cells) == {str(j) for j in range(len(cells))}
    return not counting and all(cell.isdecimal() for cell in below if _cells.is_number(cell))


def _header(rows: Rows, label_keys: Collection[str]) -> tuple[int, list[str] | None]:
    """The number of rows above the data, and the header if there is one."""
    filled = [i for i, row in enumerate(rows) if any(row)]
    last_column = median_low([_reach(rows[i]) for i in filled[len(filled) // 2 :]])
    first = next(i for i in filled if _reach(rows[i]) >= last_column)
    row, below = rows[first], next((rows[i] for i in filled if i > first), rows[first])
    if any(_cells.key(cell) in label_keys for cell in row) or not _is_data(row, below):
        return first + 1, row
    if first == filled[0]:
        return first, None
    above = rows[filled[filled.index(first) - 1]]
    if len(above) == len(row) - 1 > 1 and all(above) and not re.fullmatch(r".*[.,]\d+", row[0]):
        return first, ["", *above]  # R writes no name above the names of the rows
    raise ValueError(
        f"it has columns with no name: row {first + 1} fills {_reach(row)} columns, and the row "
        f"above it names only {listed(above[: _reach(above)])}. Give each column a name"
    )


def _decimal_mark(rows: Rows, separator: str) -> str:
    """The mark of most numbers. Those like 1,200, which could hold thousands, have no say."""
    numbers = [cell for row in rows for cell in row if _cells.is_number(cell)]
    clear = [cell for cell in numbers if not re.fullmatch(r"\D?[1-9]\d{0,2}[.,]\d{3}", cell)]
    marks = Counter("".join(clear))
    if marks[","] == marks["."]:
        return "," if separator == ";" else "."
    return "," if marks[","] > marks["."] else "."


def _require_whole_rows(table: Table, separator: str, width: int) -> None:
    """Refuse cells past the header, and a cell in which a stray quotation mark took in a row."""

    def holds_a_row(cell: str) -> bool:
        fields = cell.replace("\n", separator).split(separator) if "\n" in cell else []
        return len(fields) > width and sum(_cells.is_number(each.strip()) for each in fields) > 1

    for j in range(width, len(table.header)):
        table.refuse(j, table.text(j) != "", "which is past the last column of the header")
    for j in table.frame.select_dtypes(exclude=["number", "bool"]):
        swallowed = np.array([holds_a_row(cell) for cell in table.text(j)])
        table.refuse(j, swallowed, "where a stray quotation mark takes in the rows after it")


def _read_delimited(text: str, label_keys: Collection[str]) -> Table:
    if comments := re.match(r"(# .*\n)+", text):  # as np.savetxt writes a header
        text = re.sub(r"(?m)^# ", "", text, count=comments[0].count("\n"))
    head = [line[0].strip(" \n") + "\n" for line in islice(re.finditer(r".*\n|.+", text), _HEAD)]
    separator = _separator("".join(head))
    reader = csv.reader(head, delimiter=separator, skipinitialspace=True)
    rows = [[_cells.tidy(cell) for cell in row] for row in reader]
    skip, given = _header(rows, label_keys)
    if not any(map(any, rows[skip:])):
        raise ValueError(f"it has a header ({listed(given or [])}) but no rows")
    header = given or [str(j) for j in range(len(rows[skip]))]
    padded = header + [""] * (max(map(len, rows[skip:])) - len(header))
    decimal, content = _decimal_mark(rows[skip:], separator), text.encode()

    def parse(**options: object) -> pd.DataFrame:
        return pd.read_csv(
            io.BytesIO(content),
            sep=r"\s+" if separator == " " else separator,
            decimal=decimal,
            names=range(len(padded)),
            index_col=False,
            skiprows=skip,
            skipinitialspace=True,
            keep_default_na=False,
            na_values=[""],
            low_memory=False,
            **options,
        )

    def as_written(j: int) -> pd.Series:
        return parse(usecols=[j], dtype=str)[j]

    frame = parse().dropna(how="all")
    lines = np.flatnonzero([bool(line.strip(b" \n")) for line in io.BytesIO(content)]) + 1
    table = Table(frame, padded, given is not None, decimal, lines[lines > skip], as_written)
    _require_whole_rows(table, separator, len(header))
    return table


def _read_parquet(path: Path, limit: int) -> Table:
    """The index is a column, unless it just counts the rows."""
    try:
        from pyarrow import ArrowException, parquet
    except ImportError:
        raise ValueError("Parquet needs pyarrow: pip install pyarrow, or save it as CSV") from None
    try:
        meta = parquet.read_metadata(path)
        groups = [meta.row_group(i) for i in range(meta.num_row_groups)]
        chunks = [group.column(j) for group in groups for j in range(group.num_columns)]
        sizes = [max(8 * chunk.num_values, chunk.total_uncompressed_size) for chunk in chunks]
        _files.require_size(sum(sizes), limit)
        # As categories, a long text that repeats is held once.
        frame = pd.read_parquet(path, read_dictionary=meta.schema.names)
    except (OSError, ArrowException) as error:
        raise ValueError(f"it is damaged, or not Parquet ({error})") from None
    if frame.empty:
        raise ValueError("it has no rows")
    frame = frame.reset_index(drop=isinstance(frame.index, pd.RangeIndex), allow_duplicates=True)
    header = [_cells.tidy(str(name)) for name in frame.columns]
    frame.columns = range(len(header))
    for j in frame.columns[frame.dtypes == np.dtype(object)]:  # such as lists, and dates
        frame[j] = frame[j].map(str, na_action="ignore")
    return Table(frame, header, True, ".", np.arange(len(frame)) + 1, frame.get)


def read(path: Path, encoding: str | None, limit: int, label_keys: Collection[str]) -> Table:
    """A table. A first row that has one of the `label_keys` is a header, whatever else it holds."""
    if path.suffix.lower() in PARQUET:
        return _read_parquet(path, limit)
    try:
        return _read_delimited(_text.read_text(path, encoding), label_keys)
    except (csv.Error, pd.errors.ParserError) as error:
        raise ValueError(
            f"a row has too many fields, or a quotation mark is not closed ({str(error).strip()})"
        ) from None
