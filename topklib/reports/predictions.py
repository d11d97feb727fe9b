"""Apply a saved model to a file of scores, and write each row's set."""

import json
from typing import Any

import numpy as np
import pandas as pd

from topklib import _files, _writing
from topklib._files import PathLike
from topklib.data import ScoreFile, load_scores
from topklib.sets import load
from topklib.sets.base import SetPredictor


def sets_table(model: SetPredictor, data: ScoreFile) -> pd.DataFrame:
    """Each row's set as a JSON list of class names, and whether it holds the label."""
    sets = model.predict_labels(data.scores, data.features)
    columns: dict[str, Any] = {"row": np.arange(len(sets)) if data.ids is None else data.ids}
    if data.labels is not None:
        columns["label"] = labels = model.classes_[data.labels].tolist()
        columns["covered"] = [label in row for label, row in zip(labels, sets, strict=True)]
    columns["k"] = [len(row) for row in sets]
    columns["set"] = [json.dumps(row, ensure_ascii=False) for row in sets]
    return pd.DataFrame(columns)


def predict(
    model: PathLike,
    file: PathLike,
    out: PathLike | None = None,
    *,
    probabilities: bool | None = None,
    **reading: Any,
) -> dict[str, Any]:
    """Write the sets that a saved model gives the scores in `file`, by default into sets.csv.

    `reading` goes to `load_scores`; the file needs no labels. Returns the number of `rows`, their
    `mean_size`, their `coverage` or None, `notes`, and the `text` that the command prints.
    """
    inputs = [model, file, reading.get("features"), reading.get("labels")]
    with _writing.output_file(out, "sets.csv", inputs) as temporary:
        fitted = load(model)
        if probabilities is not None:
            fitted.set_params(probabilities=probabilities)
        reading |= {"probabilities": fitted.probabilities, "classes": fitted.classes_}
        data = load_scores(file, **reading, require_labels=False)
        if fitted.n_features_ and data.features is None:
            raise ValueError(
                f"{model} was fitted with {fitted.n_features_} features: give those of {file} "
                "with --features"
            )
        with _files.naming(file):
            table = sets_table(fitted, data)
        _files.write_csv(temporary, table, "utf-8-sig")
    size = float(table.k.mean())
    coverage = float(table.covered.mean()) if "covered" in table else None
    lines = [f"Wrote {len(table)} sets to {out or 'sets.csv'}, with {size:.2f} labels on average."]
    if coverage is not None:
        lines.append(f"Their coverage of the file's labels is {coverage:.1%}.")
    result = {"rows": len(table), "mean_size": size, "coverage": coverage, "notes": data.notes}
    return result | {"text": "\n".join(lines + data.notes)}
