"""Pictures of proofs: the paper's chain at one input, and Jensen's step to a distribution."""

from collections.abc import Sequence
from typing import Any

import ipywidgets as widgets
import numpy as np
from matplotlib.figure import Figure

from topklib import _checks as check
from topklib import theory
from topklib._checks import Array
from topklib.claims import theorem_on
from topklib.derivations import ProofTrace, trace_proof
from topklib.losses import LOSSES, Loss
from topklib.ui import style
from topklib.ui.panel import Panel
from topklib.ui.theory_plots import EPS_LABEL, PROVED

__all__ = ["plot_jensen", "proof_panel"]

_LINES = (
    "surrogate regret ε",
    "(1) ≥ gain at the best μ",
    "(2) ≥ with a's worst score",
    "(3) ≥ at the worst level",
    "(4) ≥ at the worst weights",
)
_PLACES = {1: ("first place", style.BLUE, "s"), 2: ("second place", style.TEAL, "o")}
_LIMITS = 1e-6, 1e2


def _verdict(trace: ProofTrace, loss: str) -> list[str]:
    if trace.failure:
        line, place = trace.failure
        level = "b's centred score is at least 0"
        assumed = {
            2: "a scores no higher than b",
            3: level if LOSSES[loss].constrained else "b's softmax is at least 1/n",
        }
        chain = f"Line ({line}) fails in {_PLACES[place][0]}: it assumes that {assumed[line]}."
    else:
        chain = "Every line holds." if trace.values else "No place has a mistake to repair."
    theorem = theorem_on(LOSSES[loss], 1, 2)
    claim = f"For t = {trace.t:.3g}, {theorem and theorem[0]} claims ε ≥ {trace.printed:.3g}"
    return [chain, f"{claim}, which is {'true' if trace.theorem_holds else 'false'} here."]


@style.styled
def proof_panel(
    loss: str = "mae",
    k: int = 2,
    p: Sequence[float] = (0.5, 0.4, 0.1),
    scores: Sequence[float] = (6, -1, 0),
) -> Panel:
    """Each line of the paper's proof at k = 1 or 2, with the first one that fails in red."""
    trace_proof(p, scores, loss, check.one_k(k, 2))  # refuses bad input before any widget exists
    menu = [(each.title, name) for name, each in LOSSES.items()]
    controls = {
        "loss": widgets.Dropdown(options=menu, value=loss, description="loss"),
        "k": widgets.IntSlider(k, 1, 2, description="k"),
    }
    labels, reach = range(1, len(p) + 1), max(10, *map(abs, scores))
    for j, value in zip(labels, p):
        controls[f"p_{j}"] = widgets.FloatSlider(
            value, min=0, max=1, step=0.01, description=f"p of {j}"
        )
    for j, value in zip(labels, scores):
        controls[f"h_{j}"] = widgets.FloatSlider(
            value, min=-reach, max=reach, step=0.1, description=f"score of {j}"
        )
    figure, (table, chart) = style.panels(2, height=3.1, sharey=True, width_ratios=(2, 3))
    rows = range(len(_LINES))
    table.set(xlim=(0.5, 2.5), ylim=(rows[-1] + 0.5, -0.5), yticks=rows, yticklabels=_LINES)
    table.set_xticks(list(_PLACES), [name for name, _, _ in _PLACES.values()])
    table.tick_params(length=0, labeltop=True, labelbottom=False)
    table.grid(False)
    table.spines[:].set_visible(False)
    chart.set(xscale="log", xlim=_LIMITS, xlabel="value: a sound proof never steps to the right")
    cells = {
        (row, i): table.text(i, row, "", ha="center", va="center") for row in rows for i in _PLACES
    }
    paths = {
        i: chart.plot([], [], marker=marker, color=colour, label=name, clip_on=False)[0]
        for i, (name, colour, marker) in _PLACES.items()
    }
    (wrong,) = chart.plot([], [], color=style.RED, linewidth=5, label="first line that fails")
    style.legend_below(figure)

    def update(loss: str, k: int, **given: float) -> tuple[dict[str, Any], list[str]]:
        p, h = (np.array([round(given[f"{kind}_{j}"], 9) for j in labels]) for kind in "ph")
        p = p / p.sum() if p.any() else np.full(len(p), 1 / len(p))
        trace = trace_proof(p, h, loss, k)
        for (row, i), cell in cells.items():
            text = f"{trace.values[i][row]:.3g}" if i in trace.values else "–"
            if trace.failure == (row, i):
                cell.set(text=f"✗ {text}", color=style.RED, weight="bold")
            else:
                cell.set(text=text, color=style.BLACK, weight="normal")
        for i, path in paths.items():
            values = np.clip(trace.values.get(i, []), *_LIMITS)
            path.set_data(values, rows[: len(values)])
        wrong.set_data([], [])
        if trace.failure:
            line, place = trace.failure
            step = [line - 1, line]
            wrong.set_data(np.clip(trace.values[place], *_LIMITS)[step], step)
        shown = f"p = ({', '.join(f'{x:.2f}' for x in p)}). "
        chain, claim = _verdict(trace, loss)
        listed = " ".join(
            f"In {_PLACES[i][0]} the values are {', '.join(f'{x:.3g}' for x in each)}."
            for i, each in trace.values.items()
        )
        return vars(trace), [shown + chain, f"{claim} {listed}".strip()]

    grid: dict[str, Any] = {"loss": None, "k": None}
    grid |= {f"h_{j}": [-1.0, 1.0] for j in labels[:3]}
    lines = [[f"{kind}_{j}" for j in labels] for kind in "ph"]
    moving = [*cells.values(), *paths.values(), wrong]
    return Panel(controls, figure, moving, update, rows=lines, grid=grid)


@style.styled
def plot_jensen(p: Array, scores: Array, loss: str | Loss, k: int = 2) -> Figure:
    """The regrets at equally likely inputs lie above the convex ψ, and so their mean does too."""
    t = np.atleast_1d(theory.topk_regret(p, scores, k))
    eps = np.atleast_1d(theory.surrogate_regret(p, scores, loss))
    n, grid = np.shape(p)[-1], np.linspace(0, min(1, 1.1 * t.max() + 0.01), 100)
    figure, (axes,) = style.panels(height=3.8)
    curve = theory.psi(grid, loss, k, n)
    axes.fill_between(grid, curve, color=style.GREY, alpha=0.15, label="impossible")
    axes.plot(grid, curve, **PROVED)
    for x, y in zip(t, eps):
        axes.plot([x, t.mean()], [y, eps.mean()], ":", color=style.BLUE, linewidth=1)
    axes.plot(t, eps, "o", color=style.BLUE, clip_on=False, label="one input")
    axes.plot(t.mean(), eps.mean(), "*", color=style.ORANGE, markersize=18, label="their mean")
    axes.set(xlabel=f"top-{k} regret t", ylabel=EPS_LABEL, xlim=(0, grid[-1]), ylim=(0, None))
    style.legend_below(figure, 4)
    return figure
