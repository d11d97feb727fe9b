"""The explorer's 50 selectors on Letter, trained together and one by one."""

import time
from collections.abc import Iterator

import numpy as np

import topklib as tk
from benchmarks.measure import Result
from benchmarks.selector import Sample, cost
from topklib.ui.explorer import _LAMS


def run() -> Iterator[Result]:
    data, ks = tk.load_dataset("letter"), tk.sets.doubling_ks(26)
    base = tk.base_scores(data.x_train, data.y_train, data.x_test, progress=False)
    cells = [(ks[: i + 1], lam) for i in range(len(ks)) for lam in _LAMS]
    features = {"features": data.x_train, "test_features": data.x_test}

    start = time.perf_counter()
    together = tk.sets.selector_grid(
        base.out_of_fold, data.y_train, base.test, _LAMS, ks, **features, progress=False
    ).reshape(len(cells), -1)
    middle = time.perf_counter()
    alone = [
        tk.CardinalitySelector(sizes, lam, progress=False)
        .fit(base.out_of_fold, data.y_train, data.x_train)
        .predict_k(base.test, data.x_test)
        for sizes, lam in cells
    ]
    speed_up = (time.perf_counter() - middle) / (middle - start)

    test = Sample(base.test, data.y_test)
    shared, own = (
        np.array([cost(test, k, lam, "log") for k, (_, lam) in zip(chosen, cells, strict=True)])
        for chosen in (together, alone)
    )
    yield Result("seconds for the grid", middle - start)
    yield Result("speed-up", speed_up, at_least=5)
    yield Result("mean test cost over that of separate selectors", shared.mean() / own.mean(), 1.02)
    yield Result("the same in the worst cell", (shared / own).max())
