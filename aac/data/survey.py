"""The length and hashes of audio files, worked out once for each state of a file."""

import hashlib
import os
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from aac.data.audio import blocks
from aac.errors import InputError
from aac.files import cache_folder, file_digest, recall, remember
from aac.progress import waiting
from aac.runtime.limits import cores

VERSION = 2
MAX_SECONDS = 120
"""The longest clip of a corpus. Decoding stops past it."""
SETTLE_SECONDS = 2.0
"""A newer file could change again without a new time stamp, so its facts are not saved."""
Kind = TypeVar("Kind", bound=tuple)


class Facts(NamedTuple):
    digest: str
    """Hash of the file's bytes."""
    sound: str
    """Hash of its samples, whatever its tags and lossless format. Empty for digital silence."""
    seconds: float


def survey(paths: Iterable[Path], root: Path) -> dict[Path, Facts | InputError]:
    """Each audio file's facts, or why it is unusable."""
    return examined(paths, [VERSION, str(root.resolve())], Facts, _examine, "Checking audio")


def examined(
    paths: Iterable[Path], topic: Any, kind: type[Kind], examine: Callable[[Path], Kind], title: str
) -> dict[Path, Kind | InputError]:
    """What `examine` returns or raises for each file. The facts are cached in one file per topic.

    That file is replaced as a whole, so several processes can safely write it at once.
    """
    known = recall("surveys", topic) or {}
    resolve = cache(os.path.realpath)
    unpacked = f"{unpacked_folder()}{os.sep}"
    states = {
        path: path.name if str(path).startswith(unpacked) else file_state(path, resolve)
        for path in paths
    }
    found: dict[Path, Kind | InputError] = {
        path: kind(*known[state]) for path, state in states.items() if state in known
    }
    found |= _examine_all([path for path in states if path not in found], examine, title)
    kept = {
        state: facts
        for path, state in states.items()
        if state and isinstance(facts := found[path], kind)
    }
    if kept.keys() - known.keys():
        with suppress(OSError):  # A full or read-only cache makes the next load slower, no more.
            remember("surveys", topic, kept)
    return found


def unpacked_folder() -> Path:
    """Holds the audio from parquet files. Each file is named after its content."""
    return cache_folder() / "unpacked"


def file_state(path: Path, resolve: Callable[[Path], str] = os.path.realpath) -> str | None:
    """What changes whenever a file does. The change time catches edits that restore the date."""
    try:
        status = path.stat()
    except OSError:
        return None
    if min(abs(time.time() - t) for t in (status.st_mtime, status.st_ctime)) < SETTLE_SECONDS:
        return None
    # Resolving each folder once is many times faster than resolving each file.
    real = resolve(path) if path.is_symlink() else f"{resolve(path.parent)}/{path.name}"
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {real}"


def _examine_all(
    paths: list[Path], examine: Callable[[Path], Kind], title: str
) -> dict[Path, Kind | InputError]:
    def attempt(path: Path) -> Kind | InputError:
        try:
            return examine(path)
        except InputError as error:
            return error

    if not paths:
        return {}
    found: dict[Path, Kind | InputError] = {}
    with ThreadPoolExecutor(min(8, cores())) as pool, waiting(title, len(paths)) as show:
        for start in range(0, len(paths), 256):  # A waiting task takes memory, so submit few.
            batch = paths[start : start + 256]
            found.update(zip(batch, pool.map(attempt, batch), strict=True))
            show(len(found))
    return found


def _examine(path: Path) -> Facts:
    sound, seconds, silent = hashlib.sha256(), 0.0, True
    for rate, samples in blocks(path):
        sound.update(samples.data)
        seconds += len(samples) / rate
        silent = silent and not samples.any()
        if seconds > MAX_SECONDS + 1:
            break
    return Facts(file_digest(path), "" if silent else sound.hexdigest()[:20], round(seconds, 6))
