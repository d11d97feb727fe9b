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
_TABLE = (
    _loss(
        *("logistic", "logistic", "comp_sum", sympy.log(1 + U), _identity),
        formula=r"-\log q_y",
        convex=True,
    ),
    _loss(
        *("sum_exp", "sum-exponential", "comp_sum", U, torch.expm1),
        formula=r"1/q_y - 1",
        convex=True,
    ),
    _loss("mae", "MAE", "comp_sum", 1 - 1 / (1 + U), _mae, formula=r"1 - q_y", convex=False),
    _loss(
        *("gce", "GCE", "comp_sum", (1 - (1 + U) ** -_ALPHA.symbol) / _ALPHA.symbol, _gce),
        (_ALPHA,),
        formula=r"(1 - q_y^\alpha)/\alpha",
        convex=False,
    ),
    _loss(
        *("constrained_exp", "constrained exponential", "constrained", sympy.exp(-U), torch.exp),
        formula=r"\sum_{j \ne y} e^{h_j - \bar h}",
        convex=True,
    ),
    _loss(
        *("squared_hinge", "squared hinge", "constrained", sympy.Max(0, 1 - U) ** 2),
        _squared_hinge,
        formula=r"\sum_{j \ne y} (1 + h_j - \bar h)_+^2",
        convex=True,
    ),
    _loss(
        *("hinge", "hinge", "constrained", sympy.Max(0, 1 - U), _hinge),
        formula=r"\sum_{j \ne y} (1 + h_j - \bar h)_+",
        convex=True,
    ),
    _loss(
        *("rho_margin", "ρ-margin", "constrained", sympy.Min(sympy.Max(0, 1 - U / _RHO.symbol), 1)),
        _rho_margin,
        (_RHO,),
        formula=r"\sum_{j \ne y} \min(1, (1 + (h_j - \bar h)/\rho)_+)",
        convex=False,
    ),
)

LOSSES: Mapping[str, Loss] = {loss.name: loss for loss in _TABLE}
"""The paper's eight losses by name."""
