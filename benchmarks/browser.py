"""Median milliseconds from a key press to the new picture, in JupyterLab and Chromium."""

import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Result
from tests import lab

SLIDERS = {
    "1_start": "score of a",
    "2_preliminaries": "W",
    "4_constrained": "n",
    "5_cardinality": "λ",
    "7_explorer": "λ",
    "9_multilabel": "p",
}


def run() -> Iterator[Result | str]:
    if lab.CHROMIUM is None:
        yield "skipped: needs a chromium on the PATH"
        return
    with tempfile.TemporaryDirectory() as folder, lab.jupyterlab(Path(folder)) as opened:
        for name, slider in SLIDERS.items():
            page = opened(f"{name}.ipynb")
            lab.show_panel(page, -1)
            times = []
            for key in ["ArrowRight", "ArrowLeft"] * 8:
                page.wait_for_timeout(300)
                times.append(lab.press(page, slider, key))
            yield Result(f"{name}, {slider}", statistics.median(times), at_most=100)
            page.close()
