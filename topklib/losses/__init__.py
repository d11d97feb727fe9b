"""Surrogate losses, in plain and cost-sensitive form. Each loss is one entry of a table."""

from topklib.losses._functions import cost_sensitive_loss, surrogate_loss
from topklib.losses._loss import AnyLoss, Loss
from topklib.losses._paper import LOSSES
from topklib.losses._symbolic import custom_loss
from topklib.losses._table import CATALOGUE, cost_loss, get_loss

__all__ = [
    "AnyLoss",
    "CATALOGUE",
    "LOSSES",
    "Loss",
    "cost_loss",
    "cost_sensitive_loss",
    "custom_loss",
    "get_loss",
    "surrogate_loss",
]
