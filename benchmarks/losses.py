"""Loss and gradient on 4,096 × 1,000 float32 at k = 5, as time over `cross_entropy`."""

from collections.abc import Callable, Iterator
from functools import partial

import torch

import topklib as tk
from benchmarks.measure import DEVICES, Result, seconds

_TARGETS = {name: 2.5 if loss.constrained else 1.25 for name, loss in tk.LOSSES.items()}
_TARGETS |= {"sparsemax": 15, "polyhedral": 15, "smooth_topk_svm": 100}


def _step(loss: Callable[..., torch.Tensor], scores: torch.Tensor, labels: torch.Tensor) -> None:
    torch.autograd.grad(loss(scores, labels), scores)


def run() -> Iterator[Result]:
    losses = {name: partial(tk.surrogate_loss, loss=name, k=5) for name in tk.CATALOGUE}
    losses["reference"] = torch.nn.functional.cross_entropy
    for device in DEVICES:
        torch.manual_seed(0)
        scores = torch.randn(4096, 1000, device=device, requires_grad=True)
        labels = torch.randint(1000, (4096,), device=device)
        took = seconds({name: partial(_step, f, scores, labels) for name, f in losses.items()}, 25)
        yield Result(f"{device}: milliseconds of cross_entropy", 1000 * took["reference"])
        for name in tk.CATALOGUE:
            yield Result(name, took[name] / took["reference"], _TARGETS.get(name, 5))
