"""Figures of prediction sets. With `narrow`, each is readable at the width of a phone."""

from collections.abc import Mapping, Sequence
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from topklib.sets import Comparison, SetEvaluation
from topklib.ui import style

_COLOURS = (style.BLUE, style.ORANGE, style.RED, style.TEAL, style.MAGENTA, style.BLACK, style.CYAN)
_DASHES = ("-", "--", ":", "-.", (0, (5, 1)), "-", (0, (1, 1)), (0, (4, 1, 1, 1, 1, 1)))


@style.styled
def plot_comparison(comparison: Comparison, *, narrow: bool = False) -> Figure:
    """Each method's coverage against its mean size; a dot marks what it delivers."""
    figure, (axes,) = style.panels(height=5.2 if narrow else 4.4, narrow=narrow)
    frontier, table = comparison.frontier, comparison.table
    frontier = frontier[frontier.index <= 1 - (1 - comparison.matched_coverage) / 8]
    for name, colour, dashes in zip(frontier, cycle(_COLOURS), cycle(_DASHES), strict=False):
        axes.plot(frontier[name], frontier.index, color=colour, linestyle=dashes, label=name)
        axes.plot(table.mean_size[name], table.coverage[name], "o", color=colour)
    best, label = comparison.recommended_evaluation, f"recommended: {comparison.recommended_name}"
    axes.plot(best.mean_size, best.coverage, "o", color=style.BLACK, mfc="none", ms=14, label=label)
    axes.axhline(comparison.matched_coverage, color=style.GREY, linewidth=1)
    style.size_axis(axes, "mean set size")
    axes.set_ylabel("test coverage")
    return style.legend_below(figure, 1 if narrow else 2)


@style.styled
def plot_trade_offs(points: Mapping[str, Sequence[tuple[float, float]]]) -> Figure:
    """Each method's pairs of mean size and accuracy, on the axes of the paper's Figure 1."""
    figure, (axes,) = style.panels()
    looks = zip(points.items(), cycle((style.BLACK, *_COLOURS)), style.marks(), strict=False)
    for (name, pairs), colour, mark in looks:
        axes.plot(*np.transpose(pairs), color=colour, label=style.literal(name), **mark)
    style.size_axis(axes)
    axes.set_ylabel("accuracy")
    return style.legend_below(figure, 2)


@style.styled
def plot_evaluation(evaluation: SetEvaluation, *, title: str = "", narrow: bool = False) -> Figure:
    """The histogram of sizes, and the coverage by size and by class with 95% intervals."""
    figure, (sizes, by_size, by_class) = style.panels(3, 3, 2.1 if narrow else 3.2, narrow)
    if title:
        figure.suptitle(style.literal(title))
    table = evaluation.by_size
    sizes.bar(table.index, table.rows / table.rows.sum(), color=style.BLUE)
    sizes.set(xlabel="set size", ylabel="share of rows")
    worst_first = evaluation.by_class.sort_values("coverage", ignore_index=True)
    for axes, rows in ((by_size, table), (by_class, worst_first)):
        axes.vlines(rows.index, rows.low, rows.high, color=style.BLUE, alpha=0.35)
        axes.plot(rows.index, rows.coverage, ".", color=style.BLUE)
        axes.axhline(evaluation.coverage, color=style.BLACK, linewidth=1, label="all rows")
    by_size.set(xlabel="set size", ylabel="coverage")
    by_class.set(xlabel="classes, worst first", ylabel="coverage", xticks=[])
    for axes in (sizes, by_size):
        axes.locator_params(axis="x", integer=True, min_n_ticks=1)
    by_class.legend(loc="lower right")
    return figure


@style.styled
def plot_explanation(explanation: pd.DataFrame, *, narrow: bool = False) -> Figure:
    """The table of a predictor's `explain`, up to a few labels past the end of the set.

    Ranks stand in for names that are too many, that no font can draw, or that only differ late.
    """
    kept = explanation.index[explanation["in set"]]
    rows = explanation.iloc[: max(8, max(kept, default=0) + 3)]
    figure, (axes,) = style.panels(height=4 if narrow else 3.4, narrow=narrow)
    shade: dict = {"color": style.BLUE, "alpha": 0.12, "linewidth": 0, "label": "the set"}
    axes.bar(kept, 1.5, 1, **shade)
    axes.plot(rows.index, rows["from scores"], "o", color=style.ORANGE, label="your softmax")
    lowest = rows["from scores"].min() / 3
    if "price" in rows:
        price = rows.price.clip(1e-6, 1)
        axes.bar(rows.index, rows.estimated, 0.6, color=style.BLUE, label="estimate")
        axes.plot(rows.gain.iloc[1:], "_", color=style.BLACK, ms=16, mew=2, label="gain")
        edges = np.arange(len(rows) + 1) + 0.5
        axes.stairs(price, edges, baseline=None, color=style.RED, ls="--", lw=2, label="price")
        lowest = min(price.max() / 1000, price.min() / 3)
    names = [style.shortened(name, 16) for name in rows.label]
    if len(set(names)) == len(rows) <= (12 if narrow else 20) and style.drawable("".join(names)):
        slanted = max(map(len, names)) > (2 if narrow else 3)
        slant: dict = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
        axes.set_xticks(rows.index, map(style.literal, names), **slant)
        axes.set_xlabel("labels in your order")
    else:
        axes.locator_params(axis="x", integer=True)
        axes.set_xlabel("rank in your order")
    axes.set(yscale="log", ylim=(max(lowest, 1e-9), 1.5), ylabel="probability")
    axes.set_title(f"k = {len(kept)}")
    return style.legend_below(figure, 3 if narrow else 5)
