"""The store: a folder per stage, which appears whole or not at all. It decides what is done."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout

from aac.errors import InputError
from aac.files import read_json, write_json
from ablations.stages.stage import Stage

FORMAT = 1
CHECKPOINT = "checkpoint.safetensors"
TRACEBACK = "traceback.txt"
STATUS = "status.json"
"""In a draft: `share` and `history` while it runs, `deaths` so far, or the `error` it ended in."""


class Store:
    def __init__(self, out: Path) -> None:
        self.root = out / "store"
        marker = self.root / "format.json"
        if marker.exists() and (found := read_json(marker)) > FORMAT:
            raise InputError(f"{out} has store format {found}, from a newer version. Upgrade.")

    def create(self) -> None:
        try:
            (self.root / "locks").mkdir(parents=True, exist_ok=True)
            if not (self.root / "format.json").exists():
                write_json(self.root / "format.json", FORMAT)
        except OSError as error:
            raise InputError(f"Cannot write to {self.root}: {error.strerror}.") from None

    def path(self, stage: Stage) -> Path:
        return self.root / stage.name

    def draft(self, stage: Stage) -> Path:
        """Where a stage is built, and where its checkpoint waits if it is interrupted."""
        return self.root / f"{stage.name}.draft"

    def done(self, stage: Stage) -> bool:
        return self.path(stage).exists()

    def record(self, stage: Stage) -> dict[str, Any]:
        """A finished stage's history, seconds and provenance."""
        return read_json(self.path(stage) / "stage.json")

    def status(self, stage: Stage) -> dict[str, Any]:
        try:
            return read_json(self.draft(stage) / STATUS)
        except FileNotFoundError:
            return {}

    def history(self, stage: Stage) -> list[dict[str, Any]]:
        """A row for each epoch so far."""
        begun = self.status(stage)
        return (self.record(stage) if self.done(stage) else begun).get("history", [])

    def set_status(self, stage: Stage, **status: Any) -> None:
        self.draft(stage).mkdir(exist_ok=True)
        write_json(self.draft(stage) / STATUS, status)

    def publish(self, stage: Stage, record: dict[str, Any]) -> None:
        write_json(self.draft(stage) / "stage.json", record)
        for scratch in self.draft(stage).glob(".*"):  # of writes that a kill cut short
            scratch.unlink()
        self.draft(stage).rename(self.path(stage))
        for name in (CHECKPOINT, STATUS, TRACEBACK):  # only now, or a kill would lose the training
            (self.path(stage) / name).unlink(missing_ok=True)

    def discard(self, folder: Path) -> None:
        """Delete a stage or a draft so that it is never seen half gone."""
        trash = folder.with_name(f"{folder.name}.trash")
        shutil.rmtree(trash, ignore_errors=True)
        with suppress(FileNotFoundError):
            folder.rename(trash)
        shutil.rmtree(trash, ignore_errors=True)

    def lock(self, name: str) -> BaseFileLock:
        """The system frees it when its holder dies, so a held lock means a live worker."""
        return FileLock(self.root / "locks" / name)

    @contextmanager
    def if_free(self, name: str) -> Iterator[bool]:
        """Hold a lock if nobody else does, and say whether we got it."""
        lock = self.lock(name)
        with suppress(Timeout):
            lock.acquire(blocking=False)
        try:
            yield lock.is_locked
        finally:
            lock.release()

    def missing(self, goals: Iterable[Stage]) -> list[Stage]:
        """What must still be built to reach these stages, parents first."""
        found: dict[Stage, bool] = {}

        def visit(stage: Stage) -> None:
            if stage not in found:
                done = self.done(stage)
                for parent in () if done else stage.parents.values():
                    visit(parent)
                found[stage] = done

        for goal in goals:
            visit(goal)
        return [stage for stage, done in found.items() if not done]

    def error(self, goal: Stage) -> str:
        """Why a stage, or one that it waits for, failed. Empty if none did."""
        for stage in self.missing([goal]):
            if error := self.status(stage).get("error"):
                return f"{stage.label}: {error}"
        return ""

    def reopen(self, stages: Iterable[Stage]) -> None:
        """Mark these stages as begun, and forget how they failed before."""
        for stage in stages:
            with self.if_free(stage.name) as free:
                if free and not self.done(stage):
                    self.draft(stage).mkdir(exist_ok=True)
                    if status := self.status(stage):
                        self.set_status(stage, history=status.get("history", []))
