"""Apply a saved model to a file of scores, and write each row's set."""

import json
import os
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from topklib import _files
from topklib._files import PathLike
from topklib.data import ScoreFile, load_scores
from topklib.sets import load
from topklib.sets.base import SetPredictor

__all__ = ["predict"]


def row_names(data: ScoreFile) -> np.ndarray:
    """The file's own ids, or else the rows' numbers from 0."""
    return np.arange(len(data.scores)) if data.ids is None else data.ids


def sets_table(model: SetPredictor, data: ScoreFile) -> pd.DataFrame:
    """Each row's set as a JSON list of class names, and whether it holds the label."""
    sets = model.predict_labels(data.scores, data.features)
    columns: dict[str, Any] = {"row": row_names(data)}
    if data.labels is not None:
        columns["label"] = labels = model.classes_[data.labels].tolist()
        columns["covered"] = [label in row for label, row in zip(labels, sets)]
    columns["k"] = [len(row) for row in sets]
    columns["set"] = [json.dumps(row, ensure_ascii=False) for row in sets]
    return pd.DataFrame(columns)


def spare_inputs(outputs: Iterable[Path], inputs: Sequence[PathLike | None]) -> None:
    """Refuse an output that is one of the inputs, also under another name."""
    given = [Path(path).expanduser() for path in inputs if path]
    for output in outputs:
        if output.exists() and any(p.exists() and os.path.samefile(output, p) for p in given):
            raise ValueError(f"this would overwrite its input {output}: choose another --out")


def _read_for(model: SetPredictor, file: PathLike, **reading: Any) -> tuple[ScoreFile, list[str]]:
    """The scores in the model's order. Which kind they are is the model's to say, not a flag's."""
    kind = "probabilities" if model.probabilities else "logits"
    advice = f"model was fitted on {kind}: give it {kind}, or fit it again on scores like these"
    fixed: dict[str, Any] = {"probabilities": model.probabilities, "classes": model.classes_}
    try:
        data = load_scores(file, **fixed, require_labels=False, **reading)
    except ValueError as error:
        if "--probabilities" not in str(error):
            raise
        raise ValueError(f"{str(error).rpartition('; ')[0]}. The {advice}") from None
    other_kind = f"The rows look like probabilities, but the {advice}."
    return data, [other_kind if "--probabilities" in note else note for note in data.notes]


def predict(
    model: PathLike,
    file: PathLike,
    out: PathLike = "sets.csv",
    *,
    features: PathLike | None = None,
    labels: PathLike | None = None,
    label_column: str | None = None,
    group_column: str | None = None,
    score_columns: str | Sequence[str] | None = None,
    encoding: str | None = None,
) -> dict[str, Any]:
    """Write the sets that a saved model gives the scores in `file`, which need no labels.

    Returns the number of `rows`, their `mean_size`, their `coverage` or None, and `notes`.
    """
    spare_inputs([Path(out).expanduser()], [model, file, features, labels])
    fitted = load(model)
    data, notes = _read_for(
        fitted,
        file,
        features=features,
        labels=labels,
        label_column=label_column,
        group_column=group_column,
        score_columns=score_columns,
        encoding=encoding,
    )
    if fitted.n_features_ and data.features is None:
        raise ValueError(
            f"{model} was fitted with {fitted.n_features_} features: give those of {file} "
            "with --features"
        )
    if features and not fitted.n_features_:
        notes.append("The model uses the scores alone, so the features were not needed.")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The rows look like probabilities")  # among the notes
        table = sets_table(fitted, data)
    with _files.atomic(out) as temporary:
        _files.write_csv(temporary, table, "utf-8-sig")
    return {
        "rows": len(table),
        "mean_size": float(table.k.mean()),
        "coverage": float(table.covered.mean()) if "covered" in table else None,
        "notes": notes,
    }
