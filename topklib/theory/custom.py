"""Bring your own loss: train with it, and see whether it is top-k calibrated."""

from topklib.losses import custom_loss
from topklib.theory.analysis import LossAnalysis, Witness, analyse_loss

__all__ = ["LossAnalysis", "Witness", "analyse_loss", "custom_loss"]
