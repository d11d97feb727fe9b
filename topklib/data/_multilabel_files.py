"""A multilabel set as text."""

import warnings
from pathlib import Path

from topklib import _files
from topklib._checks import Array
from topklib.data import _arff, _content, _svmlight, splits


def read(name: str, files: list[Path], encoding: str | None) -> dict[str, Array]:
    """The arrays of one file, or of a training file and a test file."""
    path, texts = files[0], {}
    for file in files:
        with _files.naming(file):
            texts[file], notes = _content.read_text(file, encoding, _files.MAX_BYTES)
        for note in notes:
            warnings.warn(note, stacklevel=3)
    if _content.unpacked_name(path).suffix.lower() == ".arff":
        xs, ys, classes = _arff.read(texts, name)
    else:
        xs, ys, classes = _svmlight.read(texts)
    if len(files) == 1:
        with _files.naming(path):
            parts = splits.split_rows(xs[0].shape[0])
        xs, ys = [xs[0][rows] for rows in parts], [ys[0][rows] for rows in parts]
    arrays = {"x_train": xs[0], "y_train": ys[0], "x_test": xs[1], "y_test": ys[1]}
    return arrays | {"classes": classes}
