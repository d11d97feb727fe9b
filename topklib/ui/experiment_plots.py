"""Figures of the tables that `topklib.experiments` makes. Bands and bars span the seeds."""

from collections.abc import Iterator
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from topklib.multilabel import REDUCTIONS
from topklib.ui import style

__all__ = [
    "plot_accuracy_cardinality",
    "plot_causes",
    "plot_chosen_k",
    "plot_learned_scores",
    "plot_reductions",
    "plot_selector_losses",
]

_RECIPES = {
    "literal": (style.RED, "X", "literal recipe, log k"),
    "features": (style.BLUE, "o", "features, out of fold, log k"),
    "scores": (style.TEAL, "s", "sorted scores, log k"),
    "linear": (style.MAGENTA, "D", "sorted scores, linear price"),
}
_MARKER_SIZES = {"X": 6, "o": 11, "s": 7, "D": 5}
"""Hollow markers of different sizes stay visible where curves coincide."""
FIXED: dict[str, Any] = {"color": style.BLACK, "label": "fixed top-k"}
THRESHOLD: dict[str, Any] = {"color": style.ORANGE, "linestyle": "--", "label": "softmax threshold"}
_REDUCTION_COLOURS = dict(
    zip(REDUCTIONS, (style.BLUE, style.CYAN, style.RED, style.ORANGE, style.MAGENTA))
)


def _by_data(
    figure_axes: list[Axes], table: pd.DataFrame
) -> Iterator[tuple[Axes, str, pd.DataFrame]]:
    for axes, (name, rows) in zip(figure_axes, table.groupby("data", sort=False)):
        axes.set_title(style.literal(name))
        yield axes, name, rows


def _series(
    table: pd.DataFrame, rows: pd.DataFrame, along: str = ""
) -> Iterator[tuple[pd.DataFrame, dict[str, Any]]]:
    """The runs among `rows` that share every setting but `along`, each with its look."""
    settings = [c for c in ("loss", "lam", "ks", "shift") if c != along and c in table]
    varied = [c for c in settings if table.groupby(["data", "recipe"])[c].nunique().max() > 1]
    groups = rows.groupby(["recipe", *varied], sort=False)
    for (key, runs), other in zip(groups, cycle(style.MARKERS)):
        colour, marker, label = _RECIPES[key[0]]
        if varied:
            colour = style.loss_colour(runs.loss.iloc[0]) if "loss" in varied else colour
            marker = other
            label = ", ".join([key[0], *(f"{c} {v}" for c, v in zip(varied, key[1:]))])
        yield runs, {"color": colour, "marker": marker, "label": style.literal(label)}


def _draw_runs(axes: Axes, runs: pd.DataFrame, along: str, **look: Any) -> None:
    spread = runs.groupby(along, sort=False)[["mean_size", "coverage"]].agg(["min", "mean", "max"])
    x, y = spread["mean_size"], spread["coverage"]
    hollow = look["marker"] in "os"
    marks: Any = {
        "markersize": _MARKER_SIZES.get(look["marker"], 6),
        "markeredgewidth": 1.5 * hollow,
    }
    face = "none" if hollow else look["color"]
    axes.plot(x["mean"], y["mean"], linewidth=1.4, markerfacecolor=face, **marks, **look)
    axes.fill_between(x["mean"], y["min"], y["max"], color=look["color"], alpha=0.25, linewidth=0)
    axes.hlines(y["mean"], x["min"], x["max"], color=look["color"], linewidth=1)


def _name_markers(axes: Axes, runs: pd.DataFrame, along: str, colour: str, above: bool) -> None:
    """Write the largest k, or λ, beside each marker that is not too close to the last one named."""
    means = runs.groupby(along, sort=False)[["mean_size", "coverage"]].mean()
    last, span = np.full(2, np.inf), np.ptp(np.log(axes.get_xlim()))
    for value, size, coverage in means.sort_values("mean_size", ascending=False).itertuples():
        place = np.array([np.log(size) / span, coverage / np.ptp(axes.get_ylim())])
        if size > 1.05 and np.hypot(*(place - last)) > 0.1:
            text, last = f"{value:.2g}" if along == "lam" else value.split()[-1], place
            axes.annotate(
                text,
                (size, coverage),
                (-5, 4) if above else (6, -5),
                textcoords="offset points",
                ha="right" if above else "left",
                va="bottom" if above else "top",
                color=colour,
                fontsize=10,
                path_effects=[withStroke(linewidth=3, foreground="white")],
            )


@style.styled
def plot_accuracy_cardinality(
    table: pd.DataFrame, baselines: pd.DataFrame | None = None, along: str = "ks"
) -> Figure:
    """The paper's Figure 1: accuracy against size as K grows, or as λ does with `along="lam"`.

    The numbers beside some markers are their largest k, or their λ. Without `baselines`,
    their curves join the sizes that the table itself records.
    """
    figure, panels = style.panels(
        table.data.nunique(), height=4 if table.data.nunique() < 3 else 3.5
    )
    named = ["scores", "linear"] if along == "lam" else [table.recipe.iloc[-1]]
    for axes, name, rows in _by_data(panels, table):
        curves = rows if baselines is None else baselines[baselines.data == name]
        for column, look in (("fixed_size", FIXED), ("threshold_size", THRESHOLD)):
            sizes = curves.groupby("coverage")[column].agg(["min", "mean", "max"])
            axes.plot(sizes["mean"], sizes.index, **look)
            axes.fill_betweenx(
                sizes.index, sizes["min"], sizes["max"], color=look["color"], alpha=0.2, linewidth=0
            )
        for runs, look in _series(table, rows, along):
            _draw_runs(axes, runs, along, **look)
        style.size_axis(axes)
        right = 1.25 * max(rows.mean_size.max(), rows.fixed_size.max(), 2)
        top = 1 + 0.06 * (1 - axes.get_ylim()[0])
        axes.set(ylabel="test accuracy", xlim=(0.95, right), ylim=(None, top))
        series = list(_series(table, rows, along))
        for runs, look in series if len(series) == rows.recipe.nunique() else ():
            if (recipe := runs.recipe.iloc[0]) in named:
                _name_markers(axes, runs, along, look["color"], above=recipe != named[0])
    style.legend_below(figure, 2 if len(panels) == 1 else 3)
    return figure


@style.styled
def plot_causes(table: pd.DataFrame) -> Figure:
    """The table of `causes`: each step's size over the threshold's, with its 95% interval."""
    figure, panels = style.panels(table.data.nunique(), height=3.1, sharey=True)
    for axes, _, rows in _by_data(panels, table):
        share, steps = rows.over_threshold.to_numpy(), np.arange(len(rows))
        before = np.r_[1, share[:-1]]
        colours = [style.GREY, *np.where(share < before, style.TEAL, style.RED)[1:]]
        axes.barh(steps, share - before, 0.6, before, color=colours, alpha=0.55)
        errors = share - rows.threshold_low, rows.threshold_high - share
        axes.errorbar(share, steps, xerr=errors, fmt="o", color=style.BLACK, markersize=4, lw=1)
        axes.axvline(1, **THRESHOLD)
        for step, (value, coverage) in enumerate(zip(share, rows.coverage)):
            text, where = f"{value:.2f} at {coverage:.1%}", axes.get_yaxis_transform()
            axes.text(1.02, step, text, transform=where, va="center", fontsize=10)
        axes.set_yticks(steps, rows.step)
        axes.set(xlabel="size over the threshold's", ylim=(len(rows) - 0.5, -0.5))
        axes.use_sticky_edges = False
    for colour, label in ((style.TEAL, "the change helps"), (style.RED, "it hurts")):
        panels[0].fill([], [], color=colour, alpha=0.55, label=label)
    style.legend_below(figure)
    return figure


@style.styled
def plot_chosen_k(table: pd.DataFrame) -> Figure:
    """How often each selector chooses each k. Only the seeds are pooled."""
    figure, panels = style.panels(table.data.nunique(), height=3.2)
    for axes, _, rows in _by_data(panels, table):
        ks = sorted({k for line in rows.ks for k in line.split()}, key=int)
        series = list(_series(table, rows))
        width, colours = 0.8 / len(series), [look["color"] for _, look in series]
        for i, (runs, look) in enumerate(series):
            counts = np.array([line.split() for line in runs.counts], dtype=float).sum(0)
            places = np.array([ks.index(k) for k in runs.ks.iloc[0].split()])
            axes.bar(
                places - 0.4 + (i + 0.5) * width,
                counts / counts.sum(),
                width,
                color=colours[i],
                hatch="//" * colours[:i].count(colours[i]),
                edgecolor="white",
                linewidth=0,
                label=look["label"],
            )
        axes.set_xticks(range(len(ks)), ks)
        axes.set(xlabel="chosen k", ylabel="share of test rows")
    style.legend_below(figure, 2 if len(panels) == 1 else 3)
    return figure


@style.styled
def plot_selector_losses(table: pd.DataFrame) -> Figure:
    """The test cost of each loss, with the paper's weights and with shifted ones."""
    figure, panels = style.panels(table.data.nunique(), height=3.5, sharey=True)
    losses = list(table.loss.unique())
    for axes, _, rows in _by_data(panels, table):
        for (loss, shift), runs in rows.groupby(["loss", "shift"]):
            place, colour = losses.index(loss) + (0.17 if shift else -0.17), style.loss_colour(loss)
            axes.hlines(place, runs.cost.min(), runs.cost.max(), color=colour)
            face = "white" if shift else colour
            axes.plot(
                runs.cost.mean(),
                place,
                "o",
                color=colour,
                markerfacecolor=face,
                markersize=8,
                markeredgewidth=2,
            )
        axes.set_yticks(range(len(losses)), map(style.loss_title, losses))
        axes.set(xlabel="test cost (lower is better)", ylim=(len(losses) - 0.5, -0.5))
        axes.locator_params(axis="x", nbins=5)
    for face, label in ((style.GREY, "the paper's weights"), ("white", "shifted weights")):
        panels[0].plot(
            [], [], "o", color=style.GREY, markerfacecolor=face, markeredgewidth=2, label=label
        )
    style.legend_below(figure)
    return figure


@style.styled
def plot_reductions(table: pd.DataFrame) -> Figure:
    """The table of `compare_reductions`, with its 95% intervals."""
    groups = table.groupby(["data", "metric"], sort=False)
    figure, panels = style.panels(len(groups), height=3.3)
    for axes, ((name, metric), rows) in zip(panels, groups):
        for i, (method, runs) in enumerate(rows.groupby("method", sort=False)):
            axes.errorbar(
                np.arange(len(runs)) + 0.13 * (i - 2),
                runs.value,
                runs.high - runs.value,
                fmt=style.MARKERS[i],
                color=_REDUCTION_COLOURS[method],
                label=REDUCTIONS[method].title,
            )
        axes.set_xticks(range(rows.k.nunique()), rows.k.unique())
        axes.set(xlabel="k", ylabel=f"{metric} at k", title=style.literal(name))
    style.legend_below(figure)
    return figure


@style.styled
def plot_learned_scores(table: pd.DataFrame) -> Figure:
    """The table of `learn_corollary_4`: learned scores over the Bayes scorers."""
    figure, panels = style.panels(table.method.nunique(), 5, 3, sharey=True)
    for axes, (method, rows) in zip(panels, table.groupby("method", sort=False)):
        for label, colour, name in (
            (0, style.BLUE, "labels 0 and 1"),
            (2, style.ORANGE, "label 2"),
        ):
            line = rows[rows.label == label]
            axes.plot(
                line.p, line.bayes, color=style.GREY, linewidth=6, alpha=0.4, label="Bayes scorer"
            )
            axes.plot(line.p, line.learned, color=colour, label=f"learned, {name}")
        axes.set(title=method, xlabel="p", xticks=(0, 0.5, 1))
    panels[0].set_ylabel("score as a probability")
    style.legend_below(figure)
    return figure
