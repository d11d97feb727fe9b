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
    logits, labels = calibrated(400, 4, seed=1)
    for file, scores in (("logits.npz", logits), ("p.npz", scipy.special.softmax(logits, 1))):
        tk.sets.Threshold(0.9).fit(scores, np.array(NAMES)[labels], classes=NAMES).save(file)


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
    covered = [NAMES[y] in row for y, row in zip(LABELS, wanted, strict=True)]
    out = capsys.readouterr().out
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


@pytest.mark.parametrize("model", ["logits.npz", "p.npz"])
@pytest.mark.parametrize("rows", [slice(None), slice(1)])
def test_scores_of_either_kind(model, rows, capsys):
    wanted = by_hand(np.exp(-tk.load(model).threshold_))[rows]
    for scores, flags in ((SCORES, []), (P, []), (SCORES + 50, ["--logits"])):
        np.save("new.npy", scores[rows])
        assert main(["predict", model, "new.npy", *flags]) == 0 and not capsys.readouterr().err
        assert list(map(json.loads, written()["set"])) == wanted


@pytest.mark.parametrize(
    ("model", "scores", "words"),
    [
        ("logits.npz", 100 * P, "percentages"),
        ("p.npz", scipy.special.expit(SCORES), "--probabilities"),
        ("logits.npz", SCORES[:, :3], "3 score columns"),
    ],
)
def test_scores_in_doubt_are_refused(model, scores, words, tmp_path, capsys):
    np.save("new.npy", scores)
    assert main(["predict", model, "new.npy"]) == 1 and words in capsys.readouterr().err
    assert not (tmp_path / "sets.csv").exists()


def test_ids_stay_text():
    ids = [f"{number:05}" for number in range(100, 500)]
    pd.DataFrame(SCORES, pd.Index(ids, name="id"), NAMES).to_csv("new.csv")
    assert main(["predict", "logits.npz", "new.csv"]) == 0
    assert pd.read_csv("sets.csv", dtype=str).row.tolist() == ids


def test_no_file_is_lost(tmp_path, capsys):
    np.save("new.npy", SCORES)
    np.save("y.npy", LABELS)
    (tmp_path / "link.csv").symlink_to("new.npy")
    (tmp_path / "sets.csv").write_text("mine")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    command = ["predict", "logits.npz", "new.npy", "--labels", "y.npy"]
    for out in ("logits.npz", "./new.npy", "y.npy", "link.csv"):
        assert main([*command, "--out", out]) == 1 and "is an input" in capsys.readouterr().err
    assert main(command) == 1 and "--out" in capsys.readouterr().err
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert main([*command, "--out", "sets.csv"]) == 0 and len(written()) == 400
