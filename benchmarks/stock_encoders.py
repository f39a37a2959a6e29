"""Each encoder as its library ships it, in float32, to time ours against."""

from collections.abc import Callable

import timm
import torch
from torch import Tensor, nn
from torch.nn.functional import pad
from transformers import ASTConfig, ASTModel, WhisperConfig
from transformers.models.whisper.modeling_whisper import WhisperEncoder

from aac.models.encoders.ast_reshaping import time_preserving

NAMES = ("ast", "vgg16", "efficientnet", "whisper")


def stock(name: str) -> tuple[nn.Module, Callable[[Tensor], Tensor]]:
    """The module with random weights in eval mode, and a (frames, bins) spectrogram's input to it.

    AST and Whisper take one length only, so their input is padded to it. Ours skip that padding.
    """
    if name == "ast":
        return ASTModel(ASTConfig()).eval(), lambda clip: time_preserving(_fill(clip, 2048), 1)
    if name == "whisper":
        config = WhisperConfig(
            d_model=768, encoder_layers=12, encoder_attention_heads=12, encoder_ffn_dim=3072
        )
        config._attn_implementation = "sdpa"
        return WhisperEncoder(config).eval(), lambda clip: _fill(clip, 3000).mT
    if name == "vgg16":
        module = timm.create_model("vgg16", in_chans=1).features[:-1]
    else:
        module = timm.create_model("efficientnet_b0", in_chans=1, num_classes=0, global_pool="")
    return module.eval(), lambda clip: clip.T.contiguous()[None, None]


def _fill(clip: Tensor, frames: int) -> Tensor:
    return pad(clip.to(torch.float32), (0, 0, 0, frames - len(clip)))[None]
