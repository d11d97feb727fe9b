"""The results of Menon et al. (NeurIPS 2019), as the proofs in its supplement display them."""

from collections.abc import Callable
from functools import partial
from itertools import product

import numpy as np
import scipy.special
import torch

from topklib.claims._claim import Claim, Finding, guard_below, guard_equal, verdict
from topklib.metrics import label_ranks
from topklib.multilabel.losses import REDUCTIONS, multilabel_loss
from topklib.multilabel.metrics import row_metrics
from topklib.multilabel.theory import LabelSetDistribution, reduction_regret_bound
from topklib.theory.bounds import regret_bound
from topklib.theory.regret import topk_risk

_L, _INPUTS = 5, 100
_ENUMERATED = "equals a sum over all 31 label sets, on 100 random distributions"


def _random_case() -> tuple[LabelSetDistribution, np.ndarray]:
    rng, sets = np.random.default_rng(0), np.array(list(product((0, 1), repeat=_L))[1:])
    p = rng.dirichlet(np.full(len(sets), 0.2), _INPUTS)
    return LabelSetDistribution(sets, p), rng.normal(size=(_INPUTS, _L))


def _expected(known: LabelSetDistribution, value: Callable[[np.ndarray], object]) -> np.ndarray:
    """The mean of `value(labels)` by brute force, for each input."""
    each = [np.asarray(value(np.tile(y, (_INPUTS, 1)))).ravel() for y in known.sets]
    return (known.p * np.transpose(each)).sum(1)


def _metric_lemma(which: int) -> Finding:
    known, f = _random_case()
    for k in range(1, _L + 1):
        direct = _expected(known, lambda y, k=k: row_metrics(f, y, k)[which])  # type: ignore[misc]
        guard_equal((known.precision, known.recall)[which](f, k), direct, f"k = {k}")
    return Finding("holds", _ENUMERATED)


def _example() -> LabelSetDistribution:
    return LabelSetDistribution([[1, 1, 0], [0, 0, 1]], [0.6, 0.4])


def _corollary_4() -> Finding:
    known, f = _random_case()
    for k in range(1, _L):
        guard_below(known.recall(f, k), known.recall(known.normalised_marginals, k), "optimality")
    lost = _example().recall_regret(_example().marginals, 1)
    return verdict(
        lost <= 0, f"at p = 0.6, the best label for precision loses {lost:.2f} in recall"
    )


def _proposition_5() -> Finding:
    known, f = _random_case()
    for method in ("ova", "pal", "ova_n", "pal_n"):
        direct = _expected(known, partial(multilabel_loss, f, method=method, reduction="none"))
        guard_equal(known.risk(f, method), direct, method)
    return Finding("holds", _ENUMERATED)


def _pick_one_label() -> Finding:
    f, y = np.tile([0.0, 1, 2], (20_000, 1)), np.tile([1, 1, 0], (20_000, 1))
    drawn = float(multilabel_loss(f, y, "pol", generator=torch.Generator().manual_seed(0)))
    pal, pal_n = (float(multilabel_loss(f, y, method)) for method in ("pal", "pal_n"))
    guard_below(abs(drawn - pal_n), 0.02, "the mean of the draws against PAL-N")
    evidence = f"20,000 draws average {drawn:.1f}; PAL-N is {pal_n:.1f} and PAL {pal:.1f}"
    return verdict(abs(drawn - pal) > 0.1, evidence)


def _lemma_6() -> Finding:
    known, f = _random_case()
    one, zero = np.logaddexp(0, -f), np.logaddexp(0, f)
    pal = _expected(known, lambda y: (y * (one - zero + zero.sum(1, keepdims=True))).sum(1))
    guard_equal(known.risk(f, "ova") + (known.marginals.sum(1) - 1) * zero.sum(1), pal, "the risks")
    return Finding("holds", _ENUMERATED)


def _corollary_7() -> Finding:
    known, _ = _random_case()
    for name, method in REDUCTIONS.items():
        scores = torch.tensor(known.bayes_scores(name), requires_grad=True)
        for y, p in zip(known.sets, known.p.T):
            each = multilabel_loss(
                scores, np.tile(y, (_INPUTS, 1)), name.replace("pol", "pal_n"), "none"
            )
            (each @ torch.tensor(p)).backward()
        guard_equal(np.asarray(scores.grad), 0, f"the gradient of {method.title}")
    return Finding("holds", "each convex risk has zero gradient there, on 100 random distributions")


def _misses(f: np.ndarray, k: int) -> np.ndarray:
    return np.stack([label_ranks(f, np.full(len(f), i)) > k for i in range(_L)], 1)


def _corollary_8() -> Finding:
    known, f = _random_case()
    missed = _misses(f, 2)
    pal = _expected(known, lambda y: (y * missed).sum(1))
    pal_n = _expected(known, lambda y: (y * missed).sum(1) / y.sum(1))
    guard_equal(2 * known.precision(f, 2), known.marginals.sum(1) - pal, "precision")
    guard_equal(known.recall(f, 2), 1 - pal_n, "recall")
    return Finding("holds", _ENUMERATED)


def _guard_reduction(method: str, base: str = "logistic") -> None:
    """At each input, with scores near the best ones and far from them."""
    known, f = _random_case()
    for k, noise in product(range(1, _L), (0.03, 0.3, 3)):
        scores = known.bayes_scores(method, base) + noise * f
        t = (known.recall_regret if REDUCTIONS[method].normalised else known.precision_regret)(
            scores, k
        )
        eps, c = known.regret(scores, method, base), known.marginals.sum(1)
        bound = partial(reduction_regret_bound, method=method, k=k, n=_L, base=base)
        guard_below(t.mean(), bound(eps.mean(), mean_labels=c.mean()), method)
        if method != "pal":
            guard_below(t, bound(eps), method)


def _proposition_9() -> Finding:
    _guard_reduction("pal")
    _guard_reduction("pal_n")
    known, f = _random_case()
    c, eps = known.marginals.sum(1).mean(), known.regret(f, "pal").mean() / 50
    slack = regret_bound(eps, "logistic", 1, _L) / regret_bound(eps / c, "logistic", 1, _L)
    evidence = f"with C = {c:.1f} labels in a row, it is {slack:.1f} times the corrected bound"
    return Finding("holds but is loose" if slack > 1.1 else "holds", evidence)


def _half_relevant(k: int) -> LabelSetDistribution:
    return LabelSetDistribution([[1] * k + [0] * k], [1])


def _equation_15() -> Finding:
    known, f = _random_case()
    f = known.normalised_marginals + 0.1 * f
    for k in range(1, _L):
        worst = np.abs(f - known.normalised_marginals).max(1)
        guard_below(known.recall_regret(f, k), 2 * min(k, _L - k) * worst, "the corrected bound")
    known, f = _half_relevant(2), np.array([0.24, 0.24, 0.26, 0.26])
    t, printed = known.recall_regret(f, 2), 2 * np.abs(f - known.normalised_marginals).max()
    return verdict(
        t > printed, f"at k = 2, L = 4: t = {t:.0f}, where the printed bound is {printed:.2f}"
    )


def _proposition_10(base: str, strength: float) -> Finding:
    _guard_reduction("ova_n", base)
    for k in (1, 2, 3, 10, 50):
        known, f = _half_relevant(k), np.full(2 * k, 1 / (2 * k))
        f = f if base == "square" else scipy.special.logit(f)
        t, printed = (
            known.recall_regret(f, k),
            np.sqrt(8 * known.regret(f, "ova_n", base) / strength),
        )
        if t > printed + 1e-9:
            evidence = f"t = {t:.0f}, where the printed bound is {printed:.2f}"
            return Finding("fails", f"at k = {k}, L = {2 * k}: {evidence}")
    return Finding("holds", "the cases that break the square loss do not break it, up to k = 50")


def _lemma_11() -> Finding:
    known, f = _random_case()
    counts, missed = known.marginals.sum(1, keepdims=True), _misses(f, 2)
    direct = _expected(known, lambda y: (y * missed / counts).sum(1))
    guard_equal(topk_risk(known.marginals / counts, f, 2), direct, "the risks")
    return Finding("holds", _ENUMERATED)


_claim = partial(Claim, "multilabel")
_ALL, _NON_EMPTY, _SAME = "all k", "no empty label sets", "as printed"

CLAIMS = (
    _claim(
        "Lemma 1",
        "Prec@k = (1/k) Σ of P(yᵢ = 1) over the top k",
        _ALL,
        _SAME,
        partial(_metric_lemma, 0),
    ),
    _claim(
        "Lemma 3", "Rec@k = Σ of p′ᵢ over the top k", _NON_EMPTY, _SAME, partial(_metric_lemma, 1)
    ),
    _claim(
        "Corollary 4",
        "the order of p′ is best for recall, and can differ from that of the marginals",
        _NON_EMPTY,
        _SAME,
        _corollary_4,
    ),
    _claim(
        "Proposition 5",
        "each reduction's risk is a binary or multiclass risk on the marginals or on p′",
        _NON_EMPTY,
        _SAME,
        _proposition_5,
    ),
    _claim(
        "Remark in Proposition 5",
        "POL is a stochastic version of PAL",
        "rows with several labels; it reads as a misprint",
        "POL is a stochastic version of PAL-N",
        _pick_one_label,
    ),
    _claim(
        "Lemma 6",
        "R_PAL = R_OVA + E[(N − 1) Σⱼ ℓ(0, fⱼ)]",
        "a multiclass loss that is a sum of binary ones",
        _SAME,
        _lemma_6,
    ),
    _claim(
        "Corollary 7",
        "the Bayes scorers are the marginals (OVA), the marginals / N (PAL), and p′ (OVA-N, PAL-N)",
        "strictly proper base losses",
        "as printed, and p′ for POL",
        _corollary_7,
    ),
    _claim(
        "Corollary 8",
        "k Prec@k and Rec@k are a constant less the PAL and PAL-N risks of the top-k loss",
        _NON_EMPTY,
        "as printed; the constants are E N and 1",
        _corollary_8,
    ),
    _claim(
        "Proposition 9",
        "precision regret ≤ (C/k) Ψ(ε); recall regret ≤ Ψ(ε)",
        "C = E N ≥ 1, as when no label set is empty",
        "precision regret ≤ (C/k) Ψ(ε / C), for any C",
        _proposition_9,
    ),
    _claim(
        "Proposition 10, equation (15)",
        "recall regret ≤ 2 E maxᵢ abs(fᵢ − p′ᵢ)",
        "κ ≥ 2; it holds at κ = 1",
        "2κ in place of 2",
        _equation_15,
    ),
    _claim(
        "Proposition 10, square loss",
        "recall regret ≤ √(8ε / λ), with λ = 2",
        "κ ≥ 3; it holds for κ ≤ 2",
        "recall regret ≤ 2√(κ ε / λ)",
        partial(_proposition_10, "square", 2),
    ),
    _claim(
        "Proposition 10, log loss",
        "recall regret ≤ √(8ε / λ), with λ = 4",
        _ALL,
        "also recall regret ≤ ψ⁻¹(ε)",
        partial(_proposition_10, "logistic", 4),
    ),
    _claim(
        "Lemma 11",
        "the top-k risk of z is E[Σ of P(yᵢ = 1) / N outside the top k]",
        _ALL,
        _SAME,
        _lemma_11,
    ),
)
