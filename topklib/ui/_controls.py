"""Make and lay out a panel's controls, and let any number be typed beside a slider."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import ipywidgets as widgets
import numpy as np

CONTINUOUS = widgets.FloatSlider | widgets.FloatLogSlider


def slider(label: str, value: float, low: float, high: float, step: float) -> widgets.FloatSlider:
    return widgets.FloatSlider(value, min=low, max=high, step=step, description=label)


class OneInput:
    """A row for each label of an input, with sliders for its weight and its score."""

    def __init__(self, labels: Sequence, p: Sequence[float], scores: Sequence[float]) -> None:
        self.rows = [(f"p_{j}", f"h_{j}") for j in labels]
        self.controls, reach = {}, max(10, *map(abs, scores))
        for j, weight, score in zip(labels, p, scores, strict=True):
            self.controls[f"p_{j}"] = slider(f"weight of {j}", weight, 0, 1, 0.01)
            self.controls[f"h_{j}"] = slider(f"score of {j}", score, -reach, reach, 0.1)

    def read(self, settings: dict[str, Any]) -> tuple[np.ndarray, np.ndarray, str]:
        """The probabilities, the scores, and the first in words."""
        weights, scores = np.array([[settings[name] for name in row] for row in self.rows]).T
        p = weights / weights.sum() if weights.any() else np.full(len(weights), 1 / len(weights))
        return p, scores, f"p = ({', '.join(f'{x:.3g}' for x in p)})"


def parts(widget: widgets.Widget) -> Iterator[widgets.Widget]:
    """The widgets inside one. ipywidgets keeps each of them alive until it is closed itself."""
    yield from (getattr(widget, name) for name in ("layout", "style") if widget.has_trait(name))
    for child in getattr(widget, "children", ()):
        yield child
        yield from parts(child)


def _rounded(slider: Any, value: float) -> float:
    """A stop of a slider as a short decimal, so that the value shown is the value used."""
    digits = 2 if isinstance(slider, widgets.FloatLogSlider) and slider.step >= 0.05 else 10
    return float(f"{round(value, 12):.{digits}g}")


def stops(control: Any) -> list[Any]:
    """Every value to which a control can be moved."""
    if hasattr(control, "options"):
        return list(control._options_values)
    if isinstance(control, widgets.Checkbox | widgets.ToggleButton):
        return [False, True]
    if isinstance(control, widgets.IntSlider):
        return list(range(control.min, control.max + 1, control.step))
    if not isinstance(control, CONTINUOUS):
        return [control.value]
    count = math.floor((control.max - control.min) / control.step + 1e-6) + 1
    places = [control.min + i * control.step for i in range(count)]
    if isinstance(control, widgets.FloatLogSlider):
        places = [control.base**place for place in places]
    return [_rounded(control, place) for place in places]


def number_box(slider: Any, say: Callable[[str], None]) -> widgets.FloatText:
    """A box that holds the slider's true value. The browser snaps the slider itself to a stop.

    A value that is out of range is replaced by the nearest, and `say` gets a line about that.
    """
    is_log = isinstance(slider, widgets.FloatLogSlider)
    low, high = (slider.base**x if is_log else x for x in (slider.min, slider.max))
    # A box's arrows can only add a fixed step. On a log scale, a tiny one stands for the next stop.
    step = _rounded(slider, low) / 1e6 if is_log else slider.step
    box = widgets.FloatText(slider.value, step=step, layout={"width": "76px"})

    def steps(value: float) -> float:
        return ((math.log(value, slider.base) if is_log else value) - slider.min) / slider.step

    def slid(change: Any) -> None:
        place = steps(change.new)
        if abs(place - round(place)) > 1e-6:
            box.value = change.new
        elif abs(place - steps(box.value)) > 0.5 + 1e-6:
            box.value = _rounded(slider, change.new)

    def typed(change: Any) -> None:
        allowed = min(max(low, change.new), high)
        if is_log and math.isclose(abs(change.new - change.old), step, rel_tol=0.01):
            up = change.new > change.old
            beyond = [x for x in stops(slider) if x != change.old and (x > change.old) == up]
            box.value = (min if up else max)(beyond, default=change.old)
        elif not math.isclose(change.new, allowed):
            box.value = allowed
            say(f"{slider.description} goes from {low:g} to {high:g}, so it is {allowed:g}.")
        elif change.new != _rounded(slider, slider.value):  # else it would tug at a dragged handle
            slider.value = change.new

    slider.readout = False
    slider.observe(slid, "value")
    box.observe(typed, "value")
    return box


def arranged(controls: dict[str, Any], boxes: dict, rows: Sequence[Sequence[str]]) -> widgets.Box:
    """The named `rows`, below one of all other controls."""

    def cell(name: str, width: int) -> widgets.Widget:
        control = controls[name]
        control.layout.width = f"{width - 80 if name in boxes else width}px"
        if name not in boxes:
            return control
        pair = widgets.HBox([control, boxes[name]])
        widgets.dlink((control.layout, "display"), (pair.layout, "display"))
        widgets.dlink((control, "disabled"), (boxes[name], "disabled"))
        return pair

    first = [name for name in controls if not any(name in row for row in rows)]
    # Three or two fit a line at 1280 pixels.
    lines = [[cell(name, 266 if len(row) > 2 else 420) for name in row] for row in (first, *rows)]
    return widgets.VBox([widgets.Box(line, layout={"flex_flow": "row wrap"}) for line in lines])
