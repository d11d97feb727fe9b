"""Coverage for each class, and the headline where one class falls short."""

import numpy as np
import pytest
import scipy.special
from mapie.classification import SplitConformalClassifier

import topklib as tk
from tests.conftest import calibrated
from tests.given import Given, rare_classes
from topklib import sets


@pytest.mark.filterwarnings("ignore:WARNING. your conformalization")
def test_each_class_has_the_threshold_that_mapie_finds_on_its_rows():
    scores, labels = calibrated(3000, 5)
    p, new = (scipy.special.softmax(x, 1) for x in (scores, calibrated(2000, 5, seed=1)[0]))
    # With 10 j − 1 rows of a class, both libraries' ways to round the rank agree.
    members = [np.flatnonzero(labels == label)[: 199 + 50 * label] for label in range(5)]
    rows = np.concatenate(members)
    model = sets.Threshold(0.9, per_class=True, allow_empty=True).fit(p[rows], labels[rows])
    for label, own in enumerate(members):
        theirs = SplitConformalClassifier(Given().fit(p, labels), 0.9, "lac")
        wanted = theirs.conformalize(p[own], labels[own]).predict_set(new)[1][:, label, 0]
        assert np.array_equal(model.predict_set(new)[:, label], wanted)


@pytest.mark.parametrize("make", [sets.Threshold, sets.APS, sets.RAPS, sets.FixedTopK])
def test_rare_classes_are_covered(make):
    fit, (new, truth) = rare_classes(8000, 0), rare_classes(10_000, 1)
    plain, each = (
        tk.evaluate_sets(make(per_class=flag).fit(*fit).predict_set(new), truth)
        for flag in (False, True)
    )
    assert plain.by_class.coverage[[8, 9]].max() < 0.8 and each.by_class.coverage.min() > 0.89
    assert each.coverage < 0.965


def test_all_ways_to_ask_give_the_same_sets(tmp_path):
    scores, labels = rare_classes(2000, 0)
    sets.Threshold(0.9, per_class=True).fit(scores, labels).save(tmp_path / "model.npz")
    model, new = tk.load(tmp_path / "model.npz"), scores[:50]
    mask = model.predict_set(new)
    assert model.predict_k(new).tolist() == mask.sum(1).tolist()
    skipped = 0
    for row, members, names in zip(new, mask, model.predict_labels(new), strict=True):
        why = model.explain(row)
        assert names == sorted(np.flatnonzero(members), key=lambda j: -row[j])
        assert (
            names == why.label[why["in set"]].tolist() == why.label[why.gain >= why.price].tolist()
        )
        assert names[0] == row.argmax()
        skipped += not why["in set"].is_monotonic_decreasing
    assert skipped


def test_a_class_with_too_few_rows_or_groups_is_in_every_set():
    scores, labels = calibrated(600, 4)
    rows = np.r_[np.flatnonzero(labels < 2), np.flatnonzero(labels == 2)[:8]]
    with pytest.warns(UserWarning, match="Every set holds '2', '3': a class needs 9"):
        model = sets.Threshold(0.9, per_class=True).fit(scores[rows], labels[rows])
    assert model.predict_set(scores).all(0).tolist() == [False, False, True, True]
    who = np.where(labels == 1, np.arange(600) % 8, np.arange(600))
    with pytest.warns(UserWarning, match="Every set holds '1':"):
        model.fit(scores, labels, groups=who)
    with pytest.raises(ValueError, match="no mean_size"):
        sets.Threshold(mean_size=2, per_class=True).fit(scores, labels)


def test_the_headline_names_a_class_that_falls_short():
    scores, labels = rare_classes(6000, 0)
    plain, each = (tk.compare_sets(scores, labels, per_class=flag) for flag in (False, True))
    by_class = plain.recommended_evaluation.by_class.coverage
    headline = plain.recommendation.splitlines()[0]
    assert f"class '{by_class.idxmin()}' is covered only {by_class.min():.1%}" in headline
    assert by_class.idxmin() >= 8 and "--per-class" in headline
    assert each.recommended.per_class and "--per-class" not in each.recommendation
    assert each.recommended_evaluation.by_class.coverage[[8, 9]].min() > 0.85
    assert f"needs {plain.table.mean_size['threshold']:.2f} labels" in each.recommendation
    assert each.table.mean_size[each.recommended_name] == each.recommended_evaluation.mean_size


@pytest.mark.parametrize("hits, named", [(15, True), (17, False)])
def test_a_class_is_named_only_if_its_whole_interval_is_below_the_need(hits, named):
    mask = np.repeat([[True, False], [False, True], [True, False]], [500, hits, 20 - hits], axis=0)
    result = tk.evaluate_sets(mask, [0] * 500 + [1] * 20)  # the upper ends are 0.91 and 0.97
    assert ("class '1'" in sets._advice.worst_class(result, 0.95, per_class=False)) == named
