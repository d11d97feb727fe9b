"""Precision and recall at k, the five reductions and what they optimise, and list lengths."""

from topklib.multilabel.lists import ListEvaluation, Threshold, evaluate_lists, recall_costs
from topklib.multilabel.losses import REDUCTIONS, Reduction, multilabel_loss
from topklib.multilabel.metrics import precision_at_k, recall_at_k
from topklib.multilabel.synthetic import learn_corollary_4
from topklib.multilabel.theory import LabelSetDistribution, reduction_regret_bound
from topklib.multilabel.training import train_multilabel

__all__ = [
    "LabelSetDistribution",
    "ListEvaluation",
    "REDUCTIONS",
    "Reduction",
    "Threshold",
    "evaluate_lists",
    "learn_corollary_4",
    "multilabel_loss",
    "precision_at_k",
    "recall_at_k",
    "recall_costs",
    "reduction_regret_bound",
    "train_multilabel",
]
