"""The built-in schedules of the learning rate."""

import math
from typing import Annotated

from pydantic import Field

from aac.parts.base import Share
from aac.parts.training import Progress, Schedule


class Constant(Schedule):
    warmup: Share = 0.0
    """The share of a stage's steps over which the learning rate rises from zero."""

    def factor(self, progress: Progress) -> float:
        rising = self.warmup * progress.steps
        return self.decay(progress) * (min(1.0, (progress.step + 1) / rising) if rising else 1.0)

    def decay(self, progress: Progress) -> float:
        return 1.0


class Exponential(Constant):
    lr_decay: Annotated[float, Field(gt=0, le=1)] = 0.98
    """Factor on the learning rate after each epoch."""

    def decay(self, progress: Progress) -> float:
        return self.lr_decay**progress.epoch


class Cosine(Constant):
    """Falls to zero along half a cosine, in one step per epoch."""

    def decay(self, progress: Progress) -> float:
        return (1 + math.cos(math.pi * progress.epoch / progress.epochs)) / 2
