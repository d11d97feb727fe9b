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

    Get one from `CATALOGUE`, `get_loss` or `custom_loss`. With scores h and the true label y:

    ============= =============================== ===================================
    `family`      The loss                        `term` is a stable function of
    ============= =============================== ===================================
    "comp_sum"    Φ(Σ_{j ≠ y} exp(h_j − h_y))     −log softmax(h)_y
    "constrained" Σ_{j ≠ y} Φ(−h_j), for Σ h = 0  one centred score
    "general"     any function of h, y and k      (N, n) scores, (N,) labels and k
    ============= =============================== ===================================

    A loss that `uses_k` takes the `k` that `get_loss` gave it, else the k of the function that it
    is passed to, and else 2. `convex` is None where it is not known. Its methods trust their
    input: `surrogate_loss` and `cost_sensitive_loss` are the forms that check it.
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

    @property
    def params(self) -> dict[str, float]:
        """The values of its parameters, such as α or ρ."""
        return {each.name: each.value for each in self.parameters}

    @property
    def constrained(self) -> bool:
        """Whether the family is "constrained"."""
        return self.family == "constrained"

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
        """Σ_j w_j Φ_j over the last axis. An option of weight 0 adds 0, even where Φ_j is inf."""
        if self.expression is None:  # Φ_j is the loss of the label j
            if s.shape[-1] == 1:  # a selector with nothing to choose
                return 0 * (s * weights).sum(-1)
            s, weights = torch.broadcast_tensors(s, weights)
            w = weights.reshape(-1, s.shape[-1])
            rows, labels = w.nonzero().unbind(1)
            terms = w[rows, labels] * self.per_row(s.reshape(w.shape)[rows], labels)
            return terms.new_zeros(len(w)).index_add(0, rows, terms).view(s.shape[:-1])
        x = s - s.mean(-1, keepdim=True) if self.constrained else -s.log_softmax(-1)
        return (weights * self.term(torch.where(weights == 0, 0, x), **self.params)).sum(-1)

    def mixture(self, s: Tensor, mass: Tensor) -> Tensor:
        """Σ_y mass_y loss(s, y)."""
        if self.constrained:  # Φ_j is paid whenever the label is not j
            return self.weighted(s, mass.sum(-1, keepdim=True) - mass)
        return self.weighted(s, mass)

    def cost_weights(self, costs: Any, shift: bool = False) -> Any:
        """The weights of the cost-sensitive form. Only `shift` needs the costs to be a tensor."""
        if self.constrained:
            return costs - costs.amin(-1, keepdim=True) if shift else costs
        return (costs.amax(-1, keepdim=True) if shift else 1) - costs


AnyLoss = str | Loss | Callable[..., Tensor]
"""A name in `CATALOGUE`, a `Loss`, a torch function of scores, labels and k, or a loss module."""
