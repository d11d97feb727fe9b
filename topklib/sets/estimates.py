"""Estimates of the probability of each rank: fitting them, and judging them on held-out rows."""

import math

import numpy as np
import scipy.optimize
import torch
import torch.nn.functional as F
from torch import Tensor

from topklib.sets.evaluation import standard_error
from topklib.sets.nested import FLOOR, Rows, break_ties, entry_rates


def entry_levels(logs: Tensor, bonus: np.ndarray) -> np.ndarray:
    """−log of the price at which each rank enters, less the row's bonus. The first is always in."""
    rates = entry_rates(logs[:, 1:].clamp(min=-600).exp().numpy())
    levels = np.column_stack([np.full(len(rates), -math.inf), -np.log(rates.clip(min=1e-300))])
    levels -= bonus[:, None]
    return levels


def size_near(logs: Tensor, places: Tensor, miss: float, bonus: np.ndarray) -> float:
    """The mean size at miss rates around `miss`, which is steadier than the size at one."""
    levels = break_ties(entry_levels(logs, bonus), np.linspace(0, 1, len(logs), endpoint=False))
    own = levels[np.arange(len(levels)), places.numpy()]
    cuts = np.quantile(own, (1 - miss * np.linspace(0.6, 1.5, 10)).clip(0, 1), method="higher")
    return float(np.mean([np.count_nonzero(levels <= cut) for cut in cuts]) / len(levels))


def miss_rate(logs: Tensor, places: Tensor, mean_size: float, bonus: np.ndarray) -> float:
    """The share of labels that sets of this mean size miss."""
    levels = entry_levels(logs, bonus)
    cut = np.quantile(levels, min(1, mean_size / levels.shape[1]), method="lower")
    return float(np.mean(levels[np.arange(len(levels)), places.numpy()] > cut))


def likelier(new: Tensor, old: Tensor, rows: Rows) -> bool:
    """Whether `new` explains the ranks better by more than two standard errors."""
    gains = (new.clamp(min=-25) - old.clamp(min=-25)).numpy()
    own = gains[np.arange(len(gains)), rows.ranks() - 1]
    return bool(own.mean() > 2 * standard_error(own, rows.groups))


def likeliest_blend(views: Tensor, places: Tensor) -> Tensor:
    """Maximum likelihood with a weak Gaussian prior."""
    views = views.contiguous()
    with torch.enable_grad():
        coefficients = torch.zeros(views.shape[-1], requires_grad=True)
        optimiser = torch.optim.LBFGS([coefficients], max_iter=60, line_search_fn="strong_wolfe")

        def objective() -> Tensor:
            optimiser.zero_grad()
            value = F.cross_entropy(views @ coefficients, places)
            value = value + coefficients.square().sum() / (2 * len(places))
            value.backward()
            return value

        optimiser.step(objective)
    return coefficients.detach()


def likeliest_temperature(rows: Rows) -> float:
    logs, labels = torch.from_numpy(rows.log_probabilities()), torch.tensor(rows.labels)
    # No temperature can rescue a label of probability zero.
    possible = logs[torch.arange(len(labels)), labels] > FLOOR
    if not possible.any():
        return 1.0
    logs, labels = logs[possible], labels[possible]

    def risk(log_temperature: float) -> float:
        return float(F.cross_entropy(logs / math.exp(log_temperature), labels))

    best = scipy.optimize.minimize_scalar(risk, bounds=(-4, 4), options={"xatol": 1e-3})
    return math.exp(best.x)


def tempered(logs: Tensor, temperature: float) -> Tensor:
    """Log-probabilities at another temperature. A probability of zero stays zero."""
    return (logs / temperature).log_softmax(1).where(logs > FLOOR, FLOOR)
