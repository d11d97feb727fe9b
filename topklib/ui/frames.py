"""A panel's pictures and sentences on a grid of its controls, for a page that has no kernel."""

import base64
import io
import json
import math
from itertools import product
from typing import TYPE_CHECKING, Any

import ipywidgets as widgets
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from topklib.ui import _controls

if TYPE_CHECKING:
    from topklib.ui.panel import Panel

__all__: list[str] = []

MIME = "application/vnd.topklib.frames"
wanted = False
"""Whether a panel that is displayed adds its frames to its output. The export sets this."""

_DEFAULT_FRAMES = 400


def _grid(panel: "Panel") -> dict[str, list[Any]]:
    """The values of each control that moves. They include the present one."""
    asked = dict.fromkeys(panel.controls) if panel._grid is None else panel._grid
    grid = {name: list(asked[name] or _controls.stops(panel.controls[name])) for name in asked}
    while panel._grid is None and math.prod(map(len, grid.values())) > _DEFAULT_FRAMES:
        longest = max(grid, key=lambda name: len(grid[name]))
        count = len(grid[longest])
        kept = np.linspace(0, count - 1, (count + 1) // 2).round().astype(int)
        grid[longest] = [grid[longest][i] for i in kept]
    for name, values in grid.items():
        if (start := panel._settings()[name]) not in values:
            is_listed = hasattr(panel.controls[name], "options")
            order = _controls.stops(panel.controls[name]).index if is_listed else None
            grid[name] = sorted([*values, start], key=order)
    return {name: values for name, values in grid.items() if len(values) > 1}


def _shown(control: Any, value: Any) -> str:
    if hasattr(control, "options"):
        return control._options_labels[control._options_values.index(value)]
    return f"{value:g}" if isinstance(value, float) else str(value)


def _state(control: Any) -> str:
    return "hidden" if control.layout.display == "none" else "off" if control.disabled else "on"


def _address(pixels: np.ndarray) -> str:
    out = io.BytesIO()
    Image.fromarray(pixels).save(out, "webp", lossless=True, method=1, quality=0)
    return "data:image/webp;base64," + base64.b64encode(out.getvalue()).decode()


def _layer(pixels: np.ndarray, background: np.ndarray) -> list[Any]:
    """What differs from the background: a picture, and its left, top and width as shares."""
    changed = pixels.view(np.uint32)[..., 0] != background.view(np.uint32)[..., 0]
    changed[0, 0] |= not changed.any()
    (top, bottom), (left, right) = (np.flatnonzero(changed.any(a))[[0, -1]] for a in (1, 0))
    part = (pixels.view(np.uint32)[..., 0] * changed)[top : bottom + 1, left : right + 1]
    height, width = changed.shape
    box = np.array([left / width, top / height, (right + 1 - left) / width])
    return [_address(np.ascontiguousarray(part)[..., None].view(np.uint8)), *box.round(5).tolist()]


def _pieces(figure: Figure) -> list[list[float]]:
    """What a phone shows one below the other: two plots that stand side by side, and their legend.

    Each piece is its left, top, width and height in pixels. Any other figure stays whole.
    """
    width, height = figure.bbox.size
    plots = [axes.bbox for axes in figure.axes]
    legends = [legend.get_window_extent().padded(2) for legend in figure.legends]
    floor = max((legend.y1 for legend in legends), default=0)
    if len(plots) != 2 or plots[0].x1 > plots[1].x0 or floor > plots[0].y0:
        return [[0, 0, width, height]]
    left, right = (axes.get_tightbbox() or axes.bbox for axes in figure.axes)
    cut = (left.x1 + right.x0) / 2
    halves = [[0, 0, cut, height - floor], [cut, 0, width - cut, height - floor]]
    return halves + [[box.x0, height - box.y1, box.width, box.height] for box in legends]


def prepared(panel: "Panel") -> str:
    """The frames as JSON. `index` has one for each combination; the last control runs fastest.

    Combinations share a frame if they differ only in controls that are switched off or cut short.
    """
    grid, start = _grid(panel), panel._settings()
    controls, numbers, frames, index = panel.controls, dict[tuple, int](), list[dict](), []
    with panel._at_once():
        background = panel._pixels(background=True).copy()
        for values in product(*grid.values()):
            panel._move(dict(zip(grid, values)))
            now, states = panel._settings(), [_state(controls[name]) for name in grid]
            shown = [_shown(controls[n], now[n]) * (s == "on") for n, s in zip(grid, states)]
            if tuple(shown) not in numbers:
                numbers[tuple(shown)], layer = len(frames), _layer(panel._pixels(), background)
                lines = list(panel.lines)
                frames.append({"layer": layer, "lines": lines, "shown": shown, "states": states})
            index.append(numbers[tuple(shown)])
        panel._move({name: start[name] for name in grid})
    described = [
        {
            "name": name,
            "label": controls[name].description or name,
            "options": [_shown(controls[name], value) for value in values],
            "start": values.index(start[name]),
            "menu": isinstance(controls[name], widgets.Dropdown),
        }
        for name, values in grid.items()
    ]
    fixed = [
        f"{control.description or name} = {_shown(control, start[name])}"
        for name, control in controls.items()
        if name not in grid and _state(control) == "on" and start[name] != ""
    ]
    whole = {"controls": described, "fixed": fixed, "background": _address(background)}
    shape = {"size": background.shape[1::-1], "pieces": _pieces(panel._canvas.figure)}
    return json.dumps(whole | shape | {"index": index, "frames": frames})
