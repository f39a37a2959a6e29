"""Threads and memory for fast training on the CPU."""

import ctypes
import os
import platform
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import torch

GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
LARGEST_REUSED = 48 * 2**20
"""Bytes: CNN10's first maps of a 30 s clip. Reusing larger tensors leaves gaps of about 1 GB."""


@contextmanager
def single_threads() -> Iterator[ThreadPoolExecutor]:
    """This process's cores as a pool, in whose threads torch does not spread out again."""
    threads = torch.get_num_threads()
    try:
        with ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,)) as pool:
            yield pool
    finally:
        torch.set_num_threads(threads)


def tune_memory() -> None:
    """Set a process up for training on the CPU. Call it before the first convolution."""
    # oneDNN keeps a plan for each clip length that it meets, and its usual 1,024 take over 1 GB.
    for cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(cache, "256")
    # Have glibc reuse freed tensors' pages: faulting fresh ones in costs more than most layers.
    if GLIBC:
        trim_threshold, mmap_threshold = -1, -3
        GLIBC.mallopt(trim_threshold, 2**31 - 1)
        GLIBC.mallopt(mmap_threshold, LARGEST_REUSED)


def release_memory() -> None:
    """Hand freed pages back. Now and then, this keeps the gaps between tensors from adding up."""
    if GLIBC:
        GLIBC.malloc_trim(0)
