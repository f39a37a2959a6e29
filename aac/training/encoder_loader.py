"""The fast path: the frozen blocks' output is read back unless a sample is augmented."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from aac.models.encoders.contract import Encoder
from aac.training.tensor_cache import TensorCache

BATCH_FRAMES = 24_000
"""Spectrogram frames in one pass that needs no gradient: eight 30 s clips."""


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

    def __call__(self, clips: Sequence[int]) -> list[Tensor]:
        """(time, channels) for each clip."""
        return self.encoder(self.frozen(clips), start=self.cut)

    def frozen(self, clips: Sequence[int], augmented: Mapping[int, Tensor] = {}) -> list[Tensor]:
        """The frozen blocks' output. `augmented` has inputs by their place among `clips`."""
        fresh = {
            place: augmented[place] if place in augmented else self.inputs[clip]
            for place, clip in enumerate(clips)
            if place in augmented or clip >= len(self.cached)
        }
        for places in self._fitting((place, len(each)) for place, each in [*fresh.items()]):
            with torch.no_grad():
                outputs = self.encoder([fresh[place] for place in places], stop=self.cut)
            fresh.update(zip(places, outputs, strict=True))
        return [fresh[i] if i in fresh else self.cached[clip] for i, clip in enumerate(clips)]

    def batches(self, order: Iterable[int] | None = None) -> Iterator[list[int]]:
        """The clips, all in turn by default, in batches that fit in memory."""
        lengths = self.inputs.lengths()
        clips = range(len(lengths)) if order is None else order
        return self._fitting((clip, lengths[clip]) for clip in clips)

    def _fitting(self, lengths: Iterable[tuple[int, int]]) -> Iterator[list[int]]:
        batch: list[int] = []
        frames = 0
        for index, length in lengths:
            if batch and frames + length > BATCH_FRAMES * self.unit:
                yield batch
                batch, frames = [], 0
            batch.append(index)
            frames += length
        if batch:
            yield batch
