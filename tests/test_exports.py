"""What `topklib export` publishes of a lecturer's own folder, and what it refuses."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output, new_raw_cell

from tests.conftest import ROOT
from topklib import _writing, course
from topklib.cli import main
from topklib.course import exports
from topklib.course import notebooks as _notebooks

ANSWER = {"nbgrader": {"solution": True}}
STUDENT, SLIDES = ["export", "--student"], ["export", "--slides", "--no-sliders"]


def ran(source, text="out", count=1, **metadata):
    outputs = [new_output("stream", text=text)]
    return new_code_cell(source, execution_count=count, outputs=outputs, metadata=metadata)


def write(path, *cells):
    cells = [new_markdown_cell(cell) if isinstance(cell, str) else cell for cell in cells]
    put(path, nbformat.writes(new_notebook(cells=cells, metadata={"otter": {"tests": "n3ver"}})))


def put(path, text=""):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, encoding="utf-8")


def names(folder):
    files = (file for file in Path(folder).rglob("*") if file.is_file())
    return {file.relative_to(folder).as_posix() for file in files if file.name[0] != "."}


def holding(folder, word):
    return {name for name in names(folder) if word.encode() in Path(folder, name).read_bytes()}


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


REGIONS = """def f(x):
    ### BEGIN SOLUTION
    return "s3cret"
    ### END SOLUTION
### BEGIN HIDDEN TESTS
assert f(0) == "n3ver"
### END HIDDEN TESTS"""
HINT = "<details><summary>Hint</summary>stays</details>"


def marked():
    """A cell of each kind that the manual lists. n3ver is not even for `--solutions`."""
    nested = f"<details open>\n<summary><b>Solution</b></summary>{HINT} s3cret</details>"
    pictured = f"# Q\n\n{HINT} ![](attachment:data.png)\n\n{nested}"
    pictured += "<details><summary>Solution</summary>![](attachment:a.png)</details>"
    attachments = {"data.png": {"image/png": "AAAA"}, "a.png": {"image/png": "s3cretAA"}}
    return [
        new_markdown_cell(pictured, attachments=attachments),
        ran("given = 0", "shown first"),
        ran("'n3ver'", "n3ver", tags=["remove-cell"]),
        new_markdown_cell("n3ver", metadata={"tags": ["remove-cell"]}),
        ran("'n3ver'", "shown alone", tags=["remove-input"]),
        ran("quiet = 0", "n3ver", tags=["remove-output"]),
        ran("hushed = 0", "n3ver", tags=["remove-stdout"]),
        ran("print(x)", "s3cret, since it ran last", count=9),
        ran("# YOUR CODE HERE\nx = ...", "s3cret, since it was typed and undone", 5, **ANSWER),
        ran("print(x)", "s3cret", count=2),
        ran(REGIONS, "n3ver", count=6),
        ran("'s3cret'", "s3cret", count=7, tags=["solution"]),
        new_markdown_cell("s3cret", metadata=ANSWER),
    ]


def test_what_is_marked_reaches_no_student(capsys):
    write("notebooks/a.ipynb", *marked())
    assert main([*SLIDES, "--student"]) == 0
    assert not holding("student", "s3cret") and not holding("student", "n3ver")
    for word in ("shown first", "shown alone"):
        assert holding("student", word) == {"a.slides.html"}
    said = capsys.readouterr().err
    assert "lack the code of cell 5" in said and "'print(x)' could tell an answer" in said
    text, *code, written = nbformat.read("student/a.ipynb", 4).cells
    assert text.source.count(HINT) == 1 and list(text.attachments) == ["data.png"]
    assert len(code) == 7 and written.source == "YOUR ANSWER HERE"
    exec(code[-1].source, space := {})
    assert space["f"](0) is None


def test_solutions_are_shown_when_asked_for_and_hidden_tests_never():
    write("notebooks/a.ipynb", *marked(), "<details><summary>Proof</summary></details>")
    assert main([*SLIDES, "--solutions"]) == 0
    assert holding("slides", "s3cret") == {"a.slides.html"} and not holding("slides", "n3ver")
    for other in (ran("# === BEGIN HIDDEN TESTS ==="), ran("1", tags=["remove_cell"])):
        write("notebooks/a.ipynb", other)
        assert main([*SLIDES, "--solutions"]) == 1


TWO_BEGINS = "### BEGIN SOLUTION\na = 1\n# the task\n### BEGIN SOLUTION\nb = 1\n### END SOLUTION"


@pytest.mark.parametrize(
    "cell, quoted",
    [
        ("<details><summary>💡 Solution</summary>x</details>", "💡 Solution"),
        ('<details>\n<summary style="color: red">Solution</summary>x</details>', "color: red"),
        ("<details><summary>Click here</summary>x</details>", "Click here"),
        ("<details><summary>Hint and answer</summary>x</details>", "Hint and answer"),
        ("<details><summary>Solution</summary>\n\nIt ends in a later cell.", "no </details>"),
        ("Why?\n=== BEGIN MARK SCHEME ===\nx\n=== END MARK SCHEME ===", "BEGIN MARK SCHEME"),
        ("<!-- BEGIN SOLUTION -->\nx\n<!-- END SOLUTION -->", "<!-- BEGIN SOLUTION"),
        ("## Solution to part 2\n\nx", "## Solution to part 2"),
        ("## Exercise 2: solution", "2: solution"),
        ("What is it? **Answer:** 42", "**Answer:**"),
        ("Solution: 42", "Solution: 42"),
        ("```{solution} one\nx\n```", "{solution}"),
        ('<div class="alert solution">x</div>', "alert solution"),
        ("YOUR ANSWER HERE\n\nIt is 42.", "It is 42."),
        (new_raw_cell("# BEGIN SOLUTION"), "# BEGIN SOLUTION"),
        (ran("x = 1", tags=["Solution"]), "'Solution'"),
        (ran("x = 1", tags=["hidden-tests"]), "'hidden-tests'"),
        (ran("x = 1", solution2="shown"), "'solution2'"),
        (ran("### Begin Solution\nx = 1\n### End Solution"), "### Begin Solution"),
        (ran("# === BEGIN HIDDEN TESTS ===\nx\n# === END HIDDEN TESTS ==="), "=== BEGIN HIDDEN"),
        (ran("x = 1 # SOLUTION"), "x = 1 # SOLUTION"),
        (ran("# HIDDEN\nassert x == 1"), "# HIDDEN"),
        (ran("# model answer\nx = 1"), "# model answer"),
        (ran("### BEGIN SOLUTION\nx = 1"), "### BEGIN SOLUTION"),
        (ran("x = 1\n### END SOLUTION"), "### END SOLUTION"),
        (ran(TWO_BEGINS), "### BEGIN SOLUTION"),
        (ran("# YOUR CODE HERE\nx = 0.4", **ANSWER), "x = 0.4"),
        (ran("def f():\n    # your code here\n    y = 2\n    return ..."), "y = 2"),
        (ran("x = 0.4  # YOUR CODE HERE"), "x = 0.4"),
        (ran("# YOUR CODE HERE\nx = ...  # 0.4"), "# 0.4"),
        (ran("x = 0.4", **ANSWER), "x = 0.4"),
    ],
)
def test_what_looks_like_another_marker_or_a_typed_answer_is_refused(cell, quoted, capsys):
    write("notebooks/a.ipynb", "# One", cell)
    for command in (STUDENT, SLIDES, ["export"]):
        assert main(command) == 1 and os.listdir() == ["notebooks"]
        said = capsys.readouterr().err
        assert "a.ipynb: cell 2: " in said and quoted in said


def test_ordinary_words_are_no_markers():
    text = "**Task.** Answer this. The solution is [unique](#solutions), as `# SOLUTION` says."
    code = "hidden = 3  # hidden units\nanswer = solve(solution)  # the solution\nanswer"
    notebook = new_notebook(cells=[new_markdown_cell(text), ran(code, tags=["hide-input"])])
    assert course.without_solutions(notebook) == notebook


def test_only_linked_and_named_files_go_along_and_the_rest_is_named(capsys):
    links = (
        "$5\n\n[a](../marks.csv) [b](../docs/results.md) [c](link.csv) ![](<pictures/a dot.png>)"
    )
    links += (
        ' <video src="clip.mp4" poster="../marks.csv"></video> [d](week/b.ipynb) `[e](grades.csv)`'
    )
    solution = "<details><summary>Solution</summary>[f](key.pdf)</details>"
    links += "\n\n$6"
    code = "import helper, package  # not 'grades.csv'\nopen('data/x.csv'), open('../y.csv')"
    write("notebooks/a.ipynb", links, solution, "![g](attachment:lost.png)", ran(code))
    write("notebooks/week/b.ipynb", "[back](../a.ipynb)", ran(REGIONS, "s3cret"))
    private = "../marks.csv ../docs/results.md grades.csv helper.py key.pdf package/.old/key.py"
    for name in [*private.split(), "pictures/key.png"]:
        put(f"notebooks/{name}", "s3cret")
    for name in ("pictures/a dot.png", "clip.mp4", "data/x.csv"):
        put(f"notebooks/{name}")
    put("notebooks/package/__init__.py", REGIONS)
    for name in ("link.csv", "data/link.csv"):
        Path("notebooks", name).symlink_to(Path("marks.csv").absolute())
    linked = {"a.ipynb", "pictures/a dot.png", "clip.mp4", "week/b.ipynb"}
    assert main(STUDENT) == 0 and names("student") == linked
    said = capsys.readouterr().err
    assert "Copied: pictures/a dot.png, clip.mp4, week/b.ipynb." in said
    assert (
        "out: data/, grades.csv, helper.py, key.pdf, link.csv, package/, pictures/key.png." in said
    )
    for name in ("../marks.csv", "../docs/results.md", "link.csv", "attachment:lost.png"):
        assert f"a.ipynb needs {name}," in said
    assert "names ../y.csv" in said and not holding("student", "marks.csv")

    assert main([*STUDENT, "--include", "data", "--include", "package"]) == 0
    assert names("student") == linked | {"data/x.csv", "package/__init__.py"}
    assert not holding("student", "s3cret") and not holding("student", "n3ver")
    assert main([*STUDENT, "--include", "../docs"]) == 0
    assert holding("student", "s3cret") == {"docs/results.md"}
    assert holding("student", "[b](docs/results.md)") == {"a.ipynb"}
    put("notebooks/helper.py", "x = 1  # SOLUTION")
    assert main([*STUDENT, "--include", "helper.py"]) == 1
    assert "helper.py: 'x = 1  # SOLUTION'" in capsys.readouterr().err


def test_an_export_leaves_nothing_of_the_last_one_and_deletes_nothing_else(capsys):
    write("notebooks/a.ipynb", "# A ![](old/b.png)")
    write("notebooks/b.ipynb", "# B")
    put("notebooks/old/b.png")
    with _writing.output_folder("out") as scratch:  # as another command would
        put(scratch / "figures" / "result.csv")
    assert main([*SLIDES, "--student", "--out=out"]) == 0 and "b.slides.html" in names("out")
    write("notebooks/a.ipynb", "# A")
    os.remove("notebooks/b.ipynb")
    assert main([*STUDENT, "--out=out"]) == 0 and names("out") == {"a.ipynb", "figures/result.csv"}
    assert not Path("out/old").exists()
    assert "not of this export: figures/result.csv" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["a.ipynb", "b.ipynb"])
def test_an_edited_export_is_replaced_or_deleted_only_when_asked(name, capsys):
    write("notebooks/a.ipynb", "# A")
    write("notebooks/b.ipynb", "# B")
    assert main(STUDENT) == 0 and main(STUDENT) == 0
    os.remove("notebooks/b.ipynb")
    edited = Path("student", name)
    while edited.stat().st_ctime_ns <= Path("student", _writing.LIST).stat().st_ctime_ns:
        edited.write_text("mine")
    assert main(STUDENT) == 1 and "--overwrite" in capsys.readouterr().err
    assert edited.read_text() == "mine"
    assert main([*STUDENT, "--overwrite"]) == 0 and not holding("student", "mine")


@pytest.mark.parametrize(
    "options, message",
    [
        ("--student --out notebooks --overwrite", "choose another --out"),
        ("--slides --out notebooks --overwrite", "choose another --out"),
        ("--student --solutions", "not for --student"),
        ("--student --include gone.csv", "there is no"),
        ("--slides --no-sliders --reveal notebooks", "has no dist/reveal.js"),
        ("--no-sliders --no-manual", "rename search.ipynb"),
    ],
)
def test_bad_options_are_refused(options, message, capsys):
    write("notebooks/search.ipynb", "# A")
    assert main(["export", *options.split()]) == 1 and message in capsys.readouterr().err


def test_pages_say_what_to_install_and_student_copies_need_nothing(monkeypatch, capsys):
    write("notebooks/a.ipynb", "# A")
    monkeypatch.setattr(exports, "find_spec", lambda name: None)
    assert main(["export"]) == 1 and ".[book]" in capsys.readouterr().err
    assert main(STUDENT) == 0


def test_a_notebook_that_was_never_run_is_refused_with_advice_that_works():
    write("notebooks/a.ipynb", new_code_cell("print(6 * 7 * 10001)"))
    with pytest.raises(ValueError, match="a.ipynb has not been executed") as caught:
        course.export()
    assert main(str(caught.value).split("`")[1].split()[1:]) == 0
    assert main(SLIDES) == 0 and holding("slides", "420042") == {"a.slides.html"}


@pytest.mark.parametrize("copied", [False, True])
def test_the_students_course_is_ours_without_solutions_outputs_or_dead_links(copied):
    folder = Path("notebooks") if copied else ROOT / "notebooks"
    assert course.copy_notebooks(folder) == copied
    course.export("student", folder, student=True, include=["docs"] * copied)
    for path in _notebooks.paths(folder):
        ours, theirs = _notebooks.read(path), _notebooks.read(Path("student", path.name))
        code = [[c for c in each.cells if c.cell_type == "code"] for each in (ours, theirs)]
        # The same code, which `make test` runs with every answer left empty.
        assert [cell.source for cell in code[0]] == [cell.source for cell in code[1]]
        assert not any(cell.outputs for cell in code[1]) and not _notebooks.solutions(theirs)
        assert "Solution" not in str(theirs) and str(theirs).count("<summary>Hint") == 3
    assert "docs/proofs.md" in names("student")
    for page in [*Path("student").rglob("*.md"), *Path("student").glob("*.ipynb")]:
        for link in re.findall(r"\]\((?!https?:)([\w./-]+\.\w+)[)#]", page.read_text("utf-8")):
            assert (page.parent / unquote(link)).is_file(), (page, link)


@pytest.mark.slow
def test_nbgrader_releases_a_lesson_and_marks_it(monkeypatch):
    """Of lesson 1's set-up and exercises, and a cell in nbgrader's own style."""
    from nbgrader.api import Gradebook

    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), os.pathsep)  # it calls `alembic`

    def nbgrader(command):
        subprocess.run([sys.executable, "-m", "nbgrader", command, "week1"], check=True)

    lesson = _notebooks.read(ROOT / "notebooks" / "1_start.ipynb")
    start = next(i for i, cell in enumerate(lesson.cells) if cell.source.startswith("## Exercises"))
    marks = {"grade": False, "locked": False, "solution": False, "schema_version": 3}
    answer, test = REGIONS.split("\n### BEGIN HIDDEN")
    lesson.cells = [
        new_code_cell("import numpy as np\nfrom topklib import course"),
        *lesson.cells[start:],
        ran(
            answer + "\n    print('code after the region')",
            nbgrader=marks | {"solution": True, "grade_id": "f"},
        ),
        ran(
            "### BEGIN HIDDEN" + test,
            nbgrader=marks | {"grade": True, "grade_id": "t", "points": 8},
        ),
    ]
    put("source/week1/a.ipynb", nbformat.writes(lesson))
    shutil.copy(ROOT / "docs" / "nbgrader_config.py", ".")
    nbgrader("generate_assignment")
    released = Path("release/week1/a.ipynb").read_text(encoding="utf-8")
    assert not re.search("Solution|s3cret|n3ver", released) and "def perfect_scores" in released
    answers = {"regret = ...": "regret = 0.4", "my_scores = ...": "my_scores = [3, 2, 1]"}
    for blank, typed in (answers | {'"    ...': "\"    return 'n3ver'"}).items():
        assert blank in released
        released = released.replace(blank, typed)
    put("submitted/ada/week1/a.ipynb", released)
    nbgrader("autograde")
    with Gradebook("sqlite:///gradebook.db") as book:
        scores = {
            g.name: g.score for g in book.find_submission_notebook("a", "week1", "ada").grades
        }
    assert scores == {"check-1-1": 1, "check-1-2": 0, "check-1-3": 0, "t": 8}
