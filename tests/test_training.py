import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression

import topklib as tk


def clusters(rows=600):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=rows)
    return 1000 + 50 * (4 * np.eye(3)[y] + rng.normal(size=(rows, 3))), y


def accuracy(model, x, y):
    return tk.topk_accuracy(tk.predict_scores(model, x), y, 1)


@pytest.mark.parametrize("name", tk.LOSSES)
def test_every_loss_trains_a_base_on_raw_features(name):
    x, y = clusters()
    least = 0.6 if name == "rho_margin" else 0.95  # flat on both sides, it can give up a class
    assert accuracy(tk.train(x, y, name, epochs=40, lr=0.02), x, y) > least


@pytest.mark.slow
def test_the_base_is_as_good_as_scikit_learns(letter):
    data, base = letter
    x, x_test = ((z - 7) / 3 for z in (data.x_train, data.x_test))
    reference = LogisticRegression(max_iter=300).fit(x, data.y_train).score(x_test, data.y_test)
    assert tk.topk_accuracy(base.test, data.y_test, 1) == pytest.approx(reference, abs=0.015)


def test_out_of_fold_scores_never_saw_their_label():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(300, 600)), rng.integers(3, size=300)
    base = tk.base_scores(x, y, x, epochs=40)
    assert tk.topk_accuracy(base.in_sample, y, 1) > 0.95
    assert tk.topk_accuracy(base.out_of_fold, y, 1) < 0.45
    assert base.test == pytest.approx(base.in_sample, abs=1e-4)


def test_training_is_seeded_and_leaves_the_global_state_alone():
    x, y = clusters()
    state = torch.get_rng_state()
    with torch.no_grad():
        first, same, other = (tk.train(x, y, epochs=2, seed=seed).weight for seed in (1, 1, 2))
    assert torch.equal(first, same) and not torch.equal(first, other)
    assert torch.equal(state, torch.get_rng_state())


def test_any_module_is_trained_in_place():
    x, y = clusters()
    x, names = ((x - 1000) / 50).reshape(-1, 1, 3), np.array(["c", "a", "b"])
    model = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(3, 3)).double()
    assert tk.train(x, names[y], model=model, epochs=40, lr=0.05, classes=names) is model
    assert not model.training and accuracy(model, x, y) > 0.95


def test_training_stops_on_overflow_and_bad_input():
    x, y = clusters()
    steep = torch.nn.Linear(3, 3)
    torch.nn.init.eye_(steep.weight)
    with pytest.raises(ValueError, match="inf or NaN in epoch 1"):
        tk.train(x, (y + 1) % 3, "sum_exp", steep)
    with pytest.raises(ValueError, match=r"0\.\.1"):
        tk.train(x, y, model=torch.nn.Linear(3, 2))
    with pytest.raises(ValueError, match="failed on features of shape"):
        tk.train(x, y, model=torch.nn.Linear(4, 3))
    with pytest.raises(ValueError, match="unknown device"):
        tk.train(x, y, device="gpu")
    x[17, 1] = np.nan
    with pytest.raises(ValueError, match="NaN in row 17"):
        tk.train(x, y)
