"""The form of the committed notebooks. `make test-all` also runs them, with papermill and nbval."""

import re
import statistics
from itertools import pairwise

import pytest

from tests.conftest import ROOT
from topklib.course import notebooks as _notebooks

PATHS = _notebooks.paths(ROOT / "notebooks")


@pytest.mark.parametrize("path", PATHS, ids=lambda path: path.stem)
def test_a_notebook_is_a_lesson(path):
    notebook = _notebooks.read(path)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    text = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    shown = [str(cell.outputs) for cell in code]
    assert path.stat().st_size < 1.5e6
    assert _notebooks.tagged(code[0], "parameters")
    # nbval would pass a notebook that was not run from top to bottom.
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    assert "error" not in [output.output_type for cell in code for output in cell.outputs]
    assert any(cell.outputs and not _notebooks.tagged(cell, "nbval-ignore-output") for cell in code)
    assert any("image/png" in output for output in shown)
    assert not any("stderr" in output for output in shown)
    assert statistics.median(len(cell.source.splitlines()) for cell in code) <= 8
    for before, cell in pairwise(notebook.cells):
        if "Sliders:" in (output := str(cell.get("outputs"))):
            assert "image/png" in output and "**Try it.**" in before.source
    assert notebook.cells[-1].source.startswith("## Further reading")
    assert all("slideshow" in cell.metadata for cell in notebook.cells)
    assert "**You will learn**" in text and len(_notebooks.solutions(notebook)) == 3
    links = set(re.findall(r"\]\((\w+\.ipynb)\)", text))
    assert PATHS[(PATHS.index(path) + 1) % len(PATHS)].name in links
    assert links <= {each.name for each in PATHS}
