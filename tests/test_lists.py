"""A list length for each multilabel row."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import scipy.special

import topklib as tk
from topklib import multilabel, ui


def tagged(rows, seed=0):
    rng = np.random.default_rng(seed)
    scores = 2 * rng.normal(size=(rows, 6)) - 1
    return scores, rng.random(scores.shape) < scipy.special.expit(scores)


def recall(lists, relevant):
    return np.mean((lists & relevant).sum(1)[relevant.any(1)] / relevant.sum(1)[relevant.any(1)])


@pytest.mark.parametrize("normalise", [True, False])
def test_the_recall_is_reached_on_average_from_few_rows(normalise):
    model, (new, truth) = multilabel.Threshold(0.8, normalise=normalise), tagged(3000, 999)
    found = [recall(model.fit(*tagged(25, i)).predict_set(new), truth) for i in range(60)]
    assert 0.8 < np.mean(found) < 0.8 + 2 / 25


def test_the_threshold_is_the_highest_that_leaves_room_for_one_more_row():
    scores, relevant = tagged(200)
    rows, model = relevant.any(1).sum(), multilabel.Threshold(0.8).fit(scores, relevant)
    lists = model.predict_set(scores)
    model.threshold_ += 1e-8
    assert recall(model.predict_set(scores), relevant) < 0.8 * (rows + 1) / rows
    assert recall(lists, relevant) >= 0.8 * (rows + 1) / rows and lists.any(1).all()
    p, sparse = scipy.special.softmax(scores, 1), scipy.sparse.csr_array(relevant)
    assert np.array_equal(multilabel.Threshold(0.8).fit(p / 2, sparse).predict_set(p), lists)


def test_too_few_rows_give_all_labels():
    with pytest.warns(UserWarning, match="8 rows with a label are too few"):
        model = multilabel.Threshold(0.9).fit([[2, 1, 0]] * 8, [[1, 0, 0]] * 8)
    assert model.predict_set([[9, 0, -np.inf]]).all()
    assert model.fit([[2, 1, 0]] * 9, [[1, 0, 0]] * 9).predict_set([[9, 0, 0]]).sum() == 1


def test_scores_of_another_kind_or_order_are_refused():
    scores, relevant = tagged(50)
    p, table = scipy.special.expit(scores), pd.DataFrame(scores, columns=list("abcdef"))
    for fitted, new in [(scores, p), (p, scores), (table, table[list("bacdef")]), (p, p[:, 1:])]:
        with pytest.raises(ValueError, match="probabilities|columns"):
            multilabel.Threshold().fit(fitted, relevant).predict_set(new)


def test_costs_and_the_comparison_by_hand():
    scores, relevant = [[3, 2, 1]] * 3, [[1, 0, 0], [1, 0, 1], [0, 0, 0]]
    costs = multilabel.recall_costs(scores, relevant, [1, 3], lam=0.1)
    np.testing.assert_allclose(1.3 * costs, [[0.1, 0.3], [0.6, 0.3], [0.1, 0.3]])
    assert multilabel.evaluate_lists(scores, relevant, [1, 3, 1])[:4] == (5 / 3, 1, 3, 5 / 9)
    assert multilabel.evaluate_lists(scores, relevant, [2, 2, 2])[:4] == (2, 0.75, 1, 2)


def test_fixed_k_is_as_long_as_itself_and_other_lists_have_an_interval():
    scores, relevant = tagged(1000)
    fixed = multilabel.evaluate_lists(scores, relevant, np.full(1000, 2))
    assert fixed.recall == pytest.approx(tk.recall_at_k(scores, relevant, 2))
    assert (fixed.low, fixed.high) == pytest.approx((1, 1))
    lengths = multilabel.Threshold(0.8).fit(scores, relevant).predict_set(scores).sum(1)
    found = multilabel.evaluate_lists(scores, relevant, lengths)
    assert found.low < found.ratio < found.high < found.low + 0.1


def test_the_panel_takes_each_label_that_is_worth_its_price():
    p, relevant = [[0.5, 0.3, 0.2], [0.9, 0.06, 0.04]], [[1, 1, 0], [1, 0, 1]]
    panel = ui.list_panel(p, relevant, lam=0.25, ks=[1, 2, 3])
    assert panel.values == {"length": 1.5, "recall": 0.75, "fixed_recall": 0.625}
    assert panel.set(lam=0.05)["length"] == 2.5 and panel.set(k_max=2)["length"] == 2
