"""The least value of Σ_j w_j Φ_j over all scores, and scores that reach or approach it.

The weights w are p for a comp-sum loss and 1 − p for a constrained one; cost-sensitive losses
have their own. A loss without a closed form here is solved numerically.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import sympy

from topklib.losses import _U, LOSSES, Loss
from topklib.theory import _numbers as num
from topklib.theory import _solver


def _total(x: np.ndarray) -> np.ndarray:
    return x.sum(-1, keepdims=True)


def _positive(w: np.ndarray) -> np.ndarray:
    """Zero weights are approached, since most losses have no minimiser there."""
    return np.where(w > 0, w, 1e-300)


def _logistic_risk(w: np.ndarray) -> np.ndarray:
    return (w * (num.log(_positive(_total(w))) - num.log(_positive(w)))).sum(-1)


def _gce_risk(w: np.ndarray, alpha: Any) -> np.ndarray:
    largest = _positive(w.max(-1, keepdims=True))
    alpha, total = max(alpha, num.constant(1e-30, w)), _positive(_total(w))
    # The logarithm of ‖w‖_r / Σ w, with α as a factor, so that a tiny α loses nothing.
    tilt = num.expm1(alpha / (1 - alpha) * num.log(_positive(w) / largest).clip(max=0))
    log_norm = alpha * num.log(largest / total) + (1 - alpha) * num.log1p(_total(w * tilt) / total)
    return (-_total(w) * num.expm1(log_norm) / alpha)[..., 0]


def _exp_scores(w: np.ndarray) -> np.ndarray:
    logs = num.log(_positive(w))
    return _total(logs) / w.shape[-1] - logs


def _squared_hinge_risk(w: np.ndarray) -> np.ndarray:
    return np.where(w.min(-1) > 0, w.shape[-1] ** 2 / (1 / _positive(w)).sum(-1), 0 * w[..., 0])


def _spread(shares: np.ndarray) -> np.ndarray:
    """Scores that sum to zero, with 1 + h proportional to `shares`."""
    return shares.shape[-1] * shares / _total(shares) - 1


def _rho_scores(w: np.ndarray, rho: Any) -> np.ndarray:
    last = w.shape[-1] - 1 - w[..., ::-1].argmin(-1, keepdims=True)
    return rho * _spread(0 * w + (np.arange(w.shape[-1]) == last))


class _Optimum(NamedTuple):
    risk: Callable[..., np.ndarray]
    scores: Callable[..., np.ndarray]


_CLOSED_FORMS = {
    "logistic": _Optimum(_logistic_risk, num.log),
    "sum_exp": _Optimum(lambda w: num.sqrt(w).sum(-1) ** 2 - w.sum(-1), lambda w: num.log(w) / 2),
    "mae": _Optimum(
        lambda w: w.sum(-1) - w.max(-1),
        lambda w: num.log(0 * w + (w == w.max(-1, keepdims=True))),
    ),
    "gce": _Optimum(_gce_risk, lambda w, alpha: num.log(w) / (1 - alpha)),
    "constrained_exp": _Optimum(
        lambda w: w.shape[-1] * num.exp(num.log(w).sum(-1) / w.shape[-1]), _exp_scores
    ),
    "squared_hinge": _Optimum(_squared_hinge_risk, lambda w: _spread(1 / _positive(w))),
    "hinge": _Optimum(
        lambda w: w.shape[-1] * w.min(-1),
        lambda w: _spread(0 * w + (w == w.min(-1, keepdims=True))),
    ),
    "rho_margin": _Optimum(lambda w, rho: w.min(-1), _rho_scores),
}


def has_closed_form(loss: Loss) -> bool:
    """Whether the loss is one of the table's, with a known optimum."""
    return loss.name in LOSSES and loss.name in _CLOSED_FORMS


def _params(loss: Loss, w: np.ndarray) -> dict[str, Any]:
    return {name: num.constant(value, w) for name, value in loss.params.items()}


def weights(loss: Loss, p: np.ndarray) -> np.ndarray:
    """The weights that turn Σ_j w_j Φ_j into the expected loss under `p`."""
    if not loss.constrained:
        return p
    # Subtracting a probability near 1 from the total would lose the small ones.
    large = p > 0.75 * _total(p)
    return np.where(large, _total(np.where(large, 0, p)), _total(p) - p)


@lru_cache(maxsize=64)
def _precise_phi(loss: Loss) -> Any:
    return np.frompyfunc(sympy.lambdify(_U, loss.phi(_U), "mpmath"), 1, 1)


def risk(loss: Loss, w: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Σ_j w_j Φ_j: by the training code for floats, and from sympy's Φ for mpmath numbers."""
    if not num.is_precise(w):
        if loss.constrained:  # the mean of scores with a large offset would be rounded
            scores = scores - np.where(abs(scores[..., :1]) > 1e3, scores[..., :1], 0)
        return loss._weighted(num.tensor(scores), num.tensor(w)).numpy()
    if loss.constrained:
        argument = _total(scores) / scores.shape[-1] - scores
    else:
        e = num.exp(scores - scores.max(-1, keepdims=True))
        argument = np.where(e > 0, _total(e) / np.where(e > 0, e, 1) - 1, np.inf)
    return (w * _precise_phi(loss)(num.precise(np.where(w > 0, argument, 0)))).sum(-1)


def best_scores(loss: Loss, w: np.ndarray, rough: bool = False) -> np.ndarray:
    """Scores of least risk. `rough` lets a numerical solution stop near 1e-9."""
    if has_closed_form(loss):
        return _CLOSED_FORMS[loss.name].scores(w, **_params(loss, w))
    return _solver.minimise(loss, w.astype(float), rough)


def best_risk(loss: Loss, w: np.ndarray, rough: bool = False) -> np.ndarray:
    """The infimum of `risk` over all scores."""
    if has_closed_form(loss):
        return _CLOSED_FORMS[loss.name].risk(w, **_params(loss, w))
    return risk(loss, w.astype(float), best_scores(loss, w, rough))
