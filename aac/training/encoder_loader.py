"""The fast path: the frozen blocks' output is read back unless a sample is augmented."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from aac.models.encoders.contract import Encoder
from aac.training.tensor_cache import TensorCache

BATCH_FRAMES = 24_000
"""Spectrogram frames in a batch that is not a training step: eight 30 s clips."""


@dataclass(frozen=True)
class EncoderLoader:
    """One split's clips, through an encoder whose blocks before `cut` are frozen."""

    encoder: Encoder
    cut: int
    inputs: TensorCache
    cached: TensorCache | Sequence[Tensor] = ()
    """The frozen blocks' output for the first clips, as many as the disk budget allowed."""
    unit: int = 1
    """How much of an input counts as one frame. It is more than 1 for a waveform."""

    def __call__(self, clips: Sequence[int], augmented: Mapping[int, Tensor] = {}) -> list[Tensor]:
        """(time, channels) for each clip. `augmented` has inputs by their place in the batch."""
        return self.encoder(self.frozen(clips, augmented), start=self.cut)

    def frozen(self, clips: Sequence[int], augmented: Mapping[int, Tensor] = {}) -> list[Tensor]:
        fresh = {
            place: augmented[place] if place in augmented else self.inputs[clip]
            for place, clip in enumerate(clips)
            if place in augmented or clip >= len(self.cached)
        }
        if fresh:
            with torch.no_grad():
                outputs = self.encoder(list(fresh.values()), stop=self.cut)
            fresh = dict(zip(fresh, outputs, strict=True))
        return [fresh[i] if i in fresh else self.cached[clip] for i, clip in enumerate(clips)]

    def batches(self, order: Iterable[int] | None = None) -> Iterator[list[int]]:
        """The clips, all in turn by default, in batches that fit in memory."""
        lengths = self.inputs.lengths()
        batch: list[int] = []
        frames = 0
        for clip in range(len(lengths)) if order is None else order:
            if batch and frames + lengths[clip] > BATCH_FRAMES * self.unit:
                yield batch
                batch, frames = [], 0
            batch.append(clip)
            frames += lengths[clip]
        yield batch
