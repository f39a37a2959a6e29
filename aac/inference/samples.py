"""Audio that is already in memory, checked and brought to a model's sample rate."""

import numpy as np
import soxr
import torch

from aac.data.audio import MAX_AMPLITUDE
from aac.errors import InputError

MAX_CHANNELS = 8
RATES = (1_000, 768_000)
Samples = np.ndarray | torch.Tensor


def at_rate(clip: Samples, rate: float | None, wanted: int) -> np.ndarray:
    """(samples,) float32 with full scale 1, from (samples,) or from channels on either axis."""
    if rate is None or isinstance(rate, str) or not RATES[0] <= rate <= RATES[1]:
        raise InputError(f"An array needs its sample rate in Hz, as in rate=44100, not {rate!r}.")
    samples = _mono(clip)
    result = samples if rate == wanted else soxr.resample(samples, rate, wanted)
    return result if len(result) else samples[:1]


def _mono(clip: Samples) -> np.ndarray:
    if isinstance(clip, torch.Tensor):
        clip = (clip.float() if clip.is_floating_point() else clip).numpy(force=True)
    if not clip.size:
        raise InputError("The array is empty, with no samples.")
    if clip.dtype.kind != "f" and clip.dtype not in (np.int16, np.int32):
        raise InputError(f"The array holds {clip.dtype}. Give floats, int16 or int32.")
    if clip.ndim not in (1, 2) or (clip.ndim == 2 and min(clip.shape) > MAX_CHANNELS):
        raise InputError(
            f"An array of shape {clip.shape} is not one clip of up to {MAX_CHANNELS} channels. "
            "Give several clips as a list."
        )
    samples = clip.astype(np.float32) / (1 if clip.dtype.kind == "f" else -np.iinfo(clip.dtype).min)
    if not (peak := np.abs(samples).max()) <= MAX_AMPLITUDE:
        raise InputError(f"The array holds a sample of {peak:.3g}. Scale it to between -1 and 1.")
    return samples.mean(np.argmin(clip.shape)) if clip.ndim == 2 else samples
