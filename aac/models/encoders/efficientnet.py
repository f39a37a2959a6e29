"""EfficientNet-B0 (Tan and Le 2019) with timm's weights, and its norms fused when frozen."""

from pathlib import Path

from torch import Tensor, nn
from torch.nn.functional import silu

from aac.models.encoders.checkpoints import load_from_timm
from aac.models.encoders.contract import Encoder
from aac.models.encoders.fused import FusedConv
from aac.models.encoders.image import scaled, staged

STEM, HEAD = 32, 1280
STAGES = (  # Channels, expansion, kernel, stride, repeats.
    (16, 1, 3, 1, 1),
    (24, 6, 3, 2, 2),
    (40, 6, 5, 2, 2),
    (80, 6, 3, 2, 3),
    (112, 6, 5, 1, 3),
    (192, 6, 5, 2, 4),
    (320, 6, 3, 1, 1),
)


class ConvNorm(nn.Module):
    def __init__(
        self, inputs: int, outputs: int, kernel: int = 1, stride: int = 1, groups: int = 1
    ) -> None:
        super().__init__()
        self.conv = FusedConv(inputs, outputs, kernel, stride, groups)
        self.norm = nn.BatchNorm2d(outputs)

    def forward(self, maps: Tensor) -> Tensor:
        conv, norm = self.conv, self.norm
        if conv.learns(norm):
            return norm(conv(maps))
        return conv._conv_forward(maps, *conv.fused(norm))


class InvertedResidual(nn.Module):
    def __init__(self, inputs: int, outputs: int, expansion: int, kernel: int, stride: int) -> None:
        super().__init__()
        inner, squeezed = inputs * expansion, max(1, inputs // 4)
        self.expand = ConvNorm(inputs, inner) if expansion > 1 else None
        self.depthwise = ConvNorm(inner, inner, kernel, stride, groups=inner)
        self.squeeze, self.excite = nn.Linear(inner, squeezed), nn.Linear(squeezed, inner)
        self.project = ConvNorm(inner, outputs)
        self.residual = stride == 1 and inputs == outputs

    def forward(self, maps: Tensor) -> Tensor:
        inner = silu(self.expand(maps), inplace=True) if self.expand else maps
        inner = silu(self.depthwise(inner), inplace=True)
        gate = self.excite(silu(self.squeeze(inner.mean((2, 3))))).sigmoid()
        result = self.project(inner * gate[..., None, None])
        return result + maps if self.residual else result


def efficientnet(width: float, depth: int, dropout: float) -> Encoder:
    """Seven blocks. The stem is part of the first, and the head convolution of the last."""
    stages, inputs = [], scaled(width, STEM)
    layers: list[nn.Module] = [ConvNorm(1, inputs, 3, stride=2), nn.SiLU(inplace=True)]
    for channels, expansion, kernel, stride, repeats in STAGES:
        outputs = scaled(width, channels)
        for step in [stride] + [1] * (repeats - 1):
            layers.append(InvertedResidual(inputs, outputs, expansion, kernel, step))
            inputs = outputs
        stages.append((layers, outputs))
        layers = []
    head = scaled(width, HEAD)
    stages[-1] = ([*stages[-1][0], ConvNorm(inputs, head), nn.SiLU(inplace=True)], head)
    return staged(stages, depth, dropout)


def load(encoder: Encoder, path: Path) -> None:
    load_from_timm(encoder, path, _timm_names(), unused=["classifier"])


def _timm_names() -> list[str]:
    """timm's names for the modules with weights, in the order in which they run."""
    gate = ["se.conv_reduce", "se.conv_expand"]
    plain = ["conv_dw", "bn1", *gate, "conv_pw", "bn2"]
    expanding = ["conv_pw", "bn1", "conv_dw", "bn2", *gate, "conv_pwl", "bn3"]
    inner = [
        f"blocks.{stage}.{repeat}.{part}"
        for stage, (_, expansion, _, _, repeats) in enumerate(STAGES)
        for repeat in range(repeats)
        for part in (expanding if expansion > 1 else plain)
    ]
    return ["conv_stem", "bn1", *inner, "conv_head", "bn2"]
