"""The selector's network: a trunk with two hidden layers, and one head for each (K, λ)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from topklib import _loop
from topklib.losses import Loss
from topklib.sets._nested import Rows
from topklib.sets.costs import SizeCost, _costs, _prices

STEPS = 4000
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
        ranks = torch.arange(1, n + 1)
        costs = (
            torch.stack(
                [_costs(ranks, ks, _prices(ks, lam, self.size_cost)) for lam in self.lams], 1
            )
            for ks in self.choices
        )
        return [self.loss._cost_weights(c, self.shift).float() for c in costs]

    def heads(self, outputs: Tensor) -> list[Tensor]:
        """For each K, its part of the network's outputs as (rows, λ, k)."""
        parts = outputs.split([len(self.lams) * len(ks) for ks in self.choices], 1)
        return [part.unflatten(1, (len(self.lams), -1)) for part in parts]


def inputs(rows: Rows) -> np.ndarray:
    """The features if there are any, and else the leading sorted log-probabilities."""
    if rows.features is not None:
        return rows.features
    parts = [part.log_probabilities(ordered=True)[:, :_LEADING] for part in rows.chunks()]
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
    *,
    hidden: int,
    epochs: int | None,
    device: str,
    seed: int,
    progress: bool,
) -> dict[str, np.ndarray]:
    """Train on the sum of the heads' losses, and return the weights."""
    where = _loop.pick_device(device)
    tables = [table.to(where) for table in objective.tables(rows.scores.shape[1])]
    x, mean, scale = _loop.standardise(torch.tensor(inputs(rows), device=where))
    places = torch.tensor(rows.ranks() - 1, device=where)
    epochs = _loop.epochs_for(STEPS, len(x), most=400) if epochs is None else epochs
    # The weights 1 − c of neighbouring k differ by a few per cent, less than Adam's own noise.
    recipe = _loop.Recipe(epochs, average=True)
    with _loop.seeded(seed, where):
        network = _loop.mlp(x.shape[1], hidden, sum(table[0].numel() for table in tables)).to(where)

        def batch_loss(batch: Tensor) -> Tensor:
            place, heads = places[batch], objective.heads(network(x[batch]))
            each = [objective.loss._weighted(r, table[place]) for r, table in zip(heads, tables)]
            return torch.cat(each, 1).sum() / len(batch)

        _loop.fit(network, batch_loss, len(x), recipe, progress=progress)
    return arrays_of(network, mean, scale)
