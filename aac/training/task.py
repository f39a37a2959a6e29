"""What the training loop needs to know of the thing it trains."""

import zlib
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from aac.runtime.device import autocast
from aac.settings import Settings
from aac.training.augmentations import spec_augment
from aac.training.encoder_loader import Feed


def seeded(seed: int, stage: str, epoch: int = 0) -> np.random.Generator:
    """Seed torch and a generator. Each epoch does, so a resumed stage needs no random state."""
    rng = np.random.default_rng([seed, zlib.crc32(stage.encode()), epoch])
    torch.manual_seed(int(rng.integers(2**62)))
    return rng


@dataclass
class Task(ABC):
    network: nn.Module
    """Holds the feeds' encoder."""
    settings: Settings
    training: Feed
    validation: Feed

    @abstractmethod
    def batches(self, rng: np.random.Generator) -> list[list[int]]:
        """The samples of each step of one epoch."""

    @abstractmethod
    def loss(self, batch: list[int], rng: np.random.Generator) -> Tensor: ...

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

    def hear(self, clips: list[int], rng: np.random.Generator) -> list[Tensor]:
        """The encoder's output for training clips, some of them augmented."""
        config = self.settings.augment
        augmented = {
            place: spec_augment(self.training.spectrograms[clip], config, rng)
            for place, clip in enumerate(clips)
            if rng.random() < config.probability
        }
        return self.training(clips, augmented)
