"""A multilabel problem whose distribution is known, on which the reductions part ways."""

from functools import partial

import numpy as np
import pandas as pd
import scipy.special
import torch

from topklib import _checks as check
from topklib import _loop
from topklib.multilabel.losses import REDUCTIONS
from topklib.multilabel.theory import LabelSetDistribution
from topklib.multilabel.training import train_multilabel
from topklib.training import predict_scores

__all__ = ["learn_corollary_4"]


@_loop.torch_defaults()
def learn_corollary_4(
    rows: int = 20_000,
    *,
    epochs: int = 15,
    device: str = "auto",
    seed: int = 0,
    progress: bool = False,
) -> pd.DataFrame:
    """Train each reduction on samples of Corollary 4's example, with p as the input.

    The label set is {0, 1} with probability p, and else {2}. For a grid of p, the table has the
    `learned` and the `bayes` score of each label as probabilities, the surrogate `regret`, and the
    `precision_regret` and `recall_regret` at k = 1.
    """

    def known(p: np.ndarray) -> LabelSetDistribution:
        return LabelSetDistribution([[1, 1, 0], [0, 0, 1]], np.stack([p, 1 - p], -1))

    rng = np.random.default_rng(seed)
    p, grid = rng.random(check.whole(rows, "rows", 1)), np.linspace(0.05, 0.95, 91)
    labels, truth, tables = known(p).sample(int(rng.integers(2**31))), known(grid), []
    for name, method in REDUCTIONS.items():
        with _loop.seeded(seed, torch.device("cpu")):
            model = _loop.mlp(1, 32, 3)
        x, x_grid = (4 * each[:, None] - 2 for each in (p, grid))
        train_multilabel(
            x, labels, name, model, epochs, device, seed, batch_size=512, progress=progress
        )
        scores = predict_scores(model, x_grid).astype(float)
        link = scipy.special.expit if method.binary else partial(scipy.special.softmax, axis=1)
        learned, bayes = link(scores), link(truth.bayes_scores(name))
        regrets = {
            "regret": truth.regret(scores, name),
            "precision_regret": truth.precision_regret(scores, 1),
            "recall_regret": truth.recall_regret(scores, 1),
        }
        for label in range(3):
            place = {"method": name, "p": grid, "label": label}
            values = {"learned": learned[:, label], "bayes": bayes[:, label]}
            tables.append(pd.DataFrame(place | values | regrets))
    return pd.concat(tables, ignore_index=True)
