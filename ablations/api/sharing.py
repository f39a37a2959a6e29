"""Which stages other studies use, and whether anything is running on them."""

import csv
from collections.abc import Collection
from pathlib import Path
from shutil import which

from aac.errors import InputError
from aac.files import read_json
from ablations.execution.saved import SavedStudy, unrecorded_reports
from ablations.execution.store import RECORD, Store
from ablations.stages.stage import Stage, with_ancestors
from tracking.removal import StoredRun


def used_without_record(
    store: Store, saved: SavedStudy, studies: list[SavedStudy], runs: list[StoredRun]
) -> set[str]:
    """The study's stages that a search, or a study of version 0.1, may also use.

    Their reports name their cells' last stages, and their MLflow runs name the trained ones.
    """
    others = [run for run in runs if not any(run.is_among(s.title, s.cells) for s in studies)]
    reports = unrecorded_reports(store, studies)
    if not (others or reports):
        return set()
    known = {name: stage for study in studies for name, stage in study.stages.items()}
    trained = {tuple(run.tags.get("stages", "").split()) for run in others}
    used = {name for names in trained for name in names}
    for folder in reports:
        lasts = _last_stages(folder)
        used |= {s.name for s in with_ancestors(known[name] for name in lasts & known.keys())}
        if lasts - known.keys() and not any(folder.name == run.experiment for run in others):
            # Nothing says what its models started from, so any stage of its time may be meant.
            used |= {name for name, stage in saved.stages.items() if _is_old(store, stage)}
    lasts = {cell["last"] for cell in saved.cells.values()}
    for name, stage in saved.stages.items():
        same_model = tuple(each.name for each in stage.lineage()) in trained
        if same_model if name in lasts else not stage.phase:  # Nothing names their caches.
            used.add(name)
    return used & saved.stages.keys()


def refuse_while_running(
    store: Store, affected: list[SavedStudy], unaffected: Collection[str]
) -> None:
    """Raise if one of these studies runs, or a worker builds a stage that is not `unaffected`."""
    from ablations.execution.slurm import queued

    for saved in affected:
        if which("squeue") and queued(saved.slurm_folders(store.root.parent)):
            raise InputError(f"{saved.name} has Slurm jobs. Stop them with `ablations cancel`.")
        if saved.is_launched(store):
            raise InputError(f"{saved.name} is running. Stop it, or wait until it ends.")
    for draft in store.root.glob("*.draft"):
        if draft.stem not in unaffected and store.is_held(draft.stem):
            raise InputError(f"A worker is running in {draft}. Stop it, or wait until it ends.")


def _last_stages(report: Path) -> set[str]:
    with (report / "results.csv").open(encoding="utf-8", errors="replace", newline="") as file:
        return {Path(row["model"]).parent.name for row in csv.DictReader(file) if row.get("model")}


def _is_old(store: Store, stage: Stage) -> bool:
    """Version 0.1 did not save a stage's inputs."""
    records = [folder / RECORD for folder in (store.path(stage), store.draft(stage))]
    return any(path.exists() and "inputs" not in read_json(path) for path in records)
