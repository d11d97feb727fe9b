"""Find, run and tidy notebooks."""

import copy
import re
import sys
from pathlib import Path
from typing import Any

import joblib
import nbformat
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from nbconvert import HTMLExporter
from nbconvert.preprocessors import CoalesceStreamsPreprocessor
from nbformat import NotebookNode
from papermill.clientwrap import PapermillNotebookClient
from papermill.engines import NotebookExecutionManager
from papermill.iorw import load_notebook_node
from papermill.parameterize import parameterize_notebook
from papermill.translators import PythonTranslator, papermill_translators

from topklib import _files
from topklib._files import PathLike

JOBS = min(joblib.cpu_count(), 4)
"""Notebooks at once, by default. Each kernel holds its own copy of torch and of the data."""

_WIDGET = "application/vnd.jupyter.widget-view+json"
_STRICT = "__import__('os').environ['NBGRADER_EXECUTION'] = 'validate'"
"""Makes the check of an exercise raise, as it does under nbgrader."""


class NotebookError(RuntimeError):
    """A notebook failed. The message names it, the cell and the cause."""

    name: str
    notebook: NotebookNode
    """As far as it ran."""


def _place(path: Path) -> str:
    """A key under which 10_x follows 9_x."""
    return re.sub(r"\d+", lambda number: number[0].zfill(9), path.name)


def shipped(name: str) -> Path:
    """The course's "notebooks" or "docs": in the package, or beside it in a clone."""
    package = Path(__file__).parents[1]
    return package / name if (package / name).is_dir() else package.parent / name


def paths(folder: PathLike | None = None) -> list[Path]:
    """The notebooks in `folder`, or those of the course."""
    place = Path(folder).expanduser() if folder else shipped("notebooks")
    if found := sorted(place.glob("*.ipynb"), key=_place):
        return found
    raise FileNotFoundError(f"{place} holds no notebooks")


def read(path: Path) -> NotebookNode:
    """The notebook at `path`."""
    with _files.naming(path):
        try:
            notebook = nbformat.read(path, as_version=4)
        except (AttributeError, KeyError, nbformat.ValidationError) as error:
            raise ValueError(f"it is not a notebook ({error})") from None
        if not all("cell_type" in cell and "source" in cell for cell in notebook.cells):
            raise ValueError("it has a cell with no type or no source")
    return notebook


def write(notebook: NotebookNode, path: Path) -> None:
    """Write the notebook atomically."""
    _files.write_text(path, nbformat.writes(notebook) + "\n")


def tagged(cell: NotebookNode, tag: str) -> bool:
    """Whether the cell carries the tag."""
    return tag in cell.metadata.get("tags", ())


def parameter_cell(notebook: NotebookNode) -> str:
    """The code that declares the notebook's parameters."""
    return next((cell.source for cell in notebook.cells if tagged(cell, "parameters")), "")


def defaults(notebook: NotebookNode) -> dict[str, str]:
    """The notebook's parameters, each with the first word of its default."""
    name, annotation, default = r"(\w+)", r"(?::[^=\n]*)?", r"([^#\s]*)"
    return dict(re.findall(rf"(?m)^{name} *{annotation}= *{default}", parameter_cell(notebook)))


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


class _Literals(PythonTranslator):
    """papermill's own translator turns these values into text."""

    @classmethod
    def translate(cls, value: Any) -> str:
        if type(value) in (tuple, set):
            return f"{type(value).__name__}({cls.translate_list(value)})"
        return repr(value) if isinstance(value, bytes | complex) else super().translate(value)


papermill_translators.register("topklib", _Literals)


class _ThisPython(AsyncKernelManager):
    """A kernel of the Python that runs topklib, whichever kernels are registered."""

    @property
    def kernel_spec(self) -> KernelSpec:
        launcher = str(Path(__file__).with_name("_launcher.py"))
        argv = [sys.executable, launcher, "-f", "{connection_file}"]
        return KernelSpec(argv=argv, language="python")


class _Client(PapermillNotebookClient):
    """papermill alone takes an exit for success, and misses an exception inside a widget.

    An error that a cell only shows is no failure, unless the run is `strict`.
    """

    def __init__(self, notebook: NotebookNode, strict: bool, **options: Any) -> None:
        manager = NotebookExecutionManager(notebook, progress_bar=False)
        manager.notebook_start()
        super().__init__(manager, kernel_manager_class=_ThisPython, record_timing=False, **options)
        self.strict = strict
        self.started: list[NotebookNode] = []
        self.errors: list[dict] = []

    def on_cell_execute(self, cell: NotebookNode, cell_index: int) -> None:
        self.started.append(cell)
        self.errors.clear()

    def process_message(self, message: dict, cell: NotebookNode, cell_index: int) -> Any:
        is_in_widget = self.output_hook_stack[message["parent_header"].get("msg_id")]
        if message["msg_type"] == "error" and (is_in_widget or self.strict):
            self.errors.append(message["content"])
        return super().process_message(message, cell, cell_index)

    def on_cell_executed(self, cell: NotebookNode, cell_index: int, execute_reply: dict) -> None:
        reply = execute_reply["content"]
        if reply["status"] == "error":
            self.errors.append(reply)
        if self.errors and not tagged(cell, "raises-exception"):
            raise NotebookError("{ename}: {evalue}".format(**self.errors[0]).removesuffix(": "))
        if any(each["source"] == "ask_exit" for each in reply.get("payload", ())):
            raise NotebookError("it calls exit()")

    def failure(self, name: str, cause: object) -> NotebookError:
        """The error to raise. Its notebook shows the cause in the cell where the run stopped."""
        place = ""
        if self.started:
            cell = self.started[-1]
            cell.execution_count = len(self.started)
            code = (line for line in cell.source.splitlines() if line and line[0] != "#")
            place = f" in cell [{cell.execution_count}], `{next(code, '')}`"
            if not any("ename" in output for output in cell.outputs):
                shown = {"ename": "NotebookError", "evalue": str(cause), "traceback": [str(cause)]}
                cell.outputs.append(nbformat.v4.new_output("error", **shown))
        error = NotebookError(f"{name} failed{place}: {cause}")
        error.name, error.notebook = name, self.nb
        return error


def run(
    notebook: NotebookNode,
    path: PathLike,
    parameters: dict[str, Any],
    timeout: int,
    folder: PathLike = ".",
    with_solutions: bool = False,
) -> NotebookNode:
    """Run a copy of the notebook from `path` in the working directory `folder`, and return it."""
    path, notebook = Path(path), copy.copy(notebook)
    extra = [_STRICT, *solutions(notebook)] if with_solutions else []
    notebook.cells = notebook.cells + [nbformat.v4.new_code_cell(code) for code in extra]
    notebook = load_notebook_node(notebook)
    if parameters:
        notebook = parameterize_notebook(notebook, parameters, kernel_name="topklib", language="py")
    client = _Client(
        notebook,
        strict=path.resolve().parent == shipped("notebooks").resolve(),
        timeout=timeout,
        extra_arguments=[str(folder), "--IPKernelApp.log_level=CRITICAL"],
    )
    try:
        done = client.execute()
    except TimeoutError:
        raise client.failure(path.name, f"Timeout: still running after {timeout} s") from None
    except NotebookError as error:
        raise client.failure(path.name, error) from None
    except RuntimeError as error:
        cause = f"the kernel died, as when the memory runs out ({error})"
        raise client.failure(path.name, cause) from None
    del done.cells[len(done.cells) - len(extra) :]
    tidy(done)
    return done


def tidy(notebook: NotebookNode) -> None:
    """Drop timings, progress bars and widget state, which mean nothing without their kernel."""
    for key in ("papermill", "widgets"):
        notebook.metadata.pop(key, None)
    for cell in notebook.cells:
        cell.metadata.pop("papermill", None)
        if cell.metadata.get("tags") == []:
            del cell.metadata["tags"]
        for output in list(cell.get("outputs", ())):
            if output.get("data", {}).pop(_WIDGET, None) and output.output_type == "display_data":
                cell.outputs.remove(output)
    CoalesceStreamsPreprocessor().preprocess(notebook, {})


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
