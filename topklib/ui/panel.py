"""Controls above a picture that redraws only what moves."""

import io
from collections.abc import Callable, Iterator, Sequence
from html import escape
from typing import Any

import ipywidgets
from IPython.display import Image as StaticImage
from matplotlib.artist import Artist
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

__all__ = ["Panel"]

_TEXT = '<div style="font-size: 15px; line-height: 1.5">{}</div>'

Update = Callable[..., tuple[dict[str, Any], list[str]]]
"""Moves the artists for the controls' values. Returns the numbers shown, and lines of text."""


def _parts(widget: ipywidgets.Widget) -> Iterator[ipywidgets.Widget]:
    """The widgets inside one. ipywidgets keeps each of them alive until it is closed itself."""
    yield from (getattr(widget, name) for name in ("layout", "style") if widget.has_trait(name))
    for child in getattr(widget, "children", ()):
        yield child
        yield from _parts(child)


class Panel(ipywidgets.VBox):
    """A figure with sliders. `controls` has them by name, and `values` has the numbers on show.

    Callbacks use plain `observe`: inside `interact` or an `Output` widget, an exception would be
    swallowed and papermill would report success.
    """

    def __init__(
        self, controls: dict[str, Any], figure: Figure, moving: Sequence[Artist], update: Update
    ) -> None:
        self.controls, self.values = controls, dict[str, Any]()
        self._moving, self._update, self._canvas = moving, update, FigureCanvasAgg(figure)
        for artist in moving:
            artist.set(animated=True, in_layout=False)
        self._canvas.draw()
        self._background = self._canvas.copy_from_bbox(figure.bbox)
        self._picture = ipywidgets.Image(
            format="jpeg", layout={"max_width": "100%", "align_self": "flex-start"}
        )
        self._picture.add_class("topklib-picture")
        self._text = ipywidgets.HTML()
        self._text.add_class("topklib-numbers")
        row = ipywidgets.Box(list(controls.values()), layout={"flex_flow": "row wrap"})
        super().__init__([row, self._picture, self._text])
        self._redraw()
        for control in controls.values():
            control.observe(self._redraw, "value")

    def _encoded(self, **options: Any) -> bytes:
        pixels, out = self._canvas.buffer_rgba(), io.BytesIO()
        size = self._canvas.get_width_height()
        Image.frombytes("RGB", size, bytes(pixels), "raw", "RGBX").save(out, **options)
        return out.getvalue()

    def _redraw(self, change: object = None) -> None:
        self.values, lines = self._update(**{name: c.value for name, c in self.controls.items()})
        self._canvas.restore_region(self._background)
        for artist in self._moving:
            self._canvas.figure.draw_artist(artist)
        # JPEG takes a fifth of the time of the fastest PNG.
        self._picture.value = self._encoded(format="jpeg", quality=92, subsampling=0)
        self._text.value = _TEXT.format("<br>".join(map(escape, lines)))

    def close(self) -> None:
        """Close the panel with its controls, and let go of its figure and its data."""
        if self.comm is not None:
            for widget in _parts(self):
                widget.close()
            for control in self.controls.values():
                control.unobserve_all("value")
            self._picture.value = b""
            del self._moving, self._update, self._canvas, self._background
        super().close()

    def set(self, **values: Any) -> dict[str, Any]:
        """Move controls as a reader would, and return the new numbers."""
        for name, value in values.items():
            if name not in self.controls:
                raise ValueError(
                    f"unknown control {name!r}: choose from {', '.join(self.controls)}"
                )
            self.controls[name].value = value
        return self.values

    def snapshot(self) -> StaticImage:
        """The picture as it is now, in a form that stays in a saved notebook."""
        return StaticImage(self._encoded(format="png"))

    def __repr__(self) -> str:
        return "Sliders: run this notebook in JupyterLab to move them."
