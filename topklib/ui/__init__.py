"""Figures and sliders for notebooks."""

from topklib.ui.class_panels import gap_panel, linear_class_panel
from topklib.ui.comparison_plots import (
    plot_learned_scores,
    plot_loss_comparison,
    plot_reductions,
    plot_verdicts,
)
from topklib.ui.experiment_plots import (
    plot_accuracy_cardinality,
    plot_causes,
    plot_chosen_k,
    plot_open_choices,
    plot_selector_losses,
)
from topklib.ui.explorer import bayes_selector_panel, explore, list_panel
from topklib.ui.panel import Panel
from topklib.ui.paper import catalogue_latex, claims_latex, save_pdf
from topklib.ui.proof_panel import proof_panel
from topklib.ui.set_plots import plot_comparison, plot_evaluation, plot_explanation, plot_trade_offs
from topklib.ui.theory_panels import bounds_panel, one_input_panel, precision_recall_panel
from topklib.ui.theory_plots import (
    plot_calibration,
    plot_curves,
    plot_dead_zone,
    plot_jensen,
    plot_losses,
    plot_paths,
)

__all__ = [
    "Panel",
    "bayes_selector_panel",
    "bounds_panel",
    "catalogue_latex",
    "claims_latex",
    "explore",
    "gap_panel",
    "linear_class_panel",
    "list_panel",
    "one_input_panel",
    "plot_accuracy_cardinality",
    "plot_calibration",
    "plot_causes",
    "plot_chosen_k",
    "plot_comparison",
    "plot_curves",
    "plot_dead_zone",
    "plot_evaluation",
    "plot_explanation",
    "plot_jensen",
    "plot_learned_scores",
    "plot_loss_comparison",
    "plot_losses",
    "plot_open_choices",
    "plot_paths",
    "plot_reductions",
    "plot_selector_losses",
    "plot_trade_offs",
    "plot_verdicts",
    "precision_recall_panel",
    "proof_panel",
    "save_pdf",
]
