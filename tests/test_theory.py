import mpmath
import numpy as np
import pytest
import scipy.optimize
import sympy
import torch

import topklib as tk
from topklib import theory
from topklib.theory.records import RECORDS

slow = pytest.mark.slow
each_loss = pytest.mark.parametrize("name", tk.LOSSES)
VARIANTS = [
    *tk.LOSSES.values(),
    *(tk.get_loss("gce", alpha=a) for a in (0.2, 0.5, 0.9)),
    tk.get_loss("rho_margin", rho=0.3),
]
each_variant = pytest.mark.parametrize("loss", VARIANTS, ids=lambda x: f"{x.name}{x.params or ''}")
FALSE = ["mae", "gce", "constrained_exp", "squared_hinge", "hinge", "rho_margin"]
SIZES = [(1, 2), (1, 5), (2, 3), (2, 6), (4, 5)]


@each_loss
@pytest.mark.parametrize(
    "p", [[0.5, 0.3, 0.2], *(pytest.param(p, marks=slow) for p in ([0.7, 0.3, 0], [1, 0, 0]))]
)
def test_closed_forms_match_a_global_optimiser(name, p):
    costs = np.array(p)[::-1] * [1, 0.5, 1]

    def plain(h):
        return sum(
            q * tk.surrogate_loss(h.T, [y] * h.shape[1], name, "none") for y, q in enumerate(p)
        ).numpy()

    def sensitive(h):
        return tk.cost_sensitive_loss(h.T, np.tile(costs, (h.shape[1], 1)), name, "none").numpy()

    for risk, best in (
        (plain, theory.best_risk(p, name)),
        (sensitive, theory.best_cost_sensitive_risk(costs, name)),
    ):
        found = scipy.optimize.differential_evolution(
            risk,
            [(-25, 25)] * 3,
            vectorized=True,
            updating="deferred",
            seed=0,
            tol=1e-7,
            atol=1e-7,
            polish=False,
            popsize=30,
            maxiter=150,
        )
        assert found.fun == pytest.approx(best, abs=1e-4)
    assert theory.conditional_risk(p, theory.best_scores(p, name), name) == pytest.approx(
        theory.best_risk(p, name), abs=1e-9
    )
    h = np.array([[0.3], [-1], [2]])
    assert theory.conditional_risk(p, h[:, 0], name) == pytest.approx(plain(h)[0])
    assert theory.cost_sensitive_risk(costs, h[:, 0], name) == pytest.approx(sensitive(h)[0])


@pytest.mark.parametrize(
    "name, params, p, scores, t, eps, printed, proved",
    [
        ("mae", {}, [0.5, 0.4, 0.1], [10, 0, 1], 0.3, 5.389482e-5, 3.233689e-4, 0.5000404),
        ("rho_margin", {}, [0.5, 0.4, 0.1], [2.3, -1.2, -1.1], 0.3, 0, 0, 0.5),
        ("hinge", {}, [0.5, 0.4, 0.1], [2.03, -1.02, -1.01], 0.3, 0.015, 0.03, 0.50375),
        (
            "constrained_exp",
            {},
            [0.999, 0.001, 0],
            [4.605, -2.30251, -2.30249],
            0.001,
            2.802447e-8,
            6.696204e-4,
            1.280161e-3,
        ),
        (
            "squared_hinge",
            {},
            [0.95, 0.05, 0],
            [1.721, -0.861, -0.86],
            0.05,
            3.244153e-5,
            0.02278299,
            0.05896246,
        ),
        (
            "gce",
            {"alpha": 0.9},
            [0.8, 0.2, 0],
            [16, 0, 0.1],
            0.2,
            1.504311e-7,
            5.687464e-4,
            0.2589661,
        ),
        ("gce", {}, [0.95, 0.05, 0], [12, 0, 0.01], 0.05, 1.791543e-5, 9.632041e-3, 0.05190127),
        (
            "gce",
            {"alpha": 0.6},
            [0.9999, 0.0001, 0],
            [24.8, 0, 0.01],
            1e-4,
            4.32853e-11,
            1.63637e-5,
            1.001751e-4,
        ),
    ],
)
def test_known_counterexamples(name, params, p, scores, t, eps, printed, proved):
    found = tk.surrogate_regret(p, scores, name, **params)
    bounds = [tk.regret_bound(found, name, 2, 3, each, **params) for each in (True, False)]
    assert [tk.topk_regret(p, scores, 2), found, *bounds] == pytest.approx(
        [t, eps, printed, proved], rel=1e-5, abs=0
    )


def assert_the_default_bound_holds(loss, k, n):
    """On distributions from flat to nearly one-hot, with scores that are best for a blurred one."""
    rng = np.random.default_rng([k, n])
    p = (
        torch.tensor(rng.normal(size=(60, n)) * rng.choice([0.1, 1, 5, 25], (60, 1)))
        .softmax(1)
        .numpy()
    )
    order = np.argsort(-p, axis=1)
    blurred, rows = p.copy(), np.arange(60)[:, None]
    blurred[rows, order[:, k - 1 : k + 1]] = p[rows, order[:, k - 1 : k + 1]].mean(1, keepdims=True)
    scores = theory.best_scores(blurred, loss).clip(min=-3000)
    scores += rng.normal(size=p.shape) * rng.choice([1e-12, 1e-3, 1], (60, 1))
    curve = tk.calibration_curve(loss, k, n, [1e-3, 0.05, 0.5, 1])
    p, scores = np.vstack([p, curve.p]), np.vstack([scores, curve.scores])
    t = tk.topk_regret(p, scores, k)
    assert np.count_nonzero(t) > 15
    assert np.all(
        t <= tk.regret_bound(tk.surrogate_regret(p, scores, loss), loss, k, n) * (1 + 1e-6)
    )


@each_variant
@pytest.mark.parametrize(
    "k, n", [(2, 3), *(pytest.param(*x, marks=slow) for x in [(1, 2), (1, 5), (2, 6), (4, 5)])]
)
def test_default_bounds_hold(loss, k, n):
    assert_the_default_bound_holds(loss, k, n)


@slow
@each_loss
def test_a_bound_made_wrong_is_caught(name, change_record):
    known = RECORDS[name]

    def wrong(t, k, n, kappa, **params):
        if name in FALSE:
            return known.printed(t, k, n, **params)
        return 1.02 * known.proved(t, k, n, kappa)

    change_record(name, proved=wrong, dead_zone=False)
    with pytest.raises(AssertionError):
        assert_the_default_bound_holds(tk.LOSSES[name], 2, 3 if name in FALSE else 6)


@each_variant
@pytest.mark.parametrize("printed", [False, True])
def test_numbers_symbols_and_inverses_agree(loss, printed):
    t, points = sympy.Symbol("t", positive=True), np.array([1e-20, 1e-9, 1e-4, 0.03, 0.6, 0.999])
    for k, n in SIZES:
        formula = sympy.lambdify(t, tk.psi(t, loss, k, n, printed), "mpmath")
        with mpmath.workdps(80):
            expected = [float(formula(mpmath.mpf(x))) for x in points]
        values = tk.psi(points, loss, k, n, printed)
        assert values == pytest.approx(expected, rel=1e-9, abs=0)
        swaps = min(k - 1, n - k)
        inverse = np.where(values > 0, points, swaps / (swaps + 1))
        assert tk.regret_bound(values, loss, k, n, printed) == pytest.approx(
            inverse, rel=1e-9, abs=0
        )
    eps = theory.selector_psi(points, loss, 3, printed)
    assert tk.selector_regret_bound(eps, loss, 3, printed) == pytest.approx(points, rel=1e-9, abs=0)
    assert float(tk.selector_regret_bound(t, loss, 3, printed).subs(t, eps[3])) == pytest.approx(
        0.03
    )


def test_ends_of_the_range():
    assert tk.psi(1, "logistic") == pytest.approx(np.log(2))
    assert tk.psi(1, "logistic", 2, 3) == pytest.approx(np.log(3))
    assert tk.regret_bound([0, 5, np.inf], "logistic").tolist() == [0, 1, 1]
    assert tk.regret_bound(5, "logistic", printed=True) == 2
    assert tk.regret_bound(0, "mae") == 0.5 and tk.regret_bound(9, "mae", 3, 3) == 0
    assert tk.selector_regret_bound(0.01, "mae", 4, printed=True, n=10) == pytest.approx(0.1)
    assert isinstance(tk.psi(torch.tensor([0.1]), "gce"), torch.Tensor)


def test_a_regret_that_cancels_in_floats():
    t = 0.01
    scores = [10 * np.log(1 - t), 10 * np.log(t / 2), 10 * np.log(t / 2)]
    leading = (1 - 2**-9) * t**10 / 9 / (1 - t) ** 9
    assert tk.surrogate_regret([1 - t, t, 0], scores, "gce", alpha=0.9) == pytest.approx(
        leading, rel=1e-6, abs=0
    )


def regret_in_mpmath(name, p, h):
    """Written out again, for α = 0.7 and ρ = 1."""
    p, h, n = [mpmath.mpf(x) for x in p], [mpmath.mpf(x) for x in h], len(p)
    total, mean, a = sum(map(mpmath.exp, h)), sum(h) / n, mpmath.mpf("0.7")
    if name == "mae":
        return max(p) - sum(q * mpmath.exp(x) / total for q, x in zip(p, h, strict=True))
    if name == "gce":
        norm = sum(q ** (1 / (1 - a)) for q in p) ** (1 - a)
        return (norm - sum(q * (mpmath.exp(x) / total) ** a for q, x in zip(p, h, strict=True))) / a
    w = [1 - q for q in p]
    term, best = {
        "constrained_exp": (mpmath.exp, n * mpmath.root(mpmath.fprod(w), n)),
        "squared_hinge": (lambda x: max(0, 1 + x) ** 2, n**2 / sum(1 / x for x in w)),
        "hinge": (lambda x: max(0, 1 + x), n * min(w)),
        "rho_margin": (lambda x: min(1, max(0, 1 + x)), min(w)),
    }[name]
    return sum(q * term(x - mean) for q, x in zip(w, h, strict=True)) - best


@pytest.mark.parametrize("name", FALSE)
@pytest.mark.parametrize(
    "k, n", [(2, 3), (4, 6), *(pytest.param(k, 100, marks=slow) for k in (5, 99))]
)
def test_counterexamples_are_real(name, k, n):
    found = tk.find_counterexample(name, k, n)
    with mpmath.workdps(found.digits):
        chosen = sorted(range(n), key=lambda j: found.scores[j])[-k:]
        t = sum(sorted(found.p)[-k:], mpmath.mpf(0)) - sum(
            (found.p[j] for j in chosen), mpmath.mpf(0)
        )
        assert sum(map(mpmath.mpf, found.p)) == 1
        assert regret_in_mpmath(name, found.p, found.scores) < tk.psi(t, name, k, n, printed=True)
    eps = tk.surrogate_regret(found.p, found.scores, name)
    assert (
        tk.regret_bound(eps, name, k, n, printed=True) < found.t <= tk.regret_bound(eps, name, k, n)
    )


@slow
def test_no_counterexample_where_the_paper_is_right():
    cases = [(name, 1, 4) for name in tk.LOSSES] + [
        ("mae", 3, 3),
        (tk.get_loss("gce", alpha=0.5), 2, 4),
    ]
    cases += [(name, k, n) for name in ("logistic", "sum_exp") for k, n in ((2, 3), (5, 100))]
    assert [case for case in cases if tk.find_counterexample(*case)] == []
    assert tk.find_counterexample("gce", 2, 4, alpha=0.51).t < 1e-6


def test_the_search_would_find_a_false_bound_at_k_1(change_record):
    change_record("mae", printed=lambda t, k, n: 1.1 * t / n)
    assert tk.find_counterexample("mae", 1, 4) is not None


@pytest.mark.parametrize(
    "name, k, n, most",
    [
        *(("logistic", k, n, 1) for k, n in [*SIZES, (7, 10), (3, 40)]),
        *(("sum_exp", k, n, 1) for k, n in [(1, 2), (2, 4), (5, 12)]),
        ("mae", 1, 4, 1 / 3),
        ("hinge", 1, 4, 1 / 3),
        ("rho_margin", 1, 4, 1),
    ],
)
def test_the_calibration_curve_meets_a_tight_bound(name, k, n, most):
    curve = tk.calibration_curve(name, k, n, most * np.array([0.02, 0.3, 0.9]))
    assert curve.eps == pytest.approx(tk.psi(curve.t, name, k, n), rel=1e-3)
    assert np.all(tk.topk_regret(curve.p, curve.scores, k) >= curve.t - 1e-12)


U = sympy.Symbol("u")


@each_loss
def test_a_custom_copy_of_a_loss_has_its_values_and_no_bound(name):
    known = tk.LOSSES[name]
    copy, p = tk.custom_loss(known.phi(U), known.family), [0.6, 0.3, 0.1]
    scores = torch.tensor([[0.3, -1.2, 2.0]], requires_grad=True)
    values = [tk.surrogate_loss(scores, [0], loss) for loss in (copy, known)]
    torch.testing.assert_close(*[(x, torch.autograd.grad(x, scores)) for x in values])
    assert theory.best_risk(p, copy) == pytest.approx(theory.best_risk(p, known), abs=1e-9)
    with pytest.warns(UserWarning, match="no bound is known") as caught:
        assert tk.regret_bound(1e-9, copy, 2, 3) == 1 == tk.selector_regret_bound(1e-9, copy)
        assert tk.psi(0.5, copy, 2, 3) == 0 == theory.selector_psi(0.5, copy)
    assert [each.filename for each in caught] == 4 * [__file__]


@slow
@pytest.mark.parametrize(
    "name, rate",
    list(zip(tk.LOSSES, [2, 2, None, 10 / 3, 7 / 3, 4, None, None], strict=True)),
)
def test_a_custom_copy_of_a_loss_gets_its_verdict(name, rate):
    known = tk.LOSSES[name]
    analysis = tk.analyse_loss(tk.custom_loss(known.phi(U), known.family), 2, 3)
    assert "numerical evidence" in str(analysis) and "Φ(u) = " in str(analysis)
    if rate:
        assert analysis.witness is None and analysis.rate == pytest.approx(rate, abs=0.1)
    else:
        witness = analysis.witness
        assert tk.topk_regret(witness.p, witness.scores, 2) > 0.3
        assert tk.surrogate_regret(witness.p, witness.scores, known) < 1e-9


def test_a_piecewise_loss_trains():
    huber = sympy.Piecewise((1 / (1 + sympy.sqrt(U)), U > 1), ((5 - U) / 8, True))
    x = np.random.default_rng(0).normal(size=(300, 3))
    model = tk.train(x, x.argmax(1), tk.custom_loss(huber, "constrained"), epochs=60, lr=0.05)
    assert tk.topk_accuracy(tk.predict_scores(model, x), x.argmax(1), 1) > 0.8


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: tk.custom_loss("u**2", "comp_sum"), "sympy expression"),
        (lambda: tk.custom_loss(sympy.exp(U), "constrained"), "must decrease"),
        (lambda: tk.custom_loss(sympy.log(U), "comp_sum"), "at least 0"),
        (lambda: tk.custom_loss(sympy.gamma(U), "comp_sum"), "uses gamma"),
        (lambda: tk.topk_regret([0.5, 0.6], [0, 1], 1), "sum to 1"),
        (lambda: tk.topk_regret([0.5, 0.5], [[0, 1], [np.nan, 0]], 1), "NaN in row 1"),
        (lambda: tk.topk_regret([0.5, 0.5], [0, 1, 2], 1), r"\(2,\) and \(3,\)"),
        (lambda: tk.surrogate_regret([0.5, 0.5], [0, -np.inf], "hinge"), "cannot centre"),
        (lambda: tk.psi(1.5, "logistic"), "cannot exceed 1"),
        (lambda: tk.regret_bound(-1, "logistic"), "negative"),
        (lambda: tk.find_counterexample("mae", 4, 3), "n = 3"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_gaps_of_a_bounded_class():
    hypotheses = np.linspace(-np.log(3), np.log(3), 4001)[:, None, None] * [[1, 0], [-1, 0]]
    gaps = theory.minimizability_gap([[0.9, 0.1], [0.5, 0.5]], hypotheses)
    assert (gaps.minimizability, gaps.approximation) == pytest.approx(
        (0.065519, 0.101749), abs=1e-6
    )
    top1 = theory.minimizability_gap([[0.9, 0.1], [0.8, 0.2]], hypotheses, k=1)
    assert (top1.minimizability, top1.approximation) == pytest.approx((0.3, 0.3))


@slow
def test_a_trained_mae_model_keeps_a_top_2_regret():
    problem = theory.softmax_problem()
    logistic, mae = (theory.regret_path(problem, name, epochs=100) for name in ("logistic", "mae"))
    assert logistic.t[-1] < 1e-4 and mae.t[-1] > 2e-3 and mae.eps[-1] < 0.02
    assert mae.eps[-1] == pytest.approx(tk.surrogate_regret(problem.p, mae.scores, "mae").mean())
