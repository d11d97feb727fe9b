"""The constrained sum Σ_{y' ≠ y} term(centred score), and its gradient in cache-sized pieces.

Plain autograd allocates several arrays as large as the scores, and on a CPU spends most of its
time waiting for memory. Here all work on a piece is done while it is in the cache, and the
backward pass computes the terms again, which is cheaper than storing them.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from topklib._checks import CHUNK, has_values, row_chunks

Term = Callable[[Tensor], Tensor]


def sum_over_wrong_labels(term: Term, scores: Tensor, labels: Tensor) -> Tensor:
    """The loss of each row."""
    if not has_values(scores) or scores.numel() <= 2 * CHUNK or not scores.is_cpu:
        return _at_once(term, scores, labels)
    if forward_ad.unpack_dual(scores).tangent is not None:
        return _at_once(term, scores, labels)
    return _InPieces.apply(term, scores, labels)


def _centred(s: Tensor, y: Tensor) -> Tensor:
    """The true label's score is blanked, so that its term cannot overflow."""
    return (s - s.mean(1, keepdim=True)).scatter_(1, y[:, None], 0.0)


def _at_once(term: Term, s: Tensor, y: Tensor) -> Tensor:
    centred = (s - s.mean(1, keepdim=True)).scatter(1, y[:, None], 0.0)
    return term(centred).scatter(1, y[:, None], 0.0).sum(1)


class _InPieces(torch.autograd.Function):
    """Autograd differentiates the term alone, since centring is its own transpose."""

    @staticmethod
    def forward(ctx: Any, term: Term, scores: Tensor, labels: Tensor) -> Tensor:
        ctx.term = term
        ctx.save_for_backward(scores, labels)
        values = scores.new_empty(len(scores))
        for rows in row_chunks(*scores.shape):
            terms = term(_centred(scores[rows], labels[rows]))
            values[rows] = terms.scatter_(1, labels[rows, None], 0.0).sum(1)
        return values

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[None, Tensor, None]:
        scores, labels = ctx.saved_tensors
        if torch.is_grad_enabled():  # the caller wants to differentiate the gradient
            values = _at_once(ctx.term, scores, labels)
            return None, torch.autograd.grad(values, scores, upstream, create_graph=True)[0], None
        gradient = torch.empty_like(scores)
        for rows in row_chunks(*scores.shape):
            centred = _centred(scores[rows], labels[rows]).requires_grad_()
            with torch.enable_grad():
                terms = ctx.term(centred)
            (slope,) = torch.autograd.grad(terms, centred, terms.new_ones(()).expand_as(terms))
            slope = slope.contiguous().scatter_(1, labels[rows, None], 0.0)
            torch.sub(slope, slope.mean(1, keepdim=True), out=gradient[rows])
        if torch._C._functorch.is_legacy_batchedtensor(upstream) or not has_values(upstream):
            return None, gradient * upstream[:, None], None  # a batch of gradients
        return None, gradient.mul_(upstream[:, None]), None
