"""Figures of prediction sets. With `narrow`, each is readable at the width of a phone."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from topklib.sets import Comparison, SetEvaluation
from topklib.ui import style

__all__ = ["plot_comparison", "plot_evaluation", "plot_explanation"]

_COLOURS = (style.BLUE, style.ORANGE, style.RED, style.TEAL, style.MAGENTA, style.BLACK, style.CYAN)
_DASHES = ("-", "--", ":", "-.", (0, (5, 1)), "-", (0, (1, 1)))


@style.styled
def plot_comparison(comparison: Comparison, *, narrow: bool = False) -> Figure:
    """Each method's coverage against its mean size; a dot marks what it delivers."""
    figure, (axes,) = style.panels(height=5.2 if narrow else 4.4, narrow=narrow)
    frontier, table = comparison.frontier, comparison.table
    frontier = frontier[frontier.index <= 1 - (1 - comparison.matched_coverage) / 8]
    for name, colour, dashes in zip(frontier, _COLOURS, _DASHES):
        axes.plot(frontier[name], frontier.index, color=colour, linestyle=dashes, label=name)
        axes.plot(table.mean_size[name], table.coverage[name], "o", color=colour)
    best, label = comparison.recommended_evaluation, f"recommended: {comparison.recommended_name}"
    ring: dict[str, Any] = {"color": style.BLACK, "fillstyle": "none", "markersize": 14}
    axes.plot(best.mean_size, best.coverage, "o", label=label, **ring)
    axes.axhline(comparison.matched_coverage, color=style.GREY, linewidth=1)
    style.size_axis(axes, "mean set size")
    axes.set_ylabel("test coverage")
    style.legend_below(figure, 1 if narrow else 2)
    return figure


@style.styled
def plot_evaluation(evaluation: SetEvaluation, *, title: str = "", narrow: bool = False) -> Figure:
    """The histogram of sizes, and the coverage by size and by class with 95% intervals."""
    figure, (sizes, by_size, by_class) = style.panels(3, 3, 2.1 if narrow else 3.2, narrow)
    if title:
        figure.suptitle(style.literal(title))
    table = evaluation.by_size
    sizes.bar(table.index, table.rows / table.rows.sum(), color=style.BLUE)
    sizes.set(xlabel="set size", ylabel="share of rows")
    ordered = evaluation.by_class.sort_values("coverage")
    for axes, x, rows in (
        (by_size, table.index, table),
        (by_class, np.arange(len(ordered)), ordered),
    ):
        axes.vlines(x, rows.low, rows.high, color=style.BLUE, alpha=0.35)
        axes.plot(x, rows.coverage, ".", color=style.BLUE)
        axes.axhline(evaluation.coverage, color=style.BLACK, linewidth=1, label="all rows")
    by_size.set(xlabel="set size", ylabel="coverage")
    by_class.set(xlabel="classes, worst first", ylabel="coverage", xticks=[])
    for axes in (sizes, by_size):
        axes.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)  # type: ignore[call-arg]
    by_class.legend(loc="lower right")
    return figure


@style.styled
def plot_explanation(explanation: pd.DataFrame, *, narrow: bool = False) -> Figure:
    """The table of `AdaptiveTopK.explain`, up to a few labels past the end of the set.

    Ranks stand in for names that are too many, that no font can draw, or that only differ late.
    """
    k = int(explanation["in set"].sum())
    rows = explanation.iloc[: max(8, k + 3)]
    figure, (axes,) = style.panels(height=4 if narrow else 3.4, narrow=narrow)
    axes.axvspan(0.5, k + 0.5, color=style.BLUE, alpha=0.12, linewidth=0, label="the set")
    axes.bar(rows.index, rows.estimated, 0.6, color=style.BLUE, label="estimate")
    axes.plot(rows.index, rows["from scores"], "o", color=style.ORANGE, label="your softmax")
    axes.plot(
        rows.index[1:],
        rows.gain[1:],
        "_",
        color=style.BLACK,
        markersize=16,
        markeredgewidth=2,
        label="gain",
    )
    price = max(min(float(rows.price.iloc[0]), 1), 1e-6)
    axes.axhline(price, color=style.RED, linestyle="--", label="price")
    names = [name if len(name) <= 16 else f"{name[:15]}…" for name in map(str, rows.label)]
    named = len(set(names)) == len(rows) <= (12 if narrow else 20)
    if named := named and style.drawable("".join(names)):
        slanted = max(map(len, names)) > (2 if narrow else 3)
        slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
        axes.set_xticks(rows.index, map(style.literal, names), **(slant if slanted else {}))
    else:
        axes.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    axes.set(
        yscale="log",
        ylim=(price / 1000, 1.5),
        xlabel="labels in your order" if named else "rank in your order",
        ylabel="probability",
    )
    axes.set_title(f"AdaptiveTopK: k = {k}")
    style.legend_below(figure, 3 if narrow else 5)
    return figure
