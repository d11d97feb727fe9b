"""The paper's training and nothing else: Adam, with no averaging and no rule to start from."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from topklib import _checks as check
from topklib import _loop
from topklib.costs import costs_at_ranks, size_prices
from topklib.data import Dataset
from topklib.losses import Loss
from topklib.metrics import last_argmax, ranks_of
from topklib.training import Objective

_LENGTHS = (1, 2, 3, 5, 10, 20, 50, 100, 200)
_STEPS = 3500


def lengths(epochs: int | None, rows: int, most: int = 400) -> list[int]:
    """The epochs after which a selector is read. By default the last is near 3,500 steps.

    >>> lengths(7, 100), lengths(None, 45_000)
    ([1, 2, 3, 5, 7], [1, 2, 3, 5, 10])
    """
    last = _loop.epochs_for(_STEPS, rows, most=most) if epochs is None else epochs
    return [*(each for each in _LENGTHS if each < last), last]


def held_out(rows: int, seed: int) -> np.ndarray:
    """A mask of a tenth of the training rows."""
    return np.random.default_rng(seed).permutation(rows) % 10 == 0


class Plain:
    """Trains on the training rows that are not `held`. It answers for every row, test rows last.

    The features are scaled batch by batch, so that they are never copied whole.
    """

    @_loop.torch_defaults()
    def __init__(
        self, data: Dataset, held: np.ndarray, standardise: bool, device: str, seed: int
    ) -> None:
        check.require_float32(data.x_train)
        self.where, self.seed, self.trained = _loop.pick_device(device), seed, np.flatnonzero(~held)
        self.parts = [check.feature_matrix(x).to(self.where) for x in (data.x_train, data.x_test)]
        self.numbers, self.width = torch.tensor(self.trained).to(self.where), data.x_train.shape[1]
        self.moments: Any = 0, 1
        if standardise:
            blocks = [_loop.moments(x[self.numbers]) for x in self.parts[0].split(64, 1)]
            self.moments = [torch.cat(each) for each in zip(*blocks, strict=True)]

    @_loop.torch_defaults()
    def _read(
        self, build: Callable, objective: Objective, epochs: Sequence[int], read: Callable
    ) -> np.ndarray:
        """What `read` makes of the outputs after each of the `epochs` of one training."""
        (mean, scale), found, done = self.moments, [], count(1)

        def batch_loss(rows: Tensor) -> Tensor:
            return objective(network((self.parts[0][self.numbers[rows]] - mean) / scale), rows)

        @torch.no_grad()
        def after_epoch() -> None:
            if next(done) in epochs:
                chunks = (chunk for x in self.parts for chunk in x.split(4096))
                found.append(read(torch.cat([network((x - mean) / scale).cpu() for x in chunks])))

        with _loop.seeded(self.seed, self.where):
            network, recipe = build().to(self.where), _loop.Recipe(epochs[-1])
            rows = len(self.trained)
            _loop.fit(network, batch_loss, rows, recipe, progress=False, after_epoch=after_epoch)
        return np.array(found)

    def ranks(self, labels: np.ndarray, n: int, epochs: Sequence[int]) -> np.ndarray:
        """The place of each label under a linear base, by (epochs, row)."""
        y = torch.tensor(labels, dtype=torch.long, device="cpu")
        taught = y[self.trained].to(self.where)
        return self._read(
            partial(nn.Linear, self.width, n),
            lambda scores, rows: F.cross_entropy(scores, taught[rows]),
            epochs,
            lambda scores: ranks_of(scores, y).numpy(),
        )

    def sizes(
        self,
        ranks: np.ndarray,
        choices: Sequence[Sequence[int]],
        lam: float,
        loss: Loss,
        hidden: int,
        epochs: Sequence[int],
        shift: bool = False,
    ) -> np.ndarray:
        """The k that a selector chooses, by (epochs, K, row). Several K share hidden layers."""
        widths = [len(ks) for ks in choices]
        places, loss = torch.tensor(ranks[self.trained], device="cpu"), loss.at(1)
        costs = [costs_at_ranks(places, ks, size_prices(ks, lam, "log")) for ks in choices]
        weights = [loss.cost_weights(each, shift).float().to(self.where) for each in costs]

        def objective(outputs: Tensor, rows: Tensor) -> Tensor:
            heads = zip(outputs.split(widths, 1), weights, strict=True)
            return torch.cat([loss.weighted(head, w[rows]) for head, w in heads]).sum() / len(rows)

        def chosen(outputs: Tensor) -> list[np.ndarray]:
            heads = zip(outputs.split(widths, 1), choices, strict=True)
            return [np.array(ks)[last_argmax(head).numpy()] for head, ks in heads]

        build = partial(_loop.mlp, self.width, hidden, sum(widths))
        sizes = self._read(build, objective, epochs, chosen)
        return sizes.astype(np.min_scalar_type(choices[-1][-1]))
