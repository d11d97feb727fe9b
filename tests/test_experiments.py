"""The functions behind the headline figures, against values that are worked out another way."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.special
import scipy.stats
import sympy
from sklearn.metrics import top_k_accuracy_score

import topklib as tk
from tests.conftest import calibrated
from topklib import experiments, ui
from topklib.training import BaseScores
from topklib.ui import style

# The label is always class 0. Its ranks are 1, 1, 2 and 3.
BY_HAND = [[0.7, 0.2, 0.1], [0.45, 0.4, 0.15], [0.3, 0.65, 0.05], [0.12, 0.53, 0.35]]
LOSSES = ["gce", tk.get_loss("gce", alpha=0.2)]


@pytest.fixture
def data(blobs):
    return tk.load_dataset(blobs)


def with_base(data, fitted, test, **changes):
    """An experiment whose base has these scores."""
    data = replace(data, classes=np.arange(test.shape[1]), **changes)
    if fitted is None:
        fitted, data = test, replace(data, y_train=data.y_test)
    rows = {"x_train": data.x_train[: len(fitted)], "x_test": data.x_test[: len(test)]}
    base = BaseScores(fitted, fitted, test)
    return experiments.Experiment(replace(data, **rows), epochs=30, base=base)


def test_baseline_sizes_by_hand(data):
    study = with_base(data, None, np.log(BY_HAND), y_test=np.zeros(4, int))
    sizes = study.baseline_sizes([0.5, 0.625, 0.75, 1], 0)
    assert sizes["fixed_size"] == pytest.approx([1, 1.5, 2, 3])
    # At least 0.3 keeps 1 + 2 + 2 + 2 labels, and at least 0.12 keeps 2 + 3 + 2 + 3.
    assert sizes["threshold_size"] == pytest.approx([1, 1.375, 1.75, 2.5])


def test_sets_meet_the_nearest_baseline_that_covers_as_many_rows(data):
    baselines = with_base(data, None, np.log(BY_HAND), y_test=np.zeros(4, int))._on(0).baselines
    # Three rows are covered from the threshold 0.3, with 7 labels, to just above 0.12, with 9.
    for sizes, labels in ([1, 1, 2, 1], 7), ([2, 2, 2, 2], 8), ([3, 3, 3, 2], 9):
        line = baselines.beside(np.array(sizes))
        assert (line["threshold_size"], line["fixed_size"]) == pytest.approx((labels / 4, 2))


def test_the_threshold_keeps_a_top_label_that_is_below_it(data):
    scores = np.log([[0.48, 0.5, 0.02], [0.34, 0.33, 0.33], [0.45, 0.44, 0.11]])
    study = with_base(data, None, scores, y_test=np.zeros(3, int))
    assert study.baseline_sizes(1, 0)["threshold_size"] == pytest.approx(4 / 3)


def test_baseline_sizes_against_counting(data):
    scores, y = calibrated(300, 5)
    study, p = with_base(data, None, scores, y_test=y), scipy.special.softmax(scores, 1)
    for cut in np.sort(p[np.arange(len(y)), y])[[3, 10, 30]]:
        kept = (p >= cut) | (p == p.max(1, keepdims=True))
        sizes = study.baseline_sizes(kept[np.arange(len(y)), y].mean(), 3)
        assert sizes["threshold_size"] == pytest.approx(kept.sum(1).mean())
    fixed = study.baseline_sizes(top_k_accuracy_score(y, p, k=2), 3)["fixed_size"]
    assert fixed == pytest.approx(2, abs=1e-4)


def test_against_the_paper_by_hand(data):
    study = with_base(data, None, np.log(BY_HAND), y_test=np.zeros(4, int))
    study.data = replace(study.data, name="cifar10")
    runs = [
        ("cifar10", "scores", 0.1, 0.94, 1.0),
        ("cifar10", "scores", 0.1, 0.96, 1.4),
        ("cifar10", "scores", 0.01, 0.99, 2.0),
        ("cifar10", "features", 0.1, 0.90, 1.0),
        ("cifar10", "features", 0.01, 0.97, 1.5),
        ("other", "scores", 0.1, 0.98, 9.0),
    ]
    sweep = pd.DataFrame(runs, columns=["data", "recipe", "lam", "coverage", "mean_size"])
    table = experiments.against_the_paper([study], sweep)
    line = table.loc["cifar10"]
    # 98% is 0.92 of the way from 75% to 100%, and 0.75 of the way from 95% to 99%.
    assert line.fixed_size == pytest.approx(2.92)
    assert line.threshold == pytest.approx((1.75 + 0.92 * 0.75) / 2.92)
    assert line.scores == pytest.approx((1.2 + 0.75 * 0.8) / 2.92)
    assert np.isnan(line.features)
    assert table.run.tolist() == [True, False, False, False]
    assert table.coverage.tolist() == [0.98, 0.98, 0.98, 0.95]
    assert table.claimed.tolist() == [1 / 2, 1 / 2, 1 / 2, 2 / 3]

    two = pd.concat([sweep.assign(loss="a"), sweep.assign(loss="b", mean_size=sweep.mean_size / 2)])
    split = experiments.against_the_paper([study], two).loc["cifar10"]
    assert split["scores, loss a"] == pytest.approx(line.scores)
    assert split["scores, loss b"] == pytest.approx(line.scores / 2)


def test_a_trial_measures_its_selector_on_the_test_rows(data):
    (fitted, y), (test, y_test) = calibrated(600, 5), calibrated(300, 5, seed=1)
    study = with_base(data, fitted, test, y_train=y, y_test=y_test)
    line = study.trial("scores", "logistic", 0.1, [1, 2, 4], False, 0)
    k = tk.CardinalitySelector([1, 2, 4], 0.1, epochs=30).fit(fitted, y).predict_k(test)
    missed = (test > test[np.arange(300), y_test, None]).sum(1) >= k
    assert (line["coverage"], line["mean_size"]) == pytest.approx((1 - missed.mean(), k.mean()))
    assert line["cost"] == pytest.approx(np.mean(missed + 0.1 * np.log(k)) / (1 + 0.1 * np.log(4)))


def test_compare_losses_against_scikit_learn_and_scipy(data):
    table = experiments.compare_losses(data, LOSSES, [1, 3], epochs=3, lr=0.01, progress=False)
    for label, alpha in [("gce", 0.7), ("gce(alpha=0.2)", 0.2)]:
        model = tk.train(data.x_train, data.y_train, "gce", alpha=alpha, epochs=3, lr=0.01)
        scores, lines = tk.predict_scores(model, data.x_test), table[table.loss == label]
        assert lines.k.tolist() == [1, 3]
        for line in lines.itertuples():
            hits = int(top_k_accuracy_score(data.y_test, scores, k=line.k, normalize=False))
            low, high = scipy.stats.binomtest(hits, 300).proportion_ci()
            assert (line.accuracy, line.low, line.high) == pytest.approx((hits / 300, low, high))
    lines = ui.plot_loss_comparison(table).axes[0].lines
    assert [line.get_label() for line in lines] == ["GCE", "GCE (α = 0.2)"]
    assert {line.get_color() for line in lines} == {style.loss_colour("gce")}


def test_a_loss_that_takes_k_is_trained_at_each_k_below_the_number_of_classes(data):
    table = experiments.compare_losses(data, ["topk_hinge"], epochs=3, lr=0.01, progress=False)
    assert table.k.tolist() == [1, 2, 3] and set(table.loss) == {"topk_hinge"}
    for line in table.itertuples():
        model = tk.train(data.x_train, data.y_train, "topk_hinge", k=line.k, epochs=3, lr=0.01)
        scores = tk.predict_scores(model, data.x_test)
        assert line.accuracy == pytest.approx(top_k_accuracy_score(data.y_test, scores, k=line.k))


def test_losses_of_one_name_stay_apart(data):
    u = sympy.Symbol("u")
    mine = [tk.custom_loss(phi, "comp_sum") for phi in (sympy.log(1 + u), u / 2)]
    assert experiments.compare_losses(data, mine, [1], epochs=1).loss.nunique() == 2

    scores, labels = calibrated(300, 5)
    study = with_base(data, None, scores, y_test=labels)
    table = study.run(["scores"], losses=LOSSES)
    assert table.loss.tolist() == ["gce", "gce(alpha=0.2)"]
    for plot in (ui.plot_accuracy_cardinality, ui.plot_chosen_k):
        legend = [text.get_text() for text in plot(table).legends[0].texts]
        assert legend[-2:] == ["scores, loss gce", "scores, loss gce(alpha=0.2)"]
    ticks = ui.plot_selector_losses(table).axes[0].get_yticklabels()
    assert [tick.get_text() for tick in ticks] == ["GCE", "GCE (α = 0.2)"]
