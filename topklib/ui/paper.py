"""For a paper of one's own: figures as PDF at the width of a column, and tables as LaTeX."""

import copy
import math
import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any

import matplotlib
import sympy
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.text import Text

from topklib import _checks as check
from topklib import _files
from topklib._files import PathLike
from topklib.claims import CLAIMS, claims_table
from topklib.losses import CATALOGUE
from topklib.theory import LossAnalysis

_POINTS = 7
_PRINT: Any = {"pdf.fonttype": 42, "legend.frameon": False}
_PRINT |= {"font.size": _POINTS, "legend.fontsize": _POINTS}


def save_pdf(figure: Figure, path: PathLike, width: float = 3.25) -> None:
    """Write a figure `width` inches wide, with 7-point TrueType fonts that are embedded.

    A copy is laid out anew, with its panels stacked, so that nothing is shrunk or cut off.
    """
    figure, width = copy.deepcopy(figure), check.number(width, "width", 1)
    count = len(figure.axes)
    columns = min(count, int(width // (1.6 if count > 4 else 3)) or 1)
    rows = math.ceil(count / columns)
    grid = figure.add_gridspec(rows, columns)
    for i, axes in enumerate(figure.axes):
        axes.set_subplotspec(grid[i])
        axes.tick_params(labelsize=_POINTS, labelleft=True, labelbottom=True, length=2)
    for line in figure.findobj(Line2D):
        line.set(linewidth=line.get_linewidth() / 2, markersize=line.get_markersize() / 2)
    for text in figure.findobj(Text):
        text.set_fontsize(_POINTS)
    ticks = max(len(axes.get_yticks()) for axes in figure.axes)
    height = rows * max(min(2.1, 0.9 * width / columns), 0.13 * ticks)
    legends, figure.legends = figure.findobj(Legend), []
    with matplotlib.rc_context(_PRINT), _files.atomic(path) as temporary:
        for legend in legends:
            labels = [text.get_text() for text in legend.get_texts()]
            handles: Any = legend.legend_handles
            if legend.axes:
                legend.axes.legend(handles, labels)
                continue
            across = max(1, min(len(labels), int(width / (0.5 + 0.055 * max(map(len, labels))))))
            figure.legend(handles, labels, loc="outside lower center", ncols=across)
            height += 0.15 * math.ceil(len(labels) / across)
        figure.set_size_inches(width, height)
        figure.savefig(temporary, format="pdf", metadata={"CreationDate": None})


_MARKS = {"−": "-", "′": "{}'", "⁻¹": "{}^{-1}", "²": "{}^2", "<": "<", ">": ">"}
_MARKS |= {"ᵢ": "{}_i", "ⱼ": "{}_j", "₁": "{}_1", "₂": "{}_2", "₅": "{}_5"}
_MARKS |= {"≤": r"\le ", "≥": r"\ge ", "≈": r"\approx ", "√": r"\surd ", "Σ": r"\sum "}
_MARKS |= {"ℓ": r"\ell ", "ε": r"\varepsilon ", "λ": r"\lambda ", "Ψ": r"\Psi "}
_MARKS |= {x: f"\\{unicodedata.name(x).split()[-1].lower()} " for x in "αβγκρφψ"}


def _signs(text: str) -> str:
    return re.sub("|".join(_MARKS), lambda match: f"${_MARKS[match[0]]}$", text)


def _prose(text: str) -> str:
    """Plain text with mathematical signs, as LaTeX."""
    text = re.sub(r"[&%#$]", r"\\\g<0>", text).replace("–", "--")
    text = re.sub(r"([_^])([A-Z]+|\w)", lambda x: f"${{}}{x[1]}{{{_MARKS.get(x[2], x[2])}}}$", text)
    return re.sub(r"(?<=[^\\])\$\$", "", _signs(text))


def _verbatim(name: str) -> str:
    """A user's text as LaTeX, in which no character is a command."""
    escaped = re.sub(
        r"[\\{}_^~&%#$|\[*]", lambda match: rf"{{\ttfamily\char{ord(match[0])}}}", name
    )
    return _signs(escaped)


def _tabular(widths: Iterable[float], lines: Iterable[Iterable[str]]) -> str:
    columns = "".join(rf"p{{{x}\linewidth}}" for x in widths)
    head, *body = (" & ".join(line) + r" \\" for line in lines)
    parts = [rf"\begin{{tabular}}{{{columns}}}", r"\hline", head, r"\hline", *body, r"\hline"]
    return "\n".join([*parts, r"\end{tabular}", ""])


def _statements(statements: list) -> str:
    parts = []
    for case, least in statements:
        bound = rf"$\varepsilon \ge {sympy.latex(least)}$"
        parts.append(f"{bound} ({_prose(case)})" if case else bound)
    return r"\newline ".join(parts)


def claims_latex(paper: str = "top-k") -> str:
    """The computed verdicts as a `tabular` for `\\small` type and a full page. It needs amsmath."""
    claims = {claim.name: claim for claim in CLAIMS if claim.paper == paper}
    lines = [["Result", "Printed", "Verdict", "What is true"]]
    for name, row in claims_table(paper).iterrows():
        formulas = claims[name].statements
        printed = _statements(formulas(True)) if formulas else _prose(row.printed)
        proved = _statements(formulas(False)) if formulas else _prose(row.corrected)
        lines.append([_prose(name), printed, row.verdict, proved])
    return _tabular((0.13, 0.35, 0.08, 0.33), lines)


def _computed(found: LossAnalysis) -> str:
    rate = f", $t^{{{found.rate:.1f}}}$" if found.rate else ""
    return f"{found.verdict}{rate} ({_verbatim(found.where())})"


def catalogue_latex(analyses: Mapping[str, LossAnalysis] | None = None) -> str:
    """The catalogue as a `tabular`, with the verdict, rate and settings of each of the `analyses`.

    One whose name is not in the catalogue gets a row of its own.
    """
    computed = {name: _computed(found) for name, found in (analyses or {}).items()}
    lines = [["Loss", "Formula", "Source", "Computed"]]
    for name, loss in CATALOGUE.items():
        described = [_prose(loss.title), f"${loss.formula}$", _prose(loss.source)]
        lines.append([*described, computed.pop(name, "")])
    lines += [[_verbatim(str(name)), "", "", verdict] for name, verdict in computed.items()]
    widths = (0.15, 0.33, 0.19, 0.22) if analyses else (0.2, 0.45, 0.26)
    return _tabular(widths, [line[: len(widths)] for line in lines])
