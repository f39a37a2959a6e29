"""The front end of an encoder that takes the samples themselves."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from aac.frontends.grid import excerpt
from aac.parts.front_end import MIN_FRAMES, Input

BANDS = 64
MEL_BREAK = 700
"""The frequency in Hz above which the mel scale becomes logarithmic."""


class Waveform(nn.Module):
    """Pads a very short clip with silence, to the length that a spectrogram is padded to."""

    def __init__(self, spec: Input) -> None:
        super().__init__()
        self.shortest = MIN_FRAMES * spec.rate // 100

    def forward(self, waveform: Tensor) -> Tensor:
        return excerpt(waveform, 0, max(self.shortest, len(waveform)))


def without_bands(waveform: Tensor, rate: float, count: int, limit: int, rng: Generator) -> Tensor:
    """SpecAugment's frequency masks on (samples,). Each stops fewer than `limit` of 64 bands."""
    if not count:
        return waveform
    spectrum = torch.fft.rfft(waveform)
    hertz = np.geomspace(MEL_BREAK, MEL_BREAK + rate / 2, BANDS + 1) - MEL_BREAK
    edges = np.round(hertz * len(waveform) / rate).astype(int).tolist()
    for _ in range(count):
        width = int(rng.integers(min(limit, BANDS)))
        first = int(rng.integers(BANDS - width + 1))
        spectrum[edges[first] : edges[first + width]] = 0
    return torch.fft.irfft(spectrum, len(waveform))
