"""Peak memory of Figure 1 with 1,000 classes, 512 features and 20,000 test rows. Needs Linux."""

import multiprocessing
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import topklib as tk
from benchmarks.measure import Result
from benchmarks.scaling import megabytes
from topklib import experiments

CLASSES, FEATURES, TEST_ROWS = 1000, 512, 20_000


def _peak(rows: int) -> float:
    """The gigabytes of a whole process, with torch and the data."""
    rng = np.random.default_rng(0)
    centres = rng.standard_normal((CLASSES, FEATURES), np.float32) / 5

    def draw(count: int) -> tuple[np.ndarray, np.ndarray]:
        x, y = rng.standard_normal((count, FEATURES), np.float32), rng.integers(CLASSES, size=count)
        for start in range(0, count, 5000):
            x[start : start + 5000] += centres[y[start : start + 5000]]
        return x, y

    data = tk.data.Dataset("synthetic", *draw(rows), *draw(TEST_ROWS), np.arange(CLASSES))
    study = experiments.Experiment(data, epochs=1, progress=False)
    study.figure1(), experiments.verdict(study)
    return megabytes("VmHWM") * 2**20 / 1e9


def run() -> Iterator[Result]:
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:
        small, large = (pool.submit(_peak, rows).result() for rows in (50_000, 200_000))
    yield Result("gigabytes at 50,000 rows", small)
    yield Result("gigabytes at 200,000 rows", large, at_most=2)
    yield Result("kilobytes for each further row (its features take 2.05)", (large - small) / 0.15)
