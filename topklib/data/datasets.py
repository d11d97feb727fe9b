"""Data sets: the three that are embedded, and users' own."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import scipy.sparse

from topklib import _checks as check
from topklib import _files
from topklib._checks import Array
from topklib._files import PathLike
from topklib._labels import label_vector
from topklib._sparse import label_matrix, sparse_matrix
from topklib.data import _arff, _banking77, _features, _svmlight, _text, splits

__all__ = ["Dataset", "load_dataset"]

_EMBEDDED = {"letter": "letter.npz", "banking77": "banking77-train.csv", "yeast": "yeast.npz"}
_PARTS = ("x_train", "y_train", "x_test", "y_test")
_CSR_PARTS = ("data", "indices", "indptr", "shape")


@dataclass(frozen=True)
class Dataset:
    """Features and labels in two parts. Labels are (N,) column numbers, or (N, L) of 0 and 1.

    Where the features were made from sentences, `text_train` and `text_test` hold those.
    """

    name: str
    x_train: Array
    y_train: Array
    x_test: Array
    y_test: Array
    classes: np.ndarray
    text_train: np.ndarray | None = None
    text_test: np.ndarray | None = None

    @property
    def multilabel(self) -> bool:
        """Whether a row can have several labels."""
        return self.y_train.ndim == 2


def source_path(source: PathLike) -> Path:
    """The file of an embedded data set, or the user's own."""
    if str(source).lower() in _EMBEDDED:
        return Path(__file__).with_name(_EMBEDDED[str(source).lower()])
    if not Path(source).suffix and not Path(source).expanduser().exists():
        raise FileNotFoundError(
            f"{source}: no such file, and the embedded data sets are {', '.join(_EMBEDDED)}; "
            "`topklib features` makes a data set from images"
        )
    return _files.existing(source)


def portable_source(source: PathLike) -> str:
    """An embedded name or an absolute path, which means the same in another process."""
    name = str(source).lower()
    return name if name in _EMBEDDED else str(source_path(source).absolute())


def source_checksum(source: PathLike) -> str:
    """The SHA-256 of a data set's file."""
    return _files.checksum(source_path(source))


def load_dataset(
    source: PathLike = "letter",
    *,
    label_column: str | None = None,
    test: PathLike | None = None,
    encoding: str | None = None,
) -> Dataset:
    """Read "letter", "banking77", "yeast", .npz, a CSV or Parquet table, ARFF or svmlight.

    A table's labels are in `label_column`, by default "label". The test rows of a table or a text
    file are in the file `test`, or else in the one beside it with "test" in place of "train" in its
    name. If there is none, they are a fixed random 30% of the rows. `encoding` names the encoding
    of a text file that is neither Unicode nor cp1252. See docs/files.md.

    >>> load_dataset("letter").x_train.shape
    (16000, 16)
    """
    if test and (str(source).lower() in _EMBEDDED or Path(source).suffix.lower() == ".npz"):
        raise ValueError(f"{source} has test rows of its own, so it takes no test file")
    if str(source).lower() == "banking77":
        arrays = {key: array.copy() for key, array in _banking77.arrays().items()}
        data = _checked("banking77", arrays)
        return replace(data, text_train=arrays["text_train"], text_test=arrays["text_test"])
    path = source_path(source)
    if path.suffix.lower() == ".npz":
        name = path.stem
        with _files.naming(source):
            arrays = _from_npz(path)
    else:
        name, files = splits.name_and_files(path, test)
        if _features.is_table(path, label_column):
            arrays = _features.read(files, label_column, encoding)
        else:
            arrays = _from_multilabel_text(name, files, encoding)
    with _files.naming(source):
        return _checked(name, arrays)


def _from_npz(path: Path) -> dict[str, Array]:
    arrays: dict[str, Array] = _files.read_npz(path)
    for part in _PARTS:
        if f"{part}_indptr" in arrays:
            keys = [f"{part}_{piece}" for piece in _CSR_PARTS]
            _files.require_arrays(arrays, *keys)
            *pieces, shape = (arrays[key] for key in keys)
            arrays[part] = scipy.sparse.csr_array(tuple(pieces), shape=tuple(shape))
            arrays[part].check_format()
    if "x_train" not in arrays and {"scores", "logits", "probs"} & set(arrays):
        raise ValueError("it holds a model's scores, and no features: pass it as --base")
    _files.require_arrays(arrays, *_PARTS)
    return arrays


def _from_multilabel_text(name: str, files: list[Path], encoding: str | None) -> dict[str, Array]:
    texts = {}
    for file in files:
        with _files.naming(file):
            texts[file] = _text.read_text(file, encoding)
    is_arff = _text.unpacked_name(files[0]).suffix.lower() == ".arff"
    xs, ys, classes = _arff.read(texts, name) if is_arff else _svmlight.read(texts)
    if len(files) == 1:
        with _files.naming(files[0]):
            parts = splits.split_rows(xs[0].shape[0])
        xs, ys = [xs[0][rows] for rows in parts], [ys[0][rows] for rows in parts]
    return dict(zip(_PARTS, (xs[0], ys[0], xs[1], ys[1]), strict=True), classes=classes)


def _finite(features: Array) -> Array:
    """A finite matrix of floats, at the precision that it came in."""
    if scipy.sparse.issparse(features):
        return sparse_matrix(features, "features")
    check.feature_matrix(features, keep_precision=True)
    return check.as_floats(features, "features").numpy()


def _checked(name: str, arrays: dict[str, Array]) -> Dataset:
    x, y, classes = [], [], arrays.get("classes")
    multilabel = arrays["y_train"].ndim == 2 and arrays["y_train"].shape[1] > 1
    if classes is not None:
        classes = np.ravel(classes).astype(str) if classes.dtype.kind == "S" else np.ravel(classes)
    named = arrays["y_train"].dtype.kind in "US"
    if named:
        arrays |= {key: arrays[key].astype(str) for key in ("y_train", "y_test")}
        if classes is None:
            classes = np.union1d(arrays["y_train"], arrays["y_test"])
    for part in ("train", "test"):
        features, labels = arrays[f"x_{part}"], arrays[f"y_{part}"]
        check.same_rows(features, f"x_{part}", labels, f"y_{part}")
        with _files.naming(f"the {part} rows"):
            if scipy.sparse.issparse(features) and not multilabel:
                raise ValueError("features must be dense, unless the set is multilabel")
            x.append(_finite(features))
            if multilabel:
                matrix = label_matrix(labels)
                y.append(matrix if scipy.sparse.issparse(matrix) else matrix.byte().numpy())
            else:
                n = None if classes is None else len(classes)
                y.append(label_vector(labels, n, classes if named else None).numpy())
    for letter, (train, test) in (("x", x), ("y", y)):
        if train.shape[1:] != test.shape[1:]:
            raise ValueError(
                f"{letter}_train has shape {train.shape}, but {letter}_test {test.shape}"
            )
    n = y[0].shape[1] if multilabel else int(max(part.max() for part in y)) + 1
    if classes is None:
        if n > max(100_000, y[0].shape[-1]):
            raise ValueError(f"labels must be column numbers or names, but one is {n - 1}")
        classes = np.arange(n)
    if len(classes) < 2 or (multilabel and len(classes) != n):
        raise ValueError(
            f"it has {len(classes)} classes, and needs {n if multilabel else 'at least 2'}"
        )
    wide = any(part.dtype == np.float64 and check.blurred_columns(part).any() for part in x)
    x_train, x_test = (part.astype(np.float64 if wide else np.float32, copy=False) for part in x)
    return Dataset(name, x_train, y[0], x_test, y[1], classes)
