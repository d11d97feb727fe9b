"""One look for all figures: large type, and colours that colour-blind readers can tell apart."""

import io
import json
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import cycle, product
from typing import Any

import matplotlib
import sympy
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from topklib.losses import CATALOGUE

# Paul Tol's "muted" scheme for losses; his "vibrant" one for everything else.
_MUTED = ("#332288", "#44AA99", "#CC6677", "#999933", "#117733", "#66B2DD", "#882255", "#AA4499")
_FURTHER = (*matplotlib.color_sequences["tab10"], *matplotlib.color_sequences["tab20b"][::3])
BLUE, ORANGE, TEAL, RED = "#0077BB", "#EE7733", "#009988", "#CC3311"
MAGENTA, CYAN, GREY, BLACK = "#EE3377", "#33BBEE", "#888888", "#000000"
MARKERS, DASHES = "os^DvPX*", ("-", "--", "-.", ":")
EPS_LABEL = "surrogate regret ε"
PRINTED: Any = {"color": BLACK, "linestyle": "--", "label": "printed bound"}
PROVED: Any = {"color": GREY, "linewidth": 4, "alpha": 0.6, "label": "proved bound"}
FIXED: Any = {"color": BLACK, "label": "fixed top-k"}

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

styled = matplotlib.rc_context(_RC)
"""A decorator that applies the style while a function draws, and leaves the user's own alone."""


class _Figure(Figure):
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


def panels(
    count: int = 1, columns: int = 2, height: float = 3.9, narrow: bool = False, **shared: Any
) -> tuple[Figure, list[Axes]]:
    """A figure with `count` axes, in rows of at most `columns`.

    A `narrow` one has one column, and its type stays readable at the width of a phone.
    """
    columns = 1 if narrow else min(columns, count)
    rows = -(-count // columns)
    size = 4.6 if narrow else min(7.5 * count, 10.5), height * rows + 0.4
    figure = _Figure(size, dpi=160 if narrow else 90, layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def legend_below(figure: Figure, columns: int = 3) -> Figure:
    """The figure, with one legend for all axes where it covers no data."""
    entries: dict[str, Any] = {}
    for handles, labels in (axes.get_legend_handles_labels() for axes in figure.axes):
        entries.update(zip(labels, handles, strict=True))
    figure.legend(entries.values(), entries, loc="outside lower center", ncols=columns)
    return figure


def marks() -> Iterator[dict[str, Any]]:
    """Endless looks for series that may share a colour: each marker, then each with dashes."""
    return cycle({"linestyle": line, "marker": mark} for line, mark in product(DASHES, MARKERS))


def loss_colour(name: str) -> str:
    """The colour that a loss has in every figure, whatever its α or ρ; black for a user's own."""
    colours = dict(zip(CATALOGUE, cycle(_MUTED + _FURTHER), strict=False))
    return to_hex(colours.get(name.partition("(")[0], BLACK))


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
    plain.sort(key=lambda font: (font.name != "DejaVu Sans", "Sans" not in font.name, font.name))
    for font in plain:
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


def shortened(text: object, most: int) -> str:
    """Users' text on one line, cut after so many characters."""
    line = " ".join(str(text).split())
    return line if len(line) <= most else f"{line[: most - 1]}…"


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
