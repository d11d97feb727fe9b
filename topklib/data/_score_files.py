"""Find the scores, the labels and the groups in a table, or among NumPy's arrays."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from topklib import _checks as check
from topklib import _files
from topklib._labels import listed, match_columns
from topklib.data import _cells, _columns, _tables
from topklib.data._tables import Table

LIMIT = 2 * 2**30
LABEL_KEYS = {"label", "labels", "class", "target", "targets", "y", "y true", "y test"}
LABEL_KEYS |= {"true", "true label", "true class", "truth", "ground truth", "gt", "actual"}
LABEL_KEYS |= {"gold", "gold label"}
_SCORE_KEYS = ("logits", "probs", "probabilities", "proba", "probas", "y_score", "y_prob")


class Request(NamedTuple):
    """The arguments of `load_scores`, with the array of its file of labels."""

    probabilities: bool | None
    label_column: str | None
    labels: np.ndarray | None
    score_columns: str | Sequence[str] | None
    group_column: str | None
    encoding: str | None
    classes: list[str] | None
    require_labels: bool


class Found(NamedTuple):
    """The content of a file as it stands there. `names` are those of the scores, if any."""

    scores: np.ndarray
    labels: np.ndarray | None
    names: np.ndarray | None
    groups: np.ndarray | None
    features: np.ndarray | None = None
    ids: np.ndarray | None = None
    left_out: Sequence[str] = ()


def _only_labels(usual: dict[str, np.ndarray], asked: Request, present: list[str]) -> str | None:
    """The name of the labels among those with a `usual` name, which must not differ."""
    first = next(iter(usual), None)
    if first is None and asked.require_labels:
        raise ValueError(
            "nothing is called 'label': name the true labels with --label-column, or their file "
            f"with --labels. The names are {listed(present)}"
        )
    if first and not all(np.array_equal(usual[first], other) for other in usual.values()):
        raise ValueError(f"{listed([*usual])} could be the true labels: choose with --label-column")
    return first


def read_arrays(file: Path, asked: Request) -> Found:
    """An .npz archive, or an .npy file of scores alone."""
    if file.suffix.lower() == ".npy":
        arrays = {"scores": _files.read_npy(file)}
    else:
        arrays = {name.lower(): array for name, array in _files.read_npz(file, LIMIT).items()}
    keys = sorted(_SCORE_KEYS, key=lambda name: ("prob" in name) != bool(asked.probabilities))
    score_key = next((name for name in ("scores", *keys) if name in arrays), "scores")
    named = [name.lower() for name in (asked.label_column, asked.group_column) if name]
    _files.require_arrays(arrays, score_key, *named)
    labels = asked.labels
    if labels is None and asked.label_column:
        labels = arrays[asked.label_column.lower()]
    elif labels is None:
        usual = {name: array for name, array in arrays.items() if _cells.key(name) in LABEL_KEYS}
        labels = arrays.get(_only_labels(usual, asked, [*arrays]) or "")
    scores, names = check.score_matrix(arrays[score_key]).numpy(), arrays.get("classes")
    if names is not None:
        if names.shape != scores.shape[1:] or len(set(names)) < len(names):
            raise ValueError(f"classes must name each of the {scores.shape[1]} columns once")
        names = np.char.decode(names, "utf-8") if names.dtype.kind == "S" else names
    if asked.score_columns is not None:
        every = np.arange(scores.shape[1])
        spelt = dict(enumerate(_cells.names(every if names is None else names)))
        kept = _columns.chosen(spelt, asked.score_columns, every.tolist())
        scores, names = scores[:, kept], None if names is None else names[kept]
    groups = arrays.get((asked.group_column or "groups").lower())
    if groups is not None:
        if groups.size != len(scores):
            raise ValueError(f"the groups have shape {groups.shape}, and scores {scores.shape}")
        groups = np.char.strip(groups.astype(str)) if groups.dtype.kind in "US" else groups
        groups = groups.ravel()
        blank = groups == "" if groups.dtype.kind == "U" else np.isnan(groups)
        if blank.any():
            raise ValueError(f"row {blank.argmax()} has no group")
    return Found(scores, labels, names, groups, arrays.get("features"))


def _label_columns(table: Table, asked: Request) -> list[int]:
    """The column that was asked for, or those with a usual name. A class can be called `y`."""
    if asked.label_column is not None:
        return [_cells.find_column(table.header, asked.label_column, "--label-column")]

    def holds_labels(j: int) -> bool:
        is_class = table.header[j] in (asked.classes or ())
        is_class |= _cells.has_fractions(table.numbers(j))
        return _cells.key(table.header[j]) == "label" or not is_class

    usual = [j for j, name in enumerate(table.header) if _cells.key(name) in LABEL_KEYS]
    return list(filter(holds_labels, usual))


def _labels(table: Table, usual: list[int], asked: Request) -> np.ndarray | None:
    """The table's own labels. Where none are required, their column may be empty."""
    filled = [j for j in usual if asked.require_labels or table.frame[j].notna().any()]
    columns = {table.header[j]: table.text(j) for j in filled}
    name = _only_labels(columns, asked, table.header)
    if name is None:
        return None
    table.refuse(filled[0], columns[name] == "", "where a label should be")
    return columns[name]


def _score_columns(
    table: Table, values: dict[int, np.ndarray], labels: np.ndarray | None, asked: Request
) -> list[int]:
    if asked.score_columns is not None:
        free = {j: table.header[j] for j in values}
        return _columns.chosen(free, asked.score_columns, _columns.candidates(table, values))
    numeric = [j for j, column in values.items() if not np.isnan(column).all()]
    names, named = [table.header[j] for j in numeric], set[int]()
    if asked.classes:
        if table.named and (order := match_columns(names, asked.classes)):
            return _columns.of_model(table, values, {numeric[i] for i in order})
        count = len(asked.classes)
    elif labels is None:
        count = len(_columns.candidates(table, values))
    elif labels.ndim == 2 and labels.shape[1] > 1:
        count = labels.shape[1]
    else:
        spelt = _cells.names(labels)
        named = {numeric[i] for i in _columns.named_columns(spelt, names).values()}
        count = max(map(int, spelt)) + 1 if not named and "0" in spelt else 0
    kept = _columns.decided(table, values, named if table.named else set(), count)
    between = [j for j in values if kept and kept[0] < j < kept[-1] and j not in kept]
    if between and not named:  # were it a class, the columns after it would be miscounted
        raise ValueError(
            f"the column {table.header[between[0]]!r} stands among the scores, but holds none: "
            "name the classes with --score-columns"
        )
    return kept


def _id_column(table: Table, others: dict[int, np.ndarray]) -> int | None:
    """The first column whose cells all differ, unless it holds measurements."""
    for j, values in others.items():
        is_measure = _cells.has_fractions(values) and not _cells.is_id_name(table.header[j])
        if not is_measure and table.frame[j].notna().all() and table.frame[j].is_unique:
            return j
    return None


def read_table(file: Path, asked: Request) -> Found:
    """A table of scores. Labels from another file replace the table's own."""
    keys = LABEL_KEYS if asked.label_column is None else {_cells.key(asked.label_column)}
    table = _tables.read(file, asked.encoding, LIMIT, keys)
    header, group, groups = table.header, None, None
    if asked.group_column is not None:
        group = _cells.find_column(header, asked.group_column, "--group-column")
        groups = table.text(group)
        table.refuse(group, groups == "", "where a group should be")
    usual = [j for j in _label_columns(table, asked) if j != group]
    labels = _labels(table, usual, asked) if asked.labels is None else asked.labels
    if labels is not None:
        check.same_rows(table.frame, "scores", labels, "labels")
    values = {j: table.numbers(j) for j in range(len(header)) if j not in usual}
    kept = _score_columns(table, {j: values[j] for j in values if j != group}, labels, asked)
    names = [header[j] for j in kept]
    if len(kept) < 2:
        raise ValueError("it needs one score column for each class, so two columns for two classes")
    if "" in names or len(set(names)) < len(names):
        raise ValueError(f"its score columns must each have a name of their own: {listed(names)}")
    advice = ". If that column is no class, name the others with --score-columns"
    for j in kept:
        table.refuse(j, np.isnan(values[j]), table.no_number + advice)
    scores = np.column_stack([values.pop(j) for j in kept])
    id_column, ids = _id_column(table, values), None
    if id_column is not None:
        ids = table.text(id_column)
    elif table.frame.index[-1] >= len(scores):  # an empty row keeps its number
        ids = table.frame.index.to_numpy()
    others = [j for j in values if j not in (group, id_column) and table.frame[j].notna().any()]
    named = np.array(names) if table.named else None
    return Found(scores, labels, named, groups, None, ids, [header[j] for j in others])
