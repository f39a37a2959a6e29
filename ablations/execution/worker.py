"""A worker: builds stages on one device, and writes only to the store and the queue."""

import os
import platform
import re
import sys
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from aac.data.corpus import Corpus
from aac.errors import InputError
from aac.parts import plugins, sources
from aac.parts.opened import Opened, recording
from ablations.execution.integrity import is_whole
from ablations.execution.locating import note_opened
from ablations.execution.space import cache_room
from ablations.execution.store import Store
from ablations.stages.activations import Activations
from ablations.stages.stage import CHECKPOINT, Context, Record, Stage

STATUS_SECONDS = 1.0
RELEASE_SECONDS = 20.0
MAX_FAULTS = 2
"""After this many devices have failed in one stage, the stage is taken to be the cause."""
OTHERS_SHARE = 0.25
"""A GPU that runs out of memory is full, if other programs hold more than this share of it."""
REFILL_SHARE = 0.1
"""A partial cache is filled again once this share of the budget is free."""
OnEpoch = Callable[[list[Record]], None]


class ProcessSpoiltError(Exception):
    """After an error on a GPU the process may be of no more use, so a fresh one takes over."""


class DeviceFaultError(Exception):
    """The device is full or broken. Its stage is left to the other workers."""


@dataclass(frozen=True)
class Worker:
    store: Store
    corpus: Corpus
    device: str
    cache_bytes: float
    remaining: Callable[[], Iterable[Stage]] = list
    """The stages still to build, whose caches must stay."""
    opened: dict[str, str] = field(default_factory=dict)
    """The hashes of the files that users' code has opened. They must not change."""
    debug: bool = False
    """Leave the output on the terminal, and let errors through."""

    def build(self, stage: Stage, on_epoch: OnEpoch = lambda _: None) -> None:
        """Publish the stage or record why it failed. The caller holds its lock."""
        self._refill(stage.parents.get("activations"))
        self.store.draft(stage).mkdir(exist_ok=True)
        try:
            with ExitStack() as stack:
                if not self.debug:
                    stack.enter_context(_output_to(self.store.log(stage)))
                opened = stack.enter_context(recording()) if stage.identity.folders else Opened()
                record = self._build(replace(stage), opened, on_epoch)  # The copy imports afresh.
            self.store.publish(stage, record)
        except Exception as error:
            if self.debug:
                raise
            self._fail(stage, error)
        if self.device != "cpu":
            from aac.runtime.device import release_gpu_memory

            release_gpu_memory()

    def _build(self, stage: Stage, opened: Opened, on_epoch: OnEpoch) -> Record:
        from aac.runtime.cpu import release_memory
        from aac.runtime.device import set_up
        from ablations.execution.provenance import provenance

        store, draft = self.store, self.store.draft(stage)
        where = {"host": platform.node(), "pid": os.getpid(), "device": self.device}
        store.update_status(stage, **where)
        self._verify(stage, opened)
        if (draft / CHECKPOINT).exists() and not is_whole(draft / CHECKPOINT):
            store.set_aside(draft / CHECKPOINT, draft / CHECKPOINT)
        start = released = time.monotonic()
        told = 0.0, -1

        def watch(share: float, history: list[Record]) -> None:
            nonlocal told, released
            if time.monotonic() - released > RELEASE_SECONDS:
                release_memory()
                released = time.monotonic()
            if new_epoch := len(history) != told[1]:
                self._verify(stage, opened)
            if new_epoch or time.monotonic() - told[0] > STATUS_SECONDS:
                told = time.monotonic(), len(history)
                store.update_status(stage, share=share, history=history)
            if new_epoch:
                on_epoch(history)

        device, corpus = set_up(self.device), stage.clips.of(self.corpus)
        context = Context(store.root, draft, corpus, device, corpus.text, watch, self._room(stage))
        record = stage.build(context)
        self._verify(stage, opened)
        seconds = sum(row["seconds"] for row in record.get("history", []))
        record |= {"label": stage.label, "seconds": seconds or time.monotonic() - start}
        return record | {"provenance": provenance(device), "finished": time.time()}

    def _verify(self, stage: Stage, opened: Opened) -> None:
        """Stop if an input is no longer what the key says. Note the files that were opened."""
        identity, paths = stage.identity, opened.paths()
        expected = dict(identity.files)
        differ = [
            name for name in expected if self.opened.get(name, expected[name]) != expected[name]
        ]
        for name in (str(path.absolute()) for path in paths):
            known = self.opened.setdefault(name, sources.content_digest(Path(name)))
            expected.setdefault(name, known)
        changed = [n for n, known in expected.items() if sources.content_digest(Path(n)) != known]
        edits = sources.among(sources.edited(), identity.modules)
        changed += differ + [label for label, _ in edits.items() ^ identity.edits.items()]
        if changed:
            raise InputError(f"{changed[0]} was changed while the study ran. Run it again.")
        if identity.folders:
            note_opened(self.store, stage, paths)

    def _room(self, stage: Stage) -> Callable[[], float]:
        @cache
        def wanted() -> set[str]:
            return {stage.name, *(p.name for s in self.remaining() for p in s.parents.values())}

        return lambda: cache_room(self.store, self.cache_bytes, wanted())

    def _refill(self, stage: Stage | None) -> None:
        """Build a partial cache again, if there is now room for more of it."""
        if not (isinstance(stage, Activations) and self.store.done(stage)):
            return
        with self.store.if_free(stage.name) as free:
            whole = not free or stage.is_whole(self.store.path(stage), stage.clips.of(self.corpus))
            ready = all(map(self.store.done, stage.parents.values()))
            if not whole and ready and self._room(stage)() > REFILL_SHARE * self.cache_bytes:
                self.store.discard(self.store.path(stage))
                self.build(stage)

    def _fail(self, stage: Stage, error: Exception) -> None:
        cause, faults = plugins.explain(error), self.store.status(stage).get("failed_on", [])
        with self.store.log(stage).open("a", encoding="utf-8") as log:
            traceback.print_exception(error, file=log)
        here = f"{platform.node()} {self.device}"
        others = [name for name in faults if name != here]
        on_gpu = self.device != "cpu"
        if on_gpu and len(others) < MAX_FAULTS and _is_device_fault(error, self.device):
            failed_on = others if "out of memory" in str(error) else [*others, here]
            self.store.update_status(stage, failed_on=failed_on)
            raise DeviceFaultError(cause.rstrip(".") + ".") from error
        self.store.update_status(stage, error=cause)
        if on_gpu:
            raise ProcessSpoiltError(cause) from error


def _is_device_fault(error: Exception, device: str) -> bool:
    import torch

    if isinstance(error, torch.OutOfMemoryError):
        free, total = torch.cuda.mem_get_info(device)
        return total - free - torch.cuda.memory_reserved(device) > OTHERS_SHARE * total
    from_cuda = re.search(r"CUDA (error|driver)|CUDNN_STATUS|CUBLAS_STATUS", str(error))
    return bool(from_cuda) and not re.search("device-side assert|illegal memory", str(error))


@contextmanager
def _output_to(log: Path) -> Iterator[None]:
    """Send all that is printed to a file, also what native libraries print."""
    before = {number: os.dup(number) for number in (1, 2)}
    try:
        with log.open("ab") as file:
            for number in before:
                os.dup2(file.fileno(), number)
        yield
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
        for number, copy in before.items():
            os.dup2(copy, number)
            os.close(copy)
