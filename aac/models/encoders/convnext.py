"""ConvNeXt-Tiny for AudioSet (Pellegrini et al. 2023), the encoder of the DCASE 2024 baseline.

Between blocks, a clip is (time, frequency, channels).
"""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu

from aac.models.encoders.checkpoints import assign, refuse_extras, translating
from aac.models.encoders.contract import Encoder
from aac.models.encoders.image import scaled
from aac.models.encoders.parts import CONVNEXT
from aac.models.encoders.per_clip import PerClip

STAGES = ((96, 3), (192, 3), (384, 9), (768, 3))
"""Channels and layers."""
UNUSED = ("spectrogram_extractor", "logmel_extractor", "norm", "head_audioset")
"""The published file's front end and classifier."""


class Swap(nn.Module):
    def forward(self, spectrograms: Tensor) -> Tensor:
        return spectrograms.mT


class Conv(nn.Conv2d):
    """A convolution on (batch, time, frequency, channels)."""

    def forward(self, maps: Tensor) -> Tensor:
        return super().forward(maps.movedim(3, 1)).movedim(1, 3)


class Layer(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.dwconv = Conv(channels, channels, 7, padding=3, groups=channels)
        self.norm = _norm(channels)
        self.pwconv1 = nn.Linear(channels, 4 * channels)
        self.pwconv2 = nn.Linear(4 * channels, channels)
        self.gamma = nn.Parameter(torch.full([channels], 1e-6))

    def forward(self, maps: Tensor) -> Tensor:
        return maps + self.gamma * self.pwconv2(gelu(self.pwconv1(self.norm(self.dwconv(maps)))))


class MeanOverFrequency(nn.Module):
    def forward(self, maps: Tensor) -> Tensor:
        return maps.mean(2)


def _norm(channels: int) -> nn.LayerNorm:
    return nn.LayerNorm(channels, eps=1e-6)


def convnext(width: float, **_: float) -> Encoder:
    """Five blocks: the stem, and four stages of which the last three halve time and frequency."""
    inputs = scaled(width, STAGES[0][0])
    image = Swap(), nn.BatchNorm1d(CONVNEXT.bins), Swap(), nn.Unflatten(2, (-1, 1))
    blocks = [[*image, Conv(1, inputs, 4, 4, padding=(4, 0)), _norm(inputs)]]
    for index, (channels, depth) in enumerate(STAGES):
        outputs = scaled(width, channels)
        halving = [_norm(inputs), Conv(inputs, outputs, 2, 2)] if index else []
        blocks.append([*halving, *(Layer(outputs) for _ in range(depth))])
        inputs = outputs
    blocks[-1].append(MeanOverFrequency())
    encoder = Encoder([PerClip(*layers, stack=True) for layers in blocks], inputs)
    for module in encoder.modules():
        if isinstance(module, Conv | nn.Linear) and module.bias is not None:
            nn.init.trunc_normal_(module.weight, std=0.02)
            nn.init.zeros_(module.bias)
    return encoder


def load(encoder: Encoder, path: Path) -> None:
    """Load a file in the format of the published one."""
    names = ["bn0"]
    for index, (_, depth) in enumerate(STAGES):
        names += [f"downsample_layers.{index}.{n}" for n in range(2)]
        names += [f"stages.{index}.{n}" for n in range(depth)]
    layers = [(n, m) for n, m in encoder.named_modules() if n.count(".") == 3 and m.state_dict()]
    with translating(path) as state:
        ours = {
            f"{name}.{key}": state[f"{published}.{key}"]
            for (name, layer), published in zip(layers, names, strict=True)
            for key in layer.state_dict()
        }
    refuse_extras(state, [*names, *UNUSED], path)
    assign(encoder, ours, path)
