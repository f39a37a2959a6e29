"""The demo corpus: scenes of ten synthesised sounds, each a little different every time."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from numpy.random import Generator

from aac.data.corpus import SPLITS
from aac.data.folders import build
from aac.data.scenes import CLIPS, RATE, compose
from aac.files import cache_folder

VERSION = 1
"""Raise this when the sounds or the scenes change."""
MARKER = "SYNTHETIC.txt"

Voice = Callable[[Generator, np.ndarray], np.ndarray]
"""Maps (samples,) times in seconds to (samples,) sound."""


def demo_folder() -> Path:
    folder = cache_folder() / f"demo-v{VERSION}"
    build(folder, synthesise)
    return folder


def synthesise(folder: Path, seed: int = 0, clips: int = CLIPS) -> None:
    sounds = {label: partial(_play, voice) for label, voice in VOICES.items()}
    compose(folder, dict.fromkeys(SPLITS, sounds), seed, clips)
    (folder / MARKER).write_text("This sound is synthesised. Use it only to try the toolkit.\n")


def _play(voice: Voice, rng: Generator, length: int) -> tuple[np.ndarray, str]:
    return voice(rng, np.arange(length, dtype=np.float32) / RATE), ""


def _since(rng: Generator, t: np.ndarray, low: float, high: float) -> np.ndarray:
    """Seconds since the last beat of a rhythm of `low` to `high` beats a second."""
    tempo = rng.uniform(low, high)
    beats = t * tempo
    return (beats - np.floor(beats)) / tempo


def _sine(hertz: float, t: np.ndarray) -> np.ndarray:
    return np.sin(2 * np.pi * hertz * t)


def _glide(hertz: np.ndarray, harmonics: int = 1) -> np.ndarray:
    """A tone whose pitch follows `hertz`."""
    turns = np.cumsum(hertz, dtype=np.float64) / RATE
    phase = 2 * np.pi * (turns - np.floor(turns)).astype(np.float32)
    return np.sum([np.sin(k * phase) / k for k in range(1, harmonics + 1)], axis=0)


def _noise(rng: Generator, t: np.ndarray, centre: float, octaves: float) -> np.ndarray:
    """A band of noise around `centre` Hz."""
    size = 1 << len(t).bit_length()
    hertz = np.linspace(1, RATE / 2, size // 2 + 1, dtype=np.float32)
    white = rng.random(2 * len(hertz), dtype=np.float32) - 0.5
    band = 1 / (1 + np.square(np.square(np.log2(hertz / centre) / octaves)))
    return np.fft.irfft(white.view(np.complex64) * band)[: len(t)]


def _bells(rng: Generator, t: np.ndarray) -> np.ndarray:
    pitch, since = rng.uniform(500, 900), _since(rng, t, 1.2, 2.2)
    modes = [_sine(pitch * k, since) * np.exp(-2 * k * since) for k in (1, 2.76, 5.4)]
    return np.sum(modes, axis=0)


def _sirens(rng: Generator, t: np.ndarray) -> np.ndarray:
    return _glide(rng.uniform(800, 1200) * (1 + 0.35 * _sine(rng.uniform(1.2, 2.5), t)), 3)


def _birds(rng: Generator, t: np.ndarray) -> np.ndarray:
    since = _since(rng, t, 5, 8)
    chirp = np.sin(np.pi * np.minimum(since / 0.08, 1))
    return _glide(rng.uniform(3000, 4500) * (1 + 5 * since)) * chirp


def _engines(rng: Generator, t: np.ndarray) -> np.ndarray:
    return _noise(rng, t, rng.uniform(80, 140), 0.8) * (1.2 + _sine(rng.uniform(14, 24), t))


def _wind(rng: Generator, t: np.ndarray) -> np.ndarray:
    return _noise(rng, t, rng.uniform(500, 1000), 0.5) * (1.5 + _sine(rng.uniform(0.5, 1.2), t))


def _knocks(rng: Generator, t: np.ndarray) -> np.ndarray:
    pitch, since = rng.uniform(160, 280), _since(rng, t, 3.5, 5.5)
    return (_sine(pitch, since) + _sine(2.3 * pitch, since) / 2) * np.exp(-50 * since)


def _beeps(rng: Generator, t: np.ndarray) -> np.ndarray:
    pitch, gate = rng.uniform(1800, 2600), np.clip(20 * _sine(rng.uniform(2.5, 4.5), t), 0, 1)
    return (_sine(pitch, t) + _sine(3 * pitch, t) / 3) * gate


def _drips(rng: Generator, t: np.ndarray) -> np.ndarray:
    since = _since(rng, t, 2.5, 4.5)
    return _glide(rng.uniform(700, 1200) * (1 + 14 * since)) * np.exp(-45 * since)


def _steam(rng: Generator, t: np.ndarray) -> np.ndarray:
    return _noise(rng, t, rng.uniform(6000, 9000), 0.5)


def _insects(rng: Generator, t: np.ndarray) -> np.ndarray:
    return _glide(rng.uniform(190, 300) * (1 + 0.05 * _sine(rng.uniform(4, 8), t)), 14)


VOICES: dict[str, Voice] = {
    "ringing bells": _bells,
    "wailing sirens": _sirens,
    "chirping birds": _birds,
    "rumbling engines": _engines,
    "howling wind": _wind,
    "wooden knocks": _knocks,
    "electronic beeps": _beeps,
    "dripping water": _drips,
    "hissing steam": _steam,
    "buzzing insects": _insects,
}
