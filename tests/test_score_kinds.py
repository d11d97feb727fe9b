"""A fitted predictor reads logits and probabilities rightly, or refuses."""

import warnings

import numpy as np
import pytest
import scipy.special

import topklib as tk
from tests.conftest import calibrated
from tests.test_sets import covered, selector
from topklib import sets

SCORES, LABELS = calibrated(600)
P = scipy.special.softmax(SCORES, 1)
FITS = [
    sets.Threshold(0.9).fit,
    selector().fit,
    lambda s, y: tk.compare_sets(s, y, coverage=0.9),
    lambda s, y: sets.selector_grid(s, y, s, [0.1], epochs=1),
]


@pytest.mark.parametrize("make", [sets.Threshold, tk.AdaptiveTopK, selector])
def test_either_kind_gives_the_same_sets(make):
    new = calibrated(300, seed=1)[0]
    wanted = make(coverage=0.9, probabilities=False).fit(SCORES, LABELS).predict_set(new)
    for fit in (SCORES, P):
        model = make(coverage=0.9).fit(fit, LABELS)
        assert model.probabilities_ == (fit is P)
        for given in (new, scipy.special.softmax(new, 1)):
            assert np.array_equal(model.predict_set(given), wanted)
            assert np.array_equal(model.predict_set(given[:1]), wanted[:1])


@pytest.mark.parametrize(
    "fit, stated, new, message",
    [
        (SCORES, None, 100 * P, "percentages"),
        (SCORES, None, 100 * P[:1], "percentages"),
        (P, None, 100 * P, "percentages"),
        (P, None, 30 * P[:1], "fitted on probabilities"),
        (30 * P, None, P[:1], "fitted on logits"),
        (SCORES, False, P, "fitted on logits"),
        (P, True, SCORES[:1], "does not hold probabilities"),
    ],
)
def test_scores_in_doubt_are_refused(fit, stated, new, message):
    with pytest.raises(ValueError, match=message):
        sets.Threshold(0.9, probabilities=stated).fit(fit, LABELS).predict_k(new)


def test_the_callers_word_settles_the_kind():
    as_logits = sets.Threshold(0.9, probabilities=False).fit(P, LABELS)
    assert np.array_equal(as_logits.predict_set(P), as_logits.predict_set(P - 5))
    model = sets.Threshold(0.9, probabilities=False).fit(SCORES, LABELS)
    assert model.predict_k(np.eye(10)[:1]).tolist() == model.predict_k(np.eye(10)[:1] - 5).tolist()
    assert covered(model.set_params(probabilities=True), P, LABELS) == pytest.approx(0.9, abs=0.01)


@pytest.mark.parametrize("fit", FITS)
def test_distances_are_refused(fit):
    for distances in (-SCORES, 1000 * (20 - SCORES), scipy.special.softmax(-SCORES, 1)):
        with pytest.raises(ValueError, match="worse than chance.*negate"):
            fit(distances, LABELS)


def test_useless_scores_cover_and_get_a_warning_at_the_callers_line():
    with pytest.warns(UserWarning, match="no better than chance") as caught:
        model = sets.Threshold(0.9).fit(SCORES, LABELS[::-1])
    assert [each.filename for each in caught] == [__file__]
    assert covered(model, calibrated(600, seed=1)[0], LABELS) > 0.86


def test_a_class_that_always_comes_first_is_not_chance():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(5000, 3)) + [7, 0, 0]
    labels = np.where(rng.random(5000) < 0.9, 0, 1 + scores[:, 1:].argmax(1))
    scores[labels > 0, 0] -= 2
    scores[:, 0] = np.maximum(scores[:, 0], scores.max(1) + 0.1)
    with warnings.catch_warnings(action="error"):
        assert sets.Threshold().fit(scores, labels).n_calibration_ == 5000
