"""A device called "sim", whose tensors hold real values. Import this before torch trains anything.

Like CUDA, it refuses `.numpy()`, and operations that mix its tensors with the CPU's, scalars and
indices aside. Like Apple's MPS, it refuses float64. It says nothing of speed, or of kernels that a
GPU lacks. It rests on private functions of torch.
"""

from functools import partial

import torch
from torch.utils._pytree import tree_leaves, tree_map
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

_setup_privateuseone_for_python_backend(rename="sim")
SIM, CPU, aten = torch.device("sim", 0), torch.device("cpu"), torch.ops.aten
COPIES = {aten.copy_, aten._to_copy}
TAKE_CPU_INDICES = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}


class OnDevice(torch.Tensor):
    """Reports the device "sim", and keeps its values in a tensor on the CPU."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, values):
        if values.dtype == torch.float64:
            raise TypeError("the device sim has no float64")
        layout = {"strides": values.stride(), "storage_offset": values.storage_offset()}
        self = cls._make_wrapper_subclass(
            cls, values.shape, dtype=values.dtype, device=SIM, **layout
        )
        self.held = values
        return self

    def __repr__(self):
        return f"OnDevice({self.held})"

    def tolist(self):
        return self.held.tolist()

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        return run_on_cpu(func, *args, **(kwargs or {}))


def run_on_cpu(func, *args, **kwargs):
    tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
    is_indexing = func.overloadpacket in TAKE_CPU_INDICES and isinstance(args[0], OnDevice)
    may_mix = is_indexing or func.overloadpacket in COPIES
    if not may_mix and any(x.is_cpu and x.ndim for x in tensors):
        raise RuntimeError(f"{func}: expected all tensors on one device, but found sim and cpu")
    leaves_device = kwargs.get("device") == CPU
    if kwargs.get("device") is not None:
        kwargs["device"] = CPU
    given = {id(getattr(x, "held", x)): x for x in tensors}
    args, kwargs = tree_map(lambda x: x.held if isinstance(x, OnDevice) else x, (args, kwargs))

    def wrap(x):
        if not isinstance(x, torch.Tensor) or leaves_device:
            return x
        return given[id(x)] if id(x) in given else OnDevice(x)

    return tree_map(wrap, func(*args, **kwargs))


def copy_from(source, target, non_blocking=False):
    return run_on_cpu(aten.copy_.default, target, source)


class Generator(torch.Generator):
    """The device draws its random numbers from the CPU's generator."""

    def __new__(cls, device="cpu"):
        return super().__new__(cls, "cpu")


torch.Generator = Generator
torch.sim.get_rng_state = lambda device: torch.get_rng_state()
torch.sim.set_rng_state = lambda state, device: torch.set_rng_state(state)

kernels = torch.library.Library("aten", "IMPL")
for op in (aten.empty.memory_format, aten.empty_strided.default):
    kernels.impl(op, partial(run_on_cpu, op), "PrivateUse1")
kernels.impl("_copy_from", copy_from, "PrivateUse1")
fallback = torch.library.Library("_", "IMPL")
fallback.fallback(run_on_cpu, "PrivateUse1")
