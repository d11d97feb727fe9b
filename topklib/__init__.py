"""Top-k classification, cardinality-aware prediction and multilabel reductions.

The names in `__all__`, here and in the subpackages, are the public interface.
"""

from topklib import multilabel, sets, theory
from topklib._version import __version__
from topklib.claims import CLAIMS, claims_table
from topklib.data import load_dataset, load_scores
from topklib.losses import LOSSES, Loss, cost_sensitive_loss, get_loss, surrogate_loss
from topklib.metrics import label_ranks, topk_accuracy, topk_labels
from topklib.multilabel import multilabel_loss, precision_at_k, recall_at_k, train_multilabel
from topklib.sets import (
    AdaptiveTopK,
    CardinalitySelector,
    cardinality_costs,
    compare_sets,
    evaluate_sets,
    load,
)
from topklib.theory import (
    analyse_loss,
    calibration_curve,
    custom_loss,
    find_counterexample,
    psi,
    regret_bound,
    selector_regret_bound,
    surrogate_regret,
    topk_regret,
)
from topklib.training import base_scores, predict_scores, train

__all__ = [
    "AdaptiveTopK",
    "CLAIMS",
    "CardinalitySelector",
    "LOSSES",
    "Loss",
    "__version__",
    "analyse_loss",
    "base_scores",
    "calibration_curve",
    "cardinality_costs",
    "claims_table",
    "compare_sets",
    "cost_sensitive_loss",
    "custom_loss",
    "evaluate_sets",
    "find_counterexample",
    "get_loss",
    "label_ranks",
    "load",
    "load_dataset",
    "load_scores",
    "multilabel",
    "multilabel_loss",
    "precision_at_k",
    "predict_scores",
    "psi",
    "recall_at_k",
    "regret_bound",
    "selector_regret_bound",
    "sets",
    "surrogate_loss",
    "surrogate_regret",
    "theory",
    "topk_accuracy",
    "topk_labels",
    "topk_regret",
    "train",
    "train_multilabel",
]
