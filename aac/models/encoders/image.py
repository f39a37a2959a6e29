"""What the ImageNet networks share: a spectrogram as a picture of one channel (section 3.2)."""

from torch import Tensor, nn

from aac.models.encoders.contract import Encoder
from aac.models.encoders.per_clip import PerClip
from aac.runtime.layers import Dropout

MEAN, DEVIATION = -30.0, 20.0
"""Round figures for everyday sound in dB. They are fixed, so that loudness is not lost."""


def standardized(decibels: Tensor) -> Tensor:
    return (decibels - MEAN) / DEVIATION


class Stage(nn.Sequential):
    """Convolutions on (batch, bins, time, channels), which is their channels-last layout.

    The first stage takes (batch, frames, bins). The last gives the mean over frequency.
    """

    def __init__(self, layers: list[nn.Module], first: bool, last: bool) -> None:
        super().__init__(*layers)
        self.first, self.last = first, last

    def forward(self, maps: Tensor) -> Tensor:
        if self.first:
            maps = standardized(maps).mT.contiguous()[..., None]
        maps = super().forward(maps.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        return maps.mean(1) if self.last else maps


def staged(stages: list[tuple[list[nn.Module], int]], depth: int, dropout: float) -> Encoder:
    """An encoder of the first `depth` stages, each given as its layers and channels."""
    stages = stages[: depth or None]
    blocks = []
    for index, (layers, _) in enumerate(stages):
        stage = Stage([*layers, Dropout(dropout)], first=index == 0, last=index == len(stages) - 1)
        blocks.append(PerClip(stage, stack=True))
    return Encoder(blocks, channels=stages[-1][1])


def scaled(width: float, channels: int) -> int:
    return max(4, round(channels * width))
