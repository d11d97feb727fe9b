"""The manual's code runs, and its names, options and links are real."""

import importlib
import inspect
import re
import shlex
import tomllib

import pytest

import topklib as tk
from tests.conftest import ROOT
from topklib.cli import _parser
from topklib.course import _book

PAGES = {
    path: path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
}
API = PAGES[ROOT / "docs" / "api.md"]


def blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.S)


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/api.md",
        "docs/sets.md",
        "docs/losses.md",
        "docs/selectors.md",
        "docs/experiment.md",
    ],
)
def test_the_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks(PAGES[ROOT / page], "python")), {})
    assert capsys.readouterr().out


def test_the_commands_are_accepted():
    shell = "\n".join(code for text in PAGES.values() for code in blocks(text, "sh"))
    commands = re.findall(r"^topklib (.*)", shell.replace("\\\n", ""), re.M)
    assert len(commands) > 10
    for command in commands:
        _parser().parse_args(shlex.split(command, comments=True))


def test_the_reference_has_every_module_and_every_public_name_has_a_description():
    modules = _book._REFERENCE.split()
    assert set(re.findall(r"`topklib\.([\w.]+)`", API)) == set(modules)
    assert {path.parent.name for path in ROOT.glob("topklib/*/__init__.py")} <= set(modules)
    described = {"__version__"}
    for name in set(modules) - {"data.images"}:
        module = importlib.import_module(f"topklib.{name}")
        for entry in module.__all__:
            value = getattr(module, entry)
            if inspect.isfunction(inspect.unwrap(value)) or inspect.isclass(value):
                assert value.__doc__, entry
            else:
                assert f"`{name}.{entry}`" in API
            described.add(entry)
    assert {n for n in tk.__all__ if not inspect.ismodule(getattr(tk, n))} <= described


def test_the_links_lead_somewhere():
    for page, text in PAGES.items():
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
            target = (page.parent / file).resolve() if file else page
            assert target.exists(), f"{page.name}: {file}"
            if anchor:
                titles = re.findall(r"^#+ (.*)", PAGES[target].lower(), re.M)
                assert anchor in [re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles]


def test_the_drawn_layers_are_those_that_are_enforced():
    (drawing,) = blocks(PAGES[ROOT / "docs" / "development.md"], "text")
    drawn = [line.split("  ")[0] for line in drawing.splitlines()]
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    assert drawn == settings["tool"]["importlinter"]["contracts"][0]["layers"]
