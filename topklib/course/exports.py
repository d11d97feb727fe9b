"""Everything that is made from the notebooks: a copy, a student's copy, slides and the site."""

import sys
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from topklib import _files, _writing
from topklib._files import PathLike
from topklib.course import _site, _slides, _student
from topklib.course import notebooks as _notebooks
from topklib.course._pages import Links

__all__ = ["copy_notebooks", "export"]


def _write_notebooks(notebooks: dict[Path, NotebookNode], folder: Path) -> None:
    """The notebooks, with the manual beside them if they cite it."""
    cited = False
    for path, notebook in notebooks.items():
        text = nbformat.writes(notebook).replace("](../docs/", "](docs/")
        _files.write_text(folder / path.name, text + "\n")
        cited |= "](docs/" in text
    for page in _notebooks.shipped("docs").glob("*.md"):
        if cited and not (folder / "docs" / page.name).exists():
            _files.write_text(folder / "docs" / page.name, page.read_text(encoding="utf-8"))


def copy_notebooks(folder: PathLike) -> bool:
    """Copy the course into `folder` unless that has notebooks already. Returns whether it did."""
    target = Path(folder).expanduser()
    if any(target.glob("*.ipynb")):
        return False
    with _writing.scratch(target) as scratch:  # half a course would pass for the user's own
        _write_notebooks({path: _notebooks.read(path) for path in _notebooks.paths()}, scratch)
        for file in [*scratch.glob("docs/*.md"), *scratch.glob("*.ipynb")]:
            if not (place := target / file.relative_to(scratch)).exists():
                place.parent.mkdir(exist_ok=True)
                file.rename(place)
    return True


def _require_outputs(notebook: NotebookNode, path: Path) -> None:
    """Pages show the stored outputs, so say if some are missing or are errors."""
    cells = [cell for cell in notebook.cells if cell.cell_type == "code" and cell.source.strip()]
    unrun = sum(cell.execution_count is None and not cell.outputs for cell in cells)
    advice = f"`topklib refresh {path.parent} --only {path.stem}` runs it and stores its outputs"
    if cells and unrun == len(cells):
        raise ValueError(f"{path.name} has not been executed: {advice}")
    if unrun:
        print(f"{path.name}: {unrun} of its cells have not been run; {advice}.", file=sys.stderr)
    if any(output.output_type == "error" for cell in cells for output in cell.outputs):
        print(f"{path.name} holds an error, which the export shows.", file=sys.stderr)


def export(
    out: PathLike = "site",
    notebooks: PathLike | None = None,
    *,
    student: bool = False,
    slides: bool = False,
    sliders: bool = True,
    reveal: PathLike | None = None,
    overwrite: bool = False,
) -> None:
    """Write the course as a site that needs no network or server. Its first page is index.html.

    Args:
        notebooks: their folder. By default ./notebooks if that has any, and else the course.
        student: write notebooks without solutions or outputs, in place of the site.
        slides: write a deck for each notebook, in place of the site.
        sliders: run each notebook up to its last panel, to prepare what the sliders show. The
            other outputs are those that are stored.
        reveal: a folder with reveal.js, which is copied beside the decks.
        overwrite: also replace files in `out` that topklib did not write, or that were changed.
    """
    if reveal and not slides:
        raise ValueError("--reveal is for --slides")
    if notebooks is None and any(Path("notebooks").glob("*.ipynb")):
        notebooks = "notebooks"
    sources = {path: _notebooks.read(path) for path in _notebooks.paths(notebooks)}
    print(f"Exporting the notebooks in {notebooks or 'the topklib package'}.", file=sys.stderr)
    has_pages = slides or not student
    suffix = ".slides.html" if slides else ".html"
    expected = [path.name for path in sources] if student else []
    if has_pages:
        expected += ["index.html", *(path.stem + suffix for path in sources)]
        for path, notebook in sources.items():
            _require_outputs(notebook, path)
    with _writing.output_folder(out, expected, overwrite, sources) as scratch:
        if student:
            sources = {path: _student.without_solutions(each) for path, each in sources.items()}
            for path, notebook in sources.items():
                _student.copy_what_it_needs(notebook, path.parent, scratch)
            _write_notebooks({p: _student.unrun(each) for p, each in sources.items()}, scratch)
        if slides:
            _slides.write(sources, Links(scratch, sources, suffix), reveal)
        elif has_pages:
            _site.write(sources, Links(scratch, sources, suffix), sliders)
    start = f" Open {Path(out, 'index.html')}." if has_pages else ""
    print(f"Wrote {len(sources)} lessons to {out}.{start}", file=sys.stderr)
