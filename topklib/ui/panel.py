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
from matplotlib import rc_context, rcParams
from matplotlib.artist import Artist
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from topklib import _checks as check
from topklib.ui import _controls, frames

Shown = tuple[dict[str, Any], list[str]]
"""The numbers that a panel shows, and its lines of text."""

_WIDGET = "application/vnd.jupyter.widget-view+json"
_TEXT = '<div style="font-size: 14px; line-height: 1.4">{}</div>'
_LIVE = """<style>
.jp-OutputArea-child:has(.topklib-picture) + *,
.jp-OutputArea-child:has(.topklib-picture) + * + * { display: none !important }
.topklib-numbers::after { content: "Other cells are running. The sliders answer when they finish.";
  position: absolute; bottom: 100%; padding: 0.3em 0.6em; background: #fff3c4; color: #000;
  visibility: hidden }
.jp-NotebookPanel:has(.jp-Notebook-ExecutionIndicator[data-status=busy]) .topklib-numbers::after {
  visibility: visible; transition: visibility 0s 2s }
.topklib-numbers { position: relative; overflow: visible !important }
</style>"""
"""A live panel hides the two outputs that follow it: its still picture and that one's caption."""
_CAPTION = """<div class="topklib-still tex2jax_ignore mathjax_ignore">{text}
<p><i>{hint}</i></p></div>
<style>.jp-OutputArea-child:has(+ * + * .topklib-still):not(:has(.topklib-picture)) .jupyter-widgets
  {{ display: none !important }}</style>"""
"""The caption hides the error that JupyterLab shows for a widget without its kernel."""


class Panel(ipywidgets.VBox):
    """A figure with sliders. `controls` has them by name, and `values` and `lines` what is on show.

    `update` takes the controls' values, moves the artists, and returns those values and lines.
    `rows` names controls that share a line. `grid` has the values that each control takes on the
    exported site, where all others stay fixed; by default, a few hundred combinations of them all.

    If `update` raises, the panel shows the error over empty axes, and raises it again. So callbacks
    use plain `observe`: `interact` would swallow it, and papermill would report success.
    """

    def __init__(
        self,
        controls: dict[str, Any],
        figure: Figure,
        moving: Sequence[Artist],
        update: Callable[..., Shown],
        *,
        rows: Sequence[Sequence[str]] = (),
        grid: Mapping[str, Sequence[Any] | None] | None = None,
    ) -> None:
        self.controls, self._moving, self._update, self._grid = controls, moving, update, grid
        self._paused, self._font_size = False, rcParams["font.size"]
        for artist in moving:
            artist.set(animated=True, in_layout=False)
        self._canvas, figure.stale = FigureCanvasAgg(figure), True
        size = {"max_width": "100%", "max_height": "max(40vh, 280px)", "object_fit": "contain"}
        picture = ipywidgets.Image(format="jpeg", layout=size | {"align_self": "flex-start"})
        self._picture = picture.add_class("topklib-picture")
        self._text = ipywidgets.HTML().add_class("topklib-numbers")
        self._remarks: list[str] = []
        boxes = {
            name: _controls.number_box(control, self._remarks.append)
            for name, control in controls.items()
            if isinstance(control, _controls.CONTINUOUS)
        }
        self._holders = controls | boxes
        top = _controls.arranged(controls, boxes, rows)
        rules = ipywidgets.HTML(_LIVE, layout={"display": "none"})
        super().__init__([top, self._picture, self._text, rules])
        self._redraw()
        for holder in self._holders.values():
            holder.observe(self._redraw, "value")

    def _move(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Set some controls, and return the values of all."""
        for name, value in values.items():
            self._holders[check.choice(name, "control", self.controls)].value = value
        return {name: holder.value for name, holder in self._holders.items()}

    def _empty_axes(self) -> np.ndarray:
        """The pixels without the moving artists. They are drawn anew if another has changed."""
        if self._canvas.figure.stale:
            with rc_context({"font.size": self._font_size}):  # it decides the number of ticks
                self._canvas.draw()
            self._canvas.figure.set_layout_engine("none")  # so that the axes never jump
            self._background = self._canvas.copy_from_bbox(self._canvas.figure.bbox)
        self._canvas.restore_region(self._background)
        return np.asarray(self._canvas.buffer_rgba())

    def _draw(self) -> tuple[np.ndarray, list[str]]:
        """The pixels and the lines for the controls' values."""
        self.values, self.lines = self._update(**self._move({}))
        pixels = self._empty_axes()
        for artist in self._moving:
            self._canvas.figure.draw_artist(artist)
        return pixels, self.lines

    def _encoded(self, **options: Any) -> bytes:
        pixels, out = self._canvas.buffer_rgba(), io.BytesIO()
        size = self._canvas.get_width_height()
        Image.frombytes("RGB", size, bytes(pixels), "raw", "RGBX").save(out, **options)
        return out.getvalue()

    def _redraw(self, change: object = None) -> None:
        if self._paused:
            return
        try:
            self._draw()
            self.lines = [*self._remarks, *self.lines]
            self._remarks.clear()
        except Exception as error:
            self._empty_axes()
            self.values, self.lines = {}, [f"{type(error).__name__}: {error}"]
            raise
        finally:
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

    def _frames(self) -> str:
        figure, empty = self._canvas.figure, self._empty_axes().copy()
        with self._at_once():
            return frames.prepared(figure, empty, self.controls, self._grid, self._move, self._draw)

    def _ipython_display_(self) -> None:
        """Show the widget, and a still picture with a caption for where there is no kernel.

        nbval compares text and HTML, so these hold neither the widget's id nor any pixels.
        """
        picture = base64.b64encode(self._encoded(format="png")).decode()
        caption = {"text/html": _CAPTION.format(text=self._text.value, hint=repr(self))}
        if frames.wanted:
            caption[frames.MIME] = self._frames()
        display({_WIDGET: self._repr_mimebundle_()[_WIDGET]}, raw=True)
        display({"text/plain": "<Figure>", "image/png": picture}, raw=True)
        display({"text/plain": repr(self), **caption}, raw=True)

    def __repr__(self) -> str:
        return "Sliders: run this notebook in JupyterLab (Run ▸ Run All Cells) to move them."
