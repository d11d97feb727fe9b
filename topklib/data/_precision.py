"""Keep features in float32, unless that would change what they say."""

import numpy as np
import scipy.sparse

from topklib import _checks as check
from topklib._checks import Array
from topklib._sparse import sparse_matrix

_ROWS = 1000
"""The number of evenly spaced rows in which close values are looked for."""


def _needs_float64(x: Array) -> bool:
    """Whether float32 changes a large number by a half, or merges 1% of a column's values."""
    if x.dtype == np.float32:
        return False
    values = x.data if scipy.sparse.issparse(x) else x
    large = values[(values >= 2**23) | (values <= -(2**23))]
    if (np.abs(large.astype(np.float32) - large) >= 0.5).any():
        return True
    some = scipy.sparse.coo_array(x[:: -(-x.shape[0] // _ROWS)])
    order = np.lexsort((some.data, some.col))
    columns, values = some.col[order], some.data[order]
    differ = (np.diff(columns) == 0) & (np.diff(values) != 0)
    merged = differ & (np.diff(values.astype(np.float32)) == 0)
    _, column = np.unique(columns[1:], return_inverse=True)
    return bool((np.bincount(column, merged) > 0.01 * np.bincount(column, differ)).any())


def checked_features(features: Array) -> Array:
    """A finite matrix of floats, at the precision that it came in."""
    if not scipy.sparse.issparse(features):
        check.feature_matrix(features, keep_precision=True)
        return check.as_floats(features, "features").numpy()
    narrow = sparse_matrix(features, "features")
    if features.dtype == np.float32:
        return narrow
    wide = scipy.sparse.csr_array(features, dtype=np.float64, copy=True)
    wide.sum_duplicates()
    return wide


def narrowed(*parts: Array) -> list[Array]:
    """The parts of a data set in one type: float32, or float64 if one of them needs it."""
    kind = np.float64 if any(map(_needs_float64, parts)) else np.float32
    return [part.astype(kind, copy=False) for part in parts]
