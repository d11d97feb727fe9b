"""Lay out a panel's controls, and let any number be typed beside a slider."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import ipywidgets as widgets


def parts(widget: widgets.Widget) -> Iterator[widgets.Widget]:
    """The widgets inside one. ipywidgets keeps each of them alive until it is closed itself."""
    yield from (getattr(widget, name) for name in ("layout", "style") if widget.has_trait(name))
    for child in getattr(widget, "children", ()):
        yield child
        yield from parts(child)


def is_continuous(control: Any) -> bool:
    return isinstance(control, widgets.FloatSlider | widgets.FloatLogSlider)


def _steps(slider: Any, value: float) -> float:
    """How many steps `value` is from the slider's left end."""
    is_log = isinstance(slider, widgets.FloatLogSlider)
    return ((math.log(value, slider.base) if is_log else value) - slider.min) / slider.step


def rounded(slider: Any, value: float) -> float:
    """A stop of a slider as a short decimal, so that the value shown is the value used."""
    digits = 2 if isinstance(slider, widgets.FloatLogSlider) and slider.step >= 0.05 else 10
    return float(f"{round(value, 12):.{digits}g}")


def stops(control: Any) -> list[Any]:
    """Every value to which a control can be moved."""
    if hasattr(control, "options"):
        return list(control._options_values)
    if isinstance(control, widgets.Checkbox | widgets.ToggleButton):
        return [False, True]
    if not (is_continuous(control) or isinstance(control, widgets.IntSlider)):
        return [control.value]
    count = math.floor((control.max - control.min) / control.step + 1e-6) + 1
    places = [control.min + i * control.step for i in range(count)]
    if isinstance(control, widgets.FloatLogSlider):
        places = [control.base**place for place in places]
    return [rounded(control, x) for x in places] if is_continuous(control) else places


def number_box(slider: Any) -> widgets.FloatText:
    """A box that holds the slider's true value. The browser snaps the slider itself to a stop."""
    is_log = isinstance(slider, widgets.FloatLogSlider)
    step = None if is_log else slider.step
    box = widgets.FloatText(slider.value, step=step, layout={"width": "76px"})

    def slid(change: Any) -> None:
        place = _steps(slider, change.new)
        if abs(place - round(place)) > 1e-6:
            box.value = change.new
        elif abs(place - _steps(slider, box.value)) > 0.5 + 1e-6:
            box.value = rounded(slider, change.new)

    def typed(change: Any) -> None:
        low, high = (slider.base**x if is_log else x for x in (slider.min, slider.max))
        if not low * (1 - 1e-9 * is_log) <= change.new <= high * (1 + 1e-9 * is_log):
            box.value = min(max(low, change.new), high)
        elif change.new != rounded(slider, slider.value):  # else it would tug at a dragged handle
            slider.value = change.new

    slider.readout = False
    slider.observe(slid, "value")
    box.observe(typed, "value")
    return box


def arranged(
    controls: dict[str, Any], boxes: dict[str, Any], rows: Sequence[Sequence[str]]
) -> widgets.Box:
    """The named `rows`, below one of all other controls."""

    def cell(name: str) -> widgets.Widget:
        control = controls[name]
        width = 266 if len(controls) > 2 else 400  # three or two to a line at 1280 pixels
        control.layout.width = f"{width - 80 * (name in boxes)}px"
        if name not in boxes:
            return control
        pair = widgets.HBox([control, boxes[name]], layout={"display": control.layout.display})
        control.layout.observe(lambda c: setattr(pair.layout, "display", c.new), "display")
        control.observe(lambda c: setattr(boxes[name], "disabled", c.new), "disabled")
        boxes[name].disabled = control.disabled
        return pair

    first = [name for name in controls if not any(name in row for row in rows)]
    return widgets.VBox(
        [widgets.Box([*map(cell, row)], layout={"flex_flow": "row wrap"}) for row in (first, *rows)]
    )
