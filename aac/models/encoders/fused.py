"""A frozen convolution and its BatchNorm as one convolution."""

from typing import Any, Self

import torch
from torch import Tensor, nn

from aac.runtime.layers import Conv2d


class FusedConv(Conv2d):
    """Has no bias of its own. It keeps the fused kernel until its mode or weights change."""

    def __init__(
        self, inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1
    ) -> None:
        super().__init__(inputs, outputs, size, stride, size // 2, groups=groups, bias=False)
        self._fused: dict[tuple[torch.device, torch.dtype], tuple[Tensor, Tensor]] = {}

    def train(self, mode: bool = True) -> Self:
        self._fused.clear()
        return super().train(mode)

    def _load_from_state_dict(self, *args: Any, **kwargs: Any) -> None:
        self._fused.clear()
        super()._load_from_state_dict(*args, **kwargs)

    def learns(self, norm: nn.BatchNorm2d) -> bool:
        """Whether weights or statistics may move, so that the two layers must run apart."""
        tracked = torch.is_grad_enabled() and self.weight.requires_grad
        return self.training or norm.training or tracked

    def fused(self, norm: nn.BatchNorm2d) -> tuple[Tensor, Tensor]:
        """Weight and bias of the one convolution that equals both layers in eval mode."""
        kind = self.weight.device.type
        cast = torch.amp.is_autocast_available(kind) and torch.is_autocast_enabled(kind)
        key = self.weight.device, torch.get_autocast_dtype(kind) if cast else self.weight.dtype
        if key not in self._fused:
            assert norm.running_mean is not None and norm.running_var is not None
            scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
            weight = self.weight * scale[:, None, None, None]
            self._fused[key] = (
                weight.to(*key, memory_format=torch.channels_last),
                (norm.bias - norm.running_mean * scale).to(*key),
            )
        return self._fused[key]
