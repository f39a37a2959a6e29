"""Building stages in the test's own process."""

import torch
from safetensors.torch import load_file

from aac.data.load import load
from aac.files import read_json
from ablations.execution.locating import planner_for
from ablations.execution.store import Store
from ablations.execution.worker import Worker
from ablations.stages.captions import Captions
from ablations.stages.stage import Context


class Bench:
    def __init__(self, data, out, cache_bytes=1e9, device="cpu"):
        self.corpus, self.store = load(data), Store(out)
        self.store.create()
        self.worker = Worker(self.store, self.corpus, device, cache_bytes)

    def plan(self, settings, seed=0):
        """A cell's last stage, as a new launch would find it."""
        return Captions.plan(planner_for(self.store, self.corpus, 1), settings, seed)

    def run(self, settings, seed=0, on_epoch=lambda history: None):
        """Build a cell, and return its last stage."""
        last = self.plan(settings, seed)
        self.worker.opened.clear()
        for stage in self.store.missing([last]):
            self.worker.build(stage, on_epoch)
            assert self.store.done(stage), self.store.log(stage).read_text()
        return last

    def context(self, stage):
        store, device = self.store, torch.device(self.worker.device)
        corpus = stage.clips.of(self.corpus)
        return Context(store.root, store.draft(stage), corpus, device, corpus.text)

    def weights(self, stage):
        return load_file(self.store.path(stage) / "weights.safetensors")

    def captions(self, last):
        return read_json(self.store.path(last) / "captions.json")
