"""A pretend GPU, which runs the code's CUDA branches on a machine that has none.

A tensor is on it if its storage carries a mark. Such a tensor says that it is on cuda:0 and refuses
what a CUDA tensor refuses. Its values and gradients are real, because the CPU computes them.
It says nothing about CUDA's kernels, speed or memory: `make check-gpu` does that on a real GPU.
"""

import threading
from collections import Counter
from contextlib import contextmanager

import pytest
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from tests.gpu.cards import describe

CUDA, CPU = torch.device("cuda:0"), torch.device("cpu")
PROPERTIES = {"device": CUDA, "is_cuda": True, "is_cpu": False}
HOST_ONLY = {"numpy", "__array__", "pin_memory", "to_mkldnn"}
MAY_MIX = {"copy_", "__set__", "expand_as", "view_as", "_has_compatible_shallow_copy_type"}
INDEXING = {"__getitem__", "__setitem__", "index_put_"}
IN_PLACE = {"__iadd__", "__isub__", "__imul__", "__idiv__", "__ior__", "__iand__"}
FLOAT32 = {"softmax", "log_softmax", "layer_norm", "group_norm", "normalize", "norm", "softplus"}
FLOAT32 |= {"sum", "cumsum", "exp", "log", "log1p", "log10", "pow", "__pow__", "rsqrt"}
"""CUDA's autocast computes these in float32, and the CPU's does not."""


def tensors_in(value):
    if isinstance(value, Tensor):
        return [value] if value.layout == torch.strided else []
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [tensor for item in value for tensor in tensors_in(item)]
    return []


def on_gpu(tensor):
    return tensor.layout == torch.strided and hasattr(tensor.untyped_storage(), "on_gpu")


def marked(result, except_for=()):
    spared = [tensor.untyped_storage() for tensor in except_for]
    for tensor in tensors_in(result):
        if not any(tensor.untyped_storage() is storage for storage in spared):
            tensor.untyped_storage().on_gpu = True
    return result


class PretendGpu(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.calls = Counter()
        """How often each function ran on the GPU."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, kwargs or {}
        if name == "_parse_to":
            return function(*args, **kwargs)
        if name in ("to", "cuda", "cpu", "type_as"):
            return move(name, *args, **kwargs)
        given = tensors_in([args, kwargs])
        host = [tensor for tensor in given if not on_gpu(tensor)]
        if kwargs.get("device") is not None:  # A new tensor, which goes where it is told to.
            if torch.device(kwargs["device"]).type != "cuda":
                result = function(*args, **kwargs)
                return result.clone() if isinstance(result, Tensor) and on_gpu(result) else result
            result = function(*args, **kwargs | {"device": CPU})
            return marked(result.clone() if name in ("as_tensor", "asarray") else result)
        if len(host) == len(given):
            return args[0].clone() if name == "pin_memory" else function(*args, **kwargs)
        if name == "__get__" and function.__self__.__name__ in PROPERTIES:
            return PROPERTIES[function.__self__.__name__]
        check(name, given, host, kwargs)
        self.calls[name] += 1
        return marked(under_cuda_autocast(function, args, kwargs), except_for=host)


def move(name, tensor, *args, **kwargs):
    if name in ("cuda", "cpu"):
        args, kwargs = [name], {}
    copy = kwargs.pop("copy", False)
    device, dtype, _, layout = torch._C._nn._parse_to(*args, **kwargs)
    if device is not None and device.type == "meta":
        return tensor.to(device, dtype)
    like = args[0] if args and isinstance(args[0], Tensor) else tensor if device is None else None
    to_gpu = device.type == "cuda" if like is None else on_gpu(like)
    options = {"memory_format": layout} if layout else {}
    result = tensor.to(dtype or tensor.dtype, copy=copy or to_gpu != on_gpu(tensor), **options)
    return marked(result) if to_gpu else result


def check(name, given, host, kwargs):
    if name in HOST_ONLY:
        raise TypeError(f"{name} needs a tensor on the CPU, but got one on cuda:0")
    if name in MAY_MIX or (name in INDEXING and on_gpu(given[0])):
        return
    writes = name in IN_PLACE or (name.endswith("_") and not name.endswith("__"))
    scalars_only = not any(tensor.dim() for tensor in host) and name not in ("stack", "cat")
    if kwargs.get("generator") or (host and not scalars_only) or (writes and not on_gpu(given[0])):
        raise RuntimeError(
            f"Expected all tensors on the same device, but {name} got cuda:0 and cpu"
        )


def under_cuda_autocast(function, args, kwargs):
    enabled, before = torch.is_autocast_enabled("cuda"), torch.is_autocast_enabled("cpu")
    if enabled and function.__name__ in FLOAT32:
        args = [x.float() if isinstance(x, Tensor) and x.is_floating_point() else x for x in args]
    torch.set_autocast_enabled("cpu", enabled)
    try:
        return function(*args, **kwargs)
    finally:
        torch.set_autocast_enabled("cpu", before)


@contextmanager
def pretend_gpu(card="A100", *others):
    """In this block, and in the threads that start in it, the machine has these GPUs."""
    gpu, run = PretendGpu(), threading.Thread.run

    def run_with_gpu(thread):
        with gpu:
            run(thread)

    with pytest.MonkeyPatch.context() as patch, gpu:
        describe([card, *others], patch.setattr)
        patch.setattr(threading.Thread, "run", run_with_gpu)
        patch.setattr(torch.backends.cudnn, "enabled", False)
        patch.setattr(torch.accelerator, "is_available", lambda: False)  # It has no streams.
        for name, answer in {
            "is_available": True,
            "is_bf16_supported": True,
            "is_current_stream_capturing": False,
            "current_device": 0,
            "max_memory_allocated": 0,
            "reset_peak_memory_stats": None,
            "synchronize": None,
        }.items():
            patch.setattr(torch.cuda, name, lambda *_, answer=answer, **__: answer)
        yield gpu
