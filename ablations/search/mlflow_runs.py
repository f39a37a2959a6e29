"""A search as MLflow shows it: one run for each trial."""

from contextlib import suppress
from typing import Any

from optuna.trial import FrozenTrial, TrialState

from aac.errors import InputError
from aac.files import digest
from ablations.search.findings import Findings
from ablations.search.trials import OBJECTIVE, Trials
from tracking import Launch, Run

STATES = {TrialState.COMPLETE: "done", TrialState.FAIL: "failed", TrialState.PRUNED: "stopped"}
PAGES = {"Importance": "importance.png", "History": "history.png"}


def launch_of(
    trials: Trials, arm: str, unfinished: str, findings: Findings | None = None
) -> Launch:
    """`unfinished` is the state of a trial that has no result yet."""

    def run(trial: FrozenTrial) -> Run:
        state: Any = STATES.get(trial.state, unfinished)
        label = {TrialState.PRUNED: " (pruned)", TrialState.FAIL: " (failed)"}.get(trial.state, "")
        label = " (winner)" if findings and findings.winner == trial.number else label
        params = {"search": trials.name, "trial": trial.number, **trial.params}
        tags = {"trial_state": trial.state.name.lower(), **trial.user_attrs}
        with suppress(InputError):  # A trial fails if its values do not fit together.
            params = trials.settings(trial.params).flat() | params
            # `ablations delete` keeps the stages that a run names.
            tags["stages"] = " ".join(stage.name for stage in trials.last(trial.params).lineage())
        return Run(
            key=digest([trials.name, trial.number]),
            name=f"{arm} trial {trial.number}{label}".strip(),
            state=state,
            params=params,
            tags=tags,
            curves=[{OBJECTIVE: value} for _, value in sorted(trial.intermediate_values.items())],
            scores={"score": trial.value or 0.0} if state == "done" else {},
            started=trial.datetime_start.timestamp() if trial.datetime_start else None,
            seconds=trial.duration.total_seconds() if trial.duration else 0.0,
        )

    # A param cannot change, so a trial is shown only once all its values are chosen.
    searched = trials.study.ranges.keys()
    chosen = [trial for trial in trials.optuna.get_trials(False) if trial.params.keys() >= searched]
    return Launch(
        id=digest(trials.name),
        runs=list(map(run, chosen)),
        metrics=["score"],
        params=list(searched),
        summary=findings.summary if findings else "",
        report=findings.folder if findings else None,
        pages=PAGES,
    )
