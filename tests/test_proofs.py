"""What `make proofs` refuses, and the pages that report on it. Nothing here needs Coq."""

import re

import pytest

import topklib as tk
from proofs import check, samples
from tests.conftest import ROOT
from topklib.claims.checked import CHECKED

STATEMENTS = (ROOT / "proofs" / "Statements.v").read_text(encoding="utf-8")
MANUAL = (ROOT / "docs" / "machine-checked.md").read_text(encoding="utf-8")
AXIOMS = "Axioms:\nClassical_Prop.classic : forall P : Prop,\n  P \\/ ~ P\n"


def test_every_claim_is_machine_checked():
    checked = {claim.name: claim.standing for claim in tk.CLAIMS}
    assert checked.keys() == CHECKED.keys()
    assert checked["Theorem 6"] == "machine-checked: theorem_6, corrected_6, are_loose"
    assert checked["Lemma 1"] == "machine-checked: lemma_1 (at one input)"
    assert f"Coq checks all [{len(CHECKED)} claims]" in MANUAL


def test_a_missing_theorem_is_refused():
    assert "theorem_7_fails" in check.theorems(STATEMENTS)
    with pytest.raises(check.Rejected, match="Theorem 7 cites theorem_7_fails"):
        check.theorems(STATEMENTS.replace("Theorem theorem_7_fails", "Definition theorem_7_fails"))


@pytest.mark.parametrize("line", ["Proof. Admitted.", "Axiom magic : False."])
def test_an_unproved_lemma_is_refused(line):
    check.refuse_unproved("Statements.v", STATEMENTS)
    with pytest.raises(check.Rejected, match="Sums.v, line 2"):
        check.refuse_unproved("Sums.v", f"Lemma wrong : False.\n{line}")


@pytest.mark.parametrize(
    "report",
    [AXIOMS + "Sums.magic\n  : False\n", AXIOMS + "Sums.loop is assumed to be guarded.", ""],
)
def test_another_assumption_is_refused(report):
    check.refuse_axioms(AXIOMS)
    with pytest.raises(check.Rejected):
        check.refuse_axioms(report)


def test_without_coq_it_says_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(check.Rejected, match="not installed.*apt-get install"):
        check.check(tmp_path)


def test_the_manual_has_the_axioms_and_the_command():
    table = MANUAL.split("| Allowed axiom")[1].split("\n\n")[0]
    assert set(re.findall(r"`(\w+)`", table)) == {a.split(".")[1] for a in check.ALLOWED_AXIOMS}
    assert check.INSTALL in MANUAL


def test_the_samples_cover_every_loss_and_every_bound_of_the_top_k_paper():
    assert {loss.name for loss in samples.LOSSES} == set(tk.LOSSES)
    used = set(re.findall(r"\w+", " ".join(samples.goals())))
    bounds = {n for n in check.theorems(STATEMENTS) if n.startswith(("theorem", "corrected"))}
    assert bounds - used == {"theorem_5_without_k", "theorem_12"}
