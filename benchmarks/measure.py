"""Timing, and the form of a result."""

import random
import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import torch

DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]


@dataclass(frozen=True)
class Result:
    name: str
    value: float
    at_most: float | None = None
    at_least: float | None = None

    def __str__(self) -> str:
        target = ""
        if self.at_most is not None:
            target = f"{'met' if self.value <= self.at_most else 'MISSED'}: ≤ {self.at_most:g}"
        if self.at_least is not None:
            target = f"{'met' if self.value >= self.at_least else 'MISSED'}: ≥ {self.at_least:g}"
        return f"{self.name:68} {self.value:8.3f}  {target}"


def seconds(
    calls: Mapping[str, Callable[[], object]],
    rounds: int,
    clock: Callable[[], float] = time.perf_counter,
) -> dict[str, float]:
    """The median time of each call. They take turns in random order, to meet the same machine."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for turn in range(rounds):
        for name, call in random.Random(turn).sample(list(calls.items()), len(calls)):
            start = clock()
            call()
            if torch.cuda.is_available():
                torch.cuda.synchronize()
            times[name].append(clock() - start)
    return {name: statistics.median(each) for name, each in times.items()}
