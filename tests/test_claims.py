import re

import pytest

import topklib as tk
from tests.conftest import ROOT
from topklib.claims import _statements
from topklib.theory import regret

FAIL = {
    *("Theorem 7", "Theorem 8, α > 1/2", "Theorem 13", "Theorem 14", "Theorem 18", "Theorem 19"),
    *("Proposition 10, equation (15)", "Proposition 10, square loss"),
    *("Remark after Theorem 8", "Remark in Proposition 5"),
}
LOOSE = {
    "Theorem 5",
    "Theorem 6",
    "Theorem 8, α ≤ 1/2",
    "Theorem 15",
    "Theorem 16",
    "Proposition 9",
}


@pytest.mark.parametrize("claim", tk.CLAIMS, ids=lambda claim: claim.name)
def test_the_verdict_is_computed_and_documented(claim):
    expected = (
        "fails" if claim.name in FAIL else "holds but is loose" if claim.name in LOOSE else "holds"
    )
    assert claim.check().verdict == expected
    cells = [claim.name, claim.printed, expected, claim.scope, claim.corrected, claim.standing]
    assert f"| {' | '.join(cells)} |" in (ROOT / "docs" / "claims.md").read_text(encoding="utf-8")


def test_every_numbered_result_has_a_claim():
    numbers = {"top-k": set(), "multilabel": set()}
    for claim in tk.CLAIMS:
        numbers[claim.paper] |= set(map(int, re.findall(r"[my an] (\d+)\b(?!/)", claim.name)))
    assert numbers["top-k"] == {4, 5, 6, 7, 8, *range(12, 21)}
    assert numbers["multilabel"] == {1, *range(3, 12)}


def test_a_verdict_follows_the_formula(change_record):
    change_record("sum_exp", printed=lambda t, k, n: (k - 1) * t + t**2 / 4)
    assert tk.claims_table(names=["Theorem 6"]).verdict.item() == "fails"


@pytest.mark.parametrize(
    "table, name, wrong, claim",
    [
        (
            "proved",
            "squared_hinge",
            lambda t, k, n, kappa: (t / (2 * k)) ** 2,
            "Theorem 14",
        ),
        ("proved", "logistic", lambda t, k, n, kappa: t, "Theorem 5"),
        ("selector_proved", "logistic", lambda m: (2, 3), "Theorem 15"),
        ("selector_proved", "squared_hinge", lambda m: (2, 1.5), "Theorem 16"),
    ],
)
def test_the_guards_catch_a_wrong_bound(change_record, table, name, wrong, claim):
    change_record(name, **{table: wrong})
    with pytest.raises(AssertionError, match="exceeded"):
        tk.claims_table(names=[claim])


def test_a_selectors_verdict_follows_the_formula(change_record):
    change_record("hinge", selector_printed=lambda m: (1, 0.9))
    assert tk.claims_table(names=["Theorem 16"]).verdict.item() == "fails"


def test_what_is_true_follows_the_formula(change_record):
    change_record("sum_exp", proved=lambda t, k, n, kappa: t**3 / kappa)
    assert _statements.text(_statements.top_k(tk.LOSSES["sum_exp"], False)) == "ε ≥ t^3/κ (k ≥ 2)"


def test_the_guards_catch_a_wrong_identity(monkeypatch):
    right = regret.topk_regret
    monkeypatch.setattr(regret, "topk_regret", lambda *given: right(*given) + 1e-6)
    with pytest.raises(AssertionError, match="differ"):
        tk.claims_table(names=["Lemma 4 (= Lemma 17)"])


def test_the_multilabel_evidence_is_that_of_the_proofs_page():
    names = ["Proposition 10, equation (15)", "Proposition 10, square loss"]
    evidence = tk.claims_table("multilabel", names).evidence
    assert [text.split()[-1] for text in evidence] == ["0.52", "0.82"]
