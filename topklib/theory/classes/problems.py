"""Problems whose p(y|x) is known, so that regrets are computed and not guessed from test error."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from topklib import _checks as check
from topklib._checks import Array
from topklib.costs import SizeCost, size_prices
from topklib.theory.inputs import as_distribution, paired_rows
from topklib.theory.regret import in_order


@dataclass(frozen=True)
class KnownProblem:
    """Equally likely inputs `x` (N, d), and the distribution `p` (N, n) of the label at each."""

    x: np.ndarray
    p: np.ndarray


def distributions_of(problem: KnownProblem) -> np.ndarray:
    """`p` in floats, once it is known to hold one distribution for each input."""
    p = as_distribution(problem.p).astype(float)
    if p.ndim != 2:
        raise ValueError(f"p must have shape (inputs, labels), not {p.shape}")
    check.same_rows(problem.x, "x", p, "its distribution")
    return p


def softmax_problem(
    n: int = 5, rows: int = 2000, sharpness: float = 2.0, seed: int = 0
) -> KnownProblem:
    """Gaussian points in the plane, with p = softmax(sharpness · Wx) on n labels, for a Gaussian W.

    A sharpness of 0 makes all labels equally likely, and a large one makes one label certain.
    """
    rng = np.random.default_rng(check.whole(seed, "seed", 0))
    w = rng.normal(size=(2, check.whole(n, "n", 2)))
    x = rng.normal(size=(check.whole(rows, "rows", 1), 2))
    logits = check.number(sharpness, "sharpness") * x @ w
    return KnownProblem(x, torch.from_numpy(logits).softmax(1).numpy())


def top2_separable() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Seven points in the style of Yang and Koyejo 2020, their labels, and a W of top-2 error 0.

    Without an intercept, the linear minimiser of each comp-sum loss has top-2 error 1/7.
    """
    x = np.vstack([np.eye(3), np.eye(3), [[-1, 0, 0]]])
    return x, np.array([0, 1, 2, 0, 1, 2, 0]), np.array([[2.0, 0, 0], [1, 1, 0], [3, 0, 1]])


def expected_costs(
    p: Array, scores: Array, ks: Sequence[int], lam: float = 0.05, size_cost: SizeCost = "log"
) -> Array:
    """c_k = (top-k risk + λ C(k)) / (1 + λ max C): the mean of `cardinality_costs` under `p`.

    `p` and the base model's `scores` are (..., n), and the costs of Lemma 20 are (..., len(ks)).
    """
    q, s = (x.astype(float) for x in paired_rows(as_distribution(p), scores))
    sizes = check.many_k(ks, q.shape[-1])
    prices = size_prices(sizes, lam, size_cost).numpy()
    missed = (1 - in_order(q, s).cumsum(-1)[..., np.array(sizes) - 1]).clip(0, 1)
    return check.like((missed + prices) / (1 + prices.max()), scores)
