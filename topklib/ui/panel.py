"""Controls above a picture that redraws only what moves."""

import base64
import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from html import escape
from typing import Any

import ipywidgets
import numpy as np
from IPython.display import Image as StaticImage
from IPython.display import display
from matplotlib.artist import Artist
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from topklib.ui import _controls, frames

__all__ = ["Panel"]

Update = Callable[..., tuple[dict[str, Any], list[str]]]
"""Moves the artists for the controls' values. Returns the numbers shown, and lines of text."""

_TEXT = '<div style="font-size: 14px; line-height: 1.4">{}</div>'
_LIVE = """<style>
.topklib-still-ID, .jp-OutputArea-child:has(.topklib-still-ID) { display: none !important }
.topklib-numbers::after { content: "Other cells are running. The sliders answer when they finish.";
  position: absolute; bottom: 100%; padding: 0.3em 0.6em; background: #fff3c4; color: #000;
  visibility: hidden }
.jp-NotebookPanel:has(.jp-Notebook-ExecutionIndicator[data-status=busy]) .topklib-numbers::after {
  visibility: visible; transition: visibility 0s 2s }
.topklib-numbers { position: relative; overflow: visible !important }
</style>"""
"""A live panel hides its still picture."""
_STILL = """<div class="topklib-still topklib-still-{id}">
<img src="data:image/png;base64,{picture}" alt="The panel's picture" style="max-width: 100%">
{text}<p><i>{hint}</i></p></div>
<style>.jp-OutputArea-child:has(+ * .topklib-still):not(:has(.topklib-picture)) {{
  display: none !important }}</style>"""
"""A still picture hides the error that JupyterLab shows for a widget without its kernel."""


class Panel(ipywidgets.VBox):
    """A figure with sliders. `controls` has them by name, and `values` and `lines` what is on show.

    `rows` names controls that share a line. `grid` has the values that each control takes on the
    exported site, where all others stay fixed; by default, a few hundred combinations of them all.

    Callbacks use plain `observe`: inside `interact` or an `Output` widget, an exception would be
    swallowed and papermill would report success.
    """

    def __init__(
        self,
        controls: dict[str, Any],
        figure: Figure,
        moving: Sequence[Artist],
        update: Update,
        *,
        rows: Sequence[Sequence[str]] = (),
        grid: Mapping[str, Sequence[Any] | None] | None = None,
    ) -> None:
        self.controls, self.values, self.lines = controls, dict[str, Any](), list[str]()
        self._moving, self._update, self._canvas = moving, update, FigureCanvasAgg(figure)
        self._grid, self._paused = grid, False
        for artist in moving:
            artist.set(animated=True, in_layout=False)
        self._canvas.draw()
        self._background = self._canvas.copy_from_bbox(figure.bbox)
        size = {"max_width": "100%", "max_height": "max(40vh, 280px)", "object_fit": "contain"}
        self._picture = ipywidgets.Image(format="jpeg", layout=size | {"align_self": "flex-start"})
        self._picture.add_class("topklib-picture")
        self._text = ipywidgets.HTML()
        self._text.add_class("topklib-numbers")
        sliders = {name: each for name, each in controls.items() if _controls.is_continuous(each)}
        boxes = {name: _controls.number_box(slider) for name, slider in sliders.items()}
        self._holders = controls | boxes
        rules = ipywidgets.HTML(layout={"display": "none"})
        super().__init__([_controls.arranged(controls, boxes, rows), self._picture, self._text])
        rules.value = _LIVE.replace("ID", self.model_id)
        self.children += (rules,)
        self._redraw()
        for holder in self._holders.values():
            holder.observe(self._redraw, "value")

    def _settings(self) -> dict[str, Any]:
        return {name: holder.value for name, holder in self._holders.items()}

    def _pixels(self, background: bool = False) -> np.ndarray:
        """The picture for the controls' values, or only what never moves."""
        self._canvas.restore_region(self._background)
        if not background:
            self.values, self.lines = self._update(**self._settings())
            for artist in self._moving:
                self._canvas.figure.draw_artist(artist)
        return np.asarray(self._canvas.buffer_rgba())

    def _encoded(self, **options: Any) -> bytes:
        pixels, out = self._canvas.buffer_rgba(), io.BytesIO()
        size = self._canvas.get_width_height()
        Image.frombytes("RGB", size, bytes(pixels), "raw", "RGBX").save(out, **options)
        return out.getvalue()

    def _redraw(self, change: object = None) -> None:
        if not self._paused:
            self._pixels()
            # JPEG takes a fifth of the time of the fastest PNG.
            self._picture.value = self._encoded(format="jpeg", quality=92, subsampling=0)
            self._text.value = _TEXT.format("<br>".join(map(escape, self.lines)))

    @contextmanager
    def _at_once(self) -> Iterator[None]:
        """Redraw, and tell the browser, only after the block."""
        self._paused = True
        try:
            with ExitStack() as held:
                for widget in _controls.parts(self):
                    held.enter_context(widget.hold_sync())
                yield
        finally:
            self._paused = False
        self._redraw()

    def _move(self, values: Mapping[str, Any]) -> None:
        for name, value in values.items():
            if name not in self.controls:
                raise ValueError(
                    f"unknown control {name!r}: choose from {', '.join(self.controls)}"
                )
            self._holders[name].value = value

    def close(self) -> None:
        """Close the panel with its controls, and let go of its figure and its data."""
        if self.comm is not None:
            for widget in _controls.parts(self):
                widget.close()
            for control in [*self.controls.values(), *self._holders.values()]:
                control.unobserve_all("value")
            self._picture.value = b""
            del self._moving, self._update, self._canvas, self._background
        super().close()

    def set(self, **values: Any) -> dict[str, Any]:
        """Move controls as a reader would, and return the new numbers."""
        with self._at_once():
            self._move(values)
        return self.values

    def snapshot(self) -> StaticImage:
        """The picture as it is now, as an image of its own."""
        return StaticImage(self._encoded(format="png"))

    def _ipython_display_(self) -> None:
        """Show the widget, and a still picture that stands in for it where there is no kernel."""
        picture = base64.b64encode(self._encoded(format="png")).decode()
        still = {"id": self.model_id, "picture": picture, "text": self._text.value}
        bundle = {"text/plain": repr(self), "image/png": picture}
        bundle["text/html"] = _STILL.format(**still, hint=repr(self))
        if frames.wanted:
            bundle[frames.MIME] = frames.prepared(self)
        display(self._repr_mimebundle_(), raw=True)
        display(bundle, raw=True)

    def __repr__(self) -> str:
        return "Sliders: run this notebook in JupyterLab (Run ▸ Run All Cells) to move them."
