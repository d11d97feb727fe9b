"""How names and numbers are spelt in the cells of a table."""

import math
import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd

from topklib._labels import listed

_NUMBER = re.compile(r"[-+−]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|inf(inity)?)\s?%?", re.IGNORECASE)
_WHOLE = re.compile(r"[-+]?\d{1,15}([.,]0*)?|[-+]?\d\.\d+e\+\d\d", re.IGNORECASE)
_ID_NAME = re.compile(r"|unnamed \d+|(.* )?(id|index|idx)|row|no|nr")


def tidy(text: str) -> str:
    """Text with single plain spaces, none around it, and each accent spelt one way."""
    return " ".join(unicodedata.normalize("NFC", text).strip("\ufeff\u200b").split())


def key(name: str) -> str:
    """A column's name without case or punctuation."""
    return " ".join(re.findall(r"[^\W_]+", name.casefold()))


def is_id_name(name: str) -> bool:
    """Whether a column has no name, or one like `id`, `row` or `PassengerId`."""
    return bool(_ID_NAME.fullmatch(key(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))))


def find_column(header: Sequence[str], name: str, option: str) -> int:
    """The column called `name`: exactly, or else apart from case and punctuation."""
    exact = [j for j, each in enumerate(header) if each == tidy(name)]
    found = exact or [j for j, each in enumerate(header) if key(each) == key(name)]
    if len(found) != 1:
        raise ValueError(
            f"{len(found) or 'no'} columns are called {name!r}: choose another with {option}. "
            f"The columns are {listed(header)}"
        )
    return found[0]


def is_number(cell: str) -> bool:
    """Whether a cell is a number with either decimal mark."""
    return bool(_NUMBER.fullmatch(cell))


def number(cell: str, decimal: str) -> float:
    """The value of a cell, or NaN. A mark for thousands is never read."""
    if not is_number(cell) or ("," if decimal == "." else ".") in cell:
        return math.nan
    value = float(cell.rstrip("%").replace("−", "-").replace(",", "."))
    return value / 100 if cell.endswith("%") else value


def has_fractions(values: np.ndarray) -> bool:
    """Whether any of the numbers is not whole."""
    return bool((np.abs(values[np.isfinite(values)]) % 1).any())


def names(cells: np.ndarray) -> np.ndarray:
    """Labels or categories of any type as tidy text. If all are whole numbers, `3.0` is `3`."""
    cells = np.char.decode(cells, "utf-8") if cells.dtype.kind == "S" else cells
    codes, distinct = pd.factorize(cells.ravel(), use_na_sentinel=False)
    words = [tidy(str(each)) for each in distinct]
    if all(map(_WHOLE.fullmatch, words)):
        values = np.array([float(word.replace(",", ".")) for word in words])
        words = words if has_fractions(values) else [str(int(value)) for value in values]
    return np.array(words, dtype=object)[codes]
