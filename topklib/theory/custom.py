"""Bring your own Φ: train with it, and see numerically whether it is top-k calibrated."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import sympy
import torch
from torch import Tensor

from topklib import _checks as check
from topklib.losses import LOSSES, Loss, get_loss
from topklib.losses._loss import U as _U
from topklib.theory.calibration import CalibrationCurve, calibration_curve

__all__ = ["LossAnalysis", "Witness", "analyse_loss", "custom_loss"]

_RESOLUTION = 1e-11
"""Surrogate regrets below this cannot be told from zero."""


def _to_torch(expression: sympy.Expr, x: sympy.Symbol, value: Tensor) -> Tensor:
    """Evaluate on a tensor. sympy's own torch printer puts constants on the CPU."""

    def walk(node: sympy.Basic) -> Tensor:
        if node == x:
            return value
        if node.is_number:
            return value.new_full((), float(node))
        if node is sympy.true:
            return value.new_full((), True, dtype=torch.bool)
        if isinstance(node, sympy.Piecewise):
            result = value.new_full((), torch.nan)
            for piece, condition in reversed(node.args):
                # A piece sees a detached input where it is not in force, so its NaN stays there.
                holds = walk(condition)
                guarded = torch.where(holds, value, value.detach())
                result = torch.where(holds, _to_torch(piece, x, guarded), result)
            return result
        name = type(node).__name__
        if name not in _OPERATIONS:
            raise ValueError(f"Φ uses {name}; the functions known are {', '.join(_OPERATIONS)}")
        first, *others = map(walk, node.args)
        if not others:
            return _OPERATIONS[name](first)
        for other in others:
            first = _OPERATIONS[name](first, other)
        return first

    return walk(expression)


@dataclass(frozen=True)
class _Term:
    """An expression in `x` as a function of a tensor. Unlike a closure, it can be pickled."""

    expression: sympy.Expr
    x: sympy.Symbol

    def __call__(self, value: Tensor) -> Tensor:
        return _to_torch(self.expression, self.x, value)


_OPERATIONS: dict[str, Callable[..., Tensor]] = {
    name: getattr(torch, name.lower())
    for name in "Add Mul Pow Abs exp log sinh cosh tanh atan asinh erf erfc".split()  # noqa: SIM905
} | {
    "Max": torch.maximum,
    "Min": torch.minimum,
    "And": torch.logical_and,
    "Or": torch.logical_or,
    "LessThan": torch.le,
    "StrictLessThan": torch.lt,
    "GreaterThan": torch.ge,
    "StrictGreaterThan": torch.gt,
}


def custom_loss(phi: sympy.Expr, family: str, name: str = "custom") -> Loss:
    """A loss from Φ, a sympy expression in one symbol. Pass it wherever a loss name goes.

    For the family "comp_sum", Φ is defined on u ≥ 0 and must not decrease. For "constrained" it
    is defined on all u and must not increase.

    >>> u = sympy.Symbol("u")
    >>> custom_loss(sympy.log(1 + sympy.exp(-u)), "constrained", "softplus").constrained
    True
    """
    check.choice(family, "family", ("comp_sum", "constrained"))
    if not isinstance(phi, sympy.Expr):
        raise TypeError(f"Φ must be a sympy expression, not {type(phi).__name__}")
    if len(phi.free_symbols) != 1:
        raise ValueError(f"Φ must have exactly one symbol, not {len(phi.free_symbols)}")
    if name in LOSSES:
        raise ValueError(f"the name {name!r} belongs to one of the paper's losses")
    phi = phi.subs(next(iter(phi.free_symbols)), _U)
    x = sympy.Symbol("x", real=True)
    term = phi.subs(_U, -x if family == "constrained" else sympy.exp(x) - 1)
    loss = Loss(name, name, family, phi, _Term(term, x))
    grid = torch.linspace(-20 if loss.constrained else 0, 20, 4001, dtype=torch.float64)
    values = loss._term(grid)
    if values.isnan().any() or values.min() < -1e-12:
        raise ValueError("Φ must be defined and at least 0 on its whole domain")
    if (values.diff() < -1e-12).any() or values[0] == values[-1]:
        direction = "decrease" if loss.constrained else "increase"
        raise ValueError(f"in the family {family!r}, Φ must {direction}, and never turn back")
    return loss


@dataclass(frozen=True)
class Witness:
    """`p` and `scores` with top-k regret at least `t`, and a surrogate regret `eps` near 0."""

    p: np.ndarray
    scores: np.ndarray
    t: float
    eps: float


@dataclass(frozen=True)
class LossAnalysis:
    """A calibration `curve`, and either its `rate` (ε ≈ c tʳᵃᵗᵉ near 0) or a `witness` against it.

    All of it is numerical evidence, not proof: a rate above about 25 passes for no calibration.
    """

    curve: CalibrationCurve
    rate: float | None
    witness: Witness | None
    standing: str = "numerical evidence"

    def __str__(self) -> str:
        where = f"{self.curve.loss.title}, k = {self.curve.k}, n = {self.curve.n}"
        if self.witness:
            finding = f"not calibrated: top-k regret {self.witness.t:.2f} costs no surrogate regret"
        else:
            finding = f"calibrated, with ε of the order t^{self.rate:.1f} near 0"
        return f"{where}: {finding} ({self.standing})"


def analyse_loss(loss: str | Loss, k: int = 2, n: int = 5, **params: float) -> LossAnalysis:
    """Compute a loss's calibration curve, and read off its rate near zero or a witness."""
    t = np.concatenate([np.geomspace(0.002, 0.25, 10), [0.4, 0.6, 0.8, 0.95]])
    curve = calibration_curve(get_loss(loss, **params), k, n, t)
    i = int((curve.eps <= _RESOLUTION).nonzero()[0].max(initial=-1))
    if i + 2 < len(t):
        rate = float(np.log(curve.eps[i + 2] / curve.eps[i + 1]) / np.log(t[i + 2] / t[i + 1]))
        # A power of t sinks below the resolution gradually. A loss that is blind drops to 0.
        if i < 0 or (curve.eps[i + 1] * (t[i] / t[i + 1]) ** rate < 100 * _RESOLUTION):
            return LossAnalysis(curve, rate, None)
    witness = Witness(curve.p[i], curve.scores[i], float(t[i]), float(curve.eps[i]))
    return LossAnalysis(curve, None, witness)
