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


@pytest.mark.parametrize("name", ["5_cardinality.ipynb", "7_explorer.ipynb"])
def test_lambda_and_k_change_the_picture_and_the_numbers(run, name):
    page = run(name)
    assert not [o for cell in lab.outputs(page) for o in cell if o["output_type"] == "error"]
    lab.show_panel(page)
    picture, numbers = page.locator(".topklib-picture"), page.locator(".topklib-numbers")
    for part in (page.get_by_text("Try it.").last, picture, numbers):
        expect(part).to_be_in_viewport(ratio=0.99)
    expect(page.locator(".topklib-still")).to_be_hidden()
    for slider, key in [("λ", "ArrowRight"), ("K up to", "ArrowLeft"), ("K up to", "ArrowLeft")]:
        pixels, text = picture.screenshot(), numbers.text_content()
        lab.press(page, slider, key)
        expect(numbers).not_to_have_text(text, timeout=60_000)
        assert picture.screenshot() != pixels
    if shots := os.environ.get("TOPKLIB_SCREENSHOTS"):
        page.screenshot(path=f"{shots}/{name}.png")
    lab.press(page, "K up to", "Home")
    expect(numbers).to_contain_text("with 1.00 labels", timeout=60_000)
    page.close()


def test_the_first_lesson_opens_takes_typed_values_and_reopens_with_a_picture(run):
    page = run("")
    assert page.evaluate("jupyterapp.shell.currentWidget.context.path") == "1_start.ipynb"
    lab.show_panel(page)
    page.locator(".widget-dropdown select").select_option("hinge")
    boxes = page.locator(".widget-text input")
    for i, value in [(-3, "2.03"), (-2, "-1.02"), (-1, "-1.01")]:
        boxes.nth(i % 6 + boxes.count() - 6).fill(value)
        page.keyboard.press("Enter")
    expect(page.locator(".topklib-numbers")).to_contain_text("ε = 0.015", timeout=60_000)

    page.evaluate("jupyterapp.commands.execute('docmanager:save')")
    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")
    page.close()
    page = run("1_start.ipynb", cells=False)
    lab.show_panel(page, selector=".topklib-still img")
    page.locator(".jupyter-widgets, .jp-OutputArea-output", has_text="Sliders: run").first.wait_for(
        state="attached"
    )
    expect(page.locator(".topklib-still img")).to_be_visible()
    expect(page.get_by_text("model not found")).to_be_hidden()
    page.close()


PRICES = """
import numpy as np
import topklib as tk
from IPython.display import Latex, display
from topklib import reports, ui

names, rng = np.array(["$10-$20", "$20-$30", "$30, or $40"]), np.random.default_rng(0)
scores = rng.normal(size=(300, 3))
data = tk.data.ScoreFile(scores, (3 * scores + rng.gumbel(size=(300, 3))).argmax(1), names)
findings = reports.Findings(tk.compare_sets(scores, data.labels, classes=names), data)
explorer = ui.explore(scores, data.labels, classes=names, lam=0.001, epochs=1)
display(findings.worst_classes(), findings.example(), explorer.children[2], Latex("$x$"))
"""


def test_names_with_dollar_signs_are_not_typeset(run, folder):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(PRICES)])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python"}
    nbformat.write(notebook, folder / "notebooks" / "prices.ipynb")
    page = run("prices.ipynb")
    page.locator(".jp-RenderedLatex mjx-container").wait_for()  # the one real formula, shown last
    for shown in (".jp-OutputArea table", ".jp-OutputArea p", ".topklib-numbers"):
        expect(page.locator(shown).first).to_contain_text("$10-$20")
    assert page.locator(".jp-OutputArea mjx-container").count() == 1
    page.close()
