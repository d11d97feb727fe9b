"""One look for all figures: large type, and colours that colour-blind readers can tell apart."""

import io
import json
import os
import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import cache, wraps
from itertools import cycle
from typing import Any, ParamSpec, TypeVar

import matplotlib
import matplotlib.figure
import sympy
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from topklib.losses import CATALOGUE

# Paul Tol's "muted" scheme for losses; his "vibrant" one for everything else.
_MUTED = ("#332288", "#44AA99", "#CC6677", "#999933", "#117733", "#66B2DD", "#882255", "#AA4499")
_FURTHER = tuple(map(to_hex, matplotlib.colormaps["tab20"](range(20))))[::2] + tuple(
    map(to_hex, matplotlib.colormaps["tab20b"](range(0, 20, 3)))
)
BLUE, ORANGE, TEAL, RED, MAGENTA, CYAN = (
    "#0077BB",
    "#EE7733",
    "#009988",
    "#CC3311",
    "#EE3377",
    "#33BBEE",
)
GREY, BLACK = "#888888", "#000000"
MARKERS = "os^DvPX*"

_RC: Any = {
    "font.size": 12,
    "axes.titlesize": 13,
    "legend.fontsize": 11,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#E8E8E8",
    "lines.linewidth": 2,
}

_P = ParamSpec("_P")
_R = TypeVar("_R")


class _Figure(matplotlib.figure.Figure):
    """Shows itself in a notebook, without pyplot and its global state."""

    def draw(self, renderer: Any) -> None:
        """Draw, with further fonts for the characters that a text's own font lacks."""
        for text in self.findobj(Text):
            if not text.get_text().isascii():
                further = filter(None, map(_font_with, text.get_text()))
                text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *further])))
        super().draw(renderer)

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        self.savefig(picture, format="png")
        return picture.getvalue()

    def __repr__(self) -> str:
        return "<Figure>"


def styled(draw: Callable[_P, _R]) -> Callable[_P, _R]:
    """Apply the style while `draw` runs, and leave the user's own settings alone."""

    @wraps(draw)
    def wrapper(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        with matplotlib.rc_context(_RC):
            return draw(*args, **kwargs)

    return wrapper


def panels(
    count: int = 1, columns: int = 2, height: float = 3.9, narrow: bool = False, **shared: Any
) -> tuple[matplotlib.figure.Figure, list[Axes]]:
    """A figure with `count` axes, in rows of at most `columns`.

    A `narrow` one has one column, and its type stays readable at the width of a phone.
    """
    columns = 1 if narrow else min(columns, count)
    rows = -(-count // columns)
    width, dpi = (4.6, 160) if narrow else (7.5 if count == 1 else 10.5, 90)
    figure = _Figure((width, height * rows + 0.4), dpi=dpi, layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def legend_below(figure: matplotlib.figure.Figure, columns: int = 3) -> None:
    """One legend for all axes, where it covers no data."""
    entries = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels())
    }
    figure.legend(entries.values(), entries, loc="outside lower center", ncols=columns)


def loss_colour(name: str) -> str:
    """The colour that a loss has in every figure, whatever its α or ρ; black for a user's own."""
    return dict(zip(CATALOGUE, cycle(_MUTED + _FURTHER))).get(name.partition("(")[0], BLACK)


def symbol(name: str) -> str:
    """A parameter's name for readers: its Greek letter, if it has one."""
    return sympy.pretty(sympy.Symbol(name), use_unicode=True)


def loss_title(name: str) -> str:
    """A loss's name, or its label in a table, for readers.

    >>> loss_title("gce(alpha=0.5)")
    'GCE (α = 0.5)'
    """
    loss, bracket, values = name.partition("(")
    if loss not in CATALOGUE:
        return literal(name)
    values = re.sub(r"(\w+)=", lambda match: f"{symbol(match[1])} = ", values)
    return literal(f"{CATALOGUE[loss].title} {bracket}{values}".rstrip())


@cache
def _font_with(character: str) -> str | None:
    """The family of an installed font that has the character."""
    plain = [f for f in font_manager.fontManager.ttflist if (f.style, f.weight) == ("normal", 400)]
    for font in sorted(
        plain, key=lambda f: (f.name != "DejaVu Sans", "Sans" not in f.name, f.name)
    ):
        # The Last Resort font has a box for every character.
        usable = not re.match(r"\.?Last ?Resort", font.name) and os.path.exists(font.fname)
        if usable and font_manager.get_font(font.fname).get_char_index(ord(character)):
            return font.name
    return None


def drawable(text: str) -> bool:
    """Whether a figure can show the text. Before 3.11, matplotlib neither joins nor reorders."""
    shaped = any(unicodedata.bidirectional(c) in ("R", "AL", "NSM") for c in text)
    if shaped and matplotlib.__version_info__ < (3, 11):
        return False
    return all(_font_with(c) for c in text if not c.isascii())


def literal(text: object) -> str:
    """Users' text, kept from being read as mathematics. Code points stand in for missing fonts."""
    plain = " ".join(str(text).split())
    shown = plain if drawable(plain) else plain.encode("ascii", "backslashreplace").decode()
    return shown.replace("$", r"\$")


def listed(names: Iterable[object]) -> str:
    """Class names between commas, in quotes where one could be taken for two.

    >>> print(listed(["cat", "tench, Tinca tinca", 7]))
    cat, "tench, Tinca tinca", 7
    """
    return ", ".join(
        json.dumps(name, ensure_ascii=False) if re.search(r'[,，、"{}]', name) else name
        for name in map(str, names)
    )


def size_axis(axes: Axes, label: str = "mean cardinality") -> None:
    """A logarithmic x axis with plain numbers at powers of two."""
    axes.set(xscale="log", xlabel=label)
    axes.xaxis.set_major_locator(LogLocator(2))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.xaxis.set_minor_locator(LogLocator(2, subs=[1.5]))
    axes.xaxis.set_minor_formatter(NullFormatter())
