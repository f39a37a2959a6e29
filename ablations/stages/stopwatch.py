"""Times a stage's real code on a few clips and on random weights."""

import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import torch
from torch import Tensor

from aac.data.corpus import SPLITS, Clip, Corpus
from aac.runtime.device import autocast
from aac.settings import Changes
from aac.training.encoder_loader import EncoderLoader
from ablations.stages.features import CLIPS, Features
from ablations.stages.planner import Planner
from ablations.stages.stage import Context, Stage

SAMPLE_SECONDS = 180
"""Audio in the sample, which holds at least one batch."""
USUAL_SECONDS = 10
"""Stands in for the length of a clip that has only stored features."""
LEAST_SECONDS = 0.5
"""Quick work is repeated for this long."""
Kind = TypeVar("Kind", bound=Stage)


class Stopwatch:
    def __init__(self, stage: Stage, corpus: Corpus, device: torch.device, folder: Path) -> None:
        batch = stage.values.get("pretrain.batch") or stage.settings.train.batch
        clips = sorted(corpus.splits["development"], key=lambda clip: clip.seconds)
        count = batch * max(1, round(SAMPLE_SECONDS * len(clips) / _seconds(clips) / batch))
        sample = tuple(clips[(2 * i + 1) * len(clips) // (2 * count)] for i in range(count))
        self.scale = {split: _seconds(corpus.splits[split]) / _seconds(sample) for split in SPLITS}
        """How much more audio each split has than the sample."""
        small = replace(corpus, splits=dict.fromkeys(SPLITS, sample))
        (folder / "features").mkdir()
        self.context = Context(folder, folder / "features", small, device, corpus.text)

    def bare(self, stage: Kind, changes: Changes = {}) -> Kind:  # noqa: B006
        """The stage with random weights and no SpecAugment, on the sample's features alone."""
        features = Features.plan(Planner(self.context.corpus), stage.settings, "development")
        features.build(self.context)
        values = stage.values | {"encoder.weights": "none", "augment.probability": 0.0} | changes
        parents: dict[str, Stage] = dict.fromkeys(SPLITS, replace(features, name="features"))
        return replace(stage, values=values, parents=parents)

    def build_features(self, stage: Features) -> tuple[float, int]:
        """The seconds that it takes on the sample, and the bytes that it stores."""
        sampled = Features.plan(Planner(self.context.corpus), stage.settings, "development")
        seconds = self.seconds(lambda: sampled.build(self.context))
        return seconds, (self.context.draft / CLIPS).stat().st_size

    def frozen(self, loader: EncoderLoader, stage: Stage) -> tuple[float, list[Tensor]]:
        """The seconds that the frozen blocks take on the sample, and their output."""

        def run() -> list[Tensor]:
            with autocast(self.context.device, stage.settings.precision):
                return [output for batch in loader.batches() for output in loader.frozen(batch)]

        return self.seconds(run), run()

    def seconds(self, work: Callable[[], object]) -> float:
        """Of one call, after a first call to warm up."""
        work()
        calls, start = 0, self._clock()
        while not calls or self._clock() - start < LEAST_SECONDS:
            work()
            calls += 1
        return (self._clock() - start) / calls

    def _clock(self) -> float:
        if self.context.device.type == "cuda":
            torch.cuda.synchronize(self.context.device)
        return time.perf_counter()


def _seconds(clips: Iterable[Clip]) -> float:
    return sum(clip.seconds or USUAL_SECONDS for clip in clips)
