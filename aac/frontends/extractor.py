"""Building the chosen front end, and holding a user's own to the shape that the encoder needs."""

from pathlib import Path

import torch
from torch import Tensor, nn

from aac.data import audio, stored
from aac.errors import InputError
from aac.frontends.grid import Filterbank
from aac.frontends.stored import Stored
from aac.frontends.waveform import Waveform
from aac.parts.front_end import MIN_FRAMES, FrontEnd, Input


class Extractor:
    """Gives an encoder its input, from a file or from samples."""

    def __init__(self, part: FrontEnd, spec: Input, device: torch.device | str = "cpu") -> None:
        module = part.build(spec)
        if not isinstance(module, Filterbank | Waveform | Stored):
            module = Checked(spec, module)
        self.spec, self._module, self._device = spec, module.eval().to(device), device

    def read(self, path: Path | str) -> Tensor:
        """A file's samples at the encoder's rate, or the features that it stores."""
        ready = isinstance(self._module, Stored) and Path(path).suffix == stored.SUFFIX
        values = stored.read(path) if ready else audio.read(path, self.spec.rate)
        return torch.from_numpy(values).to(self._device)

    def silence(self) -> Tensor:
        """The encoder's input for a short, silent clip."""
        ready = isinstance(self._module, Stored)
        return self(torch.zeros((MIN_FRAMES, self.spec.bins) if ready else (self.spec.rate,)))

    @torch.no_grad()
    def __call__(self, samples: Tensor) -> Tensor:
        """(samples,) to float32 (frames, bins), lowest band first."""
        return self._module(samples.to(self._device))


class Checked(Filterbank):
    def __init__(self, spec: Input, module: nn.Module) -> None:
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
