"""The captioning network (Figure 2): an encoder, a bridge and a decoder."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from aac.models.decoders.transformer import DECODERS, Memory
from aac.models.encoders.contract import Encoder
from aac.models.vocabulary import PAD, Vocabulary
from aac.runtime.device import send
from aac.runtime.layers import Dropout, Linear
from aac.settings import Settings

Captions = list[list[int]]
"""The encoded captions of one clip."""


class Model(nn.Module):
    def __init__(self, settings: Settings, encoder: Encoder, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.settings, self.vocabulary = settings, vocabulary
        self.encoder = encoder
        self.bridge = nn.Sequential(
            Linear(encoder.channels, encoder.channels),
            nn.ReLU(inplace=True),
            Dropout(settings.encoder.dropout),
            Linear(encoder.channels, settings.decoder.dim),
            nn.ReLU(inplace=True),
        )
        self.decoder = DECODERS[settings.decoder.kind](len(vocabulary), settings.decoder)

    def listen(self, frames: list[Tensor]) -> Memory:
        """Take in the encoder's (time, channels) output for each clip."""
        rows = torch.cat(frames)
        rows = rows if self.training else rows.float()
        return self.decoder.listen(self.bridge(rows), [len(clip) for clip in frames])

    def losses(self, memory: Memory, captions: list[Captions], smoothing: float = 0) -> Tensor:
        """The cross-entropy of every real token, clip by clip and caption by caption."""
        count = max(len(clip) for clip in captions)
        length = max(len(caption) for clip in captions for caption in clip)
        tokens = torch.tensor(
            [
                [ids + [PAD] * (length - len(ids)) for ids in clip + [[]] * (count - len(clip))]
                for clip in captions
            ]
        )
        targets = tokens[..., 1:].flatten()
        real = (targets != PAD).nonzero().squeeze(1)  # found on the host, which then need not wait
        device = memory[0].device
        hidden, _ = self.decoder(send(tokens[..., :-1], device), memory, [])
        logits = self.decoder.output(hidden.flatten(0, 2).index_select(0, send(real, device)))
        return F.cross_entropy(
            logits, send(targets[real], device), reduction="none", label_smoothing=smoothing
        )
