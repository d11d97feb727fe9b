"""The selector's test cost over that of the plug-in rule with a fitted temperature."""

import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

import topklib as tk
from benchmarks.measure import Result
from topklib.ui.explorer import _LAMS

FEW = (1500, 2000, 3000, 5000)
PRICES = ((0.05, "log"), (0.005, "linear"))


class Sample(NamedTuple):
    logits: np.ndarray
    labels: np.ndarray
    features: Any = None

    def take(self, rows: Any) -> "Sample":
        return Sample(*(None if part is None else part[rows] for part in self))

    def split(self, rows: int, seed: int) -> tuple["Sample", "Sample"]:
        order = np.random.default_rng(seed).permutation(len(self.labels))
        return self.take(order[:rows]), self.take(order[max(FEW) :])


def cost(test: Sample, sizes: np.ndarray, lam: float, size_cost: str) -> float:
    prices = lam * (np.log(sizes) if size_cost == "log" else sizes)
    return float(np.mean((tk.label_ranks(test.logits, test.labels) > sizes) + prices))


def temperature(fit: Sample) -> float:
    def risk(t: float) -> float:
        return -log_softmax(fit.logits / t, 1)[np.arange(len(fit.labels)), fit.labels].mean()

    return minimize_scalar(risk, bounds=(0.05, 20)).x


def ratio(
    fit: Sample, test: Sample, lam: float = 0.05, size_cost: str = "log", **more: Any
) -> float:
    model = tk.CardinalitySelector(lam=lam, size_cost=size_cost, progress=False, **more).fit(*fit)
    chosen = model.predict_k(test.logits, test.features)
    rule = tk.sets.plug_in_k(test.logits / temperature(fit), lam=lam, size_cost=size_cost)
    return cost(test, chosen, lam, size_cost) / cost(test, rule, lam, size_cost)


def few_rows(name: str, sample: Sample) -> Iterator[Result]:
    ratios = [
        ratio(*sample.split(rows, seed), *price, seed=seed)
        for seed, rows in enumerate(FEW)
        for price in PRICES
    ]
    yield Result(f"{name}, 1,500 to 5,000 rows: worst of {len(ratios)} fits", max(ratios), 1.05)
    yield Result("  their mean", float(np.mean(ratios)))
    fit, test = sample.split(2000, 0)
    yield Result("  the paper's training, on 2,000 rows", ratio(fit, test, early_stopping=False))
    ks, tempered = tk.sets.doubling_ks(fit.logits.shape[1]), test.logits / temperature(fit)
    grid = tk.sets.selector_grid(fit.logits, fit.labels, test.logits, _LAMS, progress=False)
    cells = [
        cost(test, grid[i, j], lam, "log")
        / cost(test, tk.sets.plug_in_k(tempered, ks[: i + 1], lam), lam, "log")
        for i in range(len(ks))
        for j, lam in enumerate(_LAMS)
    ]
    yield Result("  the worst cell of the explorer's grid, on 2,000 rows", max(cells), 1.05)


def where_the_rule_is_poor(name: str, fit: Sample, test: Sample) -> Iterator[Result]:
    start = time.process_time()
    paper = ratio(fit, test, early_stopping=False)
    middle = time.process_time()
    yield Result(name, ratio(fit, test), at_most=min(1, 1.05 * paper))
    share = (time.process_time() - middle) / (middle - start)
    yield Result("  the paper's training", paper)
    yield Result("  time over that of the paper's training", share, 1)


def synthetic(rows: int, classes: int) -> Sample:
    rng = np.random.default_rng(0)
    logits = log_softmax(3 * rng.normal(size=(rows, classes)), 1)
    return Sample(logits, (logits + rng.gumbel(size=logits.shape)).argmax(1))


def out_of_fold(data: Any) -> tuple[Sample, Sample]:
    base = tk.base_scores(data.x_train, data.y_train, data.x_test, progress=False)
    return Sample(base.out_of_fold, data.y_train), Sample(base.test, data.y_test)


def run() -> Iterator[Result]:
    true = synthetic(20_000, 20)
    yield from few_rows("synthetic scores", true)
    # No one temperature mends these: sure rows are made less sure, and the others surer.
    scale = np.where(true.logits.max(1, keepdims=True) > np.log(0.6), 0.25, 4)
    distorted = Sample(scale * true.logits, true.labels)
    yield from where_the_rule_is_poor("badly calibrated, 5,000 rows", *distorted.split(5000, 0))

    letter = tk.load_dataset("letter")
    fit, test = out_of_fold(letter)
    yield from few_rows("Letter's scores", fit)
    fit, test = fit._replace(features=letter.x_train), test._replace(features=letter.x_test)
    yield from where_the_rule_is_poor("Letter with features", fit, test)

    if "TOPKLIB_DATA" not in os.environ:
        print("  skipped the CIFAR data: TOPKLIB_DATA is not set")
        return
    folder = Path(os.environ["TOPKLIB_DATA"])
    given = np.load(folder / "cifar10-probabilities.npz")
    logits = np.log(given["scores"].astype(float).clip(min=1e-80))
    yield from few_rows("cifar10-probabilities", Sample(logits, given["labels"]))

    fit, test = out_of_fold(tk.load_dataset(folder / "cifar100-dinov2.npz"))
    model = tk.CardinalitySelector(lam=0.005, size_cost="linear", progress=False).fit(*fit)
    result = tk.evaluate_sets(model.predict_set(test.logits), test.labels)
    fixed = tk.sets.fixed_k_size(test.logits, test.labels, result.coverage)
    name = f"cifar100-dinov2, λ k = .005 k: size over fixed top-k's at {result.coverage:.1%}"
    yield Result(name, result.mean_size / fixed, 0.55)
