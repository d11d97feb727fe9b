"""Classes of models on problems with a known distribution: their gaps, regrets and bounds."""
