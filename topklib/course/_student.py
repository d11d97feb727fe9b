"""Take the solutions out of a notebook, by our conventions and by nbgrader's."""

import copy
import re
import shutil
from pathlib import Path
from urllib.parse import unquote

from nbformat import NotebookNode

from topklib.course import notebooks

_REGION = r"(?ms)^([ \t]*)#* ?BEGIN {0}\b.*?^[ \t]*#* ?END {0}\b[^\n]*$"
_COLLAPSED = re.compile(
    r"<details[^>]*>\s*<summary>(?:<\w+>|[\s*])*Solution.*?</details>", re.S | re.I
)
_STUBS = {"code": "# YOUR CODE HERE", "markdown": "YOUR ANSWER HERE", "raw": "YOUR ANSWER HERE"}


def _cleared(cell: NotebookNode) -> str:
    stub = _STUBS[cell.cell_type]
    filler = "\n\\1..." * (cell.cell_type == "code")  # so that a function's body is not empty
    source = re.sub(_REGION.format("SOLUTION"), rf"\1{stub}{filler}", cell.source)
    is_answer = cell.metadata.get("nbgrader", {}).get("solution") or notebooks.tagged(
        cell, "answer"
    )
    if is_answer and stub not in source:
        return stub
    source = re.sub(_REGION.format("HIDDEN TESTS"), "", source)
    if unclosed := re.search(r"(?m)^[ \t]*#* ?(BEGIN|END) (SOLUTION|HIDDEN TESTS)\b", source):
        raise ValueError(f"a cell has {unclosed[0].strip()!r} without its other half")
    return _COLLAPSED.sub("", source) if cell.cell_type == "markdown" else source


def without_solutions(notebook: NotebookNode) -> NotebookNode:
    """A copy. From the first code cell that changes, no output is kept, as it could tell."""
    result, spoilt = copy.deepcopy(notebook), False
    cells, result.cells = result.cells, []
    for cell in cells:
        source = "" if notebooks.tagged(cell, "solution") else _cleared(cell)
        changed = source != cell.source
        if cell.cell_type == "code" and (spoilt := spoilt or changed):
            cell.outputs, cell.execution_count = [], None
        if changed:
            cell.source = source.strip("\n")
            for name in [n for n in cell.get("attachments", {}) if n not in unquote(source)]:
                del cell.attachments[name]
        if source.strip() or not changed:
            result.cells.append(cell)
    result.metadata.pop("widgets", None)
    return result


def unrun(notebook: NotebookNode) -> NotebookNode:
    """A copy with no outputs, so that it does not look as if it had been run."""
    result = copy.deepcopy(notebook)
    for cell in result.cells:
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = [], None
    return result


def copy_what_it_needs(notebook: NotebookNode, folder: Path, target: Path) -> None:
    """Copy the files in `folder` that the notebook links to, names in quotes, or imports."""
    text = "\n".join(cell.source for cell in notebook.cells)
    names = re.findall(r"""(?:\]\(|["'])([^"'()\n#]{1,150}\.\w{1,8})[)"'# ]""", text)
    names += [f"{name}.py" for name in re.findall(r"(?m)^\s*(?:from|import) (\w+)", text)]
    for name in map(Path, map(unquote, names)):
        inside = not name.is_absolute() and ".." not in name.parts and name.suffix != ".ipynb"
        if inside and (folder / name).is_file():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(folder / name, target / name)
