"""The store: a folder per stage, which appears whole or not at all. It decides what is done."""

import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout

from aac.errors import InputError
from aac.files import read_json, write_json
from ablations.execution.integrity import is_whole
from ablations.stages.stage import CHECKPOINT, Record, Stage

FORMAT = 2
RECORD, LOG = "stage.json", "log.txt"
STATUS = "status.json"
"""In a draft: its worker, `share` and `history` while it runs, or the `error` that it ended in."""
DEATHS = "deaths.json"


class Store:
    def __init__(self, out: Path) -> None:
        self.root = out / "store"
        self._format = _read(self.root / "format.json", 1 if self.root.exists() else FORMAT)
        if self._format > FORMAT:
            raise InputError(
                f"{out} has store format {self._format}, from a newer version. Upgrade."
            )
        self.has_format_1 = self._format == 1 or (self.root / "upgraded").exists()
        """Whether it may hold stages under the names of format 1."""

    def create(self) -> None:
        try:
            if not (self.root / "locks").exists() or _read(self.root / "format.json", 1) != FORMAT:
                self.root.mkdir(parents=True, exist_ok=True)
                if self.has_format_1:
                    (self.root / "upgraded").touch()
                write_json(self.root / "format.json", FORMAT)
                (self.root / "locks").mkdir(exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot write to {self.root}: {error.strerror}.") from None

    def path(self, stage: Stage) -> Path:
        return self.root / stage.name

    def draft(self, stage: Stage) -> Path:
        """Where a stage is built, and where its checkpoint waits if it is interrupted."""
        return self.root / f"{stage.name}.draft"

    def done(self, stage: Stage) -> bool:
        return self.path(stage).exists()

    def is_freed(self, stage: Stage) -> bool:
        """Whether its weights were deleted on purpose. It is then a draft that keeps its record."""
        return (self.draft(stage) / RECORD).exists()

    def log(self, stage: Stage) -> Path:
        """All that the stage printed, and its traceback if it failed."""
        return self._folder(stage) / LOG

    def record(self, stage: Stage) -> Record:
        """A finished stage's inputs, history, seconds and provenance."""
        return read_json(self._folder(stage) / RECORD)

    def _folder(self, stage: Stage) -> Path:
        return self.path(stage) if self.done(stage) else self.draft(stage)

    def status(self, stage: Stage) -> Record:
        return _read(self.draft(stage) / STATUS, {})

    def statuses(self) -> dict[str, Record]:
        """Of all drafts, by the names of their stages."""
        return {draft.stem: _read(draft / STATUS, {}) for draft in self.root.glob("*.draft")}

    def history(self, stage: Stage) -> list[Record]:
        """A row for each epoch so far."""
        begun = _read(self.draft(stage) / RECORD, None) or self.status(stage)
        return (self.record(stage) if self.done(stage) else begun).get("history", [])

    def update_status(self, stage: Stage, **changes: Any) -> None:
        self.draft(stage).mkdir(exist_ok=True)
        write_json(self.draft(stage) / STATUS, self.status(stage) | changes)

    def count_death(self, name: str, epochs: int) -> int:
        """Returns how many workers have now died in this stage after this number of epochs."""
        path = self.root / f"{name}.draft" / DEATHS
        deaths = [*_read(path, []), epochs]
        with suppress(FileNotFoundError):
            write_json(path, deaths)
        return deaths.count(epochs)

    def give_up(self, name: str, error: str) -> None:
        """Mark a stage as failed, unless another worker has taken it."""
        with self.if_free(name) as free, suppress(FileNotFoundError):
            if free:
                path = self.root / f"{name}.draft" / STATUS
                write_json(path, _read(path, {}) | {"error": error})

    def publish(self, stage: Stage, record: Record) -> None:
        self.draft(stage).mkdir(exist_ok=True)
        write_json(self.draft(stage) / RECORD, record | {"inputs": stage.identity.inputs})
        for scratch in self.draft(stage).glob(".*"):  # Left by writes that a kill cut short.
            scratch.unlink(missing_ok=True)
        self.draft(stage).rename(self.path(stage))
        for name in (CHECKPOINT, STATUS, DEATHS):  # Only now, or a kill would lose the training.
            (self.path(stage) / name).unlink(missing_ok=True)

    def has_note(self, key: str) -> bool:
        return self._note(key).exists()

    def opened(self, key: str) -> dict[str, str]:
        """The hashes of the files that users' code opened in a stage. They outlive its folder."""
        if self.has_note(key) and not isinstance(_read(self._note(key), None), dict):
            return {"|": "unknown"}  # The note is damaged, so the stage cannot be trusted.
        return _read(self._note(key), {})

    def note_opened(self, key: str, files: dict[str, str]) -> None:
        if not self.has_note(key) or files.keys() - self.opened(key).keys():
            self._note(key).parent.mkdir(exist_ok=True)
            write_json(self._note(key), files | self.opened(key))

    def _note(self, key: str) -> Path:
        return self.root / "opened" / f"{key}.json"

    def discard(self, folder: Path) -> None:
        """Delete a stage or a draft so that it is never seen half gone."""
        trash = folder.with_name(f"{folder.name}.trash")
        shutil.rmtree(trash, ignore_errors=True)
        with suppress(FileNotFoundError):
            folder.rename(trash)
        shutil.rmtree(trash, ignore_errors=True)

    def set_aside(self, path: Path, damaged: Path, keep: bool = True) -> None:
        """Move a file or a folder out of the way, so that it is made again."""
        from aac.progress import console

        place = self.root / "damaged" / f"{time.time_ns()} {path.name}"
        place.parent.mkdir(exist_ok=True)
        with suppress(FileNotFoundError):  # Another launcher may have been first.
            path.rename(place)
            kept = f" What was there is now in {place.parent}." if keep else ""
            console.print(f"{damaged} is missing or damaged, and will be made again.{kept}")
            if not keep:
                self.discard(place)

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

    def is_held(self, name: str) -> bool:
        if not (self.root / "locks" / name).exists():
            return False
        with self.if_free(name) as free:
            return not free

    def missing(self, goals: Iterable[Stage]) -> list[Stage]:
        """What must still be built to have these stages and their models, parents first.

        A model that was freed is missing only if another missing stage starts from it.
        """
        found: dict[Stage, bool] = {}

        def visit(stage: Stage) -> None:
            if stage not in found:
                done = self.done(stage)
                models = (s for s in stage.lineage() if s is not stage and not self.is_freed(s))
                for parent in models if done else stage.parents.values():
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
                    (draft := self.draft(stage)).mkdir(exist_ok=True)
                    (draft / DEATHS).unlink(missing_ok=True)
                    if (draft / CHECKPOINT).exists() and not is_whole(draft / CHECKPOINT):
                        self.set_aside(draft / CHECKPOINT, draft / CHECKPOINT)
                        (draft / STATUS).unlink(missing_ok=True)
                    if status := self.status(stage):
                        write_json(draft / STATUS, {"history": status.get("history", [])})


def _read(path: Path, otherwise: Any) -> Any:
    """A small file that may be missing or damaged without harm."""
    try:
        return read_json(path)
    except (FileNotFoundError, ValueError):
        return otherwise
