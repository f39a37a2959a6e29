"""`--redo`: forgetting the stages that only some arms use, so that they are made again."""

from collections.abc import Collection

from aac.errors import InputError, unknown
from aac.progress import console
from ablations.api.sharing import refuse_while_running
from ablations.execution.plan import Plan
from ablations.execution.saved import LOCK, all_saved, run_key
from ablations.stages.kinds import CACHES
from ablations.stages.stage import Stage, with_ancestors
from tracking import TrackingError
from tracking.removal import remove_runs, stored_runs


def own_stages(plan: Plan, arms: Collection[str]) -> list[Stage]:
    """The stages of these arms that no other arm of the study uses."""
    study = plan.study
    for arm in arms:
        if arm not in study.file.arms:
            raise unknown("arm", arm, study.file.arms)
        if study.options.only and arm not in study.options.only:
            raise InputError(f"--only leaves out {arm!r}, so --redo could not train it again.")
    if not arms:
        return []
    if study.options.only:
        every_arm = study.options.model_copy(update={"only": ()})
        plan = Plan.of(study.model_copy(update={"options": every_arm}), plan.precision)
    further = set(plan.work.goals) - {last for _, last in plan.cells}

    def used(by_these: bool) -> list[Stage]:
        lasts = [last for cell, last in plan.cells if (cell.arm in arms) == by_these]
        models = {last.parents["model"] for last in lasts}
        return with_ancestors([*lasts, *(s for s in further if s.parents["model"] in models)])

    shared = set(used(False))
    return [stage for stage in used(True) if stage not in shared]


def forget(plan: Plan, arms: Collection[str], stages: list[Stage]) -> None:
    """Delete these stages, the caches made from them, and their cells' MLflow runs."""
    store, names = plan.store, {stage.name for stage in stages}
    store.create()
    with store.lock(LOCK):
        studies = all_saved(store)
        users = [study for study in studies if names & study.outline.keys()]
        known = {name: stage for study in studies for name, stage in study.stages.items()}
        caches = [
            stage
            for name, stage in known.items()
            if name.partition("-")[0] in CACHES and names & {s.name for s in stage.lineage()}
        ]
        refuse_while_running(store, users, known.keys() - {n for s in users for n in s.outline})
        keys = {run_key(cell, last) for cell, last in plan.cells if last.name in names}
        out = plan.study.options.out
        try:
            remove_runs(out, [run for run in stored_runs(out) if run.is_among(plan.title, keys)])
        except TrackingError as error:
            console.print(f"{error} Its runs are updated when it is back.", style="yellow")
        for stage in [*reversed(stages), *caches]:
            store.discard(store.path(stage))
            store.discard(store.draft(stage))
    console.print(f"Redoing {', '.join(arms)}. If this is interrupted, resume it without --redo.")
    if not any(stage.phase for stage in stages):
        console.print("Other arms share all of this training. To train it again, redo them too.")
    if others := [study.name for study in users if study.title != plan.title]:
        console.print(
            f"These studies share stages with it, and get the new ones: {', '.join(others)}"
        )
