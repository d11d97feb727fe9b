"""The literal recipe and the settings that the paper leaves open, against plain torch."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import topklib as tk
from tests.conftest import calibrated
from topklib import experiments, ui
from topklib.experiments import _literal
from topklib.training import BaseScores

SCORES, Y = calibrated(1500, 6)
X = (3 * SCORES + 1).astype(np.float32)
DATA = tk.data.Dataset("six", X[:1000], Y[:1000], X[1000:], Y[1000:], np.arange(6))
KS = np.array([1, 2, 4])


def adam(build, x, loss, epochs):
    torch.manual_seed(0)
    model = build()
    optimiser = torch.optim.Adam(model.parameters(), 1e-3, weight_decay=1e-5)
    for _ in range(epochs):
        for rows in torch.randperm(len(x)).split(128):
            optimiser.zero_grad()
            loss(model(x[rows]), rows).mean().backward()
            optimiser.step()
    return model.requires_grad_(False)


def ranks_under(scores):
    return 1 + np.sum(scores > scores[np.arange(len(Y)), Y, None], 1)


def selected(x, ranks, trained, hidden, epochs):
    """Every row's k, by equation (3)."""
    costs = ((ranks[trained, None] > KS) + 0.05 * np.log(KS)) / (1 + 0.05 * np.log(4))

    def build():
        layers = nn.Linear(6, hidden), nn.ReLU(), nn.Linear(hidden, hidden), nn.ReLU()
        return nn.Sequential(*layers, nn.Linear(hidden, 3))

    def loss(r, rows):
        return -((1 - torch.tensor(costs)[rows]) * r.log_softmax(1)).sum(1)

    return KS[adam(build, x[trained], loss, epochs)(x).argmax(1)]


def ratio(ranks, k):
    by_k = [np.mean(ranks <= each) for each in range(1, 7)]
    return k.mean() / np.interp(np.mean(ranks <= k), by_k, range(1, 7))


@pytest.mark.parametrize("standardise", [False, True])
def test_a_line_is_a_training_of_its_own_length(standardise):
    table = experiments.open_choices(experiments.Experiment(DATA, epochs=7), [16], [9, 12])
    assert len(table) == 2 * 2 * 5
    line = table.set_index(["standardise", "base_epochs", "epochs"]).loc[standardise, 9, 5]
    held = _literal.held_out(1000, 0)
    trained, y = np.flatnonzero(~held), torch.tensor(Y[:1000][~held])
    x = torch.tensor((X - X[trained].mean(0)) / X[trained].std(0) if standardise else X)
    loss = nn.CrossEntropyLoss()
    base = adam(lambda: nn.Linear(6, 6), x[trained], lambda h, rows: loss(h, y[rows]), 9)
    ranks = ranks_under(base(x).numpy())
    k = selected(x, ranks, trained, 16, 5)
    assert held.sum() == 100 and len(set(k)) > 1
    parts = {"training": trained, "held_out": np.flatnonzero(held), "test": range(1000, 1500)}
    for part, rows in parts.items():
        expected = np.mean(ranks[rows] <= k[rows]), k[rows].mean(), ratio(ranks[rows], k[rows])
        found = [line[f"{part}_{name}"] for name in ("coverage", "size", "ratio")]
        assert found == pytest.approx(expected, rel=0.005)


def test_the_literal_recipe_keeps_the_length_that_held_out_rows_choose():
    noisy = SCORES + np.random.default_rng(0).normal(size=SCORES.shape)
    base = BaseScores(SCORES[:1000], noisy[:1000], SCORES[1000:])
    study = experiments.Experiment(DATA, base=base, epochs=20, hidden=16, standardise=False)
    x, ranks, held = (
        torch.tensor(X),
        ranks_under(SCORES),
        np.flatnonzero(_literal.held_out(1000, 0)),
    )
    trained = np.setdiff1d(range(1000), held)
    each = [selected(x, ranks, trained, 16, epochs) for epochs in (1, 2, 3, 5, 10, 20)]
    best = min(each, key=lambda k: ratio(ranks_under(noisy)[held], k[held]))
    assert best is not each[-1]
    assert study.run(["literal"]).mean_size[0] == pytest.approx(best[1000:].mean(), rel=0.005)
    last = selected(x, ranks, np.arange(1000), 16, 20)[1000:].mean()
    assert study.run(["literal"], early_stopping=False).mean_size[0] == pytest.approx(last, 0.005)


def test_the_bases_length_and_scaling_are_those_asked_for():
    def scores(data=DATA, **settings):
        return experiments.Experiment(data, **settings).base(0).test

    expected = tk.base_scores(DATA.x_train, DATA.y_train, DATA.x_test, epochs=2).test
    np.testing.assert_allclose(scores(base_epochs=2), expected, atol=1e-5)
    larger = replace(DATA, x_train=8 * DATA.x_train, x_test=8 * DATA.x_test)
    for base in experiments.BASES:
        for standardise in (False, True):
            settings = {"base": base, "base_epochs": 1, "standardise": standardise}
            same = np.allclose(scores(**settings), scores(larger, **settings), atol=1e-3)
            assert same == standardise


def test_test_rows_choose_nothing():
    lines = [(1, 0, 0.9, 0.7), (1, 1, 0.9, 0.5), (2, 0, 0.6, 1.0), (2, 1, 1.0, 0.8), (3, 0, 2, 1.5)]
    table = pd.DataFrame(lines, columns=["epochs", "seed", "held_out_ratio", "test_ratio"])
    table = table.assign(data="a", standardise=True, base_epochs=5, hidden=8, training_ratio=0.4)
    chosen = experiments.chosen_setting(table)
    found = chosen.loc["a", ["epochs", "best", "test_ratio", "worst"]]
    assert list(found) == pytest.approx([2, 0.6, 0.9, 1.5])
    drawn = {
        x.get_label(): x.get_xydata() for x in ui.plot_open_choices(table, chosen).axes[0].lines
    }
    np.testing.assert_allclose(drawn["test rows"], [[1, 0.6], [2, 0.9], [3, 1.5]])
    np.testing.assert_allclose(drawn["chosen on held-out rows"], [[2, 0.9]])
