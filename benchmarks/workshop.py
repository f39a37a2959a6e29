"""The product's own stages on a few real clips, with a vocabulary of Clotho's size."""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from torch.utils.flop_counter import FlopCounterMode

from aac.data.corpus import Corpus
from aac.runtime.device import choose_device, fast_precision
from aac.settings import Settings
from ablations import Study
from ablations.execution.store import Store
from ablations.stages.builders import Builder
from ablations.stages.stage import Stage, Stages

CLIPS = 16
WORDS = 4368


class Workshop:
    """Random weights time the same as published ones, so it needs no download."""

    def __init__(self, corpus: Corpus, preset: str = "paper", **changes: object) -> None:
        splits = {split: clips[:CLIPS] for split, clips in corpus.splits.items()}
        self.corpus, self.device = replace(corpus, splits=splits), choose_device()
        chosen = {"encoder.name": "cnn10", "encoder.weights": "none"}
        chosen |= {"precision": fast_precision(self.device)}
        chosen |= {name.replace("__", "."): value for name, value in changes.items()}
        self.settings: Settings = Study.load("recipe", preset=preset, set=chosen).cells[0].settings
        self._folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self.store = Store(Path(self._folder.name))
        self.store.create()
        first = Stages(self.corpus).captions(self.settings, 0).parents["model"]
        self.features = {split: first.parents[split] for split in ("development", "validation")}

    def builder(self, stage: Stage) -> Builder:
        for parent in self.store.missing(stage.parents.values()):
            self.build(parent)
        known = {word for caption in self.corpus.text for word in caption.lower().split()}
        text = self.corpus.text + [f"word{index}" for index in range(WORDS - len(known))]
        return Builder(self.store, self.corpus, stage, self.device, text)

    def build(self, stage: Stage) -> None:
        builder = self.builder(stage)
        self.store.discard(self.store.path(stage))
        self.store.draft(stage).mkdir()
        self.store.publish(stage, builder.build())

    def stage(self, unfrozen: int) -> Stage:
        """A training stage that reads the cache of its frozen blocks."""
        cache = Stage(
            "activations", f"cut-{unfrozen}", self.settings, 0, self.features, "", unfrozen
        )
        parents = self.features | {"activations": cache}
        return Stage("train", "train", self.settings, 0, parents, "", unfrozen)


def flops(work: Callable[[], object]) -> float:
    with FlopCounterMode(display=False) as counter:
        work()
    return counter.get_total_flops()
