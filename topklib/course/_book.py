"""The book: Sphinx builds it from a staged copy of what may be published."""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from nbformat import NotebookNode, v4

from topklib import _files
from topklib.course import _pages, _staging, notebooks

_DISPLAYED = r"\$\$.+?\$\$|\\begin\{(?P<name>[\w*]+)\}.*?\\end\{(?P=name)\}|\\(?:eq)?ref\{.*?\}"
_FORMULAS = re.compile(rf"(?s){_staging.CODE}|(?P<tex>{_DISPLAYED})|{_staging.INLINE}")
_BODY = r"((?s:.*?))(?=\n\n(?!\$\$|\\begin|[a-z]|- |\d\. )|\Z)"
_THEOREM = re.compile(rf"{_pages.STATEMENT}([^*\n]*?)[.:]?\*\*[.:]?{_BODY}")
_MANUAL = """course claims for-the-authors proofs proofs-bounded machine-checked losses selectors
experiment results benchmarks report sets images sweeps files development"""
_REFERENCE = """metrics training selectors losses theory sets multilabel data data.images
derivations claims experiments ui course reports"""


def _formula(found: re.Match) -> str:
    """Hand a displayed formula to MathJax untouched, as Jupyter does."""
    if not (tex := found["tex"]):
        return found[0]
    tex = tex.replace("\n>", "\n") if tex.count("\n") == tex.count("\n>") else tex  # in a quote
    tex = rf"\[{tex[2:-2]}\]" if tex.startswith("$$") else tex
    escaped = re.sub(r"[^A-Za-z0-9 ]", lambda sign: f"&#{ord(sign[0])};", tex)
    return f'<span class="math">{escaped}</span>'


def _myst(text: str) -> str:
    boxed = _THEOREM.sub(r"::::{admonition} \1\2\n:class: theorem\n\n\3\n::::", text)
    return _FORMULAS.sub(_formula, boxed)


def _write_page(notebook: NotebookNode, path: Path, below_title: str) -> None:
    """With a title, and its set-up code folded."""
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    imports = [cell for cell in code if re.search(r"(?m)^(from \S+ )?import ", cell.source)][:1]
    for cell in code:
        cell.source = cell.source or "..."  # the tag `remove-input` hides it; myst-nb needs one
        if notebooks.tagged(cell, "parameters") or cell in imports:
            what = "set-up code" if cell in imports else "parameters"
            cell.metadata.setdefault("tags", []).append("hide-input")
            cell.metadata.mystnb = {"code_prompt_show": f"Show the {what}"}
    first = next((cell for cell in notebook.cells if cell.cell_type == "markdown"), None)
    if not (first and first.source.lstrip().startswith("# ")):
        notebook.cells.insert(0, first := v4.new_markdown_cell(f"# {path.stem}"))
    title, _, rest = first.source.lstrip().partition("\n")
    first.source = f"{title}\n\n{below_title}\n\n{rest}"
    for cell in notebook.cells:
        _staging.rewrite(cell, _myst, html=False)
    notebook.metadata = {"language_info": {"name": "python", "pygments_lexer": "ipython3"}}
    notebooks.write(notebook, path.with_suffix(".ipynb"))


def _contents(caption: str, names: list[str], option: str = ":hidden:") -> str:
    lines = ["```{toctree}", f":caption: {caption}", option, *names, "```"]
    return "\n".join(lines) + "\n" if names else ""


def write(pages: dict[Path, NotebookNode], out: Path, reference: bool) -> None:
    """Add the pages to `out`, which holds the files that go along."""
    names = {path: path.with_suffix("").as_posix() for path in pages}
    for path, name in names.items():
        if [*names.values(), "search"].count(name) > 1:
            raise ValueError(f"rename {path}: the book has another page called {name}.html")
    api = ["docs/api", *(f"api/topklib.{name}" for name in _REFERENCE.split())] * reference
    lessons = [name for path, name in names.items() if path.suffix == ".ipynb" and name != "index"]
    others = sorted(set(names.values()) - {"index", *lessons, *api})
    first = [f"docs/{name}" for name in _MANUAL.split() if f"docs/{name}" in others]
    contents = _contents("Lessons", lessons, ":maxdepth: 1")
    contents += _contents("Manual", list(dict.fromkeys(first + others)))
    landing = next((path for path in pages if names[path] == "index"), Path("index.md"))
    index = pages.setdefault(landing, v4.new_notebook(cells=[v4.new_markdown_cell("# The course")]))
    index.cells.append(v4.new_markdown_cell(contents + _contents("Reference", api)))
    with tempfile.TemporaryDirectory() as temporary:
        stage, built = Path(temporary, "source"), Path(temporary, "html")
        shutil.copytree(out, stage, ignore=shutil.ignore_patterns("*.ipynb", "*.md", "*.rst"))
        for path, notebook in pages.items():
            download = f"[Download this notebook](<{path.name}>)" * (path.suffix == ".ipynb")
            _write_page(notebook, stage / path, download)
        for name in api[1:]:
            module = name.removeprefix("api/")
            text = f"{module}\n{'=' * len(module)}\n\n.. automodule:: {module}\n"
            _files.write_text(stage / f"{name}.rst", text)
        command = [sys.executable, "-m", "sphinx", "-q", "--no-color", "-c", _pages.STATIC / "book"]
        title = re.findall("(?m)^# (.*)", "\n".join(cell.source for cell in index.cells))[0]
        command += ["-D", f"html_title={title}", stage, built]
        done = subprocess.run(command, capture_output=True, text=True)  # type: ignore[arg-type]
        print(done.stderr.replace(f"{stage}/", ""), end="", file=sys.stderr)
        if done.returncode:
            raise RuntimeError("Sphinx could not build the book")
        unused = shutil.ignore_patterns(".*", "*.map", "locales")
        shutil.copytree(built, out, ignore=unused, dirs_exist_ok=True)
