"""Verdicts on one loss over a grid of k, n and its parameters, and where they change."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any

import numpy as np

from topklib import _checks as check
from topklib.losses import AnyLoss, get_loss
from topklib.theory.search import _paths
from topklib.theory.search.analysis import LossAnalysis, analyse_loss


@dataclass(frozen=True)
class VerdictGrid:
    """The result of `analyse_grid`: its `analyses`, in the order of their `settings`."""

    analyses: tuple[Any, ...]

    @property
    def changes(self) -> list[tuple[str, LossAnalysis, LossAnalysis]]:
        """The name of a setting, and two neighbours along it whose verdicts differ."""
        found = []
        for name in self.analyses[0].settings:
            lines: dict[tuple, list[LossAnalysis]] = {}
            for each in self.analyses:
                others = tuple(item for item in each.settings.items() if item[0] != name)
                lines.setdefault(others, []).append(each)
            neighbours = (pair for line in lines.values() for pair in pairwise(line))
            found += [(name, a, b) for a, b in neighbours if a.verdict != b.verdict]
        return found

    def __str__(self) -> str:
        lines = [f"{self.analyses[0].loss.title}:"]
        for each in self.analyses:
            rate = f", rate {each.rate:.1f}" if each.rate else ""
            lines.append(f"  {each.where()}: {each.verdict}{rate}")
        lines.append("The verdict changes:" if self.changes else "The verdict never changes.")
        for name, a, b in self.changes:
            step = f"{name} = {a.settings[name]:.15g} to {b.settings[name]:.15g}"
            lines.append(f"  from {step}, at {a.where(but=name)}: {a.verdict} → {b.verdict}")
        return "\n".join([*lines, "A search is numerical evidence, not proof."])


def _axis(values: Any, name: str) -> list[Any]:
    """One value or several, in rising order."""
    axis = sorted(set(values)) if np.iterable(values) else [values]
    if not axis:
        raise ValueError(f"{name} has no values")
    return axis


def analyse_grid(
    loss: AnyLoss,
    k: int | Iterable[int] = 2,
    n: int | Iterable[int] = 5,
    *,
    seed: int = 0,
    **params: float | Iterable[float],
) -> VerdictGrid:
    """`analyse_loss` at every combination of the values, leaving out those with k ≥ n.

    >>> [name for name, _, _ in analyse_grid("hinge", k=[1, 2], n=3).changes]
    ['k']
    """
    ks = [check.whole(each, "k", 1) for each in _axis(k, "k")]
    ns = [check.whole(each, "n", 2) for each in _axis(n, "n")]
    sizes = [(one_k, one_n) for one_k, one_n in product(ks, ns) if one_k < one_n]
    if not sizes:
        raise ValueError("no k is below an n, so there is nothing to search")
    axes = [_axis(values, name) for name, values in params.items()]
    losses = [get_loss(loss, **dict(zip(params, point, strict=True))) for point in product(*axes)]
    _paths.searchable(losses[0], ks[0], ns[-1])  # a refusal should not wait for the other searches
    return VerdictGrid(
        tuple(analyse_loss(each, *size, seed=seed) for each, size in product(losses, sizes))
    )
