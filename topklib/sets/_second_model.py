"""Second opinions on the label, from the features: small networks, and perhaps the neighbours."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from topklib import _checks as check
from topklib import _loop
from topklib.sets import _network

Weights = dict[str, np.ndarray]

_NETWORKS = 2
_MOST_NEIGHBOURS = 50_000
_MOST_DIRECTIONS = 512
_RADIUS = 2048
"""Directions are rounded to whole numbers at this length. Their float32 dot products are then
exact, and so do not depend on the batch."""


class _Dropout(nn.Module):
    """Reads its masks from a random place in one long mask: drawing anew takes half of a step."""

    mask: Tensor

    def __init__(self, rate: float, entries: int) -> None:
        super().__init__()
        self.register_buffer("mask", (torch.rand(4 * entries) >= rate) / (1 - rate))

    def forward(self, x: Tensor) -> Tensor:
        start = int(torch.randint(len(self.mask) - x.numel(), ()))
        return x * self.mask[start : start + x.numel()].view_as(x)


def _train_network(x: Tensor, y: Tensor, n: int, progress: bool) -> nn.Sequential:
    (rows, width), batch = x.shape, int(np.clip(len(x) // 64, 32, 512))
    hidden = 1024 if rows > 5000 else 256
    network = nn.Sequential(
        _Dropout(0.15 if width >= 128 else 0, batch * width),
        nn.Linear(width, hidden),
        nn.ReLU(),
        _Dropout(0.5, batch * hidden),
        nn.Linear(hidden, n),
    ).to(x.device)
    epochs = max(3, _loop.epochs_for(1400, rows, batch, most=30))
    recipe = _loop.Recipe(epochs, 2.5e-3, batch, weight_decay=1e-4, anneal=True)
    _loop.fit(
        network, lambda i: F.cross_entropy(network(x[i]), y[i]), rows, recipe, progress=progress
    )
    return network


def _directions(weights: Weights, features: np.ndarray) -> Tensor:
    """Partly whitened features on a sphere. An extra coordinate of 1 keeps their length in play."""
    centred = (features.astype(np.float64) - weights["mean"]) / weights["scale"]
    z = torch.from_numpy(centred) @ torch.tensor(weights["whitening"]).double()
    return (F.normalize(F.pad(z, (0, 1), value=1)) * _RADIUS).round().float()


def _fit_neighbours(features: np.ndarray, x: Tensor, labels: np.ndarray, base: Weights) -> Weights:
    variances, axes = torch.linalg.eigh((x.T @ x).cpu().double() / len(x))
    whitening = axes / (variances.clamp(min=0) + variances.mean() + 1e-9).sqrt()
    weights = base | {"whitening": whitening[:, -_MOST_DIRECTIONS:].float().numpy()}
    parts = check.row_chunks(len(features), features.shape[1], 2**21)
    stored = torch.cat([_directions(weights, features[rows]) for rows in parts])
    # The kernel's width follows the usual distance to the tenth neighbour.
    tenth = (stored[:500] @ stored.T).topk(11).values[:, -1] / _RADIUS**2
    reach = max(float(1 - tenth.median()), 1e-3)
    return weights | {"stored": stored.short().numpy(), "labels": labels, "reach": np.array(reach)}


def fit(
    features: np.ndarray,
    labels: np.ndarray,
    n: int,
    device: str,
    seed: int,
    progress: bool,
    keep_rows: bool,
) -> Weights:
    """Train on rows that are in random order. Only the neighbours need them to be kept."""
    where = _loop.pick_device(device)
    x, mean, scale = _loop.standardise(torch.tensor(features, device=where))
    parts = {}
    with _loop.seeded(seed, where):
        for i in range(_NETWORKS):
            network = _train_network(x, torch.tensor(labels, device=where), n, progress)
            parts[f"network{i}"] = _network.arrays_of(network, mean, scale)
    if keep_rows:
        kept = slice(_MOST_NEIGHBOURS)
        scaling = {"mean": mean.cpu().numpy(), "scale": scale.cpu().numpy()}
        parts["neighbours"] = _fit_neighbours(features[kept], x[kept], labels[kept], scaling)
    return {f"{name}.{key}": value for name, part in parts.items() for key, value in part.items()}


def _part(weights: Weights, name: str) -> Weights:
    return {
        key.split(".")[1]: value for key, value in weights.items() if key.startswith(f"{name}.")
    }


def _votes(weights: Weights, features: np.ndarray, n: int) -> list[Tensor]:
    """The log of each class's share of the kernel-weighted neighbours, at three widths."""
    queries, labels = _directions(weights, features).T, torch.tensor(weights["labels"])
    votes = torch.zeros(3, n, len(features), dtype=torch.float64)
    for rows in check.row_chunks(len(labels), max(len(features), 256), entries=2**19):
        kernel = (torch.tensor(weights["stored"][rows]).float() @ queries).double()
        kernel.div_(_RADIUS**2).sub_(1).mul_(7 / float(weights["reach"])).clamp_(min=-150).exp_()
        for width in votes:
            width.index_add_(0, labels[rows], kernel)
            kernel.square_()
    return list((votes / votes.sum(1, keepdim=True) + 0.01 / n).log().mT)


def opinions(weights: Weights, features: np.ndarray, n: int) -> list[Tensor]:
    """(N, n) log-probabilities from the networks together, and from each width of the kernel."""
    names = sorted({key.split(".")[0] for key in weights if key.startswith("network")})
    logs = [_network.forward(_part(weights, name), features).log_softmax(1) for name in names]
    neighbours = _part(weights, "neighbours")
    votes = _votes(neighbours, features, n) if neighbours else []
    return [torch.stack(logs).mean(0), *votes]
