"""The report on a user's own scores: the files that it consists of, and its HTML page."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from topklib import _files
from topklib._files import PathLike
from topklib.course import _notebooks
from topklib.course.settings import Settings
from topklib.data import ScoreFile, load_scores
from topklib.metrics import topk_labels
from topklib.sets import Comparison
from topklib.sets._base import need

__all__ = ["readable_table", "report", "save_comparison"]

_PAGE = """<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><title>topklib report</title><style>
body {{ font: 16px/1.5 system-ui, sans-serif; max-width: 62em; margin: 2em auto; padding: 0 1em }}
pre {{ font: inherit; white-space: pre-wrap }} img {{ max-width: 100% }}
table {{ border-collapse: collapse; border: 0; margin: 1em 0 }} .anchor-link {{ display: none }}
th, td {{ border: 0; border-bottom: 1px solid #ddd; padding: 0.25em 0.8em; text-align: right }}
</style></head><body>{}</body></html>
"""


def readable_table(comparison: Comparison) -> pd.DataFrame:
    """The comparison's table as text, with each interval beside its value."""

    def column(name: str, digits: int) -> list[str]:
        values = comparison.table[[name, f"{name}_low", f"{name}_high"]].to_numpy()
        return [
            "" if np.isnan(x) else f"{x:.{digits}f} ({a:.{digits}f}–{b:.{digits}f})"
            for x, a, b in values
        ]

    columns = {
        "coverage": column("coverage", 3),
        "mean size": column("mean_size", 2),
        f"size at {comparison.matched_coverage:.1%}": comparison.table.matched_size.map(
            "{:.2f}".format
        ),
        "over the threshold's": column("ratio", 2),
    }
    return pd.DataFrame(columns).rename_axis(None)


def _sets_table(comparison: Comparison, data: ScoreFile) -> pd.DataFrame:
    sizes, names = comparison.model.predict_k(data.scores, data.features), data.classes.tolist()
    best = topk_labels(data.scores, int(sizes.max()))
    sets = [row[:k] for row, k in zip(best, sizes)]
    columns = {
        "row": np.arange(len(sizes)) if data.ids is None else data.ids,
        "role": np.where(np.isin(np.arange(len(sizes)), comparison.test_rows), "test", "fit"),
        "label": data.classes[data.labels],
        "covered": [label in row for label, row in zip(data.labels, sets)],
        "k": sizes,
        "set": [json.dumps([names[j] for j in row], ensure_ascii=False) for row in sets],
    }
    return pd.DataFrame(columns)


def save_comparison(comparison: Comparison, data: ScoreFile, folder: PathLike) -> None:
    """Write model.npz, sets.csv with each row's set, and summary.json."""
    out, model = Path(folder), comparison.model
    model.save(out / "model.npz")
    _files.write_csv(out / "sets.csv", _sets_table(comparison, data), "utf-8-sig")
    summary = {
        "rows": len(data.labels),
        "classes": len(data.classes),
        "test_rows": len(comparison.test_rows),
        "asked": {"coverage": model.coverage, "mean_size": model.mean_size},
        "coverage": comparison.evaluation.coverage,
        "mean_size": comparison.evaluation.mean_size,
        "source": model.source_,
        "matched_coverage": comparison.matched_coverage,
        "methods": json.loads(comparison.table.to_json(orient="index")),
        "table": readable_table(comparison).to_string(),
        "recommendation": comparison.recommendation,
        "notes": data.notes + comparison.notes,
    }
    _files.write_text(out / "summary.json", json.dumps(summary, indent=2) + "\n")


def report(file: PathLike, out: PathLike = "report", **parameters: Any) -> dict[str, Any]:
    """Run the notebook on your own scores, write the report into `out`, and return its summary.

    `parameters` are the notebook's: `coverage` or `mean_size`, `probabilities`, `label_column`,
    `labels`, `features`, `seed` and `device`.
    """
    given = vars(Settings(file=file, **parameters))
    given["coverage"], given["mean_size"] = need(given.get("coverage"), given.get("mean_size"))
    reading = ("probabilities", "label_column", "labels", "features")
    load_scores(file, **{name: given[name] for name in reading if name in given})  # to fail early
    inputs = [
        Path(given[name]).resolve() for name in ("file", "labels", "features") if given.get(name)
    ]
    for name in ("model.npz", "sets.csv"):
        if (Path(out) / name).resolve() in inputs:
            raise ValueError(f"the report would overwrite its input {name}: choose another --out")
    notebook = _notebooks.read(
        next(p for p in _notebooks.paths() if p.stem.endswith("your_scores"))
    )
    notebook.cells = [cell for cell in notebook.cells if not _notebooks.tagged(cell, "course")]
    with _notebooks.staging(out) as scratch:
        path = scratch / "report.ipynb"
        done = _notebooks.execute(notebook, path, given | {"report": str(scratch)}, 6 * 3600)
        _notebooks.forget_scratch(done, "report")
        _notebooks.write(done, path)
        body = _notebooks.html(
            done, "report", template_name="basic", exclude_input=True, exclude_output_prompt=True
        )
        _files.write_text(scratch / "report.html", _PAGE.format(body))
        return json.loads((scratch / "summary.json").read_text())
