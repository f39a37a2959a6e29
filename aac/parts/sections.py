"""The settings of training that belong to no exchangeable part."""

from dataclasses import dataclass
from typing import Literal

from aac.errors import InputError
from aac.parts.base import Amount, Count, Positive, Section, Share, Size

Unfrozen = int | Literal["all"]


class Pretrain(Section):
    scope = "pretraining"

    epochs: Size = 30
    """Epochs of `keywords` pre-training."""
    lr: Positive = 1e-3
    """The learning rate of pre-training."""
    batch: Size = 16
    """Clips per step of pre-training."""
    keywords: Size = 300
    """How many of the training captions' most common content words the encoder learns to tag."""


class Words(Section):
    scope = "words"

    epochs: Count = 1000
    """Epochs of Word2Vec on the training captions. 0 starts from random embeddings."""


class Train(Section):
    scope = "captioning"

    epochs: Size = 30
    """Epochs of the first stage, in which a pre-trained encoder is frozen."""
    lr: Positive = 1e-4
    """The first stage's learning rate. The other settings of `train` apply to all stages."""
    encoder_lr: Amount = 0.0
    """A separate learning rate for an encoder that trains in the first stage. 0 takes `lr`."""
    sampling: Literal["captions", "clips", "one-caption"] = "captions"
    """What an epoch's samples are: all `captions`, all `clips` (a clip's captions share an encoder
    pass), or `one-caption` of each clip, drawn again in each epoch."""
    batch: Size = 8
    """Samples per batch."""
    accumulate: Size = 1
    """Batches whose gradients are averaged for one step."""
    buckets: bool = False
    """Batch clips of similar length together."""
    smoothing: Share = 0.1
    """Label smoothing."""
    select: Literal["cider_d", "loss"] = "cider_d"
    """The validation measure that picks the best epoch of a stage."""
    patience: Count = 0
    """Stop a stage after this many epochs in which that measure has not improved. 0 is off."""


class Loop(Section):
    clip_norm: Positive = 2.5
    """Largest gradient norm."""
    swa_epochs: Count = 5
    """Average the weights of this many last epochs of a stage. 0 and 1 turn it off."""


class Finetune(Section):
    scope = "phases"

    blocks: Count | Literal["all"] = 2
    """How many of the encoder's last blocks this stage unfreezes, or `all`."""
    epochs: Count = 30
    """Epochs of this stage. With 0, the stage is skipped."""
    lr: Positive = 1e-5
    """The learning rate of this stage."""
    encoder_lr: Amount = 0.0
    """A separate learning rate for the unfrozen blocks. 0 takes `lr`."""

    def unused(self) -> set[str]:
        if not self.epochs:
            return {"blocks", "lr", "encoder_lr"}
        return set() if self.blocks else {"encoder_lr"}


class Precision(Section):
    scope = "encoder"

    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """`auto` uses bfloat16 where the device has instructions for it. A study that has already
    started keeps its precision."""


@dataclass(frozen=True)
class Phase:
    name: str
    """The section that describes it."""
    epochs: int
    lr: float
    unfrozen: Unfrozen
    """How many of the encoder's last blocks train in it."""
    encoder_lr: float = 0.0

    def check(self, encoder: str, blocks: int) -> None:
        if self.unfrozen != "all" and self.unfrozen > blocks:
            raise InputError(
                f"{self.name}.blocks = {self.unfrozen}, but {encoder} has only {blocks} blocks."
            )
