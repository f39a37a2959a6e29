"""A trained model, put to use."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any, Self, overload

import numpy as np
import torch

from aac.data import audio
from aac.data.survey import MAX_SECONDS
from aac.errors import InputError
from aac.frontends.extractor import Extractor
from aac.inference.samples import Samples, at_rate
from aac.models.network import Model
from aac.models.saved import DESCRIPTION, WEIGHTS, load_model, read_description
from aac.parts.plugins import explain
from aac.runtime.device import autocast, fast_precision
from aac.runtime.gpus import choose_device
from aac.settings import Settings

Clip = str | PathLike[str] | Samples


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
        if not Path(path, WEIGHTS).exists():
            raise InputError(
                f"{path} has no {WEIGHTS}. If `ablations delete --models` removed it, train the "
                "model again with `ablations run STUDY --redo ARM`."
            )
        chosen = choose_device(device)
        try:
            model = load_model(Path(path), Settings(description.for_inference()))
            return cls(model, description.seconds, chosen)
        except Exception as error:  # An edited value can fail anywhere in the parts' libraries.
            place = Path(path, DESCRIPTION)
            raise InputError(f"Cannot use the settings in {place}: {explain(error)}") from None

    @overload
    def caption(self, clip: Clip, rate: float | None = None) -> str: ...
    @overload
    def caption(
        self, clip: list[Any] | tuple[Any, ...], rate: float | None = None
    ) -> list[str]: ...
    def caption(self, clip: Any, rate: float | None = None) -> str | list[str]:
        """One caption for a whole clip, or a list of captions for a list of clips.

        A clip is a file, or an array or tensor whose sample rate is `rate`. In a list, it may
        also be a pair of samples and their own rate.
        """
        if _is_pair(clip):
            clip, rate = clip
        if isinstance(clip, list | tuple):
            return [self.caption(each, rate) for each in clip]
        if isinstance(clip, Samples):
            samples = at_rate(clip, rate, self._spec.rate)
            if len(samples) > self._longest * self._spec.rate:
                raise self._too_long("The array")
            return self._generate(samples)
        if not isinstance(clip, str | PathLike):
            raise InputError(f"A clip is a path, an array or a tensor, not {type(clip).__name__}.")
        if self.too_long(Path(clip)):
            raise self._too_long(clip)
        return self._generate(self._front_end.read(Path(clip)).cpu().numpy())

    def _too_long(self, name: object) -> InputError:
        return InputError(
            f"{name}: is over {self._longest:.0f} s, too long for one caption. Use timed()."
        )

    def too_long(self, path: str | Path) -> bool:
        """Whether a recording needs timed captions."""
        ends = accumulate(len(samples) / rate for rate, samples in audio.blocks(path))
        with suppress(InputError):  # reading it will say why
            return any(end > self._longest for end in ends)
        return False

    def timed(
        self, clip: Clip, seconds: float | None = None, rate: float | None = None
    ) -> Iterator[Cue]:
        """A caption for each window of a recording of any length, in bounded memory.

        Windows are as long as the longest training clip unless `seconds` says otherwise.
        """
        if seconds is not None and not 0.1 <= seconds <= self._longest:
            raise InputError(f"A window must last 0.1 to {self._longest:.0f} s, not {seconds}.")
        own, seconds = self._spec.rate, seconds or self._window
        if isinstance(clip, Samples):
            windows = audio.cut([at_rate(clip, rate, own)], own, seconds)
        else:
            windows = audio.windows(Path(clip), own, seconds)
        for start, samples in windows:
            yield Cue(start, start + len(samples) / own, self._generate(samples))

    @torch.no_grad()
    def _generate(self, samples: np.ndarray) -> str:
        model = self._model
        spectrogram = self._front_end(torch.from_numpy(samples))
        with autocast(self._device, self._precision):
            frames = model.encoder([spectrogram])
        return model.generate(model.build_memory(frames))[0]


def _is_pair(clip: Any) -> bool:
    is_two = isinstance(clip, tuple) and len(clip) == 2
    return is_two and isinstance(clip[0], Samples) and isinstance(clip[1], Real)
