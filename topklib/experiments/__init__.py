"""The experiments of the notebooks, and sweeps of them."""

from topklib.experiments._bases import BASES
from topklib.experiments.cardinality import RECIPES, Experiment
from topklib.experiments.choices import chosen_setting, open_choices
from topklib.experiments.surrogates import compare_losses, compare_reductions
from topklib.experiments.sweeps import read_sweep, sweep
from topklib.experiments.verdicts import against_the_paper, causes, verdict

__all__ = [
    "BASES",
    "Experiment",
    "RECIPES",
    "against_the_paper",
    "causes",
    "chosen_setting",
    "compare_losses",
    "compare_reductions",
    "open_choices",
    "read_sweep",
    "sweep",
    "verdict",
]
