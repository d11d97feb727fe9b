"""The check of each exercise, under the number of its lesson and its own."""

from functools import partial
from typing import Any

import numpy as np
import torch
from scipy.special import softmax

from topklib import sets, theory
from topklib.course import _marking
from topklib.course._marking import distribution, formula, function, number, numbers, require, shown
from topklib.losses import surrogate_loss
from topklib.metrics import topk_labels
from topklib.multilabel import LabelSetDistribution

_CAT = np.array([0.5, 0.4, 0.1])
_ROWS = np.array([[0.5, 0.3, 0.15, 0.05], [0.02, 0.9, 0.07, 0.01], [0.2, 0.3, 0.28, 0.22]])


def _perfect_scores(answer: Any) -> None:
    for p in [_CAT, *_ROWS]:
        scores = numbers(_marking.called(answer, (p,)), "its result", p.shape)
        facts = f"for p = {shown(p)} their softmax is {shown(softmax(scores))}, and should be p."
        require(theory.surrogate_regret(p, scores, "logistic") < 1e-9, facts)


def _content_mae(answer: Any) -> str:
    scores = numbers(answer, "the scores", (3,))
    t, eps = theory.topk_regret(_CAT, scores, 2), theory.surrogate_regret(_CAT, scores, "mae")
    require(t > 0, "these scores name the best list, so t = 0.")
    require(eps < 1e-6, f"their MAE regret is {eps:.2g}. Where does MAE want all the mass?")
    return f"t = {t:.2g}, and ε = {eps:.2g}."


def _counterexample(loss: str, p: Any, scores: Any, **params: Any) -> str:
    """To a printed bound at k = 2 and n = 3, beyond what rounding could explain."""
    p, scores = distribution(p, 3), numbers(scores, "the scores", (3,))
    t, eps = theory.topk_regret(p, scores, 2), theory.surrogate_regret(p, scores, loss, **params)
    require(t > 0, "these scores name a best list, so t = 0. (A tie goes to the highest index.)")
    printed = theory.psi(t, loss, 2, 3, printed=True, **params)
    facts = f"t = {t:.3g} and ε = {eps:.3g}, where the theorem claims ε ≥ {printed:.3g}."
    require(printed > 1e-12, f"{facts} Rounding could explain that: take a larger t.")
    # The cheapest scores for this list tie the label that it misses with the least likely one.
    tied, pair = p.copy(), [topk_labels(scores[None], 3)[0, 2], p.argmin()]
    tied[pair] = p[pair].mean()
    cheapest = theory.best_scores(tied if tied[pair[0]] <= 1 / 3 else [1 / 3] * 3, loss, **params)
    advice = "This p will do: bring the scores closer to the best ones."
    if theory.surrogate_regret(p, cheapest, loss, **params) >= printed:
        advice = "With this p and list, no scores break it. Let one label be surer, and list it."
    require(eps + 1e-13 < printed, f"{facts} {advice}")
    return facts


def _conformal(answer: Any) -> None:
    for n, coverage in [(20, 0.9), (9, 0.75), (6, 0.75), (7, 0.25)]:
        values = np.random.default_rng(n).permutation(n) ** 2 / 8
        given = numbers(_marking.called(answer, (values, coverage)), "its result", ())
        require(given == answer(np.sort(values), coverage), "sort the values first.")
        require(given in values, "the dial must stop at one of the values: do not interpolate.")
        place, right = sum(values <= given), sets.conformal_threshold(np.arange(n) + 1, coverage)
        facts = f"of {n} sorted values it takes number {place}, which covers {place}/{n + 1}."
        advice = "Of N + 1 places, round up." if place < right else "Python counts from 0."
        require(place == right, f"{facts} For {coverage}, take number {right:g}. {advice}")


def _skips_two(answer: Any) -> str:
    p = distribution(answer, 4)
    _, second, *rest = np.sort(p)[::-1]
    require(
        second < sum(rest) - 1e-9,
        f"k = 2 is a best size at λ = {(second + sum(rest)) / np.log(4):.3g}: the step to "
        f"2 gains {second:.3g}, and the step to 4 only {sum(rest):.3g} for the same price.",
    )
    return f"The step to 2 gains {second:.3g}, and the step to 4 gains {sum(rest):.3g}."


def _surer_and_longer(sure: Any, unsure: Any) -> str:
    rows = np.array([distribution(sure, 4, "sure"), distribution(unsure, 4, "unsure")])
    require(rows[0].max() > rows[1].max(), "the top label of `sure` must be the likelier one.")
    first, second = sets.plug_in_k(rows, [1, 2, 4], 0.05, probabilities=True)
    facts = f"the rule takes k = {first} for `sure`, and k = {second} for `unsure`."
    require(first > second, f"{facts} What decides k is the mass beyond the top label.")
    return facts.capitalize()


def _misleads_weights(answer: Any) -> str:
    p = distribution(answer, 3)
    best = p * [1, 1, 2] / (p @ [1, 1, 2])
    t = theory.topk_regret(p, best, 2)
    require(t > 0, f"the best softmax is {shown(best)}, and its top two labels are right.")
    return f"The best softmax is {shown(best)}, with t = {t:.3g}."


def _loss(name: str, scores: Any, labels: Any, **params: Any) -> np.ndarray:
    return surrogate_loss(scores, labels, name, "none", **params).numpy()


def _plug_in(p: np.ndarray, ks: Any, lam: float, cost: str = "log") -> int:
    return sets.plug_in_k(p[None], ks, lam, cost, probabilities=True)[0]


_LN2, _BITS = np.log(2), "That is right in bits, but our log is natural: doubling costs λ ln 2."
_TIES = [([1, 3, 2], 2), ([0, 0, 0, 0], 2), ([5, 1, 5, 1, 1], 4), ([0, 1, 1] * 7, 6)]
_BATCH = torch.tensor([[2.0, 0, -1], [0, 1, 3], [1, 1, 0]]).double(), torch.tensor([0, 1, 2])
_SETS = np.array([[1, 1, 0], [0, 0, 1], [1, 1, 1]]), np.array([0.5, 0.2, 0.3])
_PUZZLE = LabelSetDistribution(_SETS[0][:2], [0.6, 0.4])
_GAPS = theory.minimizability_gap([[0.9, 0.1], [0.5, 0.5]], np.zeros((1, 2, 2)))

CHECKS: dict[str, _marking.Check] = {
    "1.1": number(
        theory.topk_regret(_CAT, -_CAT, 2),
        {
            "that is how often the worst list misses. Subtract how often the best one does.": 0.5,
            "that is the regret of “cat or dog”, and one list is worse.": 0.3,
        },
    ),
    "1.2": _perfect_scores,
    "1.3": _content_mae,
    "2.1": function(
        lambda scores, k: topk_labels(scores[None], k)[0],
        [(np.array(scores), k) for scores, k in _TIES],
        {
            "A tie goes to the highest index.": lambda s, k: np.argsort(-s, kind="stable")[:k],
            "Put the best first.": lambda s, k: np.argsort(s, kind="stable")[-k:],
            "Only a stable sort keeps ties in order.": lambda s, k: np.argsort(s)[::-1][:k],
            "Those are scores: return their labels.": lambda s, k: np.sort(s)[::-1][:k],
        },
    ),
    "2.2": number(
        _GAPS.minimizability,
        {
            "that is the approximation error: it compares with all functions.": _GAPS.approximation,
            "that is the model's risk. Subtract the mean of the best at each input.": _LN2,
        },
    ),
    "2.3": formula(
        lambda p, g: theory.conditional_risk([p, 1 - p, 0], [g, 0, 0], "crammer_singer"),
        {
            "The other labels are true at times too.": lambda p, g: p * (1 - g),
            "A lead lowers the loss if that label is true.": lambda p, g: 1 + g * (2 * p - 1),
            "The lead pays from there on, but give the risk.": lambda p, g: 0.5,
        },
    ),
    "3.1": formula(
        lambda p: theory.best_risk([p, 1 - p], "sum_exp"),
        {
            "That is the risk at s = p, which is not the best here.": lambda p: 1,
            "That is the best u. Put it into the risk.": lambda p: np.sqrt(1 / p - 1),
        },
    ),
    "3.2": partial(_counterexample, "gce", alpha=0.9),
    "3.3": number(
        _FACTOR := np.divide(*theory.psi(np.array([0.2, 0.1]), "gce", 2, 5, alpha=0.9)),
        {
            "that is the factor of the printed bound, which is false.": 4,
            "that is r itself.": 10,
            "that is the share of ε that is left. Give its inverse.": 1 / _FACTOR,
        },
    ),
    "4.1": function(
        lambda scores, label: _loss("hinge", scores[None], [label])[0],
        [(np.array(s, float), y) for s, y in [([1, 0, -1], 0), ([5, 4, 0], 2), ([0, 9, 0, -1], 0)]],
        {
            "Subtract the mean score first.": lambda s, y: np.delete(1 + s, y).clip(0).sum(),
            "The true label costs nothing.": lambda s, y: (1 + s - s.mean()).clip(0).sum(),
        },
    ),
    "4.2": formula(
        lambda p: theory.best_risk([p, 1 - p], "squared_hinge"),
        {"That is the best score. Put it into the risk.": lambda p: 2 * p - 1},
    ),
    "4.3": partial(_counterexample, "squared_hinge"),
    "5.1": formula(
        lambda q: q / _LN2,
        {_BITS: lambda q: q, "The second label gains only q.": lambda q: (1 - q) / _LN2},
    ),
    "5.2": function(
        _plug_in,
        [(p, ks, lam) for ks in ([1, 2, 4], [1, 3]) for p in _ROWS for lam in (0.05, 0.25, 0.4)],
        {
            "Sort p.": lambda p, ks, lam: max(ks, key=lambda k: p[:k].sum() - lam * np.log(k)),
            "Return k, not its place in K.": lambda p, ks, lam: ks.index(_plug_in(p, ks, lam)),
            "The price is λ ln k, not λ k.": partial(_plug_in, cost="linear"),
            _BITS: lambda p, ks, lam: _plug_in(p, ks, lam / _LN2),
        },
    ),
    "5.3": _skips_two,
    "6.1": number(
        2.4 / np.interp(0.98, [0.96, 0.985], [4, 5]),
        {
            "top-5 is more accurate than needed, which flatters the selector.": 2.4 / 5,
            "top-4 is less accurate than the selector.": 2.4 / 4,
            "a fair coin between top-4 and top-5 does not reach 98%.": 2.4 / 4.5,
        },
    ),
    "6.2": function(
        lambda p, lam: _plug_in(p, range(1, 5), lam, "linear"),
        [(p, lam) for p in _ROWS for lam in (0.03, 0.25, 0.6)],
        {"A list is never empty.": lambda p, lam: (p > lam).sum()},
    ),
    "6.3": formula(
        lambda lam, k: lam * (np.log(2 * k) - np.log(k)) / k,
        {
            "That is the price of all the added labels together.": lambda lam, k: lam * _LN2,
            "The step adds k labels, not 2k.": lambda lam, k: lam * _LN2 / (2 * k),
            _BITS: lambda lam, k: lam / k,
        },
    ),
    "7.1": number(
        0.5 / _LN2,
        {"that λ is enough, but no second label has probability 1.": 1 / _LN2, _BITS: 0.5},
    ),
    "7.2": formula(
        lambda lam, n: 1 - lam * np.log(n),
        {
            "That is the chance of a miss at the switch.": lambda lam, n: lam * np.log(n),
            _BITS: lambda lam, n: 1 - lam * np.log2(n),
        },
    ),
    "7.3": _surer_and_longer,
    "8.1": _conformal,
    "8.2": formula(lambda c: c / (1 - c), {"That counts the new row too.": lambda c: 1 / (1 - c)}),
    "8.3": number(
        1 - (1 - 0.9) / 0.2,
        {"that is the average over all classes.": 0.9, "there are too few misses for that.": 0},
    ),
    "9.1": function(
        lambda labels, p: LabelSetDistribution(labels, p).normalised_marginals,
        [_SETS, (_SETS[0][:2], np.array([0.6, 0.4]))],
        {
            "Those are the plain marginals.": lambda y, p: p @ y,
            "Divide within each label set, before the mean.": lambda y, p: p @ y / (p @ y).sum(),
            "Weigh each label set by its probability.": lambda y, p: (y.T / y.sum(1)).mean(1),
        },
    ),
    "9.2": number(
        _PUZZLE.precision_regret(_PUZZLE.bayes_scores("pol"), 1),
        {
            "that is its precision. What could it have been?": 0.4,
            "that is what a model for precision loses in recall.": 0.1,
            "it would lose none if it aimed at precision.": 0,
        },
    ),
    "9.3": formula(
        lambda m: m / (m + 1),
        {"That is the share of city photos at the switch.": lambda m: 1 / (m + 1)},
    ),
    "10.1": function(
        partial(_loss, "focal", gamma=2),
        [_BATCH],
        {
            "Return one value for each row.": lambda s, y: _loss("focal", s, y, gamma=2).mean(),
            "Square the first factor.": partial(_loss, "focal", gamma=1),
        },
    ),
    "10.2": _misleads_weights,
    "10.3": number(
        theory.psi(1e-3, "sum_exp", 2, 4) / 1e-6,
        {
            "that is the printed bound's constant, which is loose.": 1 / 8,
            "that is the constant at k = 1.": 0.5,
            "that is what the hint's bound has to spare. Multiply it by that bound's c.": 10,
        },
    ),
}
