"""The losses as functions of a batch."""

from torch import Tensor

from topklib import _checks as check
from topklib._checks import Array
from topklib._labels import scores_and_labels
from topklib.losses._loss import AnyLoss
from topklib.losses._table import get_loss


def surrogate_loss(
    scores: Array,
    labels: Array,
    loss: AnyLoss = "logistic",
    reduction: str = "mean",
    *,
    classes: Array = None,
    validate: bool = True,
    **params: float,
) -> Tensor:
    """A surrogate of the top-k loss; `get_loss(loss).formula` has its formula.

    With scores h and the true label y, a comp-sum loss is Φ(Σ_{j ≠ y} exp(h_j − h_y)), and a
    constrained one Σ_{j ≠ y} Φ(−h_j) after the scores are centred.

    Args:
        scores: (N, n) logits, or (N, n, ...) with (N, ...) labels, as a `Loss` takes them.
        labels: (N,) column numbers, or names that are among `classes`.
        loss: a name in `CATALOGUE`, or anything else that `get_loss` takes.
        reduction: "mean", "sum" or "none".
        validate: False skips the checks of values, so that an accelerator never waits for the host.
        **params: the loss's parameters, the `k` of a loss that depends on it (2 by default), and
            `ignore_index`, a label to leave out: by default none, and −100 in sequences.

    Returns:
        A differentiable tensor on the device of the scores: a number, or (N,) for "none".

    References:
        Mao, Mohri and Zhong 2024, sections 3 and 4; `get_loss(loss).source` for the others.

    >>> float(surrogate_loss([[1000.0, 0.0]], [1]))
    1000.0
    """
    chosen = get_loss(loss, **params)
    if classes is None and (chosen.ignore_index is not None or getattr(scores, "ndim", 2) > 2):
        return chosen(scores, labels, reduction=reduction, validate=validate)
    s, y = scores_and_labels(scores, labels, classes, validate)
    return check.reduced(chosen.per_row(s, y, checked=validate), reduction)


def cost_sensitive_loss(
    selector_scores: Array,
    costs: Array,
    loss: AnyLoss = "logistic",
    reduction: str = "mean",
    *,
    shift: bool = False,
    validate: bool = True,
    **params: float,
) -> Tensor:
    """The selector's loss Σ_j w_j Φ_j, where Φ_j is the loss's term for the j-th option.

    The weights w are c for a constrained loss, and 1 − c for any other. With `shift` they are
    c − min c and max c − c, which have the same best selector and allow costs of any size.
    A `cost_loss` is its own function of the costs, which `shift` leaves as they are.

    Args:
        selector_scores: (N, m) scores of the m choices.
        costs: (N, m) costs c in [0, 1].
        loss, reduction, validate, **params: as for `surrogate_loss`, but k is 1 by default.

    Returns:
        A differentiable tensor on the device of the scores: a number, or (N,) for "none".

    References:
        Mao, Mohri and Zhong 2024, section 5.

    >>> round(float(cost_sensitive_loss([[0.0, 0.0]], [[1.0, 0.5]])), 4)  # 0.5 log 2
    0.3466
    """
    chosen = get_loss(loss, **params).at(1)
    check.same_rows(selector_scores, "selector_scores", costs, "costs")
    s = check.score_matrix(selector_scores, "selector_scores", columns=1)
    c = check.as_floats(costs, "costs").to(s.dtype).to(s.device)
    check.same_shape(s, "selector_scores", c, "costs")
    if validate:
        check.require_finite(c, "costs")
        chosen.check_scores(s, "selector_scores")
    if validate and (chosen.takes_costs or not shift):
        advice = ": divide all rows by one constant, as cardinality_costs does"
        advice += "" if chosen.takes_costs else ", or pass shift=True"
        check.require_unit_range(c, "costs", advice)
    return check.reduced(chosen.weighted(s, chosen.cost_weights(c, shift)), reduction)
