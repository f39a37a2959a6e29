"""The store's use of the disk: its size, the cache's budget, and freeing it."""

import shutil
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from aac.errors import InputError
from ablations.execution.store import Store
from ablations.stages.kinds import CACHES

RESERVE = 5 * 10**9
"""Bytes that the cache leaves free for checkpoints and models."""


def size(folder: Path, seen: set[int] | None = None) -> int:
    """Bytes under a folder that others may be changing. A file with two names counts once."""
    seen, total = set() if seen is None else seen, 0
    with suppress(FileNotFoundError):
        for path in folder.rglob("*"):
            if path.is_file() and (status := path.stat()).st_ino not in seen:
                seen.add(status.st_ino)
                total += status.st_size
    return total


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
        with store.if_free(draft.stem) as free:
            if not free:
                raise InputError(f"A study is running in {store.root}. Free its caches later.")
    for kind in CACHES:
        for folder in list(store.root.glob(f"{kind}-*")):
            store.discard(folder)
