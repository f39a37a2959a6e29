"""Audio files as mono samples. FFmpeg decodes them, through PyAV, and soxr resamples."""

import os
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import av
import numpy as np
import soxr

from aac.data.names import AUDIO_SUFFIXES
from aac.errors import InputError

_OPTIONS = {
    # A playlist saved under an audio name must not make FFmpeg open anything else.
    "protocol_whitelist": "none",
    # FFmpeg searches 32 packets of a 16-bit WAV for other formats, which costs more than decoding.
    "max_probe_packets": "1",
}
_WAV_OPTIONS = _OPTIONS | {"max_size": "131072"}  # Larger packets decode faster.
# Before version 19, PyAV refuses a file whose tags are not UTF-8 unless it is told to ignore them.
_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__[:2]) < 19 else {}

MAX_AMPLITUDE = 1000.0
"""Full scale is 1. A float file may go over it, but only a damaged or unscaled one by 60 dB."""


def read(path: Path | str, rate: int) -> np.ndarray:
    """A whole file at `rate` Hz: (samples,) float32, the mean of its channels, full scale 1."""
    return np.concatenate(list(_resampled(path, rate)))


def windows(path: Path | str, rate: int, seconds: float) -> Iterator[tuple[float, np.ndarray]]:
    """What `read` gives, in the pieces that `cut` makes."""
    return cut(_resampled(path, rate), rate, seconds)


def cut(
    stream: Iterable[np.ndarray], rate: int, seconds: float
) -> Iterator[tuple[float, np.ndarray]]:
    """Consecutive blocks of samples as (start in seconds, samples) pieces of at most `seconds`.

    The last two share what remains, so none is under half that long unless the whole is.
    """
    size = round(seconds * rate)
    if size < 1:
        raise InputError(f"A window of {seconds} s holds no sound. Give a longer one.")
    start, count, held = 0, 0, []
    for block in stream:
        held.append(block)
        count += len(block)
        while count >= 2 * size:
            samples = np.concatenate(held) if len(held) > 1 else held[0]
            yield start / rate, samples[:size]
            start, count, held = start + size, count - size, [samples[size:]]
    for samples in np.array_split(np.concatenate(held), 1 if count <= size else 2):
        yield start / rate, samples
        start += len(samples)


def find(paths: Iterable[Path | str]) -> list[Path]:
    """Files as they are given, and the audio files under each folder in sorted order."""
    found = []
    for path in map(Path, paths):
        if not path.is_dir():
            found.append(path)
        elif inside := [path.joinpath(*parts) for parts in walk(path) if is_audio(parts[-1])]:
            found += inside
        else:
            raise InputError(f"{path} holds no audio files ({', '.join(sorted(AUDIO_SUFFIXES))}).")
    return found


def is_audio(name: str) -> bool:
    return name[name.rfind(".") :].lower() in AUDIO_SUFFIXES


def walk(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[tuple[str, ...]]:
    """Each visible file under a folder, as the parts of its relative path. Follows links."""
    if not os.access(folder, os.R_OK | os.X_OK) or (real := folder.resolve()) in above:
        return
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.startswith("."):
            continue
        if os.path.isdir(entry):  # noqa: PTH112  (entry.is_dir() raises for a link to itself)
            yield from ((entry.name, *parts) for parts in walk(Path(entry), (*above, real)))
        else:
            yield (entry.name,)


def blocks(path: Path | str) -> Iterator[tuple[int, np.ndarray]]:
    """A file as it is stored, piece by piece: (rate in Hz, mono float32 samples)."""
    empty = True
    try:
        for frame in _frames(Path(path)):
            stored = frame.to_ndarray()
            if stored.dtype.kind == "f":
                _check_amplitude(path, float(np.abs(stored).max(initial=0)))
            empty = False
            yield frame.sample_rate, _mono(frame, stored)
    except (av.FFmpegError, OSError) as error:
        raise InputError(f"{path}: cannot be read as audio ({error.strerror}).") from error
    if empty:
        raise InputError(f"{path}: is empty, with no samples.")


def _frames(path: Path) -> Iterator[av.AudioFrame]:
    # FFmpeg gets an open file, because it would take a name such as `http:a.wav` for an address.
    with path.open("rb") as file:
        magic = file.peek(4)[:4]
        if not magic:
            return
        if magic == b"RIFX":  # FFmpeg decodes some of these as little-endian noise.
            raise InputError(f"{path}: is a big-endian WAV. Save it as an ordinary WAV or FLAC.")
        options = _WAV_OPTIONS if magic in (b"RIFF", b"RF64") else _OPTIONS
        with av.open(file, "r", container_options=options, **_TAGS) as container:
            if not container.streams.audio:
                raise InputError(f"{path}: has no audio track.")
            for packet in container.demux(audio=0):
                try:
                    yield from packet.decode()
                except av.InvalidDataError:
                    # Joined and streamed MP3s carry tags between their frames.
                    if container.format.name != "mp3":
                        raise


def _check_amplitude(path: Path | str, peak: float) -> None:
    if not np.isfinite(peak):
        raise InputError(f"{path}: holds samples that are NaN or infinite.")
    if peak > MAX_AMPLITUDE:
        raise InputError(
            f"{path}: holds a sample of {peak:.3g}, where full scale is 1. "
            "Replace the file if it is damaged, or scale it to between -1 and 1."
        )


def _mono(frame: av.AudioFrame, stored: np.ndarray) -> np.ndarray:
    channels = stored if frame.format.is_planar else stored.reshape(frame.samples, -1).T
    samples = channels[0].astype(np.float32)
    for channel in channels[1:]:
        samples += channel
    full_scale = 1 if stored.dtype.kind == "f" else 2 ** (frame.format.bits - 1)
    samples *= 1 / (full_scale * len(channels))
    return samples - 1 if stored.dtype.kind == "u" else samples


def _resampled(path: Path | str, rate: int) -> Iterator[np.ndarray]:
    # Joined MP3 and Ogg files may change their rate on the way.
    for stored_rate, run in groupby(blocks(path), key=lambda block: block[0]):
        if stored_rate == rate:
            yield from (samples for _, samples in run)
            continue
        stream, count = soxr.ResampleStream(stored_rate, rate, 1), 0
        for _, samples in run:
            yield (piece := stream.resample_chunk(samples))
            count += len(piece)
        rest = stream.resample_chunk(samples[:0], last=True)
        yield rest if count + len(rest) else samples[:1]  # Less than one sample long at `rate`.
