"""The decoder of the DCASE 2021 baseline in Table 5."""

import torch
from torch import Tensor, nn

from aac.models.decoders.contract import Memory, State, WordDecoder


class Recurrent(WordDecoder):
    """A GRU that is given the clip's mean frame with every word."""

    def __init__(self, words: int, dim: int, layers: int, dropout: float) -> None:
        super().__init__(words, dim, dropout)
        between = dropout if layers > 1 else 0
        self.gru = nn.GRU(2 * self.dim, self.dim, layers, batch_first=True, dropout=between)

    def build_memory(self, frames: Tensor, lengths: list[int]) -> Memory:
        return [torch.stack([clip.mean(0) for clip in frames.split(lengths)])]

    def forward(self, tokens: Tensor, memory: Memory, state: State) -> tuple[Tensor, State]:
        words = self.embedding(tokens)
        x = torch.cat([words, memory[0][:, None, None].expand_as(words)], -1).flatten(0, 1)
        hidden = state[0].transpose(0, 1).contiguous() if state else None
        # cuDNN's autocast would run the GRU in float16, whose small gradients vanish.
        with torch.autocast(x.device.type, enabled=False):
            x, last = self.gru(self.dropout(x).float(), hidden)
        return self.dropout(x).unflatten(0, tokens.shape[:2]), [last.transpose(0, 1)]
