"""Training and test rows of a data set in text: two files side by side, or one that is split."""

import filecmp
import re
import warnings
from pathlib import Path

import numpy as np

from topklib import _files
from topklib._files import PathLike
from topklib.data import _text

_TRAIN = re.compile(r"train(ing)?", re.IGNORECASE)
_PART = re.compile(r"((?<![A-Za-z])(?i:train|test)|Train|Test)(?i:ing)?(?![a-z])")
"""`train` or `test` as a word of its own, unlike those in `strain` and `contest`."""


def _test_file(path: Path) -> tuple[Path, re.Match] | None:
    """The file with `test` in place of a `train`, and that place. The last is tried first."""
    for word in reversed(list(_TRAIN.finditer(path.name))):
        case = str.upper if word[0].isupper() else str.title if word[0].istitle() else str.lower
        for test in (case("testing"), case("test")) if word[1] else (case("test"),):
            twin = path.with_name(path.name[: word.start()] + test + path.name[word.end() :])
            packed = [Path(f"{_text.unpacked_name(twin)}{end}") for end in ("", *_text.PACKINGS)]
            for candidate in (twin, *packed):
                if candidate.is_file():
                    return candidate, word
    return None


def _without(stem: str, word: re.Match | None) -> str:
    if word is None:
        return stem
    before, after = stem[: word.start()].rstrip("-_. "), stem[word.end() :]
    return (before + after).strip("-_. ") or stem


def with_test_file(path: Path) -> list[Path]:
    """A file, and the test file beside it if there is one."""
    twin = None if path.suffix.lower() == ".npz" else _test_file(path)
    return [path, twin[0]] if twin else [path]


def name_and_files(path: Path, test: PathLike | None = None) -> tuple[str, list[Path]]:
    """The set's name, and its file with the test file: the given one, or one beside it."""
    stem, twin = _text.unpacked_name(path).stem, None if test else _test_file(path)
    if twin:
        return _without(stem, twin[1]), [path, _files.existing(twin[0])]
    word = next(reversed(list(_PART.finditer(stem))), None)
    if test:
        if filecmp.cmp(path, _files.existing(test), shallow=False):
            raise ValueError(f"{test} holds the training rows of {path}, so it is no test file")
        return _without(stem, word), [path, _files.existing(test)]
    if word and _TRAIN.match(word[0]):
        warnings.warn(
            f"{path} has no test file beside it, so a random 30% of its rows are the test rows",
            stacklevel=3,
        )
    return _without(stem, word), [path]


def split_rows(total: int) -> list[np.ndarray]:
    """Row numbers to train on, and a fixed random 30% to test on."""
    if total < 2:
        raise ValueError("one row is too few to train on some and test on others")
    order = np.random.default_rng(0).permutation(total)
    return [np.sort(rows) for rows in np.split(order, [round(0.7 * total)])]
