"""Everything that is made from the notebooks: a copy, a student's copy, slides and the book."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

from nbformat import NotebookNode, v4

from topklib import _files, _writing
from topklib._files import PathLike
from topklib.course import _book, _pages, _slides, _staging, _student
from topklib.course import notebooks as _notebooks

__all__ = ["copy_notebooks", "export"]

_EXPORTED = ".exported.txt"
"""The files of the last export. Those of other commands in its folder must stay."""
_TOOLS = ("myst_nb", "sphinx_book_theme", "sphinx-mathjax-offline", "sphinx_revealjs")


def copy_notebooks(folder: PathLike) -> bool:
    """Copy the course into `folder` unless that has notebooks already. Returns whether it did."""
    target = Path(folder).expanduser()
    if any(target.glob("*.ipynb")):
        return False
    files = _staging.Files(_notebooks.paths(), target, manual=True)
    files.include("index.md")
    with _writing.scratch(target) as scratch:  # half a course would pass for the user's own
        for path in _notebooks.paths():
            _notebooks.write(files.follow(_notebooks.read(path), path.name), scratch / path.name)
        files.copy(scratch, solutions=True)
        for name in [*files.ours, *files.theirs, *files.lessons]:
            if not (place := target / name).exists():
                place.parent.mkdir(exist_ok=True)
                (scratch / name).rename(place)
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


def _names(folder: Path) -> set[str]:
    return {file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file()}


@contextmanager
def _replacing(out: Path, names: list[str], overwrite: bool, inputs: list[Path]) -> Iterator[Path]:
    """A scratch folder whose files take the place of the whole last export."""
    listing = out / _EXPORTED
    old = set(listing.read_text(encoding="utf-8").splitlines()) if listing.is_file() else set()
    old &= _names(out)
    with _writing.output_folder(out, [*names, *sorted(old)], overwrite, inputs) as scratch:
        yield scratch
        new = _names(scratch)
        _files.write_text(scratch / _EXPORTED, "\n".join(sorted(new)))
    for name in old - new:
        (out / name).unlink()
        with suppress(OSError):  # it stops at the first folder that holds something
            os.removedirs((out / name).parent)
    if others := ", ".join(sorted(name for name in _names(out) - new if name[0] != ".")):
        print(f"{out} also holds what is not of this export: {others[:500]}", file=sys.stderr)


def export(
    out: PathLike = "site",
    notebooks: PathLike | None = None,
    *,
    student: bool = False,
    slides: bool = False,
    sliders: bool = True,
    solutions: bool = False,
    include: Sequence[PathLike] = (),
    manual: bool = True,
    reveal: PathLike | None = None,
    overwrite: bool = False,
) -> None:
    """Write the course as a book that needs no network or server. Its first page is index.html.

    Args:
        notebooks: their folder. By default ./notebooks if that has any, and else the course.
        student: write notebooks without solutions or outputs, in place of the book.
        slides: write a deck for each notebook, in place of the book.
        sliders: run each notebook up to its last panel, to prepare what the sliders show. The
            other outputs are those that are stored.
        solutions: show the solutions in the book or the decks. Hidden tests are never shown.
        include: files and folders to take along, named from the notebooks' folder.
        manual: take along topklib's manual, and in the book its reference.
        reveal: a folder with another copy of reveal.js for the decks.
        overwrite: also replace files in `out` that topklib did not write, or that were changed.
    """
    is_book, has_pages = not (student or slides), slides or not student
    if reveal and not slides:
        raise ValueError("--reveal is for --slides")
    if student and solutions:
        raise ValueError("--solutions is for the book and the slides, not for --student")
    if has_pages and not all(map(find_spec, _TOOLS)):
        raise ImportError('the book and the slides need the book extra: pip install ".[book]"')
    if notebooks is None and any(Path("notebooks").glob("*.ipynb")):
        notebooks = "notebooks"
    paths, target = _notebooks.paths(notebooks), Path(out).expanduser()
    print(f"Exporting the notebooks in {notebooks or 'the topklib package'}.", file=sys.stderr)
    handouts = {path.name: _staging.handout(path, solutions) for path in paths}
    sources = {path: _notebooks.read(path) for path in paths if has_pages}
    for path, notebook in sources.items():
        _require_outputs(notebook, path)
    files = _staging.Files(paths, target, manual and (student or is_book))
    landing = ["index.md"] if is_book and (files.folder / "index.md").is_file() else []
    for each in [*landing, *([include] if isinstance(include, str | Path) else include)]:
        files.include(each)
    if is_book and manual:
        files.ours = {f"docs/{page.name}": page for page in files.docs.glob("*.md")}
    suffix = ".slides.html" if slides else ".html"
    expected = [*handouts, *files.theirs] if student or is_book else [*files.theirs]
    expected += ["index.html", *(path.stem + suffix for path in paths)] if has_pages else []

    with _replacing(target, expected, overwrite, [*paths, *files.theirs.values()]) as scratch:
        for name, notebook in handouts.items():
            if student or is_book:
                _notebooks.write(files.follow(notebook, name), scratch / name)
        if sliders:
            _pages.add_frames(sources)
        lessons = {
            Path(path.name): files.follow(_student.without_solutions(each, solutions), path.name)
            for path, each in sources.items()
        }
        files.copy(scratch, solutions)
        files.report()
        for name in sorted(files.ours | files.theirs):
            if is_book and name.endswith(".md"):
                cell = v4.new_markdown_cell((scratch / name).read_text(encoding="utf-8"))
                lessons[Path(name)] = v4.new_notebook(cells=[cell])
        _pages.prepare(lessons, suffix, scratch)
        if slides:
            _slides.write(lessons, scratch, reveal)
        elif is_book:
            _book.write(lessons, scratch, manual)
        if has_pages:
            _pages.copy_static(scratch)
    start = f" Open {Path(out, 'index.html')}." if has_pages else ""
    print(f"Wrote {len(paths)} lessons to {out}.{start}", file=sys.stderr)
