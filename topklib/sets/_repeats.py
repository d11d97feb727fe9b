"""Which rows belong together: the caller's groups, exact repeats, and a search for near-copies."""

import numpy as np
import pandas as pd
import scipy.sparse.csgraph
import torch

from topklib import _checks as check
from topklib import _loop
from topklib._checks import Array
from topklib.sets.nested import Rows, row_hashes

_QUERIES = 200


def group_numbers(groups: Array, rows: int) -> np.ndarray | None:
    """Groups numbered from 0, or None if every row is alone."""
    given = check.to_numpy(groups)
    if given.shape not in ((rows,), (rows, 1)):
        raise ValueError(f"groups needs one entry for each of {rows} rows, not shape {given.shape}")
    numbers = pd.factorize(given.ravel())[0]
    if numbers.min() < 0:
        raise ValueError(f"groups has a missing value in row {numbers.argmin()}")
    return None if numbers.max() == rows - 1 else numbers


def exact_repeats(rows: Rows) -> np.ndarray | None:
    """Groups of rows that are copies of one another, or None if there are none.

    Independent rows can be equal too, as votes, a tree's leaves and categories are. Those stay
    apart: counting the commonest rows once would calibrate for other data than the caller's.
    """
    total = len(rows.scores)
    groups = alone = np.arange(total)
    if _alike(rows.scores[:, :8]).max() < total - 1:
        # Values that meet by chance also turn up in another order of the classes.
        same = _alike(rows.scores)
        one_order = _constant(same, within=_alike(rows.scores, sort=True))
        copied = one_order & _share_labels(same, rows.labels, among=one_order)
        groups = np.where(copied, total + same, alone)
    if rows.features is not None:
        # Copies may have other scores, from other folds. Many equal rows are a category instead.
        same = _alike(rows.features)
        few = np.bincount(same)[same] <= max(10, total // 100)
        copied = _are_fine(rows.features, same) | _share_labels(same, rows.labels, among=few)
        groups = _joined(groups, np.where(few & copied, total + same, alone))
    return group_numbers(groups, total)


def _joined(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The smallest groups that cut no group of `a` or of `b`."""
    nodes = a.max() + b.max() + 2
    links = scipy.sparse.coo_array((np.ones(len(a)), (a, a.max() + 1 + b)), (nodes, nodes))
    return scipy.sparse.csgraph.connected_components(links, directed=False)[1][a]


def _alike(x: np.ndarray, sort: bool = False) -> np.ndarray:
    """The same number for equal rows, or for rows with equal values in any order if `sort`."""
    parts = (x[part] for part in check.row_chunks(*x.shape))
    return pd.factorize(np.concatenate([row_hashes(np.sort(p) if sort else p) for p in parts]))[0]


def _constant(values: np.ndarray, within: np.ndarray) -> np.ndarray:
    """For each row, whether all rows with the same `within` have its value."""
    return pd.Series(values).groupby(within).transform("nunique").to_numpy() == 1


def _share_labels(same: np.ndarray, labels: np.ndarray, among: np.ndarray) -> np.ndarray:
    """For each row, whether its equals share its label, as they do in over 90% of all cases."""
    agreed, repeated = _constant(labels, within=same), among & (np.bincount(same)[same] > 1)
    return agreed & (len(np.unique(same[repeated & agreed])) > 0.9 * len(np.unique(same[repeated])))


def _are_fine(x: np.ndarray, same: np.ndarray) -> bool:
    """Whether `x` has more values than kinds of row, as measurements do and categories do not."""
    distinct = x[np.unique(same, return_index=True)[1][:500]]
    return len(np.unique(distinct)) > 2 * len(distinct)


def near_copy_share(rows: Rows) -> float:
    """The share of rows that have a near-copy, in the features or in the scores."""
    same = rows.groups if rows.features is None else _alike(rows.features)
    if same is not None:
        rows = rows.take(np.unique(same, return_index=True)[1])
    shares = [0.0]
    if rows.features is not None:
        x = rows.features
        # Columns with two values are left out: rows of one category are close for that alone.
        measured = ((x != x.min(0)) & (x != x.max(0))).any(0)
        shares.append(_close_share(x[:, measured] if measured.any() else x, rows.labels))
    if not rows.are_coarse():
        x = rows.scores[:, :32]
        logs = np.log(x.clip(min=1e-30)) if rows.probabilities else x.clip(min=-1e4)
        shares.append(_close_share(logs, rows.labels))
    return max(shares)


def _close_share(values: np.ndarray, labels: np.ndarray) -> float:
    """The share of rows with a neighbour of their label that is too close to be there by chance.

    Among independent rows in D dimensions, k (d₁ / dₖ)^D is about exponential, where dₖ is the
    distance to the k-th neighbour. D is read from how the distance grows further out.
    """
    k = int(np.clip(np.median(np.bincount(labels)[labels]) // 3, 12, 60))
    if len(labels) <= 4 * k:
        return 0.0
    x = _loop.standardise(torch.tensor(values, dtype=torch.float32, device="cpu"))[0]
    queries = np.random.default_rng(0).permutation(len(x))[:_QUERIES]
    distances = torch.cdist(x[queries], x)
    distances[np.arange(len(queries)), queries] = torch.inf
    found = distances.topk(3 * k, largest=False)
    nearest = found.indices[:, 0].numpy()
    first = (x[queries] - x[nearest]).norm(dim=1).numpy()
    near, far = found.values[:, [k - 1, 3 * k - 1]].numpy().clip(min=1e-6).T
    dimension = np.log(3) / max(np.median(np.log(far / near)), 1e-3)
    close = first / near < min((0.01 / k) ** (1 / dimension), 0.7)
    # A close neighbour with another label speaks for a cluster, and against copies.
    votes = np.where(labels[queries] == labels[nearest], 1, -1)
    return float(np.mean(votes * (close & (first > 0))))
