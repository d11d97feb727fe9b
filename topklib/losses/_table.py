"""The table of built-in losses, and the one way from what a caller passes to a `Loss`."""

from collections.abc import Mapping
from dataclasses import replace

from topklib import _checks as check
from topklib.losses import _literature
from topklib.losses._loss import AnyLoss, Loss
from topklib.losses._own import from_function
from topklib.losses._paper import LOSSES

CATALOGUE: Mapping[str, Loss] = {**LOSSES, **{loss.name: loss for loss in _literature.TABLE}}
"""Every built-in loss by name: the paper's eight, and the literature's."""


def get_loss(loss: AnyLoss, **params: float) -> Loss:
    """A loss as a `Loss`, with its parameters changed if they are given.

    Args:
        loss: a name in `CATALOGUE`; a `Loss`; a torch function of (N, n) scores and (N,) labels
            that returns (N,) losses; or a loss module such as `nn.MultiMarginLoss()`.
        **params: values such as `alpha`, and the `k` of a loss that depends on it. A function
            gets k only through an argument of that name.

    >>> get_loss("gce", alpha=0.5).params
    {'alpha': 0.5}
    """
    if isinstance(loss, Loss):
        found = loss
    elif callable(loss):
        found = from_function(loss, params)
    else:
        found = CATALOGUE[check.choice(loss, "loss", CATALOGUE)]
    if not params:
        return found
    known, k = {each.name: each for each in found.parameters}, found.k
    for name, value in params.items():
        if name == "k":
            k = check.whole(value, "k", 1)
        elif name in known:
            (low, high), strict = known[name].limits, known[name].strict
            value = check.number(value, name, low, high, strict=strict)
            known[name] = known[name]._replace(value=value)
        else:
            raise TypeError(f"the {found.title} loss has no parameter {name!r}")
    return replace(found, parameters=tuple(known.values()), k=k if found.uses_k else None)
