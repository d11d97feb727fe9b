"""Running notebooks in batch, and proof that the checks on them can fail."""

import json
import subprocess
import sys
import zipfile

import nbformat
import pandas as pd
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from tests.conftest import ROOT
from topklib import course
from topklib.cli import main


def write(folder, name, *sources):
    cells = [new_code_cell('out = ""\nseed = 0', metadata={"tags": ["parameters"]})]
    cells += [(new_markdown_cell if s.startswith("<") else new_code_cell)(s) for s in sources]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    folder.mkdir(exist_ok=True)
    nbformat.write(new_notebook(cells=cells, metadata={"kernelspec": kernel}), folder / name)
    return folder / name


def reproduce(tmp_path, *more):
    options = ["--notebooks", tmp_path / "course", "--out", tmp_path / "out", *more]
    return main(["reproduce", *map(str, options)])


def test_a_failure_names_the_cell_and_leaves_earlier_results_whole(tmp_path, capsys):
    write(tmp_path / "course", "1_good.ipynb", "open(out + '/result', 'w').write(str(seed))")
    write(tmp_path / "course", "2_bad.ipynb", "x = 1", "x / (seed - 7)")
    assert reproduce(tmp_path) == 0 and reproduce(tmp_path, "--seed", 7) == 1
    error = capsys.readouterr().err
    assert "2_bad.ipynb failed in cell [4], `x / (seed - 7)`: ZeroDivisionError" in error
    assert (tmp_path / "out" / "result").read_text() == "0"
    assert (tmp_path / "out" / "failed" / "2_bad.ipynb").exists()


def test_a_failure_stops_the_notebooks_that_run_beside_it(tmp_path, capsys, caplog):
    started, survived = tmp_path / "started", tmp_path / "survived"
    slow = (
        f"import time; open({str(started)!r}, 'w'); time.sleep(300); open({str(survived)!r}, 'w')"
    )
    wait = f"import os, time\nwhile not os.path.exists({str(started)!r}): time.sleep(0.1)"
    write(tmp_path / "course", "1_slow.ipynb", slow)
    write(tmp_path / "course", "2_bad.ipynb", wait, "1 / 0")
    assert reproduce(tmp_path, "--jobs", 2, "--timeout", 400) == 1 and not survived.exists()
    assert "2_bad.ipynb failed in cell [4]" in capsys.readouterr().err and "died" not in caplog.text
    assert [path.name for path in (tmp_path / "out").rglob("*.ipynb")] == ["2_bad.ipynb"]


def test_a_wrong_solution_and_a_stalled_cell_fail(tmp_path, capsys):
    write(tmp_path / "course", "a.ipynb", "<details>\n\n```python\nassert seed\n```\n</details>")
    assert reproduce(tmp_path, "--solutions") == 1 and "AssertionError" in capsys.readouterr().err
    write(tmp_path / "course", "a.ipynb", "import time; time.sleep(600)")
    assert reproduce(tmp_path, "--timeout", 5) == 1 and "Timeout" in capsys.readouterr().err


def test_an_exception_in_a_sliders_callback_fails_the_run(tmp_path, capsys):
    panel = """import ipywidgets
from matplotlib.figure import Figure
from topklib.ui import Panel
panel = Panel({"x": ipywidgets.IntSlider(1)}, Figure(), [], lambda x: ({"y": 1 / x}, []))"""
    write(tmp_path / "course", "a.ipynb", panel, "panel.set(x=0)")
    assert reproduce(tmp_path) == 1
    assert "`panel.set(x=0)`: ZeroDivisionError" in capsys.readouterr().err


def test_a_solution_must_pass_its_check(tmp_path, capsys):
    solution = "<details><summary>Solution</summary>\n\n```python\nx = 0.4 + seed\n```\n</details>"
    check = "from topklib import course\ncourse.check('1.1', x)"
    path = write(tmp_path / "course", "a.ipynb", "x = ...", check, solution)
    notebook = nbformat.read(path, 4)
    notebook.cells[2].metadata.nbgrader = {"grade": True}
    nbformat.write(notebook, path)
    assert reproduce(tmp_path, "--solutions", "--seed", 1) == 1
    assert "AssertionError: Not yet: 1.4 is too large" in capsys.readouterr().err


def test_a_wrong_printed_number_fails_nbval(tmp_path):
    path = write(tmp_path, "a.ipynb", "print(6 * 7)")
    path.write_text(
        path.read_text().replace('"metadata": {}', '"metadata": {"tags": ["nbval-check-output"]}')
    )
    course.refresh(tmp_path)
    command = [sys.executable, "-m", "pytest", "--nbval-lax", "--nbval-current-env", path.name]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == 0
    path.write_text(path.read_text().replace('"42\\n"', '"43\\n"'))
    assert subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == 1


@pytest.mark.parametrize(
    "options, message",
    [
        (["-p", "lamda", "1"], "unknown parameter 'lamda'"),
        (["--lam", "-1"], "lam must lie in"),
        (["--lam", "much"], "lam must be a number"),
        (["--ks", "1,2.5"], "each k must be a whole number"),
        (["--ks", "1,32", "--data", "letter"], "n = 26, not k = 32"),
        (["--ks", "1,32"], "n = 26, not k = 32"),
        (["--jobs", "0"], "jobs must"),
        (["--loss", "l2"], "unknown loss 'l2'"),
        (["--device", "tpu"], "unknown device"),
        (["--data", "mnist"], "mnist: no such file"),
        (["--base", "forest"], "base must be linear, mlp or a file of scores"),
        (["--parts", "figure2"], "unknown part 'figure2'"),
        (["--test-data", __file__], "--test-data needs one --data"),
        (["--base", __file__, "--data", "letter"], "leave out --data"),
        (["--only", "start", "--lam", "1"], "no notebook that is run has the parameter 'lam'"),
    ],
)
def test_parameters_are_checked_before_anything_runs(options, message, tmp_path, capsys):
    assert main(["reproduce", "--out", str(tmp_path / "out"), *options]) == 1
    assert message in capsys.readouterr().err and not (tmp_path / "out").exists()


def test_overrides_change_the_experiment(blobs, tmp_path):
    options = ["--data", blobs, "--lam", "5", "--ks", "[1,3]", "--loss", "gce", "--seed", "4"]
    out = tmp_path / "it's {here}"
    assert main(["reproduce", "--only", "experiments", "--out", *map(str, [out, *options])]) == 0
    table = pd.read_csv(out / "figures" / "figure1.csv", dtype={"ks": str})
    assert {*table.data, *table.loss, *table.ks, *table.seed} == {"blobs", "gce", "1", "1 3", 4, 5}
    swept = pd.read_csv(out / "figures" / "lambda.csv").query("recipe == 'scores'")
    assert table.mean_size.mean() < 1.05 and swept.groupby("lam").mean_size.mean()[0.002] > 1.5
    record = json.loads((out / "figures" / "experiments.json").read_text())
    assert "--data blobs.npz" in record["command"] and str(tmp_path) not in str(record)


def test_copying_the_course_never_overwrites(tmp_path):
    assert course.copy_notebooks(tmp_path / "new")
    assert "](docs/proofs.md)" in (tmp_path / "new" / "1_start.ipynb").read_text(encoding="utf-8")
    assert (tmp_path / "new" / "docs" / "proofs.md").is_file()
    (tmp_path / "new" / "1_start.ipynb").write_text("mine")
    assert not course.copy_notebooks(tmp_path / "new")
    assert (tmp_path / "new" / "1_start.ipynb").read_text() == "mine"


def test_the_wheel_holds_the_notebooks_and_the_data(tmp_path):
    command = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(command, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        names = set(wheel.namelist())
    assert {f"topklib/notebooks/{path.name}" for path in ROOT.glob("notebooks/*.ipynb")} <= names
    inside = ["data/letter.npz", "data/yeast.npz", "docs/proofs.md", "course/static/panel.js"]
    assert {f"topklib/{name}" for name in inside} <= names
