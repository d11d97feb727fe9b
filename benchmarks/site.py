"""The exported site: its size, the time to make it, and milliseconds from a key to the picture."""

import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Result
from tests import lab, offline
from topklib import course


def run() -> Iterator[Result | str]:
    with tempfile.TemporaryDirectory() as name:
        start, site = time.perf_counter(), Path(name)
        course.export(site)
        yield Result(
            "minutes to make, with the notebooks' runs", (time.perf_counter() - start) / 60
        )
        yield Result("megabytes", sum(file.stat().st_size for file in site.rglob("*")) / 1e6, 60)
        if lab.CHROMIUM is None:
            yield "skipped the sliders: needs a chromium on the PATH"
            return
        with offline.browser() as opened:
            for path in sorted(site.glob("[0-9]*.html")):
                for panel in opened(path).locator(".panel").all():
                    slider = panel.locator("input[type=range]:visible").first
                    slider.press("End")
                    times = [offline.press(slider, key) for key in ["ArrowLeft", "ArrowRight"] * 8]
                    label = (
                        f"{path.stem}, {slider.get_attribute('name')} (at most {max(times):.0f})"
                    )
                    yield Result(label, statistics.median(times), at_most=50)
