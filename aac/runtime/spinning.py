"""Stops torch's idle threads from spinning while other programs want the cores. Linux only.

Between two operators, GNU OpenMP's threads spin for milliseconds. That is the fastest on a free
machine, and several times as slow on a crowded one. The limit cannot be set once the process runs,
but OpenMP lowers it to microseconds while it has more threads than CPUs. So we add sleeping ones.
No work goes to them, so no result changes.
"""

import ctypes
import os
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import torch

from aac.runtime.cpu import GLIBC

USERS_CHOICE = ("OMP_WAIT_POLICY", "GOMP_SPINCOUNT")
LOOK_SECONDS = 0.25
CROWDED = 0.2
"""The share of its time that the main thread may spend in the queue for a core."""
MAX_SLEEPERS = 130
"""OpenMP ends the process if the system refuses it a thread."""


def spin_only_on_free_cores() -> None:
    statistics = Path("/proc/self/schedstat")
    chosen = any(name in os.environ for name in USERS_CHOICE)
    if not chosen and (threads := torch.get_num_threads()) > 1 and statistics.exists():
        threading.Thread(target=follow, args=[_crowding(statistics), threads], daemon=True).start()


def follow(crowding: Iterator[bool], threads: int) -> None:
    """Keep sleeping threads in OpenMP for as long as `crowding` gives True."""
    if sys.platform != "linux" or not GLIBC:
        return
    start_team = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)
    sleepers = max(1, len(os.sched_getaffinity(0)) + 1 - threads)
    if not start_team or sleepers > MAX_SLEEPERS:
        return

    def keep_team() -> None:
        """A team lives as long as the thread that started it. Its only task is a trivial call."""
        start_team(GLIBC.getpid, None, 1 + sleepers, 0)
        all(crowding)

    while any(crowding):
        keeper = threading.Thread(target=keep_team, daemon=True)
        keeper.start()
        keeper.join()


def _crowding(statistics: Path) -> Iterator[bool]:
    def queued() -> float:
        return int(statistics.read_text().split()[1]) / 1e9

    while True:
        before = queued()
        time.sleep(LOOK_SECONDS)
        yield queued() - before > CROWDED * LOOK_SECONDS
