"""Which claims are machine-checked, by which theorems of proofs/Statements.v.

`make proofs` fails unless Coq proves every theorem named here.
"""

from typing import NamedTuple


class Checked(NamedTuple):
    """A claim's `theorems`, and the `limit` of what they cover if that is not all of the claim."""

    theorems: tuple[str, ...]
    limit: str = ""


_ONE_INPUT = "at one input"
_UNCALIBRATED = ("theorems_at_1", "not_calibrated", "no_bound_goes_to_0", "dead_zone")

CHECKED = {
    "Lemma 4 (= Lemma 17)": Checked(("lemma_4",)),
    "Theorem 5": Checked(("theorem_5", "theorem_5_without_k", "corrected_5", "are_loose")),
    "Theorem 6": Checked(("theorem_6", "corrected_6", "are_loose")),
    "Theorem 7": Checked(("theorem_7_fails", *_UNCALIBRATED)),
    "Theorem 8, α ≤ 1/2": Checked(("theorem_8", "corrected_8", "corrected_8_at_1", "are_loose")),
    "Theorem 8, α > 1/2": Checked(
        ("theorem_8_fails", "theorem_8", "corrected_8", "corrected_8_at_1")
    ),
    "Remark after Theorem 8": Checked(("remark_after_theorem_8",)),
    "Theorem 12": Checked(("theorem_12",)),
    "Theorem 13": Checked(("theorem_13_fails", "theorems_at_1", "corrected_13")),
    "Theorem 14": Checked(("theorem_14_fails", "theorems_at_1", "corrected_14")),
    "Theorem 15": Checked(("theorem_15", "corrected_15", "selectors_are_loose", "exact_15")),
    "Theorem 16": Checked(("theorem_16", "corrected_16", "selectors_are_loose", "exact_16")),
    "Theorem 18": Checked(("theorem_18_fails", *_UNCALIBRATED)),
    "Theorem 19": Checked(("theorem_19_fails", *_UNCALIBRATED)),
    "Lemma 20": Checked(("lemma_20",)),
    "Lemma 1": Checked(("lemma_1",), _ONE_INPUT),
    "Lemma 3": Checked(("lemma_3", "equation_14"), _ONE_INPUT),
    "Corollary 4": Checked(("corollary_4",), _ONE_INPUT),
    "Proposition 5": Checked(("proposition_5", "remark_on_pol"), _ONE_INPUT),
    "Remark in Proposition 5": Checked(("remark_on_pol",), _ONE_INPUT),
    "Lemma 6": Checked(("lemma_6",), _ONE_INPUT),
    "Corollary 7": Checked(("corollary_7_binary", "corollary_7_multiclass"), _ONE_INPUT),
    "Corollary 8": Checked(("corollary_8",), _ONE_INPUT),
    "Proposition 9": Checked(
        ("proposition_9_precision", "proposition_9_recall", "proposition_9_softmax")
    ),
    "Proposition 10, equation (15)": Checked(("equation_15",)),
    "Proposition 10, square loss": Checked(("proposition_10_square",)),
    "Proposition 10, log loss": Checked(("proposition_10_log",)),
    "Lemma 11": Checked(("lemma_11",), _ONE_INPUT),
}
