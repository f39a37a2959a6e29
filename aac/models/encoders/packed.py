"""Convolution over clips of any length, laid end to end so that nothing is padding."""

from dataclasses import dataclass
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from aac.models.encoders.fused import FusedConv

TIME = -2
"""The axis of time. With it inside the bins, deep layers of 2 or 4 bins run three times as fast."""


def to_image(rows: Tensor) -> Tensor:
    """View (bins, time, channels) as torch's (1, channels, bins, time), channels last."""
    return rows[None].permute(0, 3, 1, 2)


def to_rows(image: Tensor) -> Tensor:
    return image.permute(0, 2, 3, 1).squeeze(0)


@dataclass(frozen=True)
class PackedBatch:
    rows: Tensor
    """(bins, time, channels): the frames of all clips, one after another."""
    lengths: list[int]

    @classmethod
    def of(cls, clips: list[Tensor]) -> Self:
        rows = clips[0].contiguous() if len(clips) == 1 else torch.cat(clips, TIME)
        return cls(rows, [clip.shape[TIME] for clip in clips])

    def holding(self, rows: Tensor) -> "PackedBatch":
        return PackedBatch(rows, self.lengths)

    def clips(self) -> list[Tensor]:
        return list(self.rows.split(self.lengths, TIME))

    def pooled(self) -> "PackedBatch":
        """2x2 average pooling. A clip's odd last frame is dropped, as it would be alone."""
        rows, odd = self.rows, [length % 2 for length in self.lengths]
        if any(odd[:-1]):
            rows = _without(rows, [length // 2 * 2 for length in self.lengths], odd)
        return PackedBatch(to_rows(F.avg_pool2d(to_image(rows), 2)), [n // 2 for n in self.lengths])


class Conv(FusedConv):
    """A 1x1 or 3x3 convolution, run together with the BatchNorm that follows it."""

    def __init__(self, inputs: int, outputs: int, size: int) -> None:
        super().__init__(inputs, outputs, size)
        nn.init.xavier_uniform_(self.weight)
        self.weight.data = self.weight.data.contiguous(memory_format=torch.channels_last)

    def normed(self, batch: PackedBatch, norm: nn.BatchNorm2d) -> Tensor:
        """The new rows of the batch. BatchNorm's statistics cover real frames only."""
        if self.learns(norm):
            return to_rows(norm(to_image(self._convolve(batch, self.weight, None))))
        return self._convolve(batch, *self.fused(norm))

    def _convolve(self, batch: PackedBatch, weight: Tensor, bias: Tensor | None) -> Tensor:
        def convolve(rows: Tensor) -> Tensor:
            return to_rows(self._conv_forward(to_image(rows), weight, bias))

        rows, lengths = batch.rows, batch.lengths
        if rows.is_cpu and (self.kernel_size[0] == 1 or len(lengths) == 1):
            return convolve(rows)
        if self.kernel_size[0] == 1:
            return F.linear(rows, weight.flatten(1), bias)
        # One frame of zeros after each clip is the zero padding of both its neighbours. The last
        # gap is longer, so that few shapes occur: the library makes a plan for each new shape.
        total = sum(lengths) + len(lengths)
        gaps = [1] * (len(lengths) - 1) + [1 + -total % 2 ** max(0, total.bit_length() - 6)]
        zeros = rows.new_zeros(len(rows), gaps[-1], rows.shape[-1])
        spaced = torch.cat(_alternate(batch.clips(), [zeros[:, :gap] for gap in gaps]), TIME)
        return _without(convolve(spaced), lengths, gaps)


def _without(rows: Tensor, lengths: list[int], gaps: list[int]) -> Tensor:
    """Runs of frames, less the gap that follows each."""
    return torch.cat(rows.split(_alternate(lengths, gaps), TIME)[::2], TIME)


def _alternate(first: list[Any], second: list[Any]) -> list[Any]:
    return [item for pair in zip(first, second, strict=True) for item in pair]
