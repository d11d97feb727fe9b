"""Running the notebooks: their parameters, batch runs and reports."""

from topklib.course.findings import Findings
from topklib.course.predictions import predict
from topklib.course.reports import readable_table, report, save_comparison
from topklib.course.runner import NotebookError, copy_notebooks, export, refresh, reproduce
from topklib.course.settings import Settings

__all__ = [
    "Findings",
    "NotebookError",
    "Settings",
    "copy_notebooks",
    "export",
    "predict",
    "readable_table",
    "refresh",
    "report",
    "reproduce",
    "save_comparison",
]
