"""A corpus and settings small enough to train in a second."""

import csv
import wave

import numpy as np

from aac.settings import Settings

TONES = {"low": 200, "middle": 900, "high": 3500}
TINY = {
    "encoder.weights": "keywords",
    "encoder.width": 0.0625,
    "features.hop_ms": 20.0,
    "pretrain.epochs": 2,
    "words.epochs": 2,
    "decoder.dim": 16,
    "decoder.ffn": 32,
    "train.epochs": 3,
    "train.lr": 3e-3,
    "train.batch": 8,
    "train.swa_epochs": 2,
    "augment.probability": 0.5,
    "finetune.epochs": 2,
    "finetune.lr": 1e-3,
    "beam.max_words": 8,
    "precision": "float32",
}


def tiny(**changes):
    """Settings; write `train__epochs` for `train.epochs`."""
    return Settings(TINY | {name.replace("__", "."): value for name, value in changes.items()})


def write_tone(path, hertz, seconds, seed=0, rate=16_000):
    noise = np.random.default_rng(seed).normal(0, 0.02, int(seconds * rate))
    samples = 0.4 * np.sin(2 * np.pi * hertz * np.arange(len(noise)) / rate) + noise
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes((samples * 32767).astype("<i2").tobytes())


def write_corpus(folder):
    """Tones of three pitches and many lengths, in Clotho's layout."""
    seed = 0
    for split, count in {"development": 12, "validation": 3, "evaluation": 6}.items():
        (folder / split).mkdir(parents=True)
        rows = [["file_name", "caption_1", "caption_2"]]
        for index in range(count):
            pitch, seed = list(TONES)[index % 3], seed + 1
            write_tone(folder / split / f"{index}.wav", TONES[pitch], 0.7 + 0.07 * index, seed)
            rows.append([f"{index}.wav", f"A {pitch} tone rings.", f"a {pitch} beep sounds on"])
        with (folder / f"clotho_captions_{split}.csv").open("w", newline="") as file:
            csv.writer(file).writerows(rows)
    return folder
