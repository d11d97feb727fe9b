"""The table of built-in losses, and the one way from what a caller passes to a `Loss`."""

from collections.abc import Mapping
from dataclasses import replace

from topklib import _checks as check
from topklib.losses._loss import Loss
from topklib.losses._paper import LOSSES

CATALOGUE: Mapping[str, Loss] = dict(LOSSES)
"""Every built-in loss by name."""


def get_loss(loss: str | Loss, **params: float) -> Loss:
    """The loss of that name, with `alpha` or `rho` changed if given.

    >>> get_loss("gce", alpha=0.5).params
    {'alpha': 0.5}
    """
    found = loss if isinstance(loss, Loss) else CATALOGUE[check.choice(loss, "loss", CATALOGUE)]
    known = {each.name: each for each in found._params}
    for name, value in params.items():
        if name not in known:
            raise TypeError(f"the {found.title} loss has no parameter {name!r}")
        low, high = known[name].limits
        known[name] = known[name]._replace(value=check.number(value, name, low, high, strict=True))
    return replace(found, _params=tuple(known.values())) if params else found
