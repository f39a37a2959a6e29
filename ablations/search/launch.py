"""Running a search, or one search for each arm, and writing the study that tests what it found."""

import re
import time
from pathlib import Path

from aac.errors import InputError
from aac.files import digest
from aac.progress import bars, console
from ablations.execution.launch import supervise, try_devices, try_devices_before_download
from ablations.execution.preflight import preflight
from ablations.report.mlflow_sync import Connection
from ablations.search import winners
from ablations.search.findings import Findings
from ablations.search.mlflow_runs import launch_of
from ablations.search.trials import Trials
from ablations.study.definition import Definition

MAX_TRIALS = 10_000


def search(
    study: Definition, budget: int | None, minutes: float | None, per_arm: bool = False
) -> Path:
    """Returns the file of a study that tests the winner, or each arm's winner, on fresh seeds."""
    try_devices_before_download(study.options)
    budget = budget or (MAX_TRIALS if minutes else study.file.search.trials)
    if not per_arm:
        trials = Trials.of(study)
        folder = _folder(trials, trials.name)
        best = _search(trials, budget, minutes, folder).params
        return winners.write(folder / f"{study.name}-winner.toml", winners.rematch(study, best))
    if minutes:
        raise InputError("--per-arm gives each arm the same number of trials. Use --trials N.")
    searches = {arm: Trials.of(own) for arm, own in winners.arm_studies(study).items()}
    folder = _folder(next(iter(searches.values())), {a: t.name for a, t in searches.items()})
    for arm in (arm for arm in study.file.arms if arm not in searches):
        console.print(f"Arm {arm!r} reads no setting that [search] varies, so it is not tuned.")
    found = {}
    for number, (arm, trials) in enumerate(searches.items(), 1):
        console.print(f"Arm {number} of {len(searches)}: {arm}")
        own = folder / f"{number}-{re.sub(r'[^0-9A-Za-z.-]+', '_', arm)[:40]}"
        found[arm] = _search(trials, budget, None, own, arm).params
    return winners.write(folder / f"{study.name}-tuned.toml", winners.tuned(study, found))


def _folder(trials: Trials, identity: object) -> Path:
    return trials.study.options.out / "reports" / f"{trials.title}-search-{digest(identity)[:8]}"


def _search(
    trials: Trials, budget: int, minutes: float | None, folder: Path, arm: str = ""
) -> Findings:
    store = trials.store
    try_devices(trials.study.options)
    opened = preflight(store.missing(trials.extremes()), trials.corpus, store)
    store.create()
    store.reopen(store.missing([trials.last({})]))
    mlflow = Connection(trials.study.options.out, trials.title)
    findings = None

    def finished() -> int:
        return sum(trial.state.is_finished() for trial in trials.optuna.get_trials(False))

    try:
        if finished() < budget:
            deadline = time.time() + 60 * minutes if minutes else None
            job = trials.job(opened, budget, deadline)
            with bars() as progress:
                bar = progress.add_task("trials", total=None if minutes else budget)
                supervise(
                    job,
                    budget,
                    lambda: finished() < budget,
                    lambda: progress.update(bar, completed=finished()),
                    lambda: mlflow.update(launch_of(trials, arm, "running")),
                )
        # An arm may have more trials from an earlier command, which would give it an advantage.
        findings = Findings.write(trials, folder, limit=budget if arm else None)
    finally:
        if link := mlflow.finish(launch_of(trials, arm, "stopped", findings)):
            console.print(f"MLflow, once `make ui` or `ablations ui` runs: {link}")
    return findings
