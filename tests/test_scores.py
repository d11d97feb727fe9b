"""The one rule for probabilities, and the one for the names of columns."""

import numpy as np
import pytest
import torch

from topklib._labels import match_columns
from topklib._scores import are_probabilities

P = np.random.default_rng(0).dirichlet(np.ones(30), size=1000)


@pytest.mark.parametrize(
    "scores", [P, P[:1], P.round(3), np.float16(P), torch.tensor(P).bfloat16(), np.eye(3)]
)
def test_rows_that_sum_to_one_are_probabilities(scores):
    assert are_probabilities(scores) is True
    assert are_probabilities(scores, False) is False


@pytest.mark.parametrize("scores", [np.log(P), P + 1, [[2, -1]], [[0, 0]], [[0.5, 0.5, -np.inf]]])
def test_other_rows_are_logits(scores):
    assert are_probabilities(scores) is False


@pytest.mark.parametrize(
    "scores, message",
    [
        ([[18.67, 11.15, 52.27, 17.91]], "percentages"),
        ((100 * P).round(1), "percentages"),
        ([[0.5, 0.5], [0.5, 0.48]], "row 1 sums to 0.98"),
        (P[:, :20], "row 0 sums to 0.*probabilities=True"),
        (np.vstack([P, np.full(30, 3)]), "row 1000 sums to 90"),
        (np.vstack([P, np.full(30, np.nan)]), "NaN in row 1000"),
    ],
)
def test_what_only_looks_like_probabilities_is_refused(scores, message):
    with pytest.raises(ValueError, match=message):
        are_probabilities(scores)


def test_stated_probabilities_need_not_sum_to_one_but_must_lie_below_it():
    assert are_probabilities(P[:, :20], True)
    with pytest.raises(ValueError, match="does not hold probabilities"):
        are_probabilities(100 * P, True)


@pytest.mark.parametrize(
    "columns, classes, expected",
    [
        (["fox", "cat", "id"], ["cat", "fox"], [1, 0]),
        (["P (class=Fox)", "P (class=Cat)"], ["cat", "fox"], [1, 0]),
        (["logit_fox", "logit_cat"], ["p_cat", "p_fox"], [1, 0]),
        (["p_bobcat", "p_cat"], ["cat", "bobcat"], [1, 0]),
        (["p_cat", "p_fox", "cat", "fox"], ["cat", "fox"], [2, 3]),
        (["hi", "Hi"], ["Hi", "hi"], [1, 0]),
        (["c02", "c00", "c01"], range(3), [1, 2, 0]),
        (["p_1", "p_10", "p_2"], [1, 2, 10], [0, 2, 1]),
        (["cat", "dog", "fox"], range(3), None),
        (["V1", "V2", "V3"], range(3), None),
    ],
)
def test_columns_are_matched_by_name(columns, classes, expected):
    assert match_columns(columns, classes) == expected


@pytest.mark.parametrize(
    "columns, classes, message",
    [
        (["p_cat", "p_owl"], ["cat", "fox"], "no score column for the class 'fox'"),
        (["p_a", "p_b", "q_a", "q_b"], ["a", "b"], "both 'p_a' and 'q_a'"),
        (["cat", "fox", "cat"], ["cat", "fox"], "two columns are called 'cat'"),
        (["p_1", "p_0", "p_7"], range(3), "for the class '2'"),
        (["V2", "V1", "V3"], range(3), "for the class '0'"),
        (["V2", "V1"], range(2), "for the class '0'"),
    ],
)
def test_names_that_decide_nothing_are_refused(columns, classes, message):
    with pytest.raises(ValueError, match=message):
        match_columns(columns, classes)
