"""A study from start to end: plan, train what is missing, score, track, report."""

from collections.abc import Callable, Sequence

from aac.errors import InputError
from aac.progress import bars, console
from ablations.analysis.outcomes import Outcomes
from ablations.api import timings
from ablations.api.redo import forget, own_stages
from ablations.api.results import Results
from ablations.execution import reasons
from ablations.execution.breakpoints import no_breakpoints
from ablations.execution.devices import this_machine
from ablations.execution.job import Job
from ablations.execution.launch import supervise, try_devices, try_devices_before_download
from ablations.execution.plan import Plan
from ablations.execution.preflight import preflight
from ablations.execution.progress import StageBars
from ablations.execution.saved import save
from ablations.report.mlflow_sync import MlflowSync
from ablations.stages.stage import Stage
from ablations.study.cells import without_effect
from ablations.study.definition import Definition


def run(study: Definition, debug: bool = False, redo: Sequence[str] = ()) -> Results:
    if debug and (study.options.slurm is not None or study.options.workers == 0):
        raise InputError("--debug trains in this terminal. Leave out --slurm and --workers 0.")
    plan, job, again = _prepare(study, debug, redo)
    outcomes = Outcomes(plan)
    mlflow = MlflowSync(plan, outcomes)
    if redo:
        forget(plan, redo, again)
    with save(plan).launched(plan.store), outcomes.scorer:
        if job:
            outcomes.prepare()
            for name, reason in outcomes.unable.items():
                console.print(f"{name} will not be scored in this run: {reason}", style="yellow")
            missing = plan.missing()
            try:
                _queue(plan)
                _train_here(job) if debug else _train(plan, job, mlflow.update)
            except BaseException:
                outcomes.hurry()
                mlflow.finish()
                raise
            if not debug and study.options.slurm is None and study.options.workers != 0:
                timings.learn(plan, missing)
        reasons.remember(plan)
        return _publish(plan, outcomes, mlflow)


def report(study: Definition) -> Results:
    plan = Plan.of(study)
    outcomes = Outcomes(plan)
    with outcomes.scorer:
        return _publish(plan, outcomes, MlflowSync(plan, outcomes))


def join(study: Definition) -> list[str]:
    """Work on a study that is run elsewhere. Returns the causes of its failures."""
    plan, job, _ = _prepare(study)
    if job:
        with save(plan, is_launch=False).launched(plan.store):
            _queue(plan)
            _train(plan, job)
    return sorted({error for _, last in plan.cells if (error := plan.store.error(last))})


def _prepare(
    study: Definition, debug: bool = False, redo: Sequence[str] = ()
) -> tuple[Plan, Job | None, list[Stage]]:
    """The plan, the job if anything is to be built, and the stages to redo.

    What would stop the study is found here, before `--redo` deletes anything.
    """
    try_devices_before_download(study.options)
    plan = Plan.of(study)
    for warning in without_effect(study, [cell for cell, _ in plan.cells]):
        console.print(warning, style="yellow")
    if not (stages := plan.missing() + own_stages(plan, redo)):
        return plan, None, []
    try_devices(study.options)
    with no_breakpoints():  # The trial step would hide a traceback that --debug is meant to show.
        opened = {} if debug else preflight(stages, plan.corpus, plan.store)
    if opened:
        plan = Plan.of(study, plan.precision)  # The user's code may have downloaded a file again.
    job = Job(study, plan.corpus, plan.precision, plan.work.goals, opened)
    return plan, job, own_stages(plan, redo)


def _queue(plan: Plan) -> None:
    from ablations.execution.queue import Queue

    left = sum(bool(plan.store.missing([last])) for _, last in plan.cells)
    console.print(f"{plan.title}: {left} of {len(plan.cells)} cells to do.")
    for line in filter(None, [plan.corpus.split_source, *reasons.reasons(plan)]):
        console.print(line)
    reasons.remember(plan)
    plan.store.reopen(plan.missing())
    Queue(plan.work).fill()


def _train(plan: Plan, job: Job, track: Callable[[], None] = lambda: None) -> None:
    with bars() as progress:
        update = StageBars(progress, plan.store, plan.missing()).update
        supervise(job, len(plan.cells), lambda: bool(plan.work.workable()), update, track)


def _train_here(job: Job) -> None:
    """With the threads that a worker would have, so that the results are the same."""
    import torch

    from ablations.api.worker_process import work

    slot = this_machine().slots(job.study.options, len(job.goals))[0]
    threads = torch.get_num_threads()
    console.print(f"Training in this process on {slot.device}, in {job.precision}.")
    torch.set_num_threads(slot.threads)
    try:
        work(job, slot.device, debug=True)
    finally:
        torch.set_num_threads(threads)


def _publish(plan: Plan, outcomes: Outcomes, mlflow: MlflowSync) -> Results:
    results = Results.written(outcomes.results())
    save(plan, is_launch=False, report=results.folder)
    console.print(f"Report: {results.folder / 'report.html'}")
    if link := mlflow.finish(results.folder):
        console.print(f"MLflow, once `make ui` or `ablations ui` runs: {link}")
    return results
