"""Cutting and pasting (frames, bins) into (frames / 2, 2 x bins) for AST (section 4.5.3)."""

import torch
from torch import Tensor
from torch.nn.functional import pad


def time_preserving(spectrogram: Tensor, section: int) -> Tensor:
    """Odd sections of `section` frames in the lower bins, and the even ones above them.

    Zeros fill up the last pair of sections. Leading axes are kept.
    """
    padded = pad(spectrogram, (0, 0, 0, -spectrogram.shape[-2] % (2 * section)))
    odd, even = padded.unflatten(-2, (-1, 2, section)).unbind(-3)
    return torch.cat([odd, even], -1).flatten(-3, -2)


def simple(spectrogram: Tensor) -> Tensor:
    """The first half in the lower bins, and the second half above it."""
    return time_preserving(spectrogram, section=(spectrogram.shape[-2] + 1) // 2)


def reshape(spectrogram: Tensor, fold: str, section: int, frames: int, fill: float = 0) -> Tensor:
    """Pad to at least `frames` frames, and then cut and paste by the chosen method."""
    padded = pad(spectrogram, (0, 0, 0, max(0, frames - spectrogram.shape[-2])), value=fill)
    return simple(padded) if fold == "simple" else time_preserving(padded, section)
