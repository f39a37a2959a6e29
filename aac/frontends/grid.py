"""The time grid and the log scale that all front ends of one encoder share."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from aac.catalog import MIN_FRAMES, FrontEndSpec
from aac.errors import InputError


def first_sample(spec: FrontEndSpec) -> int:
    """Where the first window starts. Kaldi keeps it inside the clip; the rest centre it on 0."""
    return 0 if spec.style == "kaldi" else -(spec.window // 2)


def frame_count(spec: FrontEndSpec, samples: int) -> int:
    return (samples - _overhead(spec)) // spec.hop + 1


def _overhead(spec: FrontEndSpec) -> int:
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


class FrontEnd(nn.Module):
    """Maps (samples,) to (frames, bins). A built-in kind supplies `power`."""

    anchor: Tensor

    def __init__(self, spec: FrontEndSpec) -> None:
        super().__init__()
        self.spec = spec
        self.register_buffer("anchor", torch.empty(0), persistent=False)

    @torch.no_grad()
    def forward(self, waveform: Tensor) -> Tensor:
        spec, device = self.spec, self.anchor.device
        shortest = max(_overhead(spec) + (MIN_FRAMES - 1) * spec.hop, spec.window)
        waveform = waveform.to(device, torch.float32)
        if len(waveform) < shortest:
            waveform = excerpt(waveform, 0, shortest)
        with torch.autocast(device.type, enabled=False):  # Half precision gives NaN.
            return self.spectrogram(waveform, frame_count(spec, len(waveform)))

    def spectrogram(self, waveform: Tensor, frames: int) -> Tensor:
        return compress(self.power(waveform, frames), self.spec.style)

    def power(self, waveform: Tensor, frames: int) -> Tensor:
        """(frames, bins), where frame t is the window from `first_sample + t * hop`."""
        raise NotImplementedError


class Custom(FrontEnd):
    """A user's module, held to the shape that a built-in encoder needs."""

    def __init__(self, spec: FrontEndSpec, module: nn.Module) -> None:
        super().__init__(spec)
        if not isinstance(module, nn.Module):
            raise InputError(f"{spec.kind} must return an nn.Module, not {type(module).__name__}.")
        self.module = module

    def spectrogram(self, waveform: Tensor, frames: int) -> Tensor:
        spec, result = self.spec, self.module(waveform)
        if spec.style != "free" and result.ndim == 2 and len(result) == frames + 1:
            result = result[:frames]  # The usual centred framing has one more than Whisper's.
        if result.ndim != 2 or (spec.style != "free" and result.shape != (frames, spec.bins)):
            raise InputError(
                f"The front end {spec.kind} gave the shape {tuple(result.shape)} for "
                f"{len(waveform)} samples. The encoder needs (frames, bins) = {frames, spec.bins}."
            )
        if not result.isfinite().all():
            raise InputError(
                f"The front end {spec.kind} gave NaN or infinity. Put a floor under its logarithm."
            )
        return result.float().contiguous()
