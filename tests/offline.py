"""Chromium with no network, for the exported pages. The benchmarks use this too."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.lab import CHROMIUM


@contextmanager
def browser():
    """Yields a function that opens a file. The page's `problems` are its errors and requests."""
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update"]
        chromium = playwright.chromium.launch(executable_path=CHROMIUM, args=flags)

        def opened(path, width=1280, height=720):
            page = chromium.new_page(viewport={"width": width, "height": height}, offline=True)
            page.problems = []
            page.route(
                lambda url: not url.startswith(("file:", "data:")), lambda route: route.abort()
            )
            page.on("pageerror", lambda error: page.problems.append(str(error)))
            page.on("requestfailed", lambda request: page.problems.append(request.url))
            page.goto(path.as_uri())
            return page

        yield opened
        chromium.close()


def press(slider, key):
    """Press a key on a slider. Returns the milliseconds until the new picture is on the screen."""
    slider.focus()
    slider.evaluate(
        """slider => { window.redrawn = new Promise(resolve => {
            const picture = slider.closest('.panel').querySelector('.topklib-picture');
            addEventListener('keydown', () => {
                const start = performance.now();
                const done = () => requestAnimationFrame(() => resolve(performance.now() - start));
                addEventListener('input', () => picture.decode().then(done), {once: true});
            }, {once: true, capture: true});
            setTimeout(() => resolve(null), 5000);
        }) }"""
    )
    slider.page.keyboard.press(key)
    return slider.page.evaluate("window.redrawn")
