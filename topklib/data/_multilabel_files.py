"""Mulan's ARFF through liac-arff, and svmlight text through scikit-learn."""

import codecs
import io
import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import arff
import numpy as np
import scipy.sparse
from sklearn.datasets import load_svmlight_file

from topklib import _files
from topklib._checks import Array
from topklib.data._text import detect_encoding

_MOST_COLUMNS = 50_000_000


def read(path: Path, encoding: str | None) -> tuple[str, dict[str, Array]]:
    """The set's name and its arrays, from a file and the test file beside it if there is one."""
    name = re.sub(r"[-_.]?(train|test)[-_.]?", "", path.stem, flags=re.IGNORECASE) or path.stem
    files = [path]
    for word, other in (("train", "test"), ("Train", "Test"), ("TRAIN", "TEST")):
        if word in path.name and (twin := path.with_name(path.name.replace(word, other))).exists():
            files.append(_files.existing(twin))
    xs, ys, classes = (
        _arff_files(files, name, encoding) if path.suffix.lower() == ".arff" else _svm(files)
    )
    if len(files) == 1:
        order = np.random.default_rng(0).permutation(xs[0].shape[0])
        parts = [np.sort(rows) for rows in np.split(order, [round(0.7 * len(order))])]
        xs, ys = [xs[0][rows] for rows in parts], [ys[0][rows] for rows in parts]
    arrays = {"x_train": xs[0], "y_train": ys[0], "x_test": xs[1], "y_test": ys[1]}
    return name, arrays | {"classes": np.asarray(classes)}


def _label_names(path: Path, name: str) -> list[str]:
    candidates = [path.with_name(f"{stem}.xml") for stem in dict.fromkeys((path.stem, name))]
    found = next((file for file in candidates if file.is_file()), None)
    if found is None:
        raise ValueError(
            f"{path}: the labels are listed in {candidates[-1].name}, which is missing"
        )
    with _files.naming(found):
        try:
            nodes = ElementTree.parse(found).iterfind(".//{*}label")
        except ElementTree.ParseError as error:
            raise ValueError(f"it is not valid XML ({error})") from None
        names = [node.get("name", "") for node in nodes]
        if len(set(names)) < max(2, len(names)):
            raise ValueError("it must list at least two labels, each once")
    return names


def _arff_files(
    files: list[Path], name: str, encoding: str | None
) -> tuple[list[Array], list[Array], list[str]]:
    labels, parts = _label_names(files[0], name), []
    for file in files:
        with _files.naming(file):
            parts.append(_arff(file, labels, encoding))
            if parts[-1][2] != parts[0][2]:
                raise ValueError(f"its attributes differ from those of {files[0].name}")
    return [part[0] for part in parts], [part[1] for part in parts], labels


def _parse_arff(text: str) -> tuple[list[tuple[str, Any]], scipy.sparse.csc_array, bool]:
    """The attributes, the rows with nominal values as their positions, and whether it is sparse."""
    sparse = not re.search(r"^\s*[^\s{%@]", text, re.MULTILINE)
    try:
        content = arff.loads(
            text, encode_nominal=True, return_type=arff.LOD if sparse else arff.DENSE
        )
    except (arff.ArffException, IndexError) as error:
        raise ValueError(f"it is not valid ARFF: {_describe(error)}") from None
    attributes, rows = content["attributes"], content["data"]
    if strings := [name for name, kind in attributes if kind == "STRING"]:
        raise ValueError(
            f"the attribute {strings[0]!r} is text: only numbers and categories are read"
        )
    if not rows:
        raise ValueError("it has no rows")
    if sparse:
        starts = np.cumsum([0, *map(len, rows)])
        values = np.array([value for row in rows for value in row.values()], dtype=np.float32)
        columns = np.array([column for row in rows for column in row], dtype=int)
        matrix = scipy.sparse.csr_array((values, columns, starts), (len(rows), len(attributes)))
    else:
        matrix = scipy.sparse.csr_array(np.array(rows, dtype=np.float32))
    entries = matrix.tocoo()
    for i in np.isnan(entries.data).nonzero()[0][:1]:
        name = attributes[entries.col[i]][0]
        raise ValueError(f"the value of {name!r} is missing in data row {entries.row[i] + 1}")
    return attributes, matrix.tocsc(), sparse


def _describe(error: Exception) -> str:
    try:
        return str(error)
    except (TypeError, ValueError):  # liac-arff formats the offending line as a template
        return f"{type(error).__name__} at line {getattr(error, 'line', '?')}"


def _decode(column: scipy.sparse.csc_array, kind: Any) -> scipy.sparse.csc_array:
    """Numbers as they are, numeric categories as their numbers, and other categories one-hot."""
    if not isinstance(kind, list) or kind == ["0", "1"]:
        return column
    try:
        table = np.array(kind, dtype=np.float32)[:, None]
    except ValueError:
        table = np.eye(len(kind), dtype=np.float32)
    return scipy.sparse.csc_array(table[column.toarray()[:, 0].astype(int)])


def _arff(path: Path, labels: list[str], encoding: str | None) -> tuple[Array, Array, list]:
    attributes, matrix, sparse = _parse_arff(path.read_text(encoding or detect_encoding(path)))
    columns = {name: _decode(matrix[:, [j]], kind) for j, (name, kind) in enumerate(attributes)}
    for label in labels:
        if label not in columns:
            raise ValueError(f"the label {label!r} of the XML file is not among its attributes")
        if columns[label].shape[1] != 1 or not np.isin(columns[label].data, (0, 1)).all():
            raise ValueError(f"the label {label!r} must take the values 0 and 1")
    y = scipy.sparse.hstack([columns.pop(label) for label in labels], format="csr")
    if not columns:
        raise ValueError("it has labels but no features")
    x = scipy.sparse.hstack(list(columns.values()), format="csr")
    return (x, y, attributes) if sparse else (x.toarray(), y.toarray(), attributes)


def _svm_file(path: Path) -> tuple[Array, Array, bool]:
    """Features, labels, and whether the file has the extreme-classification header."""
    raw, encoding = path.read_bytes().removeprefix(codecs.BOM_UTF8), detect_encoding(path)
    if encoding.startswith("utf-16") or b"\n" not in raw:
        raw = path.read_text(encoding).encode()
    stream = io.BytesIO(raw)
    header = re.match(rb"\s*(\d+)[ \t]+(\d+)[ \t]+(\d+)[ \t]*\r?\n", raw)
    stream.seek(header.end() if header else 0)
    try:
        x, sets = load_svmlight_file(stream, multilabel=True, zero_based=True, dtype=np.float32)
    except (ValueError, OverflowError) as error:
        raise ValueError(
            f"it is not .npz or .arff, nor svmlight text such as '0,3 1:0.5 7:1' ({error})"
        ) from None
    labels = np.array([label for row in sets for label in row])
    if not x.nnz or not len(labels):
        raise ValueError("it holds no svmlight rows with labels and features")
    if not ((labels >= 0) & (labels < _MOST_COLUMNS) & (labels == labels.round())).all():
        raise ValueError(f"its labels must be whole numbers from 0 to {_MOST_COLUMNS}")
    found = (x.shape[0], x.shape[1], int(labels.max()) + 1)
    rows, features, n = map(int, header.groups()) if header else found
    # Features that are numbered from 1 need one column more than the header counts.
    if rows != found[0] or features + 1 < found[1] or not found[2] <= n <= _MOST_COLUMNS:
        raise ValueError(
            f"its header gives (rows, features, labels) = {rows, features, n}, not {found}"
        )
    starts = np.cumsum([0, *map(len, sets)])
    y = scipy.sparse.csr_array((np.ones(len(labels)), labels.astype(int), starts), (rows, n))
    y.sum_duplicates()
    x.resize(rows, max(features, found[1]))
    return scipy.sparse.csr_array(x), y.sign(), header is not None


def _svm(files: list[Path]) -> tuple[list[Array], list[Array], list[int]]:
    parts = []
    for file in files:
        with _files.naming(file):
            parts.append(_svm_file(file))
    xs, ys, headers = (list(column) for column in zip(*parts))
    for matrices in (xs, ys):
        width = max(matrix.shape[1] for matrix in matrices)
        for matrix in matrices:
            matrix.resize(matrix.shape[0], width)
    if not any(headers) and all(x.indices.min() > 0 for x in xs):  # numbered from 1
        xs = [x[:, 1:] for x in xs]
    return xs, ys, list(range(ys[0].shape[1]))
