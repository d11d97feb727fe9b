"""Figures of the tables of `Experiment` and of sweeps. Bands and bars span the seeds."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from topklib.ui import style

_RECIPES = {
    "literal": {"color": style.RED, "marker": "X", "label": "literal recipe, log k"},
    "features": {"color": style.BLUE, "marker": "o", "label": "features, out of fold, log k"},
    "scores": {"color": style.TEAL, "marker": "s", "label": "sorted scores, log k"},
    "linear": {"color": style.MAGENTA, "marker": "D", "label": "sorted scores, linear price"},
}
_HOLLOW = {"markerfacecolor": "none", "markeredgewidth": 1.5}
_MARKERS: Any = {"o": _HOLLOW | {"ms": 11}, "s": _HOLLOW | {"ms": 7}, "D": {"ms": 5}}
"""Hollow markers of different sizes stay visible where curves coincide."""
_THRESHOLD: Any = {"color": style.ORANGE, "linestyle": "--", "label": "softmax threshold"}
_SPREAD = ["min", "mean", "max"]


def _by_data(figure: Figure, table: pd.DataFrame) -> Iterator[tuple[Axes, pd.DataFrame]]:
    for axes, (name, rows) in zip(figure.axes, table.groupby("data", sort=False), strict=True):
        axes.set_title(style.literal(name))
        yield axes, rows


def _series(table: pd.DataFrame, rows: pd.DataFrame, along: str = "") -> list[tuple[Any, dict]]:
    """The runs among `rows` that share every setting but `along`, each with its look."""
    settings = [c for c in ("loss", "lam", "ks", "shift") if c != along and c in table]
    varied = [c for c in settings if table.groupby(["data", "recipe"])[c].nunique().max() > 1]
    series, marks = [], style.marks()
    for (recipe, *values), runs in rows.groupby(["recipe", *varied], sort=False):
        look = dict(_RECIPES[recipe])
        if varied:
            words = (f"{name} {value}" for name, value in zip(varied, values, strict=True))
            look |= next(marks) | {"label": style.literal(", ".join([recipe, *words]))}
        if "loss" in varied:
            look["color"] = style.loss_colour(runs.loss.iloc[0])
        series.append((runs, look))
    return series


def _draw_runs(axes: Axes, runs: pd.DataFrame, along: str, look: dict) -> None:
    spread = runs.groupby(along, sort=False)[["mean_size", "coverage"]].agg(_SPREAD)
    x, y = spread["mean_size"], spread["coverage"]
    marker = {"markeredgewidth": 0} | _MARKERS.get(look["marker"], {})
    axes.plot(x["mean"], y["mean"], linewidth=1.4, **marker, **look)
    axes.fill_between(x["mean"], y["min"], y["max"], color=look["color"], alpha=0.25, linewidth=0)
    axes.hlines(y["mean"], x["min"], x["max"], color=look["color"], linewidth=1)


def _name_markers(axes: Axes, runs: pd.DataFrame, along: str, colour: str, above: bool) -> None:
    """Write the largest k, or λ, beside each marker that is not too close to the last one named."""
    means = runs.groupby(along, sort=False)[["mean_size", "coverage"]].mean()
    last, span = np.full(2, np.inf), np.ptp(np.log(axes.get_xlim()))
    offset, ha, va = ((-5, 4), "right", "bottom") if above else ((6, -5), "left", "top")
    halo = [withStroke(linewidth=3, foreground="white")]
    for value, size, coverage in means.sort_values("mean_size", ascending=False).itertuples():
        place = np.array([np.log(size) / span, coverage / np.ptp(axes.get_ylim())])
        if size > 1.05 and np.hypot(*(place - last)) > 0.1:
            text, last = f"{value:.2g}" if along == "lam" else value.split()[-1], place
            name = axes.annotate(text, (size, coverage), offset, textcoords="offset points")
            name.set(ha=ha, va=va, color=colour, fontsize=10, path_effects=halo)


@style.styled
def plot_accuracy_cardinality(
    table: pd.DataFrame, baselines: pd.DataFrame | None = None, along: str = "ks"
) -> Figure:
    """The paper's Figure 1: accuracy against size as K grows, or as λ does with `along="lam"`.

    The numbers beside some markers are their largest k, or their λ. Without `baselines`,
    their curves join the sizes that the table itself records.
    """
    count = table.data.nunique()
    figure, _ = style.panels(count, height=4 if count < 3 else 3.5)
    named = ["scores", "linear"] if along == "lam" else [table.recipe.iloc[-1]]
    for axes, rows in _by_data(figure, table):
        curves = rows if baselines is None else baselines[baselines.data == rows.data.iloc[0]]
        for column, look in (("fixed_size", style.FIXED), ("threshold_size", _THRESHOLD)):
            x = curves.groupby("coverage")[column].agg(_SPREAD)
            axes.plot(x["mean"], x.index, **look)
            axes.fill_betweenx(x.index, x["min"], x["max"], color=look["color"], alpha=0.2, lw=0)
        series = _series(table, rows, along)
        for runs, look in series:
            _draw_runs(axes, runs, along, look)
        style.size_axis(axes)
        right = 1.25 * max(rows.mean_size.max(), rows.fixed_size.max(), 2)
        top = 1 + 0.06 * (1 - axes.get_ylim()[0])
        axes.set(ylabel="test accuracy", xlim=(0.95, right), ylim=(None, top))
        for runs, look in series:
            recipe = runs.recipe.iloc[0]
            if recipe in named and len(series) == rows.recipe.nunique():
                _name_markers(axes, runs, along, look["color"], above=recipe != named[0])
    return style.legend_below(figure, 2 if count == 1 else 3)


@style.styled
def plot_causes(table: pd.DataFrame) -> Figure:
    """The table of `causes`: each step's size over the threshold's, with its 95% interval."""
    figure, panels = style.panels(table.data.nunique(), height=3.1, sharey=True)
    for axes, rows in _by_data(figure, table):
        share, steps = rows.over_threshold.to_numpy(), np.arange(len(rows))
        before = np.r_[1, share[:-1]]
        colours = [style.GREY, *np.where(share < before, style.TEAL, style.RED)[1:]]
        axes.barh(steps, share - before, 0.6, before, color=colours, alpha=0.55)
        errors = share - rows.threshold_low, rows.threshold_high - share
        axes.errorbar(share, steps, xerr=errors, fmt="o", color=style.BLACK, markersize=4, lw=1)
        axes.axvline(1, **_THRESHOLD)
        for step, row in enumerate(rows.itertuples()):
            text = f"{row.over_threshold:.2f} at {row.coverage:.1%}"
            axes.text(1.02, step, text, transform=axes.get_yaxis_transform(), va="center", size=10)
        axes.set_yticks(steps, rows.step)
        axes.set(xlabel="size over the threshold's", ylim=(len(rows) - 0.5, -0.5))
        axes.use_sticky_edges = False
    for colour, label in ((style.TEAL, "the change helps"), (style.RED, "it hurts")):
        panels[0].fill([], [], color=colour, alpha=0.55, label=label)
    return style.legend_below(figure)


@style.styled
def plot_chosen_k(table: pd.DataFrame) -> Figure:
    """How often each selector chooses each k. Only the seeds are pooled."""
    figure, panels = style.panels(table.data.nunique(), height=3.2)
    for axes, rows in _by_data(figure, table):
        ks = sorted({k for line in rows.ks for k in line.split()}, key=int)
        series = _series(table, rows)
        width, colours = 0.8 / len(series), [look["color"] for _, look in series]
        for i, (runs, look) in enumerate(series):
            counts = np.array([line.split() for line in runs.counts], dtype=float).sum(0)
            places = np.array([ks.index(k) for k in runs.ks.iloc[0].split()]) + (i + 0.5) * width
            hatch = "//" * colours[:i].count(colours[i])
            bar: Any = {"color": colours[i], "hatch": hatch, "edgecolor": "white", "linewidth": 0}
            axes.bar(places - 0.4, counts / counts.sum(), width, label=look["label"], **bar)
        axes.set_xticks(range(len(ks)), ks)
        axes.set(xlabel="chosen k", ylabel="share of test rows")
    return style.legend_below(figure, 2 if len(panels) == 1 else 3)


@style.styled
def plot_selector_losses(table: pd.DataFrame) -> Figure:
    """The test cost of each loss, with the paper's weights and with shifted ones."""
    figure, panels = style.panels(table.data.nunique(), height=3.5, sharey=True)
    losses = list(table.loss.unique())
    for axes, rows in _by_data(figure, table):
        for (loss, shift), runs in rows.groupby(["loss", "shift"]):
            place, colour = losses.index(loss) + (0.17 if shift else -0.17), style.loss_colour(loss)
            axes.hlines(place, runs.cost.min(), runs.cost.max(), color=colour)
            face = "white" if shift else colour
            axes.plot(runs.cost.mean(), place, "o", color=colour, mfc=face, ms=8, mew=2)
        axes.set_yticks(range(len(losses)), map(style.loss_title, losses))
        axes.set(xlabel="test cost (lower is better)", ylim=(len(losses) - 0.5, -0.5))
        axes.locator_params(axis="x", nbins=5)
    for face, label in ((style.GREY, "the paper's weights"), ("white", "shifted weights")):
        panels[0].plot([], [], "o", color=style.GREY, mfc=face, mew=2, label=label)
    return style.legend_below(figure)
