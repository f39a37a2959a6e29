"""A trained model, put to use."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Self

import numpy as np
import torch

from aac.data import audio
from aac.data.survey import MAX_SECONDS
from aac.errors import InputError
from aac.frontends.extractor import Extractor
from aac.models.network import Model
from aac.models.saved import DESCRIPTION, load_model, read_description
from aac.runtime.device import autocast, fast_precision
from aac.runtime.gpus import choose_device
from aac.settings import Settings


@dataclass(frozen=True)
class Cue:
    start: float
    """Seconds from the start of the recording."""
    end: float
    caption: str


class Captioner:
    def __init__(self, model: Model, seconds: float, device: torch.device) -> None:
        self._model, self._device = model.to(device), device
        self._window = max(seconds, 1.0)
        settings = model.settings
        self._spec = settings.input
        self._front_end = Extractor(settings.features, self._spec, device)
        self._longest = min(MAX_SECONDS, settings.max_seconds)
        native = fast_precision(device) == settings.precision
        self._precision = settings.precision if native else "float32"

    @classmethod
    def load(cls, path: str | Path, device: str | None = None, trust_code: bool = False) -> Self:
        """Open a model folder. One that names Python code of its own needs `trust_code`."""
        description = read_description(Path(path))
        if (code := description.code()) and not trust_code:
            raise InputError(
                f"{path} would import and run {' and '.join(code)}. "
                "If you trust that code, pass --trust-code (trust_code=True in Python)."
            )
        try:
            settings = Settings(description.for_inference())
        except InputError as error:
            raise InputError(
                f"Cannot use the settings in {Path(path, DESCRIPTION)}: {error}"
            ) from None
        return cls(load_model(Path(path), settings), description.seconds, choose_device(device))

    def caption(self, path: str | Path) -> str:
        """One caption for a whole clip."""
        if self.too_long(path):
            raise InputError(
                f"{path}: is over {self._longest:.0f} s, too long for one caption. Use timed()."
            )
        return self._generate(audio.read(path, self._spec.rate))

    def too_long(self, path: str | Path) -> bool:
        """Whether a recording needs timed captions."""
        ends = accumulate(len(samples) / rate for rate, samples in audio.blocks(path))
        with suppress(InputError):  # reading it will say why
            return any(end > self._longest for end in ends)
        return False

    def timed(self, path: str | Path, seconds: float | None = None) -> Iterator[Cue]:
        """A caption for each window of a recording of any length, in bounded memory.

        Windows are as long as the longest training clip unless `seconds` says otherwise.
        """
        if seconds is not None and not 0.1 <= seconds <= self._longest:
            raise InputError(f"A window must last 0.1 to {self._longest:.0f} s, not {seconds}.")
        rate = self._spec.rate
        for start, samples in audio.windows(path, rate, seconds or self._window):
            yield Cue(start, start + len(samples) / rate, self._generate(samples))

    @torch.no_grad()
    def _generate(self, samples: np.ndarray) -> str:
        model = self._model
        spectrogram = self._front_end(torch.from_numpy(samples))
        with autocast(self._device, self._precision):
            frames = model.encoder([spectrogram])
        return model.generate(model.build_memory(frames))[0]
