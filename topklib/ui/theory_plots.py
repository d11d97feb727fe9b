"""Figures of losses, bounds and regrets."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import cycle

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from topklib import theory
from topklib._checks import Array, to_numpy
from topklib.losses import AnyLoss, Loss, get_loss, surrogate_loss
from topklib.theory.bounds import dead_zone
from topklib.theory.records import record
from topklib.ui import style
from topklib.ui.style import EPS_LABEL, PRINTED, PROVED

_TERM_AXES = {
    "comp_sum": ("softmax of the true label", "loss", (0, 1), 4),
    "constrained": ("centred score of a wrong label", "its loss", (-3, 3), 4),
    "general": ("true label's score; the others are 1, 0, −1, …", "loss", (-3, 3), 8),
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
    xlabel, ylabel, xlim, top = _TERM_AXES[family]
    axes.set(xlabel=xlabel, ylabel=ylabel, xlim=xlim, ylim=(-0.1, top))


@style.styled
def plot_losses(losses: Sequence[AnyLoss]) -> Figure:
    """The shape of each loss, with a panel for each family."""
    chosen = [get_loss(loss) for loss in losses]
    families = sorted({loss.family for loss in chosen})
    figure, axes = style.panels(len(families), height=3.4)
    dashes: dict = defaultdict(lambda: cycle(style.DASHES))
    for loss in chosen:
        panel, colour = axes[families.index(loss.family)], style.loss_colour(loss.name)
        title = style.loss_title(loss.name)
        panel.plot(*term_curve(loss), next(dashes[colour]), color=colour, label=title)
        panel.legend()
    for panel, family in zip(axes, families, strict=True):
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
    others = cycle((style.BLUE, style.ORANGE, style.TEAL, style.MAGENTA, style.BLACK))
    for (name, y), dashes in zip(curves.items(), cycle(style.DASHES), strict=False):
        colour = style.loss_colour(name) if style.loss_colour(name) != style.BLACK else next(others)
        axes.plot(x, y, dashes, color=colour, label=style.loss_title(name))
    scale = "log" if log else "linear"
    axes.set(xlabel=xlabel, ylabel=ylabel, xscale=scale, yscale=scale)
    axes.legend()
    return figure


def drawn_regrets(t: np.ndarray, loss: Loss, k: int, n: int) -> np.ndarray:
    """`t`, with more points just above a dead zone, where ε rises through all decades at once."""
    free = dead_zone(loss, k, n)
    return np.union1d(t, free + (1 - free) * np.geomspace(1e-15, 1, 60)) if free else t


def _draw_bounds(axes: Axes, loss: Loss, least: Callable[..., np.ndarray], t: np.ndarray) -> None:
    """Both bounds in the (ε, t) plane. Everything above a true bound is impossible."""
    lowest, title, known = t[0], style.loss_title(loss.name), record(loss)
    if known:
        eps = least(t)
        axes.plot(eps[eps > 0], t[eps > 0], **PROVED)
    else:
        title += ": no proved bound"
    if known and known.printed:
        axes.plot(least(t, printed=True), t, **PRINTED)
    axes.set(xscale="log", yscale="log", xlabel=EPS_LABEL, ylim=(lowest, 1.3), title=title)


@style.styled
def plot_calibration(curves: Sequence[theory.CalibrationCurve]) -> Figure:
    """Each calibration curve beside its bounds. A regret of 0 is drawn at the left edge."""
    figure, axes = style.panels(len(curves), height=3.1 if len(curves) > 2 else 3.8)
    for panel, curve in zip(axes, curves, strict=True):
        least = partial(theory.psi, loss=curve.loss, k=curve.k, n=curve.n)
        t = np.geomspace(curve.t.min() / 1.5, 1, 100)
        _draw_bounds(panel, curve.loss, least, drawn_regrets(t, curve.loss, curve.k, curve.n))
        # In a search's curve, a regret that is tiny beside the others is rounding error.
        zero = 0 if curve.exact else 1e-14 * min(1, curve.eps.max())
        top = 5 if curve.loss.source else 5 * (curve.eps.max() or 1)
        edge = min(2e-8 * top, curve.eps[curve.eps > zero].min(initial=1) / 3)
        colour, free = style.loss_colour(curve.loss.name), curve.t[curve.eps < edge]
        panel.plot(curve.eps.clip(min=edge), curve.t, "o", color=colour, clip_on=False)
        panel.set(xlim=(edge, top), ylabel=f"top-{curve.k} regret t")
        if len(free):
            panel.annotate("ε = 0", (edge, np.median(free)), (8, 0), textcoords="offset points")
    label = "exact curve" if all(curve.exact for curve in curves) else "worst case found"
    axes[0].plot([], [], "o", color=style.GREY, label=label)
    return style.legend_below(figure)


@style.styled
def plot_paths(paths: Sequence[theory.RegretPath], k: int | None = None) -> Figure:
    """Each training path against its top-k bounds, or against γ for selectors if `k` is None."""
    columns, height = 4 if len(paths) > 4 else 2, 3 if len(paths) > 2 else 3.8
    figure, axes = style.panels(len(paths), columns, height, sharex=True, sharey=True)
    lowest = max(1e-7, min(path.t.min() for path in paths) / 3)
    for panel, path in zip(axes, paths, strict=True):
        n, colour = path.scores.shape[1], style.loss_colour(path.loss.name)
        least = partial(theory.selector_psi, m=n) if k is None else partial(theory.psi, k=k, n=n)
        drawn = drawn_regrets(np.geomspace(min(lowest, 1e-3), 1, 100), path.loss, k or 1, n)
        _draw_bounds(panel, path.loss, partial(least, loss=path.loss), drawn)
        eps, t = path.eps.clip(min=1e-7), path.t.clip(min=lowest)
        panel.plot(eps, t, ".-", color=colour, linewidth=1)
        panel.plot(eps[-1], t[-1], "*", color=colour, markersize=17, markeredgecolor="white")
        panel.set(ylabel="selector regret t" if k is None else f"top-{k} regret t")
        panel.label_outer()
    axes[0].set_xlim(max(5e-8, min(path.eps.min() for path in paths) / 5), 10)
    axes[0].plot([], [], "*", color=style.GREY, markersize=13, label="end of training")
    return style.legend_below(figure)


@style.styled
def plot_dead_zone(curves: Sequence[theory.CalibrationCurve]) -> Figure:
    """Calibration curves with a `score_bound`, between their bound and the complete class's."""
    figure, axes = style.panels(len(curves), height=3.6)
    t = np.linspace(0, 1, 401)
    for panel, curve in zip(axes, curves, strict=True):
        if curve.score_bound is None:
            raise ValueError("a curve has no score_bound: draw it with plot_calibration")
        case, right = (curve.loss, curve.k, curve.n), 1.1 * max(curve.eps.max(), 0.01)
        eps = np.linspace(0, right, 100)
        allowed = theory.regret_bound(eps, *case, score_bound=curve.score_bound)
        panel.plot(eps, allowed, **PROVED)[0].set_label("proved for the bounded class")
        complete = theory.psi(t, *case)
        panel.plot(complete, t, "--", color=style.BLACK, label="the complete class's bound")
        colour, dead = style.loss_colour(curve.loss.name), curve.t[curve.eps < 1e-14]
        panel.plot(curve.eps, curve.t, "o", color=colour, markersize=5, clip_on=False)
        if len(dead):
            panel.axhspan(0, dead.max(), color=style.ORANGE, alpha=0.2, lw=0, label="dead zone")
        title = f"{style.loss_title(curve.loss.name)}, B = {curve.score_bound:g}"
        panel.set(xlim=(0, right), ylim=(0, 1.03), title=title)
        panel.locator_params(axis="x", nbins=5)
        panel.set(xlabel=f"{EPS_LABEL} within the class", ylabel=f"top-{curve.k} regret t")
    axes[0].plot([], [], "o", color=style.GREY, label="worst case found")
    return style.legend_below(figure, columns=2)


@style.styled
def plot_jensen(p: Array, scores: Array, loss: str | Loss, k: int = 2) -> Figure:
    """The regrets at equally likely inputs lie above the convex ψ, and so their mean does too."""
    t = np.atleast_1d(theory.topk_regret(p, scores, k))
    eps = np.atleast_1d(theory.surrogate_regret(p, scores, loss))
    grid = np.linspace(0, min(1, 1.1 * t.max() + 0.01), 100)
    curve = theory.psi(grid, loss, k, np.shape(p)[-1])
    figure, (axes,) = style.panels(height=3.8)
    axes.fill_between(grid, curve, color=style.GREY, alpha=0.15, label="impossible")
    axes.plot(grid, curve, **PROVED)
    for x, y in zip(t, eps, strict=True):
        axes.plot([x, t.mean()], [y, eps.mean()], ":", color=style.BLUE, linewidth=1)
    axes.plot(t, eps, "o", color=style.BLUE, clip_on=False, label="one input")
    axes.plot(t.mean(), eps.mean(), "*", color=style.ORANGE, markersize=18, label="their mean")
    axes.set(xlabel=f"top-{k} regret t", ylabel=EPS_LABEL, xlim=(0, grid[-1]), ylim=(0, None))
    return style.legend_below(figure, 4)
