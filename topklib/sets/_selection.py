"""Selectors that start as the plug-in rule, and leave it as far as held-out rows support."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from topklib.costs import expected_worth, size_prices
from topklib.metrics import last_argmax
from topklib.sets import _network
from topklib.sets._network import Objective
from topklib.sets.estimates import likeliest_temperature, tempered
from topklib.sets.evaluation import standard_error
from topklib.sets.nested import Rows

Weights = dict[str, np.ndarray]

_MOST_ROWS = 5000
"""As many rows as are needed to fit one temperature, or to judge a network."""

_FEWEST_HELD = 3
"""Fewer rows or groups give no standard error to speak of."""


def fit(
    rows: Rows, objective: Objective, *, early_stopping: bool, seed: int, **settings: Any
) -> Weights:
    """The weights that `outputs` needs. Without `early_stopping`, those of the network alone."""
    if not early_stopping:
        return _network.fit(rows, objective, seed=seed, **settings)
    rule = _plug_in_rule(rows, objective)
    if rows.units < 2 * _FEWEST_HELD:
        settings["epochs"] = 1
        weights = _network.fit(rows, objective, seed=seed, **settings)
        return weights | rule | {"trust": np.zeros(len(rule["sizes"]))}
    count = max(_FEWEST_HELD, int(rows.units * min(1 / 6, _MOST_ROWS / len(rows.scores))))
    held = rows.deal([count], seed)[0]
    start = torch.cat([_plug_in_outputs(rule, part).float() for part in rows.chunks()])
    weights = _network.fit(rows, objective, held=held, start=start, seed=seed, **settings) | rule
    return weights | {"trust": _trust(weights, objective, rows.take(held))}


def outputs(weights: Weights, rows: Rows) -> Tensor:
    """Each head's score for each of its k."""
    learned = _network.forward(weights, _network.inputs(rows))
    if "trust" not in weights:
        return learned
    return _plug_in_outputs(weights, rows) + torch.tensor(weights["trust"]) * learned


def _plug_in_rule(rows: Rows, objective: Objective) -> Weights:
    """A temperature, and for each output its k and what that saves against the dearest k."""
    sample = rows.take(np.random.default_rng(0).permutation(len(rows.scores))[:_MOST_ROWS])
    logs = np.concatenate([_network.leading(part) for part in sample.chunks()])
    ranked = Rows(logs, False, None, sample.ranks() - 1)
    among = ranked.labels < logs.shape[1]
    temperature = likeliest_temperature(ranked.take(among)) if among.any() else 1.0
    heads = [(ks, lam) for ks in objective.choices for lam in objective.lams]
    prices = [size_prices(ks, lam, objective.size_cost).numpy() for ks, lam in heads]
    return {
        "temperature": np.array(temperature),
        "sizes": np.concatenate([ks for ks, _ in heads]),
        "savings": np.concatenate([price.max() - price for price in prices]),
    }


def _plug_in_outputs(rule: Weights, rows: Rows) -> Tensor:
    """log E[1 − c], which minimises the logistic surrogate if the tempered scores are true."""
    logs = tempered(torch.from_numpy(_network.leading(rows)), float(rule["temperature"]))
    sizes = rule["sizes"].clip(max=logs.shape[1])
    return expected_worth(logs.exp().cumsum(1), sizes, -torch.tensor(rule["savings"])).log()


def _trust(weights: Weights, objective: Objective, held: Rows) -> np.ndarray:
    """For each output, the share of the network's correction that is kept.

    It rises from 0 to 1 as the head's saving on the held-out rows goes from 1 to 2.5 standard
    errors. The error allows for one more miss, since a few rows may show none of the rare misses
    that shorter sets bring.
    """
    start, ranks = _plug_in_outputs(weights, held), held.ranks()
    corrected = start + _network.forward(weights, _network.inputs(held))
    widths = [len(ks) for ks in objective.choices for _ in objective.lams]
    shares = []
    for head in np.split(np.arange(start.shape[1]), np.cumsum(widths)[:-1]):
        before, after = (head[last_argmax(r[:, head]).numpy()] for r in (start, corrected))
        old, new = ((ranks > weights["sizes"][i]) - weights["savings"][i] for i in (before, after))
        error = np.hypot(standard_error(old - new, held.groups), 1 / len(ranks))
        shares.append(np.interp(np.mean(old - new) / error, [1, 2.5], [0, 1]))
    return np.repeat(shares, widths)
