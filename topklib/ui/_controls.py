"""Make and lay out a panel's controls, and let any number be typed beside a slider."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import ipywidgets as widgets
import numpy as np

_CONTINUOUS = widgets.FloatSlider | widgets.FloatLogSlider


def slider(label: str, value: float, low: float, high: float, step: float) -> widgets.FloatSlider:
    return widgets.FloatSlider(value, min=low, max=high, step=step, description=label)


class OneInput:
    """A row of sliders for the weights of an input's labels, and one for their scores."""

    def __init__(self, labels: Sequence, p: Sequence[float], scores: Sequence[float]) -> None:
        self.rows = [[f"{kind}_{j}" for j in labels] for kind in "ph"]
        self.controls, reach = {}, max(10, *map(abs, scores))
        for j, weight, score in zip(labels, p, scores, strict=True):
            self.controls[f"p_{j}"] = slider(f"weight of {j}", weight, 0, 1, 0.01)
            self.controls[f"h_{j}"] = slider(f"score of {j}", score, -reach, reach, 0.1)

    def read(self, settings: dict[str, Any]) -> tuple[np.ndarray, np.ndarray, str]:
        """The probabilities, the scores, and the first in words."""
        weights, scores = (np.array([settings[name] for name in row]) for row in self.rows)
        p = weights / weights.sum() if weights.any() else np.full(len(weights), 1 / len(weights))
        return p, scores, f"p = ({', '.join(f'{x:.2f}' for x in p)})"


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
    if not isinstance(control, _CONTINUOUS):
        return [control.value]
    count = math.floor((control.max - control.min) / control.step + 1e-6) + 1
    places = [control.min + i * control.step for i in range(count)]
    if isinstance(control, widgets.FloatLogSlider):
        places = [control.base**place for place in places]
    return [_rounded(control, place) for place in places]


def _number_box(slider: Any) -> widgets.FloatText:
    """A box that holds the slider's true value. The browser snaps the slider itself to a stop."""
    is_log = isinstance(slider, widgets.FloatLogSlider)
    step = None if is_log else slider.step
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
        low, high = (slider.base**x if is_log else x for x in (slider.min, slider.max))
        allowed = min(max(low, change.new), high)
        if not math.isclose(change.new, allowed):
            box.value = allowed
        elif change.new != _rounded(slider, slider.value):  # else it would tug at a dragged handle
            slider.value = change.new

    slider.readout = False
    slider.observe(slid, "value")
    box.observe(typed, "value")
    return box


def number_boxes(controls: dict[str, Any]) -> dict[str, widgets.FloatText]:
    return {name: _number_box(x) for name, x in controls.items() if isinstance(x, _CONTINUOUS)}


def arranged(controls: dict[str, Any], boxes: dict, rows: Sequence[Sequence[str]]) -> widgets.Box:
    """The named `rows`, below one of all other controls."""
    width = 266 if len(controls) > 2 else 400  # three or two to a line at 1280 pixels

    def cell(name: str) -> widgets.Widget:
        control = controls[name]
        control.layout.width = f"{width - 80 if name in boxes else width}px"
        if name not in boxes:
            return control
        pair = widgets.HBox([control, boxes[name]])
        widgets.dlink((control.layout, "display"), (pair.layout, "display"))
        widgets.dlink((control, "disabled"), (boxes[name], "disabled"))
        return pair

    first = [name for name in controls if not any(name in row for row in rows)]
    lines = [[cell(name) for name in row] for row in (first, *rows)]
    return widgets.VBox([widgets.Box(line, layout={"flex_flow": "row wrap"}) for line in lines])
