"""One cast for the weights of all linear layers in a GPU's training step.

Autocast would launch a kernel for each weight and bias, and another for each one's gradient.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from aac.runtime.layers import Linear


def linear_layers(network: nn.Module) -> list[Linear]:
    return [layer for layer in network.modules() if isinstance(layer, Linear)]


@contextmanager
def cast_together(layers: list[Linear]) -> Iterator[None]:
    """Under CUDA's autocast, these layers compute with copies that are made here."""
    trained = [
        layer
        for layer in (layers if torch.is_autocast_enabled("cuda") else ())
        if layer.weight.requires_grad and layer.bias is not None and layer.bias.requires_grad
    ]
    weights = [each for layer in trained for each in (layer.weight, layer.bias)]
    copies = _Cast.apply(*weights) if weights else ()
    for index, layer in enumerate(trained):
        layer.cast = copies[2 * index : 2 * index + 2]
    try:
        yield
    finally:
        for layer in trained:
            layer.cast = ()


class _Cast(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *weights: Tensor) -> tuple[Tensor, ...]:
        ctx.set_materialize_grads(False)  # A layer that was not used must get no gradient.
        return tuple(_copies(weights, torch.get_autocast_dtype("cuda")))

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor | None) -> tuple[Tensor | None, ...]:
        wide = iter(_copies([each for each in gradients if each is not None], torch.float32))
        return tuple(None if each is None else next(wide) for each in gradients)


def _copies(tensors: Sequence[Tensor], dtype: torch.dtype) -> list[Tensor]:
    copies = [torch.empty_like(each, dtype=dtype) for each in tensors]
    torch._foreach_copy_(copies, list(tensors))
    return copies
