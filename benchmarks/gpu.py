"""The training time of the 60-run fine-tuning study on one GPU, with its default workers.

All workers run a whole epoch of each kind of stage at once, on an eighth of Clotho's number of
clips. Their times are scaled to the study. Word2Vec, the caches and scoring are left out.
"""

import multiprocessing
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from threading import Barrier

import numpy as np
import torch

from aac.data.corpus import Corpus
from aac.runtime.cpu import tune_memory
from aac.runtime.device import release_gpu_memory
from aac.runtime.gpus import choose_device
from aac.training.checkpoint import WRITING_SHARE
from aac.training.loop import make_optimizer
from ablations.execution.devices import this_machine
from ablations.study.options import Options
from benchmarks.study import EPOCHS, whole_epoch
from benchmarks.timing import Row, once
from benchmarks.workshop import CLOTHO, Workshop

ENCODERS, SEEDS = ("cnn10", "cnn14", "resnet54"), 5
STAGES = {0: 2, 1: 1, 2: 1}
"""For each number of unfrozen blocks, how many of a seed's stages have it."""
SMALLER = 8
GOAL = 2.5 * 3600


def rows(corpus: Corpus) -> Iterator[Row]:
    if (device := choose_device()).type != "cuda":
        print("Skipped `gpu`: this machine has none.", file=sys.stderr)
        return
    count = len(this_machine().slots(Options(devices=(str(device),)), cells=60))
    spawn = multiprocessing.get_context("spawn")
    with spawn.Manager() as manager, ProcessPoolExecutor(count, spawn) as pool:
        together = manager.Barrier(count, timeout=600)
        times = list(pool.map(_epochs, [corpus] * count, [together] * count, range(count)))
    total = 0.0
    for (name, unfrozen), slowest in zip(product(ENCODERS, STAGES), np.max(times, 0), strict=True):
        epoch = slowest * SMALLER / count
        print(f"{name}, {unfrozen} unfrozen: an epoch takes the GPU {epoch:.1f} s", file=sys.stderr)
        total += epoch * EPOCHS * SEEDS * STAGES[unfrozen] * (1 + WRITING_SHARE)
    work = (
        f"The fine-tuning study's epochs, {count} workers on {torch.cuda.get_device_name(device)}"
    )
    yield Row(work, "the goal", GOAL, total, 1)


def _epochs(corpus: Corpus, together: Barrier, seed: int) -> list[float]:
    torch.set_num_threads(1)
    tune_memory()
    rng, found = np.random.default_rng(seed), []
    for name, unfrozen in product(ENCODERS, STAGES):
        shop = Workshop(corpus, encoder__name=name)
        task = shop.repeated(unfrozen, {split: n // SMALLER for split, n in CLOTHO.items()})
        epoch = partial(whole_epoch, task, make_optimizer(task, 1e-4), rng)
        epoch()
        together.wait()
        found.append(once(epoch))
        together.wait()
        del task, epoch
        release_gpu_memory()
    return found
