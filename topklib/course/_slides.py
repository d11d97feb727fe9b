"""A reveal.js deck for each notebook, from its cells' slide types."""

import shutil
from pathlib import Path

from nbconvert import SlidesExporter
from nbformat import NotebookNode

from topklib import _files
from topklib._files import PathLike
from topklib.course import _pages, _site, notebooks
from topklib.course._pages import Links

_ONLINE = "https://unpkg.com/reveal.js@5.2.1"
_NOTES = ("plugin/notes/notes.js", "dist/plugin/notes.js")
"""Where reveal.js keeps its speaker's view, up to version 5 and from version 6."""


class _Exporter(_pages.Typesetting, SlidesExporter):
    pass


def _copy_reveal(folder: PathLike, out: Path) -> None:
    source = Path(folder).expanduser()
    if not (source / "dist" / "reveal.js").is_file():
        raise FileNotFoundError(
            f"{folder} has no dist/reveal.js: run `npm install reveal.js`, and name "
            "node_modules/reveal.js"
        )
    wanted = {name: name for name in ("dist/reveal.js", "dist/reveal.css", "LICENSE")}
    for name, target in (wanted | dict.fromkeys(_NOTES, _NOTES[0])).items():
        if (source / name).is_file():
            (out / target).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source / name, out / target)


def _for_slides(notebook: NotebookNode) -> NotebookNode:
    """Without any slide types, each heading starts a slide."""
    result = _pages.printable(notebook)
    typed = any(cell.metadata.get("slideshow", {}).get("slide_type") for cell in result.cells)
    for cell in result.cells:
        if not typed and cell.cell_type == "markdown" and cell.source.startswith("#"):
            cell.metadata.slideshow = {"slide_type": "slide"}
        if notebooks.tagged(cell, "no-code-on-slides"):
            cell.metadata.transient = {"remove_source": True}
    return result


def write(sources: dict[Path, NotebookNode], links: Links, reveal: PathLike | None) -> None:
    """The decks, and a list of them as index.html."""
    if reveal:
        _copy_reveal(reveal, links.out / "reveal.js")
    options = {
        "template_name": "classic",
        "raw_template": (_pages.STATIC / "deck.html.j2").read_text(encoding="utf-8"),
        "preprocessors": ["nbconvert.exporters.slides._RevealMetadataPreprocessor"],
        "reveal_url_prefix": "reveal.js" if reveal else _ONLINE,
        "exclude_input_prompt": True,
        "exclude_output_prompt": True,
    }
    titles = {}
    for path, notebook in sources.items():
        name = links.names[path.resolve()]
        titles[name] = _pages.lesson_title(notebook, path.stem)
        with _files.naming(path.name):
            deck = notebooks.html(_for_slides(notebook), titles[name], _Exporter, **options)
        _files.write_text(links.out / name, str(links.finished(deck, path)))
    items = "".join(f"<li>{_site.link(*each)}</li>" for each in titles.items())
    _site.write_pages(links, titles, {"index.html": f"<h1>Slides</h1><ul>{items}</ul>"})
    for name in ("deck.css", "deck.js"):
        shutil.copyfile(_pages.STATIC / name, links.out / name)
