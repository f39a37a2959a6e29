"""The log-mel spectrograms of PANNs, Kaldi and Whisper."""

import torch
from torch import Tensor
from torch.nn.functional import pad
from torchaudio.compliance.kaldi import get_mel_banks
from torchaudio.functional import melscale_fbanks

from aac.frontends.grid import Filterbank, first_sample
from aac.parts.front_end import Input

PREEMPHASIS = 0.97
CPU_FRAMES = 256
"""Frames transformed at once on a CPU, so that their spectra stay in its cache."""


class Mel(Filterbank):
    taper: Tensor
    bank: Tensor

    def __init__(self, spec: Input) -> None:
        super().__init__(spec)
        self.kaldi = spec.style == "kaldi"
        if self.kaldi:
            self.size = 1 << (spec.window - 1).bit_length()
            bank, _ = get_mel_banks(spec.bins, self.size, spec.rate, spec.low, spec.high, 0, 0, 1)
            bank = pad(bank, (0, 1)).T
        else:
            self.size = spec.window
            bank = melscale_fbanks(
                self.size // 2 + 1, spec.low, spec.high, spec.bins, spec.rate, "slaney", "slaney"
            )
        taper = torch.hann_window(spec.window, periodic=not self.kaldi)
        self.register_buffer("taper", taper, persistent=False)
        self.register_buffer("bank", bank.contiguous(), persistent=False)

    def power(self, waveform: Tensor, frames: int) -> Tensor:
        margin = -first_sample(self.spec)
        padded = pad(waveform[None], (margin, margin), mode="reflect")[0]
        windows = padded.unfold(0, self.spec.window, self.spec.hop)[:frames]
        parts = windows.split(CPU_FRAMES if waveform.is_cpu else frames)
        return torch.cat([self._bands(part) for part in parts])

    def _bands(self, windows: Tensor) -> Tensor:
        if self.kaldi:
            windows = windows - windows.mean(1, keepdim=True)
            windows = windows - PREEMPHASIS * torch.cat([windows[:, :1], windows[:, :-1]], 1)
        squares = torch.view_as_real(torch.fft.rfft(windows * self.taper, self.size)).square_()
        return (squares[..., 0] + squares[..., 1]) @ self.bank
