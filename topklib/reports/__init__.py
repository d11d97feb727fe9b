"""The report on a user's own scores, and the use of the models that it saves."""

from topklib.reports.findings import Findings, readable_table
from topklib.reports.page import report, save_comparison
from topklib.reports.predictions import predict

__all__ = ["Findings", "predict", "readable_table", "report", "save_comparison"]
