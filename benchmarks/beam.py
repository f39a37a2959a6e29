"""Beam search over as many clips as Clotho's evaluation split has, to the same captions."""

from collections.abc import Iterator

import numpy as np
import torch

from aac.data.corpus import Corpus
from aac.runtime.cpu import tune_memory
from aac.training.captioning import DECODING_CLIPS
from aac.training.loop import make_optimizer, step
from benchmarks import stock
from benchmarks.timing import Row, once
from benchmarks.workshop import Workshop

CLIPS = 1045


def rows(corpus: Corpus) -> Iterator[Row]:
    shop = Workshop(corpus, augment__probability=0.0)
    task = shop.task(0)
    # An untrained decoder never ends a caption. This one learns to end them where people do.
    optimizer, rng = make_optimizer(task, 5e-4), np.random.default_rng(0)
    for batch in (batch for _ in range(40) for batch in task.batches(rng)):
        step(task, optimizer, batch, rng)
    model, cached, beam = task.network.eval(), task.training.cached, shop.settings.beam
    frames = [cached[index % len(cached)].float() for index in range(CLIPS)]
    frames = [clip * (1 + 0.1 * torch.randn_like(clip)) for clip in frames]
    batches = [frames[start : start + DECODING_CLIPS] for start in range(0, CLIPS, DECODING_CLIPS)]
    decoder, theirs, ours = stock.Decoder(model).to(shop.device).eval(), [], []

    def uncached() -> None:
        for batch in batches:
            found = stock.uncached_beam(decoder, batch, beam.size, beam.max_words)
            theirs.extend(map(model.vocabulary.decode, found))

    @torch.no_grad()
    def kept() -> None:
        for batch in batches:
            ours.extend(model.generate(model.build_memory(batch)))

    before = once(uncached)
    tune_memory()
    after, same = once(kept), sum(map(str.__eq__, ours, theirs))
    words = np.mean([len(caption.split()) for caption in ours])
    work = f"Beam search, {CLIPS:,} clips ({same:,} captions the same, {words:.1f} words each)"
    yield Row(work, "a batched beam with no cache", before, after, 10)
