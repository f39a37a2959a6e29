"""The shared cache folder, content hashes, and writes that a crash cannot tear."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path


def cache_folder() -> Path:
    """Where downloads and the demo corpus live, for all studies of this user."""
    folder = Path(os.environ.get("AAC_CACHE") or user_cache_path("aac-ablations")).expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def digest(value: Any) -> str:
    """A hash of JSON data that ignores the order of keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]


def file_digest(path: Path) -> str:
    status = path.stat()
    return _file_digest(path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(maxsize=8192)
def _file_digest(path: Path, *version: int) -> str:
    """Remembered, because every arm of a study asks for the same files."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:20]


@contextmanager
def replacing(path: Path, sync: bool = True) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` once it is whole and, with `sync`, on the disk."""
    scratch = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        yield scratch
        if sync:
            with scratch.open("r+b") as file:
                os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_json(path: Path, value: Any) -> None:
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(value), encoding="utf-8")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def remembered(topic: str, question: Any, work_out: Callable[[], Any]) -> Any:
    """JSON data that is worked out once for each question, and kept in the cache folder."""
    with suppress(OSError, ValueError):
        return read_json(_answer(topic, question))
    remember(topic, question, work_out())
    return read_json(_answer(topic, question))


def recall(topic: str, question: Any) -> Any:
    """None if no answer is kept."""
    with suppress(OSError, ValueError):
        return read_json(_answer(topic, question))
    return None


def remember(topic: str, question: Any, answer: Any) -> None:
    path = _answer(topic, question)
    path.parent.mkdir(exist_ok=True)
    write_json(path, answer)


def _answer(topic: str, question: Any) -> Path:
    return cache_folder() / topic / f"{digest(question)}.json"


def link(source: Path, target: Path) -> None:
    """Give a file a second name, at no cost in disk where the file system has hard links."""
    target.unlink(missing_ok=True)
    try:
        target.hardlink_to(source)
    except OSError:
        shutil.copyfile(source, target)
