"""Figures that compare losses, and multilabel reductions, by the models that they train."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from topklib.multilabel import REDUCTIONS
from topklib.ui import style

_VERDICTS = {
    "calibrated": (style.BLUE, "o"),
    "not calibrated": (style.RED, "X"),
    "inconclusive": (style.GREY, "s"),
}
_REDUCTION_COLOURS = (style.BLUE, style.CYAN, style.RED, style.ORANGE, style.MAGENTA)
_LEARNED = [(0, style.BLUE, "learned, labels 0 and 1"), (2, style.ORANGE, "learned, label 2")]


@style.styled
def plot_loss_comparison(table: pd.DataFrame) -> Figure:
    """The table of `compare_losses`."""
    figure, (axes,) = style.panels(height=4 + 0.12 * max(table.loss.nunique() - 6, 0))
    for (name, rows), marks in zip(table.groupby("loss", sort=False), style.marks(), strict=False):
        colour = style.loss_colour(name)
        axes.plot(rows.k, rows.accuracy, color=colour, label=style.loss_title(name), **marks)
        axes.fill_between(rows.k, rows.low, rows.high, color=colour, alpha=0.2, linewidth=0)
    axes.set(xlabel="k", ylabel="top-k test accuracy", xticks=table.k.unique())
    return style.legend_below(figure)


@style.styled
def plot_verdicts(table: pd.DataFrame, verdicts: Mapping[str, str], k: int = 2) -> Figure:
    """The top-k accuracies of `compare_losses`, best first, marked by each loss's verdict."""
    rows = table[table.k == k].sort_values("accuracy", ignore_index=True)
    figure, (axes,) = style.panels(height=1 + 0.24 * len(rows))
    for verdict, some in rows.groupby(rows.loss.map(verdicts)):
        colour, marker = _VERDICTS[verdict]
        axes.hlines(some.index, some.low, some.high, color=colour)
        axes.plot(some.accuracy, some.index, marker, color=colour, label=verdict)
    axes.set_yticks(rows.index, map(style.loss_title, rows.loss))
    axes.set_xlabel(f"top-{k} test accuracy")
    return style.legend_below(figure)


@style.styled
def plot_reductions(table: pd.DataFrame) -> Figure:
    """The table of `compare_reductions`, with its 95% intervals."""
    groups = table.groupby(["data", "metric"], sort=False)
    figure, panels = style.panels(len(groups), height=3.3)
    for axes, ((name, metric), rows) in zip(panels, groups, strict=True):
        for method, runs in rows.groupby("method", sort=False):
            i, title = list(REDUCTIONS).index(method), REDUCTIONS[method].title
            places = np.arange(len(runs)) + 0.13 * (i - 2)
            look: dict = {"fmt": style.MARKERS[i], "color": _REDUCTION_COLOURS[i], "label": title}
            axes.errorbar(places, runs.value, runs.high - runs.value, **look)
        axes.set_xticks(range(rows.k.nunique()), rows.k.unique())
        axes.set(xlabel="k", ylabel=f"{metric} at k", title=style.literal(name))
    return style.legend_below(figure)


@style.styled
def plot_learned_scores(table: pd.DataFrame) -> Figure:
    """The table of `learn_corollary_4`: learned scores over the Bayes scorers."""
    figure, panels = style.panels(table.method.nunique(), 5, 3, sharey=True)
    for axes, (method, rows) in zip(panels, table.groupby("method", sort=False), strict=True):
        for label, colour, name in _LEARNED:
            line = rows[rows.label == label]
            axes.plot(line.p, line.bayes, color=style.GREY, lw=6, alpha=0.4, label="Bayes scorer")
            axes.plot(line.p, line.learned, color=colour, label=name)
        axes.set(title=method, xlabel="p", xticks=(0, 0.5, 1))
    panels[0].set_ylabel("score as a probability")
    return style.legend_below(figure)
