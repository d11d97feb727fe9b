"""Each check accepts its solution, and refuses the usual wrong answers and an empty one."""

import numpy as np
import pytest
import sympy as sp
import torch

import topklib as tk
from tests.conftest import ROOT
from topklib import course, theory
from topklib.course import notebooks
from topklib.course._answers import CHECKS

p, g, q, lam, k, n, c, m = sp.symbols("p g q lam k n c m")
CAT = [0.5, 0.4, 0.1]


def focal(scores, labels, power=2):
    own = scores.softmax(1)[range(len(labels)), labels]
    return -((1 - own) ** power) * own.log()


def bayes(price, order=lambda p: np.sort(p)[::-1]):
    return lambda p, ks, lam: min(ks, key=lambda k: lam * price(k) - order(p)[:k].sum())


def at_index(index):
    return lambda values, c: np.sort(values)[int(index(len(values), c))]


# An exercise, a wrong answer, and words of the remark that it must get.
WRONG = [
    ("1.1", 0.3, "one list is worse"),
    ("1.1", 0.5, "Subtract"),
    ("1.1", 40, "not per cent"),
    ("1.1", 0.9, "too large"),
    ("1.1", None, "`print`"),
    ("1.2", lambda p: p, "should be p"),
    ("1.2", lambda p: -np.log(p), "should be p"),
    ("1.2", lambda p: np.log(CAT), "must be 4 numbers"),
    ("1.2", lambda p: print(np.log(p)), "`print`, and not `return`"),
    ("1.3", [10, 0, 1], "MAE regret is 5.4e-05"),
    ("1.3", [30, 1, 0], "t = 0"),
    ("2.1", lambda s, k: np.argsort(-s, kind="stable")[:k], "highest index"),
    ("2.1", lambda s, k: np.argsort(-s, kind="stable")[:k] * 1.0, "gives [0, 1], not [3, 2]"),
    ("2.1", lambda s, k: np.argsort(s, kind="stable")[-k:], "best first"),
    ("2.1", lambda s, k: sorted(s, reverse=True)[:k], "their labels"),
    ("2.2", 0.184, "approximation error"),
    ("2.2", 0.18, "approximation error"),
    ("2.2", 0.69, "the model's risk"),
    ("2.2", 0.1017, "too large"),
    ("2.3", p * (1 - g), "other labels"),
    ("2.3", p * (1 + g) + (1 - p) * (1 - g), "lowers the loss"),
    ("2.3", sp.Rational(1, 2), "give the risk"),
    ("3.1", sp.S.One, "risk at s = p"),
    ("3.1", sp.sqrt((1 - p) / p), "best u"),
    ("3.1", p * g + (1 - p) / g, "only p, and it holds g"),
    ("3.2", [0.7, 0.3, 0], [1, -1, 0], "This p will do"),
    ("3.2", [0.36, 0.33, 0.31], [1, -1, 0], "no scores break it"),
    ("3.2", [7, 3, 0], [40, 0, 1], "must sum to 1"),
    ("3.3", 4, "printed bound"),
    ("3.3", 10, "r itself"),
    ("3.3", 2**-10, "inverse"),
    ("4.1", lambda s, y: np.maximum(0, 1 + np.delete(s, y)).sum(), "Subtract the mean"),
    ("4.1", lambda s, y: np.maximum(0, 1 + s - s.mean()).sum(), "true label costs nothing"),
    ("4.1", lambda s, y: (1 + np.delete(s - s.mean(), y)).sum(), "it gives 5, not 8"),
    ("4.2", 2 * p - 1, "best score"),
    ("4.3", CAT, [1, 0, -1], "t = 0"),
    ("4.3", CAT, theory.best_scores([0.5, 0.25, 0.25], "squared_hinge"), "no scores break it"),
    ("4.3", [0.95, 0.05, 0], [1, -0.5, -0.5], "This p will do"),
    ("4.3", [0.95, 0.05, 0], [-1, 0, 1], "no scores break it"),
    ("4.3", [1 - 1e-8, 1e-8, 0], [2, -1, -1], "Rounding"),
    ("5.1", q, "in bits"),
    ("5.1", (1 - q) / sp.log(2), "gains only q"),
    ("5.1", -q / sp.log(2), "sign"),
    ("5.1", sp.solve(q - lam * sp.log(2), lam), "gives a list"),
    ("5.2", bayes(np.log, order=lambda p: p), "Sort p"),
    ("5.2", bayes(np.log2), "in bits"),
    ("5.2", bayes(lambda k: k), "not λ k"),
    ("5.2", lambda p, ks, lam: ks.index(bayes(np.log)(p, ks, lam)), "not its place"),
    ("5.2", lambda p, ks, lam: bayes(np.log)(p, [1, 2, 4], lam), "[1, 3]"),
    ("5.3", [0.4, 0.3, 0.2, 0.1], "k = 2 is a best size"),
    ("5.3", [0.1, 0.1, 0.4, 0.4], "k = 2 is a best size"),
    ("6.1", 0.48, "top-5"),
    ("6.1", 0.6, "top-4"),
    ("6.1", 0.53, "fair coin"),
    ("6.2", lambda p, lam: (p > lam).sum(), "never empty"),
    ("6.2", lambda p, lam: (p > lam).sum() + 1, "it gives 5, not 4"),
    ("6.3", lam * sp.log(2), "together"),
    ("6.3", lam * sp.log(2) / (2 * k), "not 2k"),
    ("6.3", lam / k, "in bits"),
    ("7.1", 1.44, "is enough"),
    ("7.1", 0.5, "in bits"),
    ("7.2", 1 - lam * n, "lam = 0.05, n = 26 it gives -0.3, not 0.8371"),
    ("7.2", lam * sp.log(n), "chance of a miss"),
    ("7.2", 1 - lam * sp.log(n, 2), "in bits"),
    ("7.3", [0.97, 0.01, 0.01, 0.01], [0.4, 0.3, 0.2, 0.1], "k = 1 for `sure`"),
    ("7.3", [0.5, 0.5, 0, 0], [0.7, 0.1, 0.1, 0.1], "the likelier one"),
    ("8.1", at_index(lambda n, c: np.ceil(n * c) - 1), "N + 1 places"),
    ("8.1", at_index(lambda n, c: round(n * c) - 1), "N + 1 places"),
    ("8.1", at_index(lambda n, c: (n + 1) * c - 1), "round up"),
    ("8.1", at_index(lambda n, c: round((n + 1) * c) - 1), "round up"),
    ("8.1", at_index(lambda n, c: n * c), "round up"),
    ("8.1", at_index(lambda n, c: round(n * c)), "take number"),
    ("8.1", at_index(lambda n, c: (n + 1) * c), "covers 3/8. For 0.25, take number 2"),
    ("8.1", at_index(lambda n, c: np.ceil((n + 1) * c)), "counts from 0"),
    ("8.1", lambda v, c: v[int(np.ceil((len(v) + 1) * c)) - 1], "sort the values"),
    ("8.1", np.quantile, "do not interpolate"),
    ("8.2", 1 / (1 - c), "new row"),
    ("8.2", sp.ceiling(c / (1 - c)), "gives 3, not 2.333"),
    ("8.3", 0.9, "average"),
    ("8.3", 0, "too few misses"),
    ("9.1", lambda y, p: p @ y, "plain marginals"),
    ("9.1", lambda y, p: p @ y / (p @ y.sum(1)), "within each label set"),
    ("9.1", lambda y, p: (y / y.sum(1, keepdims=True)).mean(0), "Weigh"),
    ("9.2", 0.4, "its precision"),
    ("9.2", 0, "aimed at precision"),
    ("9.3", 1 / (m + 1), "share of city"),
    ("10.1", lambda s, y: focal(s, y).mean(), "each row"),
    ("10.1", lambda s, y: focal(s, y, 1), "Square"),
    ("10.1", lambda s, y: -focal(s, y), "sign"),
    ("10.2", CAT, "top two labels are right"),
    ("10.3", 0.125, "printed bound"),
    ("10.3", 10, "to spare"),
]
# Right answers in another form than the solution's.
RIGHT = [
    ("1.2", lambda p: torch.tensor(p).log().float() + 3),
    ("2.1", lambda s, k: [float(i) for i in sorted(range(len(s)), key=lambda i: (-s[i], -i))[:k]]),
    ("2.2", 0),
    ("5.1", q / 0.693),
    ("7.1", 0.72),
    ("8.1", lambda v, c: min(x for x in v if (v <= x).sum() >= c * (len(v) + 1))),
]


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
    assert list(EXERCISES) == list(CHECKS) == list(dict.fromkeys(row[0] for row in WRONG))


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


@pytest.mark.parametrize("row", WRONG, ids=lambda row: row[0])
def test_the_feedback_fits_the_mistake(row):
    name, *answer, words = row
    feedback = course.check(name, *answer)
    assert not feedback and words in feedback.message, feedback
    for nonsense in ("0.4 or so", [], float("nan"), lambda: 1 / 0, sp.Symbol("z")):
        assert not course.check(name, *[nonsense] * len(answer))


@pytest.mark.parametrize("name, answer", RIGHT)
def test_a_right_answer_may_take_another_form(name, answer):
    assert course.check(name, answer)


@pytest.mark.parametrize("name, loss", [("3.2", "gce"), ("4.3", "squared_hinge")])
def test_a_distribution_is_called_hopeless_only_if_no_scores_refute_the_theorem(name, loss):
    params, axis = {"alpha": 0.9} if loss == "gce" else {}, np.linspace(-8, 8, 161)
    scores = np.array([[a, b, 0] for a in axis for b in axis])
    seen = set()
    for p in np.random.default_rng(0).dirichlet([4, 1, 0.4], 12):
        rows = np.broadcast_to(p, scores.shape)
        t, eps = tk.topk_regret(rows, scores, 2), tk.surrogate_regret(rows, scores, loss, **params)
        broken = eps < tk.psi(t, loss, 2, 3, printed=True, **params)
        for missed in np.argsort(-p)[:2]:
            hopeless = "no scores" in course.check(name, p, -np.eye(3)[missed]).message
            listed = (tk.topk_labels(scores, 2) != missed).all(1)
            assert not (hopeless and broken[listed].any())
            seen.add((hopeless, broken[listed].any()))
    assert {(True, False), (False, True)} <= seen


def test_under_nbgrader_only_a_right_answer_passes(monkeypatch):
    monkeypatch.setenv("NBGRADER_EXECUTION", "autograde")
    assert course.check("1.1", sp.Rational(2, 5))
    for answer in (..., 0.3):
        with pytest.raises(AssertionError):
            course.check("1.1", answer)
