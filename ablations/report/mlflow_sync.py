"""Copies a study from the store into MLflow. An outage delays the copy, and never the training."""

import re
import time
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from aac.data.corpus import Corpus
from aac.files import digest
from aac.progress import console
from ablations.analysis.outcomes import Outcomes
from ablations.analysis.results import Outcome
from ablations.analysis.scoring import FALLBACK
from ablations.execution.plan import Plan
from ablations.execution.saved import run_key
from ablations.report.wording import disclaimer, grouped
from tracking import Launch, Run, Tracker, TrackingError

CURVES = ("train_loss", "validation_loss", "validation_cider_d", "finished")
SAMPLE_CLIPS = 3
RETRY_SECONDS = 30
LOADED_RUNS = 100
"""MLflow averages a group over the runs that its page has loaded, so more are left ungrouped."""
LISTED_MEANS = 16
CATCHES_UP = "Nothing is lost: MLflow catches up later, or on the next run."


class Connection:
    """A tracker whose failures are reported, and tried again later."""

    def __init__(self, out: Path, experiment: str) -> None:
        self._tracker = Tracker(out, experiment)
        self._retry_at = 0.0

    def update(self, launch: Launch) -> None:
        try:
            if time.monotonic() >= self._retry_at:
                self._tracker.update(launch)
                self._retry_at = 0.0
        except TrackingError as error:
            if not self._retry_at:
                console.print(f"{error} {CATCHES_UP}", style="yellow")
            self._retry_at = time.monotonic() + RETRY_SECONDS

    def finish(self, launch: Launch) -> str | None:
        try:
            return self._tracker.finish(launch)
        except TrackingError as error:
            console.print(f"{error} {CATCHES_UP}", style="yellow")
            return None


class MlflowSync:
    """Keeps one run for each cell of a plan."""

    def __init__(self, plan: Plan, outcomes: Outcomes) -> None:
        self._plan, self._outcomes = plan, outcomes
        self._connection = Connection(plan.study.options.out, plan.title)
        self._cells = {run_key(c, s): (c, s) for c, s in plan.cells}
        splits = plan.corpus.splits.values()
        self._data = digest([[clip.digest, clip.captions] for split in splits for clip in split])
        self._runs: dict[str, Run] = {}

    def update(self) -> None:
        """Bring the runs up to date while workers run. The first call creates all of them."""
        for key in self._cells:
            if key not in self._runs or self._runs[key].state != "done":
                self._runs[key] = self._run(key, live=True)
        self._connection.update(self._launch(list(self._runs.values())))

    def finish(self, report: Path | None = None) -> str | None:
        """The last update, which attaches the report. Returns the link, if MLflow was reached."""
        runs = [self._run(key, live=False) for key in self._cells]
        begun = [run for run in runs if run.state != "scheduled"]
        return self._connection.finish(self._launch(begun, report)) if begun or self._runs else None

    def _launch(self, runs: list[Run], report: Path | None = None) -> Launch:
        file, outcomes = self._plan.study.file, self._outcomes
        names = [name for name in outcomes.names if name not in outcomes.unable]
        primary = file.metric if file.metric in names else FALLBACK
        arms = grouped((run, run.tags["group"]) for run in runs if primary in run.scores)
        return Launch(
            id=digest(sorted(self._cells))[:16],
            runs=runs,
            metrics=list(dict.fromkeys([primary, *reversed(names)])),
            group_by="group" if len(runs) <= LOADED_RUNS else "",
            compared=[seeds[0].key for seeds in arms.values()],
            summary=_summary(self._plan.corpus, report, primary, arms) if report else "",
            report=report,
        )

    def _run(self, key: str, live: bool) -> Run:
        plan, (cell, last) = self._plan, self._cells[key]
        outcome, store = self._outcomes.of(cell, last), plan.store
        state: Any = outcome.state
        if state == "missing":
            begun = outcome.history or any(map(store.status, store.missing([last])))
            state = "scheduled" if not begun else "running" if live else "stopped"
        tags = {
            "group": cell.place,
            "corpus": plan.corpus.name,
            "synthetic": str(plan.corpus.synthetic),
            "data": self._data,
            "stages": " ".join(outcome.trained),
            "error": outcome.error,
        }
        files, started = {}, None
        if state not in ("scheduled", "running"):
            logs = {f"logs/{stage.name}.txt": store.log(stage) for stage in last.ancestry()}
            files = {name: log for name, log in logs.items() if log.exists() and log.stat().st_size}
        if state == "done":
            tags |= outcome.provenance | {"selected": _selected(outcome)}
            samples = plan.corpus.splits["evaluation"][:SAMPLE_CLIPS]
            files |= {f"audio/{clip.path.name}": clip.path for clip in samples}
            files["model"] = plan.study.options.out / outcome.model
            if "finished" in (first := store.record(next(last.lineage()))):
                started = first["finished"] - first["seconds"]
            if finished := store.record(last).get("finished"):
                tags["finished"] = datetime.fromtimestamp(finished, UTC).isoformat("T", "seconds")
        # A logged point cannot be replaced, so it waits until no kill can undo its epoch.
        epochs = [row for row in outcome.history if not row.get("provisional")]
        return Run(
            key=key,
            name=cell.label,
            state=state,
            params={"arm": cell.arm, "seed": cell.seed, **cell.settings.flat()},
            tags=tags,
            curves=[{k: row[k] for k in CURVES if k in row} for row in epochs],
            scores={name: score.corpus for name, score in outcome.scores.items()},
            captions=partial(self._captions, outcome),
            files=files,
            started=started,
            seconds=outcome.seconds or sum(row["seconds"] for row in outcome.history),
        )

    def _captions(self, outcome: Outcome) -> list[dict[str, Any]]:
        """MLflow shows the first column once, and beside it the second column of each run."""
        return [
            {
                "clip and references": "\n".join(
                    [clip.name, *(f"({n}) {text}" for n, text in enumerate(clip.captions, 1))]
                ),
                "caption": outcome.captions[index],
                "clip": clip.name,
                "references": "\n".join(clip.captions),
                "loss": outcome.losses[index],
                **{name: score.clips[index] for name, score in outcome.scores.items()},
            }
            for index, clip in enumerate(self._plan.corpus.splits["evaluation"])
        ]


def _selected(outcome: Outcome) -> str:
    """A stage counts its own epochs, and the curves count on from the stages before it."""
    stage = outcome.history[-1]["stage"]
    steps = [row["epoch"] for row in outcome.history if row["stage"] == stage]
    match outcome.selected.split():
        case ["epoch", number]:
            return f"step {steps[int(number) - 1]} (epoch {number} of {stage})"
        case ["average", "of", "the", "last", count, "epochs"]:
            return f"average of steps {steps[-int(count)]} to {steps[-1]}"
    return outcome.selected


def _summary(corpus: Corpus, report: Path, metric: str, arms: dict[str, list[Run]]) -> str:
    """The report's answer and each arm's mean, which show even where MLflow has lost the view."""
    answer = re.sub(r"\\(.)", r"\1", (report / "table.md").read_text("utf-8").split("\n\n")[1])
    means = [
        f"{arm} {fmean(run.scores[metric] for run in runs):.3f} (n={len(runs)})"
        for arm, runs in arms.items()
    ]
    listed = f" Mean {metric}: {', '.join(means)}." if 0 < len(means) <= LISTED_MEANS else ""
    return f"{disclaimer(corpus)} {answer}{listed}".lstrip()
