"""The paper's Transformer decoder (section 3.3), and the GRU of its baseline.

Both read several captions of each clip at once: references in training, hypotheses in a search.
"""

import math
from abc import ABC, abstractmethod

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from aac import settings
from aac.runtime.device import send
from aac.runtime.layers import Dropout, Linear

Memory = list[Tensor]
"""What a decoder keeps of the audio. The first axis of each tensor is the clip."""
State = list[Tensor]
"""What it keeps of the words so far. The first axis of each tensor is clip x caption."""


def sinusoids(positions: Tensor, dim: int) -> Tensor:
    """(positions, dim), sines in the even columns and cosines in the odd ones."""
    rates = torch.exp(torch.arange(0, dim, 2, device=positions.device) * -math.log(10_000) / dim)
    angles = positions[:, None] * rates
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)[:, :dim]


class Decoder(nn.Module, ABC):
    def __init__(self, words: int, config: settings.Decoder) -> None:
        super().__init__()
        self.dim = config.dim
        self.embedding = nn.Embedding(words, config.dim)
        self.dropout = Dropout(config.dropout)
        self.output = Linear(config.dim, words)
        nn.init.normal_(self.embedding.weight, std=config.dim**-0.5)

    @abstractmethod
    def listen(self, frames: Tensor, lengths: list[int]) -> Memory:
        """Take in the (time, dim) frames of clips laid end to end."""

    @abstractmethod
    def forward(self, tokens: Tensor, memory: Memory, state: State) -> tuple[Tensor, State]:
        """(clips, captions, length) tokens to what `output` turns into the next token's logits.

        With an empty state the tokens are whole captions. Otherwise they are one more word each.
        """


class Layer(nn.Module):
    """Post-norm, as torch's TransformerDecoderLayer, with keys and values that can be kept."""

    def __init__(self, config: settings.Decoder) -> None:
        super().__init__()
        dim, self.heads = config.dim, config.heads
        self.words_qkv, self.words_out = Linear(dim, 3 * dim), Linear(dim, dim)
        self.audio_q, self.audio_kv = Linear(dim, dim), Linear(dim, 2 * dim)
        self.audio_out = Linear(dim, dim)
        self.expand, self.shrink = Linear(dim, config.ffn), Linear(config.ffn, dim)
        self.norms = nn.ModuleList(nn.LayerNorm(dim) for _ in range(3))
        self.dropout = Dropout(config.dropout)
        for projection in (self.words_qkv, self.audio_q, self.audio_kv):
            nn.init.uniform_(projection.weight, -math.sqrt(1.5 / dim), math.sqrt(1.5 / dim))
            nn.init.zeros_(projection.bias)

    def split_heads(self, x: Tensor, parts: int) -> Tensor:
        """(batch, length, parts x dim) to (batch, parts, heads, length, dim / heads)."""
        return x.unflatten(-1, (parts, self.heads, -1)).permute(0, 2, 3, 1, 4)

    def attend(self, q: Tensor, kv: Tensor, mask: Tensor | None, causal: bool) -> Tensor:
        dropout = self.dropout.p if self.training else 0.0
        k, v = kv.unbind(1)
        heard = F.scaled_dot_product_attention(q.squeeze(1), k, v, mask, dropout, causal)
        return heard.transpose(1, 2).flatten(2)

    def forward(
        self, x: Tensor, audio: Tensor, mask: Tensor, past: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        q, kv = self.split_heads(self.words_qkv(x), 3).split([1, 2], 1)
        kv = kv if past is None else torch.cat([past, kv], 3)
        x = self.norms[0](x + self.dropout(self.words_out(self.attend(q, kv, None, past is None))))
        # All captions of a clip query one copy of its keys and values.
        q = self.split_heads(self.audio_q(x).view(len(audio), -1, x.shape[-1]), 1)
        heard = self.attend(q, audio, mask, False).reshape(x.shape)
        x = self.norms[1](x + self.dropout(self.audio_out(heard)))
        hidden = self.dropout(self.expand(x).relu_())
        return self.norms[2](x + self.dropout(self.shrink(hidden))), kv


class Transformer(Decoder):
    def __init__(self, words: int, config: settings.Decoder) -> None:
        super().__init__(words, config)
        self.layers = nn.ModuleList(Layer(config) for _ in range(config.layers))
        self.positions = config.positions

    def listen(self, frames: Tensor, lengths: list[int]) -> Memory:
        real = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
        # Padding repeats some real frame; the mask hides it.
        rows = send((real.flatten().cumsum(0) - 1), frames.device)
        if self.positions:
            frames = frames + sinusoids(send(real.nonzero()[:, 1], frames.device), self.dim)
        memory = [send(real, frames.device)[:, None, None]]
        for layer in self.layers:
            assert isinstance(layer, Layer)
            padded = layer.audio_kv(frames).index_select(0, rows).unflatten(0, real.shape)
            memory.append(layer.split_heads(padded, 2))
        return memory

    def forward(self, tokens: Tensor, memory: Memory, state: State) -> tuple[Tensor, State]:
        start = state[0].shape[3] if state else 0
        positions = torch.arange(start, start + tokens.shape[2], device=tokens.device)
        x = self.embedding(tokens.flatten(0, 1)) * math.sqrt(self.dim)
        x = self.dropout(x + sinusoids(positions, self.dim))
        mask, *audio = memory
        kept = []
        for index, layer in enumerate(self.layers):
            x, keys_values = layer(x, audio[index], mask, state[index] if state else None)
            kept.append(keys_values)
        return x.unflatten(0, tokens.shape[:2]), kept


class Recurrent(Decoder):
    """A GRU that is given the clip's mean frame with every word."""

    def __init__(self, words: int, config: settings.Decoder) -> None:
        super().__init__(words, config)
        between = config.dropout if config.layers > 1 else 0
        self.gru = nn.GRU(2 * self.dim, self.dim, config.layers, batch_first=True, dropout=between)

    def listen(self, frames: Tensor, lengths: list[int]) -> Memory:
        return [torch.stack([clip.mean(0) for clip in frames.split(lengths)])]

    def forward(self, tokens: Tensor, memory: Memory, state: State) -> tuple[Tensor, State]:
        words = self.embedding(tokens)
        x = torch.cat([words, memory[0][:, None, None].expand_as(words)], -1).flatten(0, 1)
        hidden = state[0].transpose(0, 1).contiguous() if state else None
        # cuDNN's autocast would run the GRU in float16, whose small gradients vanish.
        with torch.autocast(x.device.type, enabled=False):
            x, last = self.gru(self.dropout(x).float(), hidden)
        return self.dropout(x).unflatten(0, tokens.shape[:2]), [last.transpose(0, 1)]


DECODERS: dict[str, type[Transformer | Recurrent]] = {"transformer": Transformer, "gru": Recurrent}
