"""A multilabel set as text: its name, its test file, and its split if it has none."""

import re
import warnings
from pathlib import Path

import numpy as np

from topklib import _files
from topklib._checks import Array
from topklib.data import _arff, _content, _svmlight

_TRAIN = re.compile(r"train(ing)?", re.IGNORECASE)
_PART = re.compile(r"((?<![A-Za-z])(?i:train|test)|Train|Test)(?i:ing)?(?![a-z])")
"""`train` or `test` as a word of its own, unlike those in `strain` and `contest`."""


def _test_file(path: Path) -> tuple[Path, re.Match] | None:
    """The file with `test` in place of a `train`, and that place. The last is tried first."""
    for word in reversed(list(_TRAIN.finditer(path.name))):
        case = str.upper if word[0].isupper() else str.title if word[0].istitle() else str.lower
        for test in (case("testing"), case("test")) if word[1] else (case("test"),):
            twin = path.with_name(path.name[: word.start()] + test + path.name[word.end() :])
            for candidate in (twin, *_content.other_packings(twin)):
                if candidate.is_file():
                    return candidate, word
    return None


def _without(stem: str, word: re.Match | None) -> str:
    if word is None:
        return stem
    before, after = stem[: word.start()].rstrip("-_. "), stem[word.end() :]
    return (before + after).strip("-_. ") or stem


def read(path: Path, encoding: str | None) -> tuple[str, dict[str, Array]]:
    """The set's name and its arrays, from a file and the test file beside it if there is one."""
    plain, twin = _content.unpacked_name(path), _test_file(path)
    word = twin[1] if twin else next(reversed(list(_PART.finditer(plain.stem))), None)
    name, texts = _without(plain.stem, word), {}
    for file in [path, _files.existing(twin[0])] if twin else [path]:
        with _files.naming(file):
            texts[file], notes = _content.read_text(file, encoding, _files.MAX_BYTES)
        for note in notes:
            warnings.warn(note, stacklevel=3)
    if plain.suffix.lower() == ".arff":
        xs, ys, classes = _arff.read(texts, name)
    else:
        xs, ys, classes = _svmlight.read(texts)
    if not twin:
        if word and _TRAIN.match(word[0]):
            warnings.warn(
                f"{path} has no test file beside it, so a random 30% of its rows are the test rows",
                stacklevel=3,
            )
        order = np.random.default_rng(0).permutation(xs[0].shape[0])
        parts = [np.sort(rows) for rows in np.split(order, [round(0.7 * len(order))])]
        xs, ys = [xs[0][rows] for rows in parts], [ys[0][rows] for rows in parts]
    arrays = {"x_train": xs[0], "y_train": ys[0], "x_test": xs[1], "y_test": ys[1]}
    return name, arrays | {"classes": classes}
