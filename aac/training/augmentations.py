"""SpecAugment (section 4.1) and mixup."""

from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from aac.parts.base import Amount, Count, Size
from aac.parts.training import Augmentation, EmbeddingAugmentation, WordChange

if TYPE_CHECKING:
    from numpy.random import Generator
    from torch import Tensor


class SpecAugment(Augmentation):
    """Sets random stripes to the clip's mean. A waveform's frequency masks are filters."""

    acts_on = "input"

    probability: Annotated[float, Field(ge=0, le=1)] = 0.2
    """Share of samples that get SpecAugment."""
    time_masks: Count = 2
    """Time masks per augmented sample."""
    time_width: Size = 30
    """A time mask is narrower than this many frames. On a waveform, a frame is 10 ms."""
    frequency_masks: Count = 2
    """Frequency masks per augmented sample."""
    frequency_width: Size = 15
    """A frequency mask is narrower than this many bins. A waveform counts as 64 mel bands."""

    def apply(self, clip: "Tensor", rate: float, rng: "Generator") -> "Tensor":
        from aac.frontends.waveform import without_bands

        masked, mean = clip.clone(), clip.mean()
        if clip.ndim == 1:
            masked = without_bands(masked, rate, self.frequency_masks, self.frequency_width, rng)
            stripes = [(0, round(self.time_width * rate / 100))] * self.time_masks
        else:
            stripes = [(0, self.time_width)] * self.time_masks
            stripes += [(1, self.frequency_width)] * self.frequency_masks
        for axis, limit in stripes:
            size = masked.shape[axis]
            width = int(rng.integers(min(limit, size)))
            masked.narrow(axis, int(rng.integers(size - width + 1)), width).copy_(mean)
        return masked


class Mixup(EmbeddingAugmentation):
    """Blends a smaller share of the next clip into each clip, for as long as both last."""

    mixup: Amount = 0.0
    """Alpha of mixup on the encoder's output. The target is the caption of the clip with the larger
    weight. 0 is off."""
    mixup_words: bool = False
    """Mix the decoder's input word embeddings too, as the DCASE 2024 baseline does. A batch then
    has one mixing weight, and a mix lasts as long as the longer clip."""

    def unused(self) -> set[str]:
        return set() if self.mixup else {"mixup_words"}

    def apply_with_words(
        self, clips: list["Tensor"], rng: "Generator"
    ) -> tuple[list["Tensor"], list[WordChange]]:
        from torch.nn.utils.rnn import pad_sequence

        if not (self.mixup and self.mixup_words):
            return self.apply(clips, rng), []
        drawn = rng.spawn(1)[0].beta(self.mixup, self.mixup)

        def mix(padded: "Tensor") -> "Tensor":
            return padded.lerp(padded.roll(-1, 0), min(drawn, 1 - drawn))

        lengths = [len(clip) for clip in clips]
        longer = map(max, lengths, lengths[1:] + lengths[:1])
        mixed = mix(pad_sequence(clips, batch_first=True))
        return [clip[:length] for clip, length in zip(mixed, longer, strict=True)], [mix]

    def apply(self, clips: list["Tensor"], rng: "Generator") -> list["Tensor"]:
        import torch

        if not self.mixup:
            return clips
        rng = rng.spawn(1)[0]  # So that mixup does not change which masks are drawn.
        mixed = []
        for clip, other in zip(clips, clips[1:] + clips[:1], strict=True):
            share = rng.beta(self.mixup, self.mixup)
            both = min(len(clip), len(other))
            blend = torch.lerp(clip[:both], other[:both], min(share, 1 - share))
            mixed.append(torch.cat([blend, clip[both:]]))
        return mixed
