"""The experiment of section 6: selectors against fixed top-k, on a linear base."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from topklib import _checks as check
from topklib.data import Dataset
from topklib.experiments._labels import label
from topklib.losses import AnyLoss, Loss, get_loss
from topklib.metrics import label_ranks
from topklib.sets import CardinalitySelector, cardinality_costs, fixed_k_size
from topklib.sets._nested import Rows
from topklib.sets.costs import _choices
from topklib.training import BaseScores, base_scores

__all__ = ["RECIPES", "Experiment", "against_the_paper"]

RECIPES = {
    "literal": "features, costs on the base's own rows",
    "features": "features, costs out of fold",
    "scores": "sorted scores, costs out of fold",
}
"""What a selector reads, and where its costs come from."""

_CLAIMED = {
    "cifar10": (0.98, 1 / 2),
    "cifar100": (0.98, 1 / 2),
    "svhn": (0.98, 1 / 2),
    "imagenet": (0.95, 2 / 3),
}


class Experiment:
    """Trains selectors on one data set, and remembers each base model and each result.

    `ks` is the largest K, and `lam` and `loss` are the settings that `run` uses unless it is told
    to vary them. `epochs` is that of the selectors.
    """

    def __init__(
        self,
        data: Dataset,
        seeds: Sequence[int] = (0,),
        *,
        ks: Sequence[int] | None = None,
        lam: float = 0.05,
        loss: AnyLoss = "logistic",
        epochs: int | None = None,
        device: str = "auto",
        progress: bool = True,
    ) -> None:
        if data.multilabel:
            raise ValueError(f"{data.name} has several labels in a row; this experiment needs one")
        self.data, self.seeds, self.ks = data, list(seeds), _choices(ks, len(data.classes))
        self.lam, self.loss, self.epochs = lam, loss, epochs
        self.device, self.progress = device, progress
        self._bases: dict[int, BaseScores] = {}
        self._thresholds: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        self._trials: dict[tuple, dict[str, Any]] = {}
        self._labels: dict[Loss, str] = {}

    def base(self, seed: int) -> BaseScores:
        """The scores of the linear base that is trained with `seed`."""
        if seed not in self._bases:
            data = self.data
            self._bases[seed] = base_scores(
                data.x_train,
                data.y_train,
                data.x_test,
                classes=range(len(data.classes)),
                device=self.device,
                seed=seed,
                progress=False,
            )
        return self._bases[seed]

    def _threshold_curve(self, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """The test coverage and mean size of the top label plus all above a softmax threshold."""
        if seed not in self._thresholds:
            rows = Rows.checked(self.base(seed).test, False, None, self.data.y_test)
            levels, ranks = -rows.log_probabilities(ordered=True), rows.ranks()
            levels[:, 0] = -np.inf
            cuts = np.unique(np.append(levels[np.arange(len(ranks)), ranks - 1], -np.inf))
            own = np.sort(levels[np.arange(len(ranks)), ranks - 1])
            counts = (np.searchsorted(x, cuts, "right") for x in (own, np.sort(levels, axis=None)))
            self._thresholds[seed] = next(counts) / len(ranks), next(counts) / len(ranks)
        return self._thresholds[seed]

    def baseline_sizes(self, coverage: Any, seed: int) -> dict[str, Any]:
        """The mean sizes at which fixed top-k and the softmax threshold reach a test coverage."""
        return {
            "fixed_size": fixed_k_size(self.base(seed).test, self.data.y_test, coverage),
            "threshold_size": np.interp(coverage, *self._threshold_curve(seed)),
        }

    def baselines(self) -> pd.DataFrame:
        """`baseline_sizes` at many coverages, for each seed."""
        top1 = min(self._threshold_curve(seed)[0][0] for seed in self.seeds)
        coverage = 1 - np.geomspace(max(1 - top1, 0.01), 0.002, 40)
        return pd.concat(
            pd.DataFrame(
                {"data": self.data.name, "seed": seed, "coverage": coverage}
                | self.baseline_sizes(coverage, seed)
            )
            for seed in self.seeds
        )

    def _fit(self, recipe: str, seed: int, rows: Any, **settings: Any) -> CardinalitySelector:
        base = self.base(seed)
        scores = (
            base.in_sample
            if check.choice(recipe, "recipe", RECIPES) == "literal"
            else base.out_of_fold
        )
        features = None if recipe == "scores" else self.data.x_train[rows]
        selector = CardinalitySelector(
            **settings, seed=seed, epochs=self.epochs, device=self.device, progress=False
        )
        return selector.fit(scores[rows], self.data.y_train[rows], features)

    def best_recipe(self) -> str:
        """The out-of-fold recipe with the lower cost on a fifth of the training rows."""
        seed, data = self.seeds[0], self.data
        order = np.random.default_rng(seed).permutation(len(data.y_train))
        held, rest = np.split(order, [max(1, len(order) // 5)])
        scores = self.base(seed).out_of_fold[held]

        def cost(recipe: str) -> float:
            selector = self._fit(recipe, seed, rest, ks=self.ks, lam=self.lam, loss=self.loss)
            sizes = selector.predict_k(scores, data.x_train[held])
            return _mean_cost(scores, data.y_train[held], sizes, self.ks, self.lam)

        return min(("features", "scores"), key=cost)

    def trial(
        self, recipe: str, loss: AnyLoss, lam: float, ks: Sequence[int], shift: bool, seed: int
    ) -> dict[str, Any]:
        """Train one selector, and measure it on the test rows: one line of the table of `run`."""
        data, ks = self.data, _choices(ks, len(self.data.classes))
        key = (recipe, get_loss(loss), lam, tuple(ks), shift, seed)
        if key not in self._trials:
            selector = self._fit(recipe, seed, slice(None), ks=ks, lam=lam, loss=loss, shift=shift)
            scores = self.base(seed).test
            sizes = selector.predict_k(scores, data.x_test)
            coverage = float(np.mean(label_ranks(scores, data.y_test) <= sizes))
            self._trials[key] = {
                "data": data.name,
                "recipe": recipe,
                "loss": label(get_loss(loss), self._labels),
                "lam": float(lam),
                "ks": " ".join(map(str, ks)),
                "shift": bool(shift),
                "seed": int(seed),
                "coverage": coverage,
                "mean_size": float(sizes.mean()),
                **{name: float(x) for name, x in self.baseline_sizes(coverage, seed).items()},
                "cost": _mean_cost(scores, data.y_test, sizes, ks, lam),
                "counts": " ".join(str(np.sum(sizes == k)) for k in ks),
            }
        return dict(self._trials[key])

    def run(
        self,
        recipes: Sequence[str] = tuple(RECIPES),
        *,
        losses: Sequence[AnyLoss] | None = None,
        lams: Sequence[float] | None = None,
        grow: bool = False,
        shifts: Sequence[bool] = (False,),
    ) -> pd.DataFrame:
        """A tidy table of all combinations, for each seed. `grow` takes every prefix of K.

        `fixed_size` and `threshold_size` are the baselines' sizes at the selector's `coverage`.
        `cost` is the normalised test cost, and `counts` says how many test rows got each k. A
        loss whose α or ρ is not the default has a label of its own, such as "gce(alpha=0.5)".
        """
        choices = [self.ks[: i + 1] for i in range(len(self.ks))] if grow else [self.ks]
        losses, lams = (
            [self.loss] if losses is None else losses,
            [self.lam] if lams is None else lams,
        )
        settings = list(product(recipes, losses, lams, choices, shifts, self.seeds))
        bar = tqdm(settings, self.data.name, leave=False, delay=1, disable=not self.progress)
        return pd.DataFrame([self.trial(*each) for each in bar])


def _mean_cost(scores: Any, labels: Any, sizes: np.ndarray, ks: list[int], lam: float) -> float:
    costs = cardinality_costs(scores, labels, ks, lam)
    return float(costs[np.arange(len(sizes)), np.searchsorted(ks, sizes)].mean(dtype=float))


def against_the_paper(experiments: Sequence[Experiment], by_lambda: pd.DataFrame) -> pd.DataFrame:
    """The paper's claimed size, as a share of fixed top-k's, beside that of a sweep of λ.

    Measured sizes are interpolated between the values of λ, and missing outside their range. A
    data set that the paper did not use is compared at 95%. Each recipe has a column, and so has
    each loss, K and kind of weights if the sweep holds several.
    """
    lines: dict[str, dict[str, Any]] = {
        name: {"coverage": coverage, "claimed": share, "run": False}
        for name, (coverage, share) in _CLAIMED.items()
    }
    for experiment in experiments:
        name = experiment.data.name
        line = lines.setdefault(name, {"coverage": 0.95, "claimed": np.nan})
        sizes = pd.DataFrame(
            experiment.baseline_sizes(line["coverage"], s) for s in experiment.seeds
        )
        fixed, threshold = sizes.mean()
        line |= {"run": True, "fixed_size": fixed, "threshold": threshold / fixed}
        own = by_lambda[by_lambda.data == name]
        varied = [c for c in ("loss", "ks", "shift") if c in own and own[c].nunique() > 1]
        for (recipe, *values), runs in own.groupby(["recipe", *varied]):
            means = runs.groupby("lam")[["coverage", "mean_size"]].mean().sort_values("coverage")
            size = np.interp(line["coverage"], means.coverage, means.mean_size, np.nan, np.nan)
            settings = (f"{column} {value}" for column, value in zip(varied, values))
            line[", ".join([recipe, *settings])] = size / fixed
    return pd.DataFrame.from_dict(lines, orient="index").rename_axis("data")
