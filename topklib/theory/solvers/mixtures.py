"""The risk of a selector's loss when the costs are random, as a `Surface`.

A problem is a *mixture*: a few cost vectors, each with its chance. It is stored as one flat row, so
that the point between two mixtures of the same cost vectors, or of the same chances, is their mean.
"""

import numpy as np
import torch
from torch import Tensor

from topklib import _checks as check
from topklib import _loop
from topklib.losses import Loss
from topklib.theory import arithmetic as num
from topklib.theory.solvers.surface import Surface

_LEVELS = np.array([0, 0, 0, 0.01, 0.1, 0.25, 0.45, 0.5, 0.55, 0.75, 0.9, 0.99, 1, 1, 1])


def packed(chances: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Mixtures from (..., A) chances and (..., A, m) costs."""
    chances = np.broadcast_to(chances, costs.shape[:-1])
    return np.concatenate([chances[..., None], costs], -1).reshape(*costs.shape[:-2], -1)


def round_costs(rng: np.random.Generator, count: int, m: int) -> np.ndarray:
    """Cost vectors that print well: corners of the cube, its middle, and small gaps."""
    costs = rng.choice(_LEVELS, (4 * count, m))
    return costs[np.ptp(costs, axis=1) > 0][:count]


class CostSurface(Surface):
    """A selector's loss on `m` options. Its scale is measured on the costs of classification."""

    def __init__(self, loss: Loss, m: int, shift: bool = False) -> None:
        self.shift = shift
        super().__init__(loss, m)

    def _at_costs(self, s: Tensor, c: Tensor) -> Tensor:
        return self.loss.weighted(s, self.loss.cost_weights(c, self.shift)).double()

    def _at_labels(self, s: Tensor, y: Tensor) -> Tensor:
        return self._at_costs(s, 1 - torch.eye(self.n, dtype=s.dtype)[y])

    def _some_problems(self) -> np.ndarray:
        return packed(np.ones(1), round_costs(np.random.default_rng(0), 64, self.n)[:, None])

    def _in_words(self, p: np.ndarray) -> str:
        return f"the costs {p[1:].tolist()}"

    def unpacked(self, p: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The chances and the costs."""
        atoms = p.reshape(*p.shape[:-1], -1, self.n + 1)
        return atoms[..., 0], atoms[..., 1:].clip(0, 1)

    def merit(self, p: np.ndarray) -> np.ndarray:
        """Minus the mean costs."""
        return -np.einsum("...a,...aj->...j", *self.unpacked(p))

    def _risk(self, p: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        chances, costs = self.unpacked(p)
        rows, weights = chances.nonzero()[0], chances[chances != 0]
        with torch.enable_grad():
            s = torch.tensor(scores, requires_grad=True)
            values = self._at_costs(s[torch.from_numpy(rows)], num.tensor(costs[chances != 0]))
            (gradient,) = torch.autograd.grad(values, s, torch.from_numpy(weights))
        return np.bincount(rows, weights * values.detach().numpy(), len(p)), gradient.numpy()

    @_loop.torch_defaults()
    def slopes(self, costs: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """The gradient at one vector of scores, for each of (A, m) cost vectors."""
        p = packed(np.ones(1), costs[:, None])
        return self._risk(p, np.tile(scores, (len(p), 1)))[1] * (self.unit / self.scale)

    @_loop.torch_defaults()
    def risk(self, p: np.ndarray, scores: np.ndarray) -> np.ndarray:
        chances, costs = self.unpacked(p)
        costs, s = np.broadcast_arrays(costs, scores[..., None, :])
        used = np.broadcast_to(chances != 0, s.shape[:-1])
        values = np.zeros(used.shape)
        with torch.no_grad():
            found = self._at_costs(num.tensor(s[used]), num.tensor(costs[used]))
        values[used] = found.nan_to_num(1e300, 1e300, 1e300).numpy()
        return (chances * values).sum(-1)

    def _every_risk(self, p: np.ndarray, pool: np.ndarray) -> np.ndarray:
        parts = check.row_chunks(len(p), p[0].size * pool.shape[1])
        return np.vstack([self.risk(p[rows, :, None], pool[rows, None]) for rows in parts])
