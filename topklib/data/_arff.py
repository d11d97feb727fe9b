"""The ARFF files of Mulan and MEKA, through liac-arff."""

import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import arff
import numpy as np
import scipy.sparse

from topklib import _files
from topklib._checks import Array
from topklib.data._text import unpacked_name

_MOST_DENSE = 2**27
"""The number of entries above which categories that are spelled out stay sparse."""


def _unescaped(name: str) -> str:
    return re.sub(r"\\(.)", r"\1", re.sub(r"(?<!\\)\\$", "'", name))


def _xml_labels(file: Path) -> list[str]:
    with _files.naming(file):
        try:
            nodes = ElementTree.parse(file).iterfind(".//{*}label")
        except ElementTree.ParseError as error:
            raise ValueError(f"it is not valid XML ({error})") from None
        names = [node.get("name", "") for node in nodes]
        if len(set(names)) < max(2, len(names)):
            raise ValueError("it must list at least two labels, each once")
    return names


def _label_names(path: Path, name: str, content: dict[str, Any]) -> list[str]:
    """From the set's XML file, from MEKA's `-C`, or from the XML file of a shorter name."""
    attributes = [_unescaped(each) for each, _ in content["attributes"]]
    count = re.search(r"(?:^|[\s:])-C\s+(-?\d+)", content["relation"])
    stems = [unpacked_name(path).stem, name]
    if not count:
        stems += [name[: cut.start()] for cut in re.finditer(r"(?<=.)[-_. ]", name)][::-1]
    for file in (path.with_name(f"{stem}.xml") for stem in stems):
        if file.is_file():
            return [each if each in attributes else _unescaped(each) for each in _xml_labels(file)]
    if not count:
        raise ValueError(
            f"{path}: the labels are listed in {name}.xml, which is missing, or counted as in "
            "MEKA, by @relation 'name: -C 6'"
        )
    n = int(count[1])
    if not 2 <= abs(n) < len(attributes):
        raise ValueError(f"{path}: -C {n} must leave at least two labels and one feature")
    return attributes[:n] if n > 0 else attributes[n:]


def _for_liac(text: str) -> str:
    """The text without what Weka allows and liac-arff does not."""
    data = re.search(r"^[ \t]*@data", text, re.IGNORECASE | re.MULTILINE)
    header, rows = (text[: data.start()], text[data.start() :]) if data else (text, "")
    header = re.sub(r"(?im)^[ \t]*(@\w+)[ \t]+", r"\1 ", header)
    # liac-arff would cut 4.75 in an integer attribute to 4.
    header = re.sub(
        r"(?im)^(@attribute .*\s)(integer|real|numeric)[ \t]*([\[(].*[\])])?[ \t]*$",
        r"\1numeric",
        header,
    )
    if re.search(r"(?m)[,}][ \t]*\{[ \t]*[-+.\deE]+[ \t]*\}[ \t]*$", rows):
        raise ValueError("its rows have weights, which training cannot use: save it without them")
    return header + re.sub(r"(?m),[ \t]*$", "", rows)


def _parse(text: str) -> tuple[dict[str, Any], scipy.sparse.csc_array, bool]:
    """The header, the rows with nominal values as their positions, and whether it is sparse."""
    text = _for_liac(text)
    sparse = not re.search(r"^[ \t]*[^\s{%@]", text, re.MULTILINE)
    try:
        content = arff.loads(
            text, encode_nominal=True, return_type=arff.LOD if sparse else arff.DENSE
        )
    except (arff.ArffException, IndexError) as error:
        # Its own message takes the offending line for a template, and can fail to print.
        line = getattr(error, "line", "?")
        raise ValueError(f"it is not valid ARFF: {type(error).__name__} at line {line}") from None
    attributes, rows = content["attributes"], content.pop("data")
    if strings := [name for name, kind in attributes if kind == "STRING"]:
        raise ValueError(
            f"the attribute {strings[0]!r} is text: only numbers and categories are read"
        )
    if not rows:
        raise ValueError("it has no rows")
    if sparse:
        starts = np.cumsum([0, *map(len, rows)])
        values = np.array([value for row in rows for value in row.values()], dtype=float)
        columns = np.array([column for row in rows for column in row], dtype=int)
        matrix = scipy.sparse.csr_array((values, columns, starts), (len(rows), len(attributes)))
    else:
        matrix = scipy.sparse.csr_array(np.array(rows, dtype=float))
    entries = matrix.tocoo()
    if np.isnan(entries.data).any():
        i = np.isnan(entries.data).argmax()
        name = attributes[entries.col[i]][0]
        raise ValueError(f"the value of {name!r} is missing in data row {entries.row[i] + 1}")
    return content, matrix.tocsc(), sparse


def _decode(column: scipy.sparse.csc_array, kind: Any) -> scipy.sparse.csc_array:
    """Numbers as they are, numeric categories as their numbers, and other categories one-hot."""
    if not isinstance(kind, list) or kind == ["0", "1"]:
        return column
    codes = column.toarray()[:, 0].astype(int)
    try:
        return scipy.sparse.csc_array(np.array(kind, dtype=float)[codes, None])
    except ValueError:
        places = (np.arange(len(codes)), codes)
        return scipy.sparse.csc_array((np.ones(len(codes)), places), (len(codes), len(kind)))


def _features_and_labels(
    attributes: list, matrix: scipy.sparse.csc_array, labels: list[str]
) -> tuple[Array, Array]:
    columns = {
        _unescaped(name): _decode(matrix[:, [j]], kind) for j, (name, kind) in enumerate(attributes)
    }
    for label in labels:
        if label not in columns:
            raise ValueError(f"the label {label!r} of the XML file is not among its attributes")
        if columns[label].shape[1] != 1 or not np.isin(columns[label].data, (0, 1)).all():
            raise ValueError(f"the label {label!r} must take the values 0 and 1")
    y = scipy.sparse.hstack([columns.pop(label) for label in labels], format="csr")
    if not columns:
        raise ValueError("it has labels but no features")
    return scipy.sparse.hstack(list(columns.values()), format="csr"), y


def read(texts: dict[Path, str], name: str) -> tuple[list[Array], list[Array], np.ndarray]:
    """The features and the labels of each file, and the labels' names."""
    xs, ys, first, attributes, labels = [], [], next(iter(texts)), None, list[str]()
    for file, text in texts.items():
        with _files.naming(file):
            content, matrix, sparse = _parse(text)
        if file == first:
            attributes, labels = content["attributes"], _label_names(file, name, content)
        with _files.naming(file):
            if content["attributes"] != attributes:
                raise ValueError(f"its attributes differ from those of {first.name}")
            x, y = _features_and_labels(content["attributes"], matrix, labels)
        sparse |= x.shape[0] * x.shape[1] > max(_MOST_DENSE, 10 * len(text))
        xs.append(x if sparse else x.toarray())
        ys.append(y if sparse else y.toarray())
    return xs, ys, np.array(labels)
