"""Verdicts of the search where the truth is proved: the paper's losses as plain torch functions."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

import topklib as tk
from benchmarks.measure import Result

SIZES = ((1, 3), (2, 3), (1, 6), (3, 5), (3, 100))
"""The pairs of k and n."""
FORMS = ("plain", "float32", "weighted")
_BLIND_TO_SECOND_PLACE = ("mae", "hinge", "rho_margin")


def _comp_sum(of_probability: Callable) -> Callable:
    return lambda s, y: of_probability(s.softmax(1).gather(1, y[:, None])[:, 0])


def _constrained(of_score: Callable) -> Callable:
    def loss(s: Tensor, y: Tensor) -> Tensor:
        wrong = 1 - F.one_hot(y, s.shape[1]).float()
        return (wrong * of_score(s - s.mean(1, keepdim=True))).sum(1)

    return loss


FUNCTIONS = {
    "logistic": lambda s, y: F.cross_entropy(s, y, reduction="none"),
    "sum_exp": _comp_sum(lambda q: 1 / q - 1),
    "mae": _comp_sum(lambda q: 1 - q),
    "gce": _comp_sum(lambda q: (1 - q**0.7) / 0.7),
    "constrained_exp": _constrained(torch.exp),
    "squared_hinge": _constrained(lambda h: (1 + h).relu() ** 2),
    "hinge": _constrained(lambda h: (1 + h).relu()),
    "rho_margin": _constrained(lambda h: (1 + h).clamp(0, 1)),
}


class Case(NamedTuple):
    name: str
    form: str
    k: int
    n: int

    def loss(self, scores: Tensor, labels: Tensor) -> Tensor:
        values = FUNCTIONS[self.name](scores.float() if self.form == "float32" else scores, labels)
        if self.form == "weighted":
            return torch.tensor([1.0] * (self.n - 1) + [1.02])[labels] * values
        return values

    @property
    def calibrated_without_weights(self) -> bool:
        return self.k == 1 or self.name not in _BLIND_TO_SECOND_PLACE

    def is_real(self, witness: tk.theory.Witness) -> bool:
        """By the closed forms. A class weight has the effect of the same weight on p."""
        weighted = witness.p.copy()
        weighted[-1] *= torch.tensor(1.02 if self.form == "weighted" else 1.0).item()
        eps = tk.surrogate_regret(weighted / weighted.sum(), witness.scores, self.name)
        return eps < 1e-9 and tk.topk_regret(witness.p, witness.scores, self.k) > 1e-5

    def outcome(self) -> str:
        """Whether the verdict is "right", "wrong" or "inconclusive"."""
        found = tk.analyse_loss(self.loss, self.k, self.n)
        if found.verdict == "inconclusive":
            return "inconclusive"
        if self.calibrated_without_weights and self.form != "weighted":
            return "right" if found.verdict == "calibrated" else "wrong"
        return "right" if found.witness and self.is_real(found.witness) else "wrong"


def cases(form: str) -> list[Case]:
    every = [Case(name, form, *size) for size, name in product(SIZES, FUNCTIONS)]
    return [case for case in every if form != "weighted" or case.calibrated_without_weights]


def run() -> Iterator[Result]:
    for form in FORMS:
        counts: Counter[str] = Counter()
        for case in cases(form):
            outcome = case.outcome()
            counts[outcome] += 1
            if outcome != "right":
                yield Result(f"{outcome}: {case}", 1)
        yield Result(f"{form}: right", counts["right"])
        yield Result(f"{form}: inconclusive", counts["inconclusive"])
        yield Result(f"{form}: wrong", counts["wrong"], at_most=0)
