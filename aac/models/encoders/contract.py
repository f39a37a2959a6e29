"""What every encoder is: an ordered list of blocks over clips of any length."""

from collections.abc import Iterable

from torch import Tensor, nn


class Encoder(nn.Module):
    """Each block maps a list of tensors, one per clip, to such a list. Nothing is padded.

    The first block takes (frames, bins) spectrograms and the last gives (time, channels). In eval
    mode a clip's output must not depend on the other clips, because it is cached.
    """

    def __init__(self, blocks: Iterable[nn.Module], channels: int) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(blocks)
        self.channels = channels
        self.divisible = True
        """False for a network that is one block only because it could not be divided."""

    def forward(self, clips: list[Tensor], start: int = 0, stop: int | None = None) -> list[Tensor]:
        for block in list(self.blocks)[start:stop]:
            clips = block(clips)
        return clips

    def freeze(self, cut: int) -> None:
        """Hold the blocks before `cut` still, BatchNorm statistics and dropout included."""
        for index, block in enumerate(self.blocks):
            block.requires_grad_(index >= cut)
            block.train(self.training and index >= cut)
