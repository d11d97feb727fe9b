"""The literal recipe over the settings that the paper leaves open."""

from collections.abc import Iterator, Sequence
from itertools import chain, product
from typing import Any

import numpy as np
import pandas as pd

from topklib import _checks as check
from topklib.experiments import _checkpoints, _literal, _trials
from topklib.experiments._baselines import fixed_size
from topklib.experiments.cardinality import Experiment
from topklib.losses import get_loss

_SETTINGS = ["standardise", "base_epochs", "hidden", "epochs"]


def _lines(
    study: Experiment, seed: int, standardise: bool, base_epochs: list[int], widths: list[int]
) -> Iterator[dict[str, Any]]:
    """One base's training serves every `base_epochs`, and one selector's every length."""
    data, loss = study.data, get_loss(study.loss)
    held, labels = _literal.held_out(len(data.y_train), seed), np.r_[data.y_train, data.y_test]
    parts = {"training": np.flatnonzero(~held), "held_out": np.flatnonzero(held)}
    parts["test"] = np.arange(len(held), len(labels))
    epochs = _literal.lengths(study.epochs, len(parts["training"]), most=20)

    def compute() -> dict[str, np.ndarray]:
        plain = _literal.Plain(data, held, standardise, study.device, seed)
        ranks = plain.ranks(labels, len(data.classes), base_epochs)
        sizes = [
            [plain.sizes(r, [study.ks], study.lam, loss, w, epochs) for w in widths] for r in ranks
        ]
        return {"ranks": ranks, "sizes": np.array(sizes)[..., 0, :]}

    key = [_trials.rows_checksum(data), study.ks, study.lam, loss.name, loss.params, loss.k]
    key += [study.device, seed, standardise, base_epochs, widths, epochs]
    found = _checkpoints.remembered(study._checkpoints if loss.source else None, key, compute)
    for b, w, e in np.ndindex(found["sizes"].shape[:3]):
        values = standardise, base_epochs[b], widths[w], epochs[e]
        line = {"data": data.name, **dict(zip(_SETTINGS, values, strict=True)), "seed": seed}
        for part, rows in parts.items():
            ranks, sizes = found["ranks"][b, rows], found["sizes"][b, w, e, rows]
            line[f"{part}_coverage"] = np.mean(ranks <= sizes)
            line[f"{part}_size"] = sizes.mean()
            line[f"{part}_ratio"] = sizes.mean() / fixed_size(ranks, sizes)
        yield line | {"test_top1": np.mean(found["ranks"][b, parts["test"]] == 1)}


def open_choices(
    study: Experiment,
    hidden: Sequence[int] = (32, 128),
    base_epochs: Sequence[int] = (5, 20),
    standardise: Sequence[bool] = (False, True),
) -> pd.DataFrame:
    """The literal recipe for each combination, each seed, and lengths up to `study.epochs`.

    The base is the paper's linear one, whatever that of `study` is. A tenth of the training rows
    train neither it nor the selector. For the `training`, the `held_out` and the `test` rows, a
    line has the selector's coverage, its mean size, and the `ratio` of that to fixed top-k's.
    """
    if "literal" not in study.recipes:
        raise ValueError(f"the literal recipe needs features, and {study.data.name} has none")
    if not (len(hidden) and len(base_epochs) and len(standardise)):
        raise ValueError("hidden, base_epochs and standardise each need at least one value")
    widths = sorted({check.whole(each, "hidden", 1) for each in hidden})
    lengths = sorted({check.whole(each, "base_epochs", 1) for each in base_epochs})
    runs = study._bar(product(study.seeds, standardise))
    lines = (_lines(study, seed, scaled, lengths, widths) for seed, scaled in runs)
    return pd.DataFrame(chain.from_iterable(lines))


def chosen_setting(table: pd.DataFrame) -> pd.DataFrame:
    """For each data set of `open_choices`, the setting whose held-out ratio is least.

    Its numbers are means over the seeds. `best` and `worst` are the extremes of all settings'
    test ratios, which choose nothing.
    """
    means = table.drop(columns="seed").groupby(["data", *_SETTINGS], sort=False).mean()
    by_data = means.groupby("data", sort=False)
    chosen = means.loc[by_data.held_out_ratio.idxmin()].reset_index(_SETTINGS)
    return chosen.assign(best=by_data.test_ratio.min(), worst=by_data.test_ratio.max())
