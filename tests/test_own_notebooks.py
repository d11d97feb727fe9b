"""A user's notebooks run as they do in Jupyter, lose nothing, and never fail in silence."""

import json
import os
import subprocess
import sys
import time

import nbformat
import psutil
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_raw_cell

from tests.test_course import write
from topklib import course
from topklib.course import notebooks as _notebooks


def test_refresh_changes_nothing_but_outputs(tmp_path):
    slide = {"slideshow": {"slide_type": "slide"}, "tags": []}
    cells = [
        new_markdown_cell("text", metadata=slide),
        new_raw_cell("raw", metadata={"format": "text/latex"}),
        new_code_cell("print(6 * 7)", metadata={"tags": ["solution"], "editable": False}),
    ]
    metadata = {"rise": {"theme": "sky"}, "papermill": {"a": 1}, "language_info": {"name": "py"}}
    notebook = new_notebook(cells=cells, metadata=metadata)
    nbformat.write(notebook, tmp_path / "a.ipynb")
    course.refresh(tmp_path)
    notebook.cells[2].execution_count = 1
    notebook.cells[2].outputs = [{"output_type": "stream", "name": "stdout", "text": "42\n"}]
    assert nbformat.read(tmp_path / "a.ipynb", 4) == notebook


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
        ("import sys; sys.exit()", "SystemExit"),
        ("raise SystemExit(0)", "SystemExit: 0"),
        ("exit()", "it calls exit()"),
        ("import os; os._exit(0)", "the kernel died"),
        ("import time; time.sleep(600)", "Timeout"),
    ],
)
def test_a_notebook_that_stops_early_fails_and_is_kept(code, cause, tmp_path):
    write(tmp_path, "a.ipynb", "print('before')", code, "print('after')")
    with pytest.raises(course.NotebookError) as caught:
        course.reproduce(tmp_path, notebooks=tmp_path, timeout=4 if cause == "Timeout" else 100)
    assert f"a.ipynb failed in cell [4], `{code}`: {cause}" in str(caught.value)
    before, stopped, after = nbformat.read(tmp_path / "failed" / "a.ipynb", 4).cells[2:]
    assert before.outputs[0].text == "before\n" and not after.outputs
    assert "error" in [output.output_type for output in stopped.outputs]


def test_notebooks_that_differ_only_in_their_number_all_run(tmp_path):
    write(tmp_path, "1_a.ipynb", "1 / seed")
    write(tmp_path, "2_a.ipynb")
    failed = tmp_path / "failed" / "1_a.ipynb"
    with pytest.raises(course.NotebookError, match="1_a.ipynb failed"):
        course.reproduce(tmp_path, notebooks=tmp_path)
    course.reproduce(tmp_path, notebooks=tmp_path, only=["2_a"])
    failed.write_text("my notes")
    with pytest.raises(course.NotebookError, match="1_a.ipynb failed"):
        course.reproduce(tmp_path, notebooks=tmp_path, only=["a"])
    course.reproduce(tmp_path, {"seed": 1}, notebooks=tmp_path)
    assert sorted(path.stem for path in tmp_path.glob("figures/[!.]*")) == ["1_a", "2_a"]
    assert failed.with_name("1_a.kept-1.ipynb").read_text() == "my notes" and not failed.exists()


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
quick = True"""
    cells = [
        new_code_cell(declared, metadata={"tags": ["parameters"]}),
        new_code_cell("import beside; [lam, steps, title, my_data, quick, beside.text]"),
    ]
    nbformat.write(new_notebook(cells=cells), tmp_path / "a.ipynb")
    given = {"lam": "1e-3", "steps": "3", "title": "007", "my_data": "[2, 3]", "quick": "false"}
    course.reproduce("~/out", given, notebooks="~")
    (output,) = _notebooks.read(tmp_path / "out" / "executed" / "a.ipynb").cells[-1].outputs
    assert output.data["text/plain"] == "[0.001, 3, '007', [2, 3], False, 'text']"
    assert not caplog.text
    with pytest.raises(ValueError, match="unknown parameter 'step'"):
        course.reproduce("~/out", {"step": 1}, notebooks="~")


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def kill_and_wait_for_its_children(process):
    def ended(child):
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    children = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    process.wait()
    assert len(children) >= 2
    wait_until(lambda: all(map(ended, children)))


@pytest.mark.skipif(os.name != "posix", reason="needs process groups")
def test_a_killed_run_leaves_no_process_and_the_next_run_tidies(tmp_path):
    write(tmp_path, "a.ipynb", "import os; seed or os.system('touch started; sleep 300')")
    command = [sys.executable, "-m", "topklib", "reproduce", "--notebooks=.", "--out=."]
    process = subprocess.Popen(command, cwd=tmp_path)
    wait_until((tmp_path / "started").exists)
    kill_and_wait_for_its_children(process)
    assert list(tmp_path.glob(".topklib-*"))
    course.reproduce(tmp_path, {"seed": 1}, notebooks=tmp_path)
    assert not list(tmp_path.rglob(".topklib-*"))
