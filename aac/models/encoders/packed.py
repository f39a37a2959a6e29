"""Convolution over clips of any length, laid end to end so that nothing is padding."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from aac.models.encoders.fused import FusedConv
from aac.runtime.device import send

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

    def holding(self, rows: Tensor) -> Self:
        return replace(self, rows=rows)

    def clips(self) -> list[Tensor]:
        return list(self.rows.split(self.lengths, TIME))

    def pooled(self) -> "PackedBatch":
        """2x2 average pooling. A clip's odd last frame is dropped, as it would be alone."""
        rows, odd = self.rows, [length % 2 for length in self.lengths]
        if any(odd[:-1]):
            rows = _without(rows, [length // 2 * 2 for length in self.lengths], odd)
        return PackedBatch(to_rows(F.avg_pool2d(to_image(rows), 2)), [n // 2 for n in self.lengths])


@dataclass(frozen=True)
class SpacedBatch(PackedBatch):
    """For frozen layers on a GPU, which then copy nothing. Each clip is followed by a gap.

    Clips begin on even frames, so that pooling keeps them apart. Layers may write into the gaps.
    """

    gaps: list[int]
    gap_frames: Tensor

    @classmethod
    def of(cls, clips: list[Tensor]) -> Self:
        lengths = [clip.shape[TIME] for clip in clips]
        gaps = _rounded(lengths, [2 - length % 2 for length in lengths])
        is_gap = np.repeat([False, True] * len(clips), _alternate(lengths, gaps))
        frames = send(torch.from_numpy(is_gap.nonzero()[0]), clips[0].device)
        return cls(_spaced(clips, gaps), lengths, gaps, frames)

    def clips(self) -> list[Tensor]:
        return list(self.rows.split(_alternate(self.lengths, self.gaps), TIME)[::2])

    def pooled(self) -> Self:
        """Only the end of a block may pool, because it can close a gap."""
        gaps = [(gap + 1) // 2 for gap in self.gaps]
        rows = to_rows(F.avg_pool2d(to_image(self.rows), 2))
        return replace(self, rows=rows, lengths=[n // 2 for n in self.lengths], gaps=gaps)


class Conv(FusedConv):
    """A 1x1 or 3x3 convolution, run together with the BatchNorm that follows it."""

    def __init__(self, inputs: int, outputs: int, size: int) -> None:
        super().__init__(inputs, outputs, size)
        nn.init.xavier_uniform_(self.weight)
        self.weight.data = self.weight.data.contiguous(memory_format=torch.channels_last)

    def activated(
        self, batch: PackedBatch, norm: nn.BatchNorm2d, skip: Tensor | None = None
    ) -> Tensor:
        """As `normed`, with `skip` added and then a ReLU."""
        if not self.learns(norm):
            rows = self.normed(batch, norm)
            return (rows if skip is None else rows.add_(skip)).relu_()
        # Changing the rows in place, which are a view, would make the backward pass copy them.
        image = norm(to_image(self._convolve(batch, self.weight, None)))
        return to_rows((image if skip is None else image.add_(to_image(skip))).relu_())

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
        if isinstance(batch, SpacedBatch):
            return convolve(rows.index_fill_(TIME, batch.gap_frames, 0))
        gaps = _rounded(lengths, [1] * len(lengths))
        return _without(convolve(_spaced(batch.clips(), gaps)), lengths, gaps)


def _rounded(lengths: list[int], gaps: list[int]) -> list[int]:
    """With a longer last gap, so that few shapes occur: the library makes a plan for each."""
    total = sum(lengths) + sum(gaps)
    return [*gaps[:-1], gaps[-1] + -total % 2 ** max(0, total.bit_length() - 6)]


def _spaced(clips: list[Tensor], gaps: list[int]) -> Tensor:
    """With frames of zeros after each clip. They are the zero padding of both its neighbours."""
    zeros = clips[0].new_zeros(len(clips[0]), max(gaps), clips[0].shape[-1])
    return torch.cat(_alternate(clips, [zeros[:, :gap] for gap in gaps]), TIME)


def _without(rows: Tensor, lengths: list[int], gaps: list[int]) -> Tensor:
    """Runs of frames, less the gap that follows each."""
    return torch.cat(rows.split(_alternate(lengths, gaps), TIME)[::2], TIME)


def _alternate(first: list[Any], second: list[Any]) -> list[Any]:
    return [item for pair in zip(first, second, strict=True) for item in pair]
