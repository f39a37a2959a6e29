"""The Audio Spectrogram Transformer of Gong et al. 2021, on folded input (section 3.1.2)."""

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, max_pool2d, pad

from aac.errors import InputError
from aac.models.encoders import ast_reshaping
from aac.models.encoders.contract import Encoder
from aac.models.encoders.per_clip import PerClip
from aac.models.encoders.transformer import dim_of, layer_blocks

PATCH, STRIDE = 16, 10
ROWS, COLUMNS = 12, 101
"""Patches over the 128 bins and 1,024 frames of AudioSet's training."""
CLASS_TOKENS = 2
MEAN, DEVIATION = -4.2677393, 4.5689974
"""Of AudioSet's filter-bank values."""


class Patches(nn.Module):
    """(batch, frames, 64) to (batch, tokens, dim): the class tokens, then the patches by column.

    A patch that covers no part of the clip is left out, so no layer attends to padding.
    """

    def __init__(self, dim: int, fold: str, frames: int, section: int) -> None:
        super().__init__()
        self.fold, self.frames, self.section = fold, frames, section
        self.projection = nn.Conv2d(1, dim, PATCH, STRIDE)
        self.class_tokens = nn.Parameter(0.02 * torch.randn(CLASS_TOKENS, dim))
        self.positions = nn.Parameter(0.02 * torch.randn(dim, ROWS, COLUMNS))

    def forward(self, spectrograms: Tensor) -> Tensor:
        image = self._image(spectrograms.float())
        patches = self.projection((image - MEAN) / (2 * DEVIATION))
        tokens = (patches + self._positions(patches.shape[-1])).transpose(1, 3).flatten(1, 2)
        sounding = self._image(torch.ones(1, *spectrograms.shape[1:], device="cpu"))
        (kept,) = max_pool2d(sounding, PATCH, STRIDE).mT.flatten().nonzero(as_tuple=True)
        tokens = tokens.index_select(1, kept.to(tokens.device, non_blocking=True))
        return torch.cat([self.class_tokens.expand(len(tokens), -1, -1), tokens], 1)

    def _image(self, spectrograms: Tensor) -> Tensor:
        """(batch, 1, 128, columns), padded with zeros to `frames` and then to a whole patch."""
        frames, length = spectrograms.shape[1], self.frames
        if 0 < length < frames:
            raise InputError(
                f"A clip of {frames} frames does not fit encoder.frames = {length}. "
                "Raise that or features.hop_ms, or set encoder.frames = 0."
            )
        folded = ast_reshaping.reshape(
            spectrograms, self.fold, self.section, max(length, 2 * PATCH)
        )
        return pad(folded.mT, (0, (PATCH - folded.shape[1]) % STRIDE))[:, None]

    def _positions(self, columns: int) -> Tensor:
        # The published 101 columns miss the last 8 of 1,024 frames. A 102nd takes them in, and
        # shares its neighbour's position so that the others keep theirs.
        positions = stretched(self.positions, max(COLUMNS, columns - 1))
        return torch.cat([positions, positions[..., -1:]], -1)[..., :columns]


def stretched(positions: Tensor, columns: int) -> Tensor:
    if columns == positions.shape[-1]:
        return positions
    return interpolate(positions, columns, mode="linear")


def ast(width: float, depth: int, fold: str, frames: int, section: int, **_: float) -> Encoder:
    dim = dim_of(width)
    layers = layer_blocks(dim, depth, eps=1e-12, skip=CLASS_TOKENS)
    return Encoder([PerClip(Patches(dim, fold, frames, section), stack=True), *layers], dim)
