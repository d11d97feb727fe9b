"""Compare losses and reductions by the linear models that they train on real data."""

from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.feature_extraction.text import TfidfTransformer
from tqdm.auto import tqdm

from topklib import _checks as check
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


def compare_losses(
    data: Dataset,
    losses: Sequence[AnyLoss],
    ks: Sequence[int] | None = None,
    *,
    epochs: int | None = None,
    lr: float = 1e-3,
    device: str = "auto",
    seed: int = 0,
    progress: bool = True,
) -> pd.DataFrame:
    """The top-k test accuracy of a linear model for each loss, with 95% intervals.

    `ks` is by default those of 1, 2, 3, 5 and 8 that are below the number of classes. A loss that
    takes k, and was given none, is trained anew for each. One whose α or ρ is not the default has
    a label of its own, such as "gce(alpha=0.5)".
    """
    n, rows = len(data.classes), len(data.y_test)
    ks = [k for k in (1, 2, 3, 5, 8) if k < n] if ks is None else check.many_k(ks, n)
    options: dict[str, Any] = {"classes": range(n), "lr": lr, "progress": progress}

    @lru_cache(1)
    def scores(loss: Loss) -> Array:
        model = train(data.x_train, data.y_train, loss, None, epochs, device, seed, **options)
        return predict_scores(model, data.x_test)

    tables, labels = [], dict[Loss, str]()
    for loss in dict.fromkeys(map(get_loss, losses)):
        accuracy = np.array([topk_accuracy(scores(loss.at(k)), data.y_test, k) for k in ks])
        low, high = share_interval((accuracy * rows).round(), rows)
        columns = {"k": ks, "accuracy": accuracy, "low": low, "high": high}
        tables.append(pd.DataFrame({"loss": label(loss, labels), **columns}))
    return pd.concat(tables, ignore_index=True)


def _metrics(scores: Array, relevant: Array, ks: Sequence[int]) -> dict[tuple, np.ndarray]:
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
    lr, penalties = 0.01, [1e-3, 1e-2, 0.1, 1]
    if scipy.sparse.issparse(x) and x.min() >= 0:
        weighting = TfidfTransformer().fit(x)
        x, x_test = weighting.transform(x), weighting.transform(x_test)
        lr, penalties = 0.1, [3e-6, 1e-5, 3e-5, 1e-4, 3e-4]
    order = np.random.default_rng(seed).permutation(x.shape[0])
    held, rest = np.split(order, [max(1, len(order) // 5)])

    def scores(method: str, penalty: float, rows: np.ndarray, new: Array) -> Array:
        epochs = max(3, _loop.epochs_for(steps, len(rows)))
        adam: dict[str, Any] = {"lr": lr, "weight_decay": penalty, "progress": False}
        model = train_multilabel(x[rows], y[rows], method, None, epochs, device, seed, **adam)
        return predict_scores(model, new)

    def merit(method: str, penalty: float) -> float:
        values = _metrics(scores(method, penalty, rest, x[held]), y[held], ks).values()
        return float(np.mean([each.mean() for each in values if len(each)]))

    chosen, results, lines = {}, {}, []
    for method in tqdm(REDUCTIONS, leave=False, delay=1, disable=not progress):
        chosen[method] = max(penalties, key=partial(merit, method))
        results[method] = _metrics(scores(method, chosen[method], order, x_test), data.y_test, ks)
    for (metric, k), method in product(results["pal"], REDUCTIONS):
        rows = results[method][metric, k]
        gaps = max((result[metric, k] for result in results.values()), key=np.mean) - rows
        value, error = rows.mean(), half_width(rows)
        line = {"data": data.name, "method": method, "penalty": chosen[method], "metric": metric}
        line |= {"k": k, "value": value, "low": value - error, "high": value + error}
        lines.append(line | {"within_noise": gaps.mean() <= half_width(gaps)})
    return pd.DataFrame(lines)
