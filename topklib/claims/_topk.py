"""The numbered results of Mao, Mohri and Zhong (arXiv 2403.19625, version 1), in their order."""

from functools import partial
from itertools import combinations, product

import numpy as np
import torch

from topklib.claims import _statements
from topklib.claims._claim import Claim, Finding, guard_below, guard_equal, register, verdict
from topklib.costs import cardinality_costs
from topklib.losses import LOSSES, Loss, get_loss, surrogate_loss
from topklib.metrics import label_ranks
from topklib.theory import optima, regret
from topklib.theory.bounds import psi, regret_bound, selector_psi, selector_regret_bound
from topklib.theory.classes.problems import expected_costs
from topklib.theory.search.calibration import calibration_curve
from topklib.theory.search.conjectures import find_counterexample

CLAIMS: list[Claim] = []
_claim = partial(register, CLAIMS, "top-k")
_SIZES = ((1, 2), (1, 4), (2, 3), (2, 5), (3, 4))
_BEYOND_ONE, _LOOSE = "2 ≤ k < n; it holds at k = 1", "all k and n; loose for 2 ≤ k < n"
_COMP_SUM = [loss for loss in LOSSES.values() if not loss.constrained]
_CONSTRAINED = [loss for loss in LOSSES.values() if loss.constrained]


def _holds(slack: float, loose: str, tight: str) -> Finding:
    """A printed bound is loose if a proved one needs `slack` > 1 times its ε."""
    return Finding("holds but is loose", loose) if slack > 1 + 1e-9 else Finding("holds", tight)


def _check_bound(loss: Loss) -> Finding:
    for k, n in _SIZES:
        curve = calibration_curve(loss, k, n, np.geomspace(0.003, 0.95, 8))
        guard_below(psi(curve.t, loss, k, n) / curve.eps.clip(1e-300), 1, f"ψ at k={k}, n={n}")
    t = np.geomspace(1e-30, 1, 300)
    for k, n in _SIZES:
        if np.all(psi(t, loss, k, n, printed=True) <= psi(t, loss, k, n) * (1 + 1e-9)):
            continue  # the proved bound, which has just been guarded, implies the printed one
        if witness := find_counterexample(loss, k, n):
            if k == 1:
                raise AssertionError("the search contradicts the proof for k = 1")
            found, allowed = float(witness.t), float(witness.printed_bound)
            evidence = f"t = {found:.3g}, where the printed bound is {allowed:.2g}"
            return Finding("fails", f"at k = {k}, n = {n}: {evidence}")
    slack = psi(0.1, loss, 2, 5) / psi(0.1, loss, 2, 5, printed=True)
    loose = f"at k = 2, t = 0.1 needs {slack:.1f} times the printed ε"
    return _holds(slack, loose, "the search finds no violation")


def _bound(name: str, printed: str, scope: str, loss: str, **params: float) -> None:
    """Add a theorem on one loss. What is true is read from `psi`."""
    chosen = get_loss(loss, **params)
    stated = partial(_statements.top_k, chosen)
    corrected = _statements.text(stated(False))
    _claim(name, printed, scope, corrected, stated, chosen)(partial(_check_bound, chosen))


def _hard_selector_cases(loss: Loss, m: int) -> tuple[np.ndarray, np.ndarray]:
    """Costs near the corners, and the best scores for costs in which the last k looks as good."""
    costs = np.random.default_rng(m).beta(0.4, 0.4, size=(2000, m))
    level = (costs.min(1) + costs[:, -1]) / 2
    blurred = np.maximum(costs, level[:, None])
    blurred[:, -1] = level
    return costs, optima.best_scores(loss, loss.cost_weights(blurred))


def _check_selector_bounds(losses: list[Loss]) -> Finding:
    count = 0
    for loss, m in product(losses, (2, 3, 7)):
        costs, scores = _hard_selector_cases(loss, m)
        count += len(costs)
        t = regret.selector_regret(costs, scores)
        best = regret.best_cost_sensitive_risk(costs, loss)
        eps = regret.cost_sensitive_risk(costs, scores, loss) - best + 1e-11  # rounded up
        guard_below(t, selector_regret_bound(eps, loss, m), f"γ of the {loss.title} loss")
        printed = selector_regret_bound(eps, loss, m, printed=True)
        worst = np.argmax(t - printed)
        if t[worst] > printed[worst] + 1e-9:
            evidence = f"t = {t[worst]:.3g}, where the printed bound is {printed[worst]:.3g}"
            return Finding("fails", f"for the {loss.title} loss at m = {m}: {evidence}")
    slack, title = max(
        (selector_psi(1, loss, 4) / selector_psi(1, loss, 4, printed=True), loss.title)
        for loss in losses
    )
    tight = f"none of {count:,} hard cases breaks it"
    return _holds(slack, f"{tight}; the {title} loss needs {slack:.1f} times the printed ε", tight)


def _selector_bounds(name: str, printed: str, losses: list[Loss]) -> None:
    stated, check = partial(_statements.selector, losses), partial(_check_selector_bounds, losses)
    _claim(name, printed, "costs in [0, 1]", _statements.text(stated(False)), stated)(check)


@_claim(
    "Lemma 4 (= Lemma 17)",
    "t is the mass of the k likeliest labels, less that of the k predicted",
    "all k and n",
)
def _lemma_4() -> Finding:
    rng = np.random.default_rng(0)
    p, scores = rng.dirichlet(np.ones(5), 200), rng.integers(3, size=(200, 5))
    ranks = np.stack([label_ranks(scores, np.full(200, y)) for y in range(5)], 1)
    for k in range(1, 6):
        best = np.min([1 - p[:, list(chosen)].sum(1) for chosen in combinations(range(5), k)], 0)
        guard_equal(regret.best_topk_risk(p, k), best, "the best risk")
        guard_equal(regret.topk_regret(p, scores, k), (p * (ranks > k)).sum(1) - best, "the regret")
    return Finding("holds", "equals a search through all label sets, on 200 inputs with ties")


_bound("Theorem 5", "logistic: t ≤ k ψ⁻¹(ε)", _LOOSE, "logistic")
_bound("Theorem 6", "sum-exponential: t ≤ k φ⁻¹(ε), with φ(t) = 1 − √(1 − t²)", _LOOSE, "sum_exp")
_bound("Theorem 7", "MAE: t ≤ k n ε", _BEYOND_ONE, "mae")
_bound("Theorem 8, α ≤ 1/2", "GCE: t ≤ k ψ_α⁻¹(ε)", _LOOSE, "gce", alpha=0.5)
_bound("Theorem 8, α > 1/2", "GCE: t ≤ k ψ_α⁻¹(ε)", _BEYOND_ONE, "gce", alpha=0.7)


@_claim(
    "Remark after Theorem 8",
    "k ψ_α⁻¹(ε) ≈ k √(2 n^α) ε",
    "small ε; it reads as a misprint",
    "k ψ_α⁻¹(ε) ≈ k √(2 (1 − α) n^α ε)",
)
def _remark_on_gce() -> Finding:
    eps, k, n, alpha = 1e-8, 1, 3, 0.7
    exact = regret_bound(eps, "gce", k, n, printed=True, alpha=alpha)
    guard_equal(exact, k * np.sqrt(2 * (1 - alpha) * n**alpha * eps), "the corrected expansion")
    printed = k * np.sqrt(2 * n**alpha) * eps
    return verdict(printed < exact / 2, f"at ε = 1e-8 it gives {printed:.2g}, not {exact:.2g}")


@_claim(
    "Theorem 12",
    "comp-sum losses are realizable H-consistent for the zero-one loss",
    "k = 1, H closed under scaling",
    "as printed; it also has a direct proof",
)
def _theorem_12() -> Finding:
    rng = np.random.default_rng(0)
    scores, labels = torch.tensor(rng.normal(size=(500, 4))), rng.integers(4, size=500)
    wrong = label_ranks(scores, labels).numpy() > 1
    for loss in _COMP_SUM:
        each = surrogate_loss(scores, labels, loss, "none").numpy()
        guard_below(wrong * float(loss.phi(1)), each, "an error costs at least Φ(1)")
        guard_equal(float(surrogate_loss(1e6 * scores, scores.argmax(1), loss)), 0, "scaling")
    return Finding("holds", "an error costs at least Φ(1), and scaling sends the risk to 0")


_bound("Theorem 13", "constrained exponential: t ≤ 2k √ε", _BEYOND_ONE, "constrained_exp")
_bound("Theorem 14", "squared hinge: t ≤ 2k √ε", _BEYOND_ONE, "squared_hinge")
_selector_bounds(
    "Theorem 15", "cost-sensitive comp-sum: γ(ε) = 2√ε; GCE 2√(n^α ε); MAE n ε", _COMP_SUM
)
_selector_bounds(
    "Theorem 16", "cost-sensitive constrained: γ(ε) = 2√ε; hinge and ρ-margin ε", _CONSTRAINED
)
_bound("Theorem 18", "hinge: t ≤ k ε", _BEYOND_ONE, "hinge")
_bound("Theorem 19", "ρ-margin: t ≤ k ε", _BEYOND_ONE, "rho_margin")


@_claim(
    "Lemma 20", "the selector's regret is the expected cost of its k, less the least one", "all K"
)
def _lemma_20() -> Finding:
    rng, ks = np.random.default_rng(0), [1, 2, 4]
    p = rng.dirichlet(np.ones(5), 200)
    base, r = rng.normal(size=(200, 5)), rng.normal(size=(200, 3))
    costs = [p[:, [y]] * cardinality_costs(base, np.full(200, y), ks) for y in range(5)]
    mean = np.sum(costs, 0)
    direct = mean[np.arange(200), r.argmax(1)] - mean.min(1)
    guard_equal(regret.selector_regret(expected_costs(p, base, ks), r), direct, "the regret")
    return Finding("holds", "equals the mean of the costs over the labels, on 200 inputs")


def theorem_on(loss: Loss, k: int, n: int) -> tuple[str, bool] | None:
    """The paper's theorem on a built-in loss, if there is one, and whether it holds at k and n."""

    def side(each: Loss) -> tuple[str, bool]:
        return each.name, each.params.get("alpha", 0) > 1 / 2

    for claim in CLAIMS:
        if claim.loss and loss.source and side(claim.loss) == side(loss):
            return claim.name.partition(",")[0], claim.scope != _BEYOND_ONE or k in (1, n)
    return None
