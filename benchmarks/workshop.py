"""The product's own stages on a few real clips, with a vocabulary of Clotho's size."""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

from torch.utils.flop_counter import FlopCounterMode

from aac.data.corpus import Corpus
from aac.files import read_json, write_json
from aac.parts.sections import Phase
from aac.runtime.device import fast_precision
from aac.runtime.gpus import choose_device
from aac.settings import Settings
from aac.training.captioning import Captioning
from ablations import Study
from ablations.execution.store import Store
from ablations.stages.activations import Activations
from ablations.stages.features import Features
from ablations.stages.planner import Planner
from ablations.stages.stage import FITTING_SPLITS, Context, Stage
from ablations.stages.train import Train

CLIPS = 16
CLOTHO = {"development": 3839, "validation": 1045}
WORDS = 4368


class Workshop:
    """Random weights time the same as published ones, so it needs no download."""

    def __init__(
        self, corpus: Corpus, preset: str = "paper", clips: int = CLIPS, **changes: object
    ) -> None:
        splits = {name: split[:clips] for name, split in corpus.splits.items()}
        self.corpus, self.device = replace(corpus, splits=splits), choose_device()
        chosen = {"encoder.name": "cnn10", "encoder.weights": "none"}
        chosen |= {"precision": fast_precision(self.device)}
        chosen |= {name.replace("__", "."): value for name, value in changes.items()}
        self.settings: Settings = Study.load("recipe", preset=preset, set=chosen).cells[0].settings
        self._folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self.store = Store(Path(self._folder.name))
        self.store.create()
        known = {word for caption in self.corpus.text for word in caption.lower().split()}
        self.text = self.corpus.text + [f"word{index}" for index in range(WORDS - len(known))]
        self._planner = Planner(self.corpus)
        self.features = {s: Features.plan(self._planner, self.settings, s) for s in FITTING_SPLITS}

    def context(self, stage: Stage) -> Context:
        for parent in self.store.missing(stage.parents.values()):
            self.build(parent)
        return Context(
            self.store.root, self.store.draft(stage), self.corpus, self.device, self.text
        )

    def task(self, unfrozen: int) -> Captioning:
        stage = self.stage(unfrozen)
        return stage.task(self.context(stage))

    def repeated(self, unfrozen: int, counts: dict[str, int]) -> Captioning:
        """A task whose splits have this many clips. They repeat, so the disk holds only a few."""
        stage = self.stage(unfrozen)
        context = self.context(stage)
        for split, count in counts.items():
            cache = self.store.path(stage.parents["activations"]) / f"{split}.json"
            for index in (cache, self.store.path(stage.parents[split]) / "clips.json"):
                write_json(index, list(islice(cycle(read_json(index)), count)))
        splits = {s: tuple(islice(cycle(self.corpus.splits[s]), n)) for s, n in counts.items()}
        return stage.task(replace(context, corpus=replace(self.corpus, splits=splits)))

    def build(self, stage: Stage) -> None:
        context = self.context(stage)
        self.store.discard(self.store.path(stage))
        context.draft.mkdir()
        self.store.publish(stage, stage.build(context))

    def stage(self, unfrozen: int) -> Train:
        """A training stage that reads the cache of its frozen blocks."""
        cache = Activations.plan(self._planner, self.settings, self.features, unfrozen)
        phase, parents = Phase("train", 1, 1e-5, unfrozen), self.features | {"activations": cache}
        return Train.of_phase(self._planner, self.settings, 0, phase, parents)


def flops(work: Callable[[], object]) -> float:
    with FlopCounterMode(display=False) as counter:
        work()
    return counter.get_total_flops()
