"""The decks: what they project, and that they work in Chromium with the network blocked."""

import nbformat
import pytest
from bs4 import BeautifulSoup
from nbformat import v4
from playwright.sync_api import expect

from tests import lab, offline, slides
from tests.conftest import ROOT, unavailable
from topklib import course
from topklib.course import _slides, notebooks

PATHS = notebooks.paths(ROOT / "notebooks")
FIGURE = v4.new_output("display_data", {"image/png": "AAAA"})
PANEL = """
from ipywidgets import Dropdown, IntSlider
from matplotlib.figure import Figure
from topklib import ui

figure = Figure((6, 2))
(dot,) = figure.add_subplot(xlim=(0, 20), ylim=(-1, 1)).plot(0, 0, "o")

def update(x, power):
    dot.set_xdata([x**power])
    return {}, [f"${x} gives ${x**power}"]

ui.Panel({"x": IntSlider(2, 0, 4), "power": Dropdown(options=[1, 2])}, figure, [dot], update)
"""


def typed(cell, kind):
    cell.metadata.slideshow = {"slide_type": kind}
    return cell


def text(source, kind="slide"):
    return typed(v4.new_markdown_cell(source), kind)


def code(source, *outputs):
    return typed(v4.new_code_cell(source, outputs=list(outputs)), "-")


def sheets(*cells):
    page = _slides.deck(v4.new_notebook(cells=list(cells)), "deck")
    return BeautifulSoup(page, "html.parser").select(".sheet")


@pytest.mark.parametrize("path", PATHS, ids=lambda path: path.stem)
def test_no_slide_lacks_a_title_has_too_many_words_or_parts_a_figure_from_its_text(path):
    deck = slides.of(notebooks.read(path))
    assert len(deck) >= 10 and [slide for slide in deck if slide.faults] == []


@pytest.mark.parametrize(
    "cells, faults",
    [
        ([text("# A\n\n" + "word " * 59 + "$a + b$ 0.5"), text("more", "notes")], []),
        ([text("# A\n\n" + "word " * 59), text("and $a + b$", "fragment")], ["61 words"]),
        ([text("# A"), code("x", v4.new_output("stream", text="word " * 60))], ["61 words"]),
        ([text("words")], ["no title"]),
        ([text("# A")], ["nothing but a title"]),
        ([text("# A"), code("x", FIGURE)], ["a figure without its text"]),
        ([text("# A\n\n**Try it.**"), code("x", FIGURE)], ["Try it without a panel"]),
        ([text("# A\n\n```python\nassert x\n```")], ["an assert"]),
    ],
)
def test_the_count_sees_each_fault(cells, faults):
    (slide,) = slides.of(v4.new_notebook(cells=cells))
    assert slide.faults == faults


@pytest.mark.parametrize(
    "source, shown",
    [
        ("x = 1\nassert (\n    x > 0\n)  # why\nx", "x = 1\nx"),
        ("for x in y:\n    if x:\n        assert x\n    assert y\nz", "z"),
        ("for x in y:\n    assert x\n    print(x)", "for x in y:\n    print(x)"),
        ("\n%time x = 1\nε = 'é'; assert ε\ny", "%time x = 1\nε = 'é'\ny"),
        ('x = """\nassert nothing\n"""', 'x = """\nassert nothing\n"""'),
        ("not python !", "not python !"),
        ("assert x", ""),
    ],
)
def test_asserts_are_not_projected_and_all_other_code_is(source, shown):
    (sheet,) = sheets(text("# A"), code(source))
    assert [block.text.strip() for block in sheet.select("pre")] == [shown] * bool(shown)


def test_without_slide_types_each_heading_starts_a_slide():
    one, more, two = map(v4.new_markdown_cell, ["# One", "more", "## Two"])
    found = sheets(one, more, v4.new_code_cell("# x"), two)
    assert [sheet.text.split() for sheet in found] == [["One", "more", "#", "x"], ["Two"]]


@pytest.fixture(scope="module")
def opened():
    if lab.CHROMIUM is None:
        unavailable("browser", "needs a chromium on the PATH")
    with offline.browser() as opener:

        def ready(path):
            page = opener(path)
            page.wait_for_selector(".sheet[style]")
            return page

        yield ready


SEEN = """() => {
    const sheet = document.querySelector('.present .sheet'), box = sheet.getBoundingClientRect();
    return {
        inside: box.left > -1 && box.top > -1 && box.right < 1281 && box.bottom < 721,
        scale: +sheet.style.scale,
        number: Reveal.getIndices().h,
        untypeset: sheet.querySelectorAll('.math:not(:has(svg)), [data-mjx-error]').length,
        raw: /[$\\\\]/.test(sheet.innerText),
        blank: [...sheet.querySelectorAll('img')].some(image => !image.naturalWidth),
    };
}"""


@pytest.mark.slow
def test_every_deck_turns_offline_and_each_slide_is_typeset_and_fits_unshrunk(opened, tmp_path):
    course.export(tmp_path, ROOT / "notebooks", slides=True, sliders=False)
    index = opened(tmp_path / "index.html")
    names = [link.get_attribute("href") for link in index.locator(".sheet a").all()]
    assert names == [f"{path.stem}.slides.html" for path in PATHS] and not index.problems
    good = {"inside": True, "scale": 1, "untypeset": 0, "raw": False, "blank": False}
    for name in names:
        page = opened(tmp_path / name)
        page.evaluate("Reveal.configure({fragments: false})")  # one key, one whole slide
        for number in range(page.locator(".sheet").count()):
            assert page.evaluate(SEEN) == good | {"number": number}, name
            page.keyboard.press("ArrowRight")
        assert not page.problems
        page.close()


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    """A lecturer's deck, with macros, prices, notes and a panel."""
    folder = tmp_path_factory.mktemp("own")
    still = v4.new_output("display_data", {"text/html": '<div class="topklib-still"></div>'})
    cells = [
        text(r"$\newcommand{\risk}{\mathcal R}$", "skip"),
        text("# One\n\n\\$5 or \\$6, $\\text{if $u = 0$}$\n\n$$\\risk \\\\[6pt] a < b$$"),
        text(r"\begin{equation} \risk \label{r} \end{equation} is $\eqref{r}$", "fragment"),
        text(r"Say that $\risk$ is small.", "notes"),
        text("## Two\n\n**Try it.**", "subslide"),
        code(PANEL, FIGURE, still),
        text("## Three\n\nThe end."),
    ]
    cells[-2].metadata.tags = ["no-code-on-slides"]
    nbformat.write(v4.new_notebook(cells=cells), folder / "a.ipynb")
    course.export(folder / "slides", folder, slides=True)
    return folder / "slides" / "a.slides.html"


@pytest.mark.slow
def test_a_lecturers_formulas_and_notes_work_offline(opened, own):
    page = opened(own)
    first = page.locator(".sheet").first
    assert "$5 or $6" in first.inner_text() and "small" not in first.inner_text()
    assert first.locator(".math > mjx-container > svg").count() == 5
    assert not page.locator("[data-mjx-error], [fill=red]").count()  # an unknown macro is red
    assert "(1)" in first.locator(".fragment .math mjx-assistive-mml").nth(1).text_content()
    with page.expect_popup() as popup:
        page.keyboard.press("s")
    notes = popup.value.locator(".speaker-controls-notes .value")
    expect(notes).to_contain_text("is small", timeout=60_000)
    assert notes.locator("svg").count() == 1 and not page.problems


@pytest.mark.slow
def test_sliders_work_on_a_slide_and_leave_the_keys_to_the_lecturer(opened, own):
    page = opened(own)
    title, numbers = page.locator(".present h2"), page.locator(".topklib-numbers")
    slider, picture = page.locator("[name=x]"), page.locator(".whole")
    for key in ("Space", "ArrowRight"):
        page.keyboard.press(key)
    expect(numbers).to_have_text("$2 gives $2")
    before = picture.screenshot()
    slider.click(position={"x": slider.bounding_box()["width"] - 2, "y": 10})
    expect(numbers).to_have_text("$4 gives $4")
    assert picture.screenshot() != before
    for use, key in [
        (lambda: None, "ArrowRight"),
        (lambda: page.locator("[name=power]").select_option(label="2"), "ArrowRight"),
        (lambda: slider.press("ArrowLeft"), "PageDown"),
    ]:
        use()
        expect(title).to_have_text("Two")
        page.keyboard.press(key)
        expect(title).to_have_text("Three")
        page.keyboard.press("PageUp")
    expect(numbers).to_have_text("$3 gives $9")
    page.goto(own.with_name("index.html").as_uri())
    page.go_back()
    x, power = int(slider.input_value()), int(page.locator("[name=power]").input_value()) + 1
    expect(numbers).to_have_text(f"${x} gives ${x**power}")
    assert not page.problems
