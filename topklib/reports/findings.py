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
from topklib.sets import Comparison
from topklib.ui.style import listed

_BY_PRICE = "it keeps the top label, and each further one whose gain reaches the price"
_RULES = {
    "AdaptiveTopK": _BY_PRICE,
    "Threshold": _BY_PRICE,
    "APS": "it adds labels in order until their probabilities reach a calibrated total",
    "RAPS": "it adds labels in order until their probabilities and a penalty reach a total",
    "FixedTopK": "it keeps the best labels, whatever their probabilities",
    "CardinalitySelector": "its network chooses how many of the best labels to keep",
}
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

    matched = table.matched_size.map("{:.2f}".format, na_action="ignore")
    columns = {
        "coverage": column("coverage", 3),
        "mean size": column("mean_size", 2),
        f"size at {comparison.matched_coverage:.1%}": matched.fillna(""),
        "over the threshold's": column("ratio", 2),
    }
    return pd.DataFrame(columns).rename_axis(None)


@dataclass(frozen=True)
class Findings:
    """What `comparison` found in `data`, which was read from `file`. Methods are for display."""

    comparison: Comparison
    data: ScoreFile
    file: PathLike | None = None

    def _story(self) -> list[_Shown]:
        result, (rows, classes) = self.comparison, self.data.scores.shape
        lead, matched = result.recommendation.split("\n\n")
        remarks = [note for note in result.notes if note not in result.warnings]
        kind = "probabilities" if result.recommended.probabilities_ else "logits"
        size = (
            f"{rows} rows of {kind} for {classes} classes; tested on {len(result.test_rows)} rows, "
            f"with the recommended predictor: {result.recommended_name}."
        )
        source = f"{Path(self.file).name}: {size}" if self.file else size
        others = [*remarks, source, *self.data.notes, matched]
        return [_paragraph(lead, bold=True), *map(_paragraph, others)]

    def headline(self) -> _Shown:
        """The warnings, and then the need, what is delivered and the advice."""
        return _joined(*map(_alert, self.comparison.warnings), *self._story())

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
        table = readable_table(self.comparison).iloc[:, 2:]
        return _table(table[self.comparison.table.matched_size.notna()])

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
        sizes = self.comparison.recommended.predict_k(*self._input(rows))
        return int(rows[np.abs(sizes - np.clip(np.quantile(sizes, 0.9), 2, 8)).argmin()])

    def explanation(self) -> pd.DataFrame:
        """The recommended predictor's `explain` for the row of `example`."""
        return self.comparison.recommended.explain(*self._input(self._row))

    def example(self) -> _Shown:
        """One test row: its name, its label, its set with the best label first, and the rule."""
        data, model = self.data, self.comparison.recommended
        row = f"{self._row} (counting from 0)" if data.ids is None else data.ids[self._row]
        (names,) = model.predict_labels(*self._input([self._row]))
        more = f", and {len(names) - 20} more" if len(names) > 20 else ""
        return _paragraph(
            f"Row {row} is truly {listed([data.classes[data.labels[self._row]]])}. The recommended "
            f"predictor ({self.comparison.recommended_name}) gives it "
            f"{{{listed(names[:20])}{more}}}: {_RULES[type(model).__name__]}."
        )

    def summary(self) -> dict[str, Any]:
        """The content of summary.json."""
        result, data = self.comparison, self.data
        best = result.recommended_evaluation
        delivered = {"coverage": best.coverage, "mean_size": best.mean_size}
        return {
            "file": Path(self.file).name if self.file else None,
            "warnings": result.warnings,
            "asked": {"coverage": result.model.coverage, "mean_size": result.model.mean_size},
            "recommended": {"name": result.recommended_name, **delivered},
            "recommendation": result.recommendation,
            "rows": len(data.labels),
            "classes": len(data.classes),
            "test_rows": len(result.test_rows),
            "predictor": result.recommended_name,
            **delivered,
            "matched_coverage": result.matched_coverage,
            "methods": json.loads(result.table.to_json(orient="index")),
            "headline": _joined(*self._story()).text,
            "table": readable_table(result).to_string(),
            "notes": result.notes + data.notes,
        }
