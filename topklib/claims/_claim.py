"""The form of a claim and of its check."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from topklib._checks import Array
from topklib.losses import Loss

__all__ = ["Claim", "Finding"]


class Finding(NamedTuple):
    """A `verdict` ("holds", "holds but is loose" or "fails") and the computed `evidence`."""

    verdict: str
    evidence: str


@dataclass(frozen=True)
class Claim:
    """A paper's result: what is `printed`, the verdict's `scope`, and what is `corrected`.

    `check()` computes the verdict. "fails" comes from evaluating a witness. "holds" rests on the
    proof, and the search is its guard: if it contradicts something proved, the check raises
    `AssertionError`. `standing` is "proved" for a proof in prose, or "machine-checked" with the
    names of the Coq theorems.
    """

    paper: str
    name: str
    printed: str
    scope: str
    corrected: str
    check: Callable[[], Finding] = field(repr=False)
    standing: str = "proved"
    _math: Callable[[bool], list] | None = field(default=None, repr=False, compare=False)
    """For a bound: its statements in sympy, the printed ones or the proved ones."""
    _loss: Loss | None = field(default=None, repr=False, compare=False)
    """For a top-k bound: a loss that it is about."""


def guard_equal(left: Array, right: Array, what: str) -> None:
    if not np.allclose(left, right, rtol=0, atol=1e-9):
        raise AssertionError(f"{what}: the two sides differ by {np.abs(left - right).max():.3g}")


def guard_below(left: Array, right: Array, what: str) -> None:
    if not np.all(left <= right * (1 + 1e-6) + 1e-12):
        raise AssertionError(f"{what}: exceeded by {np.max(left - right):.3g}")


def verdict(false: bool, evidence: str) -> Finding:
    return Finding("fails" if false else "holds", evidence)
