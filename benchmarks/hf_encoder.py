"""Fine-tuning the last two layers of an `hf/` encoder, against a plain `transformers` loop.

That loop runs the whole encoder in float32 for each caption, on batches padded to the longest clip.
Ours includes its share of filling the cache, and augments one sample in five as the other does.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
import transformers

from aac.data.corpus import Corpus
from aac.models.encoders.hf import WITHOUT_MASKING
from aac.runtime.cpu import tune_memory
from aac.training.captioning import Captioning
from aac.training.loop import make_optimizer, step
from benchmarks import stock
from benchmarks.study import EPOCHS, EvenDraws
from benchmarks.timing import Row, once
from benchmarks.workshop import Workshop

MODEL = "facebook/wav2vec2-base-960h"
"""Only its configuration is downloaded."""
CLIPS, LAYERS = 2, 2


def rows(corpus: Corpus) -> Iterator[Row]:
    shop = Workshop(corpus, clips=CLIPS, encoder__name=f"hf/{MODEL}")
    task, stage = shop.task(LAYERS), shop.stage(LAYERS)
    rng = EvenDraws(np.random.PCG64(0))
    batches = task.batches(rng)
    theirs = _plain_epoch(task, batches)
    tune_memory()
    optimizer = make_optimizer(task, 1e-5)
    step(task, optimizer, batches[0][:1], rng)
    ours = once(lambda: [step(task, optimizer, batch, rng) for batch in batches])
    ours += once(partial(shop.build, stage.parents["activations"])) / EPOCHS
    work = f"A fine-tuning epoch of {CLIPS} clips, `hf/{MODEL}`, last {LAYERS} layers"
    yield Row(work, "a plain loop", theirs, ours, 4)


def _plain_epoch(task: Captioning, batches: list[list[int]]) -> float:
    config = transformers.AutoConfig.from_pretrained(MODEL, **WITHOUT_MASKING)
    encoder = transformers.AutoModel.from_config(config).to(task.device).requires_grad_(False)
    encoder.eval().encoder.layers[-LAYERS:].requires_grad_(True).train()
    decoder = stock.Decoder(task.network).to(task.device)
    weights = [p for p in [*encoder.parameters(), *decoder.parameters()] if p.requires_grad]
    optimizer = torch.optim.Adam(weights, 1e-5, weight_decay=1e-6)
    samples = [
        (task.training.inputs[index].clone(), torch.tensor(task.network.vocabulary.encode(text)))
        for index, clip in enumerate(task.training_clips)
        for text in clip.captions
    ]
    rng, masks = EvenDraws(np.random.PCG64(0)), task.settings.augmentations[0]

    def update(batch: list[int]) -> None:
        clips, captions = zip(*(samples[index] for index in batch), strict=True)
        clips = [masks.apply(x, 16_000, rng) if rng.random() < 0.2 else x for x in clips]
        waveforms, padding = stock.padded(clips)
        frames = encoder(waveforms).last_hidden_state
        padding = padding[:, :: config.inputs_to_logits_ratio][:, : frames.shape[1]]
        decoder.loss(frames, padding, stock.padded(captions)[0].to(task.device)).backward()
        torch.nn.utils.clip_grad_norm_(weights, 2.5)
        optimizer.step()
        optimizer.zero_grad()

    update(batches[0][:1])
    return once(lambda: [update(batch) for batch in batches])
