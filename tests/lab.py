"""Start the real JupyterLab, and drive it in Chromium. The benchmarks use this too."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
_KERNEL = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
_OFFLINE = [
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.news_url=None",
    "--LabApp.extension_manager=readonly",
]


def _address(server, runtime):
    """The server picks a free port, and writes it into its runtime folder."""
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        for file in runtime.glob("jpserver-*.json"):
            if (text := file.read_text()).rstrip().endswith("}"):
                return json.loads(text)["url"]
        time.sleep(0.2)
    raise RuntimeError("JupyterLab did not start")


@contextmanager
def jupyterlab(folder):
    """`topklib lab` in `folder`. Yields a function that opens a notebook and runs all its cells."""
    token, home = secrets.token_hex(16), folder / "jupyter"
    places = ("JUPYTER_RUNTIME_DIR", "JUPYTER_CONFIG_DIR", "JUPYTERLAB_WORKSPACES_DIR")
    environment = os.environ | {name: str(home / name) for name in places}
    options = ["--no-browser", "--ip=127.0.0.1", "--port=0", "--LabApp.expose_app_in_browser=True"]
    server = subprocess.Popen(
        [sys.executable, "-m", "topklib", "lab", *options, *_OFFLINE, "--log-level=ERROR"],
        cwd=folder,
        env=environment | {"JUPYTER_TOKEN": token},
    )
    try:
        address = _address(server, home / "JUPYTER_RUNTIME_DIR")
        with sync_playwright() as playwright:
            flags = ["--disable-background-networking", "--disable-component-update"]
            browser = playwright.chromium.launch(executable_path=CHROMIUM, args=flags)

            def run(name, cells=True):
                page = browser.new_page(viewport={"width": 1280, "height": 720})
                page.set_default_timeout(300_000)
                place = f"lab/workspaces/w{secrets.token_hex(4)}/tree/{name}" if name else ""
                page.goto(f"{address}{place}?token={token}")
                page.wait_for_function(f"{_KERNEL}?.status === 'idle'", polling=200)
                if cells:
                    page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
                return page

            yield run
            browser.close()
    finally:
        server.terminate()
        server.wait(60)


def outputs(page):
    """Every cell's outputs, also those that are scrolled out of sight."""
    return page.evaluate(
        "jupyterapp.shell.currentWidget.model.toJSON().cells.map(cell => cell.outputs ?? [])"
    )


def panels(page):
    """The numbers of the cells that show a panel."""
    return [i for i, cell in enumerate(outputs(page)) if "Sliders: run" in json.dumps(cell)]


def show_panel(page, which=0):
    """Scroll to the instructions above a panel, since JupyterLab draws only what is in sight."""
    places, selector = panels(page), ".topklib-picture"
    scroll = f"jupyterapp.shell.currentWidget.content.scrollToItem({places[which] - 1}, 'start')"
    page.evaluate(scroll)
    page.locator(selector).first.wait_for()
    page.wait_for_function(f"document.querySelector('{selector}').naturalWidth > 0")
    page.wait_for_timeout(1000)  # JupyterLab scrolls once more when it knows the cells' heights
    page.evaluate(
        f"jupyterapp.shell.currentWidget.content.widgets[{places[which] - 1}].node.scrollIntoView()"
    )


def press(page, slider, key):
    """Press a key on a slider. Returns the milliseconds until the new picture is on the screen."""
    label = page.get_by_text(slider, exact=True)
    handle = page.locator(".widget-slider", has=label).last.locator(".noUi-handle")
    handle.focus()
    handle.evaluate(
        """handle => { window.redrawn = new Promise((resolve, reject) => {
            let start;
            const done = () => requestAnimationFrame(() => resolve(performance.now() - start));
            const begin = () => start = performance.now();
            addEventListener('keydown', begin, {once: true, capture: true});
            const picture = handle.closest('.jp-OutputArea').querySelector('.topklib-picture');
            picture.addEventListener('load', done, {once: true});
            setTimeout(() => reject(new Error('the picture did not change')), 60000);
        }) }"""
    )
    page.keyboard.press(key)
    return page.evaluate("window.redrawn")
