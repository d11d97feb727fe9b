"""Regrets, bounds, counterexamples and problems with a known distribution."""

from topklib.theory.bounds import psi, regret_bound, selector_psi, selector_regret_bound
from topklib.theory.calibration import CalibrationCurve, calibration_curve
from topklib.theory.custom import LossAnalysis, Witness, analyse_loss, custom_loss
from topklib.theory.gaps import Gaps, linear_gaps, minimizability_gap
from topklib.theory.models import ModelBound, model_bound
from topklib.theory.regret import (
    best_cost_sensitive_risk,
    best_risk,
    best_scores,
    best_topk_risk,
    conditional_risk,
    cost_sensitive_regret,
    cost_sensitive_risk,
    selector_regret,
    surrogate_regret,
    topk_regret,
    topk_risk,
)
from topklib.theory.search import BoundCheck, Counterexample, check_bound, find_counterexample
from topklib.theory.synthetic import (
    KnownProblem,
    RegretPath,
    expected_costs,
    regret_path,
    selector_regret_path,
    softmax_problem,
    top2_separable,
)

__all__ = [
    "BoundCheck",
    "CalibrationCurve",
    "Counterexample",
    "Gaps",
    "KnownProblem",
    "LossAnalysis",
    "ModelBound",
    "RegretPath",
    "Witness",
    "analyse_loss",
    "best_cost_sensitive_risk",
    "best_risk",
    "best_scores",
    "best_topk_risk",
    "calibration_curve",
    "check_bound",
    "conditional_risk",
    "cost_sensitive_regret",
    "cost_sensitive_risk",
    "custom_loss",
    "expected_costs",
    "find_counterexample",
    "linear_gaps",
    "minimizability_gap",
    "model_bound",
    "psi",
    "regret_bound",
    "regret_path",
    "selector_psi",
    "selector_regret",
    "selector_regret_bound",
    "selector_regret_path",
    "softmax_problem",
    "surrogate_regret",
    "top2_separable",
    "topk_regret",
    "topk_risk",
]
