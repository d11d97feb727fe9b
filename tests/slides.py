"""What the slides project. `python -m tests.slides NOTEBOOK...` lists those that break a rule."""

import re
import sys
from dataclasses import dataclass
from pathlib import Path

from bs4 import BeautifulSoup

from topklib.course import _slides, notebooks

LIMIT = 60
"""Words below the title: in prose, tables, code and output. A formula is one, and a number none."""


@dataclass
class Slide:
    title: str
    words: int
    faults: list[str]


def words(text):
    return sum(bool(re.search(r"[^\W\d_]", each)) for each in text.split())


def _judged(sheet):
    for unseen in sheet.select("aside, style, details > :not(summary), .topklib-still > p"):
        unseen.extract()
    for lines in sheet.select(".topklib-still > div"):  # a panel has room for three lines
        lines.string = " ".join(list(lines.strings)[:3])
    for formula in sheet.select(".math, .output_latex"):
        formula.string = "x"
    first = sheet.select_one(".cell :is(h1, h2, h3, h4, p, pre, table, li, img)")
    title = first.extract().text if first and first.name.startswith("h") else ""
    for block in sheet.select("th, td, li, p, div"):
        block.append(" ")
    count, figures = words(sheet.text), sheet.select(".output_png")
    prose = sum(words(each.text) for each in sheet.select(".text_cell"))
    rules = {
        "no title": not title,
        "a second title": sheet.select("h1, h2, h3, h4"),
        "nothing but a title": not count and not figures,
        f"{count} words": count > LIMIT,
        "a figure without its text": figures and not prose,
        "two figures": len(figures) > 1,
        "Try it without a panel": "Try it." in sheet.text and not sheet.select(".topklib-still"),
        "an assert": any(re.search(r"\bassert\b", code.text) for code in sheet.select("pre")),
    }
    return Slide(title, count, [fault for fault, found in rules.items() if found])


def of(notebook):
    """The slides of a notebook, without its solutions."""
    notebook.cells = [cell for cell in notebook.cells if not notebooks.tagged(cell, "solution")]
    page = BeautifulSoup(_slides.deck(notebook, "deck"), "html.parser")
    return [_judged(sheet) for sheet in page.select(".sheet")]


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:]):
        slides = of(notebooks.read(path))
        print(f"{path.name}: {len(slides)} slides")
        for number, slide in enumerate(slides, 1):
            if slide.faults:
                print(f"  {number}. {slide.title or '?'}: {', '.join(slide.faults)}")
