"""What `topklib export` makes of a lecturer's own notebooks, and the student's copy of ours."""

import nbformat
import pytest
from bs4 import BeautifulSoup
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from tests.conftest import ROOT
from topklib import _writing, course
from topklib.cli import main
from topklib.course import _pages
from topklib.course import notebooks as _notebooks


def ran(source, count, text="out"):
    return new_code_cell(source, execution_count=count, outputs=[new_output("stream", text=text)])


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notebooks").mkdir()

    def write(name, *cells):
        cells = [new_markdown_cell(cell) if isinstance(cell, str) else cell for cell in cells]
        nbformat.write(new_notebook(cells=cells), tmp_path / "notebooks" / name)

    return write


def page(path):
    return BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser")


def test_a_lecturers_folder_is_exported_as_it_is(write, tmp_path, capsys):
    links = "[next](./10_extra.ipynb#More) [gone](gone.ipynb) ![a dot](pictures/my%20dot.png)"
    write("2_text only.ipynb", f"# Fish & <chips> $x$\n\n{links} $\\frac{{a}}{{b}}$")
    formula = new_output("execute_result", {"text/latex": "$\\sqrt{y}$"}, execution_count=2)
    cells = ran("1", 7, "$5 or <b>$6"), new_code_cell(""), new_code_cell("2", outputs=[formula])
    write("10_extra.ipynb", "# More\n\n[back](2_text%20only.ipynb)", *cells, new_code_cell("3"))
    (tmp_path / "notebooks" / "pictures").mkdir()
    (tmp_path / "notebooks" / "pictures" / "my dot.png").write_bytes(b"dot")
    assert main(["export"]) == 0
    said = capsys.readouterr().err
    assert "notebooks in notebooks." in said and "gone.ipynb is not exported" in said
    assert "10_extra.ipynb: 1 of its cells have not been run" in said

    first, extra = (page(tmp_path / "site" / name) for name in ("index.html", "10_extra.html"))
    assert first.title.text.startswith("Fish &") and first.select("main mfrac")
    assert [a["href"] for a in first.select("main a")] == ["10_extra.html#More"]
    assert first.main.img["src"] == "files/my%20dot.png"
    assert (tmp_path / "site" / "files" / "my dot.png").read_bytes() == b"dot"
    assert extra.select("#More") and extra.main.a["href"] == "2_text%20only.html"
    assert "$5 or <b>$6" in extra.main.text and extra.select("msqrt")


def test_letters_keep_their_style_in_a_browser_without_mathvariant():
    page = BeautifulSoup(
        _pages.markdown(r"$\mathcal E + \mathbb E \lVert x \rVert$"), "html.parser"
    )
    assert page.text.strip() == "ℰ+𝔼‖x‖" and len(page.select("[stretchy=false]")) == 2


def test_a_notebook_that_was_never_run_is_refused_with_advice_that_works(write, tmp_path):
    write("a.ipynb", new_code_cell("print(6 * 7)"))
    with pytest.raises(ValueError, match="a.ipynb has not been executed") as caught:
        course.export()
    assert main(str(caught.value).split("`")[1].split()[1:]) == 0
    course.export()
    assert "42" in page(tmp_path / "site" / "a.html").select_one(".output").text


SECRETS = """def f(x):
    ### BEGIN SOLUTION
    return "secret"
    ### END SOLUTION
### BEGIN HIDDEN TESTS
assert f(0) == "secret"
### END HIDDEN TESTS"""


def test_no_kind_of_solution_reaches_a_student(write, tmp_path):
    answer, tagged = ran("'secret'", 3), ran("'secret'", 4)
    answer.metadata.nbgrader, tagged.metadata.tags = {"solution": True}, ["solution"]
    hint = "<details><summary>Hint</summary>stays</details>"
    text = f"# Q\n\n<details open>\n<summary><b>Solution</b></summary>secret</details>\n\n{hint}"
    used = ran("import helper; f('table.csv')", 2, "secret")
    write("a.ipynb", text, ran("0", 0, "shown"), ran(SECRETS, 1), used, answer, tagged)
    for name in ("helper.py", "table.csv", "marks.csv"):
        (tmp_path / "notebooks" / name).write_text("")
    assert main(["export", "--student", "--slides"]) == 0
    written = {path.name: path for path in (tmp_path / "student").iterdir()}
    assert {"helper.py", "table.csv"} <= set(written) and "marks.csv" not in written
    assert not any("secret" in path.read_text(encoding="utf-8") for path in written.values())
    assert "shown" in written["a.slides.html"].read_text(encoding="utf-8")
    copy = nbformat.read(written["a.ipynb"], 4)
    assert hint in copy.cells[0].source and len(copy.cells) == 5
    space = {}
    exec(copy.cells[2].source, space)
    assert space["f"](0) is None


@pytest.mark.parametrize(
    "options, message",
    [
        (["--student"], "'### BEGIN SOLUTION' without its other half"),
        (["--student", "--out", "notebooks", "--overwrite"], "choose another --out"),
        (["--slides", "--reveal", "notebooks"], "npm install reveal.js"),
    ],
)
def test_what_could_leak_or_lose_a_solution_is_refused(options, message, write, capsys):
    write("a.ipynb", ran("### BEGIN SOLUTION\nx = 1", 1))
    assert main(["export", *options]) == 1 and message in capsys.readouterr().err


@pytest.mark.parametrize("kind, name", [("site", "index.html"), ("student", "a.ipynb")])
def test_an_edited_export_is_replaced_only_when_asked(kind, name, write, tmp_path, capsys):
    write("a.ipynb", "# One")
    command = ["export", "--student"] if kind == "student" else ["export"]
    assert main(command) == 0 and main(command) == 0
    edited = tmp_path / kind / name
    while edited.stat().st_ctime_ns <= (tmp_path / kind / _writing.LIST).stat().st_ctime_ns:
        edited.write_text("mine")
    assert main(command) == 1 and "--overwrite" in capsys.readouterr().err
    assert edited.read_text() == "mine"
    assert main([*command, "--overwrite"]) == 0 and "One" in edited.read_text(encoding="utf-8")


def test_the_students_course_is_ours_without_solutions_and_outputs(tmp_path):
    course.export(tmp_path, ROOT / "notebooks", student=True)
    for path in _notebooks.paths(ROOT / "notebooks"):
        ours, theirs = _notebooks.read(path), _notebooks.read(tmp_path / path.name)
        code = [[c for c in each.cells if c.cell_type == "code"] for each in (ours, theirs)]
        # The same code, which `make test` runs with every answer left empty.
        assert [cell.source for cell in code[0]] == [cell.source for cell in code[1]]
        assert not any(cell.outputs for cell in code[1]) and not _notebooks.solutions(theirs)
        assert "Solution" not in str(theirs) and str(theirs).count("<summary>Hint") == 3
    assert (tmp_path / "docs" / "proofs.md").is_file()


def test_without_slide_types_each_heading_starts_a_slide(write, tmp_path):
    write("a.ipynb", "# One", "more", ran("x", 1), "## Two")
    course.export("deck", slides=True)
    sheets = page(tmp_path / "deck" / "a.slides.html").select(".slides > section .sheet")
    assert [sheet.text.split() for sheet in sheets] == [["One", "more", "x", "out"], ["Two"]]
