"""The contracts of the parts that act only in training."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import Field

from aac.parts.base import Amount, Part

if TYPE_CHECKING:
    from numpy.random import Generator
    from torch import Tensor, nn, optim

WordChange = Callable[["Tensor"], "Tensor"]
"""Changes (samples, captions, length, dim) word embeddings, in which padding is zero."""


@dataclass(frozen=True)
class Step:
    """What a loss term sees of one training step. A sample is one clip, with some captions."""

    captions: list[list[str]]
    """The captions of each sample, as the corpus has them."""
    tokens: list[list[list[int]]]
    """The same captions as ids, each with its start and end token."""
    frames: list["Tensor"]
    """The encoder's (time, channels) output for each sample."""
    adapted: list["Tensor"]
    """The adapter's (time, dim) output for each sample."""
    logits: "Tensor"
    """(targets, words): the decoder's output for every token that it has to predict."""
    targets: "Tensor"
    model: Any
    """The network, with its `encoder`, `adapter` and `decoder`."""


@dataclass(frozen=True)
class Sizes:
    channels: int
    """Of the encoder's output."""
    dim: int
    """Of the adapter's output."""
    words: list[str]
    """The vocabulary, in the order of its ids."""


class Loss(Part):
    """A term that is added to the cross-entropy."""

    scope = "captioning"

    weight: Amount = 1.0
    """The factor on this term."""

    def build(self, sizes: Sizes) -> Callable[[Step], "Tensor"]:
        """A function or a module from a `Step` to one number. A module's parameters are trained."""
        return self._call_factory(sizes, **self.model_dump(exclude={"weight"}))


class Augmentation(Part):
    """Changes the waveform or the spectrogram of some training samples."""

    acts_on: ClassVar[Literal["waveform", "spectrogram", "input"]] = "spectrogram"
    """`input` is whichever of the two the encoder takes."""

    probability: Annotated[float, Field(ge=0, le=1)] = 0.5
    """The share of samples that are changed."""

    def apply(self, clip: "Tensor", rate: float, rng: "Generator") -> "Tensor":
        """Change (samples,) or (frames, bins), of which there are `rate` in a second."""
        raise NotImplementedError(f"{type(self).__name__} needs an `apply` method")

    def unused(self) -> set[str]:
        return set() if self.probability else set(type(self).model_fields) - {"probability"}


class EmbeddingAugmentation(Part):
    """Changes the encoder's output, which is the same wherever the frozen blocks end."""

    scope = "captioning"

    def apply(self, clips: list["Tensor"], rng: "Generator") -> list["Tensor"]:
        """Change the (time, channels) of all samples of a step."""
        raise NotImplementedError(f"{type(self).__name__} needs an `apply` method")

    def apply_with_words(
        self, clips: list["Tensor"], rng: "Generator"
    ) -> tuple[list["Tensor"], list["WordChange"]]:
        """As `apply`, and also any changes to make to the decoder's input word embeddings."""
        return self.apply(clips, rng), []


class Optimizer(Part):
    optimizer: str = "adam"
    """`adam`, `adamw`, or your own as `module:name`."""

    def build(self, network: "nn.Module", lr: float) -> "optim.Optimizer":
        """An optimizer for the parameters that require gradients, in any number of groups."""
        raise NotImplementedError(f"{type(self).__name__} needs a `build` method")


@dataclass(frozen=True)
class Progress:
    """How far a stage of training has come. Epochs and steps count from 0."""

    epoch: int
    epochs: int
    step: int
    steps: int


class Schedule(Part):
    schedule: str = "exponential"
    """How the learning rate changes within a stage: `exponential`, `cosine`, `constant`, or your
    own as `module:name`."""

    def factor(self, progress: Progress) -> float:
        """The factor on each parameter group's learning rate for the next step."""
        raise NotImplementedError(f"{type(self).__name__} needs a `factor` method")
