"""Markdown and notebooks as HTML that needs no network, with MathML and local links."""

import copy
import re
import shutil
import sys
from collections.abc import Iterable
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from bs4 import BeautifulSoup
from jinja2 import pass_context
from latex2mathml.converter import convert
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath
from nbformat import NotebookNode

from topklib.course import notebooks

STATIC = Path(__file__).with_name("static")


def _mathml(tex: str, display: str) -> str:
    # latex2mathml knows `aligned` only as an array, whose cells are small and centred.
    tex = re.sub(r"\\(begin|end)\{(aligned|align)\}", r"\\\1{align*}", tex)
    # Only these forms give a letter of its own, and bars that keep their height.
    tex = re.sub(r"\\(mathcal|mathbb|mathfrak) +(\w)", r"\\\1{\2}", tex)
    tex = re.sub(r"\\[lr]Vert(?![A-Za-z])", r"\\|", tex)
    try:
        formula = convert(tex, display=display).replace("<mtable", '<mtable displaystyle="true"')
    except Exception:  # it has no base class for its errors
        print(f"This formula cannot be typeset, and is shown as text: {tex}", file=sys.stderr)
        return f"<code>{escape(tex)}</code>"
    formula = re.sub(r"<mi>(?=(ln|log|exp)<)", '<mi class="function">', formula)
    # A font's prime is raised already.
    formula = re.sub(
        r"<msup>(<mi>[^<]*</mi><mi>&#x02032;</mi>)</msup>", r"<mrow>\1</mrow>", formula
    )
    return f'<span class="formula {display}">{formula}</span>'


class _Renderer(IPythonRenderer):
    def inline_math(self, body: str) -> str:
        return _mathml(body, "inline")

    def block_math(self, body: str) -> str:
        return _mathml(body, "block")

    def latex_environment(self, name: str, body: str) -> str:
        return _mathml(rf"\begin{{{name}}}{body}\end{{{name}}}", "block")


def markdown(source: str, attachments: dict | None = None) -> str:
    """Markdown as HTML, with Jupyter's rules for formulas."""
    renderer = _Renderer(escape=False, attachments=attachments or {}, exclude_anchor_links=True)
    return MarkdownWithMath(renderer=renderer).render(source)


class Typesetting:
    """Makes one of nbconvert's exporters use `markdown`."""

    @pass_context
    def markdown2html(self, context: Any, source: str) -> str:
        return markdown(source, context.get("cell", {}).get("attachments"))


def is_panel(output: NotebookNode) -> bool:
    """Whether an output is the still picture of a panel."""
    return 'class="topklib-still' in output.get("data", {}).get("text/html", "")


def printable(notebook: NotebookNode) -> NotebookNode:
    """A copy without widgets and empty cells, in which formulas among the outputs are Markdown."""
    result = copy.deepcopy(notebook)
    result.cells = [cell for cell in result.cells if cell.source.strip()]
    notebooks.tidy(result)
    for output in (output for cell in result.cells for output in cell.get("outputs", ())):
        if "text/latex" in output.get("data", {}):
            output.data.setdefault("text/markdown", output.data.pop("text/latex"))
    return result


def title(text: str, fallback: str) -> str:
    """The first heading of some Markdown, as plain text."""
    heading = re.search(r"(?m)^#{1,3} +.+", text)
    return BeautifulSoup(markdown(heading[0]), "html.parser").text.strip() if heading else fallback


def lesson_title(notebook: NotebookNode, fallback: str) -> str:
    text = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    return title(text, fallback)


class Links:
    """Gives each page and file a name in the folder `out`, and points links to those names."""

    def __init__(self, out: Path, lessons: Iterable[Path], suffix: str) -> None:
        self.out, self.names = out, {path.resolve(): path.stem + suffix for path in lessons}
        self.documents: list[Path] = []
        """Markdown files that were linked to, and so need a page."""

    def _name(self, file: Path) -> str:
        if file not in self.names:
            is_page = file.suffix == ".md"
            # A browser shows text, but downloads a file of a kind that it does not know.
            name = f"{file.stem}.html" if is_page else f"files/{file.name}"
            name += ".txt" * (file.suffix == ".v")
            while name in ("index.html", *self.names.values()):
                name = re.sub(r"([^/]+)$", r"_\1", name)
            self.names[file] = name
            if is_page:
                self.documents.append(file)
            else:
                (self.out / "files").mkdir(exist_ok=True)
                shutil.copyfile(file, self.out / name)
        return self.names[file]

    def _target(self, link: str, folder: Path) -> str | None:
        """Where a link must point, or None if it leads nowhere."""
        parts = urlsplit(link)
        if parts.scheme or parts.netloc or not parts.path:
            return link
        file = (folder / unquote(parts.path)).resolve()
        if not file.exists() and file.parent.name == "docs":
            file = notebooks.shipped("docs") / file.name
        if file.suffix == ".ipynb":  # another notebook would be published with its solutions
            name = next((n for p, n in self.names.items() if p.name == file.name), None)
        else:
            name = self._name(file) if file.is_file() else None
        return name and quote(name) + f"#{parts.fragment}" * bool(parts.fragment)

    def finished(self, body: str, source: Path) -> BeautifulSoup:
        """A page's body with its links mended, its headings named, and wide things scrollable."""
        soup: Any = BeautifulSoup(body, "html.parser")
        for tag in soup.select("a[href], img[src]"):
            attribute = "href" if tag.name == "a" else "src"
            if target := self._target(tag[attribute], source.parent):
                tag[attribute] = target
                continue
            if source.suffix == ".ipynb":
                print(f"{source.name}: {tag[attribute]} is not exported.", file=sys.stderr)
            tag.replace_with(*(tag.contents or [tag.get("alt", "")]))
        for heading in soup.select("h1, h2, h3, h4"):
            name = heading.text.strip().replace(" ", "-")  # as in Jupyter, or else as on GitHub
            heading["id"] = re.sub(r"[^\w-]", "", name.lower()) if source.suffix == ".md" else name
        for formula in soup.select(".formula.inline"):  # so that no line starts with a full stop
            after = formula.next_sibling
            if isinstance(after, str) and after.startswith(tuple(".,;:)?")):
                formula.append(after[0])
                after.replace_with(after[1:])  # type: ignore[attr-defined]
        for style in soup.select(".topklib-still ~ style, style[scoped]"):
            style.decompose()
        for wide in soup.select("table, .output_png img"):
            wide.wrap(soup.new_tag("div", attrs={"class": "wide"}))
        return soup
