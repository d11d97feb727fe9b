"""Sliders for the bound on a class's weights: its gaps, and what the best model of it achieves."""

from functools import cache

import numpy as np

from topklib import theory
from topklib.ui import style
from topklib.ui._controls import slider
from topklib.ui.panel import Panel, Shown

_CURVES: dict[str, dict] = {
    "A": {"color": style.ORANGE, "label": "approximation error A"},
    "M": {"color": style.BLUE, "linestyle": "--", "label": "minimizability gap M"},
    "t": {"color": style.TEAL, "label": "regret of the best model"},
    "bound": {"color": style.BLACK, "label": "bound with A − M"},
    "with δ": {"color": style.MAGENTA, "linestyle": "-.", "label": "bound with δ"},
}


@style.styled
def gap_panel() -> Panel:
    """Two inputs, two labels and the margin wx: the gaps as the bound on |w| is loosened."""
    p, w = np.array([[0.9, 0.1], [0.5, 0.5]]), np.linspace(-3, 3, 601)
    unit, limits = np.array([[1, 0], [-1, 0]]), np.arange(61) / 20

    def gaps_at(limit: float) -> dict[str, float]:
        weights = np.r_[-limit, limit, w[abs(w) < limit]]
        gaps = theory.minimizability_gap(p, weights[:, None, None] * unit)
        return {"M": gaps.minimizability, "A": gaps.approximation}

    table = [gaps_at(limit) for limit in limits]
    risks = theory.conditional_risk(p, w[:, None, None] * unit, "logistic")
    figure, (left, right) = style.panels(2, height=3.6)
    left.plot(w, risks[:, 0], ":", color=style.TEAL, label="risk at x = +1")
    left.plot(w, risks[:, 1], "--", color=style.MAGENTA, label="risk at x = −1")
    left.plot(w, risks.mean(1), color=style.BLACK, label="their mean")
    left.set(xlabel="w", ylabel="logistic risk", ylim=(0.2, 1.3), xlim=(-3, 3))
    allowed = left.axvspan(0, 0, color=style.GREY, alpha=0.2, label="allowed w")
    for name in ("A", "M"):
        right.plot(limits, [row[name] for row in table], **_CURVES[name])
    right.set(xlabel="bound on |w|", ylabel="gap")
    (marks,) = right.plot([], [], "o", color=style.BLACK)
    style.legend_below(figure)

    def update(limit: float) -> Shown:
        row = gaps_at(limit)
        allowed.set(x=-limit, width=2 * limit)
        marks.set_data([limit, limit], [row["A"], row["M"]])
        return row, [f"With |w| ≤ {limit:.4g}: M = {row['M']:.4f} and A = {row['A']:.4f}."]

    return Panel({"limit": slider("|w| ≤", 1.1, 0, 3, 0.05)}, figure, [allowed, marks], update)


@style.styled
def linear_class_panel(problem: theory.KnownProblem, k: int = 2) -> Panel:
    """The best logistic linear model with weights in [−W, W]: its gaps, regret and bounds."""
    n, limits = np.shape(problem.p)[1], [i / 10 for i in range(1, 31)]

    @cache
    def best_at(limit: float) -> dict[str, float]:
        """The best model has no estimation error, so its ε is the minimizability gap."""
        gaps = theory.linear_gaps(problem, limit)
        found = theory.model_bound(gaps.model, problem, k=k, steps=0)
        delta = theory.regret_bound(gaps.minimizability, "logistic", k, n, score_bound=limit)
        row = {"A": gaps.approximation, "M": gaps.minimizability, "with δ": delta}
        return row | {"t": found.t, "bound": found.bound, "guessing": found.guessing}

    figure, (left, right) = style.panels(2, height=3.5)
    marks = {}
    for name, look in _CURVES.items():
        axes = left if name in ("A", "M") else right
        axes.plot(limits, [best_at(limit)[name] for limit in limits], **look)
        (marks[name],) = axes.plot([], [], "o", color=look["color"], markersize=8)
    right.axhline(best_at(limits[0])["guessing"], linestyle=":", color=style.GREY, label="guessing")
    left.set(xlabel="bound W on the weights", ylabel="gap of the logistic loss")
    right.set(xlabel="bound W on the weights", ylabel=f"top-{k} regret t")
    style.legend_below(figure)

    def update(limit: float) -> Shown:
        row = best_at(limit)
        for name, mark in marks.items():
            mark.set_data([limit], [row[name]])
        more = "more" if row["bound"] < row["guessing"] else "no more"
        return dict(row), [
            f"With W = {limit:g}: M = {row['M']:.4f}, A = {row['A']:.4f}, and the best "
            f"model has t = {row['t']:.4f}.",
            f"The bound is {row['bound']:.3f}, which says {more} than guessing "
            f"({row['guessing']:.3f}). With δ it is {row['with δ']:.3f}.",
        ]

    return Panel({"limit": slider("W", 1, 0.1, 3, 0.1)}, figure, list(marks.values()), update)
