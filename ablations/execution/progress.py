"""Progress bars, drawn from what workers write to the store."""

from collections.abc import Iterable

from rich.progress import Progress, TaskID

from aac.progress import FIRST_LINE_SECONDS, console
from ablations.execution.store import Store
from ablations.stages.stage import Stage


class StageBars:
    """One bar for the study and one for each running stage. A line marks a long stage's end."""

    def __init__(self, bars: Progress, store: Store, stages: Iterable[Stage]) -> None:
        self._store, self._bars = store, bars
        self._open = dict.fromkeys(stages)
        self._count = len(self._open)
        self._total = sum(map(_weight, self._open))
        self._whole = self._bars.add_task("study", total=self._total)
        self._tasks: dict[Stage, TaskID] = {}

    def update(self) -> None:
        left = 0.0
        for stage in list(self._open):
            status = self._store.status(stage)
            if self._store.done(stage) or "error" in status:
                self._close(stage)
                continue
            left += _weight(stage) * (1 - status.get("share", 0))
            if "share" in status:
                if stage not in self._tasks:
                    self._tasks[stage] = self._bars.add_task(f"  {stage.label}", total=1)
                self._bars.update(self._tasks[stage], completed=status["share"])
        self._bars.update(self._whole, completed=self._total - left)

    def _close(self, stage: Stage) -> None:
        del self._open[stage]
        number = self._count - len(self._open)
        if stage in self._tasks:
            self._bars.remove_task(self._tasks.pop(stage))
        if error := self._store.status(stage).get("error"):
            trace = self._store.log(stage)
            console.print(f"{stage.label} failed: {error} (see {trace})", style="red")
        elif self._store.done(stage):
            seconds = self._store.record(stage).get("seconds", 0)
            if stage.epochs or seconds > FIRST_LINE_SECONDS:
                line = f"[{number}/{self._count}] {stage.label}: {seconds:.0f} s"
                console.print(line, style="dim")


def _weight(stage: Stage) -> float:
    return stage.epochs or 0.5
