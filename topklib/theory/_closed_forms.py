"""The longer formulas for the least Σ_j w_j Φ_j, and for scores that reach or approach it."""

from typing import Any

import numpy as np

from topklib.theory import arithmetic as num


def _positive(w: np.ndarray) -> np.ndarray:
    """Zero weights are approached, since most losses have no minimiser there."""
    return np.where(w > 0, w, 1e-300)


def _spread(shares: np.ndarray) -> np.ndarray:
    """Scores that sum to zero, with 1 + h proportional to `shares`."""
    return shares.shape[-1] * shares / num.total(shares) - 1


def logistic_risk(w: np.ndarray) -> np.ndarray:
    return (w * (num.log(_positive(num.total(w))) - num.log(_positive(w)))).sum(-1)


def gce_risk(w: np.ndarray, alpha: Any) -> np.ndarray:
    alpha = max(alpha, num.constant(1e-30, w))
    largest, total = _positive(w.max(-1, keepdims=True)), _positive(num.total(w))
    # The logarithm of ‖w‖_r / Σ w, with α as a factor, so that a tiny α loses nothing.
    tilt = num.expm1(alpha / (1 - alpha) * num.log(_positive(w) / largest).clip(max=0))
    mean_tilt = num.total(w * tilt) / total
    log_norm = alpha * num.log(largest / total) + (1 - alpha) * num.log1p(mean_tilt)
    return (-num.total(w) * num.expm1(log_norm) / alpha)[..., 0]


def exp_scores(w: np.ndarray) -> np.ndarray:
    logs = num.log(_positive(w))
    return num.total(logs) / w.shape[-1] - logs


def squared_hinge_risk(w: np.ndarray) -> np.ndarray:
    return np.where(w.min(-1) > 0, w.shape[-1] ** 2 / (1 / _positive(w)).sum(-1), 0 * w[..., 0])


def squared_hinge_scores(w: np.ndarray) -> np.ndarray:
    return _spread(1 / _positive(w))


def hinge_scores(w: np.ndarray) -> np.ndarray:
    return _spread(0 * w + (w == w.min(-1, keepdims=True)))


def rho_margin_scores(w: np.ndarray, rho: Any) -> np.ndarray:
    last_lightest = w.shape[-1] - 1 - w[..., ::-1].argmin(-1, keepdims=True)
    return rho * _spread(0 * w + (np.arange(w.shape[-1]) == last_lightest))
