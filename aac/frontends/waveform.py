"""The front end of an encoder that takes the samples themselves."""

from torch import Tensor, nn

from aac.frontends.grid import excerpt
from aac.parts.front_end import MIN_FRAMES, Input


class Waveform(nn.Module):
    """Pads a very short clip with silence, to the length that a spectrogram is padded to."""

    def __init__(self, spec: Input) -> None:
        super().__init__()
        self.shortest = MIN_FRAMES * spec.rate // 100

    def forward(self, waveform: Tensor) -> Tensor:
        return excerpt(waveform, 0, max(self.shortest, len(waveform)))
