"""The five reductions of Menon et al., from a multilabel problem to binary or multiclass ones."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from topklib import _checks as check
from topklib._checks import Array
from topklib._sparse import dense_rows, scores_and_relevant
from topklib.losses import AnyLoss, Loss, get_loss

__all__ = ["REDUCTIONS", "Reduction", "multilabel_loss"]


@dataclass(frozen=True)
class Reduction:
    """A reduction to `binary` problems or to one multiclass problem.

    One that is `normalised` divides a row's labels by their number, and so aims at recall rather
    than precision. One that `draws` picks one of them at random.
    """

    title: str
    binary: bool
    normalised: bool
    draws: bool = False

    def base_loss(self, base: AnyLoss) -> str | Loss:
        """The loss of the binary or multiclass problems."""
        if self.binary:
            return check.choice(base, "binary base loss", ("logistic", "square"))
        return get_loss(base)

    def risk(self, s: Tensor, targets: Tensor, base: AnyLoss) -> Tensor:
        """The loss of each row. It is affine in `targets`, so their mean gives the risk."""
        if isinstance(base, Loss):
            return base.mixture(s, targets)
        if base == "square":
            return (targets * (1 - s) ** 2 + (1 - targets) * s**2).sum(-1)
        positive = targets * F.softplus(-torch.where(targets == 0, 0, s))
        return (positive + (1 - targets) * F.softplus(s)).sum(-1)

    def per_row(
        self, s: Tensor, y: Tensor, base: AnyLoss, generator: torch.Generator | None = None
    ) -> Tensor:
        """The loss of each row, for labels of 0 and 1."""
        if not self.draws:
            targets = y / y.sum(-1, keepdim=True).clamp(min=1) if self.normalised else y
            return self.risk(s, targets, base)
        where = generator.device if generator else y.device
        u = torch.rand(len(y), 1, generator=generator, dtype=torch.float32, device=where)
        count = y.sum(1, keepdim=True)
        place = torch.minimum((u.to(y.device) * count).floor() + 1, count)
        drawn = y * (y.cumsum(1) == place)
        return self.risk(s, drawn, base)


REDUCTIONS: Mapping[str, Reduction] = {
    "ova": Reduction("one-versus-all", binary=True, normalised=False),
    "pal": Reduction("pick-all-labels", binary=False, normalised=False),
    "ova_n": Reduction("one-versus-all, normalised", binary=True, normalised=True),
    "pal_n": Reduction("pick-all-labels, normalised", binary=False, normalised=True),
    "pol": Reduction("pick-one-label", binary=False, normalised=True, draws=True),
}
"""The five reductions by name."""


def get_reduction(name: str) -> Reduction:
    """The reduction of that name."""
    return REDUCTIONS[check.choice(name, "method", REDUCTIONS)]


def multilabel_loss(
    scores: Array,
    relevant: Array,
    method: str = "pal",
    reduction: str = "mean",
    *,
    base: AnyLoss = "logistic",
    generator: torch.Generator | None = None,
    validate: bool = True,
) -> Tensor:
    """A reduction's loss on (N, L) scores and 0/1 labels, summed over labels.

    `base` is "logistic" or "square" for "ova" and "ova_n", and any surrogate loss for the others.
    The square loss reads scores as probabilities. "pol" draws one label of each row anew on every
    call. A row with no label is all negatives for the binary reductions, and adds 0 to the others.

    >>> round(float(multilabel_loss([[0.0, 0.0, 0.0]], [[1, 1, 0]], "pal")), 4)  # 2 log 3
    2.1972
    """
    chosen = get_reduction(method)
    loss = chosen.base_loss(base)
    s, y = scores_and_relevant(scores, relevant, validate)
    if validate and isinstance(loss, Loss):
        loss.check_scores(s)
    elif validate:
        masked = s.detach() if loss == "square" else s.detach().clamp(min=0)
        check.require_finite(masked, "scores")
    labels = dense_rows(y, slice(None), s.device).to(s.dtype)
    return check.reduced(chosen.per_row(s, labels, loss, generator), reduction)
