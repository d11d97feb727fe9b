"""Running notebooks in batch, and proof that the checks on them can fail."""

import hashlib
import json
import os
import subprocess
import sys
import zipfile
from contextlib import suppress

import nbformat
import numpy as np
import pandas as pd
import psutil
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from tests.conftest import ROOT
from tests.processes import has_ended, wait_until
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
    code = "open(out + '/result', 'w').write(str(seed))", "1 / (seed - 7)"
    write(tmp_path / "course", "a.ipynb", *code)
    result, failed = tmp_path / "out" / "result", tmp_path / "out" / "failed" / "a.ipynb"
    assert reproduce(tmp_path) == 0 and reproduce(tmp_path, "--seed", 7) == 1
    error = capsys.readouterr().err
    assert "a.ipynb failed in cell [4], `1 / (seed - 7)`: ZeroDivisionError" in error
    assert result.read_text() == "0" and failed.exists()
    assert reproduce(tmp_path, "--seed", 1) == 0
    assert result.read_text() == "1" and not failed.exists()


@pytest.mark.parametrize("name", ["executed/a.ipynb", "figures/a.json"])
def test_a_file_in_the_way_is_refused_before_anything_runs(name, tmp_path, capsys, no_kernel):
    write(tmp_path / "course", "a.ipynb")
    mine = tmp_path / "out" / name
    mine.parent.mkdir(parents=True)
    mine.write_text("mine")
    assert reproduce(tmp_path) == 1 and "--overwrite" in capsys.readouterr().err
    assert not no_kernel and mine.read_text() == "mine"
    assert reproduce(tmp_path, "--overwrite") == 0 and mine.read_text() != "mine"


def test_an_output_that_is_an_input_is_refused(tmp_path, no_kernel):
    path = write(tmp_path / "executed", "a.ipynb")
    with pytest.raises(FileExistsError, match="is an input"):
        course.reproduce(tmp_path, notebooks=path.parent, overwrite=True)


@pytest.fixture
def no_kernel(monkeypatch):
    """Notebooks leave a checkpoint, and fail at the seed 1. Holds the name and values of each."""
    runs = []

    def run(notebook, path, parameters, *more):
        runs.append((path.name, parameters))
        if "checkpoints" in parameters:
            os.makedirs(parameters["checkpoints"], exist_ok=True)
        if parameters.get("seed") == 1:
            raise KeyboardInterrupt
        return notebook

    monkeypatch.setattr("topklib.course.notebooks.run", run)
    return runs


def test_a_run_resumes_from_its_own_checkpoints_and_deletes_no_others(tmp_path, no_kernel):
    start = ["reproduce", "--only", "experiments", "--out", str(tmp_path), "--seed"]
    assert [main([*start, seed]) for seed in "112"] == [130, 130, 0]
    first, again, other = (parameters["checkpoints"] for _, parameters in no_kernel)
    assert first == again and os.path.isdir(first) and not os.path.exists(other)
    os.rmdir(first)
    assert main([*start, "2"]) == 0 and not (tmp_path / ".unfinished-experiment").exists()


def test_each_notebook_gets_its_own_values_and_a_record_of_them(tmp_path, blobs, no_kernel):
    options = ["--data", blobs, "--data", "yeast", "--ks", "3,1", "--full", "-p", "lam", "2"]
    assert main(["reproduce", "--jobs", "1", "--out", *map(str, [tmp_path, *options])]) == 0
    given = dict(no_kernel)
    assert len(given) == 10 and given["9_multilabel.ipynb"]["multilabel_data"] == ["yeast"]
    assert given["7_explorer.ipynb"] == {"data": [str(blobs)], "ks": [1, 3], "lam": 2}
    record = json.loads((tmp_path / "figures" / "experiments.json").read_text())
    assert record["command"] == (
        "topklib reproduce --only experiments --data blobs.npz -p lam 2.0 -p ks '[1, 3]' --full"
    )
    assert record["sha256"] == {"blobs.npz": hashlib.sha256(blobs.read_bytes()).hexdigest()}


def test_notebooks_that_differ_only_in_their_number_all_run(tmp_path, no_kernel):
    for name in ("2_a.ipynb", "10_a.ipynb", "3_b.ipynb"):
        write(tmp_path, name)
    for only in (["a"], ["10_a.ipynb"], ["b"]):
        course.reproduce(tmp_path, notebooks=tmp_path, only=only, jobs=1)
    assert [name for name, _ in no_kernel] == ["2_a.ipynb", "10_a.ipynb", "10_a.ipynb", "3_b.ipynb"]
    assert sorted(path.stem for path in tmp_path.glob("figures/*")) == ["10_a", "2_a", "b"]


@pytest.mark.slow
def test_a_failure_stops_the_notebooks_that_run_beside_it(tmp_path, capsys):
    slow = "import os, time; open('pid', 'w').write(str(os.getpid())); time.sleep(300)"
    wait = "import os, time\nwhile not os.path.exists('pid'): time.sleep(0.1)"
    write(tmp_path / "course", "1_slow.ipynb", slow)
    write(tmp_path / "course", "2_bad.ipynb", wait, "1 / 0")
    assert reproduce(tmp_path, "--jobs", 2) == 1
    assert "2_bad.ipynb failed in cell [4]" in capsys.readouterr().err
    assert [path.name for path in (tmp_path / "out").rglob("*.ipynb")] == ["2_bad.ipynb"]
    with suppress(psutil.NoSuchProcess):
        kernel = psutil.Process(int((tmp_path / "course" / "pid").read_text()))
        wait_until(lambda: has_ended(kernel))


@pytest.mark.slow
def test_an_exception_in_a_sliders_callback_fails_the_run(tmp_path, capsys):
    panel = """import ipywidgets
from matplotlib.figure import Figure
from topklib.ui import Panel
panel = Panel({"x": ipywidgets.IntSlider(1)}, Figure(), [], lambda x: ({"y": 1 / x}, []))"""
    write(tmp_path / "course", "a.ipynb", panel, "panel.set(x=0)")
    assert reproduce(tmp_path) == 1
    assert "`panel.set(x=0)`: ZeroDivisionError" in capsys.readouterr().err


def test_a_solution_must_pass_its_check_as_under_nbgrader(tmp_path, capsys):
    solution = "<details><summary>Solution</summary>\n\n```python\nx = 1.4\n```\n</details>"
    check = "import os; assert not os.environ.get('NBGRADER_EXECUTION'), x"
    path = write(tmp_path / "course", "a.ipynb", "x = ...", check, solution)
    notebook = nbformat.read(path, 4)
    notebook.cells[2].metadata.nbgrader = {"grade": True}
    nbformat.write(notebook, path)
    assert reproduce(tmp_path, "--solutions") == 1
    assert "AssertionError: 1.4" in capsys.readouterr().err


@pytest.mark.slow
def test_a_wrong_printed_number_fails_nbval(tmp_path):
    path = write(tmp_path, "a.ipynb", "print(6 * 7)")
    course.refresh(tmp_path)
    (tmp_path / "b.ipynb").write_text(path.read_text().replace('"42\\n"', '"43\\n"'))
    command = [sys.executable, "-m", "pytest", "--nbval", "--nbval-current-env"]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "1 failed, 3 passed" in said and "FAILED b.ipynb" in said


def test_settings_keep_names_with_commas_and_an_unstated_kind_of_scores():
    names = ["a,b", "c"]
    run = course.Settings(score_columns=names, probabilities="None", per_class="true", ks=(4, 1))
    assert vars(run) == {
        "score_columns": names,
        "probabilities": None,
        "per_class": True,
        "ks": [1, 4],
    }
    assert course.Settings(**vars(run)) == run
    assert course.Settings(probabilities="false").probabilities is False
    assert course.Settings(parts="losses, figure1").parts == ["figure1", "losses"]


def test_stored_scores_are_read_as_the_stated_kind(tmp_path):
    rng = np.random.default_rng(0)
    percentages = 100 * rng.dirichlet(np.ones(3), 200)
    np.savez(tmp_path / "a.npz", scores=percentages, labels=percentages.argmax(1))
    with pytest.raises(ValueError, match="--logits"):
        course.Settings(base=tmp_path / "a.npz").studies([0])
    (study,) = course.Settings(base=tmp_path / "a.npz", probabilities="False").studies([0])
    assert len(study.data.y_test) == 60


def test_a_saved_table_keeps_significant_digits(tmp_path):
    table = pd.DataFrame({"x": [1e-8, 1.23456789e-12, 2 / 3], "n": [1, 2, 12345678], "s": "a"})
    assert course.Settings(out=tmp_path).save(table, "t") is table
    lines = (tmp_path / "figures" / "t.csv").read_text().split()
    assert lines == ["x,n,s", "1e-08,1,a", "1.23457e-12,2,a", "0.666667,12345678,a"]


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


@pytest.mark.slow
def test_overrides_change_the_experiment(blobs, tmp_path):
    options = ["--data", blobs, "--lam", "5", "--ks", "[1,3]", "--loss", "gce", "--seed", "4"]
    out = tmp_path / "it's {here}"
    assert (
        main(["reproduce", "--parts", "figure1,lambda", "--out", *map(str, [out, *options])]) == 0
    )
    table = pd.read_csv(out / "figures" / "figure1.csv", dtype={"ks": str})
    assert {*table.data, *table.loss, *table.ks, *table.seed} == {"blobs", "gce", "1", "1 3", 4, 5}
    swept = pd.read_csv(out / "figures" / "lambda.csv").query("recipe == 'scores'")
    assert table.mean_size.mean() < 1.05 and swept.groupby("lam").mean_size.mean()[0.002] > 1.5


def test_copying_the_course_never_overwrites(tmp_path):
    assert course.copy_notebooks(tmp_path / "new")
    assert "](docs/proofs.md)" in (tmp_path / "new" / "1_start.ipynb").read_text(encoding="utf-8")
    assert (tmp_path / "new" / "docs" / "proofs.md").is_file()
    (tmp_path / "new" / "1_start.ipynb").write_text("mine")
    assert not course.copy_notebooks(tmp_path / "new")
    assert (tmp_path / "new" / "1_start.ipynb").read_text() == "mine"


@pytest.mark.slow
def test_the_wheel_holds_the_notebooks_and_the_data(tmp_path):
    command = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(command, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        names = set(wheel.namelist())
    assert {f"topklib/notebooks/{path.name}" for path in ROOT.glob("notebooks/*.ipynb")} <= names
    inside = ["data/letter.npz", "data/yeast.npz", "docs/proofs.md", "course/static/panel.js"]
    assert {f"topklib/{name}" for name in inside} <= names
