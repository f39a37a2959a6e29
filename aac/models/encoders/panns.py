"""CNN10, CNN14 and ResNet54 of Kong et al. 2020 (Tables 2 to 4)."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from aac.models.encoders.contract import Encoder
from aac.models.encoders.packed import Conv, PackedBatch, SpacedBatch
from aac.runtime.layers import Dropout

BINS = 64
CPU_GROUP = 2**21
"""Values that a frozen block makes at once on the CPU, so that they stay in its cache."""


class InputNorm(nn.BatchNorm1d):
    """`bn0`: normalises each bin of the spectrogram."""

    def forward(self, batch: PackedBatch) -> PackedBatch:  # type: ignore[override]
        return batch.holding(super().forward(batch.rows.view(1, BINS, -1)).view_as(batch.rows))


class ConvPair(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = Conv(inputs, outputs, 3), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = Conv(outputs, outputs, 3), nn.BatchNorm2d(outputs)

    def forward(self, batch: PackedBatch) -> PackedBatch:
        batch = batch.holding(self.conv1.activated(batch, self.bn1))
        return batch.holding(self.conv2.activated(batch, self.bn2))


class Bottleneck(nn.Module):
    def __init__(self, inputs: int, inner: int, dropout: float) -> None:
        super().__init__()
        outputs = 4 * inner
        self.conv1, self.bn1 = Conv(inputs, inner, 1), nn.BatchNorm2d(inner)
        self.conv2, self.bn2 = Conv(inner, inner, 3), nn.BatchNorm2d(inner)
        self.conv3, self.bn3 = Conv(inner, outputs, 1), nn.BatchNorm2d(outputs)
        self.dropout = Dropout(dropout)
        self.widens = inputs != outputs
        if self.widens:
            self.skip_conv, self.skip_bn = Conv(inputs, outputs, 1), nn.BatchNorm2d(outputs)
        nn.init.zeros_(self.bn3.weight)

    def forward(self, batch: PackedBatch) -> PackedBatch:
        skip = self.skip_conv.normed(batch, self.skip_bn) if self.widens else batch.rows
        batch = batch.holding(self.conv1.activated(batch, self.bn1))
        batch = batch.holding(self.dropout(self.conv2.activated(batch, self.bn2)))
        return batch.holding(self.conv3.activated(batch, self.bn3, skip))


class Block(nn.Module):
    """Layers, then pooling and dropout; the last block ends with the mean over frequency.

    ResNet54 pools before its stages 2 to 4 and its tail. Here that is the end of the block
    before, which gives the same values and a cache a quarter of the size.
    """

    def __init__(
        self, layers: list[nn.Module], channels: int, pool: bool, dropout: float, last: bool
    ) -> None:
        super().__init__()
        self.layers = nn.Sequential(*layers)
        self.dropout = Dropout(dropout)
        self.channels, self.pool, self.last = channels, pool, last

    def forward(self, clips: list[Tensor]) -> list[Tensor]:
        clips = [clip.T[..., None] if clip.ndim == 2 else clip for clip in clips]  # spectrograms
        if not (clips[0].is_cpu or self.training or torch.is_grad_enabled()):
            return self._run(SpacedBatch.of(clips)).clips()
        groups = [clips] if self.training or not clips[0].is_cpu else self._groups(clips)
        return [clip for group in groups for clip in self._run(PackedBatch.of(group)).clips()]

    def _run(self, batch: PackedBatch) -> PackedBatch:
        batch = self.layers(batch)
        rows = self.dropout((batch := batch.pooled() if self.pool else batch).rows)
        return batch.holding(rows.mean(0) if self.last else rows)

    def _groups(self, clips: list[Tensor]) -> Iterator[list[Tensor]]:
        largest = max(clip[..., 0].numel() for clip in clips) * self.channels
        size = max(1, CPU_GROUP // largest)
        return (clips[start : start + size] for start in range(0, len(clips), size))


def _widths(width: float, *channels: int) -> list[int]:
    return [max(1, round(count * width)) for count in channels]


def _cnn(channels: list[int], dropout: float) -> Encoder:
    blocks = []
    for index, (inputs, outputs) in enumerate(zip([1, *channels], channels, strict=False)):
        layers: list[nn.Module] = [InputNorm(BINS)] if index == 0 else []
        layers.append(ConvPair(inputs, outputs))
        last = index == len(channels) - 1
        blocks.append(Block(layers, outputs, index < 5, dropout, last))
    return Encoder(blocks, channels[-1])


def cnn10(width: float, dropout: float) -> Encoder:
    return _cnn(_widths(width, 64, 128, 256, 512), dropout)


def cnn14(width: float, dropout: float) -> Encoder:
    return _cnn(_widths(width, 64, 128, 256, 512, 1024, 2048), dropout)


def resnet54(width: float, dropout: float) -> Encoder:
    channels, *inners = _widths(width, 64, 64, 128, 256, 512)
    blocks = [Block([InputNorm(BINS), ConvPair(1, channels)], channels, True, dropout, False)]
    for index, (inner, depth) in enumerate(zip(inners, (3, 4, 6, 3), strict=True)):
        inputs = [channels] + [4 * inner] * (depth - 1)
        layers: list[nn.Module] = [Bottleneck(count, inner, dropout / 2) for count in inputs]
        channels = 4 * inner
        blocks.append(Block(layers, channels, True, dropout if index == 3 else 0, False))
    blocks.append(Block([ConvPair(channels, channels)], channels, False, dropout, True))
    return Encoder(blocks, channels)
