"""An adapter that gives the decoder fewer frames."""

from torch import nn

from aac import parts


class Pool(nn.Module):
    def __init__(self, channels, dim, dropout, frames):
        super().__init__()
        self.pool = nn.AdaptiveAvgPool1d(frames)
        self.project = nn.Sequential(nn.Dropout(dropout), nn.Linear(channels, dim))

    def forward(self, x):  # (1, time, channels) to (1, frames, dim)
        return self.project(self.pool(x.mT).mT)


class Pooling(parts.Adapter):
    frames: int = 4

    def build(self, channels, dim, dropout):
        return Pool(channels, dim, dropout, self.frames)
