"""What `make proofs` refuses, and the pages that report on it. Nothing here needs Coq."""

import re

import numpy as np
import pytest

import topklib as tk
from proofs import check, samples
from tests.conftest import ROOT
from topklib.claims.checked import CHECKED

STATEMENTS = (ROOT / "proofs" / "Statements.v").read_text(encoding="utf-8")
MANUAL = (ROOT / "docs" / "machine-checked.md").read_text(encoding="utf-8")
LETTER = samples.LETTER.read_text(encoding="utf-8")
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


def test_the_note_quotes_each_claim_that_fails():
    for claim in tk.CLAIMS:
        row = [claim.name, claim.printed, claim.scope, claim.corrected]
        if claim.paper == "top-k":
            del row[2]
        fails = "; it holds " in claim.scope
        assert (f"| {' | '.join(row)} |" in LETTER) == fails, claim.name
        if claim.name == "Remark after Theorem 8":
            assert claim.printed in LETTER and claim.corrected in LETTER


def rounded(*values):
    return [float(f"{round(value, 12):.2g}") for value in values]


def test_the_notes_top_k_examples_are_the_librarys():
    assert [example.theorem for example in samples.examples()] == [7, 8, 13, 14, 18, 19]
    for _, loss, p, scores, shown in samples.examples():
        t, eps = tk.topk_regret(p, scores, 2), tk.surrogate_regret(p, scores, loss)
        printed = tk.regret_bound(eps, loss, 2, 3, printed=True)
        assert rounded(t, eps, printed) == list(map(float, shown))
        assert printed < t <= tk.regret_bound(eps, loss, 2, 3)
        assert len(set(scores)) == 3 and (not loss.constrained or abs(sum(scores)) < 1e-12)


@pytest.mark.parametrize("bound", ["equation (15)", "square loss"])
def test_the_notes_multilabel_examples_are_the_librarys(bound):
    k, f, *shown = LETTER.split(f"\n| {bound} | ")[1].split(" |\n")[0].split(" | ")
    k, f = int(k), np.array(f.split(", "), dtype=float)
    known = tk.multilabel.LabelSetDistribution([[1] * k + [0] * k], [1])
    printed = {
        "equation (15)": 2 * np.abs(f - known.normalised_marginals).max(),
        "square loss": np.sqrt(8 * known.regret(f, "ova_n", "square") / 2),
    }[bound]
    assert rounded(known.recall_regret(f, k), printed) == list(map(float, shown))
    assert printed < known.recall_regret(f, k)
