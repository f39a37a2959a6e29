"""The model as it is usually written: stock torch modules in float32, on padded batches.

The benchmarks time these, and the tests hold our own modules to their outputs.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from aac.models.decoders.transformer import sinusoids
from aac.models.network import Model
from aac.models.vocabulary import END, PAD, START, UNKNOWN


def _unit(inputs: int, outputs: int, size: int) -> list[nn.Module]:
    conv = nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False)
    return [conv, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]


def _pair(inputs: int, outputs: int, pool: bool = True) -> nn.Module:
    after = [nn.AvgPool2d(2)] if pool else []
    return nn.Sequential(
        *_unit(inputs, outputs, 3), *_unit(outputs, outputs, 3), *after, nn.Dropout(0.2)
    )


class Residual(nn.Module):
    def __init__(self, inputs: int, inner: int) -> None:
        super().__init__()
        wide = 4 * inner
        self.body = nn.Sequential(
            *_unit(inputs, inner, 1), *_unit(inner, inner, 3), *_unit(inner, wide, 1)[:2]
        )
        self.skip = nn.Sequential(*_unit(inputs, wide, 1)[: 2 * (inputs != wide)])

    def forward(self, x: Tensor) -> Tensor:
        return self.body(x).add_(self.skip(x)).relu_()


class Panns(nn.Module):
    """(batch, frames, 64) to (batch, time, channels)."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.bn0 = nn.BatchNorm1d(64)
        if name == "resnet54":
            blocks, inputs = [_pair(1, 64)], 64
            for inner, depth in zip((64, 128, 256, 512), (3, 4, 6, 3), strict=True):
                units = [Residual(4 * inner if i else inputs, inner) for i in range(depth)]
                blocks.append(nn.Sequential(*units, nn.AvgPool2d(2)))
                inputs = 4 * inner
            blocks.append(_pair(2048, 2048, pool=False))
        else:
            widths = [1, 64, 128, 256, 512, 1024, 2048][: 5 if name == "cnn10" else 7]
            blocks = [_pair(*widths[i : i + 2], pool=i < 5) for i in range(len(widths) - 1)]
        self.blocks = nn.Sequential(*blocks)

    def forward(self, x: Tensor) -> Tensor:
        return self.blocks(self.bn0(x.mT).mT[:, None]).mean(3).mT


class Decoder(nn.Module):
    """The adapter and torch's TransformerDecoder, with the weights of one of our models."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        config, channels = model.settings.decoder, model.encoder.channels
        self.adapter = nn.Sequential(
            *(nn.Linear(channels, channels), nn.ReLU(), nn.Dropout(0.2)),
            *(nn.Linear(channels, config.dim), nn.ReLU()),
        )
        self.embedding = nn.Embedding(len(model.vocabulary), config.dim)
        self.dropout = nn.Dropout(config.dropout)
        layer = nn.TransformerDecoderLayer(
            config.dim, config.heads, config.ffn, config.dropout, batch_first=True
        )
        self.transformer = nn.TransformerDecoder(layer, config.layers)
        self.output = nn.Linear(config.dim, len(model.vocabulary))

        self.adapter.load_state_dict(model.adapter.state_dict())
        self.embedding.load_state_dict(model.decoder.embedding.state_dict())
        self.output.load_state_dict(model.decoder.output.state_dict())
        for theirs, ours in zip(self.transformer.layers, model.decoder.layers, strict=True):
            theirs.load_state_dict(_renamed(ours.state_dict()))

    def forward(self, tokens: Tensor, memory: Tensor, padding: Tensor) -> Tensor:
        length, dim = tokens.shape[1], memory.shape[2]
        positions = sinusoids(torch.arange(length, device=tokens.device), dim)
        x = self.dropout(self.embedding(tokens) * math.sqrt(dim) + positions)
        causal = nn.Transformer.generate_square_subsequent_mask(length, tokens.device)
        return self.output(
            self.transformer(x, memory, causal, memory_key_padding_mask=padding, tgt_is_causal=True)
        )

    def loss(self, frames: Tensor, padding: Tensor, tokens: Tensor) -> Tensor:
        logits = self(tokens[:, :-1], self.adapter(frames), padding)
        targets = tokens[:, 1:].flatten()
        return F.cross_entropy(logits.flatten(0, 1), targets, ignore_index=PAD, label_smoothing=0.1)


def _renamed(ours: dict[str, Tensor]) -> dict[str, Tensor]:
    names = {
        "self_attn.in_proj_": ["words_qkv"],
        "self_attn.out_proj.": ["words_out"],
        "multihead_attn.in_proj_": ["audio_q", "audio_kv"],
        "multihead_attn.out_proj.": ["audio_out"],
        "linear1.": ["expand"],
        "linear2.": ["shrink"],
        **{f"norm{index + 1}.": [f"norms.{index}"] for index in range(3)},
    }
    return {
        theirs + kind: torch.cat([ours[f"{part}.{kind}"] for part in parts])
        for theirs, parts in names.items()
        for kind in ("weight", "bias")
    }


def padded(clips: list[Tensor]) -> tuple[Tensor, Tensor]:
    """The clips as one batch, and where it is padding."""
    batch = nn.utils.rnn.pad_sequence(clips, batch_first=True)
    lengths = torch.tensor([len(clip) for clip in clips], device=batch.device)
    return batch, torch.arange(batch.shape[1], device=batch.device) >= lengths[:, None]


@torch.no_grad()
def uncached_beam(decoder: Decoder, frames: list[Tensor], size: int, steps: int) -> list[list[int]]:
    """A batched beam search that runs the decoder over every unfinished prefix at every step."""
    batch, padding = padded(frames)
    memory, count, device = decoder.adapter(batch), len(frames), batch.device
    tokens = torch.full((count, size, 1), START, device=device)
    scores = torch.full((count, size), -math.inf, device=device)
    scores[:, 0] = 0
    for step in range(steps):
        live = (tokens[..., -1] != END) & (tokens[..., -1] != PAD)
        if not live.any():
            break
        clips = live.nonzero()[:, 0]
        fresh = decoder(tokens[live], memory[clips], padding[clips])[:, -1].log_softmax(-1)
        fresh[:, [PAD, START, UNKNOWN] + [END] * (step == 0)] = -math.inf
        log_p = fresh.new_full((count, size, fresh.shape[1]), -math.inf)
        log_p[..., PAD] = 0
        log_p[live] = fresh
        scores, chosen = (scores[..., None] + log_p).flatten(1).topk(size)
        parents, words = chosen // log_p.shape[2], chosen % log_p.shape[2]
        tokens = torch.cat([tokens.take_along_dim(parents[..., None], 1), words[..., None]], 2)
    return tokens[:, 0].tolist()
