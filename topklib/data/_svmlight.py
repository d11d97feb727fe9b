"""Multilabel svmlight text, through scikit-learn."""

import io
import re
from pathlib import Path

import numpy as np
import scipy.sparse
from sklearn.datasets import load_svmlight_file

from topklib import _files
from topklib._checks import Array

_MOST_LABELS = 50_000_000
_FEW_LABELS = 4_000_000
"""Above the widest public sets. More need a file with a label for every hundred of them."""


def _load(lines: list[str]) -> tuple[Array, list[tuple[float, ...]]]:
    stream = io.BytesIO("\n".join(lines).encode())
    return load_svmlight_file(stream, multilabel=True, zero_based=True)


def _strict_line(number: int, line: str) -> str:
    """The line as scikit-learn wants it: no spaces among the labels, and features in order."""
    words = re.sub(r"\s*,\s*(?=[^\s:]+(\s|$))", ",", line).split()
    labels = [words.pop(0).rstrip(",")] if ":" not in words[0] else []
    try:
        [float(label) for each in labels for label in each.split(",")]
        pairs = [word.split(":") for word in words if not word.startswith("qid:")]
        features = {int(index): float(value) for index, value in pairs}
        valid = len(features) == len(pairs) and all(0 <= index < 2**31 for index in features)
    except ValueError:
        valid = False
    if not valid:
        raise ValueError(
            "it is not .npz or .arff, nor svmlight text such as '0,3 1:0.5 7:1' with each feature "
            f"once: line {number} is {line[:60]!r}"
        )
    return " ".join([*labels, *(f"{index}:{features[index]}" for index in sorted(features))])


def _rows(text: str) -> tuple[dict[int, str], tuple[int, ...] | None]:
    """The rows by their line number, and the header of rows, features and labels if there is one.

    scikit-learn writes a row with no labels and no features as one space.
    """
    lines = dict(enumerate(text.removesuffix("\n").split("\n"), 1))
    lines = {i: line.split("#")[0] for i, line in lines.items() if line.lstrip()[:1] != "#"}
    filled = {i: line for i, line in lines.items() if line.strip()}
    first = next(iter(filled), 0)
    header = re.fullmatch(r"\s*(\d+)\s+(\d+)\s+(\d+)\s*", filled.get(first, ""))
    if header:
        del filled[first]
        lines = {i: line for i, line in lines.items() if i > first}
    sizes = tuple(map(int, header.groups())) if header else None
    for rows in (filled, lines):
        if sizes and len(rows) == sizes[0]:
            return rows, sizes
    return {i: line for i, line in lines.items() if i in filled or line == " "}, sizes


def _read_one(text: str) -> tuple[Array, Array, bool]:
    """Features, labels, and whether the file has the extreme-classification header."""
    lines, header = _rows(text)
    filled = {i: line for i, line in lines.items() if line.strip()}
    try:
        x, sets = _load(list(filled.values()))
    except (ValueError, OverflowError):
        x, sets = _load([_strict_line(i, line) for i, line in filled.items()])
    labels = np.array([label for row in sets for label in row])
    if not x.nnz or not len(labels):
        raise ValueError("it holds no svmlight rows with labels and features")
    most = min(_MOST_LABELS, max(_FEW_LABELS, 100 * len(labels)))
    for bad in labels[~((labels >= 0) & (labels < most) & (labels == labels.round()))][:1]:
        line = next(i for i, row in zip(filled, sets) if np.isclose(row, bad, 0, 0, True).any())
        raise ValueError(
            f"its labels must be whole numbers from 0 to {most - 1}, but line {line} has {bad:.15g}"
        )
    found = (len(lines), x.shape[1], int(labels.max()) + 1)
    rows, features, n = header or found
    # Features that are numbered from 1 need one column more than the header counts.
    if rows != found[0] or features + 1 < found[1] or not found[2] <= n <= most:
        raise ValueError(
            f"its header gives (rows, features, labels) = {rows, features, n}, not {found}"
        )
    filled_before = np.cumsum([0, *(i in filled for i in lines)])
    starts = np.cumsum([0, *map(len, sets)])[filled_before]
    y = scipy.sparse.csr_array((np.ones(len(labels)), labels.astype(int), starts), (rows, n))
    y.sum_duplicates()
    shape = (rows, max(features, found[1]))
    x = scipy.sparse.csr_array((x.data, x.indices, x.indptr[filled_before]), shape)
    return x, y.sign(), header is not None


def read(texts: dict[Path, str]) -> tuple[list[Array], list[Array], np.ndarray]:
    """The features and the labels of each file, and the labels' numbers."""
    parts = []
    for file, text in texts.items():
        with _files.naming(file):
            parts.append(_read_one(text))
    xs, ys, headers = (list(column) for column in zip(*parts))
    for matrices in (xs, ys):
        width = max(matrix.shape[1] for matrix in matrices)
        for matrix in matrices:
            matrix.resize(matrix.shape[0], width)
    if not any(headers) and all(x.indices.min() > 0 for x in xs):  # numbered from 1
        xs = [x[:, 1:] for x in xs]
    return xs, ys, np.arange(ys[0].shape[1])
