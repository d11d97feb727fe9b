"""The numbered results of Mao, Mohri and Zhong (arXiv 2403.19625, version 1)."""

from functools import partial
from itertools import combinations, product

import numpy as np
import scipy.optimize
import torch

from topklib.claims import _statements
from topklib.claims._claim import Claim, Finding, guard_below, guard_equal, verdict
from topklib.costs import cardinality_costs
from topklib.losses import LOSSES, Loss, get_loss, surrogate_loss
from topklib.metrics import label_ranks
from topklib.theory import optima, regret
from topklib.theory.bounds import psi, selector_psi, selector_regret_bound
from topklib.theory.classes.synthetic import expected_costs
from topklib.theory.search.calibration import calibration_curve
from topklib.theory.search.conjectures import find_counterexample

_SIZES = ((1, 2), (1, 4), (2, 3), (2, 5), (3, 4))


def _lemma_4() -> Finding:
    rng = np.random.default_rng(0)
    p, scores = rng.dirichlet(np.ones(5), 200), rng.integers(3, size=(200, 5))
    ranks = np.stack([label_ranks(scores, np.full(200, y)) for y in range(5)], 1)
    for k in range(1, 6):
        best = np.min([1 - p[:, list(chosen)].sum(1) for chosen in combinations(range(5), k)], 0)
        guard_equal(regret.best_topk_risk(p, k), best, "the best risk")
        guard_equal(regret.topk_regret(p, scores, k), (p * (ranks > k)).sum(1) - best, "the regret")
    return Finding("holds", "equals a search through all label sets, on 200 inputs with ties")


def _holds(slack: float, loose: str, tight: str) -> Finding:
    """A printed bound is loose if a proved one needs `slack` > 1 times its ε."""
    return Finding("holds but is loose", loose) if slack > 1 + 1e-9 else Finding("holds", tight)


def _top_k_bound(name: str, **params: float) -> Finding:
    loss = get_loss(name, **params)
    for k, n in _SIZES:
        curve = calibration_curve(loss, k, n, np.geomspace(0.003, 0.95, 8))
        guard_below(
            psi(curve.t, loss, k, n) / np.maximum(curve.eps, 1e-300), 1, f"ψ at k={k}, n={n}"
        )
    # Where the proved bound is at least the printed one, it has just been guarded for both.
    t = np.geomspace(1e-30, 1, 300)
    for k, n in _SIZES:
        implied = np.all(psi(t, loss, k, n, True) <= psi(t, loss, k, n) * (1 + 1e-9))
        if witness := not implied and find_counterexample(loss, k, n):
            if k == 1:
                raise AssertionError("the search contradicts the proof for k = 1")
            regret, allowed = float(witness.t), float(witness.printed_bound)
            evidence = f"t = {regret:.3g}, where the printed bound is {allowed:.2g}"
            return Finding("fails", f"at k = {k}, n = {n}: {evidence}")
    slack = psi(0.1, loss, 2, 5) / psi(0.1, loss, 2, 5, printed=True)
    loose = f"at k = 2, t = 0.1 needs {slack:.1f} times the printed ε"
    return _holds(slack, loose, "the search finds no violation")


def _remark_on_gce() -> Finding:
    eps, k, n, alpha = 1e-8, 1, 3, 0.7
    exact = scipy.optimize.brentq(lambda t: psi(t, "gce", k, n, printed=True) - eps, 0, 1)
    guard_equal(exact, k * np.sqrt(2 * (1 - alpha) * n**alpha * eps), "the corrected expansion")
    printed = k * np.sqrt(2 * n**alpha) * eps
    return verdict(printed < exact / 2, f"at ε = 1e-8 it gives {printed:.2g}, not {exact:.2g}")


def _theorem_12() -> Finding:
    rng = np.random.default_rng(0)
    scores, labels = torch.tensor(rng.normal(size=(500, 4))), rng.integers(4, size=500)
    wrong = label_ranks(scores, labels).numpy() > 1
    for loss in _family(constrained=False):
        each = surrogate_loss(scores, labels, loss, "none").numpy()
        guard_below(wrong * float(loss.phi(1)), each, "an error costs at least Φ(1)")
        guard_equal(float(surrogate_loss(1e6 * scores, scores.argmax(1), loss)), 0, "scaling")
    return Finding("holds", "an error costs at least Φ(1), and scaling sends the risk to 0")


def _hard_selector_cases(loss: Loss, m: int) -> tuple[np.ndarray, np.ndarray]:
    """Costs near the corners, and the best scores for costs in which the last k looks as good."""
    costs = np.random.default_rng(m).beta(0.4, 0.4, size=(2000, m))
    blurred = costs.copy()
    level = (costs.min(1) + costs[:, -1]) / 2
    blurred[:, -1] = level
    blurred = np.maximum(blurred, level[:, None])
    return costs, optima.best_scores(loss, loss.cost_weights(blurred))


def _family(constrained: bool) -> list[Loss]:
    return [loss for loss in LOSSES.values() if loss.constrained == constrained]


def _selector_bounds(constrained: bool) -> Finding:
    count = 0
    for loss, m in product(_family(constrained), (2, 3, 7)):
        costs, scores = _hard_selector_cases(loss, m)
        t, count = regret.selector_regret(costs, scores), count + len(costs)
        eps = regret.cost_sensitive_regret(costs, scores, loss)
        guard_below(t, selector_regret_bound(eps, loss, m), f"γ of the {loss.title} loss")
        printed = selector_regret_bound(eps, loss, m, printed=True)
        if t[i := np.argmax(t - printed)] > printed[i] + 1e-9:
            evidence = f"t = {t[i]:.3g}, where the printed bound is {printed[i]:.3g}"
            return Finding("fails", f"for the {loss.title} loss at m = {m}: {evidence}")
    slack, title = max(
        (selector_psi(1, loss, 4) / selector_psi(1, loss, 4, printed=True), loss.title)
        for loss in _family(constrained)
    )
    tight = f"none of {count:,} hard cases breaks it"
    return _holds(slack, f"{tight}; the {title} loss needs {slack:.1f} times the printed ε", tight)


def _lemma_20() -> Finding:
    rng, ks = np.random.default_rng(0), [1, 2, 4]
    p, base, r = (
        rng.dirichlet(np.ones(5), 200),
        rng.normal(size=(200, 5)),
        rng.normal(size=(200, 3)),
    )
    mean = sum(p[:, [y]] * cardinality_costs(base, np.full(200, y), ks) for y in range(5))
    direct = np.take_along_axis(np.asarray(mean), r.argmax(1)[:, None], 1)[:, 0] - np.min(mean, 1)
    guard_equal(regret.selector_regret(expected_costs(p, base, ks), r), direct, "the regret")
    return Finding("holds", "equals the mean of the costs over the labels, on 200 inputs")


def _bound_claim(name: str, printed: str, scope: str, loss: str, **params: float) -> Claim:
    """A theorem on one loss. What is true is read from `psi`."""
    chosen = get_loss(loss, **params)
    check, stated = partial(_top_k_bound, loss, **params), partial(_statements.top_k, chosen)
    corrected = _statements.text(stated(False))
    return Claim("top-k", name, printed, scope, corrected, check, _math=stated, _loss=chosen)


def _selector_claim(name: str, printed: str, constrained: bool) -> Claim:
    stated = partial(_statements.selector, _family(constrained))
    check, corrected = partial(_selector_bounds, constrained), _statements.text(stated(False))
    return Claim("top-k", name, printed, "costs in [0, 1]", corrected, check, _math=stated)


_claim = partial(Claim, "top-k")
_ALL, _BEYOND_ONE = "all k and n", "2 ≤ k < n; it holds at k = 1"
_LOOSE = "all k and n; loose for 2 ≤ k < n"

CLAIMS = (
    _claim(
        "Lemma 4 (= Lemma 17)",
        "t is the mass of the k likeliest labels, less that of the k predicted",
        _ALL,
        "as printed",
        _lemma_4,
    ),
    _bound_claim("Theorem 5", "logistic: t ≤ k ψ⁻¹(ε)", _LOOSE, "logistic"),
    _bound_claim(
        "Theorem 6", "sum-exponential: t ≤ k φ⁻¹(ε), with φ(t) = 1 − √(1 − t²)", _LOOSE, "sum_exp"
    ),
    _bound_claim("Theorem 7", "MAE: t ≤ k n ε", _BEYOND_ONE, "mae"),
    _bound_claim("Theorem 8, α ≤ 1/2", "GCE: t ≤ k ψ_α⁻¹(ε)", _LOOSE, "gce", alpha=0.5),
    _bound_claim("Theorem 8, α > 1/2", "GCE: t ≤ k ψ_α⁻¹(ε)", _BEYOND_ONE, "gce", alpha=0.7),
    _claim(
        "Remark after Theorem 8",
        "k ψ_α⁻¹(ε) ≈ k √(2 n^α) ε",
        "small ε; it reads as a misprint",
        "k ψ_α⁻¹(ε) ≈ k √(2 (1 − α) n^α ε)",
        _remark_on_gce,
    ),
    _claim(
        "Theorem 12",
        "comp-sum losses are realizable H-consistent for the zero-one loss",
        "k = 1, H closed under scaling",
        "as printed; it also has a direct proof",
        _theorem_12,
    ),
    _bound_claim(
        "Theorem 13", "constrained exponential: t ≤ 2k √ε", _BEYOND_ONE, "constrained_exp"
    ),
    _bound_claim("Theorem 14", "squared hinge: t ≤ 2k √ε", _BEYOND_ONE, "squared_hinge"),
    _selector_claim(
        "Theorem 15",
        "cost-sensitive comp-sum: γ(ε) = 2√ε; GCE 2√(n^α ε); MAE n ε",
        constrained=False,
    ),
    _selector_claim(
        "Theorem 16",
        "cost-sensitive constrained: γ(ε) = 2√ε; hinge and ρ-margin ε",
        constrained=True,
    ),
    _bound_claim("Theorem 18", "hinge: t ≤ k ε", _BEYOND_ONE, "hinge"),
    _bound_claim("Theorem 19", "ρ-margin: t ≤ k ε", _BEYOND_ONE, "rho_margin"),
    _claim(
        "Lemma 20",
        "the selector's regret is the expected cost of its k, less the least one",
        "all K",
        "as printed",
        _lemma_20,
    ),
)


def theorem_on(loss: Loss, k: int, n: int) -> tuple[str, bool] | None:
    """The paper's theorem on a built-in loss, if there is one, and whether it holds at k and n."""

    def side(each: Loss) -> tuple[str, bool]:
        return each.name, each.params.get("alpha", 0) > 1 / 2

    for claim in CLAIMS:
        if claim._loss and loss.source and side(claim._loss) == side(loss):
            return claim.name.partition(",")[0], claim.scope != _BEYOND_ONE or k in (1, n)
    return None
