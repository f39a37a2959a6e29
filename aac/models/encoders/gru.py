"""The encoder of the DCASE 2021 baseline in Table 5: three bidirectional GRU layers."""

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from aac.models.encoders.contract import Encoder
from aac.models.encoders.image import scaled, standardized
from aac.models.encoders.parts import IMAGE
from aac.runtime.layers import Dropout

HIDDEN, LAYERS = 256, 3


class Layer(nn.Module):
    """(frames, inputs) to (frames, 2 x hidden), or from the last layer its two final states."""

    def __init__(self, hidden: int, dropout: float, first: bool, last: bool) -> None:
        super().__init__()
        inputs = IMAGE.bins if first else 2 * hidden
        self.forwards, self.backwards = nn.GRU(inputs, hidden), nn.GRU(inputs, hidden)
        self.dropout = Dropout(dropout)
        self.first, self.last = first, last

    def forward(self, clips: list[Tensor]) -> list[Tensor]:
        clips = [standardized(clip) if self.first else clip for clip in clips]
        ahead = _states(self.forwards, clips)
        behind = _states(self.backwards, [clip.flip(0) for clip in clips])
        pairs = zip(ahead, behind, strict=True)
        if self.last:
            return [torch.cat([a[-1:], b[-1:]], 1) for a, b in pairs]
        return [self.dropout(torch.cat([a, b.flip(0)], 1)) for a, b in pairs]


def _states(layer: nn.GRU, clips: list[Tensor]) -> list[Tensor]:
    """Padding follows each clip, so it never reaches the states that are kept."""
    with torch.autocast(clips[0].device.type, enabled=False):  # Rounding would add up over time.
        states, _ = layer(pad_sequence(clips).float())
    return [own[: len(clip)] for own, clip in zip(states.unbind(1), clips, strict=True)]


def gru(width: float, dropout: float) -> Encoder:
    hidden = scaled(width, HIDDEN)
    layers = [Layer(hidden, dropout, n == 0, n == LAYERS - 1) for n in range(LAYERS)]
    return Encoder(layers, 2 * hidden)
