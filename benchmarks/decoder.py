"""The frozen stage without augmentation: cached frames into the adapter and the decoder."""

from collections.abc import Iterator

import numpy as np
import torch

from aac.data.corpus import Corpus
from aac.runtime.cpu import tune_memory
from aac.training.loop import make_optimizer, step
from benchmarks import stock
from benchmarks.timing import Row, seconds
from benchmarks.workshop import Workshop, flops


def rows(corpus: Corpus) -> Iterator[Row]:
    shop = Workshop(corpus, augment__probability=0.0)
    task = shop.task(0)
    rng = np.random.default_rng(0)
    batches = [batch for _ in range(3) for batch in task.batches(rng)]
    samples = [
        (task.training.cached[index].float(), torch.tensor(task.network.vocabulary.encode(text)))
        for index, clip in enumerate(task.training_clips)
        for text in clip.captions
    ]
    decoder = stock.Decoder(task.network).to(shop.device)
    adam = torch.optim.Adam(decoder.parameters(), 1e-4, weight_decay=1e-6)

    def theirs() -> None:
        for batch in batches:
            frames, padding = stock.padded([samples[index][0] for index in batch])
            tokens, _ = stock.padded([samples[index][1] for index in batch])
            adam.zero_grad()
            decoder.loss(frames, padding, tokens.to(shop.device)).backward()
            torch.nn.utils.clip_grad_norm_(decoder.parameters(), 2.5)
            adam.step()

    optimizer = make_optimizer(task, 1e-4)

    def ours() -> None:
        for batch in batches:
            step(task, optimizer, batch, rng)

    before = seconds(theirs)
    tune_memory()
    against = "cached features and a stock float32 decoder"
    yield Row("Frozen stage, decoder only", against, before, seconds(ours), 2, flops(ours))
