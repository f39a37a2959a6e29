"""Adapters, which map the encoder's output to the decoder's width."""

import torch
from torch import Tensor, nn

from aac.models.encoders.per_clip import PerClip
from aac.runtime.layers import Dropout, Linear


class Adapter(nn.Sequential):
    """Layers that see one frame at a time, so all clips pass through them together."""

    def forward(self, clips: list[Tensor]) -> tuple[Tensor, list[int]]:
        """The (time, dim) frames of all clips laid end to end, and each clip's length."""
        return super().forward(torch.cat(clips)), [len(clip) for clip in clips]


class Mlp(Adapter):
    """The adapter of the authors' code."""

    def __init__(self, channels: int, dim: int, dropout: float) -> None:
        hidden = Linear(channels, channels), nn.ReLU(inplace=True), Dropout(dropout)
        super().__init__(*hidden, Linear(channels, dim), nn.ReLU(inplace=True))


class Projection(Adapter):
    """The adapter of the DCASE 2024 baseline."""

    def __init__(self, channels: int, dim: int, dropout: float) -> None:
        super().__init__(Dropout(dropout), Linear(channels, dim), nn.ReLU(), Dropout(dropout))


class ClipWise(Adapter):
    """Wraps an ordinary module, which sees each clip alone and may change its length."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__(PerClip(module))

    def forward(self, clips: list[Tensor]) -> tuple[Tensor, list[int]]:
        adapted = self[0](clips)
        return torch.cat(adapted), [len(clip) for clip in adapted]
