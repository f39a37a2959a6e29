"""Loading an AST or a ViT, in the format of the Hugging Face hub, into our AST."""

import math
from pathlib import Path

import torch
from torch import Tensor

from aac.errors import InputError
from aac.models.encoders.ast import CLASS_TOKENS, COLUMNS, ROWS, stretched
from aac.models.encoders.checkpoints import assign, refuse_extras, translating
from aac.models.encoders.contract import Encoder
from aac.models.encoders.transformer import layer_names, layer_weights

HUB_LAYER = {
    "attention_norm": "encoder.layer.{}.layernorm_before",
    "q": "encoder.layer.{}.attention.attention.query",
    "k": "encoder.layer.{}.attention.attention.key",
    "v": "encoder.layer.{}.attention.attention.value",
    "out": "encoder.layer.{}.attention.output.dense",
    "mlp_norm": "encoder.layer.{}.layernorm_after",
    "up": "encoder.layer.{}.intermediate.dense",
    "down": "encoder.layer.{}.output.dense",
}


def load(encoder: Encoder, path: Path) -> None:
    """Load an AST or a ViT in the hub's format."""
    with translating(path) as file:
        state = {
            name.removeprefix("audio_spectrogram_transformer.").removeprefix("vit."): tensor
            for name, tensor in file.items()
        }
        ours = layer_weights(state, len(encoder.blocks) - 1, HUB_LAYER, "layernorm")
        ours |= {
            f"blocks.0.layers.0.{name}": value for name, value in _patches(state, path).items()
        }
    others = ["embeddings", "layernorm", "pooler", "classifier"]
    refuse_extras(state, [*layer_names(HUB_LAYER), *others], path)
    assign(encoder, ours, path)


def _patches(state: dict[str, Tensor], path: Path) -> dict[str, Tensor]:
    kernel = state["embeddings.patch_embeddings.projection.weight"]
    positions = state["embeddings.position_embeddings"][0].float()
    tokens = [state["embeddings.cls_token"][0]]
    if kernel.shape[1] == 1 or "embeddings.distillation_token" in state:
        tokens.append(state["embeddings.distillation_token"][0])
    grid = positions[len(tokens) :].T
    if kernel.shape[1] == 1:
        if grid.shape[1] != ROWS * COLUMNS:
            raise InputError(
                f"{path} was trained on another size of input. It has {grid.shape[1]:,} positions, "
                f"and {ROWS * COLUMNS:,} are needed ({ROWS} x {COLUMNS} patches over 128 bins and "
                "1,024 frames). Use a checkpoint for that size, such as the AudioSet one."
            )
        grid = grid.unflatten(1, (ROWS, COLUMNS))
    else:  # From photographs, as Gong et al. do: the middle rows, stretched in time.
        side = math.isqrt(grid.shape[1])
        middle = grid.unflatten(1, (side, side)).narrow(1, (side - ROWS) // 2, ROWS)
        grid = stretched(middle, COLUMNS)
    return {
        "projection.weight": kernel.sum(1, keepdim=True),
        "projection.bias": state["embeddings.patch_embeddings.projection.bias"],
        "class_tokens": (torch.cat(tokens) + positions[: len(tokens)]).expand(CLASS_TOKENS, -1),
        "positions": grid,
    }
