"""One look for all figures: large type, and colours that colour-blind readers can tell apart."""

import io
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import matplotlib
import matplotlib.figure
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from topklib.losses import LOSSES

# Paul Tol's "muted" scheme for losses; his "vibrant" one for everything else.
_MUTED = ("#332288", "#44AA99", "#CC6677", "#999933", "#117733", "#66B2DD", "#882255", "#AA4499")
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
    count: int = 1, columns: int = 2, height: float = 3.9, **shared: Any
) -> tuple[matplotlib.figure.Figure, list[Axes]]:
    """A figure with `count` axes, in rows of at most `columns`."""
    columns = min(columns, count)
    rows = -(-count // columns)
    width = 7.5 if count == 1 else 10.5
    figure = _Figure((width, height * rows + 0.4), dpi=90, layout="constrained")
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
    """The colour that a loss has in every figure; black for a user's own."""
    return dict(zip(LOSSES, _MUTED)).get(name, BLACK)


def loss_title(name: str) -> str:
    """A loss's name for readers."""
    return LOSSES[name].title if name in LOSSES else literal(name)


def literal(text: object) -> str:
    """Users' text, kept from being read as mathematics."""
    return str(text).replace("$", r"\$")


def size_axis(axes: Axes, label: str = "mean cardinality") -> None:
    """A logarithmic x axis with plain numbers at powers of two."""
    axes.set(xscale="log", xlabel=label)
    axes.xaxis.set_major_locator(LogLocator(2))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.xaxis.set_minor_locator(LogLocator(2, subs=[1.5]))
    axes.xaxis.set_minor_formatter(NullFormatter())
