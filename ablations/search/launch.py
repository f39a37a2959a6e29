"""Running a search, and what it leaves behind: runs, figures and a study of the winner."""

import time
from pathlib import Path
from typing import Any

import optuna
import tomli_w
from optuna.trial import FrozenTrial, TrialState

from aac.errors import InputError
from aac.files import digest, replacing
from aac.progress import bars, console
from ablations.api.study import Study
from ablations.execution.job import Job
from ablations.execution.launch import supervise
from ablations.execution.preflight import preflight
from ablations.report import figures
from ablations.report.mlflow_sync import Connection
from ablations.report.spreadsheet import write_csv
from ablations.report.wording import REHEARSAL
from ablations.search.trials import OBJECTIVE, Trials
from ablations.study.cells import chosen
from tracking import Run, Tracker

STATES: dict[TrialState, Any] = {TrialState.COMPLETE: "done", TrialState.FAIL: "failed"}


def search(study: Study, budget: int | None, minutes: float | None) -> Path:
    trials = Trials.of(study)
    store = trials.store
    budget = budget or (10_000 if minutes else study.file.search.trials)
    preflight(store.missing(trials.extremes()), trials.corpus, store)
    store.create()
    store.reopen(store.missing([trials.last({})]))
    connection = Connection(study.options.out, trials.title)
    deadline = time.time() + 60 * minutes if minutes else None

    def finished() -> int:
        return sum(trial.state.is_finished() for trial in trials.optuna.get_trials(False))

    try:
        if finished() < budget:
            job = Job(study=study, precision=trials.precision, trials=budget, deadline=deadline)
            with bars() as progress:
                bar = progress.add_task("trials", total=None if minutes else budget)
                supervise(
                    job,
                    budget,
                    lambda: finished() < budget,
                    lambda: progress.update(bar, completed=finished()),
                    lambda: connection.attempt(lambda tracker: _track(tracker, trials, "running")),
                )
    finally:
        link = connection.attempt(lambda tracker: _track(tracker, trials, "stopped"), insist=True)
    winner = _conclude(trials, study.options.out / "reports" / trials.title)
    if link:
        console.print(f"MLflow, once `make ui` or `ablations ui` runs: {link}")
    return winner


def _track(tracker: Tracker, trials: Trials, unfinished: str) -> str:
    tracker.focus(None, [], ["score"], "score")
    for trial in trials.optuna.get_trials(False):
        other = "stopped" if trial.state == TrialState.PRUNED else unfinished
        tracker.sync(_run(trials.name, trial, STATES.get(trial.state, other)))
    return tracker.link()


def _run(search: str, trial: FrozenTrial, state: Any) -> Run:
    return Run(
        key=digest([search, trial.number]),
        name=f"trial {trial.number}",
        state=state,
        params={"search": search, "trial": trial.number, **trial.params},
        tags={"trial_state": trial.state.name.lower(), **trial.user_attrs},
        curves=[{OBJECTIVE: value} for _, value in sorted(trial.intermediate_values.items())],
        scores={"score": trial.value or 0.0} if state == "done" else {},
    )


def _conclude(trials: Trials, folder: Path) -> Path:
    search = trials.optuna
    table = search.trials_dataframe(("number", "value", "state", "params"))
    for trial in search.get_trials(False, (TrialState.FAIL,)):
        console.print(f"Trial {trial.number} failed: {trial.user_attrs['error']}", style="red")
    if not search.get_trials(False, (TrialState.COMPLETE,)):
        raise InputError("No trial has finished, so there is no winner yet.")
    folder.mkdir(parents=True, exist_ok=True)
    write_csv(folder / "trials.csv", table)
    notes = [REHEARSAL] if trials.corpus.synthetic else []
    figures.search(table, _importances(search), folder, notes)

    counts = ", ".join(f"{n} {state.lower()}" for state, n in table.state.value_counts().items())
    console.print(f"Trials: {counts}. Best validation CIDEr-D: {search.best_value:.3f}.", *notes)
    for name, value in search.best_params.items():
        console.print(f"  {name} = {value}")
    path = folder / f"{trials.study.name}-winner.toml"
    with replacing(path) as scratch:
        scratch.write_text(tomli_w.dumps(_rematch(trials.study, search.best_params)), "utf-8")
    return path


def _importances(search: optuna.Study) -> dict[str, float]:
    """By fANOVA, as Optuna's default measure ranks weak settings beside strong ones."""
    if len({trial.value for trial in search.get_trials(False, (TrialState.COMPLETE,))}) < 2:
        return {}
    evaluator = optuna.importance.FanovaImportanceEvaluator(seed=0)
    return optuna.importance.get_param_importances(search, evaluator=evaluator)


def _rematch(study: Study, winner: dict[str, Any]) -> dict[str, Any]:
    """The best of many trials was partly lucky, so it is tested on seeds that none of them saw."""
    return {
        "question": "Do the settings that the search found beat the defaults?",
        "metric": study.file.metric,
        "first_seed": study.seeds[0] + 1,
        "baseline": "defaults",
        "base": chosen(study),
        "arms": {"defaults": {}, "winner": winner},
    }
