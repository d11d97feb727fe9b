"""The numbered results of Mao, Mohri and Zhong (arXiv 2403.19625, version 1)."""

from functools import partial
from itertools import combinations

import numpy as np
import scipy.optimize
import torch

from topklib.claims._claim import Claim, Finding, guard_below, guard_equal, verdict
from topklib.losses import LOSSES, Loss, get_loss, surrogate_loss
from topklib.metrics import label_ranks
from topklib.sets.costs import cardinality_costs
from topklib.theory import _optima, regret
from topklib.theory.bounds import psi, selector_regret_bound
from topklib.theory.calibration import calibration_curve
from topklib.theory.search import find_counterexample
from topklib.theory.synthetic import expected_costs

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


def _top_k_bound(name: str, loose_by: float | None = None, **params: float) -> Finding:
    loss = get_loss(name, **params)
    for k, n in _SIZES:
        curve = calibration_curve(loss, k, n, np.geomspace(0.003, 0.95, 8))
        guard_below(
            psi(curve.t, loss, k, n) / np.maximum(curve.eps, 1e-300), 1, f"ψ at k={k}, n={n}"
        )
    found = {(k, n): witness for k, n in _SIZES if (witness := find_counterexample(loss, k, n))}
    if any(k == 1 for k, _ in found):
        raise AssertionError("the search contradicts the proof for k = 1")
    for (k, n), witness in found.items():
        evidence = f"t = {witness.t:.3g}, where the printed bound is {witness.printed_bound:.2g}"
        return Finding("fails", f"at k = {k}, n = {n}: {evidence}")
    slack = psi(0.1, loss, 2, 5) / psi(0.1, loss, 2, 5, printed=True)
    if loose_by and slack > loose_by:
        return Finding(
            "holds but is loose", f"at k = 2, t = 0.1 needs {slack:.1f} times the printed ε"
        )
    return Finding("holds", "the search finds no violation")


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
    for loss in (loss for loss in LOSSES.values() if not loss.constrained):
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
    return costs, _optima.best_scores(loss, loss._cost_weights(blurred))


def _selector_bounds(constrained: bool) -> Finding:
    closest, count = 0.0, 0
    for loss in (loss for loss in LOSSES.values() if loss.constrained == constrained):
        for m in (2, 3, 7):
            costs, scores = _hard_selector_cases(loss, m)
            t, count = regret.selector_regret(costs, scores), count + len(costs)
            eps = regret.cost_sensitive_regret(costs, scores, loss)
            for printed in (False, True):
                bound = selector_regret_bound(eps, loss, m, printed)
                guard_below(t, bound, f"γ of the {loss.title} loss")
            closest = max(closest, float(np.max(t[t > 1e-3] / bound[t > 1e-3])))
    return Finding("holds", f"on {count:,} hard cases, t is at most {closest:.2f} of the bound")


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


_claim = partial(Claim, "top-k")
_ALL, _BEYOND_ONE = "all k and n", "2 ≤ k < n; it holds at k = 1"
_LOOSE = "all k and n; loose for 2 ≤ k < n"
_NONE = "no bound exists: the loss is not top-k calibrated"

CLAIMS = (
    _claim(
        "Lemma 4 (= Lemma 17)",
        "t is the mass of the k likeliest labels, less that of the k predicted",
        _ALL,
        "as printed",
        _lemma_4,
    ),
    _claim(
        "Theorem 5",
        "logistic: t ≤ k ψ⁻¹(ε)",
        _LOOSE,
        "t ≤ ψ⁻¹(ε), tight for n ≥ 2k; ε ≥ ψ_β(t) is exact for all n",
        partial(_top_k_bound, "logistic", loose_by=2),
    ),
    _claim(
        "Theorem 6",
        "sum-exponential: t ≤ k φ⁻¹(ε), with φ(t) = 1 − √(1 − t²)",
        _LOOSE,
        "t ≤ φ⁻¹(ε / k), tight for n ≥ 2k",
        partial(_top_k_bound, "sum_exp", loose_by=2),
    ),
    _claim("Theorem 7", "MAE: t ≤ k n ε", _BEYOND_ONE, _NONE, partial(_top_k_bound, "mae")),
    _claim(
        "Theorem 8, α ≤ 1/2",
        "GCE: t ≤ k ψ_α⁻¹(ε)",
        _ALL,
        "also ε ≥ r 2⁻ʳ κ¹⁻ʳ t²",
        partial(_top_k_bound, "gce", alpha=0.5),
    ),
    _claim(
        "Theorem 8, α > 1/2",
        "GCE: t ≤ k ψ_α⁻¹(ε)",
        _BEYOND_ONE,
        "ε ≥ (1 − 2¹⁻ʳ) tʳ / ((r − 1) κʳ⁻¹)",
        partial(_top_k_bound, "gce", alpha=0.7),
    ),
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
    _claim(
        "Theorem 13",
        "constrained exponential: t ≤ 2k √ε",
        _BEYOND_ONE,
        "ε ≥ t² (t / 4)^(1/n) / (4κ); at k = 1, ε ≥ t² / 4",
        partial(_top_k_bound, "constrained_exp"),
    ),
    _claim(
        "Theorem 14",
        "squared hinge: t ≤ 2k √ε",
        _BEYOND_ONE,
        "ε ≥ n² t⁴ / (2κ (1 + (n + 2) t)²); at k = 1, ε ≥ t² / 2",
        partial(_top_k_bound, "squared_hinge"),
    ),
    _claim(
        "Theorem 15",
        "cost-sensitive comp-sum: γ(ε) = 2√ε; GCE 2√(n^α ε); MAE n ε",
        "costs in [0, 1]",
        "n can be m; GCE 2√(m^α ε / (1 + α))",
        partial(_selector_bounds, constrained=False),
    ),
    _claim(
        "Theorem 16",
        "cost-sensitive constrained: γ(ε) = 2√ε; hinge and ρ-margin ε",
        "costs in [0, 1]",
        "squared hinge √(2ε)",
        partial(_selector_bounds, constrained=True),
    ),
    _claim("Theorem 18", "hinge: t ≤ k ε", _BEYOND_ONE, _NONE, partial(_top_k_bound, "hinge")),
    _claim(
        "Theorem 19", "ρ-margin: t ≤ k ε", _BEYOND_ONE, _NONE, partial(_top_k_bound, "rho_margin")
    ),
    _claim(
        "Lemma 20",
        "the selector's regret is the expected cost of its k, less the least one",
        "all K",
        "as printed",
        _lemma_20,
    ),
)
