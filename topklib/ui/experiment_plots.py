"""Figures of the tables of `Experiment` and of sweeps. Bands and bars span the seeds."""

import textwrap
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from topklib.ui import style

_RECIPES = {
    "literal": {"color": style.RED, "marker": "X", "label": "literal recipe, one setting"},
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


def _list_markers(axes: Axes, series: list[tuple[Any, dict]], along: str) -> None:
    """Write each marker's largest k, or its λ, in the corner that rising curves leave empty."""
    lists: dict[str, str] = {}
    for runs, look in series:
        if along == "lam":
            text = "λ = " + ", ".join(f"{lam:.2g}" for lam in sorted(set(runs.lam), reverse=True))
        else:
            ends = sorted({int(ks.split()[-1]) for ks in runs.ks})
            text = "K ends at " + ", ".join(map(str, ends))
        lists[text] = style.BLACK if text in lists else look["color"]
    height = 4
    for text, colour in reversed([*lists.items()] if len(lists) <= 2 else []):
        lines = textwrap.wrap(text, 36)
        place: Any = {"xycoords": "axes fraction", "textcoords": "offset points", "ha": "right"}
        axes.annotate("\n".join(lines), (1, 0), (0, height), color=colour, size=10, **place)
        height += 13 * len(lines)


@style.styled
def plot_accuracy_cardinality(
    table: pd.DataFrame, baselines: pd.DataFrame | None = None, along: str = "ks"
) -> Figure:
    """The paper's Figure 1: accuracy against size as K grows, or as λ does with `along="lam"`.

    A corner lists the markers' largest k, or their λ, from the left. Without `baselines`,
    their curves join the sizes that the table itself records.
    """
    count = table.data.nunique()
    figure, _ = style.panels(count, height=4 if count < 3 else 3.5)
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
        _list_markers(axes, series, along)
    return style.legend_below(figure, 2 if count == 1 else 3)


@style.styled
def plot_open_choices(table: pd.DataFrame, chosen: pd.DataFrame) -> Figure:
    """The table of `open_choices`: the ratio against the selector's epochs, on two kinds of row.

    A thin line is a setting's mean over the seeds. The thick ones are those of `chosen_setting`.
    """
    figure, _ = style.panels(table.data.nunique(), height=3.3)
    for axes, rows in _by_data(figure, table):
        choice, settings = chosen.loc[rows.data.iloc[0]], ["standardise", "base_epochs", "hidden"]
        for part, colour, dashes in (("training", style.BLUE, "--"), ("test", style.RED, "-")):
            look: Any = {"color": colour, "linestyle": dashes}
            for setting, runs in rows.groupby(settings):
                y = runs.groupby("epochs")[f"{part}_ratio"].agg(_SPREAD)
                if setting == tuple(choice[settings]):
                    axes.plot(y["mean"], linewidth=2.5, marker="o", label=f"{part} rows", **look)
                    axes.fill_between(y.index, y["min"], y["max"], color=colour, alpha=0.2, lw=0)
                else:
                    axes.plot(y["mean"], linewidth=0.8, alpha=0.5, **look)
        star: Any = {"color": style.BLACK, "mfc": "white", "ms": 16, "clip_on": False, "zorder": 3}
        axes.plot(choice.epochs, choice.test_ratio, "*", label="chosen on held-out rows", **star)
        axes.plot([], [], color=style.GREY, linewidth=0.8, label="other settings")
        axes.axhline(1, linewidth=1, **style.FIXED)
        axes.axhline(0.5, color=style.BLACK, linewidth=1.5, linestyle=":", label="half of it")
        axes.set(xscale="log", xlabel="the selector's epochs", ylabel="size over fixed top-k's")
        axes.set_xticks(epochs := rows.epochs.unique(), map(str, epochs))
        axes.minorticks_off()
    return style.legend_below(figure)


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
