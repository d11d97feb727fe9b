"""Train a base model with any of the losses, and take its scores."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
import torch
from torch import Tensor, nn

from topklib import _checks as check
from topklib import _loop
from topklib._checks import Array
from topklib._labels import label_vector
from topklib._sparse import Matrix, dense_rows, sparse_matrix, standardise_large_columns
from topklib.losses import AnyLoss, get_loss

__all__ = ["BaseScores", "base_scores", "predict_scores", "train"]

Objective = Callable[[Tensor, Tensor], Tensor]
"""The mean loss of a batch, from its scores and the numbers of its rows."""


def _default_epochs(rows: int, width: int, batch_size: int = 128) -> int:
    """Adam moves a weight by about `lr` in a step, and d features need weights of size 1/√d."""
    return _loop.epochs_for(round(48_000 / max(4, width**0.5)), rows, batch_size)


def _count_classes(y: Tensor, classes: Array) -> int:
    n = max(2, int(y.max()) + 1) if classes is None else len(classes)
    if n > max(100_000, len(y)):
        raise ValueError(f"labels must be column numbers, but one is {n - 1}: pass classes=")
    return n


def train(
    features: Array,
    labels: Array,
    loss: AnyLoss = "logistic",
    model: nn.Module | None = None,
    epochs: int | None = None,
    device: str = "auto",
    seed: int = 0,
    *,
    classes: Array = None,
    lr: float = 1e-3,
    batch_size: int = 128,
    weight_decay: float = 1e-5,
    progress: bool = True,
    **params: float,
) -> nn.Module:
    """Train a classifier with Adam and the paper's settings, and return it in eval mode.

    The default is a linear model. It is trained on standardised features, takes raw ones
    afterwards, and is returned on the features' device; in float64 if float32 would blur them.
    Your own `model` is trained in place, on the features as they are, and goes back to the device
    that it was on.
    `epochs=None` makes about 12,000 steps, or 48,000/√d for a linear model on d > 16 features.
    """
    chosen, where = get_loss(loss, **params), _loop.pick_device(device)
    check.same_rows(features, "features", labels, "labels")
    if model is None:
        raw = check.feature_matrix(features, keep_precision=True)
        y = label_vector(labels, None, classes).to(where)
        usual_epochs = _default_epochs(len(raw), raw.shape[1], batch_size)
    else:
        raw, n = inputs_and_width(model, features)
        y = label_vector(labels, n, classes).to(where)
        usual_epochs = _default_epochs(len(raw), 1, batch_size)
    recipe = _loop.Recipe(usual_epochs if epochs is None else epochs, lr, batch_size, weight_decay)

    def objective(scores: Tensor, rows: Tensor) -> Tensor:
        return chosen.per_row(scores, y[rows]).mean()

    with _loop.seeded(seed, where):
        if model is not None:
            return fit_model(model, raw, objective, recipe, where, progress=progress)
        n = _count_classes(y, classes)
        linear = nn.Linear(raw.shape[1], n, device="cpu", dtype=torch.float32)
        return fit_linear(linear, raw, objective, recipe, where, progress=progress)


def fit_model(
    model: nn.Module,
    x: Matrix,
    objective: Objective,
    recipe: _loop.Recipe,
    device: torch.device,
    **options: Any,
) -> nn.Module:
    """Train `model` on `device`, and put it back. Sparse features are made dense batch by batch.

    The `options` are those of `_loop.fit`.
    """
    sparse, (home, dtype) = scipy.sparse.issparse(x), placement_of(model)
    x = x if sparse else x.to(device)

    def batch_loss(rows: Tensor) -> Tensor:
        inputs = dense_rows(x, rows, device, dtype) if sparse else x[rows]
        return objective(check.as_floats(model(inputs), "scores"), rows)

    if sparse:
        options["rows_on_cpu"] = True
    try:
        model.to(device)
        _loop.fit(model, batch_loss, x.shape[0], recipe, **options)
    finally:
        model.to(home)
    return model


def fit_linear(
    linear: nn.Linear,
    raw: Matrix,
    objective: Objective,
    recipe: _loop.Recipe,
    device: torch.device,
    **options: Any,
) -> nn.Linear:
    """Train a float32 layer on standardised features. Afterwards it takes the raw ones."""
    if scipy.sparse.issparse(raw):
        x, mean, scale = standardise_large_columns(raw)
    else:
        x, mean, scale = _loop.standardise(raw)
        x = x.float()
    with _loop.torch_defaults():
        fit_model(linear, x, objective, recipe, device, **options)
    take_raw_features(linear, linear, mean, scale)
    return linear


def take_raw_features(model: nn.Module, first: Any, mean: Tensor, scale: Tensor) -> None:
    """Move the model to where the features are, and their standardisation into its first layer."""
    dtype = torch.promote_types(mean.dtype, torch.get_default_dtype())
    model.to(mean.device, dtype)
    with torch.no_grad():
        first.weight /= scale
        first.bias.sub_(first.weight @ mean.to(dtype))


def inputs_and_width(model: nn.Module, features: Array) -> tuple[Matrix, int]:
    """The features as a user's model is trained on them, and the number of its scores."""
    if not isinstance(model, nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, not {type(model).__name__}")
    if scipy.sparse.issparse(features):
        x = features = sparse_matrix(features, "features")
    else:
        x = model_inputs(model, features)
        check.require_finite(x, "features")
    is_tokens = isinstance(x, Tensor) and not x.is_floating_point()
    if x.ndim == 2 and not is_tokens and placement_of(model)[1] != torch.float64:
        check.require_float32(features)
    return x, check.score_matrix(predict_scores(model, x[:2]), "the model's output").shape[1]


def placement_of(model: nn.Module) -> tuple[torch.device, torch.dtype]:
    """The device and the type of a model's weights."""
    weight = next(model.parameters(), torch.empty(0, device="cpu"))
    return weight.device, weight.dtype


@contextmanager
def _evaluating(model: nn.Module) -> Iterator[None]:
    """Eval mode without gradients. Afterwards each layer has the mode that it had."""
    modes = {layer: layer.training for layer in model.modules()}
    model.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        for layer, mode in modes.items():
            layer.training = mode


def model_inputs(model: nn.Module, features: Array) -> Tensor:
    """The features in the model's type, or as integers if it fails on floats, as embeddings do."""
    x, (device, dtype) = check.as_floats(features, "features").detach(), placement_of(model)
    if x.ndim < 2 or len(x) == 0:
        raise ValueError(f"features must have shape (rows, features), not {tuple(x.shape)}")
    embeds = any(isinstance(layer, nn.Embedding | nn.EmbeddingBag) for layer in model.modules())
    if embeds and bool((x == x.round()).all()):
        try:
            with _evaluating(model):
                model(x[:2].to(dtype).to(device))
        except (RuntimeError, IndexError):
            return x.long()
    return x.to(dtype)


def predict_scores(model: nn.Module, features: Array) -> Array:
    """The model's (N, n) scores in eval mode, for dense or SciPy sparse features."""
    sparse, (device, dtype) = scipy.sparse.issparse(features), placement_of(model)
    x: Array = scipy.sparse.csr_array(features) if sparse else model_inputs(model, features)
    parts = []
    with _evaluating(model):
        for rows in check.row_chunks(x.shape[0], int(np.prod(x.shape[1:])), 2**22):
            part = dense_rows(x, rows, device, dtype) if sparse else x[rows]
            try:
                parts.append(model(part.to(device)))
            except (RuntimeError, IndexError) as error:
                raise ValueError(
                    f"the model failed on features of shape {tuple(x.shape)}: {error}"
                ) from error
            if not isinstance(parts[-1], Tensor):
                raise TypeError(
                    f"the model {type(model).__name__} returned a {type(parts[-1]).__name__}, not "
                    "a tensor of scores: wrap it in a module that returns only the scores"
                )
    if not parts:
        raise ValueError(f"features has no rows: its shape is {x.shape}")
    return check.like(torch.cat(parts), features)


class BaseScores(NamedTuple):
    """A linear base's scores: on the rows it was fitted on, out of fold, and on new rows."""

    in_sample: Array
    out_of_fold: Array
    test: Array


@_loop.torch_defaults()
def base_scores(
    features: Array,
    labels: Array,
    test_features: Array,
    loss: AnyLoss = "logistic",
    *,
    folds: int = 5,
    epochs: int | None = None,
    device: str = "auto",
    seed: int = 0,
    classes: Array = None,
    progress: bool = True,
) -> BaseScores:
    """Train a linear base on all rows, and one more without each fold, in a single run.

    `in_sample` and `test` come from the first model. `out_of_fold` scores each training row with
    the model that never saw its label, so it errs about as often as the base does on new rows.
    """
    scores: dict[str, Tensor] = {}
    for part, rows, block in linear_blocks(
        features, labels, test_features, loss, folds, epochs, device, seed, classes, progress
    ):
        if part not in scores:
            total = len(test_features if part == "test" else features)
            scores[part] = block.new_empty((total, block.shape[1]))
        scores[part][rows] = block
    return BaseScores(**{part: check.like(s, features) for part, s in scores.items()})


@_loop.torch_defaults()
def linear_blocks(
    features: Array,
    labels: Array,
    test_features: Array,
    loss: AnyLoss,
    folds: int,
    epochs: int | None,
    device: str,
    seed: int,
    classes: Array,
    progress: bool,
) -> Iterator[tuple[str, Tensor, Tensor]]:
    """Train, and give `base_scores` in blocks: the name of a part, row numbers and their scores."""
    chosen, where = get_loss(loss), _loop.pick_device(device)
    check.same_rows(features, "features", labels, "labels")
    raw = check.feature_matrix(features, keep_precision=True)
    new = check.as_floats(test_features, "test_features").detach().to(raw.device)
    check.feature_matrix(new, keep_precision=True)
    if new.shape[1] != raw.shape[1]:
        raise ValueError(f"features has {raw.shape[1]} columns, and test_features {new.shape[1]}")
    y = label_vector(labels, None, classes).to(where)
    n, models = _count_classes(y, classes), check.whole(folds, "folds", 2) + 1
    recipe = _loop.Recipe(_default_epochs(*raw.shape) if epochs is None else epochs)
    mean, scale = _loop.moments(raw)
    x, new = raw, new.to(raw.dtype)
    if raw.dtype != torch.float32:  # some devices lack float64, so this cannot wait for the batch
        x, new = (x - mean) / scale, (new - mean) / scale
        mean, scale = torch.zeros_like(mean), torch.ones_like(scale)
    x, new, mean, scale = (z.float().to(where) for z in (x, new, mean, scale))
    with _loop.seeded(seed, where):
        fold = (torch.randperm(len(x)) % folds).to(where)
        seen = (fold[:, None] != torch.arange(models, device=where)).float()
        seen /= seen.mean(0).clamp(min=1e-9)
        stacked = nn.Linear(x.shape[1], models * n).to(where)

        def batch_loss(rows: Tensor) -> Tensor:
            scores = stacked((x[rows] - mean) / scale).view(-1, n)
            each = chosen.per_row(scores, y[rows].repeat_interleave(models))
            return (each.view(-1, models) * seen[rows]).mean(0).sum()

        _loop.fit(stacked, batch_loss, len(x), recipe, progress=progress)
    weight = stacked.weight.detach().view(models, n, -1)
    bias = stacked.bias.detach().view(models, n)
    parts = [("out_of_fold", x, (fold == held).nonzero()[:, 0], held) for held in range(folds)]
    for name, z in (("in_sample", x), ("test", new)):
        parts.append((name, z, torch.arange(len(z), device=where), -1))
    return (
        (name, rows, (z[rows] - mean) / scale @ weight[model].T + bias[model])
        for name, z, numbers, model in parts
        for rows in numbers.split(max(1, 2**22 // max(n, x.shape[1])))
    )
