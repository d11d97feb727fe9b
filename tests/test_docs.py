"""The manual's code runs, and its names, options and links are real."""

import importlib
import inspect
import re
import shlex
import tomllib

import pytest

from tests.conftest import ROOT
from topklib.cli import _parser

PAGES = {
    path: path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
}
API = PAGES[ROOT / "docs" / "api.md"]
SECTIONS = dict(re.findall(r"^## `([\w.]+)`\n(.*?)(?=^## |\Z)", API, re.M | re.S))


def blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.S)


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", ["README.md", "docs/api.md", "docs/sets.md", "docs/losses.md", "docs/experiment.md"]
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


def documented(section):
    """The names in a table's first column, each with the arguments that it shows."""
    cells = " ".join(re.findall(r"^\| (`.*?) \|", section, re.M))
    return dict(re.findall(r"`(\w+)(?:\((.*?)\))?`", cells))


def test_the_reference_lists_exactly_the_public_names():
    subpackages = {f"topklib.{path.parent.name}" for path in ROOT.glob("topklib/*/__init__.py")}
    assert set(SECTIONS) == subpackages | {"topklib", "topklib.data.images"}
    everywhere = documented(API)
    for name in subpackages | {"topklib"}:
        module, listed = importlib.import_module(name), documented(SECTIONS[name])
        public = {n for n in module.__all__ if not inspect.ismodule(getattr(module, n))}
        assert set(listed) <= public <= {"__version__", *everywhere}
        for entry, arguments in listed.items():
            if arguments:
                real = inspect.signature(getattr(module, entry)).parameters
                assert set(arguments.split(", ")) <= set(real), entry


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
