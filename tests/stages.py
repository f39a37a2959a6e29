"""Building stages in the test's own process."""

import torch
from safetensors.torch import load_file

from aac.data.load import load
from aac.files import read_json
from ablations.execution.store import Store
from ablations.execution.worker import Worker
from ablations.stages.stage import Stages


class Bench:
    def __init__(self, data, out, cache_bytes=1e9):
        self.corpus, self.store = load(data), Store(out)
        self.store.create()
        self.stages = Stages(self.corpus)
        self.worker = Worker(self.store, self.corpus, torch.device("cpu"), cache_bytes, list)

    def run(self, settings, seed=0, on_epoch=lambda history: None):
        """Build a cell, and return its last stage."""
        last = self.stages.captions(settings, seed)
        for stage in self.store.missing([last]):
            self.worker.build(stage, on_epoch)
            assert self.store.done(stage), self.store.error(stage)
        return last

    def weights(self, stage):
        return load_file(self.store.path(stage) / "weights.safetensors")

    def captions(self, last):
        return read_json(self.store.path(last) / "captions.json")
