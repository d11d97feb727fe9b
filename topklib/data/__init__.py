"""Data sets, and files of scores."""

from topklib.data.datasets import Dataset, load_dataset
from topklib.data.scores import ScoreFile, load_scores

__all__ = ["Dataset", "ScoreFile", "load_dataset", "load_scores"]
