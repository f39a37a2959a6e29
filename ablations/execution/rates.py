"""What a stage costs on this machine, from its real code on a few clips and random weights."""

import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
import torch

from aac.data.corpus import SPLITS, Clip, Corpus
from aac.models.vocabulary import word2vec
from aac.runtime.device import tune_memory
from aac.training.captioning import describe
from aac.training.checkpoint import Checkpoint
from aac.training.loop import make_optimizer, moving_state, step
from aac.training.task import Task
from ablations.execution.devices import Slot
from ablations.execution.space import size
from ablations.execution.store import CHECKPOINT, Store
from ablations.stages.builders import Builder
from ablations.stages.stage import FITTING_SPLITS, Stage

SAMPLE_SECONDS = 180
"""Audio in the sample, which holds a batch at least."""
LEAST_SECONDS = 0.5
"""Quick work is repeated for this long."""
TYPICAL_WORDS = 12


def measure(stage: Stage, corpus: Corpus, slot: Slot) -> dict[str, float]:
    """`once` and `epoch` in seconds, and the `bytes` that the stage leaves on disk."""
    tune_memory()
    torch.set_num_threads(slot.threads)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        return _Stopwatch(stage, corpus, torch.device(slot.device), Path(folder)).measure()


class _Stopwatch:
    def __init__(self, stage: Stage, corpus: Corpus, device: torch.device, folder: Path) -> None:
        settings = stage.settings
        self.batch = settings.pretrain.batch if stage.kind == "pretrain" else settings.train.batch
        clips = sorted(corpus.splits["development"], key=lambda clip: clip.seconds)
        batches = max(1, round(SAMPLE_SECONDS * len(clips) / _seconds(clips) / self.batch))
        count = batches * self.batch
        sample = tuple(clips[(2 * i + 1) * len(clips) // (2 * count)] for i in range(count))
        self.scale = {split: _seconds(corpus.splits[split]) / _seconds(sample) for split in SPLITS}

        random = settings.encoder.model_copy(update={"weights": "none"})
        plain = settings.augment.model_copy(update={"probability": 0.0})
        bare = settings.model_copy(update={"encoder": random, "augment": plain})
        self.features = Stage("features", "features", bare, 0, split="development")
        self.bare = replace(stage, settings=bare, parents=dict.fromkeys(SPLITS, self.features))
        self.stage, self.store = stage, Store(folder)
        self.store.create()
        small = replace(corpus, splits=dict.fromkeys(SPLITS, sample))
        self.builder = Builder(self.store, small, self.bare, device, corpus.text)

    def measure(self) -> dict[str, float]:
        stage = self.stage
        if stage.kind == "words":
            text, dim = self.builder.text, stage.settings.decoder.dim
            few, more = (self._time(partial(word2vec, text, dim, n, 0)) for n in (1, 5))
            each = max(0.0, more - few) / 4
            return {"once": few + each * stage.settings.words.epochs, "epoch": 0, "bytes": 0}
        seconds, stored = self._build(self.features)
        if stage.kind == "features":
            scale = self.scale[stage.split]
            return {"once": seconds * scale, "epoch": 0, "bytes": stored * scale}
        return self._train() if stage.epochs else self._infer()

    def _infer(self) -> dict[str, float]:
        load = self._time(self.builder.captioning)
        task = self.builder.captioning()
        task.network.eval()
        feed, clips = task.validation, task.validation_clips
        if self.stage.kind == "captions":
            beam = self.stage.settings.beam.model_copy(update={"max_words": TYPICAL_WORDS})
            seconds = self._time(lambda: list(describe(task.network, feed, clips, beam)))
            return {"once": load + seconds * self.scale[self.stage.split], "epoch": 0, "bytes": 0}
        seconds = self._time(lambda: _frozen(task))
        scale = sum(self.scale[split] for split in FITTING_SPLITS)
        stored = sum(output.nbytes for output in _frozen(task))
        return {"once": load + seconds * scale, "epoch": 0, "bytes": stored * scale}

    def _train(self) -> dict[str, float]:
        make = self.builder.tagging if self.stage.kind == "pretrain" else self.builder.captioning
        load, task = self._time(make), make()
        optimizer, rng = make_optimizer(task, 1e-9), np.random.default_rng(0)
        prefix = self._time(lambda: _frozen(task))
        task.training = task.validation = replace(task.training, cached=_frozen(task))
        batches = task.batches(rng)
        each = cycle(batches)
        steps = len(batches) * self._time(lambda: step(task, optimizer, next(each), rng))
        passes = sum(map(len, batches)) / len(task.training.spectrograms)
        fresh = prefix * passes * self.stage.settings.augment.probability
        saved = Checkpoint(weights=moving_state(task))
        save = self._time(lambda: saved.save(self.store.root / CHECKPOINT, optimizer))
        task.network.eval()
        validate = self._time(torch.no_grad()(task.validate)) * self.scale["validation"]
        return {
            "once": load + validate + save,
            "epoch": (steps + fresh) * self.scale["development"] + validate + save,
            "uncached_epoch": (prefix * passes - fresh) * self.scale["development"],
            "bytes": sum(value.nbytes for value in task.network.state_dict().values()),
        }

    def _build(self, stage: Stage) -> tuple[float, int]:
        self.store.draft(stage).mkdir()
        seconds = self._time(replace(self.builder, stage=stage).build)
        self.store.publish(stage, {})
        return seconds, size(self.store.path(stage))

    def _time(self, work: Callable[[], object]) -> float:
        """Seconds a call, after one to warm up."""
        work()
        calls, start = 0, self._clock()
        while not calls or self._clock() - start < LEAST_SECONDS:
            work()
            calls += 1
        return (self._clock() - start) / calls

    def _clock(self) -> float:
        if self.builder.device.type == "cuda":
            torch.cuda.synchronize(self.builder.device)
        return time.perf_counter()


def _frozen(task: Task) -> list[torch.Tensor]:
    feed = task.training
    with task.autocast():
        return [output for batch in feed.batches() for output in feed.frozen(batch)]


def _seconds(clips: Iterable[Clip]) -> float:
    return sum(clip.seconds for clip in clips)
