"""Sliders for the bounds, the gaps and Corollary 4."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import ipywidgets as widgets
import numpy as np

from topklib import _checks as check
from topklib import theory
from topklib.claims import theorem_on
from topklib.losses import CATALOGUE, LOSSES, AnyLoss, Loss, get_loss
from topklib.metrics import topk_labels
from topklib.multilabel import LabelSetDistribution
from topklib.theory.records import record
from topklib.theory.search.calibration import known_worst_cases
from topklib.ui import style
from topklib.ui.panel import Panel
from topklib.ui.theory_plots import EPS_LABEL, PRINTED, PROVED, T_LABEL, term_axes, term_curve

__all__ = ["bounds_panel", "gap_panel", "one_input_panel", "precision_recall_panel"]

_Shown = tuple[dict[str, Any], list[str]]
_T = np.geomspace(1e-3, 1, 40)
_EDGE = 1e-13
_OUT_OF_SIGHT = "it breaks at a smaller t than the picture shows"


class _LossControls:
    """A menu of losses, and a slider for each of their parameters."""

    def __init__(self, first: Loss, others: Iterable[Loss]) -> None:
        self.losses = {loss.name: loss for loss in (*others, first)}
        options = [(loss.title, name) for name, loss in self.losses.items()]
        self.menu = widgets.Dropdown(options=options, value=first.name, description="loss")
        declared = {
            each.name: each for loss in (*self.losses.values(), first) for each in loss.parameters
        }
        self.sliders = {name: _parameter_slider(each) for name, each in declared.items()}
        self.menu.observe(self._hide_others, "value")
        self._hide_others()

    def _hide_others(self, change: object = None) -> None:
        for name, slider in self.sliders.items():
            slider.layout.display = None if name in self.losses[self.menu.value].params else "none"

    def chosen(self, k: int, settings: dict[str, Any]) -> Loss:
        """The loss that the controls describe."""
        loss = self.losses[settings["loss"]]
        return get_loss(loss, **{name: settings[name] for name in loss.params}).at(k)

    def grid(self, alphas: list[float]) -> dict[str, list[Any]]:
        """For the site: the paper's losses, or else only the first, at a few parameters."""
        first = self.losses[self.menu.value]
        names = [name for name in self.losses if name in LOSSES] if first.name in LOSSES else []
        grid: dict[str, list[Any]] = {"loss": names or [first.name]}
        for each in (p for name in grid["loss"] for p in self.losses[name].parameters):
            low, high = self.sliders[each.name].min, self.sliders[each.name].max
            usual = {"alpha": alphas, "rho": [0.5, 1.0, 2.0]} if names else {}
            spread = [float(f"{x:.2g}") for x in np.linspace(low, high, 5)]
            grid[each.name] = usual.get(each.name, spread)
        return grid


def _parameter_slider(parameter: Any) -> widgets.FloatSlider:
    low, high = min(parameter.slider[0], parameter.value), max(parameter.slider[1], parameter.value)
    step = 0.05 if 0.5 < high - low <= 6 else (high - low) / 18
    label = style.symbol(parameter.name)
    return widgets.FloatSlider(parameter.value, min=low, max=high, step=step, description=label)


def _bound_lines(axes: Any, edge: float) -> list[Any]:
    axes.set(
        xscale="log",
        yscale="log",
        xlim=(edge, 10),
        ylim=(_T[0], 1.3),
        xlabel=EPS_LABEL,
        ylabel=T_LABEL,
    )
    return [axes.plot([], [], **look)[0] for look in (PROVED, PRINTED)]


def _least(t: Any, loss: Loss, k: int, n: int) -> list[Any]:
    """The proved and the printed ψ(t). One that the loss does not have is NaN."""
    known = record(loss)
    exists = {False: known, True: known and known.printed}
    return [theory.psi(t, loss, k, n, each) if exists[each] else np.nan * t for each in exists]


def _move_bounds(lines: list[Any], loss: Loss, k: int, n: int) -> None:
    for line, eps in zip(lines, _least(_T, loss, k, n)):
        line.set_data(np.where((eps > 0) & (eps < np.inf), eps, np.nan), _T)


@style.styled
def bounds_panel(loss: AnyLoss = "gce", k: int = 2, n: int = 5) -> Panel:
    """The bounds and worst cases of one family of losses, with sliders for k, n and parameters.

    A loss without a Φ needs a search at each move, which takes about a second.
    """
    first = get_loss(loss)
    searched = first.family == "general"
    menu = _LossControls(
        first, (each for each in CATALOGUE.values() if each.family == first.family)
    )
    controls = {
        "loss": menu.menu,
        "k": widgets.IntSlider(check.one_k(k, n), 1, n, description="k"),
        "n": widgets.IntSlider(n, 2, max(8 if searched else 30, n), description="n"),
    } | menu.sliders
    for name in controls.keys() - {"loss"}:
        controls[name].continuous_update = not searched
    widgets.dlink((controls["n"], "value"), (controls["k"], "max"))
    figure, (left, right) = style.panels(2, height=3.5)
    term_axes(left, first.family)
    (shape,), bounds = left.plot([], []), _bound_lines(right, _EDGE)
    examples: Any = {"clip_on": False, "label": "examples (smaller ε at the edge)"}
    (reached,) = right.plot([], [], "o", color=style.GREY, markersize=5, **examples)
    style.legend_below(figure)

    def update(k: int, n: int, **settings: Any) -> _Shown:
        chosen, t = menu.chosen(k, settings), np.r_[_T[: -1 : 4 if searched else 2], 0.1]
        shape.set(data=term_curve(chosen), color=style.loss_colour(chosen.name))
        _move_bounds(bounds, chosen, k, n)
        eps = known_worst_cases(chosen, k, n, t) if k < n else np.nan * t
        reached.set(data=(eps[:-1].clip(_EDGE, 10), t[:-1]), color=style.loss_colour(chosen.name))
        proved, printed = _least(0.1, chosen, k, n)
        broken = bool((eps < _least(t, chosen, k, n)[1] - 1e-12).any())
        start = f"top-{k} regret of 0.1 among {n} labels"
        if k == n:
            lines = ["At k = n every label is predicted: the regret is 0."]
        elif np.isnan(proved):
            cost = f"{eps[-1]:.2g}" if eps[-1] > _EDGE else "0, to rounding"
            lines = [
                f"A {start} can cost as little as ε = {cost}. No bound is proved for this loss."
            ]
        else:
            need = f"needs ε ≥ {proved:.2g}" if proved else "can cost nothing, so no bound exists"
            lines = [f"True: a {start} {need}."]
            if theorem := theorem_on(chosen, k, n):
                why = "the dots above the dashed line break it" if broken else _OUT_OF_SIGHT
                verdict = "holds here" if theorem[1] else f"is false here: {why}"
                lines.append(f"Printed: ε ≥ {printed:.2g}. {theorem[0]} {verdict}.")
        found = eps[-1] if k < n else np.inf
        values = {"proved": proved, "printed": printed, "found": found, "broken": broken}
        return {name: None if np.isnan(x) else x for name, x in values.items()}, lines

    sizes = {"n": [2, 3, 4, 5, 6, 8, 10, 20, 30], "k": [1, 2, 3, 4, 5, 10]}
    grid = menu.grid([i / 10 for i in range(1, 10)])
    grid |= {"n": [3, 4], "k": [1, 2]} if searched else sizes
    return Panel(controls, figure, [shape, *bounds, reached], update, grid=grid)


@style.styled
def one_input_panel(loss: AnyLoss = "mae", k: int = 2) -> Panel:
    """One input with three labels: move p and the scores by hand, and watch both regrets."""
    first = get_loss(loss)
    menu, best_risk = _LossControls(first, CATALOGUE.values()), lru_cache(theory.best_risk)
    controls = {"loss": menu.menu, "k": widgets.IntSlider(check.one_k(k, 3), 1, 3, description="k")}
    for name, value in zip("abc", (0.5, 0.4, 0.1)):
        controls[f"p_{name}"] = widgets.FloatSlider(
            value, min=0, max=1, step=0.01, description=f"weight of {name}"
        )
    for name, value in zip("abc", (2.1, -1.1, -1) if first.constrained else (6, -1, 0)):
        controls[f"h_{name}"] = widgets.FloatSlider(
            value, min=-10, max=10, step=0.1, description=f"score of {name}"
        )
    figure, (left, right) = style.panels(2, height=3.3)
    truth = left.bar(np.arange(3) - 0.2, 0, 0.4, color=style.BLUE, label="p")
    model = left.bar(np.arange(3) + 0.2, 0, 0.4, color=style.ORANGE, label="softmax")
    (picked,) = left.plot([], [], "v", color=style.BLACK, markersize=10, label="predicted")
    centred = [left.text(i + 0.2, 0.02, "", ha="center", color=style.ORANGE) for i in range(3)]
    note = left.text(1, 0.88, "", ha="center", color=style.ORANGE)
    left.set(
        ylim=(0, 1.13), xticks=range(3), xticklabels="abc", xlabel="label", ylabel="probability"
    )
    bounds = _bound_lines(right, 1e-7)
    (point,) = right.plot(
        [], [], "*", color=style.GREY, markersize=18, clip_on=False, label="this input"
    )
    place = right.text(0.03, 0.95, "", transform=right.transAxes, va="top")
    style.legend_below(figure, 6)

    def update(k: int, **given: Any) -> _Shown:
        chosen = menu.chosen(min(k, 2), given)
        p, h = (np.array([given[f"{kind}_{name}"] for name in "abc"]) for kind in "ph")
        p = p / p.sum() if p.any() else np.full(3, 1 / 3)
        shares = np.exp(h) / np.exp(h).sum() * (not chosen.constrained)
        for bar, height in zip([*truth, *model], [*p, *shares]):
            bar.set_height(height)
        for text, score in zip(centred, (h - h.mean()).round(2) + 0):
            text.set_text(f"{score:g}".replace("-", "−") * chosen.constrained)
        note.set_text("this loss reads the centred scores" * chosen.constrained)
        picked.set_data(topk_labels(h[None], k)[0], [1.07] * k)
        t = theory.topk_regret(p, h, k)
        if record(chosen):
            eps = theory.surrogate_regret(p, h, chosen)
        else:  # the search for the best risk is repeated only when p moves
            eps = max(theory.conditional_risk(p, h, chosen) - best_risk(tuple(p), chosen), 0)
        _move_bounds(bounds, chosen, k, 3)
        star = ([np.clip(eps, 1e-7, 10)], [max(t, _T[0])]) if t else ([], [])
        point.set(data=star, color=style.loss_colour(chosen.name))
        place.set_text("" if t else "t = 0: no star")
        proved, printed = _least(t, chosen, k, 3)
        broken, shown = bool(eps < printed * (1 - 1e-9)), f"= {eps:.2g}"
        if eps < _EDGE:
            shown = "= 0" if eps == 0 else "= 0, to rounding"
        lines = [
            f"p = ({', '.join(f'{x:.2f}' for x in p)}): "
            f"top-{k} regret t = {t:.3f}, surrogate regret ε {shown}.",
            _verdict(chosen, k, proved, printed, broken) if t else "The list is a best one.",
        ]
        return {"t": t, "eps": eps, "broken": broken}, lines

    rows = [[f"{kind}_{name}" for name in "abc"] for kind in "ph"]
    grid: dict[str, Any] = menu.grid([0.3, 0.7, 0.9]) | {"k": [1, 2]}
    grid |= {"h_a": [-1.0, 1.0, 2.0, 4.0, 6.0, 10.0], "h_b": [-4.0, -1.0, -0.1, 1.0, 4.0]}
    moving = [*truth, *model, picked, *centred, note, *bounds, point, place]
    return Panel(controls | menu.sliders, figure, moving, update, rows=rows, grid=grid)


def _verdict(loss: Loss, k: int, proved: float, printed: float, broken: bool) -> str:
    """What is true and what was printed at one input."""
    if np.isnan(proved):
        return "The paper prints no bound for this loss, and none is proved."
    true = f"True: this t needs ε ≥ {proved:.2g}." if proved else "True: no bound exists."
    if not (theorem := theorem_on(loss, k, 3)):
        return true
    elsewhere = "" if theorem[1] else ", but not everywhere"
    outcome = "is broken here" if broken else f"holds here{elsewhere}"
    return f"{true} Printed: ε ≥ {printed:.2g}, so {theorem[0]} {outcome}."


@style.styled
def gap_panel() -> Panel:
    """Two inputs, two labels and the margin wx: the gaps as the bound on |w| is loosened."""
    p, w = np.array([[0.9, 0.1], [0.5, 0.5]]), np.linspace(-3, 3, 601)
    hypotheses = w[:, None, None] * np.array([[1, 0], [-1, 0]])
    limits = np.arange(61) / 20

    def gaps_at(limit: float) -> theory.Gaps:
        allowed = np.r_[-limit, limit, w[abs(w) < limit]]
        return theory.minimizability_gap(p, allowed[:, None, None] * hypotheses[-1] / w[-1])

    gaps = [gaps_at(limit) for limit in limits]
    risks = theory.conditional_risk(p, hypotheses, "logistic")
    figure, (left, right) = style.panels(2, height=3.6)
    left.plot(w, risks[:, 0], ":", color=style.TEAL, label="risk at x = +1")
    left.plot(w, risks[:, 1], "--", color=style.MAGENTA, label="risk at x = −1")
    left.plot(w, risks.mean(1), color=style.BLACK, label="their mean")
    left.set(xlabel="w", ylabel="logistic risk", ylim=(0.2, 1.3), xlim=(-3, 3))
    allowed = left.axvspan(0, 0, color=style.GREY, alpha=0.2, label="allowed w")
    right.plot(
        limits, [g.approximation for g in gaps], color=style.ORANGE, label="approximation error A"
    )
    right.plot(
        limits,
        [g.minimizability for g in gaps],
        "--",
        color=style.BLUE,
        label="minimizability gap M",
    )
    right.set(xlabel="bound on |w|", ylabel="gap")
    (marks,) = right.plot([], [], "o", color=style.BLACK)
    style.legend_below(figure)

    def update(limit: float) -> _Shown:
        gap = gaps_at(limit)
        allowed.set(x=-limit, width=2 * limit)
        marks.set_data([limit] * 2, [gap.approximation, gap.minimizability])
        values = {"M": gap.minimizability, "A": gap.approximation}
        return values, [f"With |w| ≤ {limit:.4g}: M = {values['M']:.4f} and A = {values['A']:.4f}."]

    slider = widgets.FloatSlider(1.1, min=0, max=3, step=0.05, description="|w| ≤")
    return Panel({"limit": slider}, figure, [allowed, marks], update)


@style.styled
def precision_recall_panel(p: float = 0.6) -> Panel:
    """Corollary 4: the labels are beach (0) and sea (1) with probability p, and else city (2)."""
    figure, panels = style.panels(2, height=3.3, sharey=True)
    names = np.array(["beach", "sea", "city"])
    bars = [axes.bar(names, 0, color=style.GREY) for axes in panels]
    for axes, title in zip(
        panels, ("marginals: precision at 1", "normalised marginals: recall at 1")
    ):
        axes.set(title=title, xlabel="predicted label (blue: best)", ylim=(0, 1))

    def update(p: float) -> _Shown:
        known = LabelSetDistribution([[1, 1, 0], [0, 0, 1]], [p, 1 - p])
        best = []
        for group, heights in zip(bars, (known.marginals, known.normalised_marginals)):
            best.append([i for i in range(3) if heights[i] > heights.max() - 1e-9])
            for i, bar in enumerate(group):
                bar.set(height=heights[i], color=style.BLUE if i in best[-1] else style.GREY)
        agree, words = bool(set(best[0]) & set(best[1])), [" or ".join(names[i]) for i in best]
        line = (
            f"At p = {p:.3g} the best label is {words[0]} for precision, and {words[1]} for recall"
        )
        end = "they agree" if agree else "no scorer is best for both, as Corollary 4 says"
        return {"precision": best[0], "recall": best[1], "agree": agree}, [f"{line}: {end}."]

    slider = widgets.FloatSlider(
        check.number(p, "p", 0, 1), min=0, max=1, step=0.01, description="p"
    )
    return Panel({"p": slider}, figure, [*bars[0], *bars[1]], update)
