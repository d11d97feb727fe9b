"""Sliders for the paper's chain of inequalities at one input."""

from collections.abc import Sequence
from typing import Any

import ipywidgets as widgets
import numpy as np

from topklib import _checks as check
from topklib.claims import theorem_on
from topklib.derivations import ProofTrace, trace_proof
from topklib.losses import LOSSES
from topklib.ui import style
from topklib.ui._controls import OneInput
from topklib.ui.panel import Panel, Shown

_LINES = (
    "surrogate regret ε",
    "(1) ≥ gain at the best μ",
    "(2) ≥ with a's worst score",
    "(3) ≥ at the worst level",
    "(4) ≥ at the worst weights",
)
_PLACES = {1: ("first place", style.BLUE, "s"), 2: ("second place", style.TEAL, "o")}
_LIMITS = 1e-6, 1e2
_NO_MISTAKE = "The list needs no repair: give an unlikely label a higher score."


def _chain(trace: ProofTrace, loss: str) -> str:
    """Which line fails first, and why."""
    if not trace.failure:
        return "Every line holds." if trace.values else _NO_MISTAKE
    line, place = trace.failure
    level = "centred score is at least 0" if LOSSES[loss].constrained else "softmax is at least 1/n"
    assumed = {2: "a scores no higher than b", 3: f"b's {level}"}
    return f"Line ({line}) fails in {_PLACES[place][0]}: it assumes that {assumed[line]}."


def _claim(trace: ProofTrace, loss: str) -> str:
    """What the theorem claims here, and the values of its lines."""
    name, _ = theorem_on(LOSSES[loss], 1, 2)  # type: ignore[misc]
    truth = "true" if trace.theorem_holds else "false"
    text = f"For t = {trace.t:.3g}, {name} claims ε ≥ {trace.printed:.3g}, which is {truth} here."
    for place, values in trace.values.items():
        a, b = trace.pairs[place]
        text += f" In {_PLACES[place][0]}, b is label {b + 1} and the likelier a is label {a + 1}:"
        text += f" the values are {', '.join(f'{x:.3g}' for x in values)}."
    return text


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
    given = OneInput(range(1, len(p) + 1), p, scores)
    figure, (table, chart) = style.panels(2, height=3.1, sharey=True, width_ratios=(2, 3))
    rows = range(len(_LINES))
    table.set(xlim=(0.5, 2.5), ylim=(rows[-1] + 0.5, -0.5), yticks=rows, yticklabels=_LINES)
    table.set_xticks(list(_PLACES), [name for name, _, _ in _PLACES.values()])
    table.tick_params(length=0, labeltop=True, labelbottom=False)
    table.grid(False)
    table.spines[:].set_visible(False)
    chart.set(xscale="log", xlim=_LIMITS, xlabel="value: a sound proof never steps to the right")
    cells, paths = {}, {}
    for i, (name, colour, marker) in _PLACES.items():
        for row in rows:
            cells[row, i] = table.text(i, row, "", ha="center", va="center")
        (paths[i],) = chart.plot([], [], marker=marker, color=colour, label=name, clip_on=False)
    (wrong,) = chart.plot([], [], color=style.RED, linewidth=5, label="first line that fails")
    style.legend_below(figure)

    def update(loss: str, k: int, **settings: float) -> Shown:
        p, h, shown = given.read(settings)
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
        return vars(trace), [f"{shown}. {_chain(trace, loss)}", _claim(trace, loss)]

    grid: dict[str, Any] = {"loss": None, "k": None}
    grid |= {name: [-1.0, 1.0] for _, name in given.rows[:3]}
    moving = [*cells.values(), *paths.values(), wrong]
    return Panel(controls | given.controls, figure, moving, update, rows=given.rows, grid=grid)
