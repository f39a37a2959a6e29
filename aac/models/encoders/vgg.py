"""The 13 convolutions of VGG16 (Simonyan and Zisserman 2014), with timm's weights."""

from pathlib import Path

from torch import nn

from aac.models.encoders.checkpoints import load_from_timm
from aac.models.encoders.contract import Encoder
from aac.models.encoders.image import scaled, staged
from aac.runtime.layers import Conv2d

STAGES = ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))
"""Channels and convolutions."""
TIMM_INDICES = (0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28)


def vgg16(width: float, depth: int, dropout: float) -> Encoder:
    """Cut ahead of the fifth pooling, which leaves a vector per 16 frames, as CNN10 does."""
    stages, inputs = [], 1
    for index, (channels, count) in enumerate(STAGES):
        layers: list[nn.Module] = []
        for _ in range(count):
            conv = Conv2d(inputs, scaled(width, channels), 3, padding=1)
            nn.init.kaiming_normal_(conv.weight)  # With no norms, the default would fade out.
            layers += [conv, nn.ReLU(inplace=True)]
            inputs = conv.out_channels
        if index < len(STAGES) - 1:
            layers.append(nn.MaxPool2d(2))
        stages.append((layers, inputs))
    return staged(stages, depth, dropout)


def load(encoder: Encoder, path: Path) -> None:
    names = [f"features.{index}" for index in TIMM_INDICES]
    load_from_timm(encoder, path, names, unused=["pre_logits", "head"])
