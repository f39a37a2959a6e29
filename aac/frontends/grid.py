"""The time grid and the log scale that all front ends of one encoder share."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from aac.parts.front_end import MIN_FRAMES, Input


def first_sample(spec: Input) -> int:
    """Where the first window starts. Kaldi keeps it inside the clip; the rest centre it on 0."""
    return 0 if spec.style == "kaldi" else -(spec.window // 2)


def frame_count(spec: Input, samples: int) -> int:
    return (samples - _overhead(spec)) // spec.hop + 1


def _overhead(spec: Input) -> int:
    """The samples that the first frame needs. Whisper drops its last frame."""
    return {"kaldi": spec.window, "whisper": spec.hop}.get(spec.style, 0)


def excerpt(waveform: Tensor, start: int, length: int) -> Tensor:
    """`length` samples from `start`, with silence where they lie outside the clip."""
    return pad(waveform, (-start, start + length - len(waveform)))


def compress(power: Tensor, style: str) -> Tensor:
    """Band power on the log scale that the encoder expects."""
    if style == "kaldi":
        return power.clamp(min=torch.finfo(torch.float32).eps).log()
    bels = power.clamp(min=1e-10).log10()
    if style == "whisper":
        return (torch.maximum(bels, bels.max() - 8) + 4) / 4
    return 10 * bels


class Filterbank(nn.Module):
    """Maps (samples,) to (frames, bins). A subclass supplies the power in each band."""

    def __init__(self, spec: Input) -> None:
        super().__init__()
        self.spec = spec

    @torch.no_grad()
    def forward(self, waveform: Tensor) -> Tensor:
        spec, device = self.spec, waveform.device
        shortest = max(_overhead(spec) + (MIN_FRAMES - 1) * spec.hop, spec.window)
        waveform = waveform.float()
        if len(waveform) < shortest:
            waveform = excerpt(waveform, 0, shortest)
        with torch.autocast(device.type, enabled=False):  # Half precision gives NaN.
            return self.spectrogram(waveform, frame_count(spec, len(waveform)))

    def spectrogram(self, waveform: Tensor, frames: int) -> Tensor:
        return compress(self.power(waveform, frames), self.spec.style)

    def power(self, waveform: Tensor, frames: int) -> Tensor:
        """(frames, bins), where frame t is the window from `first_sample + t * hop`."""
        raise NotImplementedError
