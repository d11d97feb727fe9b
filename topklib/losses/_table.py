"""The table of built-in losses, and the one way from what a caller passes to a `Loss`."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from torch import Tensor

from topklib import _checks as check
from topklib.losses import _literature
from topklib.losses._loss import AnyLoss, Loss
from topklib.losses._own import from_function
from topklib.losses._paper import LOSSES

CATALOGUE: Mapping[str, Loss] = {**LOSSES, **{loss.name: loss for loss in _literature.TABLE}}
"""Every built-in loss by name: the paper's eight, and the literature's."""


def get_loss(loss: AnyLoss, **params: Any) -> Loss:
    """A loss as a `Loss`, with its parameters changed if they are given.

    Args:
        loss: a name in `CATALOGUE`; a `Loss`; a torch function of (N, n) scores and (N,) labels
            that returns (N,) losses; or a loss module such as `nn.MultiMarginLoss()`.
        **params: values such as `alpha`, and the `k` of a loss that depends on it. A function
            gets k only through an argument of that name. `reduction` and `ignore_index` apply when
            the result is called, as those of `nn.CrossEntropyLoss` do.

    >>> get_loss("gce", alpha=0.5).params
    {'alpha': 0.5}
    >>> round(float(get_loss("mae", ignore_index=2)([[0, 0, 0], [9, 0, 0]], [1, 2])), 4)
    0.6667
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
        elif name == "reduction":
            found = replace(found, reduction=check.choice(value, name, ("mean", "sum", "none")))
        elif name == "ignore_index":
            found = replace(found, ignore_index=check.whole(value, name, -(2**63)))
        else:
            raise TypeError(f"the {found.title} loss has no parameter {name!r}")
    return replace(found, parameters=tuple(known.values()), k=k if found.uses_k else None)


def cost_loss(function: Callable[..., Tensor], **params: float) -> Loss:
    """A selector's loss of your own. Pass it wherever a selector's loss goes.

    Args:
        function: a torch function or module, from (N, m) scores and (N, m) costs in [0, 1] to (N,)
            losses. It should give the best option the highest score. Its further arguments are
            parameters, as for `get_loss`.
        **params: their values.

    >>> regression = cost_loss(lambda r, c: ((r + c) ** 2).sum(1))
    >>> float(regression([[0.0, -1.0]], [[0.5, 1.0]]))
    0.25
    """
    if isinstance(function, Loss) or not callable(function):
        raise TypeError(f"cost_loss takes a torch function of scores and costs, not {function!r}")
    return get_loss(replace(from_function(function, params), family="cost"), **params)
