"""The pooling and the bisection that all of the theory shares, against SciPy's root finder."""

import numpy as np
import pytest
import scipy.optimize

from topklib.theory import arithmetic as num


@pytest.mark.parametrize("kind", [np.asarray, num.precise])
def test_the_pooling_level_balances_the_mass_that_moves(kind):
    rng, raised = np.random.default_rng(0), np.arange(6) % 2 == 0
    values, weights = rng.integers(5, size=(100, 6)) / 4, rng.integers(1, 4, size=6)

    def pooled(level, row):
        return np.where(raised, np.maximum(row, level), np.minimum(row, level))

    def gained(level, row):
        return weights @ (pooled(level, row) - row)

    for row, level in zip(values, num.pooling_level(kind(values), weights, raised), strict=True):
        root = scipy.optimize.brentq(gained, -1, 2, args=(row,))
        assert pooled(level.astype(float), row) == pytest.approx(pooled(root, row), abs=1e-10)


def test_bisection_brackets_each_root():
    squares = np.array([0.5, 2, 9])
    low, high = num.bisect(lambda x: x**2 >= squares, np.zeros(3), np.full(3, 4.0), 30)
    assert np.all(low < np.sqrt(squares)) and np.all(np.sqrt(squares) <= high)
    assert high - low == pytest.approx(4 / 2**30)
