"""The settings of an `hf/` encoder. Planning reads this file, so it does not import torch."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import field_validator

from aac.errors import InputError
from aac.models.hub import HubModel
from aac.parts.base import Amount
from aac.parts.encoder import Encoder
from aac.parts.front_end import Input

if TYPE_CHECKING:
    from torch import nn

FRONT_END = "preprocessor_config.json"
PROCESSOR = "processor_config.json"
"""Version 5 of `transformers` saves a processor's front end inside this file."""


class Transformers(Encoder):
    factory = "aac.models.encoders.hf:build"

    weights: str = "own"
    window: Amount = 0.0
    """A longer clip is divided into equal windows of at most this many seconds. 0 takes the
    model's own limit, or the whole clip if it has none."""

    @field_validator("window")
    @classmethod
    def _holds_some_frames(cls, window: float) -> float:
        if window and not 1 <= window <= 3600:
            raise ValueError("it must be 1 to 3600 seconds, or 0 for the model's own limit")
        return window

    @classmethod
    def is_ours(cls, setting: str) -> bool:
        """A preset's weights are meant for the built-in encoders."""
        return setting != "weights" and super().is_ours(setting)

    @property
    def hub(self) -> HubModel:
        return HubModel(self.name)

    @cached_property
    def input(self) -> Input:  # type: ignore[override]
        """The model's own front end is part of its first block, so it takes the waveform."""
        self.hub.check()
        try:
            described = self.hub.read(FRONT_END)
        except InputError as error:
            try:
                described = self.hub.read(PROCESSOR)["feature_extractor"]
            except (InputError, KeyError):
                raise InputError(f"An audio encoder needs a {FRONT_END}. {error}") from None
        if not isinstance(rate := described.get("sampling_rate"), int):
            raise InputError(f"{self.name} is no audio model: {FRONT_END} has no sampling_rate.")
        return Input.waveform(rate)

    def build(self) -> "nn.Module":
        return self._call_factory(self.hub, self.weights == "own", self.window)

    def files(self) -> list[Path]:
        return super().files() + self.hub.files()

    def identity(self) -> dict[str, Any]:
        return super().identity() | {"name": self.hub.identity()}
