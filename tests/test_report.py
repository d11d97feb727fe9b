import html
import io
import json
import os
import re
import shlex
from contextlib import chdir, redirect_stdout

import numpy as np
import pandas as pd
import pytest
import scipy.special
from playwright.sync_api import sync_playwright

import topklib as tk
from tests import lab
from tests.conftest import calibrated, unavailable
from tests.given import rare_classes
from topklib import reports
from topklib.cli import main

NAMES = [
    "<script>alert(1)</script>",
    "=1+1",
    '$\\frac{$ it\'s "é"',
    "007",
    "NA",
    "猫, 黒",
    "बिल्ली",
    "a_name_that_is_far_too_long_for_a_phone_and_has_no_space",
]
SCORES, LABELS = calibrated(1500, len(NAMES))
FILE = "it's {a} $1 *file* $2.csv"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """The folder and the printed summary of a report on a table with awkward names."""
    folder = tmp_path_factory.mktemp("report")
    more = {"the 'truth'": np.array(NAMES)[LABELS], "-who": np.arange(1500) // 3}
    table = pd.DataFrame(SCORES, columns=NAMES).assign(**more)
    table.to_csv(folder / FILE, sep=";", decimal=",", encoding="utf-16")
    options = ["--label-column", "the 'truth'", "--group-column=-who", "--encoding", "utf-16"]
    with chdir(folder), redirect_stdout(io.StringIO()) as printed:
        assert main(["report", FILE, "--coverage", "0.9", *options, "--out", "o t", "--json"]) == 0
    return folder / "o t", json.loads(printed.getvalue())


def text_of(out):
    body = (out / "report.html").read_text(encoding="utf-8").split("<body>")[1]
    return html.unescape(re.sub(r"<[^>]*>", "", body))


def test_a_report_on_a_table_with_awkward_names(report):
    out, summary = report
    assert abs(summary["coverage"] - 0.9) < 0.05
    assert "threshold is enough" in summary["recommendation"]
    assert summary["methods"]["fixed top-k"]["ratio"] > 1.1

    page = (out / "report.html").read_text(encoding="utf-8")
    assert "<script" not in page and "&lt;script&gt;" in page
    assert "Warning:" not in page and "Glyph" not in page and str(out.parent) not in page
    sources = re.findall(r'(?:src|href)="([^"#][^"]*)"', page)
    assert len(sources) == 3 and all(source.startswith("data:image/png") for source in sources)

    rows = pd.read_csv(out / "sets.csv", keep_default_na=False)
    assert set(rows.label) == set(NAMES) - {"=1+1"} | {"'=1+1"}
    assert (rows.groupby(rows.index // 3).role.nunique() == 1).all()


def test_the_page_and_the_files_agree(report):
    out, summary = report
    rows, text = pd.read_csv(out / "sets.csv", keep_default_na=False), text_of(out)
    test, best = rows[rows.role == "test"], summary["recommended"]
    model = tk.load(out / "recommended.npz")
    wanted = [set(model.classes_[mask]) for mask in model.predict_set(SCORES)]
    assert [set(json.loads(cell)) for cell in rows["set"]] == wanted
    assert test.covered.mean() == pytest.approx(best["coverage"])
    assert test.k.mean() == pytest.approx(best["mean_size"])
    assert isinstance(model, tk.sets.Threshold) and list(out.glob("*.npz")) == [
        out / "recommended.npz"
    ]
    lead = re.search(r"asked for (.*?)% .*? cover (.*?)% .*? with (.*?) labels", text).groups()
    assert lead == ("90", f"{100 * best['coverage']:.1f}", f"{best['mean_size']:.2f}")
    assert FILE in text and summary["file"] == FILE
    row = rows.set_index("row").loc[int(re.search(r"Row (\d+)", text)[1])]
    assert row.role == "test" and row.k > 1


def test_the_predict_line_works_when_pasted(report):
    out, summary = report
    (line,) = re.findall(r".*topklib predict .*", text_of(out))
    assert line == summary["predict"]
    words = shlex.split(line)
    with chdir(out.parent):
        assert main(words[words.index("predict") :]) == 0
    new, old = (pd.read_csv(out / name) for name in ("new-sets.csv", "sets.csv"))
    assert list(new["set"]) == list(old["set"])


@pytest.mark.slow
def test_the_page_is_readable_on_a_phone(report):
    if lab.CHROMIUM is None:
        unavailable("browser", "needs a chromium on the PATH")
    flags = ["--disable-background-networking", "--disable-component-update"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=lab.CHROMIUM, args=flags)
        page = browser.new_page(viewport={"width": 390, "height": 844}, is_mobile=True)
        page.goto((report[0] / "report.html").as_uri())
        widths = page.evaluate("[innerWidth, document.documentElement.scrollWidth]")
        type_sizes = page.locator("p, th, td, pre, code").evaluate_all(
            "all => all.map(each => parseFloat(getComputedStyle(each).fontSize))"
        )
        scales = page.locator("img").evaluate_all("all => all.map(i => i.width / i.naturalWidth)")
        lead = page.get_by_text("You asked for").bounding_box()
        if shots := os.environ.get("TOPKLIB_SCREENSHOTS"):
            page.screenshot(path=f"{shots}/report.png", full_page=True)
    assert widths == [390, 390] and min(type_sizes) >= 14 and lead["y"] + lead["height"] < 844
    legend_pixels = 11 / 72 * 160  # a narrow figure's smallest type
    assert len(scales) == 3 and legend_pixels * min(scales) >= 12


@pytest.mark.slow
def test_a_report_for_each_class_on_named_columns_with_commas(tmp_path):
    scores, labels = rare_classes(1000, 0)
    names = [f'class "{j}", p' for j in range(10)]
    table = pd.DataFrame(scipy.special.softmax(scores, 1), columns=names)
    table.assign(label=np.array(names)[labels]).to_csv(tmp_path / "p.csv", index_label="id")
    (tmp_path / "sets.csv").write_text("mine")
    options = {"score_columns": names, "per_class": True, "overwrite": True}
    summary = reports.report(tmp_path / "p.csv", tmp_path, **options)
    assert tk.load(tmp_path / "recommended.npz").per_class and "RAPS" in summary["text"]
    (warning,), text = summary["warnings"], text_of(tmp_path)
    assert text.count(warning) == 1 and text.index(warning) < text.index("You asked")
    assert warning.startswith("Every set holds") and "nan" not in summary["text"].lower()
    words = shlex.split(summary["predict"])
    assert main(words[words.index("predict") :]) == 0
    new, old = (pd.read_csv(tmp_path / name) for name in ("new-sets.csv", "sets.csv"))
    assert new.equals(old.drop(columns="role"))


@pytest.mark.parametrize("name", ["APS", "RAPS", "fixed top-k"])
def test_the_example_is_the_recommended_predictors(name, monkeypatch):
    monkeypatch.setattr(tk.sets._advice, "shortest_method", lambda *_: name)
    monkeypatch.setattr(tk.sets._advice, "whole_k", lambda *_: None)
    result = tk.compare_sets(SCORES[:300], LABELS[:300])
    findings = reports.Findings(result, tk.data.ScoreFile(SCORES[:300], LABELS[:300], np.arange(8)))
    row = int(re.search(r"Row (\d+)", repr(findings.example()))[1])
    why = findings.explanation()
    assert [why.label[why["in set"]].tolist()] == result.recommended.predict_labels(SCORES[[row]])
    assert f"({name})" in repr(findings.example())


def test_a_recommendation_outside_the_table_is_shown_and_saved(tmp_path):
    scores, labels = calibrated(600, 5, sharpness=20)
    result = tk.compare_sets(scores, labels, coverage=0.8)
    data = tk.data.ScoreFile(scores, labels, np.arange(5))
    top1 = np.mean((scores.argmax(1) == labels)[result.test_rows])
    first = repr(reports.Findings(result, data).delivered()).splitlines()[1]
    assert re.match(rf"top label \(recommended\) +{top1:.3f} .* 1\.00 ", first)
    reports.save_comparison(result, data, tmp_path)
    saved = tk.load(tmp_path / "recommended.npz")
    assert saved.predict_labels(scores) == scores.argmax(1)[:, None].tolist()


def test_a_report_replaces_neither_its_input_nor_a_file_of_the_users(tmp_path, capsys):
    scores, labels = calibrated(100)
    for name, words in (("scores.npz", "--overwrite"), ("recommended.npz", "is an input")):
        np.savez(tmp_path / name, scores=scores, labels=labels)
        (tmp_path / "sets.csv").write_text("mine")
        assert main(["report", str(tmp_path / name), "--out", str(tmp_path)]) == 1
        assert words in capsys.readouterr().err and (tmp_path / "sets.csv").read_text() == "mine"
