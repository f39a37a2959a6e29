"""The pre-norm Transformer layers that AST and Whisper share.

They are our own so that a stored model's names stay the same whatever transformers calls them.
"""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, scaled_dot_product_attention

from aac.models.encoders.per_clip import PerClip

DIM, HEADS, LAYERS = 768, 12, 12
"""The size of both AST and Whisper small."""


class Layer(nn.Module):
    """Maps (batch, tokens, dim) to the same."""

    def __init__(self, dim: int, eps: float) -> None:
        super().__init__()
        self.heads = _heads(dim)
        self.attention_norm, self.mlp_norm = nn.LayerNorm(dim, eps), nn.LayerNorm(dim, eps)
        self.qkv, self.out = nn.Linear(dim, 3 * dim), nn.Linear(dim, dim)
        self.up, self.down = nn.Linear(dim, 4 * dim), nn.Linear(4 * dim, dim)

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = tokens.float()  # The residual stream is too wide in range for half precision.
        qkv = self.qkv(self.attention_norm(tokens)).unflatten(-1, (3, self.heads, -1))
        attended = scaled_dot_product_attention(*qkv.permute(2, 0, 3, 1, 4))
        tokens = tokens + self.out(attended.transpose(1, 2).flatten(2))
        return tokens + self.down(gelu(self.up(self.mlp_norm(tokens))))


class Output(nn.LayerNorm):
    """The closing norm, on all but the first `skip` tokens."""

    def __init__(self, dim: int, eps: float, skip: int) -> None:
        super().__init__(dim, eps)
        self.skip = skip

    def forward(self, tokens: Tensor) -> Tensor:
        return super().forward(tokens[:, self.skip :])


def _heads(dim: int) -> int:
    """As many heads as divide `dim` and leave each at least the usual 64 channels."""
    return max(heads for heads in range(1, max(1, dim * HEADS // DIM) + 1) if dim % heads == 0)


def dim_of(width: float) -> int:
    return 8 * max(1, round(DIM * width / 8))


def layer_blocks(dim: int, depth: int, eps: float, skip: int = 0) -> list[PerClip]:
    """A block for each layer. The last also holds the closing norm."""
    depth = min(depth or LAYERS, LAYERS)
    blocks = [PerClip(Layer(dim, eps), stack=True) for _ in range(depth)]
    blocks[-1].layers.append(Output(dim, eps, skip))
    return blocks


def layer_names(names: Mapping[str, str]) -> list[str]:
    """A file's names for the parts of all layers, given those for layer `{}`."""
    return [name.format(layer) for layer in range(LAYERS) for name in names.values()]


def layer_weights(
    state: Mapping[str, Tensor], depth: int, names: Mapping[str, str], output: str
) -> dict[str, Tensor]:
    """The weights of `layer_blocks`, as blocks 1 and on.

    `names` gives the file's name for each part of layer `{}`, and `output` for the closing norm.
    """
    ours: dict[str, Tensor] = {}
    for kind in ("weight", "bias"):
        for layer in range(depth):
            parts = {part: state[f"{name.format(layer)}.{kind}"] for part, name in names.items()}
            parts["qkv"] = torch.cat([parts.pop(part) for part in "qkv"])
            ours |= {f"blocks.{layer + 1}.layers.0.{part}.{kind}": parts[part] for part in parts}
        ours[f"blocks.{depth}.layers.1.{kind}"] = state[f"{output}.{kind}"]
    return ours
