"""Train a multilabel model with one of the reductions."""

import numpy as np
import scipy.sparse
import torch
from torch import Tensor, nn

from topklib import _checks as check
from topklib import _loop
from topklib._checks import Array
from topklib._sparse import Matrix, dense_rows, label_matrix, sparse_matrix
from topklib.losses import AnyLoss, get_loss
from topklib.multilabel.losses import Reduction, _method
from topklib.training import model_inputs, placement_of, predict_scores, undo_standardising

__all__ = ["train_multilabel"]


@_loop.torch_defaults()
def _linear_at_the_prior(inputs: int, y: Matrix, method: Reduction, base: AnyLoss) -> nn.Linear:
    """Start from the labels' frequencies, which rare labels would take long to reach."""
    linear = nn.Linear(inputs, y.shape[1])
    counts = torch.as_tensor(np.asarray(check.to_numpy(y.sum(0)))).float() + 0.5
    prior = counts / (counts.sum() if method.normalised else y.shape[0] + 1)
    with torch.no_grad():
        linear.weight.zero_()
        if method.binary:
            linear.bias.copy_(prior if base == "square" else prior.logit())
        else:
            linear.bias.copy_(0 * prior if get_loss(base).constrained else prior.log())
    return linear


def train_multilabel(
    features: Array,
    relevant: Array,
    method: str = "pal",
    model: nn.Module | None = None,
    epochs: int | None = None,
    device: str = "auto",
    seed: int = 0,
    *,
    base: AnyLoss = "logistic",
    lr: float = 1e-2,
    batch_size: int = 128,
    weight_decay: float = 1e-5,
    progress: bool = True,
) -> nn.Module:
    """Like `train`, for (N, L) labels. The learning rate anneals, and biases do not decay.

    SciPy sparse features and labels stay sparse on the CPU, and only a batch is made dense. The
    default linear model standardises dense features, but not sparse ones. `epochs=None` makes
    about 2,000 steps.
    """
    chosen, where = _method(method), _loop.pick_device(device)
    loss = chosen._base(base)
    check.same_rows(features, "features", relevant, "relevant")
    sparse = scipy.sparse.issparse(features)
    if sparse:
        x = scipy.sparse.csr_array(features)
        ends = (end.toarray().ravel() for end in (x.min(0), x.max(0)))
        check.warn_of_rounding(*ends, rows=x.shape[0])  # type: ignore[misc]
        x = sparse_matrix(x, "features")
    else:
        x = check.feature_matrix(features, keep_precision=True)
        x = x if model is None else model_inputs(model, features)
    y, total = label_matrix(relevant), x.shape[0]
    epochs = _loop.epochs_for(2000, total, batch_size) if epochs is None else epochs
    recipe = _loop.Recipe(epochs, lr, batch_size, weight_decay, anneal=True, decay_biases=False)
    if model is not None and (width := predict_scores(model, x[:1]).shape[1]) != y.shape[1]:
        raise ValueError(f"the model gives {width} scores for {y.shape[1]} labels")
    home = placement_of(model)[0] if model is not None else "cpu" if sparse else x.device
    scaling = None
    if model is None and not sparse:
        x, *scaling = _loop.standardise(x)
        x = x.float()
    x = x if sparse else x.to(where)
    y = y.to(where, torch.float32) if isinstance(y, Tensor) else y
    with _loop.seeded(seed, where):
        network = _linear_at_the_prior(x.shape[1], y, chosen, loss) if model is None else model
        dtype = placement_of(network.to(where))[1]

        def batch_loss(rows: Tensor) -> Tensor:
            inputs = dense_rows(x, rows, where).to(dtype) if sparse else x[rows]
            scores = check.as_floats(network(inputs), "scores")
            return chosen._loss(scores, dense_rows(y, rows, where), loss).mean()

        on_cpu = not all(isinstance(part, Tensor) for part in (x, y))
        try:
            _loop.fit(network, batch_loss, total, recipe, progress=progress, rows_on_cpu=on_cpu)
        finally:
            network.to(home)
        if model is None:
            network.to(torch.get_default_dtype())
        if scaling and isinstance(network, nn.Linear):
            network.to(torch.promote_types(scaling[0].dtype, torch.get_default_dtype()))
            undo_standardising(network, *scaling)
    return network
