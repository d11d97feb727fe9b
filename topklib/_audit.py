"""`topklib audit`: the verdicts on a loss, and a page with their curves."""

import base64
import io
import runpy
import sys
from html import escape
from pathlib import Path
from typing import Any

from topklib import _files, _writing, ui
from topklib.losses import Loss
from topklib.theory import LossAnalysis, VerdictGrid, analyse_grid

PAGE_NAME = "audit.html"
_PAGE = """<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><title>{title}</title>
<meta name="viewport" content="width=device-width, initial-scale=1"><style>
body {{ font: 16px/1.5 system-ui, sans-serif; max-width: 46em; margin: 2em auto; padding: 0 1em }}
img {{ max-width: 100% }} td, th {{ padding: 0.1em 1em; text-align: right }}
pre {{ white-space: pre-wrap }} summary {{ cursor: pointer }}
</style></head><body><h1>{title}</h1>
<p>A loss is top-k calibrated if a small surrogate regret ε forces a small top-k regret t. Each dot
of a picture is the least ε that was found at its t. Dots on the left edge are wrong sets whose cost
cannot be told from 0.</p>
{body}</body></html>
"""
_SECTION = """{finding}
<img alt="Top-k regret against surrogate regret" src="data:image/png;base64,{picture}">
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


def _section(found: LossAnalysis) -> str:
    picture = io.BytesIO()
    ui.plot_calibration([found.curve]).savefig(picture, format="png")
    rows = zip(found.curve.t[::-1], found.curve.eps[::-1], strict=True)
    return _SECTION.format(
        finding="".join(f"<p>{escape(line)}</p>" for line in str(found).splitlines()),
        picture=base64.b64encode(picture.getvalue()).decode(),
        rows="".join(f"<tr><td>{t:.3g}</td><td>{eps:.2g}</td></tr>" for t, eps in rows),
    )


def _page(grid: VerdictGrid) -> str:
    first = grid.analyses[0]
    if len(grid.analyses) == 1:
        title = f"{first.curve.loss.title}: {first.verdict}"
        return _PAGE.format(title=escape(title), body=_section(first))
    parts = [f"<pre>{escape(str(grid))}</pre><h2>Each search</h2>"]
    for each in grid.analyses:
        summary = escape(f"{each.where()}: {each.verdict}")
        parts.append(f"<details><summary>{summary}</summary>{_section(each)}</details>")
    title = f"{first.curve.loss.title}: {len(grid.analyses)} verdicts"
    return _PAGE.format(title=escape(title), body="\n".join(parts))


def _numbers(text: str, name: str) -> list[float]:
    """Numbers with commas between them. A whole one stays an int."""
    try:
        return [int(x) if x.strip().isdecimal() else float(x) for x in text.split(",")]
    except ValueError:
        raise ValueError(f"{name} must be a number, or several as in 1,2,3, not {text!r}") from None


def audit(source: str, out: str | None, settings: dict[str, str]) -> LossAnalysis | VerdictGrid:
    """Analyse the loss that is a catalogue's name or FILE.py:FUNCTION, and write its page.

    `settings` has the values of k, n and parameters, as they were typed.
    """
    axes: Any = {name: _numbers(text, name) for name, text in settings.items()}
    file, colon, name = source.rpartition(":")
    if not colon and Path(source).suffix == ".py":
        raise ValueError(f"name the loss in the file too, as in {source}:my_loss")
    loss = _from_file(file, name) if colon else source
    imported = [vars(module).get("__file__") for module in list(sys.modules.values()) if module]
    with _writing.output_file(out, PAGE_NAME, [file, *imported]) as temporary:
        try:
            grid = analyse_grid(loss, **axes)
        except (NameError, AttributeError, LookupError, ArithmeticError) as error:
            raise ValueError(f"the loss {name} failed: {type(error).__name__}: {error}") from error
        temporary.write_text(_page(grid), encoding="utf-8")
    return grid if len(grid.analyses) > 1 else grid.analyses[0]
