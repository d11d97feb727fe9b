"""The experiment of section 6: selectors against fixed top-k, on any data and base model."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from torch import nn
from tqdm.auto import tqdm

from topklib import _checks as check
from topklib import _files
from topklib._files import PathLike
from topklib.costs import cardinality_costs, sorted_ks
from topklib.data import Dataset, load_scores
from topklib.data.splits import split_rows
from topklib.experiments import _bases, _checkpoints, _targets, _trials
from topklib.experiments._labels import label
from topklib.experiments._selectors import SETUPS, Selectors
from topklib.losses import AnyLoss, Loss, get_loss
from topklib.metrics import topk_accuracy
from topklib.sets.nested import Rows
from topklib.training import BaseScores

RECIPES = {
    "literal": "features, costs on the base's own rows",
    "features": "features, costs out of fold",
    "scores": "sorted scores, costs out of fold",
    "linear": "sorted scores, costs out of fold, a linear price on size",
}
"""What a selector reads, and where its costs come from. The first three pay λ log k."""

_PAPER_LAM = 0.05
_LAMS = (0.002, 0.01, 0.02, 0.1, 0.2, 0.5)
_LINEAR_FACTORS = (1 / 4, 1 / 2, 1, 2, 4, 16)


class Experiment:
    """Trains selectors on one data set, and remembers each base model and each result.

    `ks` is the largest K, and `lam` and `loss` are the settings that `run` uses unless it is told
    to vary them.

    The paper leaves four settings open. `epochs` is the most that a selector trains for, and
    `hidden` is its width. `base_epochs` is the training length of a base in torch. Without
    `standardise`, a named base and the literal selector read the features as they are.

    `base` is "linear", "mlp", a scikit-learn classifier, an untrained torch module, or `BaseScores`
    of your own, whose kind `probabilities` may state. `coverage` is what the linear price aims at;
    by default one that suits the data. With `checkpoints`, a folder, a stopped run can go on.
    """

    def __init__(
        self,
        data: Dataset,
        seeds: Sequence[int] = (0,),
        *,
        ks: Sequence[int] | None = None,
        lam: float = _PAPER_LAM,
        loss: AnyLoss = "logistic",
        epochs: int | None = None,
        device: str = "auto",
        progress: bool = True,
        base: Any = "linear",
        coverage: float | None = None,
        checkpoints: PathLike | None = None,
        probabilities: bool | None = None,
        hidden: int = 128,
        base_epochs: int | None = None,
        standardise: bool = True,
    ) -> None:
        if data.multilabel:
            raise ValueError(f"{data.name} has several labels in a row; this experiment needs one")
        self.data, self.seeds, self.ks = data, list(seeds), sorted_ks(ks, len(data.classes))
        self.lam, self.loss, self.hidden = lam, loss, check.whole(hidden, "hidden", 1)
        self.epochs = None if epochs is None else check.whole(epochs, "epochs", 1)
        self.base_epochs, self.standardise = base_epochs, standardise
        self.device, self.progress = device, progress
        self.recipes = list(RECIPES) if data.x_train.shape[1] else ["scores", "linear"]
        """The recipes that the data allows."""
        self._model, self._checkpoints = _bases.checked(base, data, probabilities), checkpoints
        if base_epochs is not None:
            check.whole(base_epochs, "base_epochs", 1)
            if not isinstance(base, str | nn.Module):
                raise ValueError("base_epochs needs a base in torch: 'linear', 'mlp' or a module")
        if coverage is not None:
            self.coverage = check.number(coverage, "coverage", 0, 1, strict=True)
        self._bases: dict[int, BaseScores] = {}
        self._selectors: dict[tuple[int, int], Selectors] = {}
        self._labels: dict[Loss, str] = {}

    @classmethod
    def from_scores(cls, path: PathLike, seeds: Sequence[int] = (0,), **settings: Any) -> Self:
        """The experiment on a file of a model's logits or probabilities for rows new to it.

        `probabilities`, `label_column`, `score_columns` and `encoding` go to `load_scores`.
        A fixed random 30% are the test rows. The recipes that need features are left out.
        """
        reading = ("probabilities", "label_column", "score_columns", "encoding")
        file = load_scores(path, **{name: settings.pop(name, None) for name in reading})
        with _files.naming(path):
            if file.groups is not None:
                raise ValueError("the experiment needs independent rows: keep one of each group")
            train, test = split_rows(len(file.labels))
        x, y = np.empty((len(file.labels), 0), np.float32), file.labels
        data = Dataset(Path(path).stem, x[train], y[train], x[test], y[test], file.classes)
        base = BaseScores(file.scores[train], file.scores[train], file.scores[test])
        return cls(data, seeds, base=base, probabilities=file.probabilities, **settings)

    def _training(self, seed: int) -> _bases.Training:
        return _bases.Training(seed, self.device, self.base_epochs, self.standardise)

    def base(self, seed: int) -> BaseScores:
        """All scores of the base that is trained with `seed`. The experiment itself keeps fewer."""
        if seed not in self._bases:
            blocks = _bases.blocks(self._model, self.data, self._training(seed))
            whole = _bases.keep(blocks, self.data, len(self.data.classes))
            self._bases[seed] = BaseScores(*(whole[part] for part in BaseScores._fields))
        return self._bases[seed]

    def _on(self, seed: int, largest: int = 0) -> Selectors:
        """The selectors on one base, of which enough is kept for sets of the `largest` size."""
        data, model = self.data, self._bases.get(seed, self._model)
        width = min(len(data.classes), max(_bases.LEADING, self.ks[-1] + 1, largest + 1))
        if (seed, width) not in self._selectors:
            folder = self._checkpoints if isinstance(model, str) else None
            how = self._training(seed)
            key = [model, _trials.rows_checksum(data) if folder else None, width, how]
            blocks = _bases.blocks(model, data, how)
            kept = _checkpoints.remembered(folder, key, lambda: _bases.keep(blocks, data, width))
            options = {name: getattr(self, name) for name in ("epochs", "hidden", "device")}
            self._selectors[seed, width] = Selectors(
                data, kept, self._checkpoints, options | {"seed": seed}, self.standardise
            )
        return self._selectors[seed, width]

    def _out_of_fold(self) -> Rows:
        kept = self._on(self.seeds[0]).kept
        return Rows.checked(kept.out_of_fold, False, None, kept.out_of_fold_labels)

    @cached_property
    def coverage(self) -> float:
        """The coverage that the linear price aims at. No test row is looked at."""
        return _targets.suitable_coverage(self._out_of_fold().ranks(), self.ks)

    @cached_property
    def linear_lam(self) -> float:
        """The linear price's λ, at which the plug-in rule has that coverage on training rows."""
        return _targets.linear_price(self._out_of_fold(), self.ks, self.coverage)

    def _lam(self, recipe: str) -> float:
        """Another λ than the paper's moves both prices in proportion."""
        return self.linear_lam * (self.lam / _PAPER_LAM) if recipe == "linear" else self.lam

    def base_accuracy(self) -> pd.Series:
        """The first base's top-1 accuracy on its own rows, out of fold and on the test rows."""
        kept = self._on(self.seeds[0]).kept
        parts = {"own rows": (kept.in_sample, kept.in_sample_labels)}
        parts["out of fold"] = kept.out_of_fold, kept.out_of_fold_labels
        parts["test"] = kept.test, self.data.y_test
        if "literal" not in self.recipes:
            del parts["own rows"]
        accuracy = {name: topk_accuracy(s, y, 1) for name, (s, y) in parts.items()}
        return pd.Series(accuracy, name=self.data.name)

    def baseline_sizes(self, coverage: Any, seed: int) -> dict[str, Any]:
        """The mean sizes at which fixed top-k and the softmax threshold reach a test coverage."""
        return self._on(seed).baselines.sizes(coverage)

    def baselines(self) -> pd.DataFrame:
        """`baseline_sizes` at many coverages, for each seed."""
        misses = max(1 - self._on(seed).baselines.coverage[0] for seed in self.seeds)
        misses = max(misses, 1 / len(self.data.y_test))
        coverage = 1 - np.geomspace(misses, min(0.002, misses / 10), 40)
        tables = []
        for seed in self.seeds:
            about = {"data": self.data.name, "seed": seed, "coverage": coverage}
            tables.append(pd.DataFrame(about | self.baseline_sizes(coverage, seed)))
        return pd.concat(tables)

    def _line(
        self, sizes: np.ndarray, recipe: str, loss: Loss, lam: float, ks: list[int], seed: int
    ) -> dict[str, Any]:
        on, y = self._on(seed), self.data.y_test
        costs = cardinality_costs(on.kept.test, y, ks, lam, SETUPS[recipe].size_cost)
        return {
            "data": self.data.name,
            "recipe": recipe,
            "loss": label(loss, self._labels),
            "lam": float(lam),
            "ks": " ".join(map(str, ks)),
            "shift": False,
            "seed": int(seed),
            **on.baselines.beside(sizes),
            "cost": float(costs[np.arange(len(y)), np.searchsorted(ks, sizes)].mean(dtype=float)),
            "counts": " ".join(str(np.sum(sizes == k)) for k in ks),
        }

    def trial(
        self,
        recipe: str,
        loss: AnyLoss,
        lam: float,
        ks: Sequence[int],
        shift: bool,
        seed: int,
        *,
        early_stopping: bool = True,
    ) -> dict[str, Any]:
        """Train one selector, and measure it on the test rows: one line of the table of `run`."""
        if check.choice(recipe, "recipe", RECIPES) not in self.recipes:
            raise ValueError(f"the recipe {recipe!r} needs features, and {self.data.name} has none")
        ks, loss = sorted_ks(ks, len(self.data.classes)), get_loss(loss)
        setup = SETUPS[recipe] if early_stopping else SETUPS[recipe]._replace(early_stopping=False)
        sizes = self._on(seed, ks[-1]).alone(setup, loss, lam, ks, shift)
        return self._line(sizes, recipe, loss, lam, ks, seed) | {"shift": bool(shift)}

    def _bar(self, settings: Iterable) -> Iterable:
        return tqdm(list(settings), self.data.name, leave=False, delay=1, disable=not self.progress)

    def run(
        self,
        recipes: Sequence[str] | None = None,
        *,
        losses: Sequence[AnyLoss] | None = None,
        lams: Sequence[float] | None = None,
        grow: bool = False,
        shifts: Sequence[bool] = (False,),
        early_stopping: bool = True,
    ) -> pd.DataFrame:
        """A tidy table of all combinations, for each seed. `grow` takes every prefix of K.

        The default recipes are those with the paper's log price. With `early_stopping=False` no
        row is held out, and each network trains alone to its last epoch.
        `fixed_size` and `threshold_size` are the baselines' sizes at the selector's `coverage`.
        `cost` is the normalised test cost, and `counts` says how many test rows got each k. A
        loss whose α or ρ is not the default has a label of its own, such as "gce(alpha=0.5)".
        """
        choices = [self.ks[: i + 1] for i in range(len(self.ks))] if grow else [self.ks]
        recipes = [r for r in self.recipes if r != "linear"] if recipes is None else recipes
        losses = [self.loss] if losses is None else losses
        trials: list[tuple] = []
        for recipe in recipes:
            prices = [self._lam(recipe)] if lams is None else lams
            trials += product([recipe], losses, prices, choices, shifts, self.seeds)
        lines = [self.trial(*trial, early_stopping=early_stopping) for trial in self._bar(trials)]
        return pd.DataFrame(lines)

    def _shared(self, recipes: Sequence[str]) -> pd.DataFrame:
        """Every prefix of K, from one network for each recipe and seed. On scores, λ varies too."""
        sweeps = {"scores": _LAMS, "linear": [self.linear_lam * x for x in _LINEAR_FACTORS]}
        loss, lines = get_loss(self.loss), []
        for recipe, seed in self._bar(product(recipes, self.seeds)):
            lams = sorted({self._lam(recipe), *sweeps.get(recipe, ())})
            sizes = self._on(seed).together(SETUPS[recipe], loss, lams, self.ks)
            for i, j in np.ndindex(sizes.shape[:2]):
                if i + 1 == len(self.ks) or lams[j] == self._lam(recipe):
                    ks = self.ks[: i + 1]
                    lines.append(self._line(sizes[i, j], recipe, loss, lams[j], ks, seed))
        return pd.DataFrame(lines)

    def figure1(self) -> pd.DataFrame:
        """Every recipe as K grows. To save time, all K but the largest share hidden layers."""
        largest, shared = self.run(self.recipes), self._shared(self.recipes)
        return pd.concat([shared[shared.ks != largest.ks[0]], largest], ignore_index=True)

    def by_lambda(self) -> pd.DataFrame:
        """Both recipes on sorted scores as λ varies, from the shared networks of `figure1`."""
        shared = self._shared(["scores", "linear"])
        return shared[shared.ks == shared.ks.iloc[-1]].reset_index(drop=True)
