"""Figures of losses, bounds and regrets."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from topklib._checks import Array, to_numpy
from topklib.losses import AnyLoss, Loss, get_loss, surrogate_loss
from topklib.theory import CalibrationCurve, RegretPath, psi, selector_psi
from topklib.theory.records import record
from topklib.ui import style

__all__ = ["plot_calibration", "plot_curves", "plot_loss_comparison", "plot_losses", "plot_paths"]

PRINTED: dict[str, Any] = {"color": style.BLACK, "linestyle": "--", "label": "printed bound"}
PROVED: dict[str, Any] = {
    "color": style.GREY,
    "linewidth": 4,
    "alpha": 0.6,
    "label": "proved bound",
}
EPS_LABEL, T_LABEL = "surrogate regret ε", "top-k regret t"


_TERM_AXES: dict[str, dict[str, Any]] = {
    "comp_sum": {"xlabel": "softmax of the true label", "ylabel": "loss", "xlim": (0, 1)},
    "constrained": {
        "xlabel": "centred score of a wrong label",
        "ylabel": "its loss",
        "xlim": (-3, 3),
    },
    "general": {
        "xlabel": "true label's score; the others are 1, 0, −1, …",
        "ylabel": "loss",
        "xlim": (-3, 3),
    },
}


def term_curve(loss: Loss) -> tuple[np.ndarray, np.ndarray]:
    """A loss against the one number that `term_axes` names for its family."""
    x = np.linspace(0.01, 1, 100) if loss.family == "comp_sum" else np.linspace(-3, 3, 121)
    if loss.family == "general":
        n = max(4, (loss.k or 0) + 2)
        scores = np.column_stack([x, np.tile(1.0 - np.arange(n - 1), (len(x), 1))])
        return x, to_numpy(surrogate_loss(scores, np.zeros(len(x)), loss, "none"))
    argument = torch.from_numpy(x if loss.constrained else -np.log(x))
    return x, loss.term(argument, **loss.params).numpy()


def term_axes(axes: Axes, family: str) -> None:
    """Label the axes for `term_curve`."""
    axes.set(**_TERM_AXES[family], ylim=(-0.1, 8 if family == "general" else 4))


@style.styled
def plot_losses(losses: Sequence[AnyLoss]) -> Figure:
    """The shape of each loss, with a panel for each family."""
    chosen = [get_loss(loss) for loss in losses]
    families = sorted({loss.family for loss in chosen})
    figure, axes = style.panels(len(families), height=3.4)
    dashes = cycle(("-", "--", ":", "-."))
    for loss in chosen:
        panel = axes[families.index(loss.family)]
        look: Any = {"color": style.loss_colour(loss.name), "label": style.loss_title(loss.name)}
        panel.plot(*term_curve(loss), "-" if loss.source else next(dashes), **look)
        panel.legend()
    for panel, family in zip(axes, families):
        term_axes(panel, family)
        if family == "general":
            panel.autoscale(axis="y")
    return figure


@style.styled
def plot_curves(
    x: Array, curves: Mapping[str, Array], xlabel: str, ylabel: str, log: bool = False
) -> Figure:
    """Named curves over one x axis. A curve that is named after a loss gets its colour."""
    figure, (axes,) = style.panels(height=3.4)
    others = iter((style.BLUE, style.ORANGE, style.TEAL, style.MAGENTA) * len(curves))
    for (name, y), dashes in zip(curves.items(), ("-", "--", "-.", ":") * len(curves)):
        colour = style.loss_colour(name) if style.loss_colour(name) != style.BLACK else next(others)
        axes.plot(x, y, dashes, color=colour, label=style.loss_title(name))
    scale = "log" if log else "linear"
    axes.set(xlabel=xlabel, ylabel=ylabel, xscale=scale, yscale=scale)
    axes.legend()
    return figure


def _draw_bounds(axes: Axes, loss: Loss, least: Callable[..., np.ndarray], lowest: float) -> None:
    """Both bounds in the (ε, t) plane. Everything above a true bound is impossible."""
    t = np.geomspace(lowest, 1, 100)
    title = style.loss_title(loss.name)
    if record(loss) and least(t).any():
        axes.plot(least(t), t, **PROVED)
    else:
        title += ": no proved bound"
    if (known := record(loss)) and known.printed:
        axes.plot(least(t, printed=True), t, **PRINTED)
    axes.set(xscale="log", yscale="log", xlabel=EPS_LABEL, ylim=(lowest, 1.3), title=title)


@style.styled
def plot_calibration(curves: Sequence[CalibrationCurve]) -> Figure:
    """Each calibration curve beside its bounds. A regret of 0 is drawn at the left edge."""
    figure, axes = style.panels(len(curves), height=3.1 if len(curves) > 2 else 3.8)
    for panel, curve in zip(axes, curves):
        least = partial(psi, loss=curve.loss, k=curve.k, n=curve.n)
        _draw_bounds(panel, curve.loss, least, curve.t.min() / 1.5)
        # Without a proved bound, a regret that is tiny beside the others is rounding error.
        zero = 0 if record(curve.loss) and least(1.0) else 1e-14 * min(1, curve.eps.max())
        top = 5 if curve.loss.source else 5 * (curve.eps.max() or 1)
        edge = min(2e-8 * top, curve.eps[curve.eps > zero].min(initial=1) / 3)
        colour = style.loss_colour(curve.loss.name)
        panel.plot(curve.eps.clip(min=edge), curve.t, "o", color=colour, clip_on=False)
        panel.set(xlim=(edge, top), ylabel=f"top-{curve.k} regret t")
        if (curve.eps < edge).any():
            panel.annotate(
                "ε = 0", (edge, curve.t[curve.eps < edge].max()), (8, 0), textcoords="offset points"
            )
    axes[0].plot([], [], "o", color=style.GREY, label="worst case found")
    style.legend_below(figure)
    return figure


@style.styled
def plot_paths(paths: Sequence[RegretPath], k: int | None = None) -> Figure:
    """Each training path against its top-k bounds, or against γ for selectors if `k` is None."""
    many = len(paths) > 4
    figure, axes = style.panels(
        len(paths), 4 if many else 2, 3 if len(paths) > 2 else 3.8, sharex=True, sharey=True
    )
    lowest = max(1e-7, min(path.t.min() for path in paths) / 3)
    for panel, path in zip(axes, paths):
        n = path.scores.shape[1]
        least = partial(selector_psi, m=n) if k is None else partial(psi, k=k, n=n)
        _draw_bounds(panel, path.loss, partial(least, loss=path.loss), min(lowest, 1e-3))
        eps, t, colour = (
            path.eps.clip(min=1e-7),
            path.t.clip(min=lowest),
            style.loss_colour(path.loss.name),
        )
        panel.plot(eps, t, ".-", color=colour, linewidth=1)
        panel.plot(eps[-1], t[-1], "*", color=colour, markersize=17, markeredgecolor="white")
        panel.set(ylabel="selector regret t" if k is None else f"top-{k} regret t")
        panel.label_outer()
    axes[0].set_xlim(max(5e-8, min(path.eps.min() for path in paths) / 5), 10)
    axes[0].plot([], [], "*", color=style.GREY, markersize=13, label="end of training")
    style.legend_below(figure)
    return figure


@style.styled
def plot_loss_comparison(table: pd.DataFrame) -> Figure:
    """The table of `compare_losses`."""
    figure, (axes,) = style.panels(height=4)
    for (name, rows), marker in zip(table.groupby("loss", sort=False), style.MARKERS * 2):
        colour = style.loss_colour(name)
        axes.plot(rows.k, rows.accuracy, marker=marker, color=colour, label=style.loss_title(name))
        axes.fill_between(rows.k, rows.low, rows.high, color=colour, alpha=0.2, linewidth=0)
    axes.set(xlabel="k", ylabel="top-k test accuracy", xticks=table.k.unique())
    style.legend_below(figure)
    return figure


_VERDICTS = {
    "calibrated": (style.BLUE, "o"),
    "not calibrated": (style.RED, "X"),
    "inconclusive": (style.GREY, "s"),
}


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
    style.legend_below(figure)
    return figure
