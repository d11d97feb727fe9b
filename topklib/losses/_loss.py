"""What a loss declares, and how each family turns that into values."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import sympy
import torch
import torch.nn.functional as F
from torch import Tensor

from topklib import _checks as check
from topklib._checks import Array
from topklib._labels import scores_and_labels
from topklib.losses._constrained import sum_over_wrong_labels

U = sympy.Symbol("u", real=True)


class Parameter(NamedTuple):
    """A loss's parameter: its value, a slider's ends, and its `limits`, open if `strict`."""

    name: str
    value: float
    slider: tuple[float, float]
    limits: tuple[float, float] = (0, math.inf)
    strict: bool = True

    @property
    def symbol(self) -> sympy.Symbol:
        return sympy.Symbol(self.name, real=True)


@dataclass(frozen=True)
class Loss:
    """A surrogate loss, with its `formula` in TeX, its `source`, and whether it is `convex`.

    Get one from `CATALOGUE`, `get_loss`, `custom_loss` or `cost_loss`, and call it as you would
    `nn.CrossEntropyLoss()`. With scores h, the true label y and costs c:

    ============= =============================== ===================================
    `family`      The loss                        `term` is a stable function of
    ============= =============================== ===================================
    "comp_sum"    Φ(Σ_{j ≠ y} exp(h_j − h_y))     −log softmax(h)_y
    "constrained" Σ_{j ≠ y} Φ(−h_j), for Σ h = 0  one centred score
    "general"     any function of h, y and k      (N, n) scores, (N,) labels and k
    "cost"        any function of h and c         (N, m) scores, (N, m) costs and k
    ============= =============================== ===================================

    A loss that `uses_k` takes the `k` that `get_loss` gave it, else the k of the function that it
    is passed to, and else 2. `convex` is None where it is not known. Its methods trust their
    input: a call, `surrogate_loss` and `cost_sensitive_loss` are the forms that check it.
    """

    name: str
    title: str
    family: str
    expression: sympy.Expr | None = field(repr=False)
    term: Callable[..., Tensor] = field(repr=False)
    parameters: tuple[Parameter, ...] = field(default=(), repr=False)
    formula: str = field(default="", repr=False)
    source: str = field(default="", repr=False)
    convex: bool | None = field(default=None, repr=False)
    uses_k: bool = field(default=False, repr=False)
    k: int | None = field(default=None, repr=False)
    reduction: str = field(default="mean", repr=False)
    ignore_index: int | None = field(default=None, repr=False)

    def __call__(
        self,
        scores: Array,
        labels: Array,
        *,
        reduction: str | None = None,
        ignore_index: int | None = None,
        validate: bool = True,
    ) -> Tensor:
        """The loss of a batch, by the conventions of `nn.CrossEntropyLoss`.

        Args:
            scores: (N, n), or (N, n, ...) for sequences and images: the classes are axis 1.
            labels: (N,) or (N, ...). Floats in the shape of the scores are the probability of each
                class; for a `cost_loss` they are the costs.
            reduction, ignore_index: by default those that `get_loss` was given, or "mean" and
                −100. An ignored label adds 0, and does not count in the mean.
            validate: as for `surrogate_loss`.
        """
        s, reduction = check.as_floats(scores, "scores"), reduction or self.reduction
        y = labels if isinstance(labels, Tensor) else check.as_floats(labels, "labels")
        axis, y = min(1, s.ndim - 1), (y if y.is_floating_point() else y.long()).to(s.device)
        places, loss = s.shape[:axis] + s.shape[axis + 1 :], replace(self, ignore_index=None)
        if s.ndim == 0 or y.shape not in (places, s.shape):
            raise ValueError(
                f"scores has shape {tuple(s.shape)} and labels {tuple(y.shape)}: with the classes "
                f"on axis 1 of the scores, the labels need the shape {tuple(places)}"
            )
        rows = check.score_matrix(s.movedim(axis, -1).reshape(-1, s.shape[axis]))
        if y.shape == s.shape:
            mass = y.movedim(axis, -1).reshape(rows.shape).to(s.dtype)
            if validate:
                self.check_scores(rows)
                check.require_unit_range(mass, "costs" if self.takes_costs else "soft labels")
            values = loss.weighted(rows, mass) if self.takes_costs else loss.mixture(rows, mass)
            return check.reduced(values.view(places), reduction)
        ignored = next(x for x in (ignore_index, self.ignore_index, -100) if x is not None)
        kept = y.flatten() != ignored
        rows, y = rows.where(kept[:, None], 0), y.flatten().where(kept, 0)
        values = loss.per_row(*scores_and_labels(rows, y, None, validate), validate).where(kept, 0)
        if reduction == "mean":
            return values.sum() / kept.sum()
        return check.reduced(values.view(places), reduction)

    def to(self, *where: Any, **options: Any) -> "Loss":
        """The loss itself, which follows the scores to any device and type."""
        return self

    @property
    def params(self) -> dict[str, float]:
        """The values of its parameters, such as α or ρ."""
        return {each.name: each.value for each in self.parameters}

    @property
    def constrained(self) -> bool:
        """Whether the family is "constrained"."""
        return self.family == "constrained"

    @property
    def takes_costs(self) -> bool:
        """Whether it comes from `cost_loss`."""
        return self.family == "cost"

    def require_labels(self) -> None:
        """Refuse a loss that does not give each label a value."""
        if self.takes_costs:
            raise TypeError(
                f"the loss {self.title} takes costs and no labels, so it is for a selector: see "
                "cost_sensitive_loss, train_selector and analyse_selector"
            )
        if self.ignore_index is not None:
            raise TypeError("ignore_index is for a loss that you call yourself: drop those rows")

    def phi(self, u: Any, **params: Any) -> sympy.Expr:
        """Φ(u) in sympy. `params` may replace its parameters, also by symbols."""
        if self.expression is None:
            raise ValueError(f"the {self.title} loss is no function Φ of one number")
        values = {
            each.symbol: params.get(each.name, sympy.Rational(str(each.value)))
            for each in self.parameters
        }
        return self.expression.subs({**values, U: u}, simultaneous=True)

    def at(self, k: int) -> "Loss":
        """The loss for top-k, unless it has a k already."""
        return replace(self, k=int(k)) if self.uses_k and self.k is None else self

    def check_scores(self, s: Tensor, name: str = "scores") -> None:
        """Refuse scores at which the loss has no value."""
        if self.constrained:
            check.require_finite(s, name, f", which the {self.title} loss cannot centre")
        else:
            check.require_logits(s, name)

    def per_row(self, s: Tensor, y: Tensor, checked: bool = False) -> Tensor:
        """The loss of each row."""
        self.require_labels()
        if self.expression is None:
            return self._general(s, y, checked)
        if self.constrained:
            if checked:
                self.check_scores(s)
            return sum_over_wrong_labels(partial(self.term, **self.params), s, y)
        surprise = F.cross_entropy(s, y, reduction="none", ignore_index=-(2**62))
        # A row without a softmax shows as NaN, which spares good scores a second reading.
        if checked and check.first(~surprise.isfinite()) is not None:
            self.check_scores(s)
        return self.term(surprise, **self.params)

    def _general(self, s: Tensor, y: Tensor, checked: bool) -> Tensor:
        k = self.k or 2
        if self.uses_k and self.source and k >= s.shape[1]:
            raise ValueError(f"the {self.title} loss needs k < n = {s.shape[1]}, not k = {k}")
        if checked:
            self.check_scores(s)
        values = self.term(s, y, k, **self.params)
        if checked and (row := check.first(values.isnan())) is not None:
            raise ValueError(f"the {self.title} loss returned NaN in row {row}")
        return values

    def weighted(self, s: Tensor, weights: Tensor) -> Tensor:
        """Σ_j w_j Φ_j over the last axis. An option of weight 0 adds 0, even where Φ_j is inf.

        A loss that takes costs has them as its `weights`, and is its own function of them.
        """
        if self.expression is None:  # Φ_j is the loss of the label j
            if s.shape[-1] == 1:  # a selector with nothing to choose
                return 0 * (s * weights).sum(-1)
            s, weights = torch.broadcast_tensors(s, weights)
            w = weights.reshape(-1, s.shape[-1])
            if self.takes_costs:
                return self._general(s.reshape(w.shape), w, False).reshape(s.shape[:-1])
            rows, labels = w.nonzero().unbind(1)
            terms = w[rows, labels] * self.per_row(s.reshape(w.shape)[rows], labels)
            return terms.new_zeros(len(w)).index_add(0, rows, terms).view(s.shape[:-1])
        x = s - s.mean(-1, keepdim=True) if self.constrained else -s.log_softmax(-1)
        return (weights * self.term(torch.where(weights == 0, 0, x), **self.params)).sum(-1)

    def mixture(self, s: Tensor, mass: Tensor) -> Tensor:
        """Σ_y mass_y loss(s, y)."""
        self.require_labels()
        if self.constrained:  # Φ_j is paid whenever the label is not j
            return self.weighted(s, mass.sum(-1, keepdim=True) - mass)
        return self.weighted(s, mass)

    def cost_weights(self, costs: Any, shift: bool = False) -> Any:
        """The weights of the cost-sensitive form, for a tensor or an array of costs."""
        if self.takes_costs:
            return costs
        if not shift:
            return costs if self.constrained else 1 - costs
        signed = costs if self.constrained else -costs
        return (
            signed - (signed.amin(-1) if isinstance(signed, Tensor) else signed.min(-1))[..., None]
        )


AnyLoss = str | Loss | Callable[..., Tensor]
"""A name in `CATALOGUE`, a `Loss`, a torch function of scores, labels and k, or a loss module."""
