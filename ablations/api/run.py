"""A study from start to end: plan, train what is missing, score, track, report."""

from collections.abc import Callable

from aac.progress import bars, console
from ablations.analysis.scoring import Outcomes
from ablations.api.results import Results
from ablations.api.study import Study
from ablations.execution.job import Job
from ablations.execution.launch import supervise
from ablations.execution.plan import Plan
from ablations.execution.preflight import preflight
from ablations.execution.progress import StageBars
from ablations.report.mlflow_sync import MlflowSync


def run(study: Study) -> Results:
    plan = Plan.of(study)
    outcomes = Outcomes(plan)
    mlflow = MlflowSync(plan, outcomes)
    with outcomes.scorer:
        if missing := plan.missing():
            preflight(missing, plan.corpus, plan.store)
            outcomes.prepare()
            for name, reason in outcomes.unable.items():
                console.print(f"{name} will not be scored in this run: {reason}", style="yellow")
            try:
                train(plan, mlflow.update)
            except BaseException:
                outcomes.stop_scoring()
                mlflow.finish()
                raise
        results = _write(outcomes)
        if link := mlflow.finish(results.folder):
            console.print(f"MLflow, once `make ui` or `ablations ui` runs: {link}")
    return results


def report(study: Study) -> Results:
    outcomes = Outcomes(Plan.of(study))
    with outcomes.scorer:
        return _write(outcomes)


def join(study: Study) -> list[str]:
    """Work on a study that is run elsewhere. Returns the causes of its failures."""
    plan = Plan.of(study)
    if missing := plan.missing():
        preflight(missing, plan.corpus, plan.store)
        train(plan)
    return sorted({error for _, last in plan.cells if (error := plan.store.error(last))})


def train(plan: Plan, *looks: Callable[[], None]) -> None:
    from ablations.execution.queue import Queue

    missing = plan.missing()
    left = sum(not plan.store.done(last) for _, last in plan.cells)
    console.print(f"{plan.title}: {left} of {len(plan.cells)} cells to do.")
    plan.store.create()
    plan.store.reopen(missing)
    Queue(plan).fill()
    job = Job(study=plan.study, precision=plan.precision)
    with bars() as progress:
        update = StageBars(progress, plan.store, missing).update
        supervise(job, len(plan.cells), lambda: bool(plan.workable()), update, *looks)
        update()


def _write(outcomes: Outcomes) -> Results:
    results = Results.written(outcomes.results())
    console.print(f"Report: {results.folder / 'report.html'}")
    return results
