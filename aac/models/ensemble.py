"""Several trained models that caption together, by averaging their next token's probabilities."""

import math
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from aac.models.adapters import Adapter
from aac.models.decoders.contract import Decoder, Memory, State
from aac.models.encoders.contract import Encoder
from aac.models.network import Model


class Ensemble(Model):
    """The members have the same settings and vocabulary. It does not train."""

    def __init__(self, members: list[Model]) -> None:
        nn.Module.__init__(self)
        first = members[0]
        self.settings, self.vocabulary = first.settings, first.vocabulary
        self.start, self.end = first.start, first.end
        encoders = SideBySide(member.encoder for member in members)
        self.encoder = Encoder([encoders], len(members) * first.encoder.channels)
        self.bridge, self.decoder = Adapter(), Averaged(members)
        self.eval()


class SideBySide(nn.ModuleList):
    """Joins the outputs of several encoders along the channels."""

    def forward(self, clips: list[Tensor]) -> list[Tensor]:
        outputs = [encoder(clips) for encoder in self]
        return [torch.cat(clip, 1) for clip in zip(*outputs, strict=True)]


class Averaged(Decoder):
    """Its memory and state are those of the members, one after another."""

    def __init__(self, members: list[Model]) -> None:
        super().__init__()
        self.adapters: Any = nn.ModuleList(member.adapter for member in members)
        self.decoders: Any = nn.ModuleList(member.decoder for member in members)
        self.output = nn.Identity()

    def build_memory(self, frames: Tensor, lengths: list[int]) -> Memory:
        memory, parts = [], frames.chunk(len(self.decoders), 1)
        for adapter, decoder, part in zip(self.adapters, self.decoders, parts, strict=True):
            memory += decoder.build_memory(*adapter(list(part.split(lengths))))
        return memory

    def forward(self, tokens: Tensor, memory: Memory, state: State) -> tuple[Tensor, State]:
        total, kept = None, []
        for decoder, own, past in zip(
            self.decoders, *map(self._split, (memory, state)), strict=True
        ):
            hidden, past = decoder(tokens, own, past)
            log_p = decoder.output(hidden).float().log_softmax(-1)
            total = log_p if total is None else total.logaddexp(log_p)
            kept += past
        assert total is not None
        return total - math.log(len(self.decoders)), kept

    def _split(self, tensors: list[Tensor]) -> Iterator[list[Tensor]]:
        size = len(tensors) // len(self.decoders)
        return (tensors[size * index : size * (index + 1)] for index in range(len(self.decoders)))
