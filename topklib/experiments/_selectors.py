"""Train the selectors of each recipe on one base, and remember the sizes that they choose."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from topklib._files import PathLike
from topklib.data import Dataset
from topklib.experiments import _bases, _checkpoints, _literal, _trials
from topklib.experiments._baselines import Baselines, fixed_size
from topklib.losses import Loss
from topklib.metrics import label_ranks
from topklib.sets import CardinalitySelector, selector_grid


class Setup(NamedTuple):
    """How a recipe trains its selector. A `plain` one has none of our additions to Adam."""

    plain: bool = False
    features: bool = False
    own_rows: bool = False
    size_cost: str = "log"
    early_stopping: bool = True


SETUPS = {
    "literal": Setup(plain=True, features=True, own_rows=True),
    "features": Setup(features=True),
    "scores": Setup(),
    "linear": Setup(size_cost="linear"),
}


class Selectors:
    """`options` are the seed, the epochs, the width and the device of every selector."""

    def __init__(
        self, data: Dataset, kept: dict, folder: PathLike | None, options: dict, standardise: bool
    ) -> None:
        self.data, self.kept, self.folder, self.options = data, _bases.Kept(**kept), folder, options
        self.standardise = standardise
        self._test = _bases.leading(kept["test"], data.y_test, kept["out_of_fold"].shape[1])[0]
        self._sizes: dict[tuple, np.ndarray] = {}

    @cached_property
    def baselines(self) -> Baselines:
        return Baselines(self.kept.test, self.data.y_test)

    @cached_property
    def _checksum(self) -> str:
        return _trials.checksum(*self.kept, self.data.x_train, self.data.x_test)

    def _training(self, setup: Setup) -> tuple[np.ndarray, np.ndarray]:
        if setup.own_rows:
            return self.kept.in_sample, self.kept.in_sample_labels
        return self.kept.out_of_fold, self.kept.out_of_fold_labels

    def _settings(self, setup: Setup, loss: Loss) -> dict[str, Any]:
        own = {"loss": loss, "size_cost": setup.size_cost, "early_stopping": setup.early_stopping}
        return self.options | own | {"probabilities": False, "progress": False}

    def _remembered(self, loss: Loss, key: tuple, compute: Callable[[], np.ndarray]) -> np.ndarray:
        """A user's loss has no name that another process could trust, so it is not stored."""
        if (loss, key) not in self._sizes:
            folder = self.folder if loss.source else None
            rows = self._checksum if folder else None
            name = [rows, self.options, self.standardise, loss.name, loss.params, loss.k, key]
            found = _checkpoints.remembered(folder, name, lambda: {"sizes": compute()})
            self._sizes[loss, key] = found["sizes"]
        return self._sizes[loss, key]

    def _plain(
        self, setup: Setup, loss: Loss, lam: float, choices: list[list[int]], shift: bool = False
    ) -> np.ndarray:
        """The k of each test row for each K. Held-out rows judge by their ranks out of fold."""
        data, options, count = self.data, self.options, len(self.data.y_train)
        held = _literal.held_out(count, options["seed"]) & setup.early_stopping
        plain = _literal.Plain(data, held, self.standardise, options["device"], options["seed"])
        epochs = _literal.lengths(options["epochs"], len(plain.trained))
        ranks = label_ranks(*self._training(setup))
        sizes = plain.sizes(ranks, choices, lam, loss, options["hidden"], epochs, shift)
        if not setup.early_stopping:
            return sizes[-1, :, count:]
        ranks = label_ranks(self.kept.out_of_fold, self.kept.out_of_fold_labels)[held]
        judged = sizes[..., np.flatnonzero(held)]
        ratios = np.apply_along_axis(lambda k: k.mean() / fixed_size(ranks, k), 2, judged)
        return sizes[ratios.argmin(0), np.arange(len(choices)), count:]

    def alone(self, setup: Setup, loss: Loss, lam: float, ks: list[int], shift: bool) -> np.ndarray:
        """The k of each test row."""

        def compute() -> np.ndarray:
            if setup.plain:
                return self._plain(setup, loss, lam, [ks], shift)[0].astype(int)
            selector = CardinalitySelector(ks, lam, shift=shift, **self._settings(setup, loss))
            selector.fit(*self._training(setup), self.data.x_train if setup.features else None)
            return selector.predict_k(self._test, self.data.x_test)

        return self._remembered(loss, (setup, float(lam), tuple(ks), bool(shift)), compute)

    def together(self, setup: Setup, loss: Loss, lams: list[float], ks: list[int]) -> np.ndarray:
        """The k of each test row for each prefix of `ks` and each λ, from one network."""

        def compute() -> np.ndarray:
            if setup.plain:
                choices = [ks[: i + 1] for i in range(len(ks))]
                return np.stack([self._plain(setup, loss, lam, choices) for lam in lams], 1)
            settings = self._settings(setup, loss)
            if setup.features:
                settings |= {"features": self.data.x_train, "test_features": self.data.x_test}
            sizes = selector_grid(*self._training(setup), self._test, lams, ks, **settings)
            return sizes.astype(np.min_scalar_type(ks[-1]))

        return self._remembered(loss, (setup, tuple(lams), tuple(ks)), compute)
