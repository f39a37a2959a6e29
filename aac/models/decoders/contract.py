"""What the network needs of a decoder.

A decoder reads several captions of each clip at once: references in training, and hypotheses in a
search.
"""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from aac.runtime.device import send
from aac.runtime.layers import Dropout, Linear

Memory = list[Tensor]
"""What a decoder keeps of the audio. The first axis of each tensor is the clip."""
State = list[Tensor]
"""What it keeps of the words so far. The first axis of each tensor is clip x caption."""


def padded(clips: list[Tensor]) -> Memory:
    """The (clips, time, dim) frames, and a (clips, time) mask that is true for padding."""
    lengths = [len(clip) for clip in clips]
    padding = torch.arange(max(lengths)) >= torch.tensor(lengths)[:, None]
    return [pad_sequence(clips, batch_first=True), send(padding, clips[0].device)]


class Decoder(nn.Module, ABC):
    output: nn.Module
    """Turns what `forward` gives into the next token's logits."""

    @abstractmethod
    def build_memory(self, frames: Tensor, lengths: list[int]) -> Memory:
        """Take in the (time, dim) frames of clips laid end to end."""

    @abstractmethod
    def forward(self, tokens: Tensor, memory: Memory, state: State) -> tuple[Tensor, State]:
        """Map (clips, captions, length) tokens to (clips, captions, length, any).

        With an empty state the tokens are whole captions. Otherwise they are one more word each.
        """


class WordDecoder(Decoder):
    """A decoder with its own word embeddings and output layer."""

    def __init__(self, words: int, dim: int, dropout: float) -> None:
        super().__init__()
        self.dim = dim
        self.embedding = nn.Embedding(words, dim)
        self.dropout = Dropout(dropout)
        self.output = Linear(dim, words)
        nn.init.normal_(self.embedding.weight, std=dim**-0.5)


class Stateless(Decoder):
    """Wraps an ordinary module, which reads each whole caption again for every new word."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module, self.output = module, nn.Identity()

    def build_memory(self, frames: Tensor, lengths: list[int]) -> Memory:
        return padded(list(frames.split(lengths)))

    def forward(self, tokens: Tensor, memory: Memory, state: State) -> tuple[Tensor, State]:
        clips, captions, length = tokens.shape
        whole = torch.cat([*state, tokens.flatten(0, 1)], 1)
        logits = self.module(whole, *(tensor.repeat_interleave(captions, 0) for tensor in memory))
        return logits[:, -length:].unflatten(0, (clips, captions)), [whole]
