"""The check of each exercise, under the number of its lesson and its own."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

from topklib import sets, theory
from topklib.course._marking import (
    called,
    distribution,
    formula,
    function,
    number,
    numbers,
    require,
)
from topklib.course._marking import shown as _shown
from topklib.losses import surrogate_loss
from topklib.metrics import topk_labels
from topklib.multilabel import LabelSetDistribution

_CAT = np.array([0.5, 0.4, 0.1])
_ROWS = [
    np.array(p) for p in ([0.5, 0.3, 0.15, 0.05], [0.02, 0.9, 0.07, 0.01], [0.2, 0.3, 0.28, 0.22])
]
_SHARES = {"p": (0.1, 0.3, 0.8)}


def _perfect_scores(answer: Any) -> None:
    for p in [_CAT, *_ROWS]:
        scores = numbers(called(answer, (p,)), "its result", p.shape)
        eps, softmax = (
            theory.surrogate_regret(p, scores, "logistic"),
            torch.tensor(scores).softmax(0),
        )
        require(
            eps < 1e-9, f"for p = {_shown(p)} their softmax is {_shown(softmax)}, so ε = {eps:.2g}."
        )


def _content_mae(answer: Any) -> str:
    scores = numbers(answer, "the scores", (3,))
    t, eps = theory.topk_regret(_CAT, scores, 2), theory.surrogate_regret(_CAT, scores, "mae")
    require(t > 0, "these scores name the best list, so t = 0.")
    require(eps < 1e-6, f"their MAE regret is {eps:.2g}. Where does MAE want all the mass?")
    return f"t = {t:.2g}, and ε = {eps:.2g}."


def _counterexample(loss: str, p: Any, scores: Any, **params: float) -> str:
    """To a printed bound at k = 2 and n = 3, beyond what rounding could explain."""
    p, scores = distribution(p, 3), numbers(scores, "the scores", (3,))
    t, eps = theory.topk_regret(p, scores, 2), theory.surrogate_regret(p, scores, loss, **params)
    require(t > 0, "these scores name a best list, so t = 0 and any bound holds.")
    printed = theory.psi(t, loss, 2, 3, printed=True, **params)
    facts = f"t = {t:.3g} and ε = {eps:.3g}, where the theorem claims ε ≥ {printed:.3g}."
    require(eps + 1e-13 < printed, f"{facts} Bring the scores closer to the best ones.")
    return facts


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
    require(t > 0, f"the best softmax is {_shown(best)}, and its top two labels are right.")
    return f"The best softmax is {_shown(best)}, with t = {t:.3g}."


def _loss(name: str, scores: Any, labels: Any, **params: Any) -> np.ndarray:
    return surrogate_loss(scores, labels, name, "none", **params).numpy()


def _ranked(n: int, coverage: float) -> int:
    return int(np.ceil(n * coverage - 1e-9)) - 1


_BATCH = torch.tensor([[2.0, 0, -1], [0, 1, 3], [1, 1, 0]]).double(), torch.tensor([0, 1, 2])
_SETS = np.array([[1, 1, 0], [0, 0, 1], [1, 1, 1]]), np.array([0.5, 0.2, 0.3])
_LEVELS = np.random.default_rng(0).permutation(30) / 10

CHECKS: dict[str, Callable[..., str | None]] = {
    "1.1": lambda answer: number(
        answer,
        theory.topk_regret(_CAT, -_CAT, 2),
        {
            0.5: "that is how often the worst list misses. Subtract how often the best one does.",
            0.3: "that is the regret of “cat or dog”, and one list is worse.",
        },
    ),
    "1.2": _perfect_scores,
    "1.3": _content_mae,
    "2.1": lambda answer: function(
        answer,
        lambda scores, k: topk_labels(scores[None], k)[0],
        [(np.array(s), k) for s, k in [([1, 3, 2], 2), ([0, 0, 0, 0], 2), ([5, 1, 5, 1, 1], 4)]],
        {"A tie goes to the highest index.": lambda s, k: np.argsort(-s, kind="stable")[:k]},
    ),
    "2.2": lambda answer: number(
        answer,
        (
            gaps := theory.minimizability_gap([[0.9, 0.1], [0.5, 0.5]], np.zeros((1, 2, 2)))
        ).minimizability,
        {gaps.approximation: "that is the approximation error, which compares with all functions."},
    ),
    "2.3": lambda answer: formula(
        answer,
        lambda p, g: theory.conditional_risk([p, 1 - p, 0], [g, 0, 0], "crammer_singer"),
        _SHARES | {"g": (0.2, 0.9, 0.5)},
        {"The other labels are true at times too.": lambda p, g: p * (1 - g)},
    ),
    "3.1": lambda answer: formula(
        answer,
        lambda p: theory.best_risk([p, 1 - p], "sum_exp"),
        _SHARES,
        {"That is the risk at s = p, which is not the best here.": lambda p: 1},
    ),
    "3.2": partial(_counterexample, "gce", alpha=0.9),
    "3.3": lambda answer: number(
        answer,
        np.divide(*theory.psi(np.array([0.2, 0.1]), "gce", 2, 5, alpha=0.9)),
        {4: "that is the factor of the printed bound, which is false.", 10: "that is r itself."},
    ),
    "4.1": lambda answer: function(
        answer,
        lambda scores, label: _loss("hinge", scores[None], [label])[0],
        [(np.array(s, float), y) for s, y in [([1, 0, -1], 0), ([5, 4, 0], 2), ([0, 9, 0, -1], 0)]],
        {"Subtract the mean score first.": lambda s, y: np.delete(1 + s, y).clip(0).sum()},
    ),
    "4.2": lambda answer: formula(
        answer,
        lambda p: theory.best_risk([p, 1 - p], "squared_hinge"),
        _SHARES,
        {"That is the best score. Put it into the risk.": lambda p: 2 * p - 1},
    ),
    "4.3": partial(_counterexample, "squared_hinge"),
    "5.1": lambda answer: formula(
        answer,
        lambda q: q / np.log(2),
        {"q": (0.1, 0.25, 0.4)},
        {"The second label costs λ ln 2, not λ.": lambda q: q},
    ),
    "5.2": lambda answer: function(
        answer,
        lambda p, ks, lam: sets.plug_in_k(p[None], ks, lam, probabilities=True)[0],
        [(p, [1, 2, 4], lam) for p in _ROWS for lam in (0.05, 0.2, 0.5)],
        {
            "Sort p first.": lambda p, ks, lam: max(
                ks, key=lambda k: p[:k].sum() - lam * np.log(k)
            ),
        },
    ),
    "5.3": _skips_two,
    "6.1": lambda answer: number(
        answer,
        2.4 / np.interp(0.98, [0.96, 0.985], [4, 5]),
        {
            2.4 / 5: "top-5 is more accurate than needed, which flatters the selector.",
            2.4 / 4: "top-4 is less accurate than the selector.",
        },
    ),
    "6.2": lambda answer: function(
        answer,
        lambda p, lam: sets.plug_in_k(p[None], range(1, 5), lam, "linear", probabilities=True)[0],
        [(p, lam) for p in _ROWS for lam in (0.03, 0.25, 0.6)],
        {"A list is never empty.": lambda p, lam: (p > lam).sum()},
    ),
    "6.3": lambda answer: formula(
        answer,
        lambda lam, k: lam * (np.log(2 * k) - np.log(k)) / k,
        {"lam": (0.05, 0.1, 0.3), "k": (2, 8, 32)},
        {"That is the price of all the added labels together.": lambda lam, k: lam * np.log(2)},
    ),
    "7.1": lambda answer: number(
        answer,
        0.5 / np.log(2),
        {
            1 / np.log(2): "that λ is enough, but no second label has probability 1.",
            0.5: "the second label costs λ ln 2, not λ.",
        },
    ),
    "7.2": lambda answer: formula(
        answer,
        lambda lam, n: 1 - lam * np.log(n),
        {"lam": (0.05, 0.1, 0.2), "n": (26, 10, 3)},
        {"That is the chance of a miss at the switch.": lambda lam, n: lam * np.log(n)},
    ),
    "7.3": _surer_and_longer,
    "8.1": lambda answer: function(
        answer,
        sets.conformal_threshold,
        [(_LEVELS[:n], coverage) for n, coverage in [(20, 0.9), (30, 0.5), (9, 0.75)]],
        {"The new row counts too: use N + 1.": lambda v, c: np.sort(v)[_ranked(len(v), c)]},
    ),
    "8.2": lambda answer: formula(
        answer,
        lambda c: c / (1 - c),
        {"c": (0.9, 0.95, 0.99)},
        {"That counts the new row too.": lambda c: 1 / (1 - c)},
    ),
    "8.3": lambda answer: number(
        answer, 1 - (1 - 0.9) / 0.2, {0.9: "the guarantee is an average over all classes."}
    ),
    "9.1": lambda answer: function(
        answer,
        lambda labels, p: LabelSetDistribution(labels, p).normalised_marginals,
        [_SETS, (_SETS[0][:2], np.array([0.6, 0.4]))],
        {
            "Those are the plain marginals.": lambda y, p: p @ y,
            "Divide within each label set, before the mean.": lambda y, p: p @ y / (p @ y).sum(),
        },
    ),
    "9.2": lambda answer: number(
        answer,
        (known := LabelSetDistribution(_SETS[0][:2], [0.6, 0.4])).precision_regret(
            known.bayes_scores("pol"), 1
        ),
        {0.4: "that is its precision. What could it have been?", 0.1: "that is a loss of recall."},
    ),
    "9.3": lambda answer: formula(
        answer,
        lambda m: m / (m + 1),
        {"m": (2, 5, 9)},
        {"That is the share of city photos at the switch.": lambda m: 1 / (m + 1)},
    ),
    "10.1": lambda answer: function(
        answer,
        partial(_loss, "focal", gamma=2),
        [_BATCH],
        {"Return one value for each row.": lambda s, y: _loss("focal", s, y, gamma=2).mean()},
    ),
    "10.2": _misleads_weights,
    "10.3": lambda answer: number(
        answer,
        theory.psi(1e-3, "sum_exp", 2, 4) / 1e-6,
        {
            1 / 8: "that is the printed bound's constant, which is loose.",
            0.5: "that is true at k = 1.",
        },
    ),
}
