"""The results of Menon et al. (NeurIPS 2019), as the proofs in its supplement display them."""

from collections.abc import Callable
from functools import partial
from itertools import product

import numpy as np
import scipy.special
import torch

from topklib.claims._claim import Claim, Finding, guard_below, guard_equal, register, verdict
from topklib.metrics import label_ranks
from topklib.multilabel.losses import REDUCTIONS, multilabel_loss
from topklib.multilabel.metrics import row_metrics
from topklib.multilabel.theory import LabelSetDistribution, reduction_regret_bound
from topklib.theory.bounds import regret_bound
from topklib.theory.regret import topk_risk

CLAIMS: list[Claim] = []
_claim = partial(register, CLAIMS, "multilabel")
_ALL, _NON_EMPTY = "all k", "no empty label sets"
_ENUMERATED = Finding("holds", "equals a sum over all 31 label sets, on 100 random distributions")

# Most checks use one case: a random distribution over the label sets, and scores f, at each input.
_L, _INPUTS, _RNG = 5, 100, np.random.default_rng(0)
_SETS = np.array(list(product((0, 1), repeat=_L))[1:])
_KNOWN = LabelSetDistribution(_SETS, _RNG.dirichlet(np.full(len(_SETS), 0.2), _INPUTS))
_F = _RNG.normal(size=(_INPUTS, _L))
_COUNTS = _KNOWN.marginals.sum(1)
_MISSED_AT_2 = np.stack([label_ranks(_F, np.full(_INPUTS, i)) > 2 for i in range(_L)], 1)


def _expected(value: Callable[[np.ndarray], object]) -> np.ndarray:
    """The mean of `value(labels)` by brute force, for each input."""
    each = [np.asarray(value(np.tile(y, (_INPUTS, 1)))).ravel() for y in _KNOWN.sets]
    return (_KNOWN.p * np.transpose(each)).sum(1)


def _check_metric(formula: Callable[[np.ndarray, int], np.ndarray], column: int) -> Finding:
    for k in range(1, _L + 1):
        direct = _expected(lambda y, k=k: row_metrics(_F, y, k)[column])  # type: ignore[misc]
        guard_equal(formula(_F, k), direct, f"k = {k}")
    return _ENUMERATED


def _guard_reduction(method: str, base: str = "logistic") -> None:
    """At each input, with scores near the best ones and far from them."""
    regret = _KNOWN.recall_regret if REDUCTIONS[method].normalised else _KNOWN.precision_regret
    for k, noise in product(range(1, _L), (0.03, 0.3, 3)):
        scores = _KNOWN.bayes_scores(method, base) + noise * _F
        t, eps = regret(scores, k), _KNOWN.regret(scores, method, base)
        bound = partial(reduction_regret_bound, method=method, k=k, n=_L, base=base)
        guard_below(t.mean(), bound(eps.mean(), mean_labels=_COUNTS.mean()), method)
        if method != "pal":
            guard_below(t, bound(eps), method)


def _half_relevant(k: int) -> LabelSetDistribution:
    return LabelSetDistribution([[1] * k + [0] * k], [1])


def _check_proposition_10(base: str, strength: float) -> Finding:
    _guard_reduction("ova_n", base)
    for k in (1, 2, 3, 10, 50):
        known, f = _half_relevant(k), np.full(2 * k, 1 / (2 * k))
        f = f if base == "square" else scipy.special.logit(f)
        t = known.recall_regret(f, k)
        printed = np.sqrt(8 * known.regret(f, "ova_n", base) / strength)
        if t > printed + 1e-9:
            evidence = f"t = {t:.0f}, where the printed bound is {printed:.2f}"
            return Finding("fails", f"at k = {k}, L = {2 * k}: {evidence}")
    return Finding("holds", "the cases that break the square loss do not break it, up to k = 50")


@_claim("Lemma 1", "Prec@k = (1/k) Σ of P(yᵢ = 1) over the top k", _ALL)
def _lemma_1() -> Finding:
    return _check_metric(_KNOWN.precision, 0)


@_claim("Lemma 3", "Rec@k = Σ of p′ᵢ over the top k", _NON_EMPTY)
def _lemma_3() -> Finding:
    return _check_metric(_KNOWN.recall, 1)


@_claim(
    "Corollary 4",
    "the order of p′ is best for recall, and can differ from that of the marginals",
    _NON_EMPTY,
)
def _corollary_4() -> Finding:
    for k in range(1, _L):
        guard_below(_KNOWN.recall(_F, k), _KNOWN.recall(_KNOWN.normalised_marginals, k), "recall")
    example = LabelSetDistribution([[1, 1, 0], [0, 0, 1]], [0.6, 0.4])
    lost = example.recall_regret(example.marginals, 1)
    evidence = f"at p = 0.6, the best label for precision loses {lost:.2f} in recall"
    return verdict(lost <= 0, evidence)


@_claim(
    "Proposition 5",
    "each reduction's risk is a binary or multiclass risk on the marginals or on p′",
    _NON_EMPTY,
)
def _proposition_5() -> Finding:
    for method in ("ova", "pal", "ova_n", "pal_n"):
        direct = _expected(partial(multilabel_loss, _F, method=method, reduction="none"))
        guard_equal(_KNOWN.risk(_F, method), direct, method)
    return _ENUMERATED


@_claim(
    "Remark in Proposition 5",
    "POL is a stochastic version of PAL",
    "rows with several labels; it reads as a misprint",
    "POL is a stochastic version of PAL-N",
)
def _pick_one_label() -> Finding:
    f, y = np.tile([0.0, 1, 2], (20_000, 1)), np.tile([1, 1, 0], (20_000, 1))
    drawn = float(multilabel_loss(f, y, "pol", generator=torch.Generator().manual_seed(0)))
    pal, pal_n = (float(multilabel_loss(f, y, method)) for method in ("pal", "pal_n"))
    guard_below(abs(drawn - pal_n), 0.02, "the mean of the draws against PAL-N")
    evidence = f"20,000 draws average {drawn:.1f}; PAL-N is {pal_n:.1f} and PAL {pal:.1f}"
    return verdict(abs(drawn - pal) > 0.1, evidence)


@_claim(
    "Lemma 6",
    "R_PAL = R_OVA + E[(N − 1) Σⱼ ℓ(0, fⱼ)]",
    "a multiclass loss that is a sum of binary ones",
)
def _lemma_6() -> Finding:
    one, zero = np.logaddexp(0, -_F), np.logaddexp(0, _F)
    pal = _expected(lambda y: (y * (one - zero + zero.sum(1, keepdims=True))).sum(1))
    guard_equal(_KNOWN.risk(_F, "ova") + (_COUNTS - 1) * zero.sum(1), pal, "the risks")
    return _ENUMERATED


@_claim(
    "Corollary 7",
    "the Bayes scorers are the marginals (OVA), the marginals / N (PAL), and p′ (OVA-N, PAL-N)",
    "strictly proper base losses",
    "as printed, and p′ for POL",
)
def _corollary_7() -> Finding:
    for name, method in REDUCTIONS.items():
        scores = torch.tensor(_KNOWN.bayes_scores(name), requires_grad=True)
        in_the_mean = "pal_n" if name == "pol" else name
        for y, p in zip(_KNOWN.sets, _KNOWN.p.T, strict=True):
            each = multilabel_loss(scores, np.tile(y, (_INPUTS, 1)), in_the_mean, "none")
            (each @ torch.tensor(p)).backward()
        guard_equal(np.asarray(scores.grad), 0, f"the gradient of {method.title}")
    return Finding("holds", "each convex risk has zero gradient there, on 100 random distributions")


@_claim(
    "Corollary 8",
    "k Prec@k and Rec@k are a constant less the PAL and PAL-N risks of the top-k loss",
    _NON_EMPTY,
    "as printed; the constants are E N and 1",
)
def _corollary_8() -> Finding:
    pal = _expected(lambda y: (y * _MISSED_AT_2).sum(1))
    pal_n = _expected(lambda y: (y * _MISSED_AT_2).sum(1) / y.sum(1))
    guard_equal(2 * _KNOWN.precision(_F, 2), _COUNTS - pal, "precision")
    guard_equal(_KNOWN.recall(_F, 2), 1 - pal_n, "recall")
    return _ENUMERATED


@_claim(
    "Proposition 9",
    "precision regret ≤ (C/k) Ψ(ε); recall regret ≤ Ψ(ε)",
    "C = E N ≥ 1, as when no label set is empty",
    "precision regret ≤ (C/k) Ψ(ε / C), for any C",
)
def _proposition_9() -> Finding:
    _guard_reduction("pal")
    _guard_reduction("pal_n")
    c, eps = _COUNTS.mean(), _KNOWN.regret(_F, "pal").mean() / 50
    slack = regret_bound(eps, "logistic", 1, _L) / regret_bound(eps / c, "logistic", 1, _L)
    evidence = f"with C = {c:.1f} labels in a row, it is {slack:.1f} times the corrected bound"
    return Finding("holds but is loose" if slack > 1.1 else "holds", evidence)


@_claim(
    "Proposition 10, equation (15)",
    "recall regret ≤ 2 E maxᵢ abs(fᵢ − p′ᵢ)",
    "κ ≥ 2; it holds at κ = 1",
    "2κ in place of 2",
)
def _equation_15() -> Finding:
    f, worst = _KNOWN.normalised_marginals + 0.1 * _F, 0.1 * abs(_F).max(1)
    for k in range(1, _L):
        guard_below(_KNOWN.recall_regret(f, k), 2 * min(k, _L - k) * worst, "the corrected bound")
    known, f = _half_relevant(2), np.array([0.24, 0.24, 0.26, 0.26])
    t, printed = known.recall_regret(f, 2), 2 * np.abs(f - known.normalised_marginals).max()
    evidence = f"at k = 2, L = 4: t = {t:.0f}, where the printed bound is {printed:.2f}"
    return verdict(t > printed, evidence)


@_claim(
    "Proposition 10, square loss",
    "recall regret ≤ √(8ε / λ), with λ = 2",
    "κ ≥ 3; it holds for κ ≤ 2",
    "recall regret ≤ 2√(κ ε / λ)",
)
def _square_loss() -> Finding:
    return _check_proposition_10("square", 2)


@_claim(
    "Proposition 10, log loss",
    "recall regret ≤ √(8ε / λ), with λ = 4",
    _ALL,
    "also recall regret ≤ ψ⁻¹(ε)",
)
def _log_loss() -> Finding:
    return _check_proposition_10("logistic", 4)


@_claim("Lemma 11", "the top-k risk of z is E[Σ of P(yᵢ = 1) / N outside the top k]", _ALL)
def _lemma_11() -> Finding:
    direct = _expected(lambda y: (y * _MISSED_AT_2).sum(1) / _COUNTS)
    guard_equal(topk_risk(_KNOWN.marginals / _COUNTS[:, None], _F, 2), direct, "the risks")
    return _ENUMERATED
