"""The contract of a front end, which turns audio into the encoder's input."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import field_validator

from aac.parts.base import Amount, Part

if TYPE_CHECKING:
    from torch import nn

MIN_FRAMES = 32
"""CNN14 halves time five times, so front ends pad shorter clips to this many frames."""


@dataclass(frozen=True)
class Input:
    """What an encoder takes. By default it is the log-mel spectrogram of the PANNs."""

    kind: str = "mel"
    style: str = "panns"
    """Whose framing and log scale: `panns`, `kaldi`, `whisper`, or `free` for no fixed shape."""
    rate: int = 32_000
    """Samples per second."""
    window: int = 1024
    """Samples per frame."""
    hop: int = 320
    """Samples between frames."""
    bins: int = 64
    low: float = 50.0
    """Lower edge of the bands, in Hz."""
    high: float = 14_000.0

    @classmethod
    def waveform(cls, rate: int) -> "Input":
        """The samples themselves, as (samples,) at `rate` Hz."""
        return cls("waveform", "free", rate, 1, 1, 1, 0.0, rate / 2)


STORED = Input("stored", "free")
"""Features that were computed beforehand. Their true rate is not known."""


class FrontEnd(Part):
    scope = "features"

    kind: str = "mel"
    """`mel` (the encoder's own log-mel), `cqt`, `gammatone`, `stored` (a `.npy` file per clip),
    or your own as `module:name`. An encoder that takes the waveform gets `waveform`."""

    def adapt(self, wanted: Input) -> Input:
        """The input that this front end gives to an encoder which asks for `wanted`."""
        return replace(wanted, kind=self.kind)

    def build(self, spec: Input) -> "nn.Module":
        """A module from (samples,) at `spec.rate` to (frames, bins). It is never trained."""
        return self._call_factory(spec)

    def folder(self) -> Path | None:
        """Where the `.npy` files are, if it reads those in place of the audio."""
        return None


class Spectrogram(FrontEnd):
    """A front end with the frames and bins that the encoder asks for."""

    hop_ms: Amount = 0.0
    """Time between frames. 0 takes the encoder's own."""

    @field_validator("hop_ms")
    @classmethod
    def _sensible(cls, hop_ms: float) -> float:
        if hop_ms and not 1 <= hop_ms <= 1000:
            raise ValueError("it must be 1 to 1000, or 0 for the usual hop")
        return hop_ms

    def adapt(self, wanted: Input) -> Input:
        hop = round(self.hop_ms * wanted.rate / 1000) or wanted.hop
        # Bands on a geometric scale cannot start at 0 Hz.
        low = wanted.low if self.kind == wanted.kind else Input.low
        return replace(wanted, kind=self.kind, hop=hop, low=low)
