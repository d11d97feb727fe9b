"""The course as a folder of pages, with sliders that show prepared frames."""

import copy
import hashlib
import json
import shutil
from functools import partial
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import quote

import nbformat
from nbconvert import HTMLExporter
from nbformat import NotebookNode
from pygments.formatters import HtmlFormatter

from topklib import _files, _workers
from topklib.course import _pages
from topklib.course import notebooks as _notebooks
from topklib.course._pages import Links
from topklib.course.notebooks import NotebookError
from topklib.ui.frames import MIME

_ASK_FOR_FRAMES = "__import__('topklib.ui.frames').ui.frames.wanted = True"
_PAGE = """<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><title>{title}</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,"><link rel="stylesheet" href="course.css">
<script src="panel.js"></script></head>
<body><nav><details><summary>Contents</summary><ul>{contents}</ul></details></nav>
<main>{body}</main><nav class="turn">{turn}</nav></body></html>
"""


class _Exporter(_pages.Typesetting, HTMLExporter):
    pass


def _player(frames: str, still: str, out: Path) -> str:
    """Write a panel's frames as a script, which a page may load even from a folder."""
    name = hashlib.sha256(frames.encode()).hexdigest()[:12]
    _files.write_text(out / "panels" / f"{name}.js", f"showPanel({json.dumps(name)}, {frames});\n")
    return (
        f'<div class="panel" data-frames="{name}">{still}</div>'
        f'<script defer src="panels/{name}.js"></script>'
    )


def _add_sliders(notebooks: dict[Path, NotebookNode], out: Path) -> None:
    """Run each notebook as far as its last panel, and put players in place of the pictures."""
    ends = {
        path: i + 1
        for path, notebook in notebooks.items()
        for i, cell in enumerate(notebook.cells)
        if any(map(_pages.is_panel, cell.get("outputs", ())))
    }

    calls = {}
    for path, end in ends.items():
        start = copy.deepcopy(notebooks[path])
        start.cells = [nbformat.v4.new_code_cell(_ASK_FOR_FRAMES), *start.cells[:end]]
        calls[path] = partial(_notebooks.run, start, path, {}, 3600, path.parent.absolute())
    try:
        for path, done in _workers.locally(calls, _notebooks.JOBS):
            for cell, ran in zip(notebooks[path].cells[: ends[path]], done.cells[1:], strict=True):
                stored, new = (filter(_pages.is_panel, c.get("outputs", ())) for c in (cell, ran))
                for output, data in zip(stored, (each.data for each in new), strict=False):
                    output.data["text/html"] = _player(data[MIME], data["text/html"], out)
    except NotebookError as error:
        raise NotebookError(f"{error}\nWith --no-sliders, no notebook is run.") from None


def link(name: str, text: str) -> str:
    return f'<a href="{quote(name)}">{escape(text)}</a>'


def write_style(out: Path) -> None:
    style = (_pages.STATIC / "course.css").read_text(encoding="utf-8")
    _files.write_text(out / "course.css", HtmlFormatter().get_style_defs(".highlight") + style)


def write_pages(links: Links, lessons: dict[str, str], bodies: dict[str, Any]) -> None:
    """Write `bodies` by their file names, and every Markdown file that a link leads to.

    `lessons` has the title of each lesson's file.
    """
    titles, bodies = dict(lessons), dict(bodies)
    for path in links.documents:  # the list grows
        name, text = links.names[path], path.read_text(encoding="utf-8-sig")
        titles[name] = _pages.title(text, path.stem)
        bodies[name] = links.finished(_pages.markdown(text), path)
    contents = "".join(f"<li>{link(*each)}</li>" for each in titles.items())
    order = list(lessons)
    for name, body in bodies.items():
        place = order.index(name) if name in order else 0 if name == "index.html" else -2
        turn = [link(n, f"← {titles[n]}") for n in order[max(place - 1, 0) : max(place, 0)]]
        turn += [link(n, f"{titles[n]} →") for n in order[place + 1 : place + 2] if place >= 0]
        page = {"title": escape(titles.get(name, titles[order[0]])), "turn": "".join(turn)}
        _files.write_text(links.out / name, _PAGE.format(**page, contents=contents, body=body))
    write_style(links.out)
    shutil.copyfile(_pages.STATIC / "panel.js", links.out / "panel.js")


def write(sources: dict[Path, NotebookNode], links: Links, sliders: bool) -> None:
    """A page for each notebook. The first is also index.html, unless a notebook has that name."""
    notebooks = {path: _pages.printable(notebook) for path, notebook in sources.items()}
    if sliders:
        _add_sliders(notebooks, links.out)
    options = {
        "template_name": "basic",
        "exclude_input_prompt": True,
        "exclude_output_prompt": True,
    }
    titles, bodies = {}, {}
    for path, notebook in notebooks.items():
        name = links.names[path.resolve()]
        titles[name] = _pages.lesson_title(notebook, path.stem)
        body = _notebooks.html(notebook, path.stem, _Exporter, **options)
        bodies[name] = links.finished(body, path)
    write_pages(links, titles, {"index.html": next(iter(bodies.values()))} | bodies)
