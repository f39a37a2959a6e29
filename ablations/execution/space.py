"""The store's use of the disk: its size, the cache's budget, and freeing it."""

import os
import shutil
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from aac.errors import InputError
from ablations.execution.store import LOG, RECORD, Store
from ablations.stages.kinds import CACHES
from ablations.stages.stage import WEIGHTS, Stage

RESERVE = 5 * 10**9
"""Bytes that the cache leaves free for checkpoints and models."""
FREED = "freed.txt"
"""In a cell's model folder, in place of the weights that were deleted on purpose."""


def size(folder: Path, seen: set[int] | None = None) -> int:
    """Bytes under a folder that others may be changing. A file with two names counts once."""
    seen, total = set() if seen is None else seen, 0
    with suppress(FileNotFoundError):
        for path in folder.rglob("*"):
            if path.is_file() and (status := path.stat()).st_ino not in seen:
                seen.add(status.st_ino)
                total += status.st_size
    return total


def gain(paths: Iterable[Path]) -> int:
    """The bytes that deleting these files and folders frees. A file goes with its last link."""
    files = {file for path in paths for file in (path, *path.rglob("*")) if not file.is_dir()}
    found = [file.lstat() for file in files if file.exists()]
    links = Counter((each.st_dev, each.st_ino, each.st_nlink, each.st_size) for each in found)
    return sum(size for (_, _, total, size), count in links.items() if count == total)


def readable(count: float) -> str:
    return f"{count / 1e6:.1f} MB" if count < 1e9 else f"{count / 1e9:.1f} GB"


def free_bytes(folder: Path) -> int:
    """On the disk of a folder that need not exist yet."""
    places = (folder, *folder.resolve().parents)
    return shutil.disk_usage(next(place for place in places if place.exists())).free


def usage(store: Store) -> Counter[str]:
    """Bytes by kind of stage."""
    sizes: Counter[str] = Counter()
    seen: set[int] = set()
    for folder in sorted(store.root.glob("*-*"), reverse=True):  # models before their links
        sizes[folder.name.partition("-")[0]] += size(folder, seen)
    return sizes


def cache_room(store: Store, budget: float, wanted: Collection[str]) -> float:
    """Bytes that may still be cached. At the limit, the oldest caches not `wanted` make way."""
    while True:
        sizes = {folder: size(folder) for folder in store.root.glob("activations-*")}
        room = min(budget - sum(sizes.values()), free_bytes(store.root) - RESERVE)
        spare = [folder for folder in sizes if not folder.suffix and folder.name not in wanted]
        if room > 0 or not spare:
            return room
        with suppress(FileNotFoundError):
            store.discard(min(spare, key=lambda folder: folder.stat().st_mtime))


def free_caches(store: Store) -> None:
    for draft in store.root.glob("*.draft"):
        if store.is_held(draft.stem):
            raise InputError(f"A study is running in {store.root}. Free its caches later.")
    for kind in CACHES:
        for folder in list(store.root.glob(f"{kind}-*")):
            store.discard(folder)


def model_files(store: Store, stage: Stage) -> list[Path]:
    """What `free_model` deletes."""
    if not stage.phase:
        return list(store.path(stage).glob(f"model/{WEIGHTS}"))
    folders = store.path(stage), store.draft(stage)
    return [p for folder in folders for p in folder.glob("*") if p.name not in (RECORD, LOG)]


def free_model(store: Store, stage: Stage) -> None:
    """Delete a stage's weights or its checkpoint, and keep all that a report reads."""
    if stage.phase and store.done(stage):
        store.discard(store.draft(stage))
        store.path(stage).rename(store.draft(stage))
    for path in model_files(store, stage):
        if stage.phase:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
            continue
        before = path.parent.stat()
        path.with_name(FREED).write_text("`ablations delete --models` deleted the weights.\n")
        path.unlink()
        # For a stage of store format 1, this time says which inputs are newer than the result.
        os.utime(path.parent, ns=(before.st_atime_ns, before.st_mtime_ns))
