"""Differentiate a row-wise loss in cache-sized pieces.

Plain autograd allocates several arrays as large as the scores, and on a CPU spends most of its
time waiting for memory. Here each piece goes forward and backward while it is in the cache.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from topklib._checks import CHUNK, has_values, row_chunks

RowLoss = Callable[[Tensor, Tensor], Tensor]


def rowwise(function: RowLoss, scores: Tensor, labels: Tensor) -> Tensor:
    """`function(scores, labels)`, where row i of the result depends on row i alone."""
    if scores.numel() <= 2 * CHUNK or not scores.is_cpu or not has_values(scores):
        return function(scores, labels)
    if scores.requires_grad and torch.is_grad_enabled():
        if torch._C._are_functorch_transforms_active():
            return function(scores, labels)
        return _InPieces.apply(function, scores, labels)
    return torch.cat([function(scores[rows], labels[rows]) for rows in row_chunks(*scores.shape)])


class _InPieces(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, function: RowLoss, scores: Tensor, labels: Tensor) -> Tensor:
        values, slopes = scores.new_empty(len(scores)), torch.empty_like(scores)
        for rows in row_chunks(*scores.shape):
            with torch.enable_grad():
                part = scores[rows].detach().requires_grad_()
                value = function(part, labels[rows])
                slopes[rows] = torch.autograd.grad(value.sum(), part)[0]
            values[rows] = value
        ctx.function = function
        ctx.save_for_backward(scores, labels, slopes)
        return values

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[None, Tensor, None]:
        scores, labels, slopes = ctx.saved_tensors
        if torch.is_grad_enabled():  # the caller wants to differentiate the gradient
            total = ctx.function(scores, labels).sum()
            slopes = torch.autograd.grad(total, scores, create_graph=True)[0]
        return None, slopes * upstream[:, None], None
