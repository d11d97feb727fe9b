import json

import numpy as np
import pytest
import scipy.special

import topklib as tk
from tests.conftest import ROOT, calibrated
from tests.test_sets import coarse, hinted, hinted_model
from topklib import sets

MODELS = [
    tk.AdaptiveTopK(0.9),
    tk.AdaptiveTopK(mean_size=np.float32(2)),
    tk.CardinalitySelector(
        range(1, 5), size_cost=lambda k: k**0.5, loss=tk.get_loss("gce", alpha=0.3), epochs=2
    ),
    tk.CardinalitySelector(np.array([1, 3, 10]), coverage=0.9, epochs=2),
    sets.Threshold(scale_temperature=True),
    sets.RAPS(),
    sets.APS(),
    sets.FixedTopK(mean_size=10),
]


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_a_model_reloads_to_identical_predictions(model, tmp_path):
    scores, labels = calibrated(300)
    names, features = np.array([f"é<{j}>" for j in range(10)], dtype=object), np.eye(10)[labels]
    model.fit(scores, names[labels], features, classes=names).save(tmp_path / "new" / "model")
    loaded = tk.load(tmp_path / "new" / "model")
    assert type(loaded) is type(model) and loaded.classes_.tolist() == names.tolist()
    assert np.array_equal(loaded.predict_set(scores, features), model.predict_set(scores, features))
    refitted = loaded.fit(scores, labels, features)
    assert np.array_equal(refitted.predict_k(scores, features), model.predict_k(scores, features))


def test_a_model_of_votes_reloads(tmp_path):
    votes, labels = coarse(1000, 0)
    model = tk.AdaptiveTopK(probabilities=True).fit(votes, labels)
    model.save(tmp_path / "model.npz")
    assert np.array_equal(tk.load(tmp_path / "model.npz").predict_k(votes), model.predict_k(votes))


@pytest.mark.parametrize(
    "version, name",
    [
        (1, "adaptive"),
        (1, "selector"),
        (1, "raps"),
        (2, "selector"),
        (2, "linear-price"),
        (2, "misread"),
        (3, "adaptive"),
        (3, "per-class"),
    ],
)
def test_files_of_each_format_give_the_sets_that_they_always_gave(version, name, tmp_path):
    folder = ROOT / "tests" / "data" / f"format-{version}"
    files = [np.load(file) for file in folder.glob("predictions*.npz")]
    rows = {key: file[key] for file in files for key in file}
    model, scores = tk.load(folder / f"{name}.npz"), rows["scores"]
    if name == "misread":  # it was fitted on probabilities that it took for logits
        scores = scipy.special.softmax(scores, 1)
    model.save(tmp_path / "again.npz")
    for each in (model, tk.load(tmp_path / "again.npz")):
        labels = each.predict_labels(scores, rows["features"])
        assert [len(row) for row in labels] == rows[name].tolist()
        assert [row[0] for row in labels] == model.classes_[scores.argmax(1)].tolist()
    if name == "selector":  # a new fit trains it as the stored one was trained
        assert model.early_stopping == (version > 1)
    if name == "linear-price":
        assert model.size_cost == "linear"


def test_an_old_model_of_logits_refuses_probabilities():
    folder = ROOT / "tests" / "data" / "format-1"
    p = scipy.special.softmax(np.load(folder / "predictions.npz")["scores"], 1)
    with pytest.raises(ValueError, match="fitted on logits.*--probabilities"):
        tk.load(folder / "raps.npz").predict_k(p[:1])


@pytest.mark.parametrize("keep_rows", [False, True])
def test_a_model_holds_training_rows_only_if_asked(keep_rows, tmp_path):
    model, (scores, _, hints) = hinted_model(keep_rows), hinted(300, seed=1)
    model.save(tmp_path / "model.npz")
    arrays = np.load(tmp_path / "model.npz")
    # Rows would need an axis that is none of the model's: features, classes, hidden units, views.
    axes = {length for array in arrays.values() for length in array.shape}
    assert model.source_ == "features" and (axes <= {10, 256, 4}) != keep_rows
    loaded = tk.load(tmp_path / "model.npz")
    assert np.array_equal(loaded.predict_proba(scores, hints), model.predict_proba(scores, hints))
    assert np.array_equal(loaded.predict_set(scores, hints), model.predict_set(scores, hints))


@pytest.fixture
def saved(tmp_path):
    tk.CardinalitySelector(epochs=1).fit(*calibrated(50)).save(tmp_path / "model.npz")
    return tmp_path / "model.npz"


def test_damaged_and_newer_files(saved):
    whole, arrays = saved.read_bytes(), dict(np.load(saved))
    newer = json.dumps(json.loads(str(arrays["header"])) | {"version": 4})
    for change, message in [
        (lambda: saved.write_bytes(whole[:-40]), "damaged"),
        (lambda: saved.write_bytes(whole[:9000] + b"xxxx" + whole[9004:]), "damaged"),
        (lambda: saved.write_bytes(b""), "empty"),
        (lambda: np.savez(saved, x=[1]), "not a model"),
        (lambda: np.savez(saved, **arrays | {"header": newer}), "version 4.*upgrade"),
        (lambda: np.savez(saved, **arrays | {"weights/bias0": [1, 2]}), "damaged"),
        (lambda: np.savez(saved, **arrays | {"classes": np.array([{}])}), "never unpickled"),
    ]:
        change()
        with pytest.raises(ValueError, match=f"model.npz: .*{message}"):
            tk.load(saved)


def test_a_failed_save_leaves_the_old_file(saved, monkeypatch):
    def full_disk(file, **arrays):
        file.write(b"half")
        raise OSError("no space left")

    before, model = saved.read_bytes(), tk.load(saved)
    monkeypatch.setattr(np, "savez", full_disk)
    with pytest.raises(OSError, match="no space"):
        model.save(saved)
    assert saved.read_bytes() == before and list(saved.parent.iterdir()) == [saved]
