"""The notes for the authors: their code runs without topklib, and their PDFs are up to date."""

import re
import subprocess
import sys

import pytest

import topklib as tk
from notes import build


@pytest.mark.parametrize("name", build.NAMES)
def test_the_code_finds_what_the_library_does(name):
    file = build.FOLDER / f"{name}.py"
    assert re.findall(r"import \w+", file.read_text(encoding="utf-8")) == ["import numpy"]
    lines = subprocess.check_output([sys.executable, file], text=True).splitlines()
    examples = build.facts(name)["examples"]
    assert len(lines) == len(build.failing(name)) > 0
    for line, (title, _, _, *numbers) in zip(lines, examples, strict=True):
        found = re.findall(r"[=<>] ([^\s,]+)", line)
        assert f"{title}:" in line
        assert list(map(float, found)) == pytest.approx(list(map(float, numbers)), abs=1e-12)


def test_the_top_k_examples_are_allowed_and_obey_the_true_bounds():
    cases = build.cases("top-k").items()
    for claim, (theorem, (p, scores)) in zip(build.failing("top-k"), cases, strict=True):
        assert claim.name.split(",")[0] == f"Theorem {theorem}"
        assert len(set(scores)) == 3 and (not claim.loss.constrained or abs(sum(scores)) < 1e-12)
        eps = tk.surrogate_regret(p, scores, claim.loss)
        assert tk.topk_regret(p, scores, 2) <= tk.regret_bound(eps, claim.loss, 2, 3)


@pytest.mark.parametrize("name", build.NAMES)
def test_the_pdf_was_made_from_todays_claims(name):
    is_current = (
        build.facts(name)["checksum"].encode() in (build.FOLDER / f"{name}.pdf").read_bytes()
    )
    assert is_current, "run python -m notes.build"
