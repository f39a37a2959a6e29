"""The contract of an encoder: its input, its network and its starting weights."""

import math
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ClassVar

from aac.errors import InputError, unknown
from aac.files import cache_folder, file_digest
from aac.parts.base import Part, Share
from aac.parts.front_end import STORED, Input

if TYPE_CHECKING:
    from torch import Tensor, nn

RANDOM = ("none", "keywords")
"""Weights that start as random numbers."""
NAMED = ("audioset", "imagenet", "speech", "own")
HUB_FILE = "model.safetensors"


@dataclass(frozen=True)
class Published:
    """Weights in a repository on the Hugging Face hub."""

    source: str
    pin: str
    """The revision."""

    def placed(self) -> Path:
        """Where a user without a network can put the file."""
        return cache_folder() / "weights" / self.source / HUB_FILE

    def fetch(self) -> Path:
        return resolve_name("aac.models.hub:from_hub")(self)

    def unpinned_file(self) -> Path | None:
        """The file, if `source` and `pin` do not tell what is in it."""
        return self.placed() if self.placed().is_file() else None


class Encoder(Part):
    scope = "encoder"
    input: ClassVar[Input] = Input()
    published: ClassVar[dict[str, Published]] = {}
    loader: ClassVar[str] = "aac.models.encoders.checkpoints:load"
    """The `module:name` of `load(network, path)`. Empty if the encoder loads no checkpoint."""
    loads_own_weights: ClassVar[bool] = True
    """Whether `build` loads weights by itself when `weights` is `own`."""

    name: str = "cnn10"
    """A [built-in encoder](encoders.md), `hf/<hub id or folder>`, `none` for stored features, or
    your own as `module:name`."""
    weights: str = "audioset"
    """`audioset`, `imagenet`, `speech`, `keywords`, `own` (the encoder loads them itself), a
    checkpoint's path, or `none`, which trains the whole encoder in the first stage."""
    dropout: Share = 0.2
    """After each convolution block that trains, and between encoder and decoder."""

    def build(self) -> "nn.Module":
        """The network: an `aac.encoders.Encoder`."""
        return self._call_factory(**self.model_dump(exclude={"name", "weights"}))

    def build_within(self, settings: Any) -> "nn.Module":
        """As `build`. Only an encoder that is a plain function looks at the other settings."""
        return self.build()

    def other_sections(self) -> set[str]:
        """The sections of the settings that `build_within` reads."""
        return set()

    def blocks(self) -> int | None:
        """How many blocks the network has. None if only building it tells."""
        return None

    def max_frames(self) -> float:
        """The longest input that it takes whole."""
        return math.inf

    def layout(self) -> str:
        """How it rearranges a spectrogram before its first layer, in a few words. Often empty."""
        return ""

    def picture(self, spectrogram: "Tensor") -> "Tensor":
        """A spectrogram after that rearrangement, for the report. Padding is NaN."""
        return spectrogram

    def named_weights(self) -> dict[str, Published]:
        return self.published

    def checkpoint(self) -> Path | None:
        """The file that `weights` names, unless it is the name of some weights."""
        names = [*self.named_weights(), *RANDOM, *["own"] * self.loads_own_weights]
        if self.weights in names:
            return None
        choices = ", ".join(names)
        if self.weights in NAMED:
            raise InputError(
                f"There are no {self.weights!r} weights for {self.name}. "
                f"Set encoder.weights to one of: {choices}."
            )
        path = Path(self.weights).expanduser()
        if not path.is_file():
            if path.name == self.weights and not path.suffix and not path.exists():
                raise unknown(f"encoder.weights for {self.name}:", self.weights, names)
            raise InputError(
                f"encoder.weights = {self.weights!r}, but {path.absolute()} is not a file. "
                f"Give a checkpoint file or one of: {choices}."
            )
        if not self.loader:
            raise InputError(f"{self.name} loads no checkpoint. Choose from: {choices}.")
        return path

    def weights_file(self) -> Path | None:
        """The file with the starting weights, which is downloaded if it is not here yet."""
        published = self.named_weights().get(self.weights)
        return published.fetch() if published else self.checkpoint()

    def files(self) -> list[Path]:
        published = self.named_weights().get(self.weights)
        path = published.unpinned_file() if published else self.checkpoint()
        return [path] if path else []

    def identity(self) -> dict[str, Any]:
        """A checkpoint counts by its content, wherever it lies."""
        if published := self.named_weights().get(self.weights):
            return {"weights": f"{published.source}@{published.pin}"}
        return {"weights": file_digest(path)} if (path := self.checkpoint()) else {}

    def modules(self) -> set[str]:
        return super().modules() | {self.loader.partition(":")[0]}

    def check(self, given: Input) -> None:
        """Raise InputError unless the weights exist and fit this input."""
        self.checkpoint()
        kinds = {given.kind, self.input.kind}
        if len(kinds) > 1 and kinds & {"waveform", STORED.kind}:
            advice = 'Stored features go with encoder.name = "none".' * (STORED.kind in kinds)
            refusal = f"{self.name} does not take features.kind = {given.kind!r}."
            raise InputError(f"{refusal} {advice}".strip())
