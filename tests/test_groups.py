"""No row or subject serves two purposes, and repeated rows leave the guarantee whole."""

import warnings

import numpy as np
import pytest
import scipy.special

import topklib as tk
from tests.conftest import calibrated
from tests.test_sets import CONFORMAL, coarse, covered
from topklib import sets
from topklib.sets import _network, _second_model, baselines, estimates
from topklib.sets.base import SetPredictor
from topklib.sets.conformal import quantile


def subjects(count, copies, noise, seed=0):
    """Scores, labels, features and the subject of each row, in random order."""
    (scores, labels), rng = calibrated(count, seed=seed), np.random.default_rng(seed + 1000)
    features = rng.normal(size=(count, 20)) + 3 * np.eye(20)[labels]
    who = rng.permutation(np.repeat(np.arange(count), copies))
    scores, features = (x[who] + noise * rng.normal(size=x[who].shape) for x in (scores, features))
    return scores, labels[who], features, who


@pytest.fixture
def roles(monkeypatch):
    """For each purpose, a list with the first column of the rows that served it."""
    seen = {"train": [], "choose": [], "calibrate": []}

    def spy(owner, name, role, column):
        real = getattr(owner, name)

        def recorded(*args, **kwargs):
            seen[role].append(column(*args).astype(np.float32))
            return real(*args, **kwargs)

        monkeypatch.setattr(owner, name, recorded)

    spy(_second_model, "fit", "train", lambda features, *_: features[:, 0])
    spy(_network, "fit", "train", lambda rows, _: rows.scores[:, 0])
    spy(tk.AdaptiveTopK, "_choose_source", "choose", lambda _, rows, *__: rows.scores[:, 0])
    spy(estimates, "likeliest_temperature", "choose", lambda rows: rows.scores[:, 0])
    spy(baselines, "likeliest_temperature", "choose", lambda rows: rows.scores[:, 0])
    for owner in (SetPredictor, sets.Threshold):
        spy(owner, "_calibrate", "calibrate", lambda _, rows, *__: rows.scores[:, 0])
    monkeypatch.setattr(_second_model._loop, "epochs_for", lambda *_, **__: 1)
    return seen


def owners(seen, scores, who):
    """The subjects of each role."""
    owner = dict(zip(scores[:, 0].astype(np.float32), who, strict=True))
    return {role: {owner[x] for part in parts for x in part} for role, parts in seen.items()}


@pytest.mark.parametrize("copies, noise", [(1, 0), (2, 0), (3, 0.01)])
@pytest.mark.parametrize(
    "model, used",
    [
        (tk.AdaptiveTopK(0.9), ["train", "choose", "calibrate"]),
        (tk.CardinalitySelector(range(1, 11), coverage=0.9), ["train", "calibrate"]),
        (sets.Threshold(0.9, scale_temperature=True), ["choose", "calibrate"]),
    ],
)
def test_each_subject_has_one_role(model, used, copies, noise, roles):
    scores, labels, features, who = subjects(700, copies, noise)
    features[:, 0] = scores[:, 0]
    model.fit(scores, labels, features, who if noise else None)
    parts = owners(roles, scores, who)
    assert all(len(parts[role]) > 100 for role in used)
    assert sorted(subject for part in parts.values() for subject in part) == list(range(700))
    assert model.n_calibration_ == len(parts["calibrate"])


def test_rows_that_tune_do_not_calibrate():
    scores, labels = coarse(500, 0)
    for make in (sets.RAPS, tk.AdaptiveTopK):
        assert make(0.9, probabilities=True).fit(scores, labels).n_calibration_ == 400


@pytest.mark.parametrize("copies, noise", [(2, 0), (3, 0.01)])
def test_the_comparison_fits_on_no_test_subject(copies, noise, roles):
    scores, labels, features, who = subjects(1000, copies, noise)
    features[:, 0] = scores[:, 0]
    groups = [f"patient {i}" for i in who] if noise else None
    result = tk.compare_sets(scores, labels, features, coverage=0.9, groups=groups)
    # The second model's own threshold is only moved, on probabilities that are not these scores.
    roles["calibrate"] = [part for part in roles["calibrate"] if part.min() < 0]
    fitted, tested = set().union(*owners(roles, scores, who).values()), set(who[result.test_rows])
    assert (len(fitted), len(tested), len(fitted | tested)) == (700, 300, 1000)
    assert not any("repeated" in note for note in result.notes)
    assert any("exact copies" in note for note in result.notes) == (copies == 2)


def test_test_rows_that_cut_a_group():
    scores, labels, _, who = subjects(200, 2, 0)
    with pytest.raises(ValueError, match="cut a group"):
        tk.compare_sets(scores, labels, groups=who, test_rows=range(100))
    with pytest.raises(ValueError, match="of the 100 test rows are repeated.*groups="):
        tk.compare_sets(scores, labels, test_rows=range(100))
    whole = np.flatnonzero(who < 50)
    result = tk.compare_sets(scores, labels, coverage=0.8, groups=who, test_rows=whole)
    assert result.test_rows.tolist() == whole.tolist()


def test_the_grouped_quantile_by_hand():
    levels = np.arange(1.0, 10)
    assert quantile(levels.repeat(4), 0.8, np.arange(9).repeat(4)) == 8
    # Four groups need (4 + 1) · 0.6 = 3 of their weight, and 3/4 of the rows.
    assert quantile(levels, 0.6, np.array([0, 0, 0, 0, 0, 0, 1, 2, 3])) == 8
    assert quantile(levels[:8], 0.6, np.array([0, 1, 2, 2, 2, 3, 3, 3])) == 6
    # Nine groups are just enough for 90%, and need 9 of their weight for 85%, whatever their size.
    for coverage in (0.85, 0.9):
        assert quantile(levels.repeat(4), coverage, np.arange(9).repeat(4)) == 9
    # The easy half of the groups has most of the rows, and that buys nothing.
    unequal = np.arange(9).repeat([5, 5, 5, 5, 5, 1, 1, 1, 1])
    assert quantile(levels[unequal], 0.7, unequal) == 7
    huge = np.r_[np.arange(200), np.full(500, 200)]
    assert quantile(huge.astype(float), 0.5, huge) == 100
    assert quantile(np.arange(80.0), 0.9, np.arange(80) // 10) == np.inf


@pytest.mark.parametrize("make", CONFORMAL)
@pytest.mark.parametrize("given", [False, True])
def test_copies_change_no_threshold(make, given):
    scores, labels = calibrated(40)
    copies = np.arange(40).repeat(7)
    once = make(0.9).fit(scores, labels)
    again = make(0.9).fit(scores[copies], labels[copies], groups=copies if given else None)
    assert again.n_calibration_ == once.n_calibration_
    assert make is sets.RAPS or again.threshold_ == pytest.approx(once.threshold_, abs=1e-9)


@pytest.mark.parametrize("larger", ["easy", "hard"])
def test_unequal_groups_are_covered_by_subject_and_by_row(larger):
    scores, labels = calibrated(3000)
    easy = tk.label_ranks(scores, labels) == 1
    copies = np.where(easy == (larger == "easy"), 8, 1)
    rng, results = np.random.default_rng(0), []
    for _ in range(60):
        fit, test = np.split(rng.permutation(3000)[:450], [50])
        rows = fit.repeat(copies[fit])
        mask = sets.Threshold(0.9).fit(scores[rows], labels[rows]).predict_set(scores[test])
        hits = mask[np.arange(400), labels[test]]
        results.append([hits.mean(), np.average(hits, weights=copies[test])])
    assert 0.89 < np.mean(results, 0).min() < 0.94


def found(scores, labels, features=None, probabilities=True):
    """How many independent units a fit sees, if it warns of nothing."""
    with warnings.catch_warnings(action="error"):
        model = sets.APS(0.5, probabilities=probabilities).fit(scores, labels, features)
    return model.n_calibration_


def test_rows_that_are_equal_by_chance_are_not_merged():
    votes, labels = coarse(3000, 0)
    assert found(votes, labels) == 3000
    logits, labels = calibrated(3000, 2)
    assert found(scipy.special.softmax(logits, 1).round(2), labels) == 3000
    rng = np.random.default_rng(0)
    sure = np.eye(10)[rng.integers(10, size=3000)]
    assert found(sure, sure.argmax(1)) == 3000
    leaves = scipy.special.softmax(calibrated(40)[0], 1)[rng.integers(40, size=3000)]
    assert found(leaves, (np.log(leaves) + rng.gumbel(size=leaves.shape)).argmax(1)) == 3000
    scores, labels = calibrated(3000)
    for categories in (rng.integers(3, size=(3000, 6)), np.eye(10)[labels]):
        assert found(scores, labels, categories, False) == 3000


def test_copies_are_found_by_their_scores_or_by_their_features():
    scores, labels, features, who = subjects(300, np.arange(300) % 4 + 1, 0)
    other_folds = scores + np.random.default_rng(0).normal(size=scores.shape)
    assert found(scores, labels, None, False) == 300
    assert found(other_folds, labels, features, False) == 300
    assert found(other_folds, labels, features.round(), False) == 300
    second_opinions = np.where(np.arange(len(who)) % 3, labels, other_folds.argmax(1))
    assert found(other_folds, second_opinions, features, False) == 300


def test_near_copies_are_refused_until_groups_are_given():
    scores, labels, features, who = subjects(300, 5, 0.1)
    for given in (
        (scores, labels),
        (calibrated(1500)[0] + 5 * np.eye(10)[labels], labels, features),
    ):
        for fit in (sets.APS().fit, tk.CardinalitySelector(coverage=0.9).fit, tk.compare_sets):
            with pytest.raises(ValueError, match="repeated.*groups="):
                fit(*given)
    assert sets.APS().fit(scores, labels, groups=who).n_calibration_ == 300
    assert sets.APS().fit(scores, labels, groups=range(1500)).n_calibration_ == 1500
    assert tk.CardinalitySelector(epochs=1).fit(scores, labels).ks_ == [1, 2, 4, 8]  # no promise


def test_near_copies_are_natural_up_to_a_quarter_of_the_rows():
    few, many = (subjects(1000, 1 + (np.arange(1000) < pairs), 0.01) for pairs in (60, 250))
    assert found(*few[:2], None, False) == 1060
    with pytest.raises(ValueError, match=r"about [34]\d% of the rows"):
        found(*many[:2], None, False)


@pytest.mark.slow
def test_the_natural_near_copies_of_letter_are_not_refused(letter):
    data, base = letter
    for rows in (slice(300), slice(3000), slice(None)):
        given = base.out_of_fold[rows], data.y_train[rows], data.x_train[rows]
        assert found(*given, False) > 0.9 * len(given[1])


def test_independent_rows_are_not_refused():
    for n in (2, 3, 100):
        scores, labels = calibrated(2000, n)
        assert found(scores, labels, scores[:, :2], False) == 2000


@pytest.mark.slow
def test_near_copies_in_groups_are_covered_on_new_subjects():
    scores, labels, features, who = subjects(600, 5, 0.01)
    model = tk.AdaptiveTopK(0.9).fit(scores, labels, features, who)
    new, labels, features, _ = subjects(3000, 1, 0.01, seed=1)
    assert model.source_ == "features" and covered(model, new, labels, features) > 0.86


def test_intervals_count_groups():
    scores, labels = calibrated(300)
    mask, copies = sets.Threshold(0.8).fit(scores, labels).predict_set(scores), np.arange(1500) // 5
    for each in (mask, np.ones_like(mask)):
        once = tk.evaluate_sets(each, labels)
        again = tk.evaluate_sets(each[copies], labels[copies], groups=copies)
        assert again.size_interval == pytest.approx(once.size_interval)
        assert again.coverage_interval == pytest.approx(once.coverage_interval, abs=1e-3)
        assert np.allclose(again.by_class.low, once.by_class.low, atol=0.01)
    once, again = (
        tk.compare_sets(scores[rows], labels[rows], coverage=0.8).table
        for rows in (np.arange(300), copies)
    )
    assert np.allclose(again.loc["APS"], once.loc["APS"], rtol=0.03)


def test_bad_groups():
    scores, labels = calibrated(30)
    with pytest.raises(ValueError, match=r"each of 30 rows, not shape \(29,\)"):
        sets.APS().fit(scores, labels, groups=range(29))
    with pytest.raises(ValueError, match="missing value in row 29"):
        sets.APS().fit(scores, labels, groups=["a"] * 29 + [None])
    with pytest.raises(ValueError, match="30 rows in 1 groups are too few"):
        tk.compare_sets(scores, labels, groups=np.zeros(30))
    with pytest.raises(ValueError, match="3 rows when a group"):
        tk.CardinalitySelector(coverage=0.9).fit(scores, labels, groups=np.arange(30) % 3)
