"""A panel's pictures and sentences on a grid of its controls, for a page that has no kernel."""

import base64
import io
import json
import math
from collections.abc import Callable, Mapping
from itertools import product
from typing import Any

import ipywidgets as widgets
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from topklib.ui import _controls

MIME = "application/vnd.topklib.frames"
wanted = False
"""Whether a panel that is displayed adds its frames to its output. The export sets this."""

_DEFAULT_FRAMES = 400


def _grid(controls: dict[str, Any], asked: Mapping | None, start: dict) -> dict[str, list[Any]]:
    """The values of each control that moves. They include the one at the `start`."""
    chosen = dict.fromkeys(controls) if asked is None else asked
    grid = {name: list(chosen[name] or _controls.stops(controls[name])) for name in chosen}
    while asked is None and math.prod(map(len, grid.values())) > _DEFAULT_FRAMES:
        longest = max(grid, key=lambda name: len(grid[name]))
        count = len(grid[longest])
        kept = np.linspace(0, count - 1, (count + 1) // 2).round().astype(int)
        grid[longest] = [grid[longest][i] for i in kept]
    for name, values in grid.items():
        if start[name] not in values:
            is_listed = hasattr(controls[name], "options")
            order = _controls.stops(controls[name]).index if is_listed else None
            grid[name] = sorted([*values, start[name]], key=order)
    return {name: values for name, values in grid.items() if len(values) > 1}


def _shown(control: Any, value: Any) -> str:
    if hasattr(control, "options"):
        return control._options_labels[control._options_values.index(value)]
    return f"{value:g}" if isinstance(value, float) else str(value)


def _state(control: Any) -> str:
    if control.layout.display == "none":
        return "hidden"
    return "off" if control.disabled else "on"


def _address(picture: Image.Image) -> str:
    out = io.BytesIO()
    picture.save(out, "webp", lossless=True, method=1, quality=0)
    return "data:image/webp;base64," + base64.b64encode(out.getvalue()).decode()


def _layer(pixels: np.ndarray, background: np.ndarray) -> list[Any]:
    """What differs from the background: a picture, and its left, top and width as shares."""
    colours = pixels.view(np.uint32)  # one number for each pixel
    layer = Image.fromarray((colours * (colours != background.view(np.uint32))).view(np.uint8))
    left, top, right, bottom = layer.getbbox() or (0, 0, 1, 1)
    shares = np.round([left / layer.width, top / layer.height, (right - left) / layer.width], 5)
    return [_address(layer.crop((left, top, right, bottom))), *shares.tolist()]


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


def prepared(
    figure: Figure,
    background: np.ndarray,
    controls: dict[str, Any],
    asked: Mapping | None,
    move: Callable[[dict], dict],
    draw: Callable[[], tuple[np.ndarray, list[str]]],
) -> str:
    """The frames as JSON. `index` has one for each combination; the last control runs fastest.

    `move` sets some controls and gives the values of all, and `draw` gives pixels and lines.
    Combinations share a frame if they differ only in controls that are switched off or cut short.
    """
    start = move({})
    grid = _grid(controls, asked, start)
    frames: dict[tuple, dict] = {}
    index = []
    for combination in product(*grid.values()):
        now = move(dict(zip(grid, combination, strict=True)))
        states = {name: _state(controls[name]) for name in grid}
        shown = tuple(_shown(controls[x], now[x]) if states[x] == "on" else "" for x in grid)
        if shown not in frames:
            pixels, lines = draw()
            frame = {"layer": _layer(pixels, background), "lines": list(lines), "shown": shown}
            frames[shown] = frame | {"states": list(states.values()), "number": len(frames)}
        index.append(frames[shown]["number"])
    move({name: start[name] for name in grid})
    page: dict[str, Any] = {"controls": [], "fixed": []}
    for name, values in grid.items():
        control = controls[name]
        about = {"name": name, "label": control.description or name}
        about["options"] = [_shown(control, value) for value in values]
        about |= {"start": values.index(start[name]), "menu": isinstance(control, widgets.Dropdown)}
        page["controls"].append(about)
    for name, control in controls.items():
        if name not in grid and _state(control) == "on" and start[name] != "":
            page["fixed"].append(f"{control.description or name} = {_shown(control, start[name])}")
    page["background"] = _address(Image.fromarray(background))
    page |= {"size": background.shape[1::-1], "pieces": _pieces(figure)}
    return json.dumps(page | {"index": index, "frames": list(frames.values())})
