"""The encoder of Whisper small (Radford et al. 2022), run on each clip at its own length."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu

from aac.errors import InputError
from aac.models.encoders.checkpoints import assign, refuse_extras, translating
from aac.models.encoders.contract import Encoder
from aac.models.encoders.parts import WHISPER, WHISPER_FRAMES
from aac.models.encoders.per_clip import PerClip
from aac.models.encoders.transformer import dim_of, layer_blocks, layer_names, layer_weights

HUB_LAYER = {
    "attention_norm": "layers.{}.self_attn_layer_norm",
    "q": "layers.{}.self_attn.q_proj",
    "k": "layers.{}.self_attn.k_proj",
    "v": "layers.{}.self_attn.v_proj",
    "out": "layers.{}.self_attn.out_proj",
    "mlp_norm": "layers.{}.final_layer_norm",
    "up": "layers.{}.fc1",
    "down": "layers.{}.fc2",
}


class Stem(nn.Module):
    """(batch, frames, 80) to (batch, frames / 2, dim)."""

    positions: Tensor

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv1d(WHISPER.bins, dim, 3, padding=1)
        self.conv2 = nn.Conv1d(dim, dim, 3, stride=2, padding=1)
        self.register_buffer("positions", _sinusoids(dim))

    def forward(self, spectrograms: Tensor) -> Tensor:
        if (frames := spectrograms.shape[1]) > WHISPER_FRAMES:
            raise InputError(f"A clip has {frames} frames, and Whisper takes {WHISPER_FRAMES}.")
        tokens = gelu(self.conv2(gelu(self.conv1(spectrograms.mT)))).mT.contiguous()
        return tokens + self.positions[: tokens.shape[1]]


def _sinusoids(dim: int) -> Tensor:
    angles = torch.outer(torch.arange(WHISPER_FRAMES / 2), torch.logspace(0, -4, dim // 2))
    return torch.cat([angles.sin(), angles.cos()], 1)


def whisper(width: float, depth: int, **_: float) -> Encoder:
    dim = dim_of(width)
    return Encoder([PerClip(Stem(dim), stack=True), *layer_blocks(dim, depth, eps=1e-5)], dim)


def load(encoder: Encoder, path: Path) -> None:
    """Load the encoder of a Whisper model in the hub's format."""
    depth = len(encoder.blocks) - 1
    with translating(path) as file:
        state = {name.removeprefix("model.").removeprefix("encoder."): file[name] for name in file}
        stored = state["embed_positions.weight"].float()
        dim = stored.shape[1]
        # Whisper's keys have no bias.
        state |= {f"{HUB_LAYER['k'].format(n)}.bias": torch.zeros(dim) for n in range(depth)}
        ours = layer_weights(state, depth, HUB_LAYER, "layer_norm")
        for name in ("conv1.weight", "conv1.bias", "conv2.weight", "conv2.bias"):
            ours[f"blocks.0.layers.0.{name}"] = state[name]
        ours["blocks.0.layers.0.positions"] = torch.cat([stored, _sinusoids(dim)[len(stored) :]])
    others = ["conv1", "conv2", "embed_positions", "layer_norm", "decoder", "proj_out"]
    refuse_extras(state, [*layer_names(HUB_LAYER), *others], path)
    assign(encoder, ours, path)
