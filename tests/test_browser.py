import os

import nbformat
import pytest
from playwright.sync_api import expect

from tests import lab
from tests.conftest import unavailable

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("lab")


@pytest.fixture(scope="module")
def run(folder):
    if lab.CHROMIUM is None:
        unavailable("browser", "needs a chromium on the PATH")
    with lab.jupyterlab(folder) as opener:
        yield opener


def stills(page):
    """A panel's still picture and its caption."""
    area = page.locator(".jp-OutputArea:has(.topklib-still)")
    return area.locator(".jp-RenderedImage, .topklib-still")


def test_the_first_lesson_opens_takes_typed_values_and_reopens_with_a_picture(run):
    page = run("")
    assert page.evaluate("jupyterapp.shell.currentWidget.context.path") == "1_start.ipynb"
    assert not [o for cell in lab.outputs(page) for o in cell if o["output_type"] == "error"]
    lab.show_panel(page)
    for part in (page.get_by_text("Try it.").last, page.locator(".topklib-numbers")):
        expect(part).to_be_in_viewport(ratio=0.99)
    assert [still.is_visible() for still in stills(page).all()] == [False, False]
    page.locator(".widget-dropdown select").select_option("hinge")
    assert page.locator(".noUi-base").last.bounding_box()["width"] >= 200  # a pixel for each stop
    boxes = page.locator(".widget-text input")
    for i, value in [(-5, "2.03"), (-3, "-1.02"), (-1, "-1.01")]:
        boxes.nth(boxes.count() + i).fill(value)
        page.keyboard.press("Enter")
    expect(page.locator(".topklib-numbers")).to_contain_text("ε = 0.015", timeout=60_000)

    page.evaluate("jupyterapp.commands.execute('docmanager:save')")
    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")
    page.close()
    page = run("1_start.ipynb", cells=False)
    page.evaluate(f"jupyterapp.shell.currentWidget.content.scrollToItem({lab.panels(page)[0]})")
    error = page.get_by_text("model not found")
    error.wait_for(state="attached")
    expect(error).to_be_hidden()
    assert [still.is_visible() for still in stills(page).all()] == [True, True]
    page.close()


EXPLORER = """
import numpy as np
import topklib as tk
from IPython.display import Latex, display
from topklib import reports, ui

names, rng = np.array(["$10-$20", "$20-$30", "$30, or $40", "d", "e"]), np.random.default_rng(0)
scores = 2 * rng.normal(size=(600, 5))
data = tk.data.ScoreFile(scores, (scores + rng.gumbel(size=(600, 5))).argmax(1), names)
findings = reports.Findings(tk.compare_sets(scores, data.labels, classes=names), data)
explorer = ui.explore(scores, data.labels, classes=names, epochs=1)
"""
BROKEN = """
from ipywidgets import IntSlider
from matplotlib.figure import Figure

figure = Figure((1, 1))
marks = figure.add_subplot().plot(0, "o")
ui.Panel({"x": IntSlider(1, description="x")}, figure, marks, lambda x: ({}, [f"1/x is {1 / x}"]))
"""


@pytest.fixture(scope="module")
def page(run, folder):
    """A short notebook with the explorer, a panel that can fail, and names with dollar signs."""
    names = 'display(findings.worst_classes(), findings.example(), Latex("$x$"))'
    sources = EXPLORER, "explorer", BROKEN, names
    cells = [nbformat.v4.new_code_cell(code) for code in sources]
    link = "../docs/proofs.md#the-piecewise-linear-losses-theorems-7-18-and-19"
    cells.append(nbformat.v4.new_markdown_cell(f"[the proof]({link})"))
    notebook = nbformat.v4.new_notebook(cells=cells)
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python"}
    nbformat.write(notebook, folder / "notebooks" / "own.ipynb")
    return run("own.ipynb")


def test_lambda_and_k_change_the_picture_and_the_numbers(page):
    lab.show_panel(page)
    picture, numbers = (page.locator(f".topklib-{part}").first for part in ("picture", "numbers"))
    for slider, key in [("λ", "End"), ("λ", "Home"), ("K up to", "ArrowLeft")]:
        pixels, text = picture.screenshot(), numbers.text_content()
        lab.press(page, slider, key)
        expect(numbers).not_to_have_text(text, timeout=60_000)
        assert picture.screenshot() != pixels
    if shots := os.environ.get("TOPKLIB_SCREENSHOTS"):
        page.screenshot(path=f"{shots}/explorer.png")
    box = page.locator(".widget-text input[type=number]").first
    for key, stop in [("ArrowUp", "0.0013"), ("ArrowUp", "0.0016"), ("ArrowDown", "0.0013")]:
        box.press(key)
        expect(box).to_have_value(stop, timeout=60_000)
    lab.press(page, "K up to", "Home")
    expect(numbers).to_contain_text("with 1.00 labels", timeout=60_000)


def test_a_panel_shows_its_error_and_recovers(page):
    lab.show_panel(page, 1)
    for key, text in [("ArrowLeft", "ZeroDivisionError: division by zero"), ("End", "1/x is 0.01")]:
        lab.press(page, "x", key)
        expect(page.locator(".topklib-numbers").last).to_have_text(text, timeout=60_000)


def test_names_with_dollar_signs_are_not_typeset(page):
    page.evaluate("jupyterapp.shell.currentWidget.content.scrollToItem(3)")
    page.locator(".jp-RenderedLatex mjx-container").wait_for()  # the one real formula, shown last
    for shown in (".jp-OutputArea table", ".jp-OutputArea > * p:visible", ".topklib-numbers"):
        expect(page.locator(shown).first).to_contain_text("$")
    assert page.locator(".jp-OutputArea mjx-container").count() == 1


def test_a_link_to_a_proof_opens_at_its_section(page):
    page.evaluate("jupyterapp.shell.currentWidget.content.scrollToItem(4)")
    page.get_by_role("link", name="the proof").click()
    expect(page.get_by_role("heading", name="The piecewise")).to_be_in_viewport(timeout=60_000)
