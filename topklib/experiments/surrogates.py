"""Compare losses and reductions by the linear models that they train on real data."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.feature_extraction.text import TfidfTransformer
from tqdm.auto import tqdm

from topklib import _loop
from topklib._checks import Array
from topklib.data import Dataset
from topklib.experiments._labels import label
from topklib.losses import AnyLoss, Loss, get_loss
from topklib.metrics import topk_accuracy
from topklib.multilabel import REDUCTIONS, train_multilabel
from topklib.multilabel.metrics import row_metrics
from topklib.sets.evaluation import half_width, share_interval
from topklib.training import predict_scores, train

__all__ = ["compare_losses", "compare_reductions"]


def compare_losses(
    data: Dataset,
    losses: Sequence[AnyLoss],
    ks: Sequence[int] = (1, 2, 3, 5, 8),
    *,
    epochs: int | None = None,
    lr: float = 1e-3,
    device: str = "auto",
    seed: int = 0,
    progress: bool = True,
) -> pd.DataFrame:
    """The top-k test accuracy of a linear model for each loss, with 95% intervals.

    A loss whose α or ρ is not the default has a label of its own, such as "gce(alpha=0.5)".
    """
    tables, rows, labels = [], len(data.y_test), dict[Loss, str]()
    options: dict[str, Any] = {"classes": range(len(data.classes)), "lr": lr, "progress": progress}
    for loss in dict.fromkeys(map(get_loss, losses)):
        model = train(data.x_train, data.y_train, loss, None, epochs, device, seed, **options)
        accuracy = np.asarray(topk_accuracy(predict_scores(model, data.x_test), data.y_test, ks))
        low, high = share_interval((accuracy * rows).round(), rows)
        columns = {"k": ks, "accuracy": accuracy, "low": low, "high": high}
        tables.append(pd.DataFrame({"loss": label(loss, labels), **columns}))
    return pd.concat(tables, ignore_index=True)


def _metrics(
    scores: Array, relevant: Array, ks: Sequence[int]
) -> dict[tuple[str, int], np.ndarray]:
    """Each row's value by (metric, k). Rows with no label have no recall."""
    precision, recall = (values.numpy() for values in row_metrics(scores, relevant, ks))
    both = {"precision": precision, "recall": recall[~np.isnan(recall[:, 0])]}
    return {(name, k): both[name][:, j] for name in both for j, k in enumerate(ks)}


def compare_reductions(
    data: Dataset,
    ks: Sequence[int] = (1, 3, 5),
    *,
    steps: int = 1000,
    device: str = "auto",
    seed: int = 0,
    progress: bool = True,
) -> pd.DataFrame:
    """Test precision and recall of a linear model for each reduction, with 95% intervals.

    Sparse counts are weighted by tf-idf. Each reduction's L2 penalty is the one with the best mean
    of all these metrics on a fifth of the training rows; then it is trained on all of them.
    `within_noise` says that the paired difference from the best reduction is not significant.
    """
    if not data.multilabel:
        raise ValueError(f"{data.name} has one label in a row; the reductions need a label matrix")
    x, x_test, y = data.x_train, data.x_test, data.y_train
    counts = scipy.sparse.issparse(x) and x.min() >= 0
    if counts:
        weighting = TfidfTransformer().fit(x)
        x, x_test = weighting.transform(x), weighting.transform(x_test)
    lr, penalties = (
        (0.1, (3e-6, 1e-5, 3e-5, 1e-4, 3e-4)) if counts else (0.01, (1e-3, 1e-2, 0.1, 1))
    )
    order = np.random.default_rng(seed).permutation(x.shape[0])
    held, rest = np.split(order, [max(1, len(order) // 5)])

    def scores(method: str, penalty: float, rows: np.ndarray, new: Array) -> Array:
        epochs = max(3, _loop.epochs_for(steps, len(rows)))
        model = train_multilabel(
            x[rows],
            y[rows],
            method,
            None,
            epochs,
            device,
            seed,
            lr=lr,
            weight_decay=penalty,
            progress=False,
        )
        return predict_scores(model, new)

    merit = {}
    for tried in tqdm(
        list(product(REDUCTIONS, penalties)), leave=False, delay=1, disable=not progress
    ):
        values = _metrics(scores(tried[0], tried[1], rest, x[held]), y[held], ks).values()
        merit[tried] = np.mean([each.mean() for each in values if len(each)])
    chosen = {m: penalties[np.argmax([merit[m, p] for p in penalties])] for m in REDUCTIONS}
    results = {
        m: _metrics(scores(m, chosen[m], order, x_test), data.y_test, ks) for m in REDUCTIONS
    }
    lines = []
    for (metric, k), method in product(results["pal"], REDUCTIONS):
        rows = results[method][metric, k]
        gaps = max((result[metric, k] for result in results.values()), key=np.mean) - rows
        lines.append(
            {
                "data": data.name,
                "method": method,
                "penalty": chosen[method],
                "metric": metric,
                "k": k,
            }
            | {"value": rows.mean(), "low": rows.mean() - half_width(rows)}
            | {
                "high": rows.mean() + half_width(rows),
                "within_noise": gaps.mean() <= half_width(gaps),
            }
        )
    return pd.DataFrame(lines)
