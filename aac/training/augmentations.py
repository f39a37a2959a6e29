"""SpecAugment (section 4.1) and mixup."""

import numpy as np
import torch
from torch import Tensor

from aac.settings import Augment


def spec_augment(spectrogram: Tensor, config: Augment, rng: np.random.Generator) -> Tensor:
    """A copy of a (frames, bins) spectrogram with random stripes set to its mean."""
    masked, mean = spectrogram.clone(), spectrogram.mean()
    stripes = [(0, config.time_width)] * config.time_masks
    stripes += [(1, config.frequency_width)] * config.frequency_masks
    for axis, limit in stripes:
        size = masked.shape[axis]
        width = int(rng.integers(min(limit, size)))
        masked.narrow(axis, int(rng.integers(size - width + 1)), width).copy_(mean)
    return masked


def mixup(frames: list[Tensor], alpha: float, rng: np.random.Generator) -> list[Tensor]:
    """Blend a smaller share of the next clip into each, for as long as both last.

    It acts on the encoder's output, so it is the same wherever the frozen part ends.
    """
    mixed = []
    for clip, other in zip(frames, frames[1:] + frames[:1], strict=True):
        share = rng.beta(alpha, alpha)
        both = min(len(clip), len(other))
        blend = torch.lerp(clip[:both], other[:both], min(share, 1 - share))
        mixed.append(torch.cat([blend, clip[both:]]))
    return mixed
