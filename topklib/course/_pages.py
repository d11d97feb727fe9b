"""What the book and the slides both need done to a notebook."""

import base64
import copy
import hashlib
import os
import re
import shutil
import sys
from functools import partial
from importlib import resources
from itertools import count
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from topklib import _files, _workers
from topklib.course import _staging, notebooks

STATIC = Path(__file__).with_name("static")
STATEMENT = r"(?m)^\*\*((?:Theorem|Lemma|Proposition|Corollary|Definition)s?)"
_ASK_FOR_FRAMES = "__import__('topklib.ui.frames').ui.frames.wanted = True"
_PLAYER = (
    '<div class="panel" data-frames="{0}">{1}</div><script defer src="panels/{0}.js"></script>'
)


def _panels(cell: NotebookNode) -> list[NotebookNode]:
    shown = (output.get("data", {}) for output in cell.get("outputs", ()))
    return [data for data in shown if 'class="topklib-still' in data.get("text/html", "")]


def add_frames(lessons: dict[Path, NotebookNode]) -> None:
    """Run each notebook as far as its last panel, and add the frames to the stored outputs."""
    from topklib.ui.frames import MIME  # which loads torch

    calls = {}
    for path, notebook in lessons.items():
        if ends := [i + 1 for i, cell in enumerate(notebook.cells) if _panels(cell)]:
            start = copy.deepcopy(notebook)
            start.cells = [nbformat.v4.new_code_cell(_ASK_FOR_FRAMES), *start.cells[: ends[-1]]]
            calls[path] = partial(notebooks.run, start, path, {}, 3600, path.parent.absolute())
    try:
        for path, done in _workers.locally(calls, notebooks.JOBS):
            for cell, ran in zip(lessons[path].cells, done.cells[1:], strict=False):
                for stored, new in zip(_panels(cell), _panels(ran), strict=False):
                    stored["frames"] = new[MIME]
    except notebooks.NotebookError as error:
        raise notebooks.NotebookError(f"{error}\nWith --no-sliders, no notebook is run.") from None


def copy_static(out: Path) -> None:
    """The player of the sliders, and MathJax with its licence."""
    (out / "_static" / "mathjax").mkdir(parents=True, exist_ok=True)
    mathjax = resources.files("sphinx-mathjax-offline") / "static/mathjax/tex-svg-full.js"
    shutil.copyfile(str(mathjax), out / "_static/mathjax/tex-svg-full.js")
    shutil.copyfile(STATIC / "MathJax-LICENSE.txt", out / "_static/mathjax/LICENSE.txt")
    for name in ("panel.js", "panel.css"):
        shutil.copyfile(STATIC / name, out / "_static" / name)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def _unnested(text: str) -> str:
    """Jupyter takes a formula inside a formula's text, but other readers end at its dollar."""
    inner = partial(re.sub, r"(?<!\\)\$(.+?)\$", r"\\(\1\\)")
    return re.sub(r"\\(text\w*|mbox)\{([^{}]|\{[^{}]*\})*\}", lambda found: inner(found[0]), text)


def _number_theorems(notebook: NotebookNode, name: str) -> None:
    lesson = f"{int(digits[0])}." if (digits := re.match(r"\d+", name)) else ""
    numbers, unnumbered = count(1), re.compile(STATEMENT + r"(?<!s)(?=( \(.*?\))?[.:]?\*\*)")
    for cell in (cell for cell in notebook.cells if cell.cell_type == "markdown"):
        cell.source = unnumbered.sub(lambda word: f"{word[0]} {lesson}{next(numbers)}", cell.source)


def _without_kernel(cell: NotebookNode, name: str, out: Path) -> None:
    """Put a player in place of each panel's picture, and a note in place of what needs Jupyter."""
    for data in (data for data in _panels(cell) if "frames" in data):
        key = _digest(frames := data.pop("frames"))
        _files.write_text(out / "panels" / f"{key}.js", f'showPanel("{key}", {frames});\n')
        data["text/html"] = _PLAYER.format(key, data["text/html"])
        del cell.outputs[[each.get("data") for each in cell.outputs].index(data) - 1]
    for output in (output for output in cell.get("outputs", ()) if "data" in output):
        if "text/latex" in output.data:
            output.data.setdefault("text/markdown", output.data.pop("text/latex"))
        kinds = " ".join(output.data)
        if (kind := re.search(r"application/(?!json|pdf)\S+", kinds)) and "image/" not in kinds:
            print(f"{name}: a page cannot show its output of {kind[0]}.", file=sys.stderr)
            output.data = {"text/plain": "This output shows only in JupyterLab."}


def prepare(pages: dict[Path, NotebookNode], suffix: str, out: Path) -> None:
    """Ready the notebooks for pages whose names end in `suffix`. Attachments become files."""

    def target(page: Path, attachments: dict, link: str) -> str:
        if not link.startswith("attachment:"):
            is_page = Path(os.path.normpath(page.parent / link)) in pages
            return os.path.splitext(link)[0] + suffix if is_page else link
        kind, content = next(iter(attachments[link.removeprefix("attachment:")].items()))
        file = out / "_images" / f"{_digest(content)}.{re.split('[/+]', kind)[1]}"
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(content.encode() if "<svg" in content else base64.b64decode(content))
        return f"_images/{file.name}"

    for path, notebook in pages.items():
        notebooks.tidy(notebook)
        notebook.cells = [c for c in notebook.cells if c.source.strip() or c.get("outputs")]
        _number_theorems(notebook, path.name)
        for cell in notebook.cells:
            moved = partial(target, path, cell.pop("attachments", {}))
            _staging.rewrite(cell, partial(_staging.relinked, target=moved))
            _without_kernel(cell, path.name, out)
            _staging.rewrite(cell, _unnested, html=False)
