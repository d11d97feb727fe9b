import functools

import numpy as np
import pytest
import scipy.special
import scipy.stats
import torch
from mapie.classification import SplitConformalClassifier
from mapie.conformity_scores import RAPSConformityScore
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import topklib as tk
from tests.conftest import calibrated
from tests.given import Given
from topklib import sets
from topklib.sets.estimates import likelier
from topklib.sets.evaluation import half_width
from topklib.sets.nested import Rows, entry_rates

CONFORMAL = [tk.AdaptiveTopK, sets.Threshold, sets.APS, sets.RAPS, sets.FixedTopK]
SLOW = pytest.mark.slow


def selector(**settings):
    return tk.CardinalitySelector(range(1, 11), epochs=2, hidden=8, **settings)


def coarse(rows, seed):
    """The votes of five trees: ties and zeros everywhere, and labels that often got no vote."""
    scores, labels = calibrated(rows, seed=seed)
    return np.random.default_rng(seed).multinomial(5, scipy.special.softmax(scores, 1)) / 5, labels


def hinted(rows, seed=0):
    """Scores, labels, and features that nearly give the labels away."""
    scores, labels = calibrated(rows, seed=seed)
    noise = np.random.default_rng(seed + 100).normal(size=(rows, 10))
    return scores, labels, noise + 5 * np.eye(10)[labels]


@functools.cache
def hinted_model(keep_rows=False):
    return tk.AdaptiveTopK(0.9, keep_rows=keep_rows).fit(*hinted(700))


def covered(model, scores, labels, features=None):
    return model.predict_set(scores, features)[np.arange(len(labels)), labels].mean()


@pytest.mark.parametrize(
    "make, rows, ties",
    [
        (sets.Threshold, 25, False),
        (sets.APS, 25, True),
        pytest.param(tk.AdaptiveTopK, 25, False, marks=SLOW),
        pytest.param(tk.AdaptiveTopK, 700, True, marks=SLOW),
        pytest.param(sets.Threshold, 25, True, marks=SLOW),
        pytest.param(sets.RAPS, 25, False, marks=SLOW),
        pytest.param(sets.FixedTopK, 25, False, marks=SLOW),
        pytest.param(selector, 25, True, marks=SLOW),
    ],
)
@pytest.mark.filterwarnings("ignore:The scores are no better")
def test_mean_coverage_over_100_splits(make, rows, ties):
    scores, labels = coarse(4000, 0) if ties else calibrated(4000)
    rng, results = np.random.default_rng(1), []
    for seed in range(100):
        fit, test = np.split(rng.permutation(4000)[: rows + 400], [rows])
        model = make(coverage=0.9, seed=seed).fit(scores[fit], labels[fit], groups=range(rows))
        results.append(covered(model, scores[test], labels[test]))
    error = 3 * scipy.stats.sem(results)
    assert 0.9 - error <= np.mean(results) <= 0.9 + 1 / (model.n_calibration_ + 1) + error


@pytest.mark.parametrize("make", [*CONFORMAL, selector])
def test_sets_are_prefixes_that_ignore_the_batch(make):
    scores, labels = coarse(300, 0)
    model = make(coverage=0.9, probabilities=True).fit(scores, labels)
    mask, sizes = model.predict_set(scores), model.predict_k(scores)
    for row, order, k in zip(mask, tk.topk_labels(scores, 10), sizes, strict=True):
        assert k >= 1 and set(row.nonzero()[0]) == set(order[:k])
    assert [model.predict_k(row[None])[0] for row in scores[:40]] == sizes[:40].tolist()
    assert (
        clone(model).fit(scores, labels).predict_k(torch.tensor(scores)).tolist() == sizes.tolist()
    )


@pytest.mark.parametrize("make", CONFORMAL)
def test_mean_size(make):
    (scores, labels), (new, _) = calibrated(2000), calibrated(2000, seed=1)
    for size in (1, 2.5, 99):
        assert make(mean_size=size).fit(scores, labels).predict_k(new).mean() == pytest.approx(
            min(size, 10), abs=0.1
        )


def test_too_few_rows_are_never_silent():
    scores, labels = calibrated(4)
    for make in CONFORMAL:
        with pytest.warns(UserWarning, match="at least 9 calibration rows"):
            assert make(0.9).fit(scores, labels).predict_set(scores).all()
    with pytest.raises(ValueError, match="at least 9 calibration rows"):
        selector(coverage=0.9).fit(scores, labels)


def test_the_conformal_rank_is_exact():
    assert sets.conformal_threshold(np.arange(1, 21) / 20, 0.9) == 0.95
    assert sets.conformal_threshold(np.arange(1, 100), 0.55) == 55  # 100 * 0.55 > 55 in floats


@pytest.mark.parametrize(
    "make, score", [(sets.Threshold, "lac"), (sets.APS, "aps"), (sets.RAPS, RAPSConformityScore())]
)
def test_baselines_match_mapie(make, score):
    scores, labels = calibrated(12_000, 20)
    p, fit, test = scipy.special.softmax(scores, 1), slice(7999), slice(7999, None)
    reference = SplitConformalClassifier(
        Given().fit(p, labels), 0.9, score, prefit=True, random_state=0
    )
    options = {} if score == "lac" else {"include_last_label": "randomized"}
    theirs = reference.conformalize(p[fit], labels[fit]).predict_set(
        p[test], conformity_score_params=options
    )[1][..., 0]
    ours = (
        make(0.9, probabilities=True, allow_empty=True)
        .fit(p[fit], labels[fit])
        .predict_set(p[test])
    )
    assert (ours == theirs).mean() > (0.9999 if score == "lac" else 0.95)
    ours, theirs = (tk.evaluate_sets(mask, labels[test]) for mask in (ours, theirs))
    assert ours.coverage == pytest.approx(theirs.coverage, abs=0.02)
    # The two libraries tune RAPS's penalty on different rows, and may choose differently.
    assert (0.85 if make is sets.RAPS else 0.95) < ours.mean_size / theirs.mean_size < 1.05


@pytest.mark.parametrize("kind", ["logits", "huge", "probabilities", "ties"])
@pytest.mark.parametrize("coverage", [0.3, 0.9, 0.999])
@pytest.mark.parametrize("allow_empty", [False, True])
def test_the_threshold_is_the_same_without_sorting(kind, coverage, allow_empty, monkeypatch):
    logits, labels = calibrated(1100, 12)
    p = scipy.special.softmax(logits, 1)
    scores = {"logits": logits, "huge": logits + 1e7, "probabilities": p, "ties": p.round(1)}[kind]
    scores, given = scores.astype(np.float32), kind in ("probabilities", "ties")
    model = sets.Threshold(coverage, probabilities=given, allow_empty=allow_empty)
    quick = model.fit(scores, labels).threshold_, model.predict_set(scores)
    monkeypatch.setattr(sets.Threshold, "_needs_no_sort", lambda *_: False)
    assert model.fit(scores, labels).threshold_ == pytest.approx(quick[0], abs=1e-11)
    assert np.array_equal(model.predict_set(scores), quick[1])


def test_a_mean_size_is_exact_over_many_chunks():
    scores, labels = calibrated(3000, 400)
    assert sets.Threshold(mean_size=3).fit(scores, labels).predict_k(scores).sum() == 9000


def test_temperature_scaling_finds_the_temperature():
    scores, labels = calibrated(10_000)
    assert sets.Threshold(scale_temperature=True).fit(
        3 * scores, labels
    ).temperature_ == pytest.approx(3, rel=0.1)


def test_adaptive_repairs_misleading_scores_and_leaves_good_ones():
    scores, labels = calibrated(5000, 30)
    erratic = scores * np.random.default_rng(1).lognormal(size=(5000, 1))
    good, repaired = (tk.AdaptiveTopK().fit(each, labels) for each in (scores, erratic))
    assert (good.source_, repaired.source_) == ("scores", "recalibrated scores")
    threshold = sets.Threshold().fit(erratic, labels)
    assert repaired.predict_k(erratic).mean() < 0.8 * threshold.predict_k(erratic).mean()


def test_the_estimate_finds_the_probabilities_behind_timid_scores():
    scores, labels = calibrated(3000)
    model = tk.AdaptiveTopK().fit(scores / 4, labels)
    assert np.allclose(model.predict_proba(scores / 4), scipy.special.softmax(scores, 1), atol=0.2)
    assert tk.AdaptiveTopK().fit(scores.round() / 4, labels).temperature_ == pytest.approx(
        0.25, rel=0.2
    )


def test_an_estimate_is_likelier_only_beyond_two_standard_errors():
    rows = Rows.checked(np.tile([1.0, 0], (100, 1)), False, None, np.zeros(100))
    old, noise = torch.zeros(100, 2), torch.tensor([1.0, -1]).repeat(50)[:, None]
    assert [likelier(old + noise + gain, old, rows) for gain in (0.15, 0.25)] == [False, True]


def test_a_poor_step_is_pooled_with_the_next_by_width():
    assert entry_rates(np.array([[1.0, 9, 1]]), np.array([1.0, 3, 2])).tolist() == [[2.5, 2.5, 0.5]]


def test_a_threshold_can_cut_a_tie_between_rows():
    scores = np.tile([0.6, 0.4] + [0] * 8, (1000, 1))
    scores = np.random.default_rng(0).permuted(scores, axis=1)
    model = sets.Threshold(mean_size=1.5, probabilities=True).fit(scores, scores.argmax(1))
    assert model.predict_k(scores).mean() == pytest.approx(1.5, abs=0.03)


def test_adaptive_uses_features_that_help():
    model, (scores, labels, hints) = hinted_model(), hinted(1000, seed=1)
    sizes = model.predict_k(scores, hints)
    assert sizes.mean() < 0.85 * sets.Threshold(0.9).fit(scores, labels).predict_k(scores).mean()
    assert covered(model, scores, labels, hints) > 0.86
    for row, x, k in zip(scores[:20], hints[:20], sizes[:20], strict=True):
        why = model.explain(row, x)
        assert why["in set"].sum() == k and why["in set"].equals(why.gain >= why.price)
    for features, message in (
        (None, "pass features="),
        (hints[:, :3], "3 columns"),
        (hints[:5], r"\(5, 10\)"),
    ):
        with pytest.raises(ValueError, match=message):
            model.predict_k(scores, features)


def test_adaptive_drops_features_that_do_not():
    scores, labels = calibrated(700)
    model = tk.AdaptiveTopK(0.9).fit(scores, labels, calibrated(700, seed=1)[0])
    assert model.source_ == "scores" and model.n_features_ == 0 and "features" in model.validation_


@SLOW
def test_the_selector_halves_the_size_on_letter(letter):
    data, base = letter
    model = tk.CardinalitySelector().fit(base.out_of_fold, data.y_train, data.x_train)
    result = tk.evaluate_sets(model.predict_set(base.test, data.x_test), data.y_test)
    assert model.ks_ == [1, 2, 4, 8, 16] and result.coverage > 0.9
    assert result.mean_size < 0.6 * sets.fixed_k_size(base.test, data.y_test, result.coverage)


@pytest.mark.filterwarnings("ignore:The scores are no better")
@pytest.mark.parametrize("loss", tk.LOSSES)
def test_every_loss_trains_a_selector(loss):
    hard = np.arange(600) % 2
    scores = np.tile([3.0, 2, 1], (600, 1))
    model = tk.CardinalitySelector([1, 2], lam=1, loss=loss, epochs=30).fit(
        scores, hard, hard[:, None]
    )
    sizes = model.predict_k(scores, hard[:, None]).tolist()
    # The ρ-margin loss is flat on both sides, and may stall at the best fixed k.
    assert sizes == (hard + 1).tolist() or (loss == "rho_margin" and sizes == [1] * 600)


def test_a_selector_whose_sizes_are_too_small_for_the_coverage_says_so():
    scores, labels = calibrated(4000)
    for ks in ([1], [1, 2]):
        with pytest.warns(UserWarning, match="add a larger k"):
            model = tk.CardinalitySelector(ks, coverage=0.95, epochs=2).fit(scores, labels)
        assert covered(model, *calibrated(4000, seed=1)) == pytest.approx(0.95, abs=0.02)


@pytest.mark.filterwarnings("ignore:The top-1 sets")
def test_the_rows_that_get_all_labels_are_the_least_sure():
    scores, labels = calibrated(1000)
    sizes = tk.CardinalitySelector([1], coverage=0.9).fit(scores, labels).predict_k(scores)
    top = scipy.special.softmax(scores, 1).max(1)
    assert top[sizes == 10].max() < top[sizes == 1].min() + 1e-5


@SLOW
def test_a_grid_of_selectors_is_nearly_bayes():
    (scores, labels), (new, _) = calibrated(6000), calibrated(1000, seed=1)
    lams, ks = [0.02, 0.3], [1, 2, 4, 8]
    grid = sets.selector_grid(scores, labels, new, lams, epochs=15)
    for i in range(4):
        for j, lam in enumerate(lams):
            costs = tk.theory.expected_costs(scipy.special.softmax(new, 1), new, ks[: i + 1], lam)
            assert (
                np.mean(costs[np.arange(1000), np.searchsorted(ks, grid[i, j])] - costs.min(1))
                < 0.006
            )
            assert np.array_equal(
                sets.plug_in_k(new, ks[: i + 1], lam), np.array(ks)[costs.argmin(1)]
            )


def test_the_plug_in_rule_gives_a_tie_to_the_larger_k():
    p = [[0.5, 0.25, 0.25], [0.625, 0.25, 0.125], [0.75, 0.125, 0.125]]
    sizes = sets.plug_in_k(p, [1, 2, 3], 0.25, "linear", probabilities=True)
    assert sizes.tolist() == [3, 2, 1]


def test_estimator_conventions_and_errors():
    scores, labels = calibrated(100)
    with pytest.raises(NotFittedError):
        tk.AdaptiveTopK().predict_k(scores)
    model = tk.AdaptiveTopK().fit(scores, labels)
    before = model.predict_k(scores)
    for params, message in [
        ({"coverage": 95}, r"\(0, 1\)"),
        ({"coverage": 0.9, "mean_size": 2}, "not both"),
        ({"coverage": None, "mean_size": 0.5}, "mean_size"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.set_params(**params).fit(scores, labels)
    assert np.array_equal(model.predict_k(scores), before)
    with pytest.raises(ValueError, match="3 columns.*10 classes"):
        model.predict_k(scores[:, :3])
    with pytest.raises(ValueError, match="row 0 of scores does not hold probabilities"):
        tk.AdaptiveTopK(probabilities=True).fit(scores, labels)


def test_evaluation_by_hand():
    mask = np.array([[1, 0, 0], [1, 1, 0], [0, 1, 1], [0, 0, 1]], dtype=bool)
    result = tk.evaluate_sets(mask, ["x", "x", "x", "z"], classes=["x", "y", "z"])
    assert (result.coverage, result.mean_size) == (0.75, 1.5)
    assert result.coverage_interval == pytest.approx(scipy.stats.binomtest(3, 4).proportion_ci())
    half = scipy.stats.norm.ppf(0.975) * scipy.stats.sem([1, 2, 2, 1])
    assert result.size_interval == pytest.approx((1.5 - half, 1.5 + half), abs=1e-4)
    assert half_width(np.array([1, 2, 2, 1])) == pytest.approx(half, abs=1e-4)
    assert result.by_class.coverage.to_dict() == {"x": 2 / 3, "z": 1}
    assert result.by_size[["rows", "coverage"]].to_dict("list") == {
        "rows": [2, 2],
        "coverage": [1, 0.5],
    }


def test_the_comparison_is_at_equal_coverage():
    scores, labels = calibrated(4000)
    result = tk.compare_sets(scores, labels, coverage=0.9)
    p, y = scipy.special.softmax(scores[result.test_rows], 1), labels[result.test_rows]
    top = p == p.max(1, keepdims=True)
    cut = np.sort(np.where(top, 2, p)[np.arange(1200), y])[120]
    assert result.table.matched_size["threshold"] == pytest.approx(
        (top | (p >= cut)).sum(1).mean(), abs=0.01
    )
    assert result.table.matched_size["fixed top-k"] == pytest.approx(
        sets.fixed_k_size(p, y, 0.9), abs=0.1
    )
    assert (
        result.table.ratio["AdaptiveTopK"] == 1 and "threshold is enough" in result.recommendation
    )


def test_the_comparison_explains_excess_coverage():
    scores, labels = calibrated(2000)
    assert "top label alone" in tk.compare_sets(scores, labels, coverage=0.3).notes[0]
    same = np.tile([0.5, 0.5, 0], (2000, 1))
    assert "ties" in tk.compare_sets(same, labels % 2, coverage=0.7, probabilities=True).notes[-1]
    assert "19 calibration rows" in tk.compare_sets(scores[:8], labels[:8]).notes[0]
