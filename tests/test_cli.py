import os
import subprocess
import sys

import pytest

from topklib import reports
from topklib.cli import main

COMMANDS = [
    "reproduce",
    "lab",
    "report",
    "predict",
    "audit",
    "features",
    "sweep",
    "refresh",
    "export",
]


def python(code, **environment):
    return subprocess.run(
        [sys.executable, "-c", code], env=os.environ | environment, capture_output=True, timeout=120
    )


def test_help_prints_in_any_encoding_and_loads_nothing_heavy():
    code = f"""
import sys
from contextlib import suppress
from topklib.cli import main
for words in [[], *([name] for name in {COMMANDS})]:
    with suppress(SystemExit):
        main([*words, "--help"])
print("猫", *set(sys.modules) & set(["torch", "numpy", "pandas"]))
"""
    done = python(code, PYTHONIOENCODING="cp1252")
    assert (done.returncode, done.stderr) == (0, b"")
    assert done.stdout.count(b"usage: topklib") == len(COMMANDS) + 1
    assert done.stdout.rstrip().endswith(rb"\u732b")


@pytest.mark.skipif(os.name != "posix", reason="elsewhere JupyterLab is a child process")
@pytest.mark.parametrize(
    ("words", "folder"),
    [
        ("--port 9999", "notebooks"),
        ("--port 9999 mine", "mine"),
        ("mine --port 9999", "mine"),
        ("--port=9999 mine", "mine"),
        ("--no-browser mine --ip 127.0.0.1", "mine"),
        ("-y --ServerApp.base_url lab --no-browser", "notebooks"),
    ],
)
def test_options_reach_jupyterlab_with_their_values(words, folder, tmp_path, monkeypatch):
    def start(program, command):
        raise SystemExit(command)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "execv", start)
    with pytest.raises(SystemExit) as started:
        main(["lab", *words.split()])
    given = [word for word in started.value.code[3:] if word != "--allow-root"]
    ours = [str(tmp_path / folder), "--LabApp.default_url=/lab/tree/1_start.ipynb"]
    assert given == [*ours, *(word for word in words.split() if word != "mine")]
    assert os.listdir() == [folder] and (tmp_path / folder / "1_start.ipynb").exists()


@pytest.mark.parametrize("out", ["mine.py", "link.html", "imported_by_mine.py"])
def test_audit_never_writes_over_the_code_that_it_runs(out, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    sys.modules.pop("imported_by_mine", None)
    (tmp_path / "imported_by_mine.py").write_text("from torch.nn.functional import cross_entropy")
    (tmp_path / "mine.py").write_text("from imported_by_mine import cross_entropy as f")
    os.link("mine.py", "link.html")
    assert main(["audit", "mine.py:f", "--out", out]) == 1
    assert "is an input" in capsys.readouterr().err
    assert (tmp_path / out).read_text().startswith("from")


@pytest.mark.parametrize(
    ("words", "keywords"),
    [
        ("report a.csv", {}),
        ("report a.csv --logits --per-class", {"probabilities": False, "per_class": True}),
        ("report a.csv --overwrite --mean-size 2", {"overwrite": True, "mean_size": "2"}),
        ("predict m a.csv", {"model": "m"}),
        (
            "predict m a.csv --probabilities --out b",
            {"model": "m", "probabilities": True, "out": "b"},
        ),
    ],
)
def test_only_what_was_typed_is_passed_on(words, keywords, monkeypatch, capsys):
    given = {}

    def record(**options):
        given.update(options)
        return {"text": "the result", "warnings": []}

    monkeypatch.setattr(reports, words.split()[0], record)
    assert main(words.split()) == 0 and capsys.readouterr().out == "the result\n"
    assert given == {"file": "a.csv"} | keywords


@pytest.mark.parametrize("options", ["--logits --probabilities", "--coverage .9 --mean-size 2"])
def test_options_that_contradict_each_other_are_refused(options, capsys):
    with pytest.raises(SystemExit):
        main(["report", "a.csv", *options.split()])
    assert "not allowed with" in capsys.readouterr().err
