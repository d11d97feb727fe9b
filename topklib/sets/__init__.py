"""Prediction sets: the paper's selector, `AdaptiveTopK`, baselines and their evaluation."""

from topklib.costs import cardinality_costs, doubling_ks, plug_in_k, threshold_sizes
from topklib.sets.adaptive import AdaptiveTopK
from topklib.sets.baselines import APS, RAPS, FixedTopK, Threshold
from topklib.sets.comparison import Comparison, compare_sets
from topklib.sets.conformal import conformal_threshold
from topklib.sets.evaluation import SetEvaluation, evaluate_sets, fixed_k_size
from topklib.sets.grid import selector_grid
from topklib.sets.selector import CardinalitySelector
from topklib.sets.storage import load

__all__ = [
    "APS",
    "AdaptiveTopK",
    "CardinalitySelector",
    "Comparison",
    "FixedTopK",
    "RAPS",
    "SetEvaluation",
    "Threshold",
    "cardinality_costs",
    "compare_sets",
    "conformal_threshold",
    "doubling_ks",
    "evaluate_sets",
    "fixed_k_size",
    "load",
    "plug_in_k",
    "selector_grid",
    "threshold_sizes",
]
