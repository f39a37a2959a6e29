"""One line of the benchmark, and the clock behind it."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import torch


@dataclass(frozen=True)
class Row:
    work: str
    against: str
    theirs: float
    """Seconds, from the same run as `ours`."""
    ours: float
    target: float
    flops: float = 0
    """Useful floating-point operations in our timed work, where matrix products dominate it."""
    unit: str = " s"


def once(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - start


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The best wall time after one warm-up."""
    once(work)
    return min(once(work) for _ in range(repeats))
