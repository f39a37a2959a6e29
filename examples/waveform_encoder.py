"""An encoder that takes the waveform at its own rate."""

from torch import nn

from aac import parts
from aac.encoders import Encoder, PerClip


class Convolutions(nn.Sequential):
    """Maps (1, time, channels), or the (1, samples) of a waveform, to (1, less time, channels)."""

    def __init__(self, inputs, outputs, size, stride):
        convolution = nn.Conv1d(inputs, outputs, size, stride, size // 2)
        super().__init__(convolution, nn.BatchNorm1d(outputs), nn.ReLU())

    def forward(self, x):
        return super().forward(x[:, None] if x.ndim == 2 else x.mT).mT


class RawConv(parts.Encoder):
    input = parts.Input.waveform(16_000)

    channels: int = 64

    def build(self):
        width = self.channels
        blocks = [
            PerClip(Convolutions(1, width, 400, 160)),
            PerClip(Convolutions(width, width, 5, 4)),
            PerClip(Convolutions(width, width, 5, 4)),
        ]
        return Encoder(blocks, channels=width)
