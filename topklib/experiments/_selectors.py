"""Train the selectors of each recipe on one base, and remember the sizes that they choose."""

from collections.abc import Callable, Sequence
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

    def __init__(
        self, data: Dataset, kept: _bases.Kept, checkpoints: PathLike | None, **options: Any
    ) -> None:
        self.data, self.kept, self.checkpoints, self.options = data, kept, checkpoints, options
        self._sizes: dict[tuple, np.ndarray] = {}

    @cached_property
    def baselines(self) -> Baselines:
        return Baselines(self.kept.test, self.data.y_test)

    @cached_property
    def _test(self) -> np.ndarray:
        return _bases.leading(self.kept.test, self.data.y_test, self.kept.out_of_fold.shape[1])[0]

    @cached_property
    def _checksum(self) -> str:
        return _trials.checksum(*self.kept, self.data.x_train, self.data.x_test)

    def _training(self, setup: Setup, rows: Any = slice(None)) -> tuple[Any, Any, Any]:
        """Scores, labels and features."""
        scores, labels = self.kept[:2] if setup.own_rows else self.kept[2:4]
        return scores[rows], labels[rows], self.data.x_train[rows] if setup.features else None

    def _settings(self, setup: Setup) -> dict[str, Any]:
        own = {"size_cost": setup.size_cost, "early_stopping": setup.early_stopping}
        return self.options | own | {"progress": False}

    def _remembered(self, loss: Loss, key: tuple, compute: Callable[[], np.ndarray]) -> np.ndarray:
        """A user's loss has no name that another process could trust, so it is not stored."""
        if (loss, key) not in self._sizes:
            folder = self.checkpoints if loss.source else None
            name = folder and [self._checksum, self.options, loss.name, loss.params, loss.k, key]
            found = _checkpoints.remembered(folder, name, lambda: {"sizes": compute()})
            self._sizes[loss, key] = found["sizes"]
        return self._sizes[loss, key]

    def fit(self, setup: Setup, rows: Any = slice(None), **settings: Any) -> CardinalitySelector:
        """A selector that is trained on some of the training rows."""
        selector = CardinalitySelector(**settings, **self._settings(setup))
        return selector.fit(*self._training(setup, rows))

    def alone(
        self, setup: Setup, loss: Loss, lam: float, ks: list[int], shift: bool = False
    ) -> np.ndarray:
        """The k of each test row."""

        def compute() -> np.ndarray:
            selector = self.fit(setup, ks=ks, lam=lam, loss=loss, shift=shift)
            return selector.predict_k(self._test, self.data.x_test)

        return self._remembered(loss, (setup, float(lam), tuple(ks), bool(shift)), compute)

    def together(
        self, setup: Setup, loss: Loss, lams: Sequence[float], ks: list[int]
    ) -> np.ndarray:
        """The k of each test row for each prefix of `ks` and each λ, from one network."""

        def compute() -> np.ndarray:
            scores, labels, features = self._training(setup)
            new = None if features is None else self.data.x_test
            more = {"features": features, "test_features": new, "loss": loss}
            sizes = selector_grid(
                scores, labels, self._test, lams, ks, **more, **self._settings(setup)
            )
            return sizes.astype(np.min_scalar_type(ks[-1]))

        return self._remembered(loss, (setup, tuple(lams), tuple(ks)), compute)
