"""The words and tables of a comparison, for a notebook and for the report's page."""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from topklib._files import PathLike
from topklib.data import ScoreFile
from topklib.reports.predictions import row_names
from topklib.sets import Comparison
from topklib.ui.style import listed

__all__ = ["Findings", "readable_table"]

_OURS = "AdaptiveTopK"
_ALERT = "border-left: 6px solid #CC3311; background: #FDEDE8; color: #000; padding: 0.5em 0.8em"


@dataclass(frozen=True, repr=False)
class _Shown:
    """Output as plain text and as HTML. Dollar signs in it are never typeset as mathematics."""

    text: str
    html: str

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        return f'<div class="tex2jax_ignore mathjax_ignore">{self.html}</div>'


def _paragraph(text: str, bold: bool = False) -> _Shown:
    return _Shown(text, f"<p><b>{escape(text)}</b></p>" if bold else f"<p>{escape(text)}</p>")


def _alert(text: str) -> _Shown:
    html = f'<p class="warning" role="alert" style="{_ALERT}"><b>Warning.</b> {escape(text)}</p>'
    return _Shown(f"Warning. {text}", html)


def _table(table: pd.DataFrame) -> _Shown:
    with pd.option_context("display.max_colwidth", None):
        text, html = table.to_string(), table.to_html(border=0)
    whole = r'<span style="white-space: nowrap">\1</span></td>'
    return _Shown(text, re.sub(r"(\([-\d.]+–[\d.]+\))</td>", whole, html))


def _joined(*parts: _Shown) -> _Shown:
    return _Shown("\n\n".join(p.text for p in parts), "".join(p.html for p in parts))


def _with_interval(value: float, low: float, high: float, digits: int) -> str:
    return "" if np.isnan(value) else f"{value:.{digits}f} ({low:.{digits}f}–{high:.{digits}f})"


def readable_table(comparison: Comparison) -> pd.DataFrame:
    """The comparison's table as text, with each interval beside its value."""
    table = comparison.table

    def column(name: str, digits: int) -> list[str]:
        values = table[[name, f"{name}_low", f"{name}_high"]].to_numpy()
        return [_with_interval(x, low, high, digits) for x, low, high in values]

    columns = {
        "coverage": column("coverage", 3),
        "mean size": column("mean_size", 2),
        f"size at {comparison.matched_coverage:.1%}": table.matched_size.map("{:.2f}".format),
        "over the threshold's": column("ratio", 2),
    }
    return pd.DataFrame(columns).rename_axis(None)


@dataclass(frozen=True)
class Findings:
    """What `comparison` found in `data`, which was read from `file`. Methods are for display."""

    comparison: Comparison
    data: ScoreFile
    file: PathLike | None = None

    @property
    def warnings(self) -> list[str]:
        """What puts the result in doubt, and then what was assumed in reading the file."""
        # A file's reader gives this warning too, and names the option of the command line.
        kind = [note for note in self.data.notes if "--probabilities" in note]
        doubts = [w for w in self.comparison.warnings if not (kind and "probabilities=True" in w)]
        return list(dict.fromkeys(kind + doubts + self.data.notes))

    @property
    def _remarks(self) -> list[str]:
        return [note for note in self.comparison.notes if note not in self.comparison.warnings]

    def _story(self) -> list[_Shown]:
        result, (rows, classes) = self.comparison, self.data.scores.shape
        lead, *matched = result.recommendation.partition(" For comparison")
        size = (
            f"{rows} rows and {classes} classes; tested on {len(result.test_rows)} rows, "
            f"with the recommended predictor: {result.recommended_name}."
        )
        source = f"{Path(self.file).name}: {size}" if self.file else size
        others = [*self._remarks, source, "".join(matched).strip()]
        return [_paragraph(lead, bold=True), *map(_paragraph, filter(None, others))]

    def headline(self) -> _Shown:
        """The warnings, and then the need, what is delivered and the advice."""
        return _joined(*map(_alert, self.warnings), *self._story())

    def delivered(self) -> _Shown:
        """Each method's test coverage and mean size, with the recommended one first."""
        name, best = self.comparison.recommended_name, self.comparison.recommended_evaluation
        table = readable_table(self.comparison).iloc[:, :2]
        line = [
            _with_interval(best.coverage, *best.coverage_interval, 3),
            _with_interval(best.mean_size, *best.size_interval, 2),
        ]
        first = pd.DataFrame([line], [f"{name} (recommended)"], table.columns)
        return _table(pd.concat([first, table[(table.coverage != "") & (table.index != name)]]))

    def matched(self) -> _Shown:
        """The sizes at one and the same test coverage, which no saved predictor delivers."""
        return _table(readable_table(self.comparison).iloc[:, 2:])

    def worst_classes(self, count: int = 5) -> _Shown:
        """The classes that the recommended sets cover least."""
        worst = self.comparison.recommended_evaluation.by_class.nsmallest(count, "coverage")
        shares = [_with_interval(x.coverage, x.low, x.high, 3) for x in worst.itertuples()]
        return _table(pd.DataFrame({"test rows": worst.rows, "coverage": shares}).rename_axis(None))

    def _input(self, rows: Any) -> tuple[np.ndarray, np.ndarray | None]:
        features = self.data.features
        return self.data.scores[rows], None if features is None else features[rows]

    @cached_property
    def _row(self) -> int:
        """A test row with one of the longer sets, but few enough labels to draw."""
        rows = self.comparison.test_rows[:500]
        sizes = self.comparison.model.predict_k(*self._input(rows))
        return int(rows[np.abs(sizes - np.clip(np.quantile(sizes, 0.9), 2, 8)).argmin()])

    def explanation(self) -> pd.DataFrame:
        """`AdaptiveTopK.explain` for the row of `example`."""
        return self.comparison.model.explain(*self._input(self._row))

    def example(self) -> _Shown:
        """One test row: its name, its label, and its set with the best label first."""
        result, data = self.comparison, self.data
        name = f"Row {row_names(data)[self._row]}" + " (counting from 0)" * (data.ids is None)
        lines = [f"{name} is truly {listed([data.classes[data.labels[self._row]]])}."]
        models = {_OURS: result.model, result.recommended_name: result.recommended}
        for title, model in models.items():
            (names,) = model.predict_labels(*self._input([self._row]))
            shown = listed(names[:20]) + f", and {len(names) - 20} more" * (len(names) > 20)
            who = title if title == _OURS else f"The recommended predictor ({title})"
            lines.append(f"{who} gives it {{{shown}}}.")
        return _paragraph(" ".join(lines))

    def summary(self) -> dict[str, Any]:
        """The content of summary.json."""
        result, data = self.comparison, self.data
        return {
            "file": Path(self.file).name if self.file else None,
            "warnings": self.warnings,
            "asked": {"coverage": result.model.coverage, "mean_size": result.model.mean_size},
            "recommended": {
                "name": result.recommended_name,
                "coverage": result.recommended_evaluation.coverage,
                "mean_size": result.recommended_evaluation.mean_size,
            },
            "recommendation": result.recommendation,
            "rows": len(data.labels),
            "classes": len(data.classes),
            "test_rows": len(result.test_rows),
            "predictor": _OURS,
            "coverage": result.evaluation.coverage,
            "mean_size": result.evaluation.mean_size,
            "source": result.model.source_,
            "matched_coverage": result.matched_coverage,
            "methods": json.loads(result.table.to_json(orient="index")),
            "headline": _joined(*self._story()).text,
            "table": readable_table(result).to_string(),
            "notes": self.warnings + self._remarks,
        }
