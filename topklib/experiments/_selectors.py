"""Train the selectors of each recipe on one base, and remember the sizes that they choose."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from topklib._files import PathLike
from topklib.data import Dataset
from topklib.experiments import _bases, _checkpoints, _trials
from topklib.experiments._baselines import Baselines
from topklib.losses import Loss
from topklib.sets import CardinalitySelector, selector_grid


class Setup(NamedTuple):
    """How a recipe trains its selector."""

    features: bool = False
    own_rows: bool = False
    size_cost: str = "log"
    early_stopping: bool = True


SETUPS = {
    "literal": Setup(features=True, own_rows=True, early_stopping=False),
    "features": Setup(features=True),
    "scores": Setup(),
    "linear": Setup(size_cost="linear"),
}


class Selectors:
    """`options` are the seed, the epochs and the device of every selector."""

    def __init__(self, data: Dataset, kept: dict, folder: PathLike | None, options: dict) -> None:
        self.data, self.kept, self.folder, self.options = data, _bases.Kept(**kept), folder, options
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
            name = [rows, self.options, loss.name, loss.params, loss.k, key]
            found = _checkpoints.remembered(folder, name, lambda: {"sizes": compute()})
            self._sizes[loss, key] = found["sizes"]
        return self._sizes[loss, key]

    def alone(self, setup: Setup, loss: Loss, lam: float, ks: list[int], shift: bool) -> np.ndarray:
        """The k of each test row."""

        def compute() -> np.ndarray:
            selector = CardinalitySelector(ks, lam, shift=shift, **self._settings(setup, loss))
            selector.fit(*self._training(setup), self.data.x_train if setup.features else None)
            return selector.predict_k(self._test, self.data.x_test)

        return self._remembered(loss, (setup, float(lam), tuple(ks), bool(shift)), compute)

    def together(self, setup: Setup, loss: Loss, lams: list[float], ks: list[int]) -> np.ndarray:
        """The k of each test row for each prefix of `ks` and each λ, from one network."""

        def compute() -> np.ndarray:
            settings = self._settings(setup, loss)
            if setup.features:
                settings |= {"features": self.data.x_train, "test_features": self.data.x_test}
            sizes = selector_grid(*self._training(setup), self._test, lams, ks, **settings)
            return sizes.astype(np.min_scalar_type(ks[-1]))

        return self._remembered(loss, (setup, tuple(lams), tuple(ks)), compute)
