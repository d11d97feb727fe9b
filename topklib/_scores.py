"""The one rule for whether scores are probabilities or logits."""

import math

from torch import Tensor

from topklib import _checks as check
from topklib._checks import Array

_SAMPLE = 200


def are_probabilities(scores: Array, stated: bool | None = None) -> bool:
    """Whether (N, n) scores are probabilities, or else logits. Their values are checked as such.

    Unless the caller has `stated` it, they are probabilities if no entry is negative and each row
    sums to 1, within 1%. They are refused if most rows only come near that, or are percentages.
    """
    s = check.score_matrix(scores).detach()
    if stated is None:
        stated = check.has_values(s) and _sum_to_one(s)
    if stated:
        check.require_probabilities(s)
    else:
        check.require_logits(s)
    return bool(stated)


def _sum_to_one(s: Tensor) -> bool:
    sample = s[:: math.ceil(len(s) / _SAMPLE)]
    totals = sample.sum(1).where(sample.amin(1) > -0.01, math.nan)
    if ((totals - 100).abs() <= 2).float().mean() > 0.5:
        raise ValueError(
            "the rows of scores sum to 100, as percentages do: divide them by 100, or say that "
            "they are logits with probabilities=False (--logits)"
        )
    if ((totals > 0) & (totals < 1.1)).float().mean() <= 0.5:
        return False
    check.reject_nan(s)
    row = check.first((s.amin(1) < 0) | ((s.sum(1) - 1).abs() > 0.01))
    if row is not None:
        raise ValueError(
            f"the scores look like probabilities, but row {row} sums to {float(s[row].sum()):.4g} "
            f"and its least entry is {float(s[row].min()):.4g}: say what they are, with "
            "probabilities=True (--probabilities) or probabilities=False (--logits)"
        )
    return True
