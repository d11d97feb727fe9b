"""What an experiment shows: in words, cause by cause, and beside the paper's claims."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from topklib.experiments._selectors import SETUPS, Setup
from topklib.experiments.cardinality import Experiment
from topklib.losses import get_loss

_CLAIMED = dict.fromkeys(("cifar10", "cifar100", "svhn"), (0.98, 1 / 2))
_CLAIMED["imagenet"] = 0.95, 2 / 3
"""The paper's coverage, and its size there as a share of fixed top-k's."""
_BASELINES = {"fixed": "fixed top-k", "threshold": "the softmax threshold"}
_LARGEST_K = 100


def _measured(study: Experiment, setup: Setup, lam: float, ks: list[int]) -> dict[str, float]:
    """Means over the seeds, with 95% intervals from a paired bootstrap of the test rows."""
    lines, resampled = [], []
    for on in map(study._on, study.seeds):
        sizes = on.alone(setup, get_loss(study.loss), lam, ks, shift=False)
        line = on.baselines.beside(sizes)
        for name in _BASELINES:
            line[f"over_{name}"] = line["mean_size"] / line.pop(f"{name}_size")
        lines.append(line)
        resampled.append(on.baselines.resampled_shares(sizes))
    means = {"lam": lam} | pd.DataFrame(lines).mean().to_dict()
    intervals = np.quantile(np.mean(resampled, 0), [0.025, 0.975], 0).T
    for name, (low, high) in zip(_BASELINES, intervals, strict=True):
        share = means[f"over_{name}"]
        means |= {f"{name}_low": min(low, share), f"{name}_high": max(high, share)}
    return means


def causes(study: Experiment) -> pd.DataFrame:
    """The way from the literal recipe to the softmax threshold, one change in each line.

    A size is a share of each baseline's at the line's own coverage. `factor` is what the change
    did to `over_threshold`. The last line is what estimation still loses, since the plug-in rule
    with every k and a linear price is the threshold.
    """
    every = list(range(1, min(len(study.data.classes), max(_LARGEST_K, study.ks[-1])) + 1))
    steps = {
        "the literal recipe": (SETUPS["literal"], study.lam, study.ks),
        "costs out of fold": (SETUPS["literal"]._replace(own_rows=False), study.lam, study.ks),
        "a start from the plug-in rule": (SETUPS["features"], study.lam, study.ks),
        "sorted scores as input": (SETUPS["scores"], study.lam, study.ks),
        "a linear price": (SETUPS["linear"], study.linear_lam, study.ks),
        "every k": (SETUPS["linear"], study.linear_lam, every),
    }
    if "literal" not in study.recipes:
        steps = {step: how for step, how in steps.items() if not how[0].features}
    lines = {step: _measured(study, *steps[step]) for step in study._bar(steps)}
    coverage = lines["every k"]["coverage"]
    sizes = pd.DataFrame(study.baseline_sizes(coverage, seed) for seed in study.seeds)
    last = dict.fromkeys(("over_threshold", "threshold_low", "threshold_high"), 1.0)
    last |= {"coverage": coverage, "mean_size": sizes.threshold_size.mean()}
    last["over_fixed"] = (sizes.threshold_size / sizes.fixed_size).mean()
    lines["no estimation: the threshold"] = last
    table = pd.DataFrame.from_dict(lines, orient="index").rename_axis("step").reset_index()
    table.insert(0, "data", study.data.name)
    return table.assign(factor=table.over_threshold / table.over_threshold.shift())


def _sentences(line: dict[str, float]) -> str:
    text = f"covers {line['coverage']:.1%} with {line['mean_size']:.2f} labels."
    for name, title in _BASELINES.items():
        share, low, high = line[f"over_{name}"], line[f"{name}_low"], line[f"{name}_high"]
        low, high = np.floor(100 * low + 1e-4) / 100, np.ceil(100 * high - 1e-4) / 100
        outcome = "cannot be told from"
        if high < 1 or low > 1:
            outcome = "beats" if high < 1 else "loses to"
        text += f" It {outcome} {title}: {share:.2f} times its labels ({low:.2f} to {high:.2f})."
    return text


def verdict(study: Experiment) -> str:
    """The paper's selector and the one with a linear price against both baselines, in words.

    Each is compared at the test coverage that it reaches. It wins or loses only if the whole of
    its paired 95% interval is on one side of 1.
    """
    if len(study.ks) == 1:
        return f"{study.data.name}: K holds one size, so every selector is fixed top-{study.ks[0]}."
    recipe = study.recipes[0]
    paper = "The literal recipe in one setting"
    paper = paper if recipe == "literal" else "The log price on sorted scores"
    price = f"λ = {study.linear_lam:g}, for {100 * study.coverage:g}% in training"
    first = _measured(study, SETUPS[recipe], study.lam, study.ks)
    second = _measured(study, SETUPS["linear"], study.linear_lam, study.ks)
    return (
        f"{study.data.name}, on {len(study.data.y_test):,} test rows:\n"
        f"- {paper} (λ = {study.lam:g}) {_sentences(first)}\n"
        f"- The linear price on sorted scores ({price}) {_sentences(second)}"
    )


def against_the_paper(experiments: Sequence[Experiment], by_lambda: pd.DataFrame) -> pd.DataFrame:
    """The paper's claimed size, as a share of fixed top-k's, beside that of a sweep of λ.

    Measured sizes are interpolated between the values of λ, and missing outside their range. A
    data set that the paper did not use is compared at its experiment's `coverage`. Each recipe has
    a column, and so has each loss, K and kind of weights if the sweep holds several.
    """
    lines: dict[str, dict[str, Any]] = {
        name: {"coverage": coverage, "claimed": share, "run": False}
        for name, (coverage, share) in _CLAIMED.items()
    }
    for study in experiments:
        name = study.data.name
        if name not in lines:
            lines[name] = {"coverage": study.coverage, "claimed": np.nan}
        line = lines[name]
        sizes = pd.DataFrame(study.baseline_sizes(line["coverage"], seed) for seed in study.seeds)
        fixed, threshold = sizes.mean()
        line |= {"run": True, "fixed_size": fixed, "threshold": threshold / fixed}
        own = by_lambda[by_lambda.data == name]
        varied = [c for c in ("loss", "ks", "shift") if c in own and own[c].nunique() > 1]
        for (recipe, *values), runs in own.groupby(["recipe", *varied]):
            means = runs.groupby("lam")[["coverage", "mean_size"]].mean().sort_values("coverage")
            size = np.interp(line["coverage"], means.coverage, means.mean_size, np.nan, np.nan)
            settings = (f"{column} {value}" for column, value in zip(varied, values, strict=True))
            line[", ".join([recipe, *settings])] = size / fixed
    return pd.DataFrame.from_dict(lines, orient="index").rename_axis("data")
