"""The book, in Chromium with the network blocked."""

import base64
import io
import re
from contextlib import redirect_stderr
from functools import cache
from urllib.parse import unquote, urldefrag

import pytest
from bs4 import BeautifulSoup
from nbformat.v4 import new_code_cell, new_markdown_cell, new_output
from PIL import Image
from playwright.sync_api import expect

from tests import lab, offline
from tests.conftest import ROOT, unavailable
from tests.test_exports import holding, marked, put, ran, write
from topklib import course

pytestmark = pytest.mark.slow

PROSE = """() => {
    const body = document.querySelector('article').cloneNode(true);
    body.querySelectorAll('pre, code, script, style, mjx-container').forEach(each => each.remove());
    return body.textContent;
}"""
FORMULAS = r"""# Fish & chips $x$

$\newcommand{\risk}{\mathcal R}$ A macro $\risk$, and $\text{if $u = 0$}$, in a line
$$a_1 * b_1 \\[6pt] c_1 * d_1$$
\begin{align} x &= 1 \label{one} \\[6pt] y &< 2 \end{align}
See \eqref{one} and [more](./10_extra.ipynb#Some-More), [notes](notes/a.md) and [gone](gone.ipynb).

**Theorem (Fish).** If

$$x > 0,$$

then it swims.

Outside.

**Lemma 20.** Theirs.

**Corollary.** Ours."""
PICTURES = """<img src="attachment:tree.png" width="200"> ![](<attachment:small tree.png>)
![](pictures/my%20dot.png) ![lost](attachment:lost.png)
<video src="clip.webm" preload="none"></video>"""
PANEL = """from ipywidgets import IntSlider
from matplotlib.figure import Figure
from topklib import ui
figure = Figure((2, 2))
marks = figure.add_subplot(ylim=(0, 4)).plot(0, "o")
def update(x):
    marks[0].set_ydata([x])
    return {}, [f"the square is {x * x}"]"""


@pytest.fixture(scope="module")
def opened():
    if lab.CHROMIUM is None:
        unavailable("browser", "needs a chromium on the PATH")
    with offline.browser() as opener:

        def typeset(path, **size):
            page = opener(path, **size)
            page.evaluate("MathJax.startup.promise")
            return page

        yield typeset


def exported(folder, notebooks, **options):
    """The lines that the export prints."""
    with redirect_stderr(io.StringIO()) as said:
        course.export(folder, notebooks, **options)
    return said.getvalue().splitlines()


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    folder = tmp_path_factory.mktemp("course") / "notebooks"
    put(folder / "pictures" / "my dot.png")
    Image.new("RGB", (4, 4)).save(folder / "pictures" / "my dot.png")
    dot = {
        "image/png": base64.b64encode((folder / "pictures" / "my dot.png").read_bytes()).decode()
    }
    put(folder / "clip.webm")
    put(folder / "notes" / "a.md", "Back to [the lesson](../10_extra.ipynb).")
    pictures = new_markdown_cell(PICTURES, attachments={"tree.png": dot, "small tree.png": dot})
    shown = [{"text/latex": r"$\sqrt{y}$"}, {"application/vnd.plotly.v1+json": {}}]
    outputs = [new_output("display_data", data) for data in shown]
    shows = new_code_cell("show()", outputs=outputs, execution_count=2)
    write(folder / "2_text only.ipynb", FORMULAS, pictures, ran("1", "$5 or <b>$6"), shows)
    write(folder / "3_marked.ipynb", *marked()[1:])
    still = [dot, {"text/html": '<div class="topklib-still">still</div>'}]
    outputs = [new_output("display_data", data) for data in still]
    code = 'ui.Panel({"x": IntSlider(1, 1, 3, description="x")}, figure, marks, update)'
    panel = new_code_cell(code, outputs=outputs, execution_count=2)
    write(folder / "10_extra.ipynb", "## Some More\n\nA zebra.", ran(PANEL, ""), panel)
    return folder.parent / "site", exported(folder.parent / "site", folder, manual=False)


def require_live_links(site):
    read = cache(lambda path: path.read_text(encoding="utf-8"))
    for path in (path for path in site.rglob("*.html") if "_static" not in path.parts):
        for link in re.findall(r'<\w[^<>]* (?:href|src)="(?!https?:)([^"]*)"', read(path)):
            file, anchor = map(unquote, urldefrag(link))
            target = (path.parent / file.partition("?")[0]).resolve() if file else path
            assert target.is_file(), f"{path.name}: {link}"
            assert not anchor or f'id="{anchor}"' in read(target), f"{path.name}: {link}"


def require_typeset_and_offline(page):
    assert not re.findall(r".{,30}(?:\$|\\[A-Za-z(\[]).{,30}", page.evaluate(PROSE)), page.url
    assert not page.locator('[data-mjx-error], mjx-container [fill="red"]').count(), page.url
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert not page.problems


def test_a_lecturers_formulas_pictures_and_theorems_show(opened, tiny):
    site, said = tiny
    assert not [line for line in said if re.search("WARNING|ERROR", line)]
    assert all(any(name in line for line in said) for name in ("gone.ipynb", "lost.png", "plotly"))
    require_live_links(site)
    page = opened(site / "2_text only.html")
    require_typeset_and_offline(page)
    assert page.locator("article img").count() == 3 and page.locator("video[src]").count() == 1
    assert page.locator("article mjx-container[display]").count() == 3
    assert page.locator('article mjx-container svg a[href="#mjx-eqn%3Aone"]').count() == 1
    titles = page.locator(".theorem .admonition-title").all_text_contents()
    assert titles == ["Theorem 2.1 (Fish)", "Lemma 20", "Corollary 2.2"]
    box = page.locator(".theorem").first.text_content()
    assert "it swims" in box and "Outside" not in box
    for text in ("$5 or <b>$6", "only in JupyterLab"):
        expect(page.locator("article")).to_contain_text(text)
    link = page.get_by_text("Download this notebook").get_attribute("href")
    assert unquote(link) == "2_text only.ipynb"


def test_no_file_of_the_book_has_what_is_marked(tiny):
    assert not holding(tiny[0], "s3cret") and not holding(tiny[0], "n3ver")
    assert holding(tiny[0], "shown alone") == {"3_marked.html"}


def test_search_leads_to_folded_code_and_sliders_that_work(opened, tiny):
    page = opened(tiny[0] / "search.html")
    page.locator("main input[name=q]").first.fill("zebra")
    page.keyboard.press("Enter")
    page.locator("#search-results a").first.click()
    expect(page.get_by_text("IntSlider").first).to_be_hidden()
    page.get_by_text("Show the set-up code").click()
    expect(page.get_by_text("IntSlider").first).to_be_visible()
    panel = page.locator("[data-frames]")
    assert page.locator(".cell_output img").count() == panel.locator("img").count()  # no still
    before = panel.locator(".whole").screenshot()
    panel.locator("[name=x]").press("End")
    expect(panel).to_contain_text("the square is 9")
    assert panel.locator(".whole").screenshot() != before and not page.problems


def test_our_book_builds_with_no_warning_and_fits_a_phone(opened, tmp_path):
    said = exported(tmp_path, ROOT / "notebooks", sliders=False)
    assert said[1:-1] == ["Copied: index.md."]
    require_live_links(tmp_path)
    sets = BeautifulSoup((tmp_path / "api/topklib.sets.html").read_bytes(), "html.parser")
    assert sets.find(id="topklib.sets.AdaptiveTopK.predict_set")
    assert not holding(tmp_path, "Solution to") and not holding(tmp_path, "No answer yet")
    for name in ("index", "3_comp_sum", "8_your_scores", "docs/proofs", "api/topklib.theory"):
        page = opened(tmp_path / f"{name}.html", width=375)
        require_typeset_and_offline(page)
        assert page.evaluate("document.documentElement.scrollWidth") == 375, name
        page.close()
