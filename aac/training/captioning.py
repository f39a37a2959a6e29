"""Learning to caption, and captioning a whole split."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
import torch
from torch import Tensor

from aac.data.corpus import Clip
from aac.metrics import Scorer
from aac.models.generation import beam_search
from aac.models.network import Captions, Model
from aac.runtime.device import autocast
from aac.settings import Beam
from aac.training.augmentations import mixup
from aac.training.encoder_loader import Feed
from aac.training.sampling import shuffled_batches
from aac.training.task import Task

DECODING_CLIPS = 64
"""Clips decoded at once, unless they hold more than DECODING_FRAMES of the encoder's frames."""
DECODING_FRAMES = 32_000


@dataclass
class Captioning(Task):
    network: Model
    training_clips: Sequence[Clip]
    validation_clips: Sequence[Clip]

    def __post_init__(self) -> None:
        shared = self.settings.train.sampling == "clips"
        self._samples: list[tuple[int, Captions]] = [
            (index, group)
            for index, captions in enumerate(_encode(self.network, self.training_clips))
            for group in ([captions] if shared else [[caption] for caption in captions])
        ]
        self.scorer = Scorer([clip.captions for clip in self.validation_clips])

    def batches(self, rng: np.random.Generator) -> list[list[int]]:
        frames, config = self.training.spectrograms.lengths(), self.settings.train
        lengths = [frames[clip] for clip, _ in self._samples]
        return shuffled_batches(lengths, config.batch, config.buckets, rng)

    def loss(self, batch: list[int], rng: np.random.Generator) -> Tensor:
        frames = self.hear([self._samples[index][0] for index in batch], rng)
        if self.settings.augment.mixup:
            # A generator of its own, so that mixup does not change which masks are drawn.
            frames = mixup(frames, self.settings.augment.mixup, rng.spawn(1)[0])
        captions = [self._samples[index][1] for index in batch]
        memory = self.network.listen(frames)
        return self.network.losses(memory, captions, self.settings.train.smoothing).mean()

    def validate(self) -> dict[str, float]:
        """Greedy, so that arms which differ in their beam share their training."""
        described = describe(self.network, self.validation, self.validation_clips, Beam(size=1))
        captions, losses = zip(*described, strict=True)
        cider = self.scorer.score(captions, ["cider_d"])["cider_d"].corpus
        return {"validation_loss": fmean(losses), "validation_cider_d": cider}


@torch.no_grad()
def describe(
    model: Model, feed: Feed, clips: Sequence[Clip], beam: Beam
) -> Iterator[tuple[str, float]]:
    """Each clip's caption, and the mean loss on its references' tokens.

    The decoder runs in float32, where rounding is too fine for batch mates to sway a caption.
    """
    references = iter(_encode(model, clips))
    for frames in _heard(model, feed):
        captions = [next(references) for _ in frames]
        memory = model.listen(frames)
        sizes = [sum(len(ids) - 1 for ids in clip) for clip in captions]
        losses = [part.mean().item() for part in model.losses(memory, captions).cpu().split(sizes)]
        said = beam_search(model.decoder, memory, model.vocabulary, beam)
        yield from zip(said, losses, strict=True)


def _heard(model: Model, feed: Feed) -> Iterator[list[Tensor]]:
    """The encoder's output, gathered into batches of the size that suits the decoder."""
    frames: list[Tensor] = []
    for batch in feed.batches():
        with autocast(model.decoder.output.weight.device, model.settings.precision):
            frames += feed(batch)
        if len(frames) >= DECODING_CLIPS or sum(map(len, frames)) >= DECODING_FRAMES:
            yield frames
            frames = []
    if frames:
        yield frames


def _encode(model: Model, clips: Sequence[Clip]) -> list[Captions]:
    return [[model.vocabulary.encode(caption) for caption in clip.captions] for clip in clips]
