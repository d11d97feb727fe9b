"""The two families of surrogate losses, in plain and cost-sensitive form, from one table.

A comp-sum loss is Φ(Σ_{y' ≠ y} exp(h_y' − h_y)). A constrained loss is Σ_{y' ≠ y} Φ(−h_y') on
scores that sum to zero. The two exponential losses overflow to inf once a score gap (`sum_exp`)
or a centred score (`constrained_exp`) passes 88 in float32, or 709 in float64.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import sympy
import torch
import torch.nn.functional as F
from torch import Tensor

from topklib import _checks as check
from topklib._checks import Array
from topklib._constrained import sum_over_wrong_labels

__all__ = ["LOSSES", "Loss", "cost_sensitive_loss", "get_loss", "surrogate_loss"]

_U = sympy.Symbol("u", real=True)
_ALPHA, _RHO = sympy.symbols("alpha rho", positive=True)
_UPPER_LIMITS = {"alpha": 1.0, "rho": float("inf")}


@dataclass(frozen=True)
class Loss:
    """A surrogate loss: its `name`, `title`, `family`, `params` and `phi`.

    Get one from `LOSSES`, `get_loss` or `custom_loss`. `_term` is Φ in a form that is stable in
    floating point: of −log softmax for a comp-sum loss, and of the centred score otherwise.
    """

    name: str
    title: str
    family: str
    _phi: sympy.Expr = field(repr=False)
    _term: Callable[..., Tensor] = field(repr=False)
    _params: tuple[tuple[str, float], ...] = ()

    @property
    def params(self) -> dict[str, float]:
        """The values of α or ρ, for the losses that have one."""
        return dict(self._params)

    @property
    def constrained(self) -> bool:
        """Whether the family is "constrained" rather than "comp_sum"."""
        return self.family == "constrained"

    def phi(self, u: Any, **params: Any) -> sympy.Expr:
        """Φ(u) in sympy. `params` may replace α or ρ, also by symbols."""
        values = {name: sympy.Rational(str(value)) for name, value in self._params} | params
        symbols = {sympy.Symbol(name, positive=True): value for name, value in values.items()}
        return self._phi.subs({**symbols, _U: u}, simultaneous=True)

    def _check(self, s: Tensor, name: str = "scores") -> None:
        if self.constrained:
            check.require_finite(s, name, f", which the {self.title} loss cannot centre")
        else:
            check.require_logits(s, name)

    def _weighted(self, s: Tensor, weights: Tensor) -> Tensor:
        """Σ_j w_j Φ_j over the last axis. An option of weight 0 adds 0, even where Φ_j is inf."""
        x = s - s.mean(-1, keepdim=True) if self.constrained else -s.log_softmax(-1)
        return (weights * self._term(torch.where(weights == 0, 0, x), **self.params)).sum(-1)

    def _mixture(self, s: Tensor, mass: Tensor) -> Tensor:
        """Σ_y mass_y loss(s, y)."""
        return self._weighted(s, mass.sum(-1, keepdim=True) - mass if self.constrained else mass)

    def _cost_weights(self, costs: Tensor, shift: bool = False) -> Tensor:
        if self.constrained:
            return costs - costs.amin(-1, keepdim=True) if shift else costs
        return (costs.amax(-1, keepdim=True) if shift else 1) - costs

    def _plain(self, s: Tensor, y: Tensor, checked: bool = False) -> Tensor:
        if self.constrained:
            if checked:
                self._check(s)
            return sum_over_wrong_labels(partial(self._term, **self.params), s, y)
        surprise = F.cross_entropy(s, y, reduction="none", ignore_index=-(2**62))
        # A row without a softmax shows as NaN, which spares good scores a second reading.
        if checked and check.first(~surprise.isfinite()) is not None:
            self._check(s)
        return self._term(surprise, **self.params)


def _identity(x: Tensor) -> Tensor:
    return x


def _mae(x: Tensor) -> Tensor:
    return 1 - torch.exp(-x)


def _gce(x: Tensor, alpha: float) -> Tensor:
    """expm1 keeps the value exact near 0, and exp keeps the gradient exact far from it."""
    alpha = max(alpha, 1e-30)  # smaller ones give the same floats, or underflow
    z = -alpha * x
    return torch.where(z > -0.5, -torch.expm1(z), 1 - torch.exp(z)) / alpha


def _hinge(h: Tensor) -> Tensor:
    return (1 + h).relu_()


def _squared_hinge(h: Tensor) -> Tensor:
    return _hinge(h).square()


def _rho_margin(h: Tensor, rho: float) -> Tensor:
    return F.hardtanh((h / rho).add_(1), 0, 1)


_TABLE = (
    Loss("logistic", "logistic", "comp_sum", sympy.log(1 + _U), _identity),
    Loss("sum_exp", "sum-exponential", "comp_sum", _U, torch.expm1),
    Loss("mae", "MAE", "comp_sum", 1 - 1 / (1 + _U), _mae),
    Loss("gce", "GCE", "comp_sum", (1 - (1 + _U) ** -_ALPHA) / _ALPHA, _gce, (("alpha", 0.7),)),
    Loss("constrained_exp", "constrained exponential", "constrained", sympy.exp(-_U), torch.exp),
    Loss(
        "squared_hinge", "squared hinge", "constrained", sympy.Max(0, 1 - _U) ** 2, _squared_hinge
    ),
    Loss("hinge", "hinge", "constrained", sympy.Max(0, 1 - _U), _hinge),
    Loss(
        "rho_margin",
        "ρ-margin",
        "constrained",
        sympy.Min(sympy.Max(0, 1 - _U / _RHO), 1),
        _rho_margin,
        (("rho", 1.0),),
    ),
)

LOSSES: Mapping[str, Loss] = {loss.name: loss for loss in _TABLE}
"""The paper's eight losses by name."""


def get_loss(loss: str | Loss, **params: float) -> Loss:
    """The loss of that name, with `alpha` or `rho` changed if given.

    >>> get_loss("gce", alpha=0.5).params
    {'alpha': 0.5}
    """
    found = loss if isinstance(loss, Loss) else LOSSES[check.choice(loss, "loss", LOSSES)]
    values = found.params
    for name, value in params.items():
        if name not in values:
            raise TypeError(f"the {found.title} loss has no parameter {name!r}")
        values[name] = check.number(value, name, 0, _UPPER_LIMITS[name], strict=True)
    return replace(found, _params=tuple(values.items())) if params else found


def _reduce(values: Tensor, reduction: str) -> Tensor:
    check.choice(reduction, "reduction", ("mean", "sum", "none"))
    return values if reduction == "none" else values.sum() if reduction == "sum" else values.mean()


def surrogate_loss(
    scores: Array,
    labels: Array,
    loss: str | Loss = "logistic",
    reduction: str = "mean",
    *,
    classes: Array = None,
    validate: bool = True,
    **params: float,
) -> Tensor:
    """A surrogate of the top-k loss on (N, n) logits and (N,) labels (sections 3 and 4).

    `validate=False` skips the checks of values, so that an accelerator never waits for the host.

    >>> float(surrogate_loss(torch.tensor([[1000.0, 0.0]]), [1]))
    1000.0
    """
    chosen = get_loss(loss, **params)
    s, y = check.scores_and_labels(scores, labels, classes, validate)
    return _reduce(chosen._plain(s, y, checked=validate), reduction)


def _cost_matrix(costs: Array, s: Tensor) -> Tensor:
    c = check.as_floats(costs, "costs")
    if c.shape != s.shape:
        raise ValueError(
            f"selector_scores has shape {tuple(s.shape)} and costs has shape {tuple(c.shape)}: "
            "they must be equal"
        )
    return c.to(s.dtype).to(s.device)


def cost_sensitive_loss(
    selector_scores: Array,
    costs: Array,
    loss: str | Loss = "logistic",
    reduction: str = "mean",
    *,
    shift: bool = False,
    validate: bool = True,
    **params: float,
) -> Tensor:
    """Σ_k w_k Φ_k on (N, m) selector scores and (N, m) costs in [0, 1] (section 5).

    The weights w are 1 − c for a comp-sum loss and c for a constrained one. With `shift` they are
    max c − c and c − min c, which have the same best selector and allow costs of any size.

    >>> round(float(cost_sensitive_loss([[0.0, 0.0]], [[1.0, 0.5]])), 4)  # 0.5 log 2
    0.3466
    """
    chosen = get_loss(loss, **params)
    check.same_rows(selector_scores, "selector_scores", costs, "costs")
    s = check.score_matrix(selector_scores, "selector_scores", columns=1)
    c = _cost_matrix(costs, s)
    if validate:
        check.require_finite(c, "costs")
        chosen._check(s, "selector_scores")
    if validate and not shift and (row := check.first((c < 0) | (c > 1))) is not None:
        raise ValueError(
            f"costs must lie in [0, 1], but row {row} does not: divide all rows by one constant, "
            "as cardinality_costs does, or pass shift=True"
        )
    return _reduce(chosen._weighted(s, chosen._cost_weights(c, shift)), reduction)
