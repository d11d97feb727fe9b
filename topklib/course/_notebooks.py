"""Find, run and tidy notebooks."""

import copy
import re
from pathlib import Path
from typing import Any

import nbformat
import papermill
from nbconvert import HTMLExporter
from nbconvert.preprocessors import CoalesceStreamsPreprocessor
from nbformat import NotebookNode

from topklib import _files
from topklib._files import PathLike
from topklib._writing import staging as staging

_WIDGET = "application/vnd.jupyter.widget-view+json"


class NotebookError(RuntimeError):
    """A notebook failed. The message names it, the cell and the cause."""

    _path: Path


def paths(folder: PathLike | None = None) -> list[Path]:
    """The notebooks in `folder`, or the course: in the package, or beside it in a clone."""
    package = Path(__file__).parents[1]
    folders = [Path(folder)] if folder else [package / "notebooks", package.parent / "notebooks"]
    for each in folders:
        if found := sorted(each.glob("*.ipynb")):
            return found
    raise FileNotFoundError(f"{folders[0]} holds no notebooks")


def read(path: Path) -> NotebookNode:
    """The notebook at `path`."""
    with _files.naming(path):
        return nbformat.read(path, as_version=4)


def write(notebook: NotebookNode, path: Path) -> None:
    """Write the notebook atomically."""
    _files.write_text(path, nbformat.writes(notebook) + "\n")


def tagged(cell: NotebookNode, tag: str) -> bool:
    """Whether the cell carries the tag."""
    return tag in cell.metadata.get("tags", ())


def parameter_names(notebook: NotebookNode) -> list[str]:
    """The names that the parameters cell assigns."""
    sources = [cell.source for cell in notebook.cells if tagged(cell, "parameters")]
    return re.findall(r"^(\w+) *=", "\n".join(sources), re.MULTILINE)


def solutions(notebook: NotebookNode) -> list[str]:
    """The code inside the collapsed solutions."""
    text = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    blocks = re.findall(r"<details>.*?</details>", text, re.DOTALL)
    return [
        code for block in blocks for code in re.findall(r"```python\n(.*?)```", block, re.DOTALL)
    ]


def require_executed(notebook: NotebookNode, name: str) -> None:
    """Refuse a notebook that was not run from top to bottom, since nbval would pass it."""
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    outputs = [output for cell in cells for output in cell.outputs]
    in_order = [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    if not (in_order and outputs) or any(output.output_type == "error" for output in outputs):
        raise ValueError(f"{name} has not been executed from top to bottom: run `topklib refresh`")


def execute(
    notebook: NotebookNode,
    path: Path,
    parameters: dict[str, Any],
    timeout: int,
    with_solutions: bool = False,
    **options: Any,
) -> NotebookNode:
    """Run a copy with papermill, which keeps it at `path` as it goes, and return it tidied."""
    notebook = copy.deepcopy(notebook)
    if with_solutions:
        notebook.cells += [
            nbformat.v4.new_code_cell(code, metadata={"tags": ["solution"]})
            for code in solutions(notebook)
        ]
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        done = papermill.execute_notebook(
            notebook,
            str(path).replace("{", "{{").replace("}", "}}"),  # papermill formats its paths
            parameters,
            kernel_name="python3",
            progress_bar=False,
            request_save_on_cell_execute=False,
            execution_timeout=timeout,
            extra_arguments=["--IPKernelApp.log_level=CRITICAL"],
            **options,
        )
    except Exception as error:
        failure = NotebookError(f"{path.name} failed{_failed_cell(path)}: {_cause(error)}")
        failure._path = path
        raise failure from None
    done.cells = [cell for cell in done.cells if not tagged(cell, "solution")]
    _tidy(done)
    write(done, path)
    return done


def _cause(error: Exception) -> str:
    if isinstance(error, papermill.PapermillExecutionError):
        return f"{error.ename}: {error.evalue}"
    return f"{type(error).__name__}: {str(error).splitlines()[0] if str(error) else ''}"


def _failed_cell(path: Path) -> str:
    cells = [cell for cell in read(path).cells if cell.cell_type == "code"] if path.exists() else []
    started = [cell for cell in cells if cell.metadata.get("papermill", {}).get("start_time")]
    if not started:
        return ""
    lines = [line for line in started[-1].source.splitlines() if not line.startswith("#")] or [""]
    return f" in cell [{len(started)}], `{lines[0]}`"


def _tidy(notebook: NotebookNode) -> None:
    """Drop timings, progress bars and widget state, which mean nothing without their kernel."""
    for key in ("papermill", "widgets"):
        notebook.metadata.pop(key, None)
    for cell in notebook.cells:
        tags = cell.metadata.get("tags")
        cell.metadata = nbformat.from_dict({"tags": tags} if tags else {})
        if cell.cell_type == "code":
            cell.outputs = [
                output
                for output in cell.outputs
                if not (output.output_type == "display_data" and _WIDGET in output.data)
            ]
            for output in cell.outputs:
                output.get("data", {}).pop(_WIDGET, None)
    CoalesceStreamsPreprocessor().preprocess(notebook, {})


def html(notebook: NotebookNode, name: str, **options: Any) -> str:
    """The notebook as HTML. Each figure is described by the heading above it."""
    notebook, heading = copy.deepcopy(notebook), name
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            heading = [heading, *re.findall(r"^#{1,3} (.+)", cell.source, re.MULTILINE)][-1]
        cell.metadata["alt"] = f"Figure for: {heading}"
    page, _ = HTMLExporter(**options).from_notebook_node(notebook, {"metadata": {"name": name}})
    return page


def forget_scratch(notebook: NotebookNode, name: str) -> None:
    """Blank the injected parameter that pointed into the scratch folder, which will be gone."""
    for cell in notebook.cells:
        if tagged(cell, "injected-parameters"):
            cell.source += f'{name} = ""  # running this copy again writes no files\n'
