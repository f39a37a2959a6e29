"""An epoch of the `dcase2024` recipe on stored features, against that baseline's own code.

That code is github.com/Labbeti/dcase2024-task6-baseline, which you must install yourself. Its model
gets ready batches from a bare loop, so Lightning and HDF files cost it nothing. Both sides are
timed on one update and on one batch of validation clips, and scaled to Clotho's size. The baseline
validates with a beam of 3, and we do so greedily.
"""

import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import numpy as np
import torch

from aac.data.corpus import Corpus
from aac.models.generation import beam_search
from aac.runtime.cpu import tune_memory
from aac.text import FUNCTION_WORDS
from aac.training.captioning import Captioning
from aac.training.loop import make_optimizer, updates, validate
from ablations import Study
from benchmarks import stock
from benchmarks.timing import Row, seconds
from benchmarks.workshop import CLOTHO, Workshop

BATCH, ACCUMULATE = 64, 8
TIMED = {"development": BATCH * ACCUMULATE, "validation": BATCH}
CHANNELS, FRAMES_A_SECOND = 768, 3.1
"""Of ConvNeXt's output."""
TOKENS = 12
"""An untrained decoder never ends a caption, so both sides stop at a typical length."""


def rows(corpus: Corpus) -> Iterator[Row]:
    if not find_spec("dcase24t6"):
        print("Skipped `dcase`: the baseline's `dcase24t6` is not installed.", file=sys.stderr)
        return
    with tempfile.TemporaryDirectory() as folder:
        shop = _workshop(corpus, Path(folder))
        task = shop.repeated(0, TIMED)
    scale = np.array([CLOTHO[split] / count for split, count in TIMED.items()])
    theirs = scale * _theirs(task, shop.text)
    tune_memory()
    ours, against = scale * _ours(task), "the baseline's own code"
    yield Row("`dcase2024` on stored features, an epoch", against, sum(theirs), sum(ours), 3)
    yield Row("Its training steps alone", against, theirs[0], ours[0], 0)


def _workshop(corpus: Corpus, folder: Path) -> Workshop:
    rng = np.random.default_rng(0)
    for split, clips in corpus.splits.items():
        (folder / split).mkdir()
        for clip in clips[:BATCH]:
            shape = round(clip.seconds * FRAMES_A_SECOND), CHANNELS
            np.save(folder / split / f"{clip.path.name}.npy", rng.random(shape, np.float32))
    arm = Study.load("dcase2024", preset="paper").file.arms["dcase2024"]
    stored = {"encoder.name": "none", "features.kind": "stored", "features.path": str(folder)}
    return Workshop(corpus, clips=BATCH, **(arm | stored))


def _ours(task: Captioning) -> tuple[float, float]:
    optimizer, rng = make_optimizer(task, 5e-4), np.random.default_rng(0)
    train = seconds(lambda: list(updates(task, optimizer, task.batches(rng), rng)), 1)
    with patch("aac.training.captioning.beam_search", partial(beam_search, max_words=TOKENS)):
        return train, seconds(partial(validate, task), 1)


def _theirs(task: Captioning, text: list[str]) -> tuple[float, float]:
    from dcase24t6.models.trans_decoder import TransDecoderModel
    from dcase24t6.tokenization.aac_tokenizer import AACTokenizer

    tokenizer, rng = AACTokenizer(), np.random.default_rng(0)
    tokenizer.train_from_iterator(text)
    model = TransDecoderModel(tokenizer, max_pred_size=TOKENS)
    stop_words = SimpleNamespace(words=lambda _: FUNCTION_WORDS)  # Spares a download of NLTK's.
    with patch("dcase24t6.nn.decoding.common.stopwords", stop_words):
        model.configure_model()
    model.to(task.device).log = lambda *_, **__: None
    (optimizer,), _ = model.configure_optimizers()

    def batch_of(clips: list[torch.Tensor], captions: list[str]) -> dict[str, Any]:
        ids = torch.tensor([each.ids for each in tokenizer.encode_batch(captions)]).to(task.device)
        return {
            "frame_embs": stock.padded(clips)[0].mT[:, None].contiguous(),
            "frame_embs_shape": ids.new_tensor([[1, CHANNELS, len(clip)] for clip in clips]),
            "captions": ids,
            "mult_captions": ids.view(len(clips), -1, ids.shape[1]),
        }

    batches = [
        batch_of(
            [task.training.inputs[index] for index in batch],
            [str(rng.choice(task.training_clips[index].captions)) for index in batch],
        )
        for batch in rng.permutation(TIMED["development"]).reshape(ACCUMULATE, BATCH)
    ]
    fewest = min(len(clip.captions) for clip in task.validation_clips)
    references = [text for clip in task.validation_clips for text in clip.captions[:fewest]]
    validation = batch_of([task.validation.inputs[index] for index in range(BATCH)], references)

    def update() -> None:
        for batch in batches:
            (model.training_step(batch) / ACCUMULATE).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()

    train = seconds(update, 1)
    model.eval()
    return train, seconds(torch.no_grad()(lambda: model.validation_step(validation)), 1)
