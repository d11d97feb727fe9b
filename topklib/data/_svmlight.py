"""Multilabel svmlight text, through scikit-learn."""

import io
import re
from pathlib import Path

import numpy as np
import scipy.sparse
from sklearn.datasets import load_svmlight_file

from topklib import _files
from topklib._checks import Array

_MOST_FEATURES = 2**26
_MOST_LABELS = 4_000_000
"""Above the widest public sets. More need a file with a label for every hundred of them."""


def _for_sklearn(line: str) -> str:
    """A row with no spaces among its labels, and its features in order. None is left empty."""
    words = line.partition("#")[0].replace(", ", ",").split()
    labels = [words.pop(0)] if words and ":" not in words[0] else []
    features = [word for word in words if not word.startswith("qid:")]
    features.sort(key=lambda word: int(word.partition(":")[0]))
    return " ".join([*labels, "qid:0", *features])


def _read_one(text: str) -> tuple[Array, Array, bool]:
    """Features, labels, and whether a first line counts the rows, features and labels."""
    # scikit-learn writes a row with no labels and no features as one space.
    lines = [line for line in text.split("\n") if line == " " or line.partition("#")[0].strip()]
    header = re.fullmatch(r"\s*(\d+)\s+(\d+)\s+(\d+)\s*", lines[0]) if lines else None
    try:
        rows = "\n".join(map(_for_sklearn, lines[1:] if header else lines))
        x, sets = load_svmlight_file(io.BytesIO(rows.encode()), multilabel=True, zero_based=True)
    except (ValueError, OverflowError) as error:
        raise ValueError(
            "it is not .npz, .csv or .arff, nor svmlight text such as '0,3 1:0.5 7:1' "
            f"({str(error)[:120]})"
        ) from None
    labels = np.array([label for row in sets for label in row])
    if not x.nnz or not len(labels):
        raise ValueError("it holds no svmlight rows with labels and features")
    most = max(_MOST_LABELS, 100 * len(labels))
    bad = labels[~((labels >= 0) & (labels < most) & (labels == labels.round()))]
    if len(bad):
        raise ValueError(
            f"its labels must be whole numbers from 0 to {most - 1}, not {bad[0]:.15g}"
        )
    found = (*x.shape, int(labels.max()) + 1)
    count, width, n = map(int, header.groups()) if header else found
    # Features that are numbered from 1 need one column more than the header counts.
    if count != found[0] or width + 1 < found[1] or not found[2] <= n <= most:
        raise ValueError(
            f"its header gives (rows, features, labels) = {count, width, n}, not {found}"
        )
    if width > _MOST_FEATURES:
        raise ValueError(f"it has {width:,} features, and the limit is {_MOST_FEATURES:,}")
    starts = np.cumsum([0, *map(len, sets)])
    y = scipy.sparse.csr_array((np.ones(len(labels)), labels.astype(int), starts), (count, n))
    y.sum_duplicates()
    x = scipy.sparse.csr_array(x)
    x.resize(count, max(width, found[1]))
    return x, y.sign(), header is not None


def read(texts: dict[Path, str]) -> tuple[list[Array], list[Array], np.ndarray]:
    """The features and the labels of each file, and the labels' numbers."""
    parts = []
    for file, text in texts.items():
        with _files.naming(file):
            parts.append(_read_one(text))
    xs, ys, headers = (list(column) for column in zip(*parts, strict=True))
    for matrices in (xs, ys):
        width = max(matrix.shape[1] for matrix in matrices)
        for matrix in matrices:
            matrix.resize(matrix.shape[0], width)
    if not any(headers) and all(x.indices.min() > 0 for x in xs):  # numbered from 1
        xs = [x[:, 1:] for x in xs]
    return xs, ys, np.arange(ys[0].shape[1])
