"""Train a multilabel model with one of the reductions."""

import scipy.sparse
import torch
from torch import Tensor, nn

from topklib import _checks as check
from topklib import _loop
from topklib._checks import Array
from topklib._sparse import Matrix, dense_rows, label_matrix, sparse_matrix
from topklib.losses import AnyLoss, get_loss
from topklib.multilabel.losses import Reduction, get_reduction
from topklib.training import fit_linear, fit_model, inputs_and_width

__all__ = ["train_multilabel"]


@_loop.torch_defaults()
def _linear_at_the_prior(inputs: int, y: Matrix, method: Reduction, base: AnyLoss) -> nn.Linear:
    """Start from the labels' frequencies, which rare labels would take long to reach."""
    linear = nn.Linear(inputs, y.shape[1])
    counts = torch.as_tensor(check.to_numpy(y.sum(0))).float() + 0.5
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
    default linear model standardises dense features, and of sparse ones only the columns that
    float32 cannot hold, such as time stamps. `epochs=None` makes about 2,000 steps.
    """
    chosen, where = get_reduction(method), _loop.pick_device(device)
    loss = chosen.base_loss(base)
    check.same_rows(features, "features", relevant, "relevant")
    y = label_matrix(relevant)
    if model is not None:
        x, width = inputs_and_width(model, features)
        if width != y.shape[1]:
            raise ValueError(f"the model gives {width} scores for {y.shape[1]} labels")
    elif scipy.sparse.issparse(features):
        x = sparse_matrix(features, "features")
    else:
        x = check.feature_matrix(features, keep_precision=True)
    epochs = _loop.epochs_for(2000, x.shape[0], batch_size) if epochs is None else epochs
    recipe = _loop.Recipe(epochs, lr, batch_size, weight_decay, anneal=True, decay_biases=False)
    sparse_labels = scipy.sparse.issparse(y)
    y = y if sparse_labels else y.to(where, torch.float32)

    def objective(scores: Tensor, rows: Tensor) -> Tensor:
        return chosen.per_row(scores, dense_rows(y, rows, where), loss).mean()

    options = {"progress": progress, "rows_on_cpu": sparse_labels}
    with _loop.seeded(seed, where):
        if model is not None:
            return fit_model(model, x, objective, recipe, where, **options)
        linear = _linear_at_the_prior(x.shape[1], y, chosen, loss)
        return fit_linear(linear, x, objective, recipe, where, **options)
