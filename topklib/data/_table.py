"""Give each column of a table its role: labels, scores, groups or the names of rows."""

import re
from collections import Counter
from pathlib import Path

import numpy as np

from topklib.data import _cells, _evidence, _names, _request
from topklib.data._cells import Cells
from topklib.data._names import key, listed
from topklib.data._request import Found, Request, chosen_columns, find_column

_LABEL_NAMES = (
    *("label", "labels", "true label", "true class", "y true", "ground truth", "truth"),
    *("target", "actual", "true", "class", "y", "gt", "gold", "gold label", "y test"),
)
_PREDICTION = re.compile(r"pred|guess|hat\b|argmax|\btop")


def _read_cells(path: Path, asked: Request) -> Cells:
    """The cells of a Parquet file, or of delimited text."""
    if path.suffix.lower() in (".parquet", ".pq"):
        return _cells.read_parquet(path)
    label_keys = _LABEL_NAMES if asked.label_column is None else [key(asked.label_column)]

    def is_label(name: str) -> bool:
        return bool(name) and key(name) in label_keys

    def is_text(name: str) -> bool:
        group = asked.group_column is not None and key(name) == key(asked.group_column)
        return group or is_label(name) or bool(_evidence.ID_NAME.fullmatch(key(name)))

    return _cells.read_delimited(path, asked.encoding, _request.LIMIT, is_label, is_text)


def _label_candidates(cells: Cells, values: np.ndarray, asked: Request) -> list[int]:
    """Columns with a usual name for labels, in order of preference. A class can be called `y`."""
    if asked.label_column is not None:
        return [find_column(cells.header, asked.label_column, "--label-column")]

    def holds_labels(j: int) -> bool:
        if key(cells.header[j]) == "label":
            return True
        fractions = (values[:, j] != values[:, j].round()) & ~np.isnan(values[:, j])
        if fractions.any():
            example = cells.text(j)[fractions.argmax()]
            return any(example in name for name in cells.header)
        return cells.header[j] not in (asked.classes or ()) or np.isnan(values[:, j]).all()

    keys = [key(name) for name in cells.header]
    usual = [j for j, name in enumerate(keys) if name in _LABEL_NAMES and holds_labels(j)]
    return sorted(usual, key=lambda j: _LABEL_NAMES.index(keys[j]))


def _require_numbers(cells: Cells, values: np.ndarray, kept: list[int]) -> None:
    for row, i in np.argwhere(np.isnan(values[:, kept]))[:1]:
        cell = str(cells.text(kept[i])[row])
        raise ValueError(
            f"row {cells.frame.index[row]} has {repr(cell) if cell else 'nothing'} in the column "
            f"{cells.header[kept[i]]!r}, where a number with the decimal mark {cells.decimal!r} "
            "should be. If that column is no class, name the others with --score-columns"
        )


def _score_columns(
    cells: Cells, values: np.ndarray, asked: Request, taken: set[int], labels: np.ndarray | None
) -> tuple[list[int], list[str]]:
    """The columns of scores among those that are not `taken`, and a note on any doubt."""
    free = [j for j in range(len(cells.header)) if j not in taken]
    names = [cells.header[j] for j in free]
    if asked.score_columns is not None:
        return chosen_columns(cells.header, asked.score_columns, taken), []
    if not cells.named:
        return [j for j in free if not np.isnan(values[:, j]).all()], []
    if asked.classes and (found := _names.model_columns(asked.classes, names)):
        return sorted(free[i] for i in found), []
    least = len(asked.classes) if asked.classes else 2
    kept, doubtful = _evidence.score_columns(names, values[:, free], labels, least)
    note = (
        f"Read as classes, though nothing shows that they are: "
        f"{listed([names[i] for i in doubtful])}. If not, name the classes with --score-columns."
    )
    return [free[i] for i in kept], [note] if doubtful else []


def _with_labels(
    cells: Cells, values: np.ndarray, asked: Request, taken: set[int], labels: np.ndarray | None
) -> tuple[Found, list[int]]:
    """The table as it reads with these labels, and its columns of scores."""
    kept, notes = _score_columns(cells, values, asked, taken, labels)
    names = [cells.header[j] for j in kept]
    if len(kept) < 2:
        raise ValueError(f"{_cells.TWO_COLUMNS}; --score-columns names them")
    counts = Counter(name for j, name in enumerate(cells.header) if j not in taken and name)
    if twice := [name for name in names if counts[name] > 1 or not name and names.count("") > 1]:
        raise ValueError(f"two columns are called {twice[0]!r}")
    _require_numbers(cells, values, kept)
    scores, own = np.ascontiguousarray(values[:, kept]), names if cells.named else None
    if labels is None:
        return Found(scores, None, False, names, own, notes), kept
    y = _names.label_columns(labels, names, scores, cells.frame.index, strict=True)
    if y.counted and asked.score_columns is None and not asked.classes:
        # The labels would shift if a class with damaged cells were left out.
        for j in sorted(set(range(kept[0], kept[-1])) - set(kept) - taken):
            if not np.isnan(values[:, j]).all() or cells.header[j] and cells.frame[j].isna().all():
                _require_numbers(cells, values, [j])
    return Found(scores, y.columns, y.counted, y.classes, own, notes + y.notes), kept


def _rival_labels(
    cells: Cells, found: Found, kept: list[int], usual: list[int]
) -> tuple[int, list[str]]:
    """The label column, which is another than the first if that just repeats the top class."""
    assert found.labels is not None
    names, name = [cells.header[j] for j in kept], cells.header[usual[0]]
    always_top = _names.is_top(found.scores, found.labels).all()
    others = sorted(set(range(len(cells.header))) - {*usual, *kept}) if always_top else []
    for j in usual[1:] + others:
        rival = cells.header[j]
        if j in kept or _PREDICTION.search(key(rival)):
            continue
        try:
            y = _names.label_columns(cells.text(j), names, found.scores, cells.frame.index, True)
        except ValueError:  # it holds something else
            continue
        hits = _names.is_top(found.scores, y.columns)
        by_chance = _names.is_top(found.scores, np.random.default_rng(0).permutation(y.columns))
        called_so = j in usual or set(key(rival).split()) & set(_LABEL_NAMES)
        if (y.columns == found.labels).all() or not (
            called_so or _names.clearly_more(hits, by_chance)
        ):
            continue
        if always_top and not hits.all():
            note = f"The column {name!r} always equals the top class, so the true labels were"
            return j, [f"{note} taken from {rival!r}. --label-column chooses."]
        note = f"The true labels were taken from {name!r}, not from {rival!r}, which differs."
        return usual[0], [f"{note} --label-column chooses."]
    return usual[0], []


def _ids(cells: Cells, values: np.ndarray, others: list[int]) -> np.ndarray | None:
    """The first column whose cells all differ, unless it holds measurements."""
    for j in others:
        measured = (values[:, j] != values[:, j].round()).any() and not np.isnan(values[:, j]).any()
        if not measured or _evidence.ID_NAME.fullmatch(key(cells.header[j])):
            text = cells.text(j)
            if len(set(text)) == len(text):
                return text
    return None


def read(path: Path, asked: Request) -> Found:
    """A table of scores. Labels from another file replace the table's own."""
    cells = _read_cells(path, asked)
    header, groups, taken = cells.header, None, set()
    values = np.column_stack([cells.numbers(j) for j in range(len(header))])
    if asked.group_column is not None:
        taken = {find_column(header, asked.group_column, "--group-column")}
        groups = cells.text(*taken)
        for row in cells.frame.index[groups == ""][:1]:
            raise ValueError(f"row {row} has no group in the column {asked.group_column!r}")
    usual, label, labels = _label_candidates(cells, values, asked), None, None
    if asked.labels is not None:
        labels = _names.texts(_request.label_list(asked.labels, cells.frame))
    elif usual and (asked.require_labels or cells.frame[usual[0]].notna().any()):
        label, labels = usual[0], cells.text(usual[0])
    elif asked.require_labels:
        raise ValueError(
            "no header row has a column called 'label': name the column of true labels with "
            "--label-column, or their file with --labels. "
            + (f"The columns are {listed(header)}" if cells.named else "It has no header")
        )
    found, kept = _with_labels(cells, values, asked, taken | set(usual[:1]), labels)
    notes: list[str] = []
    if _request.is_one_hot(asked.labels, found.scores):
        found = found._replace(labels=np.asarray(labels).astype(int), counted=True)
    elif label is not None and asked.label_column is None:
        label, notes = _rival_labels(cells, found, kept, usual)
        if label != usual[0]:
            found, kept = _with_labels(
                cells, values, asked, taken | {label, usual[0]}, cells.text(label)
            )
    used = {label, *kept, *taken}
    others = [j for j in range(len(header)) if j not in used and cells.frame[j].notna().any()]
    if asked.score_columns is None:
        notes += [f"The column {header[j] or j + 1!r} was not read as scores." for j in others[:10]]
        if rest := [header[j] for j in others[10:]]:
            notes.append(f"Nor were {listed(rest)}.")
    ids = _ids(cells, values, [j for j in others if j not in usual])
    return found._replace(notes=notes + found.notes + cells.notes, ids=ids, groups=groups)
