"""Which files go along with the lessons, and where links then point."""

import filecmp
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from urllib.parse import quote, unquote

from nbformat import NotebookNode

from topklib import _files
from topklib._files import PathLike
from topklib.course import _student, notebooks

CODE = r"(?P<ticks>`+)(?s:.*?)(?<!`)(?P=ticks)"
INLINE = r"\\\$|\$(?:[^$\n]|\n(?!\n))+\$"
_LINKS = re.compile(
    rf"(?m){CODE}|\$\$[^$]+\$\$|{INLINE}|(?P<tag><\w[^<>]*>)"
    r"|(?P<label>^ {0,3}\[[^\]^]+\]: *)(?P<place><.*>|\S+)(?= *$| +\")"
    r"|!?\[(?P<text>(?:[^\[\]]|\[[^\]]*\])*)\]"
    r"\((?P<link><[^>]*>|(?:[^\s()]|\([^()]*\))+)(?P<title> +\"[^\"]*\")?\)"
)
_ATTRIBUTE = re.compile(r"""\b(src|href|poster)=("[^"]*"|'[^']*'|[^\s>]+)""")


def relinked(text: str, target: Callable[[str], str | None]) -> str:
    """Markdown or HTML with `target(path)` for each local path. With None, only the words stay."""

    def moved(link: str) -> str | None:
        link = link.strip("<>\"'")
        path, mark, fragment = link.partition("#")
        if not path or re.match("(?!attachment:|file:)[a-zA-Z][\\w+.-]+:|//", path):
            return link
        new = target(unquote(path.partition("?")[0]))
        return new and quote(new, "/:") + mark + fragment

    def attribute(found: re.Match) -> str:
        return f'{found[1]}="{new}"' if (new := moved(found[2])) else ""

    def replacement(found: re.Match) -> str:
        if found["tag"]:
            return _ATTRIBUTE.sub(attribute, found[0])
        if found["label"]:
            return found["label"] + (moved(found["place"]) or "#")
        if not found["link"]:
            return found[0]
        words, new = relinked(found["text"], target), moved(found["link"])
        mark, title = "!" * found[0].startswith("!"), found["title"] or ""
        return f"{mark}[{words}]({new}{title})" if new else words

    return _LINKS.sub(replacement, text)


def rewrite(cell: NotebookNode, change: Callable[[str], str], html: bool = True) -> None:
    """Change the Markdown in a cell and in its outputs, and their HTML."""
    if cell.cell_type == "markdown" or (html and cell.cell_type == "raw"):
        cell.source = change(cell.source)
    for data in (output.get("data", {}) for output in cell.get("outputs", ())):
        for kind in data.keys() & {"text/markdown", "text/html" if html else None}:
            data[kind] = change(data[kind])


class Files:
    """The files of one export. A linked file goes along if it is in the lessons' folder."""

    def __init__(self, lessons: list[Path], out: Path, manual: bool) -> None:
        self.folder, self.out = lessons[0].parent.resolve(), out.expanduser().resolve()
        if self.out == self.folder:
            raise ValueError(f"{out} holds the notebooks themselves: choose another --out")
        self.lessons = [path.name for path in lessons]
        self.docs, self.manual = notebooks.shipped("docs").resolve(), manual
        self.theirs: dict[str, Path] = {}
        self.ours: dict[str, Path] = {}
        """The manual, and what it shows. A file of theirs with the same name takes its place."""
        self.missing: dict[str, None] = {}

    def _entries(self, folder: Path) -> list[Path]:
        entries = (each for each in sorted(folder.iterdir()) if each.resolve() != self.out)
        return [each for each in entries if not each.name.startswith((".", "__pycache__"))]

    def include(self, path: PathLike, name: str = "") -> None:
        """Take a file or a folder along. One from outside keeps only its last name."""
        file = Path(os.path.normpath(self.folder / Path(path).expanduser()))
        inside = file.is_relative_to(self.folder)
        name = name or (file.relative_to(self.folder).as_posix() if inside else file.name)
        if file.is_dir():
            for entry in self._entries(file):
                if not entry.is_symlink():  # it could lead anywhere
                    self.include(entry, Path(name, entry.name).as_posix())
        elif not file.is_file():
            raise FileNotFoundError(f"--include {path}: there is no {file}")
        elif inside and name in self.lessons:
            return
        elif name in self.lessons or self.theirs.setdefault(name, file) != file:
            raise ValueError(f"two files would be exported as {name}")

    def _name(self, link: str, source: Path, is_ours: bool) -> str | None:
        """The name in the export of the file that a link in `source` leads to."""
        file = Path(os.path.normpath(source.parent / link))
        if file.name in self.lessons and (file.parent == self.folder or is_ours):
            return file.name
        if file.is_file() and all(f.is_relative_to(self.folder) for f in (file, file.resolve())):
            self.include(file)
        if named := [name for name, each in self.theirs.items() if each == file]:
            return named[0]
        page = self.docs / file.name
        cited = file.parent.name == "docs" and page.is_file()
        if cited and (not file.exists() or filecmp.cmp(file, page)):
            file, is_ours = page, True
        if not is_ours:
            self.missing[f"{source.name} needs {link}, which is not exported."] = None
        elif self.manual and file.is_file() and file.suffix != ".ipynb":
            name = f"docs/{file.name}" + ".txt" * (file.suffix == ".v")  # which a browser shows
            self.ours.setdefault(name, file)
            return name
        return None

    def _target(self, source: Path, name: str, attached: Iterable[str], link: str) -> str | None:
        if link in (f"attachment:{each}" for each in attached):
            return link
        new = self._name(link, source, is_ours=name in self.ours and name not in self.theirs)
        return new and Path(os.path.relpath(new, Path(name).parent)).as_posix()

    def follow(self, notebook: NotebookNode, name: str) -> NotebookNode:
        """Point a notebook's links to their places in the export."""
        source = self.theirs.get(name, self.folder / name)
        for cell in notebook.cells:
            target = partial(self._target, source, name, cell.get("attachments", ()))
            rewrite(cell, partial(relinked, target=target))
            code = cell.source * (cell.cell_type == "code")
            for path in re.findall(r"""["']((?:\.\.|~)/[^"'\n]+)["']""", code):
                self.missing[f"{name} names {path}, which students will not have."] = None
        return notebook

    def copy(self, folder: Path, solutions: bool) -> None:
        """Write the files, and those that they link to. Their notebooks and text are filtered."""
        done: dict[str, Path] = {}
        while waiting := sorted((self.ours | self.theirs).items() - done.items()):
            name, file = min(waiting, key=lambda each: each[0] not in self.theirs)
            done[name], place = file, folder / name
            place.parent.mkdir(parents=True, exist_ok=True)
            if file.suffix.lower() == ".ipynb":
                notebooks.write(self.follow(handout(file, solutions), name), place)
            elif file.suffix in (".md", ".py"):
                with _files.naming(name):
                    text = file.read_text(encoding="utf-8-sig")
                    if name in self.theirs:
                        text = _student.cleared(text, file.suffix == ".py", solutions)
                if file.suffix == ".md":
                    text = relinked(text, partial(self._target, file, name, ()))
                _files.write_text(place, text)
            else:
                shutil.copyfile(file, place)

    def _left_out(self, folder: Path) -> Iterator[str]:
        taken = [*self.theirs.values(), *(self.folder / n for n in [*self.lessons, "index.md"])]
        for entry in self._entries(folder):
            if not any(file.is_relative_to(entry) for file in taken):
                yield entry.relative_to(self.folder).as_posix() + "/" * entry.is_dir()
            elif entry.is_dir():
                yield from self._left_out(entry)

    def report(self) -> None:
        """Say what went along, and what did not."""
        copied, rest = ", ".join(self.theirs), ", ".join(self._left_out(self.folder))
        advice = f"Left out: {rest}. If a lesson needs one, pass --include NAME."
        for line in filter(None, [copied and f"Copied: {copied}.", *self.missing, rest and advice]):
            print(line, file=sys.stderr)


def handout(path: Path, solutions: bool) -> NotebookNode:
    """The notebook as a student gets it: filtered, and not looking as if it had been run."""
    notebook = notebooks.read(path)
    for place, cell in enumerate(notebook.cells, 1):
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = [], None
            if notebooks.tagged(cell, "remove-cell") or notebooks.tagged(cell, "remove-input"):
                print(f"{path.name}: students lack the code of cell {place}.", file=sys.stderr)
    with _files.naming(path.name):
        return _student.without_solutions(notebook, solutions)
