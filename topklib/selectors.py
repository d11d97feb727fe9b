"""Train a selector: a network that takes the cheapest of m options at each input."""

import copy
import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from topklib import _checks as check
from topklib import _loop
from topklib._checks import Array
from topklib.losses import AnyLoss, get_loss
from topklib.metrics import last_argmax
from topklib.training import Objective, take_raw_features

__all__ = ["train_selector"]

_PATIENCE = 300


def train_selector(
    features: Array,
    costs: Array,
    loss: AnyLoss = "logistic",
    *,
    shift: bool = True,
    early_stopping: bool = True,
    held_out: Array = None,
    hidden: int = 128,
    epochs: int | None = None,
    device: str = "auto",
    seed: int = 0,
    progress: bool = True,
    **params: float,
) -> nn.Module:
    """Learn which of m options is cheapest at each input. The best gets the highest score.

    The model is the paper's network with two hidden layers. It takes raw features, and is returned
    in eval mode on their device; `predict_scores` gives its (N, m) scores.

    Args:
        features: (N, d).
        costs: (N, m) finite numbers: what each option would have cost on each row. If any lies
            outside [0, 1], all are mapped onto that range alike, which changes no choice.
        loss, **params: anything that `get_loss` takes, or a `cost_loss`.
        shift: that of `cost_sensitive_loss`. With it, the unit of the costs does not matter.
        early_stopping: held-out rows train nothing, and choose the epoch. If the network does not
            beat the best single option on them, the model always takes that option.
        held_out: their numbers; by default a random sixth, and at most 5,000. Give them if rows
            repeat or share a subject, so that no subject is on both sides.
        hidden: the width of the layers.
        epochs: by default up to about 4,000 steps. A given number is run to its end.

    References:
        Mao, Mohri and Zhong 2024, section 5.
    """
    chosen, where = get_loss(loss, **params).at(1), _loop.pick_device(device)
    check.same_rows(features, "features", costs, "costs")
    raw, c = check.feature_matrix(features, keep_precision=True), _unit_costs(costs)
    weights, hidden = chosen.cost_weights(c, shift), check.whole(hidden, "hidden", 1)
    if shift and not chosen.takes_costs and weights.any():
        weights = weights / weights.mean()  # else the weight decay would outweigh small costs
    if held_out is not None and not early_stopping:
        raise ValueError("held_out rows are for early_stopping: leave out one of the two")
    held = _held_rows(held_out, len(c), seed) if early_stopping else None
    x, mean, scale = _loop.standardise(raw)
    x, weights = x.float().to(where), weights.float().to(where)

    def risk(scores: Tensor, rows: Tensor) -> Tensor:
        return chosen.weighted(scores, weights[rows]).mean()

    with _loop.torch_defaults(), torch.no_grad():
        network = fit_selector(x, (0, 1), c.shape[1], risk, held, hidden, epochs, seed, progress)
        if held is not None:
            judged, merits = torch.from_numpy(held), -c.mean(0)
            taken = last_argmax(network(x[judged.to(where)])).cpu()
            if c[judged, taken].mean() >= c[judged, last_argmax(merits)].mean():
                last: Any = network[-1]
                last.weight.zero_()
                last.bias.copy_((merits - merits.max()).float().to(where))
    take_raw_features(network, network[0], mean, scale)
    return network.eval()


def _unit_costs(costs: Array) -> Tensor:
    """Checked costs in [0, 1], in float64 on the CPU."""
    c = check.as_floats(costs, "costs").detach().cpu().double()
    if c.ndim != 2 or c.shape[1] == 0:
        raise ValueError(f"costs must have shape (rows, options), not {tuple(c.shape)}")
    check.require_finite(c, "costs")
    low, high = c.min(), c.max()
    if low >= 0 and high <= 1:
        return c
    return (c - low) / (high - low) if high > low else 0 * c


def _held_rows(given: Array, rows: int, seed: int) -> np.ndarray:
    if given is None:
        order = np.random.default_rng(check.whole(seed, "seed", 0)).permutation(rows)
        given = order[: np.clip(rows // 6, 1, 5000)]
    held = np.unique(np.arange(rows)[check.to_numpy(given)] if len(given) else [])
    if not 0 < len(held) < rows:
        raise ValueError(f"of {rows} rows, {len(held)} cannot be held out and the others train")
    return held


def fit_selector(
    x: Tensor,
    moments: tuple[Any, Any],
    width: int,
    objective: Objective,
    held: np.ndarray | None,
    hidden: int,
    epochs: int | None,
    seed: int,
    progress: bool,
) -> nn.Sequential:
    """A selector's network, trained where `x` is. It reads `x` standardised by the `moments`.

    The rows numbered in `held` train nothing, and choose the epoch. The outputs then start at 0.
    """
    where, (mean, scale) = x.device, moments
    passes = _loop.epochs_for(4000, len(x), most=400) if epochs is None else epochs

    def risk(network: nn.Module, batch: Tensor) -> Tensor:
        # Standardising beforehand would copy all the features.
        return objective(network((x[batch] - mean) / scale), batch)

    # Weights are averaged: the 1 − c of neighbouring k differ by less than Adam's own noise.
    recipe = _loop.Recipe(passes, average=held is None)
    with _loop.seeded(seed, where):
        network = _loop.mlp(x.shape[1], hidden, width).to(where)
        if held is None:
            _loop.fit(network, lambda i: risk(network, i), len(x), recipe, progress=progress)
            return network
        for weight in network[-1].parameters():
            nn.init.zeros_(weight)
        judged = torch.tensor(held, device=where)
        trained = torch.tensor(np.setdiff1d(np.arange(len(x)), held), device=where)
        average = _BestAverage(network, lambda model: float(risk(model, judged)))

        def batch_loss(batch: Tensor) -> Tensor:
            average.step()
            return risk(network, trained[batch])

        with suppress(StopIteration):
            _loop.fit(
                network,
                batch_loss,
                len(trained),
                recipe,
                progress=progress,
                after_epoch=lambda: average.judge(may_stop=epochs is None),
            )
    return average.best


class _BestAverage:
    """A running mean of a network's weights, and its state when the held-out risk was least."""

    def __init__(self, network: nn.Sequential, risk: Callable[[nn.Module], float]) -> None:
        self.mean, self.best, self.risk = copy.deepcopy(network), copy.deepcopy(network), risk
        pairs = zip(self.mean.parameters(), network.parameters(), strict=True)
        self.pairs = [(mean.data, weight.data) for mean, weight in pairs]
        self.steps, self.best_step, self.least = 0, 0, math.inf

    def step(self) -> None:
        self.steps += 1
        if self.steps % 4 == 0:
            for mean, weight in self.pairs:
                mean.lerp_(weight, 16 / (self.steps + 12))  # mostly the last third of the steps

    def judge(self, may_stop: bool) -> None:
        with torch.no_grad():
            risk = self.risk(self.mean)
        if risk < self.least:
            self.best_step, self.least = self.steps, risk
            self.best.load_state_dict(self.mean.state_dict())
        if may_stop and self.steps > 1.5 * self.best_step + _PATIENCE:
            raise StopIteration
