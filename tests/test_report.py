import json
import re

import numpy as np
import pandas as pd
import scipy.special

import topklib as tk
from tests.conftest import calibrated
from topklib.cli import main

NAMES = ["<script>alert(1)</script>", "=1+1", '$\\frac{$ it\'s "é"', "007", "NA"]


def test_a_report_on_a_table_with_awkward_names(tmp_path, capsys):
    scores, labels = calibrated(1500, len(NAMES))
    table = pd.DataFrame(scores, columns=NAMES).assign(**{"the 'truth'": np.array(NAMES)[labels]})
    file, out = tmp_path / "it's {a} file.csv", tmp_path / "out"
    table.to_csv(file, sep=";", decimal=",", encoding="utf-8-sig")
    options = [file, "--coverage", 0.9, "--label-column", "the 'truth'", "--out", out, "--json"]
    assert main(["report", *map(str, options)]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert (
        abs(summary["coverage"] - 0.9) < 0.05 and "threshold is enough" in summary["recommendation"]
    )
    assert summary["methods"]["fixed top-k"]["ratio"] > 1.1

    page = (out / "report.html").read_text(encoding="utf-8")
    assert "<script" not in page and "&lt;script&gt;" in page
    sources = re.findall(r'(?:src|href)="([^"#][^"]*)"', page)
    assert len(sources) == 3 and all(source.startswith("data:image/png") for source in sources)

    rows, model = pd.read_csv(out / "sets.csv", keep_default_na=False), tk.load(out / "model.npz")
    assert set(rows.label) == set(NAMES) - {"=1+1"} | {"'=1+1"}
    wanted = [set(model.classes_[mask]) for mask in model.predict_set(scores)]
    assert [set(json.loads(cell)) for cell in rows["set"]] == wanted
    assert rows.covered[rows.role == "test"].mean() == summary["coverage"]


def test_a_report_for_a_mean_size_warns_about_probabilities(tmp_path, capsys):
    scores, labels = calibrated(1000)
    np.save(tmp_path / "scores.npy", scipy.special.softmax(scores, 1))
    np.save(tmp_path / "labels.npy", labels)
    options = [tmp_path / "scores.npy", "--mean-size", 2, "--out", tmp_path]
    assert main(["report", *map(str, options)]) == 0
    printed = capsys.readouterr()
    assert "RAPS" in printed.out and "pass --probabilities" in printed.err
    assert abs(pd.read_csv(tmp_path / "sets.csv").k.mean() - 2) < 0.15


def test_a_report_refuses_to_overwrite_its_input(tmp_path, capsys):
    scores, labels = calibrated(100)
    np.savez(tmp_path / "model.npz", scores=scores, labels=labels)
    assert main(["report", str(tmp_path / "model.npz"), "--out", str(tmp_path)]) == 1
    assert "would overwrite" in capsys.readouterr().err
