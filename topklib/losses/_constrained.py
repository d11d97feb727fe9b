"""The constrained sum Σ_{y' ≠ y} term(centred score), and its gradient in cache-sized pieces.

Plain autograd allocates several arrays as large as the scores, and on a CPU spends most of its
time waiting for memory. Here all work on a piece is done while it is in the cache. That includes
its gradient, which the backward pass only scales.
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
    if not (torch.is_grad_enabled() and scores.requires_grad):
        return _in_pieces(term, scores, labels)
    return _InPieces.apply(term, scores, labels)


def _centred(s: Tensor, y: Tensor) -> Tensor:
    """The true label's score is blanked, so that its term cannot overflow."""
    return (s - s.mean(1, keepdim=True)).scatter_(1, y[:, None], 0.0)


def _at_once(term: Term, s: Tensor, y: Tensor) -> Tensor:
    centred = (s - s.mean(1, keepdim=True)).scatter(1, y[:, None], 0.0)
    return term(centred).scatter(1, y[:, None], 0.0).sum(1)


def _in_pieces(term: Term, s: Tensor, y: Tensor, gradient: Tensor | None = None) -> Tensor:
    """Also fills `gradient`. Autograd takes the term alone, as centring is its own transpose."""
    values = s.new_empty(len(s))
    for rows in row_chunks(*s.shape):
        centred = _centred(s[rows], y[rows]).requires_grad_(gradient is not None)
        with torch.enable_grad():
            terms = term(centred)
        if gradient is not None:
            (slope,) = torch.autograd.grad(terms, centred, terms.new_ones(()).expand_as(terms))
            slope = slope.contiguous().scatter_(1, y[rows, None], 0.0)
            torch.sub(slope, slope.mean(1, keepdim=True), out=gradient[rows])
        values[rows] = terms.detach().scatter_(1, y[rows, None], 0.0).sum(1)
    return values


class _InPieces(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, term: Term, scores: Tensor, labels: Tensor) -> Tensor:
        ctx.term, ctx.gradient = term, torch.empty_like(scores)
        ctx.save_for_backward(scores, labels)
        return _in_pieces(term, scores, labels, ctx.gradient)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[None, Tensor, None]:
        scores, labels = ctx.saved_tensors
        if torch.is_grad_enabled():  # the caller wants to differentiate the gradient
            values = _at_once(ctx.term, scores, labels)
            return None, torch.autograd.grad(values, scores, upstream, create_graph=True)[0], None
        gradient, ctx.gradient = ctx.gradient, None
        if gradient is None:  # an earlier backward pass has used it up
            gradient = torch.empty_like(scores)
            _in_pieces(ctx.term, scores, labels, gradient)
        if torch._C._functorch.is_legacy_batchedtensor(upstream) or not has_values(upstream):
            return None, gradient * upstream[:, None], None  # a batch of gradients
        return None, gradient.mul_(upstream[:, None]), None
