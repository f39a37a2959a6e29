"""A study from start to end: plan, train what is missing, score, track, report."""

from collections.abc import Callable

from aac.progress import bars, console
from ablations.analysis.outcomes import Outcomes
from ablations.api.results import Results
from ablations.execution import reasons
from ablations.execution.job import Job
from ablations.execution.launch import supervise, try_devices, try_devices_before_download
from ablations.execution.plan import Plan
from ablations.execution.preflight import preflight
from ablations.execution.progress import StageBars
from ablations.report.mlflow_sync import MlflowSync
from ablations.study.cells import without_effect
from ablations.study.definition import Definition


def run(study: Definition) -> Results:
    plan, job = _prepare(study)
    outcomes = Outcomes(plan)
    mlflow = MlflowSync(plan, outcomes)
    with outcomes.scorer:
        if job:
            outcomes.prepare()
            for name, reason in outcomes.unable.items():
                console.print(f"{name} will not be scored in this run: {reason}", style="yellow")
            try:
                _train(plan, job, mlflow.update)
            except BaseException:
                outcomes.hurry()
                mlflow.finish()
                raise
        reasons.remember(plan)
        return _publish(outcomes, mlflow)


def report(study: Definition) -> Results:
    plan = Plan.of(study)
    outcomes = Outcomes(plan)
    with outcomes.scorer:
        return _publish(outcomes, MlflowSync(plan, outcomes))


def join(study: Definition) -> list[str]:
    """Work on a study that is run elsewhere. Returns the causes of its failures."""
    plan, job = _prepare(study)
    if job:
        _train(plan, job)
    return sorted({error for _, last in plan.cells if (error := plan.store.error(last))})


def _prepare(study: Definition) -> tuple[Plan, Job | None]:
    """Plan the study, and find what would stop it. There is no job if nothing is missing."""
    try_devices_before_download(study.options)
    plan = Plan.of(study)
    for warning in without_effect(study, [cell for cell, _ in plan.cells]):
        console.print(warning, style="yellow")
    if not plan.missing():
        return plan, None
    try_devices(study.options)
    if opened := preflight(plan.missing(), plan.corpus, plan.store):
        plan = Plan.of(study, plan.precision)  # The user's code may have downloaded a file again.
    return plan, Job(study, plan.corpus, plan.precision, plan.work.goals, opened)


def _train(plan: Plan, job: Job, *looks: Callable[[], None]) -> None:
    from ablations.execution.queue import Queue

    missing, work = plan.missing(), plan.work
    left = sum(bool(plan.store.missing([goal])) for goal in work.goals)
    console.print(f"{plan.title}: {left} of {len(plan.cells)} cells to do.")
    for line in filter(None, [plan.corpus.split_source, *reasons.reasons(plan)]):
        console.print(line)
    reasons.remember(plan)
    plan.store.reopen(missing)
    Queue(work).fill()
    with bars() as progress:
        update = StageBars(progress, plan.store, missing).update
        supervise(job, len(plan.cells), lambda: bool(work.workable()), update, *looks)
        update()


def _publish(outcomes: Outcomes, mlflow: MlflowSync) -> Results:
    results = Results.written(outcomes.results())
    console.print(f"Report: {results.folder / 'report.html'}")
    if link := mlflow.finish(results.folder):
        console.print(f"MLflow, once `make ui` or `ablations ui` runs: {link}")
    return results
