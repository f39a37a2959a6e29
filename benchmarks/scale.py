"""Memory and time of a CNN10 worker (two blocks unfrozen) at Clotho's size and ten times that.

The clips repeat, so that the caches' indexes and all that is kept per clip have their full size
while the disk holds only a few. Each size sets up, plans an epoch, takes some steps and scores.
"""

import sys
from collections.abc import Iterator

import numpy as np
import psutil
import torch

from aac.data.corpus import Corpus
from aac.runtime.cpu import tune_memory
from aac.training.loop import make_optimizer, step
from benchmarks.timing import Row, once
from benchmarks.workshop import CLOTHO, Workshop

STEPS = 12


def rows(corpus: Corpus) -> Iterator[Row]:
    tune_memory()
    ten, memory = _epoch(corpus, 10), f"peak memory {_peak_bytes() / 1e9:.1f} GB"
    if torch.cuda.is_available():
        memory += f", and {torch.cuda.max_memory_reserved() / 1e9:.1f} GB on the GPU"
    work = f"An epoch at 10 times Clotho's clips, from {STEPS} steps ({memory})"
    yield Row(work, "10 times that at its size", 10 * _epoch(corpus, 1), ten, 1)


def _epoch(corpus: Corpus, times: int) -> float:
    shop = Workshop(corpus)
    task = shop.repeated(2, {split: times * count for split, count in CLOTHO.items()})
    optimizer, rng = make_optimizer(task, 1e-5), np.random.default_rng(0)
    batches = []
    said = [clip.captions[0] for clip in task.validation_clips]
    seconds = once(lambda: batches.extend(task.batches(rng)))
    seconds += once(lambda: task.scorer.score(said, ["cider_d"]))
    step(task, optimizer, batches[-1], rng)
    steps = once(lambda: [step(task, optimizer, batch, rng) for batch in batches[:STEPS]])
    return seconds + steps * len(batches) / STEPS


def _peak_bytes() -> int:
    """The most that this process has ever held, as the system counts it: also within a step."""
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if psutil.MACOS else 1024)
