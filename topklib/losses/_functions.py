"""The losses as functions of a batch."""

from torch import Tensor

from topklib import _checks as check
from topklib._checks import Array
from topklib.losses._loss import Loss
from topklib.losses._table import get_loss


def surrogate_loss(
    scores: Array,
    labels: Array,
    loss: str | Loss = "logistic",
    reduction: str = "mean",
    *,
    classes: Array = None,
    validate: bool = True,
    **params: float,
) -> Tensor:
    """A surrogate of the top-k loss on (N, n) logits and (N,) labels (sections 3 and 4).

    `validate=False` skips the checks of values, so that an accelerator never waits for the host.

    >>> float(surrogate_loss(torch.tensor([[1000.0, 0.0]]), [1]))
    1000.0
    """
    chosen = get_loss(loss, **params)
    s, y = check.scores_and_labels(scores, labels, classes, validate)
    return check.reduced(chosen._plain(s, y, checked=validate), reduction)


def _cost_matrix(costs: Array, s: Tensor) -> Tensor:
    c = check.as_floats(costs, "costs")
    if c.shape != s.shape:
        raise ValueError(
            f"selector_scores has shape {tuple(s.shape)} and costs has shape {tuple(c.shape)}: "
            "they must be equal"
        )
    return c.to(s.dtype).to(s.device)


def cost_sensitive_loss(
    selector_scores: Array,
    costs: Array,
    loss: str | Loss = "logistic",
    reduction: str = "mean",
    *,
    shift: bool = False,
    validate: bool = True,
    **params: float,
) -> Tensor:
    """Σ_k w_k Φ_k on (N, m) selector scores and (N, m) costs in [0, 1] (section 5).

    The weights w are 1 − c for a comp-sum loss and c for a constrained one. With `shift` they are
    max c − c and c − min c, which have the same best selector and allow costs of any size.

    >>> round(float(cost_sensitive_loss([[0.0, 0.0]], [[1.0, 0.5]])), 4)  # 0.5 log 2
    0.3466
    """
    chosen = get_loss(loss, **params)
    check.same_rows(selector_scores, "selector_scores", costs, "costs")
    s = check.score_matrix(selector_scores, "selector_scores", columns=1)
    c = _cost_matrix(costs, s)
    if validate:
        check.require_finite(c, "costs")
        chosen._check(s, "selector_scores")
    if validate and not shift and (row := check.first((c < 0) | (c > 1))) is not None:
        raise ValueError(
            f"costs must lie in [0, 1], but row {row} does not: divide all rows by one constant, "
            "as cardinality_costs does, or pass shift=True"
        )
    return check.reduced(chosen._weighted(s, chosen._cost_weights(c, shift)), reduction)
