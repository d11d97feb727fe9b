"""Section 6 on a user's data and base model: its bases, its verdict, and going on after a stop."""

import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.special
import torch
from sklearn.datasets import make_circles
from sklearn.frozen import FrozenEstimator
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC

import topklib as tk
from tests.conftest import calibrated
from topklib import experiments, sets, ui
from topklib.cli import main
from topklib.experiments import _baselines, _bases, _selectors
from topklib.experiments._baselines import Baselines
from topklib.training import BaseScores


def stored(tmp_path, rows=4000, n=12, sharpness=2.5, **settings):
    scores, labels = calibrated(rows, n, sharpness=sharpness)
    np.savez(tmp_path / "mine.npz", scores=scores, labels=labels)
    return experiments.Experiment.from_scores(tmp_path / "mine.npz", epochs=2, **settings)


def test_each_kind_of_base_is_trained_and_never_sees_its_own_fold():
    x, y = make_circles(300, noise=0.05, factor=0.4, random_state=0)
    data = tk.data.Dataset("rings", x[:200], y[:200], x[200:], y[200:], np.arange(2))
    module = torch.nn.Linear(2, 2)
    weight = module.weight.detach().clone()
    for base, bends in [
        ("mlp", True),
        (KNeighborsClassifier(3), True),
        (LinearSVC(), False),
        (module, False),
    ]:
        accuracy = experiments.Experiment(data, base=base).base_accuracy()
        assert (accuracy > 0.95).all() if bends else (accuracy < 0.75).all()
    assert torch.equal(module.weight, weight)
    noise = replace(data, y_train=np.random.default_rng(0).permutation(data.y_train))
    accuracy = experiments.Experiment(noise, base=KNeighborsClassifier(1)).base_accuracy()
    assert accuracy["own rows"] == 1 and accuracy["out of fold"] < 0.65
    with pytest.raises(TypeError, match="base must be"):
        experiments.Experiment(data, base=LinearSVC)


def test_awkward_classifiers_are_scored_rightly_or_refused():
    y = np.arange(90) % 3
    x = 10 * np.eye(3)[y] + np.random.default_rng(0).normal(size=(90, 3))
    data = tk.data.Dataset("three", x[:60], y[:60], x[60:], y[60:], np.arange(3))
    pairs = SVC(decision_function_shape="ovo")
    for base in (pairs, make_pipeline(pairs)):
        assert (experiments.Experiment(data, base=base).base_accuracy() == 1).all()
    lone = replace(data, y_train=np.eye(60, dtype=int)[0])
    assert experiments.Experiment(lone, base=SVC()).base_accuracy()["out of fold"] == 59 / 60
    frozen = FrozenEstimator(SVC().fit(x, y))
    for base in (frozen, make_pipeline(frozen)):
        with pytest.raises(ValueError, match="frozen classifier .* Experiment.from_scores"):
            experiments.Experiment(data, base=base)
    with pytest.raises(ValueError, match="base_epochs needs a base in torch"):
        experiments.Experiment(data, base=pairs, base_epochs=3)


def test_stored_scores_leave_out_what_needs_features(tmp_path):
    study = stored(tmp_path)
    assert set(study.figure1().recipe) == {"scores", "linear"} and len(study.data.y_test) == 1200
    with pytest.raises(ValueError, match="needs features"):
        study.run(["literal"])
    with pytest.raises(ValueError, match="pass it as --base"):
        tk.load_dataset(tmp_path / "mine.npz")
    steps = experiments.causes(study)
    assert steps.factor[1:].prod() * steps.over_threshold[0] == pytest.approx(1)
    # The scores are the true probabilities, so this is a threshold, to within a few of 24 misses.
    assert abs(steps.over_threshold.iloc[-2] - 1) < 0.06
    assert len(ui.plot_causes(steps).axes[0].get_yticks()) == 4


def test_probabilities_give_the_result_of_their_logits(tmp_path):
    study, (scores, labels) = stored(tmp_path, 600), calibrated(600, 12)
    expected, p = study.baselines().threshold_size, scipy.special.softmax(scores, 1)
    np.savez(tmp_path / "p.npz", scores=p, labels=labels)
    base = BaseScores(*(scipy.special.softmax(part, 1) for part in study.base(0)))
    read = experiments.Experiment.from_scores
    for other in (read(tmp_path / "p.npz"), experiments.Experiment(study.data, base=base)):
        np.testing.assert_allclose(other.baselines().threshold_size, expected)
    assert read(tmp_path / "p.npz", probabilities=False).base(0).test.min() >= 0


def test_rows_in_groups_are_refused(tmp_path):
    scores, labels = calibrated(600)
    np.savez(tmp_path / "g.npz", scores=scores, labels=labels, groups=np.arange(600) // 3)
    with pytest.raises(ValueError, match="g.npz: the experiment needs independent rows"):
        experiments.Experiment.from_scores(tmp_path / "g.npz")


def test_the_price_is_chosen_on_training_rows_for_a_coverage_that_suits_them(tmp_path):
    hard, easy = stored(tmp_path), stored(tmp_path, sharpness=25)
    assert hard.coverage == 0.98 and easy.coverage >= easy.base_accuracy()["out of fold"] + 0.02
    scores, labels = hard.base(0).out_of_fold, hard.data.y_train
    sizes = sets.plug_in_k(scores, hard.ks, hard.linear_lam, "linear")
    assert np.mean(tk.label_ranks(scores, labels) <= sizes) == pytest.approx(0.98, abs=0.003)
    blind = replace(hard.data, y_test=0 * hard.data.y_test)
    assert experiments.Experiment(blind, base=hard.base(0)).linear_lam == hard.linear_lam


def test_the_verdict_follows_the_sizes(tmp_path, monkeypatch):
    study = stored(tmp_path)
    scores, ranks = study.base(0).test, tk.label_ranks(study.base(0).test, study.data.y_test)
    rules = {
        ("beats", "beats"): np.minimum(ranks, 4),
        ("beats", "cannot be told from"): (scipy.special.softmax(scores, 1) > 0.1).sum(1),
        ("cannot be told from", "loses to"): np.random.default_rng(0).integers(2, 4, len(ranks)),
        ("loses to", "loses to"): np.where(ranks == 1, 8, 2),
    }
    for outcomes, sizes in rules.items():
        monkeypatch.setattr(_selectors.Selectors, "alone", lambda *a, sizes=sizes, **k: sizes)
        line = experiments.verdict(study).splitlines()[-1]
        assert tuple(re.findall(r"It (beats|loses to|cannot be told from)", line)) == outcomes
        fixed = sets.fixed_k_size(scores, study.data.y_test, np.mean(ranks <= sizes))
        assert f"fixed top-k: {sizes.mean() / fixed:.2f} times" in line


@pytest.mark.parametrize("rows", [10, 100, 2000])
def test_a_baseline_that_was_calibrated_on_other_rows_ties_with_itself(rows):
    for seed, digits in enumerate([9, 9, 9, 0, 0]):  # rounded scores have ties
        (fitted, y), (scores, labels) = calibrated(500, 30, 9), calibrated(rows, 30, seed)
        scores = scores.round(digits)
        baselines = Baselines(scores, labels)
        line = baselines.beside(sets.Threshold(0.95).fit(fitted, y).predict_k(scores))
        assert line["threshold_size"] == pytest.approx(line["mean_size"])
        for k in (1, 9, 30):
            assert baselines.beside(np.full(rows, k))["fixed_size"] == pytest.approx(k)


def test_a_resample_moves_the_coverage_and_both_baselines(monkeypatch):
    """Against baselines that are worked out anew on each resample of the rows."""
    monkeypatch.setattr(_baselines, "_RESAMPLES", 10)
    scores, labels = calibrated(2000, 8)
    sizes, rng = sets.plug_in_k(scores, [1, 2, 4], 0.1), np.random.default_rng(0)
    p, ranks = scipy.special.softmax(scores, 1), tk.label_ranks(scores, labels)
    for over_fixed, over_threshold in Baselines(scores, labels).resampled_shares(sizes):
        rows = rng.integers(2000, size=2000)
        coverage = np.mean(ranks[rows] <= sizes[rows])
        fixed = np.interp(coverage, [np.mean(ranks[rows] <= k) for k in range(1, 9)], range(1, 9))
        own = np.where(ranks == 1, 1, p[np.arange(2000), labels])[rows]
        cuts = np.quantile(own, [1 - coverage, 1 - coverage - 1 / 2000], method="higher")
        ends = [np.maximum((p[rows] >= cut).sum(1), 1).mean() for cut in cuts]
        threshold = np.clip(sizes[rows].mean(), *ends)
        assert over_fixed == pytest.approx(sizes[rows].mean() / fixed)
        assert over_threshold == pytest.approx(sizes[rows].mean() / threshold, rel=0.01)


def test_the_paired_interval_holds_the_true_ratio_about_as_often_as_it_says():
    def drawn(rows, seed):
        scores, labels = calibrated(rows, 8, seed)
        return Baselines(scores, labels), sets.plug_in_k(scores, [1, 2, 4], 0.1)

    baselines, sizes = drawn(200_000, 0)
    truth = sizes.mean() / np.array([*baselines.sizes(np.mean(baselines.ranks <= sizes)).values()])
    inside = []
    for seed in range(1, 41):
        baselines, sizes = drawn(1000, seed)
        low, high = np.quantile(baselines.resampled_shares(sizes), [0.025, 0.975], 0)
        inside.append((low <= truth) & (truth <= high))
        assert np.all(high - low < 0.3)
    assert np.all(np.mean(inside, 0) >= 0.85)


def test_keeping_only_the_leading_scores_changes_no_result(monkeypatch):
    (fitted, y), (test, y_test) = calibrated(500, 300, sharpness=5), calibrated(200, 300, 1, 5)
    data = tk.data.Dataset("wide", fitted[:, :0], y, test[:, :0], y_test, np.arange(300))
    options = {"base": BaseScores(fitted, fitted, test), "epochs": 2}
    study = experiments.Experiment(data, **options)
    assert study._on(0).kept.out_of_fold.shape == (500, 128)
    monkeypatch.setattr(_bases, "LEADING", 300)
    whole = experiments.Experiment(data, **options).run(["scores"])
    columns = ["coverage", "mean_size", "cost", "fixed_size"]
    np.testing.assert_allclose(study.run(["scores"])[columns], whole[columns], rtol=0.01)


def test_a_stopped_run_goes_on_and_other_rows_start_anew(blobs, tmp_path, monkeypatch):
    data, fits, fit = tk.load_dataset(blobs), [], tk._loop.fit

    def run(data, stop_at=None):
        def counted(*args, **options):
            if len(fits) == stop_at:
                raise KeyboardInterrupt
            fits.append(1)
            fit(*args, **options)

        fits.clear()
        monkeypatch.setattr("topklib._loop.fit", counted)
        return experiments.Experiment(data, epochs=1, checkpoints=tmp_path / "kept").run()

    expected = experiments.Experiment(data, epochs=1).run()
    with pytest.raises(KeyboardInterrupt):
        run(data, stop_at=2)
    pd.testing.assert_frame_equal(run(data), expected)
    assert len(fits) == 2  # of one base and three selectors
    run(replace(data, y_train=data.y_train[::-1].copy()))
    assert len(fits) == 4


@pytest.mark.slow
def test_figure_1_for_a_table_ends_with_a_verdict(tmp_path, capsys):
    scores, labels = calibrated(900, 5)
    table = pd.DataFrame(scores).add_prefix("x").assign(Kind=np.array([*"abcde"])[labels])
    table["site"] = ["north", "south"] * 450
    files = [tmp_path / f"plots_{part}.csv" for part in ("train", "test")]
    table[:600].to_csv(files[0], index=False), table[600:].to_csv(files[1], index=False)
    options = ["--data", files[0], "--data", files[1], "--label-column", "kind", "--base", "mlp"]
    assert (
        main(["reproduce", "--parts", "choices,figure1", "--out", *map(str, [tmp_path, *options])])
        == 0
    )
    assert "plots, on 300 test rows:\n- The literal recipe" in capsys.readouterr().out
    figures = {path.name for path in (tmp_path / "figures").iterdir()}
    assert {"figure1.png", "open_choices.png"} <= figures
    assert not {"causes.png", "selector_losses.png"} & figures
    record = json.loads((tmp_path / "figures" / "experiments.json").read_text())
    assert set(record["sha256"]) == {file.name for file in files}
    assert not list(tmp_path.glob(".unfinished*"))
