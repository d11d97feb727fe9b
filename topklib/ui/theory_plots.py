"""Figures of losses, bounds and regrets."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from topklib._checks import Array
from topklib.losses import LOSSES, Loss, get_loss
from topklib.theory import CalibrationCurve, RegretPath, psi, selector_psi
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


def term_curve(loss: Loss) -> tuple[np.ndarray, np.ndarray]:
    """A loss against the true label's softmax, or one wrong label's share against its score."""
    x = torch.tensor(np.linspace(-3, 3, 121) if loss.constrained else np.linspace(0.01, 1, 100))
    return x.numpy(), loss._term(x if loss.constrained else -x.log(), **loss.params).numpy()


def term_axes(axes: Axes, constrained: bool) -> None:
    """Label the axes for `term_curve`."""
    if constrained:
        axes.set(xlabel="centred score of a wrong label", ylabel="its loss", xlim=(-3, 3))
    else:
        axes.set(xlabel="softmax of the true label", ylabel="loss", xlim=(0, 1))
    axes.set_ylim(-0.1, 4)


@style.styled
def plot_losses(losses: Sequence[str | Loss]) -> Figure:
    """The shape of each loss, with a panel for each family."""
    chosen = [get_loss(loss) for loss in losses]
    families = sorted({loss.constrained for loss in chosen})
    figure, axes = style.panels(len(families), height=3.4)
    for loss in chosen:
        panel = axes[families.index(loss.constrained)]
        panel.plot(
            *term_curve(loss), color=style.loss_colour(loss.name), label=style.loss_title(loss.name)
        )
        term_axes(panel, loss.constrained)
        panel.legend()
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
    if least(t).any():
        axes.plot(least(t), t, **PROVED)
    else:
        title += ": no proved bound"
    if loss.name in LOSSES:
        axes.plot(least(t, printed=True), t, **PRINTED)
    axes.set(xscale="log", yscale="log", xlabel=EPS_LABEL, ylim=(lowest, 1.3), title=title)


@style.styled
def plot_calibration(curves: Sequence[CalibrationCurve]) -> Figure:
    """Each calibration curve beside its bounds. A regret of 0 is drawn at the left edge."""
    figure, axes = style.panels(len(curves), height=3.1 if len(curves) > 2 else 3.8)
    for panel, curve in zip(axes, curves):
        least = partial(psi, loss=curve.loss, k=curve.k, n=curve.n)
        _draw_bounds(panel, curve.loss, least, curve.t.min() / 1.5)
        edge = min(1e-7, curve.eps[curve.eps > 1e-14].min(initial=1) / 3)
        colour = style.loss_colour(curve.loss.name)
        panel.plot(curve.eps.clip(min=edge), curve.t, "o", color=colour, clip_on=False)
        panel.set(xlim=(edge, 5), ylabel=f"top-{curve.k} regret t")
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
