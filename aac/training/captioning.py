"""Learning to caption, and captioning a whole split."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from aac.data.corpus import Clip
from aac.errors import InputError
from aac.metrics import Scorer
from aac.models.decoders.contract import Memory
from aac.models.generation import beam_search
from aac.models.network import Captions, Model
from aac.parts.training import EmbeddingAugmentation, Sizes, Step
from aac.runtime.casting import cast_together, linear_layers
from aac.runtime.device import autocast
from aac.training.encoder_loader import EncoderLoader
from aac.training.sampling import one_of_each, shuffled_batches, weighted
from aac.training.task import Task

DECODING_CLIPS = 64
"""Clips decoded at once, unless they hold more than DECODING_FRAMES of the encoder's frames."""
DECODING_FRAMES = 32_000
DECODING_LOGITS = 800_000
"""A limit on clips times vocabulary, which makes the batches of a language model smaller."""


@dataclass
class Captioning(Task):
    network: Model

    def __post_init__(self) -> None:
        model, shared = self.network, self.settings.train.sampling == "clips"
        self._samples: list[tuple[int, list[str], Captions]] = [
            (index, texts, [model.vocabulary.encode_from(clip.start, text) for text in texts])
            for index, clip in enumerate(self.training_clips)
            for texts in ([[*clip.captions]] if shared else [[text] for text in clip.captions])
        ]
        self.scorer = Scorer([clip.captions for clip in self.validation_clips])
        sizes = Sizes(model.encoder.channels, self.settings.decoder.dim, model.vocabulary.words)
        self._terms = {name: part.build(sizes) for name, part in self.settings.losses.items()}
        modules = {name: term for name, term in self._terms.items() if isinstance(term, nn.Module)}
        model.loss_terms = nn.ModuleDict({f"term {n}": m for n, m in modules.items()})
        model.loss_terms.to(self.device)
        self._linear = linear_layers(model.adapter) + linear_layers(model.decoder)

    def batches(self, rng: np.random.Generator) -> list[list[int]]:
        frames, config = self.training.inputs.lengths(), self.settings.train
        clips = [clip for clip, *_ in self._samples]
        chosen = one_of_each(clips, rng) if config.sampling == "one-caption" else range(len(clips))
        weights = [self.training_clips[clips[sample]].weight for sample in chosen]
        chosen = [chosen[index] for index in weighted(weights, rng)]
        lengths = [frames[clips[sample]] for sample in chosen]
        batches = shuffled_batches(lengths, config.batch, config.buckets, rng)
        return [[chosen[index] for index in batch] for batch in batches]

    def clip_of(self, sample: int) -> int:
        return self._samples[sample][0]

    def loss(self, batch: list[int], frames: list[Tensor], rng: np.random.Generator) -> Tensor:
        model, settings = self.network, self.settings
        _, captions, tokens = map(list, zip(*(self._samples[i] for i in batch), strict=True))
        word_changes = []
        for augmentation in settings.augmentations:
            if isinstance(augmentation, EmbeddingAugmentation):
                frames, changes = augmentation.apply_with_words(frames, rng)
                word_changes += changes
        with cast_together(self._linear):
            rows, lengths = model.adapter(frames)
            memory = model.decoder.build_memory(rows, lengths)
            logits, targets = model.predict(memory, tokens, word_changes)
        smoothing = settings.train.smoothing
        total = F.cross_entropy(logits, targets, reduction="none", label_smoothing=smoothing).mean()
        for name, term in self._terms.items():
            value = term(
                Step(captions, tokens, frames, [*rows.split(lengths)], logits, targets, model)
            )
            if not (isinstance(value, Tensor) and value.numel() == 1 and value.requires_grad):
                raise InputError(
                    f"losses.{name} must return one number, as a tensor that depends on some "
                    "weights which train."
                )
            total = total + settings.losses[name].weight * value.squeeze()
        return total

    def validate(self) -> dict[str, float]:
        """Decodes greedily, so that arms which differ only in decoding share their training."""
        greedy = partial(beam_search, self.network)
        rows = caption_all(self.network, self.validation, self.validation_clips, greedy)
        captions, losses = zip(*rows, strict=True)
        cider = self.scorer.score(captions, ["cider_d"])["cider_d"].corpus
        return {"validation_loss": fmean(losses), "validation_cider_d": cider}


@torch.no_grad()
def caption_all(
    model: Model,
    loader: EncoderLoader,
    clips: Sequence[Clip],
    generate: Callable[[Memory], list[str]],
) -> Iterator[tuple[str, float]]:
    """Each clip's caption, and the mean loss on the tokens of its references.

    The decoder runs in float32, so that the other clips of a batch cannot change a caption.
    """
    references = (list(map(model.vocabulary.encode, clip.captions)) for clip in clips)
    for frames in _encoded(model, loader):
        captions = [next(references) for _ in frames]
        memory = model.build_memory(frames)
        sizes = [sum(len(ids) - 1 for ids in clip) for clip in captions]
        losses = F.cross_entropy(*model.predict(memory, captions), reduction="none").cpu()
        means = [part.mean().item() for part in losses.split(sizes)]
        yield from zip(generate(memory), means, strict=True)


def _encoded(model: Model, loader: EncoderLoader) -> Iterator[list[Tensor]]:
    """The encoder's output, gathered into batches of the size that suits the decoder."""
    frames: list[Tensor] = []
    clips = max(1, min(DECODING_CLIPS, DECODING_LOGITS // len(model.vocabulary)))
    for batch in loader.batches():
        with autocast(next(model.parameters()).device, model.settings.precision):
            frames += loader(batch)
        while len(frames) >= clips or sum(map(len, frames)) >= DECODING_FRAMES:
            yield frames[:clips]
            frames = frames[clips:]
    if frames:
        yield frames
