"""A user's torch function or loss module as a `Loss`."""

import copy
import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn

from topklib.losses._loss import Loss, Parameter


@dataclass(frozen=True)
class _Function:
    """Calls the user's code in the way that its signature asks for, and checks what comes back."""

    function: Callable[..., Any]
    name: str
    k_as: str | None
    """"position", "keyword", or None if it takes no k."""
    has_reduction: bool

    def __call__(self, s: Tensor, y: Tensor, k: int, **params: Any) -> Tensor:
        arguments = (s, y, k) if self.k_as == "position" else (s, y)
        if self.k_as == "keyword":
            params["k"] = k
        if self.has_reduction:
            params["reduction"] = "none"
        if isinstance(self.function, nn.Module):
            values = _call_module(self.function, arguments, params)
        else:
            values = self.function(*arguments, **params)
        if not isinstance(values, Tensor):
            raise TypeError(
                f"the loss {self.name} returned a {type(values).__name__}, which has no gradient: "
                "it must return a torch tensor"
            )
        if values.shape != y.shape:
            raise ValueError(
                f"the loss {self.name} returned the shape {tuple(values.shape)} for {len(y)} rows: "
                "it must return one value for each row, with no mean or sum over them"
            )
        if s.requires_grad and torch.is_grad_enabled() and not values.requires_grad:
            raise ValueError(
                f"the loss {self.name} has no gradient: compute it from the scores with "
                "differentiable torch operations, and without detach, argmax or NumPy"
            )
        return values


def _call_module(module: nn.Module, arguments: tuple, params: dict[str, Any]) -> Any:
    """Without its reduction, and with its class weights in the type and place of the scores."""
    if getattr(module, "reduction", "none") != "none":
        module = copy.copy(module)
        module.reduction = "none"  # type: ignore[assignment]
    s, held = arguments[0], chain(module.named_buffers(), module.named_parameters())
    moved = {name: x.detach().to(s if x.is_floating_point() else s.device) for name, x in held}
    return torch.func.functional_call(module, moved, arguments, params)  # type: ignore[arg-type]


def own_parameter(name: str, value: float) -> Parameter:
    """A parameter about which nothing is known but one value. Its slider runs around that."""
    low, high = sorted((value / 10, 1.9 * value)) if value else (0, 1)
    return Parameter(name, value, (low, high), limits=(-math.inf, math.inf))


def from_function(function: Callable[..., Any]) -> Loss:
    """Further arguments whose default is a float become the loss's parameters."""
    if isinstance(function, type):
        raise TypeError(f"{function.__name__} is a class: pass an instance, {function.__name__}()")
    inner = function.func if isinstance(function, partial) else function
    name = getattr(inner, "__name__", type(inner).__name__).replace("<lambda>", "custom")
    signature = inspect.signature(function.forward if isinstance(function, nn.Module) else function)
    further = list(signature.parameters.values())[2:]
    k_as, params = None, []
    for i, each in enumerate(further):
        by_position = each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)
        if i == 0 and by_position and each.default is each.empty:
            k_as = "position"
        elif each.name == "k" and "k" not in getattr(function, "keywords", ()):
            k_as = "keyword"
        elif isinstance(each.default, float):
            params.append(own_parameter(each.name, each.default))
    if any(each.kind == each.VAR_POSITIONAL for each in signature.parameters.values()):
        k_as = k_as or "position"
    call = _Function(function, name, k_as, "reduction" in signature.parameters)
    return Loss(name, name, "general", None, call, tuple(params), uses_k=k_as is not None)
