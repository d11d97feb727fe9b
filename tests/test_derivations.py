"""The derivations agree with `theory`, fail when it changes, and find the step that breaks."""

import re
from functools import partial

import mpmath
import numpy as np
import pytest
import sympy
from scipy.special import softmax

from tests.conftest import ROOT
from topklib import LOSSES, derivations, get_loss, theory, ui
from topklib.derivations import _paper, _steps, _trace
from topklib.theory.records import RECORDS
from topklib.theory.search import calibration

PROOFS = {
    "printed": derivations.paper_proof,
    "proved": derivations.corrected_proof,
    "selector_proved": derivations.selector_proof,
    "selector_exact": partial(derivations.selector_proof, exact=True),
}
P = [0.5, 0.4, 0.1]
HEADINGS = re.findall(r'id="(.*)"></div>\s+## (.*)', (ROOT / "docs/proofs.md").read_text("utf-8"))
ANCHORS = {
    x for x, title in HEADINGS if x == re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
}
MORE = sympy.Rational(101, 100)


def change(monkeypatch, name, field, new):
    """Pass one formula of the loss's record through `new`."""
    formula = getattr(RECORDS[name], field)
    changed = {field: lambda *args, **params: new(formula(*args, **params), *args)}
    monkeypatch.setitem(RECORDS, name, RECORDS[name]._replace(**changed))


def larger(value, *args):
    if isinstance(value, tuple):
        return value[0], value[1] * 1.01
    return value * (MORE if isinstance(value, sympy.Basic) else 1.01)


@pytest.mark.parametrize("field", PROOFS)
@pytest.mark.parametrize("name", LOSSES)
def test_a_changed_constant_fails_the_derivation(name, field, monkeypatch):
    links = set(re.findall(r"proofs\.md#(.*?)\)", PROOFS[field](name)._repr_markdown_()))
    assert links and links <= ANCHORS  # each step in prose leads to its proof
    change(monkeypatch, name, field, larger)
    with pytest.raises(AssertionError, match="is the library's bound"):
        PROOFS[field](name)


@pytest.mark.parametrize("name", LOSSES)
def test_the_results_are_the_librarys_formulas_in_symbols(name):
    t, k, n, m, alpha, r = sympy.symbols("t k n m alpha r", positive=True)
    params = {"alpha": alpha} if name == "gce" else {}
    printed = _paper.last_steps(name)[-1].right.subs({_paper.gap: t / k, r: 1 / (1 - alpha)})
    selector = _paper.selector_steps(name)[-1].right.subs({_paper.gap: t, n: m})
    difference = sympy.factor_terms(printed - theory.psi(t, name, k, n, printed=True, **params))
    assert sympy.simplify(sympy.expand_power_base(difference)) == 0
    assert sympy.simplify(selector - theory.selector_psi(t, name, m, **params)) == 0


@pytest.mark.parametrize("name", ["sum_exp", "mae", "hinge", "rho_margin"])
def test_a_changed_curve_fails_its_derivation(name, monkeypatch):
    derivations.curve_proof(name)
    true = calibration.worst_cases

    def too_high(*args):
        return true(*args)._replace(eps=1.01 * true(*args).eps)

    monkeypatch.setattr(calibration, "worst_cases", too_high)
    with pytest.raises(AssertionError, match="is the library's curve"):
        derivations.curve_proof(name)


@pytest.mark.parametrize("name", ["mae", "hinge", "rho_margin"])
def test_a_dead_zone_bound_changed_only_beyond_k_1_fails_the_derivation(name, monkeypatch):
    change(monkeypatch, name, "proved", lambda value, t, k, *_: value if k == 1 else larger(value))
    with pytest.raises(AssertionError, match="is the library's bound"):
        derivations.corrected_proof(name)


@pytest.mark.parametrize("name", LOSSES)
def test_a_changed_best_risk_fails_the_derivation(name, monkeypatch):
    change(monkeypatch, name, "risk", larger)
    with pytest.raises(AssertionError, match="is the best risk"):
        derivations.corrected_proof(name)


def examples(n, count=40):
    """Distributions from flat to nearly one-hot, and others near them."""
    rng = np.random.default_rng(n)
    logits = rng.normal(size=(count, n)) * rng.uniform(0, 3, (count, 1))
    noise = rng.normal(size=(count, n)) * rng.uniform(0, 2, (count, 1))
    return softmax(logits, axis=1), softmax(logits + noise, axis=1)


def assert_descending(chain):
    values = np.array(chain, dtype=float)
    assert np.all(values[1:] <= values[:-1] * (1 + 1e-9) + 1e-12), values


@pytest.mark.parametrize("name", LOSSES)
def test_the_selectors_steps_in_prose_hold_on_numbers(name):
    loss, (p, other) = LOSSES[name], examples(4)
    lines = [step.right for step in _paper.selector_steps(name)]
    for costs, scores in zip(1 - p**0.5, np.log(other), strict=True):
        w, pair = loss.cost_weights(costs), (costs.argmin(), scores.argmax())
        with mpmath.workdps(120):
            values = _trace.evaluate(lines, loss, w, scores, *pair)
        assert_descending([theory.cost_sensitive_regret(costs, scores, loss), *values])


def logistic_chain(loss, steps, p, s, a, b, t):
    tilt = steps[1]()
    moment = 1 + (tilt - 1) * s[a].sum() + (1 / tilt - 1) * s[b].sum()
    assert moment <= steps[0](u=tilt) + 1e-12
    return [t * np.log(tilt) - np.log(moment)]


def sum_exp_chain(loss, steps, p, s, a, b, t):
    slope = steps[2]()
    offset = steps[1](ell=slope)
    z = np.full(len(s), offset)
    z[a], z[b] = offset - slope, offset + slope
    assert (s / (1 + z * s)).sum() <= steps[0](ell=slope, mu=offset) + 1e-12
    return [slope * t - offset]


def averaging_chain(loss, steps, p, s, a, b, t):
    change, slope, least, _ = steps[-4:]
    averaged, halves = p.copy(), (p[a] - p[b]) / 2
    averaged[a] = averaged[b] = p[b] + halves
    changes = (least if loss.constrained else change)(d=halves, wbar=averaged[a])
    risks = theory.best_risk(np.array([averaged, p]), loss)
    return [risks[0] - risks[1], -slope() * np.sum(changes)]


@pytest.mark.parametrize(
    ("loss", "chain"),
    [
        (LOSSES["logistic"], logistic_chain),
        (LOSSES["sum_exp"], sum_exp_chain),
        (LOSSES["gce"], averaging_chain),
        (get_loss("gce", alpha=0.3), averaging_chain),
        (LOSSES["constrained_exp"], averaging_chain),
        (LOSSES["squared_hinge"], averaging_chain),
    ],
)
def test_the_corrected_steps_in_prose_hold_on_numbers(loss, chain):
    alpha = loss.params.get("alpha", 0)
    known = {"alpha": alpha, "r": 1 / (1 - alpha)}

    def as_function(expression):
        symbols = list(expression.free_symbols)
        function = sympy.lambdify(symbols, expression)
        return lambda **given: function(*((known | given)[x.name] for x in symbols))

    proof = derivations.corrected_proof(loss.name, **loss.params)
    steps, result = [as_function(step.right) for step in proof.steps], as_function(proof.result)
    for k, n in ((2, 3), (2, 5), (3, 7), (5, 7)):
        rows, other = examples(n)
        scores = theory.best_scores(other, loss)
        regrets = theory.topk_regret(rows, scores, k)
        assert np.count_nonzero(regrets) > 5
        for p, h, t in zip(
            rows[regrets > 0], scores[regrets > 0], regrets[regrets > 0], strict=True
        ):
            known.update(t=t, k=k, n=n, kappa=min(k, n - k))
            best, predicted = np.argsort(p)[-k:], np.argsort(h)[-k:]
            a, b = np.setdiff1d(best, predicted), np.setdiff1d(predicted, best)
            between = chain(loss, steps, p, softmax(h), a, b, t)
            assert_descending([theory.surrogate_regret(p, h, loss), *between, result()])


def test_a_taylor_polynomial_must_be_a_lower_bound():
    with pytest.raises(AssertionError, match="fourth derivative"):
        _paper._without_later_terms(sympy.log(1 + _paper.gap**2))


@pytest.mark.parametrize(
    ("name", "params"),
    [("gce", {"alpha": 0.3}), ("gce", {"alpha": 0.5}), ("rho_margin", {"rho": 2.5})],
)
def test_other_parameters(name, params):
    proved = [proof(name, **params).result for proof in PROOFS.values()][1]
    at = {"t": 0.75, "kappa": 2, "kappaprime": 1, "r": 1 / (1 - params.get("alpha", 0))}
    value = proved.subs({x: at[x.name] for x in proved.free_symbols})
    assert float(value) == pytest.approx(theory.psi(0.75, name, 2, 4, **params))


@pytest.mark.parametrize("name", LOSSES)
def test_no_line_fails_at_k_1(name):
    rng = np.random.default_rng(1)
    inputs = [
        (rng.dirichlet(np.full(n, spread)), rng.normal(size=n) * scale)
        for n in (2, 3, 6)
        for spread in (0.05, 1)
        for scale in (0.01, 1, 30)
        for _ in range(2)
    ]
    edges = [[1, 0, 0], [0.5, 0.5, 0], [0.4, 0.3, 0.3], [1 - 1e-15, 1e-15, 0]]
    ties = [[0, 0, 0], [-1, 1, 1], [-1, -1, 2], [-800, 0, 800], [5, 5 + 1e-12, -9]]
    inputs += [(p, h) for p in edges for h in ties]
    traces = [derivations.trace_proof(p, h, name, k=1) for p, h in inputs]
    assert sum(bool(trace.values) for trace in traces) > 25
    assert all(trace.failure is None and trace.theorem_holds for trace in traces)
    assert not any(np.isnan(chain).any() for trace in traces for chain in trace.values.values())


@pytest.mark.parametrize(
    ("name", "s", "claimed"),
    [
        ("logistic", [0.05, 0.76, 0.19], 0.4 * np.log(1.6) + 0.1 * np.log(0.4)),
        ("sum_exp", [0.1, 0.6, 0.3], 0.1),
    ],
)
def test_a_true_theorem_has_a_false_line(name, s, claimed):
    trace = derivations.trace_proof(P, np.log(s), name, k=2)
    assert trace.failure == (2, 2) and trace.theorem_holds
    assert trace.values[2][1] == pytest.approx(0, abs=1e-20)
    assert trace.values[2][3] == pytest.approx(claimed)


@pytest.mark.parametrize("name", list(LOSSES)[2:])
def test_a_false_theorem_fails_at_the_level_of_the_scores(name):
    p, tied = [1 - 1e-4, 1e-4, 0], [1 - 1e-4, 5e-5, 5e-5]
    given = {"mae": [10, 0, 1], "hinge": [2.03, -1.02, -1.01], "rho_margin": [2.3, -1.2, -1.1]}
    where = (P, given[name]) if name in given else (p, theory.best_scores(tied, name))
    trace = derivations.trace_proof(*where, name, k=2)
    assert trace.failure == (3, 2) and not trace.theorem_holds


def test_a_broken_theorem_always_has_a_broken_line():
    rng, broken = np.random.default_rng(2), 0
    for name in LOSSES:
        for _ in range(12):
            p = rng.dirichlet(np.ones(4))
            h = np.maximum(theory.best_scores(p, name), -9) + rng.normal(size=4) / 10
            trace = derivations.trace_proof(p, h, name, k=int(rng.integers(2, 4)))
            assert trace.failure[0] in (2, 3) if trace.failure else trace.theorem_holds
            broken += not trace.theorem_holds
    assert broken > 5


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="one row of finite scores"):
        derivations.trace_proof(P, [0, 1, -np.inf], "mae")
    with pytest.raises(ValueError, match="does not sum to 1"):
        ui.proof_panel(p=[1, 2, 3])
    with pytest.raises(ValueError, match="piecewise linear"):
        derivations.best_risk_proof("hinge")
    with pytest.raises(ValueError, match="loss"):
        derivations.paper_proof("focal")


def test_formulas_are_written_as_a_reader_would():
    a, b = sympy.symbols("a b", positive=True)
    assert _steps.tex(1 - sympy.sqrt(1 - a**2)) == r"1 - \sqrt{1 - a^{2}}"
    assert _steps.tex(-sympy.Max(0, b - 1) * (a - b)) == r"\left(b - a\right) \left(b - 1\right)_+"


def test_the_panel_follows_its_sliders():
    panel = ui.proof_panel("mae")
    assert panel.values["failure"] == (3, 2) and "softmax is at least 1/n" in panel._text.value
    assert "second place, b is label 3 and the likelier a is label 2: the" in panel.lines[1]
    assert "values are 0.00108, 0.000741, 0.000741, 0.1, 0.1." in panel.lines[1]
    picture = panel._picture.value
    assert panel.set(k=1)["failure"] is None and panel._picture.value != picture
    moved = panel.set(k=2, loss="logistic", h_1=-1.3, h_2=1.4)
    assert moved["failure"] == (2, 2) and "which is true here" in panel._text.value
    assert panel.set(p_1=0, p_2=0, p_3=0)["values"] == {}
    panel.close()


def test_jensens_picture_marks_the_mean():
    p = [[0.5, 0.4, 0.1], [0.2, 0.3, 0.5]]
    (axes,) = ui.plot_jensen(p, [[0, 0, 0]] * 2, "sum_exp", k=2).axes
    eps = [3 - np.sqrt(row).sum() ** 2 for row in p]
    assert axes.lines[-1].get_xydata()[0] == pytest.approx([0.2, np.mean(eps)])
