"""A reveal.js deck for each notebook, from its cells' slide types."""

import ast
import copy
import re
import shutil
from contextlib import suppress
from html import escape
from importlib.resources import files
from pathlib import Path
from urllib.parse import quote

from IPython.core.inputtransformer2 import TransformerManager
from nbconvert import SlidesExporter
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath
from nbformat import NotebookNode, v4

from topklib import _files
from topklib._files import PathLike
from topklib.course import notebooks

_STATIC = Path(__file__).with_name("static")
_REVEAL = ("dist/reveal.js", "dist/reveal.css", "**/plugin/**/notes.js", "LICENSE")


class _Renderer(IPythonRenderer):
    """Marks each formula, so that MathJax leaves all other dollar signs alone."""

    def inline_math(self, body: str) -> str:
        return rf'<span class="math">\({escape(body)}\)</span>'

    def block_math(self, body: str) -> str:
        return rf'<span class="math">\[{escape(body)}\]</span>'

    def latex_environment(self, name: str, body: str) -> str:
        return self.block_math(rf"\begin{{{name}}}{body}\end{{{name}}}")


def _only_asserts(node: ast.AST) -> bool:
    inner = [each for each in ast.iter_child_nodes(node) if isinstance(each, ast.stmt)]
    return isinstance(node, ast.Assert) or (bool(inner) and all(map(_only_asserts, inner)))


def _without_asserts(code: str) -> str:
    """Also without the blocks that hold nothing else."""
    lines = code.strip().splitlines(keepends=True)
    with suppress(SyntaxError):
        for node in ast.walk(ast.parse(TransformerManager().transform_cell(code.strip()))):
            if isinstance(node, ast.stmt) and _only_asserts(node):
                first, last = node.lineno - 1, node.end_lineno or 0
                before = lines[first].encode()[: node.col_offset].decode().rstrip("; ")
                lines[first:last] = [before and before + "\n"] + [""] * (last - first - 1)
    return "".join(lines).strip()


def deck(notebook: NotebookNode, title: str) -> str:
    """The page. Without any slide types, each heading starts a slide."""
    notebook = copy.deepcopy(notebook)
    typed = any(cell.metadata.get("slideshow", {}).get("slide_type") for cell in notebook.cells)
    for cell in notebook.cells:
        marks = cell.metadata.setdefault("slideshow", {})
        if cell.cell_type == "code":
            cell.source = _without_asserts(cell.source)
            hidden = notebooks.tagged(cell, "no-code-on-slides") or not cell.source
            cell.metadata.transient = {"remove_source": hidden}
        elif not typed and cell.source.startswith("#"):
            marks["slide_type"] = "slide"
        elif marks.get("slide_type") == "skip" and re.search(r"\\(newc|def|Declare)", cell.source):
            marks["slide_type"] = "notes"  # later formulas need its macros
    options = {
        "template_name": "classic",
        "raw_template": (_STATIC / "deck.html.j2").read_text(encoding="utf-8"),
        "preprocessors": ["nbconvert.exporters.slides._RevealMetadataPreprocessor"],
        "exclude_input_prompt": True,
        "exclude_output_prompt": True,
        "filters": {"markdown2html": MarkdownWithMath(_Renderer(False, exclude_anchor_links=True))},
    }
    return notebooks.html(notebook, title, SlidesExporter, **options)


def write(lessons: dict[Path, NotebookNode], out: Path, reveal: PathLike | None) -> None:
    """The decks, and a list of them as index.html. `out` holds MathJax and the sliders' player."""
    source = Path(reveal or f"{files('sphinx_revealjs')}/_static/revealjs").expanduser()
    if not (source / "dist" / "reveal.js").is_file():
        raise FileNotFoundError(f"{source} has no dist/reveal.js: leave out --reveal to use ours")
    (folder := out / "_static" / "deck").mkdir(parents=True)
    parts = (file for name in _REVEAL for file in source.glob(name))
    for file in [*parts, _STATIC / "deck.css", _STATIC / "deck.js"]:
        shutil.copyfile(file, folder / file.name)
    items = ["# Slides"]
    for path, notebook in lessons.items():
        text = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
        title, name = [*re.findall(r"(?m)^# (.+)", text), path.stem][0], f"{path.stem}.slides.html"
        with _files.naming(path.name):
            _files.write_text(out / name, deck(notebook, title))
        items.append(f"- [{title}]({quote(name)})")
    index = v4.new_notebook(cells=[v4.new_markdown_cell("\n".join(items))])
    _files.write_text(out / "index.html", deck(index, "Slides"))
