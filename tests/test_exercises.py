"""Each check accepts its solution, and refuses a plausible wrong answer and an empty one."""

import numpy as np
import pytest
import sympy as sp
import torch

import topklib as tk
from tests.conftest import ROOT
from topklib import course
from topklib.course import notebooks
from topklib.course._answers import CHECKS

p, g, q, lam, k, n, c, m = sp.symbols("p g q lam k n c m")
CAT = [0.5, 0.4, 0.1]


def mean_focal(scores, labels):
    own = scores.softmax(1)[range(len(labels)), labels]
    return (-((1 - own) ** 2) * own.log()).mean()


# A wrong answer to each exercise, and words of the remark that it must get.
WRONG = {
    "1.1": (0.3, "one list is worse"),
    "1.2": (lambda p: p, "their softmax is"),
    "1.3": ([10, 0, 1], "MAE regret is 5.4e-05"),
    "2.1": (lambda scores, k: np.argsort(-scores, kind="stable")[:k], "highest index"),
    "2.2": (0.184, "approximation error"),
    "2.3": (p * (1 - g), "other labels"),
    "3.1": (sp.S.One, "risk at s = p"),
    "3.2": (CAT, [1, -1, 0], "where the theorem claims"),
    "3.3": (4, "printed bound"),
    "4.1": (lambda s, y: np.maximum(0, 1 + np.delete(s, y)).sum(), "Subtract the mean"),
    "4.2": (2 * p - 1, "best score"),
    "4.3": (CAT, [1, 0, -1], "t = 0"),
    "5.1": (q, "ln 2"),
    "5.2": (lambda p, ks, lam: min(ks, key=lambda k: lam * np.log(k) - p[:k].sum()), "Sort p"),
    "5.3": ([0.4, 0.3, 0.2, 0.1], "k = 2 is a best size"),
    "6.1": (0.48, "top-5"),
    "6.2": (lambda p, lam: (p > lam).sum(), "never empty"),
    "6.3": (lam * sp.log(2), "together"),
    "7.1": (1.44, "is enough"),
    "7.2": (1 - lam * n, "should be 0.8371"),
    "7.3": ([0.97, 0.01, 0.01, 0.01], [0.4, 0.3, 0.2, 0.1], "k = 1 for `sure`"),
    "8.1": (lambda v, c: np.sort(v)[int(np.ceil(len(v) * c)) - 1], "N + 1"),
    "8.2": (1 / (1 - c), "new row"),
    "8.3": (0.9, "average"),
    "9.1": (lambda y, p: p @ y, "plain marginals"),
    "9.2": (0.4, "its precision"),
    "9.3": (1 / (m + 1), "share of city"),
    "10.1": (mean_focal, "each row"),
    "10.2": ([0.5, 0.4, 0.1], "top two labels are right"),
    "10.3": (0.125, "printed bound"),
}


def exercises():
    """The code of the empty answer, of the check, and of the solution with that check."""
    for path in notebooks.paths(ROOT / "notebooks"):
        notebook = notebooks.read(path)
        graded = [cell.source for cell in notebook.cells if "nbgrader" in cell.metadata]
        for empty, check, solved in zip(
            graded[::2], graded[1::2], notebooks.solutions(notebook), strict=True
        ):
            yield check.split('"')[1], (empty, check, solved)


EXERCISES = dict(exercises())


def test_every_check_has_an_exercise():
    assert list(EXERCISES) == list(CHECKS) == list(WRONG)


@pytest.mark.parametrize("name", EXERCISES)
def test_a_check(name, capsys):
    empty, check, solved = EXERCISES[name]
    space = {"np": np, "sp": sp, "torch": torch, "tk": tk, "course": course}
    space |= {module: getattr(tk, module) for module in ("theory", "sets", "multilabel")}
    exec(empty, space)
    assert not eval(check, space) and "No answer yet" in eval(check, space).message
    exec(solved, space)
    assert eval(check, space), eval(check, space).message
    assert capsys.readouterr().out

    *answer, words = WRONG[name]
    feedback = course.check(name, *answer)
    assert not feedback and words in feedback.message
    for nonsense in ("0.4 or so", [], float("nan"), lambda: 1 / 0, sp.Symbol("z")):
        assert not course.check(name, *[nonsense] * len(answer))


def test_under_nbgrader_only_a_right_answer_passes(monkeypatch):
    monkeypatch.setenv("NBGRADER_EXECUTION", "autograde")
    assert course.check("1.1", sp.Rational(2, 5))
    for answer in (..., 0.3):
        with pytest.raises(AssertionError):
            course.check("1.1", answer)
