"""The front ends beside the libraries whose values they give."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import librosa
import numpy as np
import torch
from gammatone.gtgram import gtgram
from nnAudio.features import CQT1992v2

from aac.data.audio import read
from aac.data.corpus import Corpus
from aac.frontends.gammatone import Gammatone
from aac.parts import Input
from benchmarks.timing import Row, seconds
from benchmarks.workshop import Workshop

SPEC = Input()


def rows(corpus: Corpus) -> Iterator[Row]:
    yield _gammatone(corpus.splits["development"][0].path)
    yield _to_cache("mel", "librosa", _librosa_mel(), corpus)
    yield _to_cache("cqt", "nnAudio, read by librosa", _nnaudio_cqt(), corpus)


def _gammatone(clip: Path) -> Row:
    waveform = read(clip, SPEC.rate)
    ours = Gammatone(replace(SPEC, kind="gammatone"))
    times = SPEC.window / SPEC.rate, SPEC.hop / SPEC.rate
    return Row(
        "Gammatone filter bank",
        "gammatone.gtgram",
        seconds(lambda: gtgram(waveform, SPEC.rate, *times, SPEC.bins, SPEC.low, SPEC.high)),
        seconds(lambda: ours(torch.from_numpy(waveform))),
        target=10,
    )


def _to_cache(kind: str, against: str, peer: Callable[[np.ndarray], object], corpus: Corpus) -> Row:
    shop = Workshop(corpus, features__kind=kind)

    def theirs() -> None:
        for index, clip in enumerate(shop.corpus.splits["development"]):
            waveform, _ = librosa.load(clip.path, sr=SPEC.rate)
            np.save(shop.store.root / f"{index}.npy", peer(waveform))

    return Row(
        f"{'CQT' if kind == 'cqt' else 'Log-mel'}, file to cache",
        against,
        seconds(theirs),
        seconds(lambda: shop.build(shop.features["development"])),
        target=2,
    )


def _librosa_mel() -> Callable[[np.ndarray], object]:
    def mel(waveform: np.ndarray) -> np.ndarray:
        power = librosa.feature.melspectrogram(
            y=waveform,
            sr=SPEC.rate,
            n_fft=SPEC.window,
            hop_length=SPEC.hop,
            pad_mode="reflect",
            n_mels=SPEC.bins,
            fmin=SPEC.low,
            fmax=SPEC.high,
        )
        return librosa.power_to_db(power, top_db=None)

    return mel


def _nnaudio_cqt() -> Callable[[np.ndarray], object]:
    cqt = CQT1992v2(
        sr=SPEC.rate,
        hop_length=SPEC.hop,
        fmin=SPEC.low,
        n_bins=SPEC.bins,
        bins_per_octave=SPEC.bins / math.log2(SPEC.high / SPEC.low),
        pad_mode="constant",
        verbose=False,
    )
    return lambda waveform: (20 * cqt(torch.from_numpy(waveform)).clamp(min=1e-5).log10()).numpy()
