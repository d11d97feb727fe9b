"""Label matrices, which stay sparse until a batch of rows is asked for."""

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from topklib import _checks as check
from topklib._checks import Array

Matrix = Array
"""A tensor, or a SciPy CSR array."""


def sparse_matrix(x: Array, name: str) -> scipy.sparse.csr_array:
    """A finite CSR matrix of float32 with no repeated entries."""
    matrix = scipy.sparse.csr_array(x, dtype=np.float32, copy=True)
    matrix.sum_duplicates()
    _require_entries(matrix, np.isfinite(matrix.data), f"{name} has NaN or an infinite value")
    return matrix


def _require_entries(matrix: scipy.sparse.csr_array, good: np.ndarray, complaint: str) -> None:
    if not good.all():
        row = np.searchsorted(matrix.indptr, good.argmin(), side="right") - 1
        raise ValueError(f"{complaint} in row {row}")


def label_matrix(relevant: Array, validate: bool = True) -> Matrix:
    """(N, L) of 0 and 1."""
    complaint = "relevant must hold only 0 and 1, but has another value"
    if scipy.sparse.issparse(relevant):
        matrix = sparse_matrix(relevant, "relevant")
        _require_entries(matrix, np.isin(matrix.data, (0, 1)), complaint)
        return matrix
    if isinstance(relevant, Tensor) and relevant.layout != torch.strided:
        relevant = relevant.to_dense()
    y = check.score_matrix(relevant, "relevant").detach()
    if validate and (row := check.first((y != 0) & (y != 1))) is not None:
        raise ValueError(f"{complaint} in row {row}")
    return y


def scores_and_relevant(
    scores: Array, relevant: Array, validate: bool = True
) -> tuple[Tensor, Matrix]:
    """Scores and labels of one shape."""
    check.same_rows(scores, "scores", relevant, "relevant")
    s, y = check.score_matrix(scores), label_matrix(relevant, validate)
    if tuple(s.shape) != tuple(y.shape):
        raise ValueError(
            f"scores has shape {tuple(s.shape)} and relevant has shape {tuple(y.shape)}: "
            "they must be equal"
        )
    return s, y


def dense_rows(matrix: Matrix, rows: slice | Tensor, device: torch.device) -> Tensor:
    """Some rows, as float32 on `device`."""
    if isinstance(matrix, Tensor):
        return matrix[rows].float().to(device)
    part = matrix[rows.numpy() if isinstance(rows, Tensor) else rows]
    return torch.from_numpy(part.toarray()).to(device, non_blocking=device.type == "cuda")
