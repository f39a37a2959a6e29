"""The built-in front ends."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import model_validator

from aac.parts.base import Count
from aac.parts.front_end import STORED, FrontEnd, Input, Spectrogram


class Mel(Spectrogram):
    factory = "aac.frontends.mel:Mel"


class ConstantQ(Spectrogram):
    factory = "aac.frontends.cqt:ConstantQ"


class Gammatone(Spectrogram):
    factory = "aac.frontends.gammatone:Gammatone"


class Waveform(FrontEnd):
    factory = "aac.frontends.waveform:Waveform"


class Stored(FrontEnd):
    factory = "aac.frontends.stored:Stored"

    path: str = ""
    """A folder with a (frames, channels) `.npy` file for each clip."""
    channels: Count = 0
    """The channels of those files. 0 takes the number from the first file."""

    @model_validator(mode="before")
    @classmethod
    def _complete(cls, given: dict[str, Any]) -> dict[str, Any]:
        """The settings hold the channels, so that a saved model does not need the folder."""
        from aac.data.stored import channels_in

        if not (path := given.get("path")) or not isinstance(path, str):
            raise ValueError("set features.path to the folder that holds the .npy files.")
        folder = Path(path).expanduser().absolute()
        channels = given.get("channels") or channels_in(folder)
        return given | {"path": str(folder), "channels": channels}

    def adapt(self, wanted: Input) -> Input:
        return replace(STORED, bins=self.channels)

    def folder(self) -> Path:
        return Path(self.path)

    def identity(self) -> dict[str, Any]:
        """The files count by their content, wherever they lie."""
        return {"path": ""}
