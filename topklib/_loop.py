"""The one training loop. It trusts its input: callers check once, before they come here."""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from tqdm.auto import tqdm

from topklib import _checks as check

BatchLoss = Callable[[Tensor], Tensor]
"""The mean loss on the rows with the given numbers."""


@dataclass(frozen=True)
class Recipe:
    """Settings of Adam. The defaults are the paper's.

    `anneal` lowers the learning rate to 0 along a cosine. `average` ends with the mean of the
    weights over the second half of training, which removes most of the noise of the last steps.
    """

    epochs: int
    lr: float = 1e-3
    batch_size: int = 128
    weight_decay: float = 1e-5
    anneal: bool = False
    average: bool = False
    decay_biases: bool = True

    def __post_init__(self) -> None:
        check.whole(self.epochs, "epochs", 1)
        check.whole(self.batch_size, "batch_size", 1)
        check.number(self.lr, "lr", strict=True)
        check.number(self.weight_decay, "weight_decay")

    def lr_in(self, epoch: int) -> float:
        """The learning rate of an epoch, counted from 0."""
        share = (1 + math.cos(math.pi * epoch / self.epochs)) / 2
        return self.lr * share if self.anneal else self.lr


def epochs_for(steps: int, rows: int, batch_size: int = 128, most: int = 2000) -> int:
    """The number of epochs that makes about `steps` steps."""
    batches = math.ceil(rows / check.whole(batch_size, "batch_size", 1))
    return min(most, math.ceil(steps / batches))


def pick_device(device: str | torch.device = "auto") -> torch.device:
    """The named device; "auto" is CUDA, else Apple's MPS, else the CPU."""
    if device == "auto":
        present = [name for name in ("cuda", "mps") if torch.get_device_module(name).is_available()]
        return torch.device(present[0] if present else "cpu")
    try:
        chosen = torch.device(device)
        backend = torch.get_device_module(chosen)
    except (RuntimeError, TypeError):
        raise ValueError(f"unknown device {device!r}: use auto, cpu, cuda or mps") from None
    if not backend.is_available() or (chosen.index or 0) >= backend.device_count():
        raise ValueError(f"device {device!r} is not available here: use auto or cpu")
    return chosen


@contextmanager
def torch_defaults() -> Iterator[None]:
    """Make new tensors float32, on the CPU and differentiable, whatever the caller has set."""
    dtype, elsewhere = torch.get_default_dtype(), torch.get_default_device().type != "cpu"
    torch.set_default_dtype(torch.float32)
    try:
        with torch.device("cpu") if elsewhere else nullcontext(), outside_inference():
            yield
    finally:
        torch.set_default_dtype(dtype)


def outside_inference() -> AbstractContextManager:
    """Leave `torch.inference_mode`, in which nothing can be trained."""
    return torch.inference_mode(False) if torch.is_inference_mode_enabled() else nullcontext()


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch inside the block, and leave the caller's random state as it was."""
    seed = check.whole(seed, "seed", 0)
    devices = [] if device.type == "cpu" else [device]
    restoring = torch.random.fork_rng(devices, device_type=device.type)
    with restoring, outside_inference(), torch.enable_grad():
        torch.default_generator.manual_seed(seed)
        if devices:
            state = torch.Generator(device).manual_seed(seed).get_state()
            torch.get_device_module(device).set_rng_state(state, device)
        yield


def mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    """A network with two hidden ReLU layers."""
    return nn.Sequential(
        nn.Linear(inputs, hidden),
        nn.ReLU(),
        nn.Linear(hidden, hidden),
        nn.ReLU(),
        nn.Linear(hidden, outputs),
    )


def moments(x: Tensor) -> tuple[Tensor, Tensor]:
    """Each column's mean and deviation. A constant column gets the deviation 1."""
    scale, mean = torch.std_mean(x, 0, correction=0)
    return mean, torch.where(scale > 8 * torch.finfo(x.dtype).eps * mean.abs(), scale, 1)


def standardise(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Columns with mean 0 and deviation 1, and the mean and the scale that made them so."""
    mean, scale = moments(x)
    return (x - mean).div_(scale), mean, scale


def _pieces(order: Tensor, size: int) -> list[Tensor]:
    """Pieces of `size` rows. A lone last row joins those before it, as BatchNorm needs two."""
    pieces = list(order.split(size))
    if size > 1 and len(order) % size == 1:
        pieces[-2:] = [torch.cat(pieces[-2:])]
    return pieces


def run_steps(
    batch_loss: BatchLoss, optimiser: torch.optim.Optimizer, order: Tensor, batch_size: int
) -> Tensor:
    """One pass over the rows in `order`. Nothing here waits for the device."""
    total = optimiser.param_groups[0]["params"][0].new_zeros((), dtype=torch.float32)
    for rows in _pieces(order, batch_size):
        optimiser.zero_grad()
        value = batch_loss(rows)
        value.backward()
        optimiser.step()
        total += value.detach()
    return total


def _adam(parameters: list[nn.Parameter], recipe: Recipe) -> torch.optim.Adam:
    """The fused form is quicker, but it steps wrongly on a parameter that is not contiguous."""
    decayed = [p for p in parameters if p.ndim >= 2 or recipe.decay_biases]
    spared = [p for p in parameters if p.ndim < 2 and not recipe.decay_biases]
    groups: list[dict] = [{"params": decayed}, {"params": spared, "weight_decay": 0.0}]
    groups = [group for group in groups if group["params"]]
    fused = all(p.is_contiguous() for p in parameters)
    return torch.optim.Adam(groups, recipe.lr, weight_decay=recipe.weight_decay, fused=fused)


@contextmanager
def _progress_bar(epochs: int, shown: bool) -> Iterator[tqdm]:
    """A bar that ends full. Jupyter would show one that stops early as an error."""
    with tqdm(desc="training", total=epochs, leave=False, delay=1, disable=not shown) as bar:
        try:
            yield bar
        finally:
            bar.total = bar.n


def fit(
    model: nn.Module,
    batch_loss: BatchLoss,
    rows: int,
    recipe: Recipe,
    *,
    progress: bool = True,
    after_epoch: Callable[[], None] | None = None,
    rows_on_cpu: bool = False,
) -> None:
    """Train `model` in place with Adam, reading the loss from the device once in each epoch."""
    if any(p.is_inference() for p in model.parameters()):
        raise ValueError(
            "the model was built under torch.inference_mode, so torch cannot train it: build it "
            "outside that block"
        )
    parameters = [p for p in model.parameters() if p.requires_grad]
    if not parameters:
        raise ValueError("the model has no parameters to train")
    device, optimiser = parameters[0].device, _adam(parameters, recipe)
    model.train()
    means = {p: p.detach().clone() for p in parameters} if recipe.average else {}
    count = 0
    with _progress_bar(recipe.epochs, progress) as bar:
        for epoch in range(recipe.epochs):
            for group in optimiser.param_groups:
                group["lr"] = recipe.lr_in(epoch)
            order = torch.randperm(rows, device="cpu").to("cpu" if rows_on_cpu else device)
            total = torch.zeros((), dtype=torch.float32, device=device)
            for stretch in _pieces(order, 10 * recipe.batch_size):
                total += run_steps(batch_loss, optimiser, stretch, recipe.batch_size)
                if recipe.average and epoch >= recipe.epochs // 2:
                    count += 1
                    for p, mean in means.items():
                        mean.lerp_(p.detach(), 1 / count)
            if not (total + sum(p.detach().sum() for p in parameters)).isfinite():
                raise ValueError(
                    f"the loss or the weights became inf or NaN in epoch {epoch + 1}: scale the "
                    "features, lower the learning rate, or use a loss that is not exponential"
                )
            bar.update()
            if after_epoch:
                after_epoch()
    for p, mean in means.items():
        p.detach().copy_(mean)
    model.eval()
