"""The exported course and its slides, in Chromium with the network blocked."""

import os
import re
import shutil
from urllib.parse import unquote, urldefrag

import numpy as np
import pytest
from bs4 import BeautifulSoup

from tests import lab, offline
from tests.conftest import ROOT, unavailable
from topklib import course, sets, theory

pytestmark = pytest.mark.slow

LESSON = "5_cardinality.ipynb"
PROSE = """() => {
    document.querySelectorAll('details').forEach(each => each.open = true);
    const body = document.body.cloneNode(true);
    body.querySelectorAll('pre, script, style').forEach(each => each.remove());
    return body.textContent;
}"""
RAW_TEX = re.compile(r"\$|\\[A-Za-z(\[]")


@pytest.fixture(scope="module")
def opened():
    if lab.CHROMIUM is None:
        unavailable("browser", "needs a chromium on the PATH")
    with offline.browser() as opener:
        yield opener


def require_live_links(page, path):
    ours = "a[href]:not(.slide-number a)"
    for link in page.eval_on_selector_all(ours, "all => all.map(a => a.getAttribute('href'))"):
        if not link.startswith("https://"):
            file, anchor = map(unquote, urldefrag(link))
            target = path.parent / file if file else path
            assert target.is_file(), f"{path.name}: {link}"
            assert not anchor or f'id="{anchor}"' in target.read_text(encoding="utf-8"), link
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")


def move(panel, **wanted):
    """Set sliders by the values that they show, and return the panel's words."""
    for name, value in wanted.items():
        control = panel.locator(f"[name={name}]")
        shown = panel.locator("label", has=panel.page.locator(f"[name={name}]")).locator("output")
        control.press("Home")
        for _ in range(int(control.get_attribute("max"))):
            if shown.text_content() != f"{value:g}":
                control.press("ArrowRight")
        assert shown.text_content() == f"{value:g}"
    return panel.locator(".topklib-numbers").text_content()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Of one lesson, with the pages of the manual that it leads to."""
    folder = tmp_path_factory.mktemp("course")
    (folder / "notebooks").mkdir()
    shutil.copy(ROOT / "notebooks" / LESSON, folder / "notebooks")
    course.export(folder / "site", folder / "notebooks")
    return folder / "site"


def test_pages_are_typeset_and_linked_and_fit_a_phone(opened, site):
    pages = sorted(site.glob("*.html"))
    assert {"index.html", "5_cardinality.html", "proofs.html"} <= {path.name for path in pages}
    for path in pages:
        page = opened(path, width=375)
        assert not RAW_TEX.findall(page.evaluate(PROSE)), path.name
        assert page.title() == page.locator("h1").text_content()
        assert page.evaluate("document.documentElement.scrollWidth") == 375, path.name
        require_live_links(page, path)
        assert not page.problems
        page.close()


def test_sliders_replace_the_still_picture_and_show_the_librarys_numbers(opened, site):
    page = opened(site / "5_cardinality.html")
    still = page.locator(".output_area:has(+ .output_area .panel) img")
    assert still.count() == 1 and still.is_hidden() and not page.locator(".topklib-still").count()
    problem, panel = theory.softmax_problem(n=10, sharpness=5), page.locator(".panel")
    pictures = set()
    for lam, ks in [(0.01, [1, 2, 4, 8]), (0.2, [1, 2, 4, 8]), (0.01, [1, 2])]:
        sizes = sets.plug_in_k(problem.p, ks, lam, probabilities=True)
        hits = np.sort(problem.p)[:, ::-1].cumsum(1)[np.arange(len(sizes)), sizes - 1]
        expected = f"accuracy {hits.mean():.3f} with {sizes.mean():.2f} labels"
        assert expected in move(panel, k_max=ks[-1], lam=lam)
        pictures.add(panel.locator(".whole").screenshot())
    assert len(pictures) == 3 and not page.problems


def test_no_slide_overflows_or_is_too_small_to_read(opened, tmp_path):
    reveal = os.environ.get("TOPKLIB_REVEAL")
    course.export(tmp_path, ROOT / "notebooks", slides=True, reveal=reveal)
    decks = sorted(tmp_path.glob("*.slides.html"))
    assert len(decks) == 10
    for path in decks:
        page = opened(path)
        count = len(BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser").select(".sheet"))
        assert count >= 8 and not RAW_TEX.findall(
            page.locator(".slides").evaluate(PROSE.replace("each.open = true", "each"))
        )
        require_live_links(page, path)
        if reveal:
            page.wait_for_function("Reveal.isReady()")
            page.evaluate("Reveal.configure({fragments: false})")  # one key press, one whole slide
        for i in range(count):
            sheet = page.locator(".sheet").nth(i)
            box = sheet.bounding_box()
            assert box["x"] > -1 and box["x"] + box["width"] < 1281, (path.name, i)
            assert box["y"] > -1 and box["y"] + box["height"] < 721, (path.name, i)
            assert sheet.evaluate("sheet => sheet.scrollWidth <= sheet.offsetWidth")
            assert float(sheet.get_attribute("data-scale")) >= 0.7, (path.name, i)
            page.keyboard.press("ArrowRight")
        page.close()
