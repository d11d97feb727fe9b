"""A user's notebooks run as they do in Jupyter, lose nothing, and never fail in silence."""

import json
import os
import subprocess
import sys

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output, new_raw_cell

from tests.processes import kill_and_wait_for_its_children, wait_until
from tests.test_course import write
from topklib import course
from topklib.course import notebooks as _notebooks


def test_refresh_changes_nothing_but_outputs(tmp_path):
    slide = {"slideshow": {"slide_type": "slide"}, "tags": []}
    cells = [
        new_markdown_cell("text", metadata=slide),
        new_raw_cell("raw", metadata={"format": "text/latex"}),
        new_code_cell("print(6 * 7)", metadata={"tags": ["solution"], "editable": False}),
        new_code_cell(
            "1 / 0",
            metadata={"tags": ["skip-execution"]},
            execution_count=9,
            outputs=[new_output("stream", text="from a long run")],
        ),
    ]
    metadata = {"rise": {"theme": "sky"}, "papermill": {"a": 1}, "language_info": {"name": "py"}}
    notebook = new_notebook(cells=cells, metadata=metadata)
    nbformat.write(notebook, tmp_path / "a.ipynb")
    course.refresh(tmp_path)
    notebook.cells[2].execution_count = 1
    notebook.cells[2].outputs = [{"output_type": "stream", "name": "stdout", "text": "42\n"}]
    assert nbformat.read(tmp_path / "a.ipynb", 4) == notebook


@pytest.mark.slow
def test_refresh_leaves_a_notebook_that_was_saved_while_it_ran(tmp_path):
    path = write(tmp_path, "a.ipynb", "with open('a.ipynb', 'a') as file: file.write(' ')")
    saved = path.read_text() + " "
    other = write(tmp_path, "b.ipynb", "print(6 * 7)")
    with pytest.raises(course.NotebookError, match="a.ipynb changed while running"):
        course.refresh(tmp_path)
    assert path.read_text() == saved and '"42\\n"' in other.read_text()


@pytest.mark.parametrize(
    "code, cause",
    [
        ("raise SystemExit(0)", "SystemExit: 0"),
        ("exit()", "it calls exit()"),
        ("import ipywidgets; ipywidgets.interact(lambda x: 1 / x, x=0)", "ZeroDivisionError"),
        pytest.param("import os; os._exit(0)", "the kernel died", marks=pytest.mark.slow),
        pytest.param("import time; time.sleep(600)", "Timeout", marks=pytest.mark.slow),
    ],
)
def test_a_notebook_that_stops_early_fails_and_is_kept(code, cause, tmp_path):
    write(tmp_path, "a.ipynb", "print('before')", code, "print('after')")
    with pytest.raises(course.NotebookError) as caught:
        course.reproduce(tmp_path, notebooks=tmp_path, timeout=8 if cause == "Timeout" else 100)
    assert f"a.ipynb failed in cell [4], `{code}`: {cause}" in str(caught.value)
    before, stopped, after = nbformat.read(tmp_path / "failed" / "a.ipynb", 4).cells[2:]
    assert before.outputs[0].text == "before\n" and not after.outputs
    assert "error" in [output.output_type for output in stopped.outputs]


def test_an_expected_or_caught_error_goes_on_but_not_in_the_course(tmp_path, monkeypatch):
    caught = "try: 1 / 0\nexcept ZeroDivisionError: get_ipython().showtraceback()"
    cells = [
        new_code_cell("1 / 0", metadata={"tags": ["raises-exception"]}),
        new_code_cell(caught),
        new_code_cell("print('after')"),
    ]
    nbformat.write(new_notebook(cells=cells), tmp_path / "a.ipynb")
    course.refresh(tmp_path)
    outputs = [cell.outputs[0] for cell in nbformat.read(tmp_path / "a.ipynb", 4).cells]
    assert [output.output_type for output in outputs] == ["error", "error", "stream"]
    monkeypatch.setattr(_notebooks, "shipped", lambda name: tmp_path)
    with pytest.raises(course.NotebookError, match=r"cell \[2\].*ZeroDivisionError"):
        course.refresh(tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        '{"nbformat": 4, "nbformat_minor": 4, "metadata": {}}',
        '{"nbformat": 4, "nbformat_minor": 4, "metadata": {}, "cells": [{"metadata": {}}]}',
        '{"nbformat": 4, "nbformat_minor": 4, "metadata": {}, "cells": 3}',
        '{"nbformat": 9}',
        "{}",
        "[]",
        "",
    ],
)
def test_a_file_that_is_no_notebook_is_named(text, tmp_path):
    (tmp_path / "odd.ipynb").write_text(text)
    with pytest.raises(ValueError, match="odd.ipynb: "):
        course.refresh(tmp_path)


def test_own_parameters_modules_and_files_work_in_this_python(tmp_path, monkeypatch, caplog):
    spec = tmp_path / "kernels" / "python3" / "kernel.json"
    spec.parent.mkdir(parents=True)
    spec.write_text(json.dumps({"argv": ["another-python"], "display_name": "", "language": ""}))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "beside.py").write_text("text = open('beside.py').read(4)")
    declared = """lam: float = 0.05  # cost = miss + lam * size
steps: int | None = None
title = "a=b"
my_data = [
    1,
]
widths = (1, 2)
quick = True"""
    cells = [
        new_code_cell(declared, metadata={"tags": ["parameters"]}),
        new_code_cell("import beside; [lam, steps, title, my_data, widths, quick, beside.text]"),
    ]
    nbformat.write(new_notebook(cells=cells), tmp_path / "a.ipynb")
    given = {"lam": "1e-3", "steps": "3", "title": "007", "my_data": "[2, 3]", "quick": "false"}
    given["widths"] = "(3, (8,), {1})"
    course.reproduce("~/out", given, notebooks="~")
    (output,) = _notebooks.read(tmp_path / "out" / "executed" / "a.ipynb").cells[-1].outputs
    assert output.data["text/plain"] == "[0.001, 3, '007', [2, 3], (3, (8,), {1}), False, 'text']"
    assert not caplog.text
    with pytest.raises(ValueError, match="unknown parameter 'step'"):
        course.reproduce("~/out", {"step": 1}, notebooks="~")


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="needs process groups")
def test_a_killed_run_leaves_no_process(tmp_path):
    for name in "ab":
        write(tmp_path, f"{name}.ipynb", f"import os; os.system('touch {name}; sleep 300')")
    options = ["--notebooks=.", "--out=.", "--jobs=2"]
    process = subprocess.Popen(
        [sys.executable, "-m", "topklib", "reproduce", *options], cwd=tmp_path
    )
    wait_until(lambda: (tmp_path / "a").exists() and (tmp_path / "b").exists())
    kill_and_wait_for_its_children(process)
