"""Top-k accuracy at seven k on 50,000 × 1,000 float32."""

from collections.abc import Iterator

import torch
from sklearn.metrics import top_k_accuracy_score
from torchmetrics.functional.classification import multiclass_accuracy

import topklib as tk
from benchmarks.measure import DEVICES, Result, seconds

KS = [1, 2, 4, 8, 16, 32, 64]


def _on(device: str) -> Iterator[Result]:
    torch.manual_seed(0)
    scores, labels = torch.randn(50_000, 1000).to(device), torch.randint(1000, (50_000,)).to(device)

    def ours() -> torch.Tensor:
        return tk.topk_accuracy(scores, labels, KS)

    def hits(k: int) -> torch.Tensor:
        return (scores.topk(k).indices == labels[:, None]).sum(0).cumsum(0) / len(labels)

    torch.testing.assert_close(ours().float(), hits(64)[[k - 1 for k in KS]])
    took = seconds({"ours": ours, "sum": scores.sum, "topk": lambda: hits(64)}, 51)
    yield Result(f"{device}: milliseconds", 1000 * took["ours"])
    yield Result("time over scores.sum()", took["ours"] / took["sum"], at_most=4)
    yield Result("speed-up over one torch.topk, at 64", took["topk"] / took["ours"], at_least=20)
    s, y = scores.cpu().numpy(), labels.cpu().numpy()
    others = {
        "torch.topk": hits,
        "torchmetrics": lambda k: multiclass_accuracy(scores, labels, 1000, "micro", k),
        "scikit-learn": lambda k: top_k_accuracy_score(y, s, k=k),
    }
    for name, other in others.items():
        total = seconds({name: lambda other=other: [other(k) for k in KS]}, 1)[name]
        yield Result(f"speed-up over {name}, called for each k", total / took["ours"])


def run() -> Iterator[Result]:
    for device in DEVICES:
        yield from _on(device)
