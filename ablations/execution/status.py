"""The state of each cell of a study, from its record and from what workers write to the store."""

from collections import defaultdict
from functools import cache
from pathlib import Path
from statistics import fmean

from ablations.execution.saved import SavedStudy
from ablations.execution.store import Store
from ablations.stages.stage import Record, Stage

STATES = ("done", "running", "failed", "missing")


class Snapshot(Store):
    """The store at one moment. Cells share stages, so each question reaches the disk only once."""

    def __init__(self, out: Path) -> None:
        super().__init__(out.absolute())
        self._names = {path.name for path in self.root.glob("*")}
        self._status, self._freed = cache(super().status), cache(super().is_freed)
        self.has_worker = cache(self._has_worker)

    def done(self, stage: Stage) -> bool:
        return stage.name in self._names

    def is_freed(self, stage: Stage) -> bool:
        return not self.done(stage) and self._freed(stage)

    def status(self, stage: Stage) -> Record:
        return self._status(stage)

    def _has_worker(self, stage: Stage) -> bool:
        return "pid" in self.status(stage) and self.is_held(stage.name)


def cells_of(saved: SavedStudy, store: Snapshot) -> list[Record]:
    """The cells of the study's last launch."""
    cells = [saved.cells[key] for key in saved.launch["cells"]]
    further = defaultdict(list)  # A model's captions for other corpora.
    for name in set(saved.launch["goals"]) - {cell["last"] for cell in cells}:
        further[saved.stages[name].parents["model"]].append(saved.stages[name])
    lasts = (saved.stages[cell["last"]] for cell in cells)
    return [
        {name: cell[name] for name in ("arm", "across", "seed")}
        | _state([last, *further[last.parents["model"]]], store)
        for cell, last in zip(cells, lasts, strict=True)
    ]


def _state(goals: list[Stage], store: Snapshot) -> Record:
    if not (missing := store.missing(goals)):
        return {"state": "done", "error": None, "log": _log(goals[0].parents["model"], store)}
    for stage in missing:
        if error := store.status(stage).get("error"):
            facts = {"error": error, "log": _log(stage, store), "stage": stage.label}
            return {"state": "failed"} | facts
    for stage in filter(store.has_worker, reversed(missing)):
        facts = {"error": None, "log": _log(stage, store), "stage": stage.label}
        return {"state": "running"} | facts | _progress(stage, store.status(stage))
    return {"state": "missing", "error": None, "log": None}


def _progress(stage: Stage, status: Record) -> Record:
    """The time left is that of this stage. It is known once the stage has finished an epoch."""
    seconds, share = [row["seconds"] for row in status.get("history", [])], status.get("share", 0)
    return {name: status.get(name) for name in ("host", "pid", "device")} | {
        "share": share,
        "epoch": min(len(seconds) + 1, stage.epochs) or None,
        "epochs": stage.epochs or None,
        "seconds_left": fmean(seconds) * stage.epochs * (1 - share) if seconds else None,
    }


def _log(stage: Stage, store: Store) -> str | None:
    return str(log) if (log := store.log(stage)).exists() else None
