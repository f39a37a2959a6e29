"""Memory and time of a CNN10 worker (two blocks unfrozen) at Clotho's size and ten times that.

The clips repeat, so that the caches' indexes and all that is kept per clip have their full size
while the disk holds only a few. Each size sets up, plans an epoch, takes some steps and scores.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle, islice

import numpy as np
import psutil

from aac.data.corpus import Corpus
from aac.files import read_json, write_json
from aac.runtime.cpu import tune_memory
from aac.training.loop import make_optimizer, step
from benchmarks.timing import Row, once
from benchmarks.workshop import Workshop

CLOTHO = {"development": 3839, "validation": 1045}
STEPS = 12


def rows(corpus: Corpus) -> Iterator[Row]:
    tune_memory()
    one, _ = _epoch(corpus, 1)
    ten, memory = _epoch(corpus, 10)
    work = (
        f"An epoch at 10 times Clotho's clips, from {STEPS} steps ({memory / 1e9:.1f} GB resident)"
    )
    yield Row(work, "10 times that at its size", 10 * one, ten, 1)


def _epoch(corpus: Corpus, times: int) -> tuple[float, int]:
    shop = Workshop(corpus)
    stage = shop.stage(2)
    context = shop.context(stage)
    for split, count in CLOTHO.items():
        cache = shop.store.path(stage.parents["activations"]) / f"{split}.json"
        for index in (cache, shop.store.path(stage.parents[split]) / "clips.json"):
            write_json(index, list(islice(cycle(read_json(index)), times * count)))
    splits = {s: tuple(islice(cycle(shop.corpus.splits[s]), times * n)) for s, n in CLOTHO.items()}
    task = stage.task(replace(context, corpus=replace(corpus, splits=splits)))
    optimizer, rng = make_optimizer(task, 1e-5), np.random.default_rng(0)
    batches, sizes = [], []
    said = [clip.captions[0] for clip in splits["validation"]]
    seconds = once(lambda: batches.extend(task.batches(rng)))
    seconds += once(lambda: task.scorer.score(said, ["cider_d"]))

    def train() -> None:
        for batch in batches[:STEPS]:
            step(task, optimizer, batch, rng)
            sizes.append(psutil.Process().memory_info().rss)

    return seconds + once(train) * len(batches) / STEPS, max(sizes)
