"""A clip as the report embeds it: a small MP3 and a picture of its spectrogram."""

import io
from base64 import b64encode
from typing import Any

import av
import numpy as np
from matplotlib.image import imsave
from numpy.lib.stride_tricks import sliding_window_view

from aac.data import audio
from aac.data.corpus import Clip
from ablations.report.explorer import EXCERPT_SECONDS

RATE = 24_000  # Hz
BIT_RATE = 32_000
WINDOW = 1024  # samples
COLUMNS, BINS = 720, 128
LOWEST = 50  # Hz
DYNAMIC_RANGE = (30, 80)  # dB, at least and at most
SILENCE = -40  # dB: anything quieter stays dark


def embed(clip: Clip) -> Any:
    """None for a clip that has only stored features."""
    if not clip.seconds:
        return None
    samples = audio.read(clip.path, RATE)[: EXCERPT_SECONDS * RATE]
    return {
        "audio": data_uri("audio/mpeg", _mp3(samples)),
        "picture": data_uri("image/jpeg", _picture(samples)),
        "cut": clip.seconds > EXCERPT_SECONDS + 0.1,
    }


def data_uri(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{b64encode(content).decode()}"


def _mp3(samples: np.ndarray) -> bytes:
    """MP3 is the one compressed format that every browser plays."""
    file = io.BytesIO()
    with av.open(file, "w", format="mp3") as container:
        options = {"compression_level": "9"}  # the quickest
        stream = container.add_stream("mp3", RATE, options, layout="mono", bit_rate=BIT_RATE)
        frame = av.AudioFrame.from_ndarray(samples.clip(-1, 1)[None], "fltp", "mono")
        frame.sample_rate = RATE
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


def _picture(samples: np.ndarray) -> bytes:
    """Level over time and the mel scale, in NumPy so that a report need not load torch."""
    windows = sliding_window_view(np.pad(samples, WINDOW // 2), WINDOW)
    frames = windows[np.linspace(0, len(windows) - 1, 2 * COLUMNS).astype(int)]
    power = abs(np.fft.rfft(frames * np.hanning(WINDOW).astype(np.float32))) ** 2
    power = power[::2] + power[1::2]
    hertz = np.geomspace(700 + LOWEST, 700 + RATE / 2, BINS, endpoint=False) - 700
    edges = (hertz * WINDOW / RATE).astype(int)
    level = 10 * np.log10(np.maximum.reduceat(power, edges, axis=1).T[::-1] + 1e-12)
    top = max(level.max(), SILENCE)
    shade = 1 + (level - top) / np.clip(top - np.percentile(level, 3), *DYNAMIC_RANGE)
    file = io.BytesIO()
    imsave(file, shade, vmin=0, vmax=1, cmap="magma", format="jpeg", pil_kwargs={"quality": 80})
    return file.getvalue()
