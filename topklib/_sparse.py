"""Matrices of labels or features, which stay sparse until a batch of rows is asked for."""

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from topklib import _checks as check
from topklib import _loop
from topklib._checks import Array
from topklib._labels import match_columns

Matrix = Array
"""A tensor, or a SciPy CSR array."""


def sparse_matrix(x: Array, name: str) -> scipy.sparse.csr_array:
    """A finite CSR matrix of floats with no repeated entries. Only narrow types become float32."""
    matrix = scipy.sparse.csr_array(x, dtype=np.promote_types(x.dtype, np.float32), copy=True)
    matrix.sum_duplicates()
    _require_entries(matrix, np.isfinite(matrix.data), f"{name} has NaN or an infinite value")
    return matrix


def _require_entries(matrix: scipy.sparse.csr_array, good: np.ndarray, complaint: str) -> None:
    if not good.all():
        row = np.searchsorted(matrix.indptr, good.argmin(), side="right") - 1
        raise ValueError(f"{complaint} in row {row}")


def standardise_large_columns(x: scipy.sparse.csr_array) -> tuple[Matrix, Tensor, Tensor]:
    """`_loop.standardise` for the columns that float32 cannot hold. The others stay sparse."""
    width = x.shape[1]
    large = abs(x).max(0).toarray().ravel() > 2**24
    columns = np.flatnonzero(large | check.blurred_columns(x))
    mean, scale = (torch.full((width,), c, dtype=torch.float32, device="cpu") for c in (0, 1))
    if len(columns):
        mean, scale, raw = mean.double(), scale.double(), x[:, columns]
        z, mean[columns], scale[columns] = _loop.standardise(
            torch.from_numpy(raw.toarray()).double()
        )
        places = scipy.sparse.eye_array(width, format="csr")[columns]
        x = x - raw @ places + scipy.sparse.csr_array(z.numpy()) @ places
    return x.astype(np.float32), mean, scale


def label_matrix(relevant: Array, validate: bool = True) -> Matrix:
    """(N, L) of 0 and 1."""
    complaint = "relevant must hold only 0 and 1, but has another value"
    if scipy.sparse.issparse(relevant):
        matrix = sparse_matrix(relevant, "relevant")
        _require_entries(matrix, np.isin(matrix.data, (0, 1)), complaint)
        return matrix.astype(np.float32, copy=False)
    if isinstance(relevant, Tensor) and relevant.layout != torch.strided:
        relevant = relevant.to_dense()
    y = check.score_matrix(relevant, "relevant").detach()
    if validate and (row := check.first((y != 0) & (y != 1))) is not None:
        raise ValueError(f"{complaint} in row {row}")
    return y


def scores_and_relevant(
    scores: Array, relevant: Array, validate: bool = True
) -> tuple[Tensor, Matrix]:
    """Scores and labels of one shape. The named columns of two DataFrames are matched."""
    check.same_rows(scores, "scores", relevant, "relevant")
    s, y = check.score_matrix(scores), label_matrix(relevant, validate)
    check.same_shape(s, "scores", y, "relevant")
    names, classes = (list(getattr(x, "columns", ())) for x in (scores, relevant))
    unnamed = names == list(range(len(names))) and set(names) != set(classes)
    if names and classes and not unnamed:
        columns = match_columns(names, classes)
        y = y if columns is None else y[:, np.argsort(columns)]
    return s, y


def dense_rows(
    matrix: Matrix, rows: slice | Tensor, device: torch.device, dtype: torch.dtype = torch.float32
) -> Tensor:
    """Some rows, as a dense tensor on `device`."""
    if isinstance(matrix, Tensor):
        return matrix[rows].to(dtype).to(device)
    part = matrix[rows.numpy() if isinstance(rows, Tensor) else rows]
    return torch.from_numpy(part.toarray()).to(dtype).to(device, non_blocking=device.type == "cuda")
