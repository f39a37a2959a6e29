"""The CNN10 fine-tuning study (frozen, last 1, last 2) against the usual loop.

Both sides run whole epochs of each stage on the same clips and captions, and the times are scaled
to the study's 30 epochs a stage. Ours also fill the three caches, validate on as large a share of
clips as Clotho has, and are charged the most that checkpoints may take. Theirs are bare steps.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from aac.data.corpus import Corpus
from aac.runtime.cpu import tune_memory
from aac.training.checkpoint import WRITING_SHARE
from aac.training.loop import make_optimizer, step, updates, validate
from aac.training.task import Task
from benchmarks import stock
from benchmarks.timing import Row, once
from benchmarks.workshop import CLOTHO, Workshop

STAGES = (0, 1, 2)
"""Unfrozen blocks. The usual loop too trains its frozen stage once for both fine-tuned arms."""
EPOCHS = 30
CLIPS = 8


class EvenDraws(np.random.Generator):
    """Augments exactly one sample in five, so that a short run is not lucky or unlucky."""

    draws = 0

    def random(self) -> float:
        self.draws += 1
        return (self.draws % 5 + 0.5) / 5


def rows(corpus: Corpus) -> Iterator[Row]:
    count = round(CLIPS * CLOTHO["validation"] / CLOTHO["development"])
    few = {"validation": corpus.splits["validation"][:count]}
    corpus = replace(corpus, splits=corpus.splits | few)
    theirs = EPOCHS * sum(
        usual_epoch(Workshop(corpus, clips=CLIPS), unfrozen) for unfrozen in STAGES
    )
    tune_memory()
    for preset, target in (("paper", 8.5), ("fast", 40)):
        shop = Workshop(corpus, preset, CLIPS)
        seconds = sum(our_stage(shop, blocks) for blocks in STAGES)
        name = f"CNN10 study, `{preset}`, {shop.settings.precision}"
        yield Row(name, "the usual loop", theirs, seconds, target)


def whole_epoch(task: Task, optimizer: torch.optim.Optimizer, rng: np.random.Generator) -> None:
    task.train()
    list(updates(task, optimizer, task.batches(rng), rng))
    validate(task)


def our_stage(shop: Workshop, unfrozen: int) -> float:
    """Seconds of a stage and its cache."""
    stage = shop.stage(unfrozen)
    task = shop.task(unfrozen)
    filling = once(partial(shop.build, stage.parents["activations"]))
    optimizer = make_optimizer(task, 1e-5)
    rng, epochs = EvenDraws(np.random.PCG64(0)), 5 if shop.settings.train.sampling == "clips" else 1

    def train() -> None:
        for _ in range(epochs):
            whole_epoch(task, optimizer, rng)

    step(task, optimizer, task.batches(rng)[0], rng)
    return filling + EPOCHS * once(train) / epochs * (1 + WRITING_SHARE)


def usual_epoch(shop: Workshop, unfrozen: int) -> float:
    """float32, spectrograms in memory, 8 captions padded to the longest, the whole encoder."""
    task = shop.task(0)
    encoder = stock.Panns("cnn10").to(shop.device).requires_grad_(False)
    encoder.blocks[4 - unfrozen :].requires_grad_(True)
    encoder.eval().blocks[4 - unfrozen :].train()  # spares it the frozen blocks' dropout
    decoder = stock.Decoder(task.network).to(shop.device)
    weights = [p for p in [*encoder.parameters(), *decoder.parameters()] if p.requires_grad]
    optimizer = torch.optim.Adam(weights, 1e-5, weight_decay=1e-6)
    samples = [
        (task.training.inputs[index].clone(), task.network.vocabulary.encode(caption))
        for index, clip in enumerate(task.training_clips)
        for caption in clip.captions
    ]
    rng, masks = np.random.default_rng(0), shop.settings.augmentations[0]

    def update(batch: list[int]) -> None:
        clips = [samples[index][0] for index in batch]
        clips = [masks.apply(x, 100, rng) if rng.random() < 0.2 else x for x in clips]
        spectrograms, padding = stock.padded(clips)
        tokens, _ = stock.padded([torch.tensor(samples[index][1]) for index in batch])
        frames = encoder(spectrograms)
        padding = padding[:, ::16][:, : frames.shape[1]]
        optimizer.zero_grad()
        decoder.loss(frames, padding, tokens.to(shop.device)).backward()
        torch.nn.utils.clip_grad_norm_(weights, 2.5)
        optimizer.step()

    batches = task.batches(rng)
    update(batches[0])
    return once(lambda: [update(batch) for batch in batches])
