"""`compare_sets` recommends the simplest thing that meets the need, and says what it delivers."""

import re

import numpy as np
import pytest
import scipy.special
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier

import topklib as tk
from tests.conftest import calibrated
from tests.test_sets import hinted
from topklib.sets.nested import Rows


def three_suspects(rows):
    """The label is one of the best three, and the scores say no more than that."""
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(rows, 10))
    suspects = rng.random((rows, 10)).argsort(1)[:, :3]
    np.put_along_axis(scores, suspects, 10 + rng.normal(size=(rows, 3)) / 100, 1)
    return scores, suspects[:, 0]


def timid(rows):
    scores, labels = calibrated(rows, 30)
    return scores / 8, labels


@pytest.mark.parametrize(
    "make, need, name",
    [
        (calibrated, {"coverage": 0.5}, "top label"),
        (calibrated, {"mean_size": 1}, "top label"),
        (three_suspects, {"coverage": 0.995}, "top-3"),
        (three_suspects, {"mean_size": 5}, "top-3"),
        (calibrated, {"coverage": 0.9}, "threshold"),
        (calibrated, {"mean_size": 2}, "threshold"),
        (timid, {"coverage": 0.9}, "threshold with temperature"),
    ],
)
def test_the_simplest_is_recommended_and_described_as_delivered(make, need, name, tmp_path):
    scores, labels = make(3000)
    result = tk.compare_sets(scores, labels, **need)
    assert result.recommended_name == name and isinstance(result.model, tk.AdaptiveTopK)
    result.recommended.save(tmp_path / "recommended.npz")
    rows = result.test_rows
    mask = tk.load(tmp_path / "recommended.npz").predict_set(scores[rows])
    coverage, size = mask[np.arange(len(rows)), labels[rows]].mean(), mask.sum(1).mean()
    delivered = result.recommended_evaluation
    assert (delivered.coverage, delivered.mean_size) == (coverage, size)
    lead, matched = result.recommendation.split("For comparison only")
    assert lead.startswith("You asked for") and f"cover {coverage:.1%}" in lead
    assert f"with {size:.2f} labels" in lead
    assert f"AdaptiveTopK {result.table.matched_size['AdaptiveTopK']:.2f}" in matched
    assert result.evaluation.mean_size == result.model.predict_k(scores[rows]).mean()
    assert result.warnings == [] and ("enough" in lead) <= ("coverage" in need)
    if name.startswith("top"):
        assert set(result.recommended.predict_k(calibrated(20_000, seed=5)[0])) == {size}
    if name == "threshold":
        p = scipy.special.softmax(scores, 1)
        assert np.array_equal(followed(lead, p), result.recommended.predict_set(scores))


def followed(advice, p):
    """The sets of someone who does as the advice says."""
    cut = float(re.search(r"at least ([\d.e-]+\d)", advice)[1])
    return (p >= cut) | (np.arange(p.shape[1]) == tk.topk_labels(p, 1))


def test_adaptive_sets_are_recommended_where_they_are_clearly_shorter():
    scores, labels, hints = hinted(1000)
    result = tk.compare_sets(scores, labels, hints, coverage=0.9)
    assert result.recommended is result.model and result.recommended_name == "AdaptiveTopK"
    assert result.recommended_evaluation is result.evaluation
    assert "Use AdaptiveTopK" in result.recommendation and "second model" in result.recommendation


def test_a_lead_within_the_noise_is_no_reason_for_a_harder_method():
    results = dict.fromkeys(["threshold", "APS", "AdaptiveTopK"], tk.evaluate_sets([[1, 1]], [0]))
    reference, noise = np.full(201, 4.0), np.r_[0, np.linspace(-1, 1, 200)]
    for aps, ours, choice in (
        (3.8 + noise, 3.7 + noise, "threshold"),
        (3.8 + noise / 10, 3.79 + noise / 10, "APS"),
        (3.8 + noise / 10, 3.6 + noise / 10, "AdaptiveTopK"),
    ):
        sizes = {"threshold": reference, "APS": aps, "AdaptiveTopK": ours}
        assert tk.sets._advice.shortest_method(sizes, results) == choice


def test_doubts_stand_out():
    scores, labels = calibrated(3000)
    guessing = tk.compare_sets(scores, labels[::-1])
    assert "chance" in guessing.recommendation and "enough" not in guessing.recommendation
    few = tk.compare_sets(scores[:12], labels[:12])
    assert "all labels" in few.recommendation and "enough" not in few.recommendation
    labels[2000:2300] = 0
    drifted = tk.compare_sets(scores, labels, test_rows=range(2000, 3000))
    for result, words in ((guessing, "chance"), (few, "19 calibration"), (drifted, "below")):
        (warning,) = result.warnings
        assert words in warning and warning in result.notes


def test_the_interval_of_a_ratio_holds_95_percent_of_the_resamples():
    ratio = tk.sets._traces.ratio(np.r_[7.0, np.arange(201)], np.full(202, 2.0))
    assert ratio == pytest.approx((3.5, 2.5, 97.5))


@pytest.mark.parametrize(
    "voters, rows",
    [
        (KNeighborsClassifier(5), 800),
        (KNeighborsClassifier(5), 6000),
        pytest.param(RandomForestClassifier(30, random_state=0), 800, marks=pytest.mark.slow),
        pytest.param(RandomForestClassifier(30, random_state=0), 6000, marks=pytest.mark.slow),
    ],
)
def test_adaptive_sets_on_votes_are_as_short_as_any_baseline(voters, rows):
    data = tk.load_dataset("letter")
    voters.fit(data.x_train[:2000], data.y_train[:2000])
    votes, labels = voters.predict_proba(data.x_train[-rows:]), data.y_train[-rows:]
    result = tk.compare_sets(votes, labels, coverage=0.97, probabilities=True)
    sizes = result.table.matched_size
    assert sizes["AdaptiveTopK"] <= 1.05 * sizes.drop("AdaptiveTopK").min()
    assert result.recommended_evaluation.mean_size < 1.4 * result.table.mean_size.min()


@pytest.mark.parametrize("votes, coverage", [(10, 0.99), (10, 0.9), (1000, 0.9), (10**7, 0.9)])
def test_a_cut_is_stated_only_if_it_gives_the_saved_sets(votes, coverage):
    scores, labels = calibrated(1000, 20)
    p = np.random.default_rng(0).multinomial(votes, scipy.special.softmax(scores, 1)) / votes
    model = tk.sets.Threshold(coverage).fit(p, labels)
    advice = tk.sets._advice.instruction("threshold", model, Rows(p, True), None)
    mask = model.predict_set(p)
    further = mask & (np.arange(20) != tk.topk_labels(p, 1))
    a_cut_exists = p[further].min() > p[~mask].max()
    assert a_cut_exists == (votes == 10**7) == ("at least" in advice) != ("saved" in advice)
    if a_cut_exists:
        assert np.array_equal(followed(advice, p), mask)
