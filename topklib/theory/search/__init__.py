"""Searches: calibration curves, verdicts on a loss, and counterexamples to a conjecture."""
