import os

import pytest
from playwright.sync_api import expect

from tests import lab
from tests.conftest import unavailable


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    if lab.CHROMIUM is None:
        unavailable("browser", "needs a chromium on the PATH")
    with lab.jupyterlab(tmp_path_factory.mktemp("lab")) as opener:
        yield opener


@pytest.mark.parametrize("name", ["5_cardinality.ipynb", "7_explorer.ipynb"])
def test_lambda_and_k_change_the_picture_and_the_numbers(run, name):
    page = run(name)
    assert not [o for cell in lab.outputs(page) for o in cell if o["output_type"] == "error"]
    lab.show_panel(page)
    picture, numbers = page.locator(".topklib-picture"), page.locator(".topklib-numbers")
    for slider, key in [("λ", "ArrowRight"), ("K up to", "ArrowLeft"), ("K up to", "ArrowLeft")]:
        pixels, text = picture.screenshot(), numbers.text_content()
        lab.press(page, slider, key)
        expect(numbers).not_to_have_text(text, timeout=60_000)
        assert picture.screenshot() != pixels
    if folder := os.environ.get("TOPKLIB_SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name}.png")
    lab.press(page, "K up to", "Home")
    expect(numbers).to_contain_text("with 1.00 labels", timeout=60_000)
    page.close()
