"""What the training loop needs to know of the thing it trains."""

import random
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from aac.data.corpus import Clip
from aac.frontends.extractor import Extractor
from aac.parts.front_end import Input
from aac.parts.training import Augmentation
from aac.runtime.device import autocast
from aac.settings import Settings
from aac.training.encoder_loader import EncoderLoader

READ_AHEAD = 64
"""On a GPU, the frozen blocks run for about this many samples at once, which saves launches."""


def seeded(seed: int, stage: str, epoch: int = 0) -> np.random.Generator:
    """Seed torch and a generator. Each epoch does this, so checkpoints need no random state."""
    rng = np.random.default_rng([seed, zlib.crc32(stage.encode()), epoch])
    torch.manual_seed(number := int(rng.integers(2**62)))
    random.seed(number)  # Users' own parts may draw from these two.
    np.random.seed(number % 2**32)
    return rng


@dataclass
class Task(ABC):
    network: nn.Module
    """Holds the encoder of both loaders."""
    settings: Settings
    training: EncoderLoader
    validation: EncoderLoader
    training_clips: Sequence[Clip]
    validation_clips: Sequence[Clip]

    @abstractmethod
    def batches(self, rng: np.random.Generator) -> list[list[int]]:
        """The samples of each step of one epoch."""

    @abstractmethod
    def loss(self, batch: list[int], frames: list[Tensor], rng: np.random.Generator) -> Tensor:
        """`frames` is the encoder's output for the batch."""

    @abstractmethod
    def validate(self) -> dict[str, float]:
        """`validation_loss`, and `validation_cider_d` if there are captions to score."""

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    def autocast(self) -> torch.autocast:
        return autocast(self.device, self.settings.precision)

    def train(self) -> None:
        self.network.train()
        self.training.encoder.freeze(self.training.cut)

    def clip_of(self, sample: int) -> int:
        return sample

    def losses(self, batches: list[list[int]], rng: np.random.Generator) -> Iterator[Tensor]:
        """Each batch's loss, from the weights as they are when it is asked for."""
        loader = self.training
        ahead = max(1, READ_AHEAD // len(batches[0])) if self.device.type == "cuda" else 1
        for start in range(0, len(batches), ahead):
            group = batches[start : start + ahead]
            with self.autocast():
                frozen = self._frozen([self.clip_of(each) for b in group for each in b], rng)
            for batch in group:
                own, frozen = frozen[: len(batch)], frozen[len(batch) :]
                with self.autocast():
                    loss = self.loss(batch, loader.encoder(own, start=loader.cut), rng)
                yield loss

    def _frozen(self, clips: list[int], rng: np.random.Generator) -> list[Tensor]:
        """The frozen blocks' output for training clips, some of them augmented."""
        changed = {place: self._augmented(clip, rng) for place, clip in enumerate(clips)}
        return self.training.frozen(clips, {i: x for i, x in changed.items() if x is not None})

    def _augmented(self, clip: int, rng: np.random.Generator) -> Tensor | None:
        """The encoder's input for a clip, or None if no augmentation picks it."""
        spec, changed = self._input, None
        before, after = self._augmentations
        for each in before:
            if rng.random() < each.probability:
                if changed is None:
                    changed = self._extractor.read(self.training_clips[clip].path)
                changed = each.apply(changed, spec.rate, rng)
        if changed is not None:
            changed = self._extractor(changed)
        for each in after:
            if rng.random() < each.probability:
                plain = self.training.inputs[clip] if changed is None else changed
                changed = each.apply(plain, spec.rate / spec.hop, rng)
        return changed

    @cached_property
    def _input(self) -> Input:
        return self.settings.input

    @cached_property
    def _augmentations(self) -> tuple[list[Augmentation], list[Augmentation]]:
        """Those that act before the front end, and those that act after it."""
        chosen = [each for each in self.settings.augmentations if isinstance(each, Augmentation)]
        before = [each for each in chosen if each.acts_on == "waveform"]
        return before, [each for each in chosen if each.acts_on != "waveform"]

    @cached_property
    def _extractor(self) -> Extractor:
        return Extractor(self.settings.features, self._input, self.device)
