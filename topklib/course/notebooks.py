"""Find, run and tidy notebooks."""

import copy
import re
from pathlib import Path
from typing import Any

import nbformat
import papermill
from nbclient.exceptions import CellTimeoutError, DeadKernelError
from nbconvert import HTMLExporter
from nbconvert.preprocessors import CoalesceStreamsPreprocessor
from nbformat import NotebookNode
from papermill.iorw import load_notebook_node
from papermill.parameterize import parameterize_notebook

from topklib import _files
from topklib._files import PathLike
from topklib._writing import output_folder as staging  # noqa: F401
from topklib.course._parallel import ThisPython

_WIDGET = "application/vnd.jupyter.widget-view+json"
_STRICT = "__import__('os').environ['NBGRADER_EXECUTION'] = 'validate'"
"""Makes the check of an exercise raise, as it does under nbgrader."""


class NotebookError(RuntimeError):
    """A notebook failed. The message names it, the cell and the cause."""

    _name: str
    _notebook: NotebookNode


def _place(path: Path) -> str:
    """A key under which 10_x follows 9_x."""
    return re.sub(r"\d+", lambda number: number[0].zfill(9), path.name)


def shipped(name: str) -> Path:
    """The course's "notebooks" or "docs": in the package, or beside it in a clone."""
    package = Path(__file__).parents[1]
    return package / name if (package / name).is_dir() else package.parent / name


def paths(folder: PathLike | None = None) -> list[Path]:
    """The notebooks in `folder`, or the course: in the package, or beside it in a clone."""
    place = Path(folder).expanduser() if folder else shipped("notebooks")
    if found := sorted(place.glob("*.ipynb"), key=_place):
        return found
    raise FileNotFoundError(f"{place} holds no notebooks")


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


def defaults(notebook: NotebookNode) -> dict[str, str]:
    """The notebook's parameters, each with the text of its default."""
    source = next((cell.source for cell in notebook.cells if tagged(cell, "parameters")), "")
    # papermill skips a line that has a second "=", or an annotation such as `int | None`.
    source = re.sub(r"(?m)^(\w+) *:[^=\n]*=", r"\1 =", source)
    source = re.sub(r"=(.*)", lambda match: "=" + match[1].replace("=", " "), source)
    cell = nbformat.v4.new_code_cell(source, metadata={"tags": ["parameters"]})
    kernel = {"name": "python3", "display_name": "Python", "language": "python"}
    plain = nbformat.v4.new_notebook(cells=[cell], metadata={"kernelspec": kernel})
    return {name: found["default"] for name, found in papermill.inspect_notebook(plain).items()}


def solutions(notebook: NotebookNode) -> list[str]:
    """The code inside each collapsed solution, and after it that of the check above it, if any."""
    found, check = [], ""
    for cell in notebook.cells:
        if cell.cell_type == "code":
            check = cell.source if cell.metadata.get("nbgrader", {}).get("grade") else ""
            continue
        for block in re.findall(r"<details>.*?</details>", cell.source, re.DOTALL):
            if "<summary>Hint" not in block:
                codes = re.findall(r"```python\n(.*?)```", block, re.DOTALL)
                found += codes[:-1] + [code + check for code in codes[-1:]]
    return found


def require_executed(notebook: NotebookNode, name: str) -> None:
    """Refuse a notebook that was not run from top to bottom, since nbval would pass it."""
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    outputs = [output for cell in cells for output in cell.outputs]
    in_order = [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    if not (in_order and outputs) or any(output.output_type == "error" for output in outputs):
        raise ValueError(f"{name} has not been executed from top to bottom: run `topklib refresh`")


class _Watch:
    """Follows a run. papermill alone takes an exit for success, and loses a cell that timed out."""

    def __init__(self, notebook: NotebookNode) -> None:
        self.notebook, self.started = notebook, list[NotebookNode]()

    def hooks(self) -> dict[str, Any]:
        return {
            "on_notebook_start": lambda notebook: setattr(self, "notebook", notebook),
            "on_cell_execute": lambda cell, **_: self.started.append(cell),
            "on_cell_executed": self._require_success,
        }

    def _require_success(self, cell: NotebookNode, execute_reply: dict, **_: Any) -> None:
        reply = execute_reply["content"]
        for each in [*cell.outputs, reply]:
            if "ename" in each:
                raise NotebookError(f"{each['ename']}: {each['evalue']}".removesuffix(": "))
        if any(each["source"] == "ask_exit" for each in reply.get("payload", ())):
            raise NotebookError("it calls exit()")

    def failure(self, name: str, cause: str) -> NotebookError:
        """The error to raise. Its notebook shows the cause in the cell where the run stopped."""
        place = ""
        if self.started:
            cell = self.started[-1]
            cell.execution_count = len(self.started)
            lines = [line for line in cell.source.splitlines() if line and line[0] != "#"] or [""]
            place = f" in cell [{cell.execution_count}], `{lines[0]}`"
            if not any("ename" in output for output in cell.outputs):
                shown = {"ename": "NotebookError", "evalue": cause, "traceback": [cause]}
                cell.outputs.append(nbformat.v4.new_output("error", **shown))
        error = NotebookError(f"{name} failed{place}: {cause}")
        error._name, error._notebook = name, self.notebook
        return error


def _cause(error: Exception, timeout: int) -> str:
    if isinstance(error, NotebookError):
        return str(error)
    if isinstance(error, CellTimeoutError):
        return f"Timeout: it was still running after {timeout} s"
    if isinstance(error, DeadKernelError):
        return "the kernel died, as it does when the memory runs out"
    return f"{type(error).__name__}: {error}".splitlines()[0]


def run(
    notebook: NotebookNode,
    name: str,
    parameters: dict[str, Any],
    timeout: int,
    with_solutions: bool = False,
    folder: PathLike = ".",
    kernel_manager_class: type = ThisPython,
) -> NotebookNode:
    """Run a copy with papermill, with `folder` as its working directory, and return it tidied."""
    codes = [_STRICT, *solutions(notebook)] * with_solutions
    extra = [nbformat.v4.new_code_cell(code) for code in codes]
    notebook, python = (
        load_notebook_node(notebook),
        {"kernel_name": "python3", "language": "python"},
    )
    if parameters:  # execute_notebook would warn of those that it cannot parse
        notebook = parameterize_notebook(notebook, parameters, **python)
    notebook.cells += extra
    watch = _Watch(notebook)
    try:
        done = papermill.execute_notebook(
            notebook,
            None,
            **python,
            progress_bar=False,
            execution_timeout=timeout,
            record_timing=False,
            kernel_manager_class=kernel_manager_class,
            extra_arguments=[str(folder), "--IPKernelApp.log_level=CRITICAL"],
            **watch.hooks(),
        )
    except Exception as error:
        raise watch.failure(name, _cause(error, timeout)) from None
    del done.cells[len(done.cells) - len(extra) :]
    tidy(done)
    return done


def execute(
    notebook: NotebookNode, path: Path, parameters: dict[str, Any], timeout: int, **options: Any
) -> NotebookNode:
    """Run a copy, write it to `path`, and return it."""
    done = run(notebook, path.name, parameters, timeout, **options)
    write(done, path)
    return done


def tidy(notebook: NotebookNode) -> None:
    """Drop timings, progress bars and widget state, which mean nothing without their kernel."""
    for key in ("papermill", "widgets"):
        notebook.metadata.pop(key, None)
    for cell in notebook.cells:
        cell.metadata.pop("papermill", None)
        if cell.metadata.get("tags") == []:
            del cell.metadata["tags"]
        if cell.cell_type == "code":
            cell.outputs = [
                output
                for output in cell.outputs
                if not (output.output_type == "display_data" and _WIDGET in output.data)
            ]
            for output in cell.outputs:
                data = output.get("data", {})
                data.pop(_WIDGET, None)
                if "text/html" in data:  # a panel's id is new in each run, and its rules idle
                    data["text/html"] = re.sub(r" topklib-still-\w+", "", data["text/html"])
    CoalesceStreamsPreprocessor().preprocess(notebook, {})


def take_outputs(notebook: NotebookNode, done: NotebookNode) -> None:
    """Give `notebook` the outputs of `done`, a run of it, and change nothing else."""
    code = ([cell for cell in each.cells if cell.cell_type == "code"] for each in (notebook, done))
    for cell, ran in zip(*code, strict=True):
        cell.outputs, cell.execution_count = ran.outputs, ran.execution_count
    notebook.metadata.setdefault("language_info", done.metadata.language_info)


def html(notebook: NotebookNode, name: str, exporter: type = HTMLExporter, **options: Any) -> str:
    """The notebook as HTML. Each figure is described by the heading above it."""
    notebook, heading = copy.deepcopy(notebook), name
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            heading = [heading, *re.findall(r"^#{1,3} (.+)", cell.source, re.MULTILINE)][-1]
        cell.metadata["alt"] = f"Figure for: {heading}"
    page, _ = exporter(**options).from_notebook_node(notebook, {"metadata": {"name": name}})
    return page


def forget_scratch(notebook: NotebookNode, name: str) -> None:
    """Blank the injected parameter that pointed into the scratch folder, which will be gone."""
    for cell in notebook.cells:
        if tagged(cell, "injected-parameters"):
            cell.source += f'{name} = ""  # running this copy again writes no files\n'
