"""A worker: builds stages on one device, and writes only to the store and the queue."""

import time
import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache

import optuna
import torch

from aac.data.corpus import Corpus
from aac.runtime.device import release_memory
from aac.training.loop import History
from ablations.execution.provenance import provenance
from ablations.execution.space import cache_room
from ablations.execution.store import TRACEBACK, Store
from ablations.stages.builders import Builder
from ablations.stages.stage import Stage

MAX_DEATHS = 3
"""A stage fails once this many workers have died in it without finishing an epoch."""
STATUS_SECONDS = 1.0
RELEASE_SECONDS = 20.0


class DeviceLostError(Exception):
    """After an error on a GPU the process may be of no more use, so a fresh one takes over."""


@dataclass(frozen=True)
class Worker:
    store: Store
    corpus: Corpus
    device: torch.device
    cache_bytes: float
    remaining: Callable[[], Iterable[Stage]]
    """The stages still to build, whose caches must stay."""

    def build(self, stage: Stage, on_epoch: Callable[[History], None] = lambda _: None) -> None:
        """Publish the stage or record why it failed. The caller holds its lock."""
        try:
            self._build(stage, on_epoch)
        except optuna.TrialPruned:
            self.store.discard(self.store.draft(stage))
            raise
        except Exception as error:
            cause = f"{type(error).__name__}: {error}".splitlines()[0]
            self.store.set_status(stage, error=cause, history=self.store.history(stage))
            (self.store.draft(stage) / TRACEBACK).write_text(traceback.format_exc(), "utf-8")
            if self.device.type == "cuda":
                raise DeviceLostError(cause) from error

    def _build(self, stage: Stage, on_epoch: Callable[[History], None]) -> None:
        before = self.store.status(stage)
        deaths, epochs = before.get("deaths", 0), len(before.get("history", []))
        if deaths >= MAX_DEATHS:
            raise MemoryError(f"{deaths} workers were killed in it, most likely for lack of memory")
        self.store.set_status(stage, **before | {"deaths": deaths + 1})
        start = released = time.monotonic()
        told = 0.0, -1

        def watch(share: float, history: History) -> None:
            nonlocal told, released
            if time.monotonic() - released > RELEASE_SECONDS:
                release_memory()
                released = time.monotonic()
            new_epoch = len(history) != told[1]
            if new_epoch or time.monotonic() - told[0] > STATUS_SECONDS:
                told = time.monotonic(), len(history)
                lives = 1 if len(history) > epochs else deaths + 1
                self.store.set_status(stage, share=share, history=history, deaths=lives)
            if new_epoch:
                on_epoch(history)

        @cache
        def wanted() -> set[str]:
            return {p.name for later in self.remaining() for p in later.parents.values()}

        def room() -> float:
            return cache_room(self.store, self.cache_bytes, wanted())

        text = self.corpus.text
        record = Builder(self.store, self.corpus, stage, self.device, text, watch, room).build()
        seconds = sum(row["seconds"] for row in record.get("history", []))
        record |= {"label": stage.label, "seconds": seconds or time.monotonic() - start}
        self.store.publish(stage, record | {"provenance": provenance(self.device)})
