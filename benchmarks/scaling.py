"""Time and memory at ten times the rows. Each case has a process of its own; needs Linux."""

import multiprocessing
import re
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
import torch

import topklib as tk
from benchmarks.measure import Result, seconds


def _gradient(s: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    return torch.autograd.grad(tk.surrogate_loss(s.requires_grad_(), y, "hinge"), s)[0]


CASES: dict[str, Callable[[torch.Tensor, torch.Tensor], Any]] = {
    "topk_accuracy": lambda s, y: tk.topk_accuracy(s, y, [1, 5]),
    "topk_labels": lambda s, y: tk.topk_labels(s, 5),
    "hinge loss and gradient": _gradient,
    "Threshold": lambda s, y: tk.sets.Threshold().fit(s, y).predict_set(s),
    "APS": lambda s, y: tk.sets.APS().fit(s, y).predict_set(s),
    "Threshold for a mean size": lambda s, y: tk.sets.Threshold(mean_size=5).fit(s, y).predict_k(s),
    "AdaptiveTopK": lambda s, y: tk.AdaptiveTopK().fit(s, y).predict_set(s),
}


def megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def _measure(case: str, rows: int) -> tuple[float, float]:
    """Seconds, and the peak of megabytes beyond the input and the output."""
    torch.manual_seed(0)
    scores = torch.randn(rows, 1000).mul_(4)
    labels = torch.cat([part.softmax(1).multinomial(1)[:, 0] for part in scores.split(250)])
    CASES[case](scores[:600].clone(), labels[:600])
    Path("/proc/self/clear_refs").write_text("5")  # resets this process's peak
    before = megabytes("VmRSS")
    output = CASES[case](scores, labels).nbytes / 2**20
    extra = megabytes("VmHWM") - before - output
    return seconds({case: lambda: CASES[case](scores, labels)}, 7)[case], max(extra, 0)


def _sparse_labels() -> float:
    """The process's peak while it trains on 100,000 rows with 10,000 labels, and evaluates them."""
    rng = np.random.default_rng(0)
    x = scipy.sparse.random_array((100_000, 500), density=0.04, format="csr", rng=rng)
    y = scipy.sparse.random_array((100_000, 10_000), density=5e-4, format="csr", rng=rng).sign()
    model = tk.train_multilabel(x, y, epochs=1, progress=False)
    for start in range(0, 100_000, 5000):  # all scores at once would be 4 GB
        rows = slice(start, start + 5000)
        tk.precision_at_k(tk.predict_scores(model, x[rows]), y[rows], [1, 3, 5])
    return megabytes("VmHWM")


def run() -> Iterator[Result]:
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        for case in CASES:
            small, large = (pool.submit(_measure, case, n).result() for n in (10_000, 100_000))
            yield Result(f"{case}: time at 100,000 over 10,000 rows of 1,000", large[0] / small[0])
            yield Result("  extra megabytes at 10,000 rows (the scores take 38)", small[1])
            yield Result("  extra megabytes at 100,000 rows (381)", large[1])
        peak = pool.submit(_sparse_labels).result()
        yield Result("100,000 rows with 10,000 sparse labels: peak gigabytes", peak / 1024, 2)
