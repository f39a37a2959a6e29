"""Some of torch's layers, made quicker on the CPU."""

import numpy as np
import torch
from torch import Tensor, nn


class Dropout(nn.Dropout):
    """Draws 16 random bits an element. torch's own draw costs as much as the layers around it."""

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and self.p and input.is_cpu):
            return super().forward(input)
        generator = np.random.SFC64(int(torch.randint(2**62, ())))
        bits = generator.random_raw(-(-input.numel() // 4)).view(np.uint16)[: input.numel()]
        keep = torch.from_numpy((bits >= round(self.p * 2**16)).view(np.uint8))
        # Scaling the mask instead would round the factor itself in bfloat16.
        return (input * keep.view(input.shape).to(input.dtype)).mul_(1 / (1 - self.p))


class Linear(nn.Linear):
    """Does float32 inference through oneDNN, which is twice as fast as MKL on AMD's processors."""

    cast: tuple[Tensor, ...] = ()
    """Copies of the weight and bias in a lower precision, while `cast_together` holds them."""

    def forward(self, input: Tensor) -> Tensor:
        if self.cast:
            return nn.functional.linear(input, *self.cast)
        plain = input.is_cpu and input.dtype == torch.float32 and not torch.is_grad_enabled()
        if plain and torch.backends.mkldnn.is_available() and not torch.is_autocast_enabled("cpu"):
            rows = input.reshape(-1, self.in_features).to_mkldnn()
            return super().forward(rows).to_dense().view(*input.shape[:-1], -1)
        return super().forward(input)


class Conv2d(nn.Conv2d):
    """Trains wide float32 kernels channels first on a CPU, and is channels last to its neighbours.

    With AVX2, oneDNN's gradient of such a kernel is up to nine times as slow channels last.
    """

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        wide = weight.shape[1] >= 64 and weight.shape[-1] > 1
        learns = torch.is_grad_enabled() and weight.requires_grad
        if not (wide and learns and input.is_cpu) or torch.is_autocast_enabled("cpu"):
            return super()._conv_forward(input, weight, bias)
        result = super()._conv_forward(input.contiguous(), weight.contiguous(), bias)
        return result.contiguous(memory_format=torch.channels_last)
