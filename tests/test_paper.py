import re
import shutil
import subprocess

import pytest

import topklib as tk
from topklib import course, ui


def test_a_pdf_has_a_columns_width_and_truetype_fonts(tmp_path):
    figure = ui.plot_calibration(
        [tk.calibration_curve(name, t=[0.1, 0.5]) for name in ("mae", "gce")]
    )
    before = figure.get_figwidth()
    course.Settings(out=tmp_path).save(figure, "curves")
    pdf = (tmp_path / "figures" / "curves.pdf").read_bytes()
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf
    assert float(re.search(rb"/MediaBox \[ 0 0 (\S+)", pdf)[1]) == 3.25 * 72
    assert figure.get_figwidth() == before and figure.legends[0].get_texts()[0].get_size() == 11


@pytest.fixture(scope="module")
def tables():
    analyses = {name: tk.analyse_loss(name) for name in ("gce", "hinge")}
    analyses["my_loss\\input{x}"] = tk.analyse_loss("logistic", k=1, n=3)
    return [ui.claims_latex(), ui.claims_latex("multilabel"), ui.catalogue_latex(analyses)]


def test_the_tables_are_plain_latex(tables):
    claims, _, catalogue = tables
    assert all(table.isascii() for table in tables)
    assert r"Theorem 7 & $\varepsilon \ge \frac{t}{k n}$ & fails & $\varepsilon \ge" in claims
    assert re.search(r"\\frac\{t\}\{n\}\$ \(MAE\).* & .*\\frac\{t\}\{m\}\$ \(MAE\)", claims)
    assert "calibrated, $t^{3.3}$ (alpha = 0.7, k = 2, n = 5)" in catalogue
    assert catalogue.count("\n") == len(tk.CATALOGUE) + 7 and r"\input" not in catalogue
    assert re.search(r"my.*loss.* & calibrated, \$t\^\{2.0\}\$ \(k = 1, n = 3\)", catalogue)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_tables_compile(tables, tmp_path):
    start = r"\documentclass{article}\usepackage{amsmath}\begin{document}\small "
    (tmp_path / "tables.tex").write_text(start + r"\newpage ".join(tables) + r"\end{document}")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "tables.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout
