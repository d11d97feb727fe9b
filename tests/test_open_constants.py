"""What docs/proofs.md says about best constants agrees with the computed calibration curve."""

import re

import numpy as np
import pytest

from tests.conftest import ROOT
from topklib import LOSSES
from topklib.theory import calibration_curve, psi, selector_psi

PAGE = (ROOT / "docs" / "proofs.md").read_text(encoding="utf-8")
TABLE = PAGE.split("## How far the defaults are from the best bounds")[1].split("\n## ")[0]
T = np.array(re.findall(r"\| t = ([\d.]+)", TABLE), dtype=float)
ROWS = [
    [cell.strip(" `") for cell in line.strip("|").split("|")]
    for line in TABLE.splitlines()
    if line.startswith("| `")
]


def test_the_table_covers_each_loss():
    assert {row[0] for row in ROWS if row[2] != "selector"} == set(LOSSES)


@pytest.mark.slow
@pytest.mark.parametrize("row", ROWS, ids=lambda row: "-".join(row[:4]))
def test_the_table_of_ratios(row):
    loss, alpha, k, n, *stated = row
    function, sizes = (selector_psi, [int(n)]) if k == "selector" else (psi, [int(k), int(n)])
    params = {"alpha": float(alpha)} if alpha else {}
    default, best = (function(T, loss, *sizes, exact=each, **params) for each in (False, True))
    assert [
        f"{x / y:#.2g}" if y else "both 0" for x, y in zip(default, best, strict=True)
    ] == stated


@pytest.mark.parametrize("k, n", [(2, 3), (6, 10), (9, 10), (2, 5)])
def test_the_exact_sum_exponential_curve(k, n):
    kappa, t, y = min(k, n - k), np.array([[0.1], [0.5], [0.9]]), np.linspace(0, 0.9, 100_000)
    exact = ((k - kappa) * t * y + 2 * kappa * y * (t - y) / (1 - y**2)).max(1)
    assert calibration_curve("sum_exp", k, n, t).eps == pytest.approx(exact, rel=1e-4)


@pytest.mark.parametrize("alpha, n, share", [(0.2, 5, 1), (0.5, 20, 1), (0.9, 3, 0.75)])
def test_gce_has_the_curve_of_two_labels_for_small_alpha_only(alpha, n, share):
    t, r = 0.5, 1 / (1 - alpha)
    two_labels = ((((1 + t) ** r + (1 - t) ** r) / 2) ** (1 / r) - 1) / (alpha * 2**alpha)
    found = calibration_curve("gce", 1, n, [t], alpha=alpha).eps[0]
    assert found / two_labels == pytest.approx(share, rel=1e-3)


@pytest.mark.parametrize(
    "loss, params, k, n, power, constant",
    [
        ("gce", {"alpha": 0.75}, 1, 5, 2, 4 / 2**1.75),
        ("constrained_exp", {}, 1, 5, 2, 5 / 16),
        ("squared_hinge", {}, 1, 5, 2, 5 / 8),
        ("gce", {"alpha": 0.75}, 3, 6, 4, (7 / 8) / (3 * 2**3)),
        ("constrained_exp", {}, 3, 6, 2 + 1 / 6, 1 / 8),
        ("squared_hinge", {}, 3, 6, 4, 36 / 4),
    ],
)
def test_the_best_constants_for_small_regrets(loss, params, k, n, power, constant):
    t = 1e-4
    found = calibration_curve(loss, k, n, [t], **params).eps[0]
    assert found / t**power == pytest.approx(constant, rel=0.01)
