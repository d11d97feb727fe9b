"""Sliders for the bounds, for both regrets at one input, and for Corollary 4."""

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
from topklib.theory.bounds import dead_zone
from topklib.theory.records import RECORDS, record
from topklib.theory.search.calibration import known_worst_cases
from topklib.ui import style
from topklib.ui._controls import OneInput, slider
from topklib.ui.panel import Panel, Shown
from topklib.ui.theory_plots import drawn_regrets, term_axes, term_curve

_T = np.geomspace(1e-3, 1, 31)
_EDGE = 1e-13
_ROUND_T = 10.0 ** -np.array([1, 2, 3, 5, 8, 15, 30, 60, 150])
"""The regrets that the text can quote: 0.1, and the first at which a printed bound breaks."""


class _LossControls:
    """A menu of losses, and a slider for each of their parameters."""

    def __init__(self, first: Loss, others: Iterable[Loss]) -> None:
        self.losses = {loss.name: loss for loss in (*others, first)}
        options = [(loss.title, name) for name, loss in self.losses.items()]
        self.menu = widgets.Dropdown(options=options, value=first.name, description="loss")
        self.sliders = {}
        for each in (x for loss in (*self.losses.values(), first) for x in loss.parameters):
            low, high = min(each.slider[0], each.value), max(each.slider[1], each.value)
            step = 0.05 if 0.5 < high - low <= 6 else (high - low) / 18
            self.sliders[each.name] = slider(style.symbol(each.name), each.value, low, high, step)
        self.menu.observe(self._hide_others, "value")
        self._hide_others()

    def _hide_others(self, change: object = None) -> None:
        for name, each in self.sliders.items():
            each.layout.display = None if name in self.losses[self.menu.value].params else "none"

    def chosen(self, k: int, settings: dict[str, Any]) -> Loss:
        """The loss that the controls describe."""
        loss = self.losses[settings["loss"]]
        return get_loss(loss, **{name: settings[name] for name in loss.params}).at(k)

    def grid(self, alphas: list[float]) -> dict[str, list[Any]]:
        """For the site: the paper's losses, or else only the first, at a few parameters."""
        if self.menu.value in LOSSES:
            names = [name for name in self.losses if name in LOSSES]
            usual = {"alpha": alphas, "rho": [0.5, 1.0, 2.0]}
            return {"loss": names} | {x: usual[x] for name in names for x in LOSSES[name].params}
        grid = {}
        for name in self.losses[self.menu.value].params:
            spread = np.linspace(self.sliders[name].min, self.sliders[name].max, 5)
            grid[name] = [float(f"{x:.2g}") for x in spread]
        return grid


def _bound_lines(axes: Any, edge: float) -> list[Any]:
    axes.set(xscale="log", xlim=(edge, 10), xlabel=style.EPS_LABEL)
    axes.set(yscale="log", ylim=(_T[0], 1.3), ylabel="top-k regret t")
    return [axes.plot([], [], **look)[0] for look in (style.PROVED, style.PRINTED)]


def _least(t: Any, loss: Loss, k: int, n: int) -> tuple[Any, Any]:
    """The proved and the printed ψ(t). One that the loss does not have is NaN."""
    known = record(loss)
    proved = theory.psi(t, loss, k, n) if known else np.nan * t
    printed = theory.psi(t, loss, k, n, printed=True) if known and known.printed else np.nan * t
    return proved, printed


def _move_bounds(lines: list[Any], loss: Loss, k: int, n: int) -> np.ndarray:
    """Redraw both bounds, and return the t at which they were drawn."""
    t = drawn_regrets(_T, loss, k, n)
    for line, eps in zip(lines, _least(t, loss, k, n), strict=True):
        line.set_data(np.where((eps > 0) & (eps < np.inf), eps, np.nan), t)
    return t


def _about_truth(loss: Loss, k: int, n: int, proved: float, found: float) -> str:
    """What a regret of 0.1 costs."""
    regret = f"top-{k} regret of 0.1 among {n} labels"
    if np.isnan(proved):
        cost = f"{found:.2g}" if found > _EDGE else "0, to rounding"
        return f"A {regret} can cost as little as ε = {cost}. No bound is proved for this loss."
    if free := dead_zone(loss, k, n):
        return f"True: among {n} labels, a top-{k} regret of up to {free:.3g} can cost nothing."
    basis = "" if RECORDS[loss.name].exact else ", which rests on a numerical step"
    return f"True: a {regret} needs ε ≥ {proved:.2g} by proof. The least is {found:.2g}{basis}."


def _about_theorem(name: str, holds: bool, printed: np.ndarray, least: np.ndarray) -> str:
    """The printed bound at 0.1, or at a point that breaks it. Both arrays are at `_ROUND_T`."""
    if holds:
        return f"Printed: ε ≥ {printed[0]:.2g}. {name} holds here."
    for t, claimed, eps in zip(_ROUND_T, printed, least, strict=True):
        if eps < 0.9 * claimed:
            point = f"at t = {t:g} it claims ε ≥ {claimed:.3g}, but ε = {eps:.3g} is reached"
            return f"{name} is false here: {point}."
    return f"{name} is false here, though only at a t that is too small for floats."


@style.styled
def bounds_panel(loss: AnyLoss = "gce", k: int = 2, n: int = 5) -> Panel:
    """The printed bound, the proved one and the exact curve, with sliders for k, n and parameters.

    A loss that is not the paper's gets examples in place of the curve. If it has no Φ, they need a
    search at each move, which takes about a second.
    """
    first = get_loss(loss)
    searched = first.family == "general"
    family = [each for each in CATALOGUE.values() if each.family == first.family]
    menu = _LossControls(first, family)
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
    (exact,) = right.plot([], [], color=style.BLACK, clip_on=False, label="exact curve")
    (found,) = right.plot(
        [], [], "o", color=style.GREY, ms=5, clip_on=False, label="found by search"
    )
    style.legend_below(figure, 4)

    def update(k: int, n: int, **settings: Any) -> Shown:
        chosen = menu.chosen(k, settings)
        colour, known = style.loss_colour(chosen.name), record(chosen)
        shape.set(data=term_curve(chosen), color=colour)
        drawn = _move_bounds(bounds, chosen, k, n)
        if not known:
            drawn = drawn[: -1 : 4 if searched else 2]
        t = np.r_[_ROUND_T[: None if known else 1], drawn]
        eps = known_worst_cases(chosen, k, n, t) if k < n else np.inf * t
        curve = np.where(k < n, eps[-len(drawn) :].clip(_EDGE, 10), np.nan)
        exact.set(data=(curve, drawn), color=colour, visible=bool(known))
        found.set(data=(curve, drawn), color=colour, visible=not known)
        proved, printed = _least(t, chosen, k, n)
        values = {"proved": proved[0], "printed": printed[0], "found": eps[0]}
        values["broken"] = bool((eps < printed - 1e-12)[-len(drawn) :].any())
        lines = [_about_truth(chosen, k, n, proved[0], eps[0])]
        if k == n:
            lines = ["At k = n every label is predicted: the regret is 0."]
        elif theorem := theorem_on(chosen, k, n):
            lines.append(_about_theorem(*theorem, printed[: len(_ROUND_T)], eps[: len(_ROUND_T)]))
        return {name: None if np.isnan(x) else x for name, x in values.items()}, lines

    sizes = {"n": [2, 3, 4, 5, 6, 8, 10, 20, 30], "k": [1, 2, 3, 4, 5, 10]}
    grid = menu.grid([i / 10 for i in range(1, 10)])
    grid |= {"n": [3, 4], "k": [1, 2]} if searched else sizes
    return Panel(controls, figure, [shape, *bounds, exact, found], update, grid=grid)


@style.styled
def one_input_panel(loss: AnyLoss = "mae", k: int = 2) -> Panel:
    """One input with three labels: move p and the scores by hand, and watch both regrets."""
    first = get_loss(loss)
    menu, best_risk = _LossControls(first, CATALOGUE.values()), lru_cache(theory.best_risk)
    controls = {"loss": menu.menu, "k": widgets.IntSlider(check.one_k(k, 3), 1, 3, description="k")}
    given = OneInput("abc", (0.5, 0.4, 0.1), (2.1, -1.1, -1) if first.constrained else (6, -1, 0))
    figure, (left, right) = style.panels(2, height=3.3)
    truth = left.bar(np.arange(3) - 0.2, 0, 0.4, color=style.BLUE, label="p")
    model = left.bar(np.arange(3) + 0.2, 0, 0.4, color=style.ORANGE, label="softmax")
    (picked,) = left.plot([], [], "v", color=style.BLACK, markersize=10, label="predicted")
    centred = [left.text(i + 0.2, 0.02, "", ha="center", color=style.ORANGE) for i in range(3)]
    left.set(xticks=range(3), xticklabels="abc", xlabel="label")
    left.set(ylim=(0, 1.13), ylabel="probability")
    note = left.text(1, 0.88, "this loss reads the centred scores", ha="center", color=style.ORANGE)
    bounds = _bound_lines(right, 1e-7)
    (star,) = right.plot([], [], "*", color=style.GREY, ms=18, clip_on=False, label="this input")
    place = right.text(0.03, 0.95, "", transform=right.transAxes, va="top")
    style.legend_below(figure, 6)

    def update(k: int, **settings: Any) -> Shown:
        chosen, (p, h, shown) = menu.chosen(min(k, 2), settings), given.read(settings)
        for i, score in enumerate((h - h.mean()).round(2) + 0):
            truth[i].set_height(p[i])
            model[i].set(height=np.exp(h[i]) / np.exp(h).sum(), visible=not chosen.constrained)
            centred[i].set(text=f"{score:g}".replace("-", "−"), visible=chosen.constrained)
        note.set_visible(chosen.constrained)
        picked.set_data(topk_labels(h[None], k)[0], np.full(k, 1.07))
        t = theory.topk_regret(p, h, k)
        if record(chosen):
            eps = theory.surrogate_regret(p, h, chosen)
        else:  # the search for the best risk is repeated only when p moves
            eps = max(theory.conditional_risk(p, h, chosen) - best_risk(tuple(p), chosen), 0)
        _move_bounds(bounds, chosen, k, 3)
        star.set_data([np.clip(eps, 1e-7, 10)], [max(t, _T[0])])
        star.set(color=style.loss_colour(chosen.name), visible=bool(t))
        place.set_text("" if t else "t = 0: no star")
        proved, printed = _least(t, chosen, k, 3)
        broken = bool(eps < printed * (1 - 1e-9))
        cost = "0, to rounding" if 0 < eps < _EDGE else f"{eps:.2g}"
        return {"t": t, "eps": eps, "broken": broken}, [
            f"{shown}: top-{k} regret t = {t:.3g}, surrogate regret ε = {cost}.",
            _verdict(chosen, k, proved, printed, broken) if t else "The list is a best one.",
        ]

    controls |= given.controls | menu.sliders
    grid: dict[str, Any] = menu.grid([0.3, 0.7, 0.9]) | {"k": [1, 2]}
    grid |= {"h_a": [-1.0, 1.0, 2.0, 4.0, 6.0, 10.0], "h_b": [-4.0, -1.0, -0.1, 1.0, 4.0]}
    moving = [*truth, *model, picked, *centred, note, *bounds, star, place]
    return Panel(controls, figure, moving, update, rows=given.rows, grid=grid)


def _verdict(loss: Loss, k: int, proved: float, printed: float, broken: bool) -> str:
    """What is true and what was printed at one input."""
    if np.isnan(proved):
        return "The paper prints no bound for this loss, and none is proved."
    true = f"True: this t needs ε ≥ {proved:.2g}." if proved else "True: this t can cost nothing."
    if not (theorem := theorem_on(loss, k, 3)):
        return true
    elsewhere = "" if theorem[1] else ", but not everywhere"
    outcome = "is broken here" if broken else f"holds here{elsewhere}"
    return f"{true} Printed: ε ≥ {printed:.2g}, so {theorem[0]} {outcome}."


@style.styled
def precision_recall_panel(p: float = 0.6) -> Panel:
    """Corollary 4: the labels are beach (0) and sea (1) with probability p, and else city (2)."""
    figure, (left, right) = style.panels(2, height=3.3, sharey=True)
    names, bars = np.array(["beach", "sea", "city"]), {}
    for axes, metric, title in [(left, "precision", ""), (right, "recall", "normalised ")]:
        bars[metric] = axes.bar(names, 0, color=style.GREY)
        axes.set_title(f"{title}marginals: {metric} at 1")
        axes.set(xlabel="predicted label (blue: best)", ylim=(0, 1))

    def update(p: float) -> Shown:
        known, best = LabelSetDistribution([[1, 1, 0], [0, 0, 1]], [p, 1 - p]), {}
        for metric, worth in ("precision", known.marginals), ("recall", known.normalised_marginals):
            best[metric] = [i for i in range(3) if worth[i] > worth.max() - 1e-9]
            for i, bar in enumerate(bars[metric]):
                bar.set(height=worth[i], color=style.BLUE if i in best[metric] else style.GREY)
        agree = bool(set(best["precision"]) & set(best["recall"]))
        which = ", and ".join(f"{' or '.join(names[i])} for {metric}" for metric, i in best.items())
        end = "they agree" if agree else "no scorer is best for both, as Corollary 4 says"
        return {**best, "agree": agree}, [f"At p = {p:.3g} the best label is {which}: {end}."]

    controls = {"p": slider("p", check.number(p, "p", 0, 1), 0, 1, 0.01)}
    return Panel(controls, figure, [*bars["precision"], *bars["recall"]], update)
