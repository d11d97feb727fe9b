import json

import numpy as np
import pandas as pd
import pytest
import scipy.special

import topklib as tk
from tests.conftest import ROOT, calibrated
from topklib.cli import main

NAMES = ["猫", "狗, 小", "$10-$20", "007"]
SCORES, LABELS = calibrated(400, 4)
P = scipy.special.softmax(SCORES, 1)
OLD = ROOT / "tests" / "data" / "format-1"


@pytest.fixture(autouse=True)
def models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for file, scores in (("logits.npz", SCORES), ("p.npz", P)):
        model = tk.sets.Threshold(0.9, probabilities=scores is P)
        model.fit(scores, np.array(NAMES)[LABELS], classes=NAMES).save(file)


def by_hand(threshold):
    """The top label, and all that are likelier than the threshold."""
    return [
        [NAMES[j] for i, j in enumerate(np.argsort(-p)) if not i or p[j] >= threshold] for p in P
    ]


def written():
    return pd.read_csv("sets.csv", dtype={"label": str})


@pytest.mark.parametrize("labelled", [True, False])
def test_columns_in_another_order_give_the_same_names(labelled, capsys):
    table = pd.DataFrame(SCORES, columns=NAMES)[NAMES[::-1]].assign(age=np.arange(400) / 7)
    if labelled:
        table["答案"] = np.array(NAMES)[LABELS]
    table.to_csv("new.csv", index=False, encoding="gbk")
    options = ["--encoding", "gbk", *["--label-column", "答案"] * labelled]
    assert main(["predict", "logits.npz", "new.csv", *options]) == 0
    wanted, rows = by_hand(np.exp(-tk.load("logits.npz").threshold_)), written()
    assert list(map(json.loads, rows["set"])) == wanted and list(rows.k) == list(map(len, wanted))
    covered, out = [NAMES[y] in row for y, row in zip(LABELS, wanted)], capsys.readouterr().out
    assert f"{rows.k.mean():.2f} labels" in out
    if labelled:
        assert list(rows.covered) == covered and f"is {np.mean(covered):.1%}" in out
    else:
        assert list(rows) == ["row", "k", "set"] and "coverage" not in out


@pytest.mark.parametrize("name", ["adaptive", "selector", "raps"])
def test_models_of_format_1(name, capsys):
    stored = np.load(OLD / "predictions.npz")
    np.save("new.npy", stored["scores"])
    np.save("x.npy", stored["features"])
    command = ["predict", str(OLD / f"{name}.npz"), "new.npy"]
    if name != "raps":
        assert main(command) == 1 and "--features" in capsys.readouterr().err
    assert main([*command, "--features", "x.npy"]) == 0
    assert list(written().k) == list(stored[name])


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    ("model", "scores", "status", "words"),
    [
        ("p.npz", P, 0, ""),
        ("logits.npz", P, 0, "warning: The rows look like probabilities"),
        ("p.npz", SCORES, 1, "fitted on probabilities"),
        ("p.npz", scipy.special.expit(SCORES), 0, "do not sum to 1"),
        ("p.npz", P[:, :3], 1, "3 score columns"),
    ],
)
def test_scores_of_the_other_kind(model, scores, status, words, capsys):
    np.save("new.npy", scores)
    assert main(["predict", model, "new.npy"]) == status
    said = capsys.readouterr().err
    assert words in said and bool(words) == bool(said) and "--probabilities" not in said


def test_no_file_is_lost(tmp_path, capsys):
    np.save("new.npy", SCORES)
    np.save("y.npy", LABELS)
    (tmp_path / "link.csv").symlink_to("new.npy")
    (tmp_path / "sets.csv").write_text("mine")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    command = ["predict", "logits.npz", "new.npy", "--labels", "y.npy"]
    for out in ("logits.npz", "./new.npy", "y.npy", "link.csv"):
        assert main([*command, "--out", out]) == 1 and "would overwrite" in capsys.readouterr().err
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert main(command) == main(command) == 0
    assert [path.read_text() for path in tmp_path.glob("sets.*.csv")] == ["mine"]
