"""MLflow follows the store. An outage delays it, and never the training."""

import time
from collections.abc import Callable
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

from aac.files import digest
from aac.progress import console
from aac.settings import Settings
from ablations.analysis.results import Outcome
from ablations.analysis.scoring import Outcomes
from ablations.execution.plan import Plan
from ablations.stages.stage import Stage
from ablations.study.cells import Cell
from ablations.study.changes import FIELDS
from tracking import Run, Tracker, TrackingError

CURVES = ("train_loss", "validation_loss", "validation_cider_d")
SAMPLE_CLIPS = 3
RETRY_SECONDS = 30
LOADED_RUNS = 100
"""MLflow averages a group over the runs that its page has loaded, so more are left ungrouped."""


class Connection:
    """A tracker whose failures are reported once and tried again later."""

    def __init__(self, out: Path, experiment: str) -> None:
        self._tracker = Tracker(out, experiment)
        self._retry_at = 0.0

    def attempt(self, action: Callable[[Tracker], Any], insist: bool = False) -> Any:
        if time.monotonic() < self._retry_at and not insist:
            return None
        try:
            result = action(self._tracker)
        except TrackingError as error:
            if insist or not self._retry_at:
                note = "Nothing is lost: MLflow catches up later, or on the next run."
                console.print(f"{error} {note}", style="yellow")
            self._retry_at = time.monotonic() + RETRY_SECONDS
            return None
        self._retry_at = 0.0
        return result


class MlflowSync:
    """One run per cell of a plan."""

    def __init__(self, plan: Plan, outcomes: Outcomes) -> None:
        self._plan, self._outcomes = plan, outcomes
        self._connection = Connection(plan.study.options.out, plan.title)
        self._open = {_key(cell, last): (cell, last) for cell, last in plan.cells}
        self._keys = list(self._open)
        self._data = digest(
            [[c.digest, c.captions] for s in plan.corpus.splits.values() for c in s]
        )
        self._focused = False

    def update(self) -> None:
        """Bring the runs of begun cells up to date while workers run."""
        self._connection.attempt(lambda tracker: self._sync(tracker, "running"))

    def finish(self, report: Path | None = None) -> str | None:
        """The last update, which leaves no run as running. Returns the link to the runs."""

        def last_update(tracker: Tracker) -> str:
            self._focused = False
            self._sync(tracker, "stopped")
            tracker.close()
            if report:
                tracker.attach(report)
            return tracker.link()

        return self._connection.attempt(last_update, insist=True)

    def _sync(self, tracker: Tracker, unfinished: Any) -> None:
        if not self._focused:
            file, outcomes = self._plan.study.file, self._outcomes
            shown = [name for name in outcomes.names if name not in outcomes.unable]
            order = file.metric if file.metric in shown else "cider_d"
            groups = ["arm", *file.across] if len(self._keys) <= LOADED_RUNS else []
            tracker.focus(self._keys, groups, shown, order)
            self._focused = True
        for key, (cell, last) in list(self._open.items()):
            outcome = self._outcomes.of(cell, last)
            if outcome.state != "missing" or outcome.history:
                state = unfinished if outcome.state == "missing" else outcome.state
                tracker.sync(self._run(key, cell, last, outcome, state))
            if outcome.state == "done":
                del self._open[key]

    def _run(self, key: str, cell: Cell, last: Stage, outcome: Outcome, state: Any) -> Run:
        plan = self._plan
        tags = {"data": self._data, "stages": " ".join(outcome.trained), "error": outcome.error}
        files = {}
        if state == "done":
            trained = plan.store.record(last.parents["model"])
            tags |= trained["provenance"] | {"selected": trained["selected"]}
            samples = plan.corpus.splits["evaluation"][:SAMPLE_CLIPS]
            files = {f"audio/{clip.path.name}": clip.path for clip in samples}
            files["model"] = plan.study.options.out / outcome.model
        return Run(
            key=key,
            name=cell.label,
            state=state,
            params={"arm": cell.arm, "seed": cell.seed, **parameters(cell.settings)},
            tags=tags | {"corpus": plan.corpus.name, "synthetic": str(plan.corpus.synthetic)},
            curves=curves(outcome.history),
            scores={name: score.corpus for name, score in outcome.scores.items()},
            captions=partial(self._captions, outcome),
            files=files,
        )

    def _captions(self, outcome: Outcome) -> list[dict[str, Any]]:
        return [
            {
                "clip": clip.name,
                "caption": outcome.captions[index],
                "references": clip.captions,
                "loss": outcome.losses[index],
                **{name: score.clips[index] for name, score in outcome.scores.items()},
            }
            for index, clip in enumerate(self._plan.corpus.splits["evaluation"])
        ]


def parameters(settings: Settings) -> dict[str, Any]:
    return {name: attrgetter(name)(settings) for name in FIELDS}


def curves(history: list[dict[str, Any]]) -> list[dict[str, float]]:
    return [{name: row[name] for name in CURVES} for row in history]


def _key(cell: Cell, last: Stage) -> str:
    return digest([cell.arm, cell.across, cell.seed, last.name])
