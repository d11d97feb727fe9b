"""A file of stored scores in the place of a data set and its base model."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np

from topklib import _files
from topklib._files import PathLike
from topklib.data import Dataset, load_scores
from topklib.data.splits import split_rows
from topklib.experiments._bases import log_of
from topklib.sets.screening import sum_to_one
from topklib.training import BaseScores


def read(path: PathLike, **reading: Any) -> tuple[Dataset, BaseScores]:
    """A data set with no features, and its scores. Rows that sum to 1 are probabilities."""
    file = load_scores(path, **reading)
    if probabilities := sum_to_one(file.scores):
        file = load_scores(path, probabilities=True, **reading)
    grouped = ["The experiment treats rows as independent, and ignores their groups."]
    for note in file.notes + grouped * (file.groups is not None):
        warnings.warn(f"{path}: {note}", stacklevel=3)
    scores, y = log_of(file.scores) if probabilities else file.scores, file.labels
    with _files.naming(path):
        train, test = split_rows(len(y))
    none = np.empty((len(y), 0), np.float32)
    data = Dataset(Path(path).stem, none[train], y[train], none[test], y[test], file.classes)
    return data, BaseScores(scores[train], scores[train], scores[test])
