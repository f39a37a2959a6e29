"""Features that were computed beforehand: a (frames, channels) `.npy` file for each clip."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from aac.data.audio import walk
from aac.data.corpus import Clip, Corpus
from aac.data.names import WORDS, base, spellings
from aac.data.survey import examined
from aac.errors import InputError
from aac.files import file_digest

SUFFIX = ".npy"


class Facts(NamedTuple):
    digest: str
    frames: int
    channels: int


class File(NamedTuple):
    path: Path
    digest: str
    frames: int


def read(path: Path | str) -> np.ndarray:
    """(frames, channels) in float32. Nothing is unpickled."""
    wanted = "It must be a (frames, channels) array of numbers, written by numpy.save."
    try:
        stored = np.lib.format.open_memmap(path, "r")
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from error
    except ValueError as error:
        raise InputError(f"{path}: is cut off or holds something else. {wanted}") from error
    if stored.ndim != 2 or not stored.size or stored.dtype.kind not in "fiu":
        raise InputError(f"{path}: holds {stored.dtype} of the shape {stored.shape}. {wanted}")
    with np.errstate(over="ignore"):
        values = np.array(stored, np.float32, order="C")
    if not np.isfinite(values).all():
        raise InputError(f"{path}: holds values that are NaN or infinite.")
    return values


def channels_in(folder: Path) -> int:
    """Of the first file in the folder."""
    if not folder.is_dir() or not (first := next(_files(folder), None)):
        raise InputError(f"features.path must be a folder with {SUFFIX} files, but is {folder}.")
    return read(first).shape[1]


def find(folder: Path, corpus: Corpus, split: str, channels: int) -> list[File]:
    """The file of each clip of a split. Only new or changed files are read and hashed."""
    located = _locate(folder, corpus)
    paths = [located[clip] for clip in corpus.splits[split]]
    note = ["features", str(folder), corpus.name, split]
    found, checked = examined(paths, note, Facts, _examine, "Checking features"), []
    for path in paths:
        if isinstance(facts := found[path], InputError):
            raise facts
        if facts.channels != channels:
            raise InputError(
                f"{path} has the shape {facts.frames, facts.channels}, but all files must be "
                f"(frames, {channels}), as the first one or features.channels says. If they are "
                "(channels, frames), transpose them."
            )
        checked.append(File(path, facts.digest, facts.frames))
    return checked


def _examine(path: Path) -> Facts:
    return Facts(file_digest(path), *read(path).shape)


def _files(folder: Path) -> Iterator[Path]:
    return (folder.joinpath(*parts) for parts in walk(folder) if parts[-1].endswith(SUFFIX))


def _locate(folder: Path, corpus: Corpus) -> dict[Clip, Path]:
    """`a.wav` has `a.npy` or `a.wav.npy`. Of several, the one in the clip's own folders counts."""
    named = defaultdict(list)
    for path in _files(folder):
        named[base(path.stem)].append(path)
    owners: dict[Path, Clip] = {}
    located, missing = {}, []
    for clip in (clip for clips in corpus.splits.values() for clip in clips):
        names = map(base, [clip.path.name, *spellings(clip.name)])
        paths: list[Path] = next((named[name] for name in names if name in named), [])
        shared = [_shared_folders(path, clip.path) for path in paths]
        most = max(shared, default=0)
        best = [path for path, count in zip(paths, shared, strict=True) if count == most]
        if not best:
            missing.append(clip.name)
        elif best[1:]:
            raise InputError(f"The features of {clip.path} could be {best[0]} or {best[1]}.")
        elif (other := owners.setdefault(best[0], clip)).digest != clip.digest:
            raise InputError(
                f"{best[0]} fits both {other.path} and {clip.path}. Give each clip its own file, "
                "in subfolders that are named like those of the audio or like the splits."
            )
        else:
            located[clip] = best[0]
    if missing:
        raise InputError(
            f"{folder} has no {SUFFIX} file for {len(missing):,} of the clips of {corpus.name}. "
            f"For example, {missing[0]!r} needs {base(missing[0])}{SUFFIX}."
        )
    return located


def _shared_folders(one: Path, other: Path) -> int:
    """How many of their innermost folders have the same names. `val` counts as `validation`."""
    sides = ([WORDS.get(n.lower(), n) for n in path.parts[-2::-1]] for path in (one, other))
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(*sides, strict=False))))
