"""The form of a claim and of its check."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from topklib._checks import Array
from topklib.claims.checked import CHECKED
from topklib.losses import Loss


class Finding(NamedTuple):
    """A `verdict` ("holds", "holds but is loose" or "fails") and the computed `evidence`."""

    verdict: str
    evidence: str


@dataclass(frozen=True)
class Claim:
    """A paper's result: what is `printed`, the verdict's `scope`, and what is `corrected`.

    `check()` computes the verdict. "fails" comes from evaluating a witness. "holds" rests on the
    proof, and the search is its guard: if it contradicts something proved, the check raises
    `AssertionError`. A bound has `statements(printed)` in sympy, and a top-k bound has its `loss`.
    """

    check: Callable[[], Finding] = field(repr=False)
    paper: str
    name: str
    printed: str
    scope: str
    corrected: str = "as printed"
    statements: Callable[[bool], list] | None = field(default=None, repr=False, compare=False)
    loss: Loss | None = field(default=None, repr=False, compare=False)

    @property
    def standing(self) -> str:
        """Either "proved", in prose, or "machine-checked" with the names of the Coq theorems."""
        if self.name not in CHECKED:
            return "proved"
        theorems, limit = CHECKED[self.name]
        return f"machine-checked: {', '.join(theorems)}" + (f" ({limit})" if limit else "")


def register(claims: list[Claim], *fields: Any) -> Callable[[Callable[[], Finding]], None]:
    """A decorator that adds a claim with these fields, whose check is the decorated function."""
    return lambda check: claims.append(Claim(check, *fields))


def guard_equal(left: Array, right: Array, what: str) -> None:
    if not np.allclose(left, right, rtol=0, atol=1e-9):
        raise AssertionError(f"{what}: the two sides differ by {np.abs(left - right).max():.3g}")


def guard_below(left: Array, right: Array, what: str) -> None:
    if not np.all(left <= right * (1 + 1e-6) + 1e-12):
        raise AssertionError(f"{what}: exceeded by {np.max(left - right):.3g}")


def verdict(false: bool, evidence: str) -> Finding:
    return Finding("fails" if false else "holds", evidence)
