"""`topklib audit`: the verdicts on a loss, and a page with their curves."""

import base64
import io
import runpy
import sys
from html import escape
from itertools import product
from pathlib import Path
from typing import Any

from topklib import _files, _writing, ui
from topklib.losses import Loss, get_loss
from topklib.theory import (
    LossAnalysis,
    SelectorAnalysis,
    VerdictGrid,
    analyse_grid,
    analyse_selector,
)

PAGE_NAME = "audit.html"
_PAGE = """<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><title>{title}</title>
<meta name="viewport" content="width=device-width, initial-scale=1"><style>
body {{ font: 16px/1.5 system-ui, sans-serif; max-width: 46em; margin: 2em auto; padding: 0 1em }}
img {{ max-width: 100% }} td, th {{ padding: 0.1em 1em; text-align: right }}
pre {{ white-space: pre-wrap }} summary {{ cursor: pointer }}
</style></head><body><h1>{title}</h1>
<p>A loss is calibrated if a small surrogate regret ε forces a small regret t, of the top-k set or
of the selector. A picture has the least ε that was found at each t. Where that is 0, a wrong choice
has a cost that cannot be told from 0.</p>
{body}</body></html>
"""
_SECTION = """{finding}
<img alt="Regret against surrogate regret" src="data:image/png;base64,{picture}">
<table><tr><th>t</th><th>least ε found</th></tr>{rows}</table>
"""


def _from_file(file: str, name: str) -> Any:
    """Run the user's file, which may import those beside it."""
    path = _files.existing(file).absolute()
    sys.path.insert(0, str(path.parent))
    try:
        found = runpy.run_path(str(path)).get(name)
    except (Exception, SystemExit) as error:
        raise ValueError(f"{file} failed as it was run: {type(error).__name__}: {error}") from error
    if not (callable(found) or isinstance(found, Loss)):
        raise ValueError(f"{file} defines no function or loss called {name!r}")
    return found() if isinstance(found, type) else found


def _section(found: LossAnalysis | SelectorAnalysis) -> str:
    picture = io.BytesIO()
    if isinstance(found, LossAnalysis):
        t, eps, figure = found.curve.t, found.curve.eps, ui.plot_calibration([found.curve])
    else:
        t, eps, axes = found.t, found.eps, ("selector regret t", "surrogate regret ε")
        figure = ui.plot_curves(t, {"worst case found": eps}, *axes, log=bool(eps.all()))
    figure.savefig(picture, format="png")
    rows = zip(t[::-1], eps[::-1], strict=True)
    return _SECTION.format(
        finding="".join(f"<p>{escape(line)}</p>" for line in str(found).splitlines()),
        picture=base64.b64encode(picture.getvalue()).decode(),
        rows="".join(f"<tr><td>{t:.3g}</td><td>{eps:.2g}</td></tr>" for t, eps in rows),
    )


def _page(grid: VerdictGrid) -> str:
    first = grid.analyses[0]
    if len(grid.analyses) == 1:
        title = f"{first.loss.title}: {first.verdict}"
        return _PAGE.format(title=escape(title), body=_section(first))
    parts = [f"<pre>{escape(str(grid))}</pre><h2>Each search</h2>"]
    for each in grid.analyses:
        summary = escape(f"{each.where()}: {each.verdict}")
        parts.append(f"<details><summary>{summary}</summary>{_section(each)}</details>")
    title = f"{first.loss.title}: {len(grid.analyses)} verdicts"
    return _PAGE.format(title=escape(title), body="\n".join(parts))


def _numbers(text: str, name: str) -> list[float]:
    """Numbers with commas between them. A whole one stays an int."""
    try:
        return [int(x) if x.strip().isdecimal() else float(x) for x in text.split(",")]
    except ValueError:
        raise ValueError(f"{name} must be a number, or several as in 1,2,3, not {text!r}") from None


def _verdicts(loss: Any, axes: dict[str, Any], m: str | None) -> VerdictGrid:
    if m is None and not getattr(loss, "takes_costs", False):
        return analyse_grid(loss, **{"k": 2, "n": 4} | axes)
    if {"k", "n"} & set(axes):
        raise ValueError("a selector takes one of --m options, so it has no --k or --n")
    points = product(*map(sorted, axes.values()))
    losses = [get_loss(loss, **dict(zip(axes, point, strict=True))) for point in points]
    sizes: list[Any] = sorted(_numbers(m or "3", "m"))
    return VerdictGrid(tuple(analyse_selector(*case) for case in product(losses, sizes)))


def audit(source: str, out: str | None, settings: dict[str, str], m: str | None = None) -> Any:
    """Analyse the loss that is a catalogue's name or FILE.py:FUNCTION, and write its page.

    `settings` has the values of k, n and parameters, as they were typed. A `cost_loss` is
    judged as a selector's, and so is any loss if the numbers of options `m` are given.
    """
    axes: Any = {name: _numbers(text, name) for name, text in settings.items()}
    file, colon, name = source.rpartition(":")
    if not colon and Path(source).suffix == ".py":
        raise ValueError(f"name the loss in the file too, as in {source}:my_loss")
    loss = _from_file(file, name) if colon else source
    imported = [vars(module).get("__file__") for module in list(sys.modules.values()) if module]
    with _writing.output_file(out, PAGE_NAME, [file, *imported]) as temporary:
        try:
            grid = _verdicts(loss, axes, m)
        except (NameError, AttributeError, LookupError, ArithmeticError) as error:
            raise ValueError(f"the loss {name} failed: {type(error).__name__}: {error}") from error
        temporary.write_text(_page(grid), encoding="utf-8")
    return grid if len(grid.analyses) > 1 else grid.analyses[0]
