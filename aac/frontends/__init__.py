"""Front ends: a waveform in, a (frames, bins) spectrogram out."""

from pathlib import Path
from typing import TYPE_CHECKING

from aac.catalog import FRONT_ENDS, FrontEndSpec, front_end_of
from aac.parts.plugins import resolve
from aac.settings import Settings

if TYPE_CHECKING:
    import numpy as np
    from torch import nn


def build(spec: FrontEndSpec) -> "nn.Module":
    """A module from float32 (samples,) at `spec.rate` to float32 (frames, bins) on its device."""
    from aac.frontends.grid import Custom

    if spec.kind in FRONT_ENDS:
        return resolve(FRONT_ENDS[spec.kind])(spec).eval()
    return Custom(spec, resolve(spec.kind)(spec)).eval()


def spectrogram(path: Path, settings: Settings) -> "np.ndarray":
    """An audio file as the encoder gets it: (frames, bins), lowest band first."""
    import torch

    from aac.data.audio import read

    spec = front_end_of(settings)
    return build(spec)(torch.from_numpy(read(path, spec.rate))).numpy()
