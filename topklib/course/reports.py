"""A second path to three names of `topklib.reports`, which stays for programs that use it."""

from topklib.reports import readable_table, report, save_comparison

__all__ = ["readable_table", "report", "save_comparison"]
