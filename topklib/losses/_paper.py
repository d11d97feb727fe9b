"""The paper's eight losses.

The two exponential ones overflow to inf once a score gap (`sum_exp`) or a centred score
(`constrained_exp`) passes 88 in float32, or 709 in float64.
"""

from collections.abc import Mapping
from functools import partial

import sympy
import torch
import torch.nn.functional as F
from torch import Tensor

from topklib.losses._loss import Loss, Parameter, U

_ALPHA = Parameter("alpha", 0.7, slider=(0.05, 0.95), limits=(0, 1))
_RHO = Parameter("rho", 1.0, slider=(0.25, 3))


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


_loss = partial(Loss, source="Mao, Mohri and Zhong 2024")
_comp_sum = partial(_loss, family="comp_sum")
_constrained = partial(_loss, family="constrained", convex=True)
_TABLE = (
    _comp_sum(
        "logistic",
        "logistic",
        expression=sympy.log(1 + U),
        term=_identity,
        formula=r"-\log q_y",
        convex=True,
    ),
    _comp_sum(
        "sum_exp",
        "sum-exponential",
        expression=U,
        term=torch.expm1,
        formula=r"1/q_y - 1",
        convex=True,
    ),
    _comp_sum("mae", "MAE", expression=1 - 1 / (1 + U), term=_mae, formula="1 - q_y", convex=False),
    _comp_sum(
        "gce",
        "GCE",
        expression=(1 - (1 + U) ** -_ALPHA.symbol) / _ALPHA.symbol,
        term=_gce,
        parameters=(_ALPHA,),
        formula=r"(1 - q_y^\alpha)/\alpha",
        convex=False,
    ),
    _constrained(
        "constrained_exp",
        "constrained exponential",
        expression=sympy.exp(-U),
        term=torch.exp,
        formula=r"\sum_{j \ne y} e^{h_j - \bar h}",
    ),
    _constrained(
        "squared_hinge",
        "squared hinge",
        expression=sympy.Max(0, 1 - U) ** 2,
        term=_squared_hinge,
        formula=r"\sum_{j \ne y} (1 + h_j - \bar h)_+^2",
    ),
    _constrained(
        "hinge",
        "hinge",
        expression=sympy.Max(0, 1 - U),
        term=_hinge,
        formula=r"\sum_{j \ne y} (1 + h_j - \bar h)_+",
    ),
    _constrained(
        "rho_margin",
        "ρ-margin",
        expression=sympy.Min(sympy.Max(0, 1 - U / _RHO.symbol), 1),
        term=_rho_margin,
        parameters=(_RHO,),
        formula=r"\sum_{j \ne y} \min(1, (1 + (h_j - \bar h)/\rho)_+)",
        convex=False,
    ),
)

LOSSES: Mapping[str, Loss] = {loss.name: loss for loss in _TABLE}
"""The paper's eight losses by name."""
