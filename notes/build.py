"""Typeset the two notes for the authors: `python -m notes.build`, with Typst on the path.

A note is NAME.typ. It shows NAME.py, and takes its formulas and numbers from `facts`.
"""

import hashlib
import json
import runpy
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import sympy

import topklib as tk

FOLDER = Path(__file__).parent
NAMES = ("top-k", "multilabel")
_TYPST = {"**": "^", "*": " ", "Max": "max", "Min(-k + n, k - 1)": "kappa'", "log": "ln"}


def cases(name: str) -> dict:
    """The counterexamples that a note's code checks."""
    return runpy.run_path(str(FOLDER / f"{name}.py"))["cases"]


def failing(name: str) -> list[tk.claims.Claim]:
    """A paper's bounds that fail."""
    return [claim for claim in tk.CLAIMS if claim.paper == name and "; it holds " in claim.scope]


def _number(x: float) -> str:
    return np.format_float_positional(round(float(x), 12), 2, fractional=False, trim="-")


def _vector(values: list[float]) -> str:
    return ", ".join(f"{x:g}" for x in values).replace("-", "−")


def _proved(claim: tk.claims.Claim) -> str:
    """The least ε, in Typst's notation."""
    (statement,) = claim.statements(False)
    above, below = sympy.fraction(statement.least)
    text = sympy.sstr(above) if below == 1 else f"frac({sympy.sstr(above)}, {sympy.sstr(below)})"
    for old, new in _TYPST.items():
        text = text.replace(old, new)
    return text


def _top_k() -> dict:
    bounds, examples = [], []
    for claim, (theorem, (p, h)) in zip(failing("top-k"), cases("top-k").items(), strict=True):
        bounds.append([claim.name, *claim.printed.split(": "), _proved(claim)])
        t, eps = tk.topk_regret(p, h, 2), tk.surrogate_regret(p, h, claim.loss)
        numbers = t, eps, tk.psi(t, claim.loss, 2, 3, printed=True)
        examples.append([str(theorem), _vector(p), _vector(h), *map(_number, numbers)])
    table = pd.read_csv(FOLDER.parent / "figures" / "chosen_setting.csv", index_col="data")
    measured = {
        x.Index: [f"{x.best:.2f}", f"{x.test_ratio:.2f} ({x.test_coverage:.1%})", f"{x.worst:.2f}"]
        for x in table.itertuples()
    }
    return {"bounds": bounds, "examples": examples, "measured": measured}


def _multilabel() -> dict:
    claims, examples = failing("multilabel"), []
    for bound, f in cases("multilabel").items():
        k = len(f) // 2
        known = tk.multilabel.LabelSetDistribution([[1] * k + [0] * k], [1])
        error = np.abs(f - known.normalised_marginals).max()
        eps = known.regret(f, "ova_n", "square")
        printed = np.sqrt(8 * eps / 2) if bound == "square loss" else 2 * error
        numbers = known.recall_regret(f, k), printed
        examples.append([bound, str(k), _vector(f), *map(_number, numbers)])
    bounds = [[claim.name, claim.printed, claim.scope, claim.corrected] for claim in claims]
    return {"bounds": bounds, "examples": examples}


def facts(name: str) -> dict:
    """What a note takes from the library, and a `checksum` of all that its PDF is made from."""
    found = _top_k() if name == "top-k" else _multilabel()
    files = [FOLDER / file for file in ("style.typ", f"{name}.typ", f"{name}.py")]
    sources = json.dumps([found, *(file.read_text(encoding="utf-8") for file in files)])
    return found | {"checksum": hashlib.sha256(sources.encode()).hexdigest()}


if __name__ == "__main__":
    for name in NAMES:
        given = f"facts={json.dumps(facts(name))}"
        subprocess.run(["typst", "compile", "--input", given, FOLDER / f"{name}.typ"], check=True)
