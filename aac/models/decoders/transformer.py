"""The paper's Transformer decoder (section 3.3)."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from aac.models.decoders.contract import Memory, State, WordDecoder
from aac.runtime.device import send
from aac.runtime.layers import Dropout, Linear


def sinusoids(positions: Tensor, dim: int) -> Tensor:
    """(positions, dim), sines in the even columns and cosines in the odd ones."""
    rates = torch.exp(torch.arange(0, dim, 2, device=positions.device) * -math.log(10_000) / dim)
    angles = positions[:, None] * rates
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)[:, :dim]


class Layer(nn.Module):
    """Post-norm, as torch's TransformerDecoderLayer, with keys and values that can be kept."""

    def __init__(self, dim: int, heads: int, ffn: int, dropout: float, activation: str) -> None:
        super().__init__()
        self.heads, self.activation = heads, {"relu": torch.relu_, "gelu": F.gelu}[activation]
        self.words_qkv, self.words_out = Linear(dim, 3 * dim), Linear(dim, dim)
        self.audio_q, self.audio_kv = Linear(dim, dim), Linear(dim, 2 * dim)
        self.audio_out = Linear(dim, dim)
        self.expand, self.shrink = Linear(dim, ffn), Linear(ffn, dim)
        self.norms = nn.ModuleList(nn.LayerNorm(dim) for _ in range(3))
        self.dropout = Dropout(dropout)
        for projection in (self.words_qkv, self.audio_q, self.audio_kv):
            nn.init.uniform_(projection.weight, -math.sqrt(1.5 / dim), math.sqrt(1.5 / dim))
            nn.init.zeros_(projection.bias)

    def split_heads(self, x: Tensor, parts: int) -> Tensor:
        """(batch, length, parts x dim) to (batch, parts, heads, length, dim / heads)."""
        return x.unflatten(-1, (parts, self.heads, -1)).permute(0, 2, 3, 1, 4)

    def attend(self, q: Tensor, kv: Tensor, mask: Tensor | None, causal: bool) -> Tensor:
        dropout = self.dropout.p if self.training else 0.0
        k, v = kv.unbind(1)
        attended = F.scaled_dot_product_attention(q.squeeze(1), k, v, mask, dropout, causal)
        return attended.transpose(1, 2).flatten(2)

    def forward(
        self, x: Tensor, audio: Tensor, mask: Tensor, past: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        q, kv = self.split_heads(self.words_qkv(x), 3).split([1, 2], 1)
        kv = kv if past is None else torch.cat([past, kv], 3)
        x = self.norms[0](x + self.dropout(self.words_out(self.attend(q, kv, None, past is None))))
        # All captions of a clip query one copy of its keys and values.
        q = self.split_heads(self.audio_q(x).view(len(audio), -1, x.shape[-1]), 1)
        attended = self.attend(q, audio, mask, False).reshape(x.shape)
        x = self.norms[1](x + self.dropout(self.audio_out(attended)))
        hidden = self.dropout(self.activation(self.expand(x)))
        return self.norms[2](x + self.dropout(self.shrink(hidden))), kv


class Transformer(WordDecoder):
    def __init__(
        self,
        words: int,
        dim: int,
        layers: int,
        heads: int,
        ffn: int,
        dropout: float,
        positions: bool,
        activation: str,
        init: str,
    ) -> None:
        super().__init__(words, dim, dropout)
        self.layers = nn.ModuleList(
            Layer(dim, heads, ffn, dropout, activation) for _ in range(layers)
        )
        self.positions = positions
        self._sinusoids: dict[tuple[int, int, torch.device], Tensor] = {}
        if init == "torch":
            nn.init.normal_(self.embedding.weight)
            first = self.layers[0].state_dict()
            first["words_out.bias"].zero_()
            first["audio_out.bias"].zero_()
            for layer in self.layers:
                layer.load_state_dict(first)

    def build_memory(self, frames: Tensor, lengths: list[int]) -> Memory:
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
        span = start, start + tokens.shape[2], tokens.device
        if span not in self._sinusoids:
            self._sinusoids[span] = sinusoids(torch.arange(*span[:2], device=span[2]), self.dim)
        x = self.embedding(tokens.flatten(0, 1)) * math.sqrt(self.dim)
        x = self.dropout(x + self._sinusoids[span])
        mask, *audio = memory
        kept = []
        for index, layer in enumerate(self.layers):
            x, keys_values = layer(x, audio[index], mask, state[index] if state else None)
            kept.append(keys_values)
        return x.unflatten(0, tokens.shape[:2]), kept
