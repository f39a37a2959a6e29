"""Real recordings, in a folder per class, as the sounds of scenes."""

import re
from collections import Counter
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
from numpy.random import Generator

from aac.data import audio
from aac.data.corpus import SPLITS
from aac.data.scenes import RATE, SHARES, Bank, Sound
from aac.data.survey import Facts, survey
from aac.errors import InputError

ESC_NAME = re.compile(r"\d-(\d+)-[A-Z](-\d+)?")
"""fold-source-take in ESC-10 and ESC-50, where several takes are cut from one recording."""
KEPT = 5 * RATE
"""Samples of each recording, its loudest, from which events are drawn."""


def read_bank(folder: Path, seed: int = 0) -> Bank:
    """Each class in each split, with no source recording in two splits."""
    folder = folder.resolve()
    classes = _classes(folder)
    sources = _sources([path for paths in classes.values() for path in paths], folder)
    rng = np.random.default_rng(seed)
    placed: dict[Path, str] = {}
    bank: dict[str, dict[str, Sound]] = {split: {} for split in SPLITS}
    for label, paths in classes.items():
        own = list(dict.fromkeys(sources[path] for path in paths if path in sources))
        _place([own[index] for index in rng.permutation(len(own))], placed)
        for split in SPLITS:
            takes = [path for path in paths if path in sources and placed[sources[path]] == split]
            if not takes:
                raise InputError(
                    f"{folder}: the class {label!r} has {len(own)} distinct recordings with sound, "
                    f"which leaves none for {split}. Each class needs at least 3 of its own."
                )
            bank[split][label] = partial(_excerpt, takes, folder)
    return bank


def _classes(folder: Path) -> dict[str, list[Path]]:
    """Files by the words of their class: `001 - Dog bark` and `dog_bark` are `dog bark`."""
    classes: dict[str, list[Path]] = {}
    for path in audio.find([folder]) if folder.is_dir() else []:
        top, *inside = path.relative_to(folder).parts
        if inside:
            words = re.findall(r"[^\W_]+", re.sub(r"^\d+[\W_]+", "", top).lower())
            classes.setdefault(" ".join(words), []).append(path)
    if len(classes) < 2:
        raise InputError(
            f"{folder} must hold a folder of recordings for each of 2 or more classes."
        )
    return classes


def _sources(paths: list[Path], folder: Path) -> dict[Path, Path]:
    """For each file that is not silent, one that stands for all its copies and fellow takes."""
    found = survey(paths, folder)
    if faults := [str(found[path]) for path in paths if isinstance(found[path], InputError)]:
        raise InputError("\n- ".join([f"Unusable files in the bank ({len(faults)}):", *faults[:5]]))
    groups: dict[str | Path, set[str | Path]] = {}
    for path in paths:
        if isinstance(facts := found[path], Facts) and facts.sound:
            take = ESC_NAME.fullmatch(path.stem)
            keys: set[str | Path] = {path, facts.sound, take[1] if take else path}
            group = keys.union(*(groups.get(key, ()) for key in keys))
            groups |= dict.fromkeys(group, group)
    return {
        path: min(key for key in groups[path] if isinstance(key, Path))
        for path in paths
        if path in groups
    }


def _place(sources: list[Path], placed: dict[Path, str]) -> None:
    """Give each source that has no split yet to an empty one, or the furthest below its share."""
    counts = Counter(placed[source] for source in sources if source in placed)
    for source in sources:
        if source not in placed:
            placed[source] = min(SPLITS, key=lambda split: counts[split] / SHARES[split])
            counts[placed[source]] += 1


def _excerpt(takes: list[Path], bank: Path, rng: Generator, length: int) -> tuple[np.ndarray, str]:
    """A stretch of one take that has nearly the energy of its loudest. Much may be silence."""
    path = takes[rng.integers(len(takes))]
    samples = _loudest(path)
    energy = _energy(samples, length)
    start = rng.choice(np.flatnonzero(energy >= 0.8 * energy.max()))
    return samples[start : start + length], path.relative_to(bank).as_posix()


@lru_cache(maxsize=512)
def _loudest(path: Path) -> np.ndarray:
    pieces = (samples for _, samples in audio.windows(path, RATE, 60))
    samples = max(pieces, key=lambda piece: _energy(piece, KEPT).max())
    start = _energy(samples, KEPT).argmax()
    return samples[start : start + KEPT].copy()


def _energy(samples: np.ndarray, length: int) -> np.ndarray:
    """Of each stretch of `length` samples, or of the whole if that is shorter."""
    total = np.concatenate([[0], np.cumsum(np.square(samples, dtype=np.float64))])
    length = min(length, len(samples))
    return total[length:] - total[:-length]
