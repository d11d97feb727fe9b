import os
import subprocess
import sys

import pytest

from topklib.cli import main

COMMANDS = ["reproduce", "lab", "report", "predict", "features", "sweep", "refresh", "export"]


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
