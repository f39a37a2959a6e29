"""The length and hashes of audio files, worked out once for each state of a file."""

import hashlib
import os
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from rich.console import Console
from rich.progress import track

from aac.data.audio import blocks
from aac.errors import InputError
from aac.files import cache_folder, digest, file_digest, read_json, write_json

VERSION = 1
MAX_SECONDS = 120
"""The longest clip of a corpus. Decoding stops past it."""
SETTLE_SECONDS = 2.0
"""A file this fresh could change again within one tick of its disk's clock, so it is not noted."""


class Facts(NamedTuple):
    digest: str
    """Hash of the file's bytes."""
    sound: str
    """Hash of its samples, whatever its tags and lossless format. Empty for digital silence."""
    seconds: float


def survey(paths: Iterable[Path], root: Path) -> dict[Path, Facts | InputError]:
    """Each file's facts, or why it is unusable. They are remembered in one note for each `root`.

    Notes are replaced whole, so processes that write at once cost each other only time.
    """
    note = cache_folder() / "surveys" / f"{digest([VERSION, str(root.resolve())])}.json"
    try:
        known = read_json(note)
    except (OSError, ValueError):
        known = {}
    resolve = cache(os.path.realpath)
    states = {path: _state(path, resolve) for path in paths}
    found: dict[Path, Facts | InputError] = {
        path: Facts(*known[state]) for path, state in states.items() if state in known
    }
    found |= _examine_all([path for path in states if path not in found])
    kept = {
        state: facts
        for path, state in states.items()
        if state and isinstance(facts := found[path], Facts)
    }
    if kept.keys() - known.keys():
        with suppress(OSError):  # A full or read-only cache makes the next load slower, no more.
            note.parent.mkdir(exist_ok=True)
            write_json(note, kept)
    return found


def _state(path: Path, resolve: Callable[[Path], str]) -> str | None:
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


def _examine_all(paths: list[Path]) -> dict[Path, Facts | InputError]:
    if not paths:
        return {}
    console = Console(stderr=True)
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        results = track(
            pool.map(_examine, paths),
            "Checking audio",
            total=len(paths),
            console=console,
            transient=True,
            disable=not console.is_terminal,
        )
        return dict(zip(paths, results, strict=True))


def _examine(path: Path) -> Facts | InputError:
    sound, seconds, silent = hashlib.sha256(), 0.0, True
    try:
        for rate, samples in blocks(path):
            sound.update(samples.data)
            seconds += len(samples) / rate
            silent = silent and not samples.any()
            if seconds > MAX_SECONDS + 1:
                break
    except InputError as error:
        return error
    return Facts(file_digest(path), "" if silent else sound.hexdigest()[:20], round(seconds, 6))
