"""Pictures of bounded classes: the dead zone, and the bound on linear models."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import ipywidgets as widgets
import numpy as np
from matplotlib.figure import Figure

from topklib import theory
from topklib.ui import style
from topklib.ui.panel import Panel
from topklib.ui.theory_plots import EPS_LABEL, PROVED

__all__ = ["linear_class_panel", "plot_dead_zone"]

_BOUNDED: dict[str, Any] = PROVED | {"label": "proved for the bounded class"}
_LIMITS = np.arange(1, 31) / 10


@style.styled
def plot_dead_zone(curves: Sequence[theory.CalibrationCurve]) -> Figure:
    """Calibration curves with a `score_bound`, between their bound and the complete class's."""
    figure, axes = style.panels(len(curves), height=3.6)
    t = np.linspace(0, 1, 401)
    for panel, curve in zip(axes, curves):
        if curve.score_bound is None:
            raise ValueError("a curve has no score_bound: draw it with plot_calibration")
        case = curve.loss, curve.k, curve.n
        right = 1.1 * max(curve.eps.max(), 0.01)
        if (complete := theory.psi(t, *case)).any():
            eps = np.linspace(0, right, 100)
            allowed = theory.regret_bound(eps, *case, score_bound=curve.score_bound)
            panel.plot(eps, allowed, **_BOUNDED)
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
    style.legend_below(figure, columns=2)
    return figure


def _best_model(problem: theory.KnownProblem, limit: float, k: int) -> dict[str, float]:
    """The best model has no estimation error, so its ε is the minimizability gap."""
    gaps, n = theory.linear_gaps(problem, limit), np.shape(problem.p)[1]
    found = theory.model_bound(gaps.model, problem, k=k, steps=0)
    return {
        "A": gaps.approximation,
        "M": gaps.minimizability,
        "t": found.t,
        "bound": found.bound,
        "with δ": theory.regret_bound(gaps.minimizability, "logistic", k, n, score_bound=limit),
        "guessing": found.guessing,
    }


@style.styled
def linear_class_panel(problem: theory.KnownProblem, k: int = 2) -> Panel:
    """The best logistic linear model with weights in [−W, W]: its gaps, regret and bounds."""
    best_at = cache(partial(_best_model, problem, k=k))
    table = [best_at(limit) for limit in _LIMITS.tolist()]
    figure, (left, right) = style.panels(2, height=3.5)
    moving = []
    for axes, name, dashes, colour, label in [
        (left, "A", "-", style.ORANGE, "approximation error A"),
        (left, "M", "--", style.BLUE, "minimizability gap M"),
        (right, "t", "-", style.TEAL, "regret of the best model"),
        (right, "bound", "-", style.BLACK, "bound with A − M"),
        (right, "with δ", "-.", style.MAGENTA, "bound with δ"),
    ]:
        axes.plot(_LIMITS, [row[name] for row in table], dashes, color=colour, label=label)
        moving.append((name, axes.plot([], [], "o", color=colour, markersize=8)[0]))
    right.axhline(table[0]["guessing"], linestyle=":", color=style.GREY, label="guessing")
    left.set(xlabel="bound W on the weights", ylabel="gap of the logistic loss")
    right.set(xlabel="bound W on the weights", ylabel=f"top-{k} regret t")
    style.legend_below(figure)

    def update(limit: float) -> tuple[dict[str, Any], list[str]]:
        row = best_at(limit)
        for name, mark in moving:
            mark.set_data([limit], [row[name]])
        more = "more" if row["bound"] < row["guessing"] else "no more"
        return dict(row), [
            f"With W = {limit:g}: M = {row['M']:.4f}, A = {row['A']:.4f}, and the best "
            f"model has t = {row['t']:.4f}.",
            f"The bound is {row['bound']:.3f}, which says {more} than guessing "
            f"({row['guessing']:.3f}). With δ it is {row['with δ']:.3f}.",
        ]

    slider = widgets.FloatSlider(1, min=_LIMITS[0], max=_LIMITS[-1], step=0.1, description="W")
    return Panel({"limit": slider}, figure, [mark for _, mark in moving], update)
