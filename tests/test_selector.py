import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

import topklib as tk
from tests.conftest import calibrated
from topklib import sets
from topklib.sets import _network


def cost(sizes, scores, labels, lam=0.05):
    return np.mean((sizes < tk.label_ranks(scores, labels)) + lam * np.log(sizes))


def tempered_rule(scores, labels, new, lam=0.05):
    def risk(t):
        return -log_softmax(scores / t, 1)[np.arange(len(labels)), labels].mean()

    return sets.plug_in_k(new / minimize_scalar(risk, bounds=(0.1, 20)).x, lam=lam)


@pytest.mark.parametrize("too_sure", [pytest.param(1, marks=pytest.mark.slow), 8])
def test_on_few_rows_the_selector_is_as_good_as_the_plug_in_rule(too_sure):
    (scores, labels), (new, truth) = calibrated(1500), calibrated(10_000, seed=1)
    scores, new = too_sure * scores, too_sure * new
    rule = cost(tempered_rule(scores, labels, new), new, truth)
    alone = tk.CardinalitySelector().fit(scores, labels).predict_k(new)
    together = sets.selector_grid(scores, labels, new, [0.05, 0.2])[-1, 0]
    assert cost(alone, new, truth) < 1.02 * rule and cost(together, new, truth) < 1.02 * rule


def test_the_selector_mends_scores_that_no_temperature_can():
    scores, labels = calibrated(10_000)
    logs = log_softmax(scores, 1)
    scores = logs * np.where(logs.max(1, keepdims=True) > np.log(0.6), 0.25, 4)
    fit, (new, truth) = (scores[:5000], labels[:5000]), (scores[5000:], labels[5000:])
    chosen = tk.CardinalitySelector().fit(*fit).predict_k(new)
    assert cost(chosen, new, truth) < 0.95 * cost(tempered_rule(*fit, new), new, truth)


def test_the_papers_training_memorises_noise_and_the_default_does_not():
    scores, labels = calibrated(300)
    noise = np.random.default_rng(1).normal(size=(300, 50))
    rule = cost(tempered_rule(scores, labels, scores), scores, labels)
    for early_stopping in (False, True):
        options = {"epochs": 100, "early_stopping": early_stopping}
        alone = tk.CardinalitySelector(**options).fit(scores, labels, noise)
        grid = sets.selector_grid(
            scores, labels, scores, [0.05], features=noise, test_features=noise, **options
        )
        for sizes in (alone.predict_k(scores, noise), grid[-1, 0]):
            assert (cost(sizes, scores, labels) > 0.9 * rule) == early_stopping


@pytest.mark.slow
def test_given_epochs_are_all_run_and_the_default_stops(monkeypatch):
    judged, real = [], tk.selectors._BestAverage.judge
    monkeypatch.setattr(
        tk.selectors._BestAverage, "judge", lambda *a, **k: judged.append(1) or real(*a, **k)
    )
    tk.CardinalitySelector(epochs=150, hidden=16).fit(*calibrated(600))
    assert len(judged) == 150
    tk.CardinalitySelector().fit(*calibrated(600))
    assert len(judged) - 150 < 150


@pytest.mark.parametrize("given", [True, False], ids=["groups", "repeats"])
def test_held_out_rows_cut_no_group(given, monkeypatch):
    who = np.arange(900) % 300
    scores, labels = (x if given else x[who] for x in calibrated(900))
    parts, real = [], _network.fit
    monkeypatch.setattr(_network, "fit", lambda *a, **k: parts.append(k["held"]) or real(*a, **k))
    tk.CardinalitySelector(epochs=1).fit(scores, labels, groups=who if given else None)
    sets.selector_grid(scores, labels, scores, [0.1], epochs=1, groups=who if given else None)
    for held in parts:
        assert len(held) == 150 and len(set(who[held])) == 50
    assert len(parts) == 2


@pytest.mark.parametrize("rows", [1, 5, 6])
def test_a_handful_of_rows_gives_the_plug_in_rule(rows):
    new = calibrated(200, seed=1)[0]
    model = tk.CardinalitySelector(epochs=3).fit(*calibrated(rows))
    tempered = new / model.weights_["temperature"]
    assert np.mean(model.predict_k(new) == sets.plug_in_k(tempered)) == 1


@pytest.mark.slow
def test_only_the_leading_scores_and_the_rank_matter():
    scores, labels = calibrated(900, 300)
    logs, ranks = -np.sort(-log_softmax(scores, 1)), tk.label_ranks(scores, labels)
    rest = np.log(np.exp(logs[:, 128:]).sum(1, keepdims=True) / 172)
    flattened = np.hstack([logs[:, :128], rest - 1e-9 * np.arange(172)])
    hints = np.log(ranks)[:, None] + np.random.default_rng(0).normal(size=(900, 1))
    assert ranks.max() > 128
    for features in (None, hints):
        whole, reduced = (
            tk.CardinalitySelector(epochs=20).fit(s, y, features).predict_k(s, features)
            for s, y in ((scores, labels), (flattened, ranks - 1))
        )
        assert np.mean(whole == reduced) > 0.995


def test_a_selector_meets_a_mean_size():
    model = tk.CardinalitySelector(mean_size=2.5, epochs=2).fit(*calibrated(4000))
    assert model.predict_k(calibrated(4000, seed=1)[0]).mean() == pytest.approx(2.5, abs=0.15)
    for settings, message in [({"coverage": 0.9}, "not both"), ({"ks": [2, 4]}, "least k")]:
        with pytest.raises(ValueError, match=message):
            tk.CardinalitySelector(mean_size=1.5, **settings).fit(*calibrated(100))


@pytest.mark.parametrize("need", [{"coverage": 0.9}, {"mean_size": 2}])
def test_the_comparison_can_include_the_selector(need):
    scores, labels = calibrated(2000)
    given = tk.CardinalitySelector([1, 2, 3, 5], coverage=0.5, epochs=2)
    result = tk.compare_sets(scores, labels, selector=given, seed=3, **need)
    test = np.isin(np.arange(2000), result.test_rows)
    own = tk.CardinalitySelector([1, 2, 3, 5], epochs=2, seed=3, **need)
    sizes = own.fit(scores[~test], labels[~test]).predict_k(scores[test])
    line = result.table.loc["CardinalitySelector"]
    assert line.mean_size == sizes.mean() and line.ratio_low < line.ratio < line.ratio_high
    assert line.coverage == np.mean(tk.label_ranks(scores, labels)[test] <= sizes)
    assert given.coverage == 0.5 and not hasattr(given, "ks_")


def test_the_selector_joins_the_comparison_only_when_asked():
    plain, more = (tk.compare_sets(*calibrated(500), selector=flag).table for flag in (False, True))
    assert more.drop("CardinalitySelector").equals(plain)
    with pytest.raises(TypeError, match="selector must be"):
        tk.compare_sets(*calibrated(500), selector="no")
