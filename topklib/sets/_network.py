"""The selector's network: a trunk with two hidden layers, and one head for each (K, λ)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from topklib import _checks as check
from topklib import _loop
from topklib.costs import SizeCost, costs_at_ranks, size_prices
from topklib.losses import Loss
from topklib.selectors import fit_selector
from topklib.sets.nested import Rows

_LEADING = 128
_LOWEST = -20.0


@dataclass(frozen=True)
class Objective:
    """The cost-sensitive problems that one network solves: every K with every λ."""

    choices: Sequence[Sequence[int]]
    lams: Sequence[float]
    size_cost: SizeCost
    loss: Loss
    shift: bool = False

    def tables(self, n: int) -> list[Tensor]:
        """For each K, the loss's weights by (the label's rank − 1, λ, k)."""
        ranks, tables = torch.arange(1, n + 1), []
        for ks in self.choices:
            prices = [size_prices(ks, lam, self.size_cost) for lam in self.lams]
            costs = torch.stack([costs_at_ranks(ranks, ks, price) for price in prices], 1)
            tables.append(self.loss.cost_weights(costs, self.shift).float())
        return tables

    def heads(self, outputs: Tensor) -> list[Tensor]:
        """For each K, its part of the network's outputs as (rows, λ, k)."""
        parts = outputs.split([len(self.lams) * len(ks) for ks in self.choices], 1)
        return [part.unflatten(1, (len(self.lams), -1)) for part in parts]


def leading(rows: Rows) -> np.ndarray:
    """All that a selector reads of the scores: each row's largest log-probabilities, sorted."""
    return rows.log_probabilities(ordered=True)[:, :_LEADING]


def inputs(rows: Rows) -> np.ndarray:
    """The features if there are any, and else the leading sorted log-probabilities."""
    if rows.features is not None:
        return rows.features
    parts = map(leading, rows.chunks())
    return np.concatenate([part.clip(min=_LOWEST).astype(np.float32) for part in parts])


def arrays_of(network: nn.Sequential, mean: Tensor, scale: Tensor) -> dict[str, np.ndarray]:
    """The standardisation and the linear layers of a ReLU network, for `forward`."""
    tensors = {"mean": mean, "scale": scale}
    for i, layer in enumerate(part for part in network if isinstance(part, nn.Linear)):
        tensors |= {f"weight{i}": layer.weight, f"bias{i}": layer.bias}
    return {name: value.detach().cpu().numpy() for name, value in tensors.items()}


def forward(weights: dict[str, np.ndarray], x: np.ndarray) -> Tensor:
    """A stored network's outputs. In float64, where the batch changes only the last digits."""
    out = torch.from_numpy((x.astype(np.float64) - weights["mean"]) / weights["scale"])
    for i in range(sum(name.startswith("weight") for name in weights)):
        weight, bias = (torch.tensor(weights[f"{part}{i}"]).double() for part in ("weight", "bias"))
        out = torch.addmm(bias, out.relu_() if i else out, weight.T)
    return out


def fit(
    rows: Rows,
    objective: Objective,
    held: np.ndarray | None = None,
    start: Tensor | None = None,
    *,
    hidden: int,
    epochs: int | None,
    device: str,
    seed: int,
    progress: bool,
) -> dict[str, np.ndarray]:
    """Train on the sum of the heads' losses, and return the weights.

    `held` is that of `fit_selector`. With `start`, the network learns what to add to those outputs.
    """
    where = _loop.pick_device(device)
    tables = [table.to(where) for table in objective.tables(rows.scores.shape[1])]
    x = check.as_floats(inputs(rows), "features").to(where)
    places = torch.tensor(rows.ranks() - 1, device=where)
    start = None if start is None else start.to(where)

    def risk(outputs: Tensor, batch: Tensor) -> Tensor:
        outputs = outputs if start is None else outputs + start[batch]
        place, heads = places[batch], zip(objective.heads(outputs), tables, strict=True)
        each = [objective.loss.weighted(head, table[place]) for head, table in heads]
        return torch.cat(each, 1).sum() / len(batch)

    moments, width = _loop.moments(x), sum(table[0].numel() for table in tables)
    network = fit_selector(x, moments, width, risk, held, hidden, epochs, seed, progress)
    return arrays_of(network, *moments)
