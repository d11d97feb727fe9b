"""A user's torch function or loss module as a `Loss`."""

import copy
import inspect
import math
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import chain
from numbers import Integral, Real
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from topklib.losses._loss import Loss, Parameter

_NARROW_TYPES = (torch.float32, torch.float16, torch.bfloat16)
_NARROW_CASTS = (Tensor.float, Tensor.half, Tensor.bfloat16)


def _widened(x: Any) -> Any:
    """A tensor or a type of fewer bits as float64, also inside a list."""
    if isinstance(x, Tensor):
        return x.double() if x.dtype in _NARROW_TYPES else x
    if isinstance(x, torch.dtype):
        return torch.float64 if x in _NARROW_TYPES else x
    if type(x) in (list, tuple):
        return type(x)(map(_widened, x))
    return torch.DoubleTensor if x is torch.FloatTensor else x


class _InFloat64(TorchFunctionMode):
    """Keeps code in float64 although it says `.float()`, or has float32 constants."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        func = Tensor.double if func in _NARROW_CASTS else func
        named = {name: _widened(x) for name, x in (kwargs or {}).items()}
        return _widened(func(*_widened(args), **named))


@dataclass(frozen=True)
class _Function:
    """Calls the user's code in the way that its signature asks for, and checks what comes back."""

    function: Callable[..., Any]
    name: str
    takes: frozenset[str]
    """Which of `k` and `reduction` it is given."""
    integers: frozenset[str]
    """The parameters that stay an int while their value is whole, as `topk` needs."""

    def __call__(self, s: Tensor, y: Tensor, k: int, /, **params: Any) -> Tensor:
        params |= {name: int(params[name]) for name in self.integers if params[name] % 1 == 0}
        params |= {name: {"k": k, "reduction": "none"}[name] for name in self.takes}
        with _InFloat64() if s.dtype == torch.float64 else nullcontext():
            if isinstance(self.function, nn.Module):
                values = _call_module(self.function, (s, y), params)
            else:
                values = self.function(s, y, **params)
        if not isinstance(values, Tensor):
            raise TypeError(
                f"the loss {self.name} returned a {type(values).__name__}, which has no gradient: "
                "it must return a torch tensor"
            )
        if values.shape != y.shape[:1]:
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


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def from_function(function: Callable[..., Any], given: Mapping[str, Any]) -> Loss:
    """Only an argument named k gets k. Each other whose value is a number is a parameter."""
    if isinstance(function, type):
        raise TypeError(f"{function.__name__} is a class: pass an instance, {function.__name__}()")
    inner = function.func if isinstance(function, partial) else function
    name = getattr(inner, "__name__", type(inner).__name__).replace("<lambda>", "custom")
    signature = inspect.signature(function.forward if isinstance(function, nn.Module) else function)
    takes = {"k", "reduction"} & set(signature.parameters)
    takes -= {"k"} & set(getattr(function, "keywords", ()))  # a partial keeps its own k
    params, integers = [], set()
    for each in list(signature.parameters.values())[2:]:
        if each.name in ("k", "reduction") or each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            continue
        value = each.default if _is_number(each.default) else given.get(each.name, each.default)
        if value is each.empty:
            raise TypeError(
                f"the loss {name} has no value for {each.name!r}: give it one, or call it k if it "
                "is the size of the set"
            )
        if _is_number(value):
            params.append(own_parameter(each.name, float(value)))
        if _is_number(value) and isinstance(value, Integral):
            integers.add(each.name)
    call = _Function(function, name, frozenset(takes), frozenset(integers))
    return Loss(name, name, "general", None, call, tuple(params), uses_k="k" in takes)
