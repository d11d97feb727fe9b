"""Proofs that run: sympy derives each bound from the loss, and compares it with `theory`."""

from topklib.derivations._corrected import corrected_proof
from topklib.derivations._exact import curve_proof
from topklib.derivations._lagrange import best_risk_proof
from topklib.derivations._paper import paper_proof, selector_proof
from topklib.derivations._steps import Derivation
from topklib.derivations._trace import ProofTrace, trace_proof

__all__ = [
    "Derivation",
    "ProofTrace",
    "best_risk_proof",
    "corrected_proof",
    "curve_proof",
    "paper_proof",
    "selector_proof",
    "trace_proof",
]
