"""CPU time of a slider's callback, over `interact` drawing the same figure anew."""

import contextlib
import io
import time
from collections.abc import Iterator
from itertools import cycle

import ipywidgets
from matplotlib.figure import Figure

import topklib as tk
from benchmarks.measure import Result, seconds
from topklib import theory, ui
from topklib.ui import style


@style.styled
def _draw_anew(model: Figure) -> None:
    """The rival draws only the lines, and computes no numbers: both favour it."""
    figure, panels = style.panels(2)
    for axes, old in zip(panels, model.axes, strict=True):
        for line in old.lines:
            axes.plot(*line.get_data(), marker=line.get_marker(), label=line.get_label())
        names = ("xscale", "yscale", "xlim", "ylim", "xlabel", "ylabel")
        axes.set(**{name: getattr(old, f"get_{name}")() for name in names})
    if any(axes.lines for axes in panels):
        figure.legend(loc="outside lower center", ncols=4)
    figure.savefig(io.BytesIO(), format="png")


def _compare(panel: ui.Panel, control: str, values: list[float]) -> dict[str, float]:
    ours, theirs = cycle(values), cycle([1, 0])
    _draw_anew(panel._canvas.figure)  # outside `interact`, which would swallow an error
    calls = {
        "ours": lambda: panel.set(**{control: next(ours)}),
        "interact": lambda: setattr(redraw.children[0], "value", next(theirs)),
    }
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        redraw = ipywidgets.interactive(lambda x: _draw_anew(panel._canvas.figure), x=(0, 1))
        return seconds(calls, 11, time.process_time)


def run() -> Iterator[Result]:
    data = tk.load_dataset("letter")
    scores = tk.base_scores(data.x_train, data.y_train, data.x_test, progress=False).out_of_fold
    explorer = ui.explore(scores, data.y_train, epochs=2)
    bayes = ui.bayes_selector_panel(theory.softmax_problem(n=10, sharpness=5))
    comp_sum, constrained = ui.bounds_panel("gce"), ui.bounds_panel("squared_hinge")
    for name, panel, control, values in (
        ("explorer", explorer, "lam", [0.01, 0.1]),
        ("explorer", explorer, "k_max", [4, 8]),
        ("Bayes selector", bayes, "lam", [0.01, 0.1]),
        ("comp-sum bounds", comp_sum, "alpha", [0.3, 0.6, 0.8]),
        ("comp-sum bounds", comp_sum, "n", list(range(19, 31))),
        ("constrained bounds", constrained, "n", list(range(19, 31))),
        ("one input", ui.one_input_panel("mae"), "h_a", [1, 3]),
        ("one input, constrained", ui.one_input_panel("hinge"), "p_a", [0.2, 0.7]),
        ("gaps", ui.gap_panel(), "limit", [0.5, 2]),
        ("precision and recall", ui.precision_recall_panel(), "p", [0.3, 0.7]),
    ):
        took = _compare(panel, control, values)
        label = f"{name}, {control} ({1000 * took['ours']:.0f} ms)"
        yield Result(label, took["ours"] / took["interact"], at_most=0.25)
