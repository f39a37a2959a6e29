"""Deleting a study or only its models, and keeping all that other studies use."""

import shutil
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from aac.errors import InputError
from ablations.api.sharing import refuse_while_running, used_without_record
from ablations.execution.saved import LOCK, SavedStudy, all_saved, find
from ablations.execution.space import free_model, gain, model_files, readable
from ablations.execution.store import Store
from ablations.stages.stage import WEIGHTS, Stage
from tracking import TrackingError
from tracking.removal import StoredRun, remove_runs, stored_runs


@dataclass(frozen=True)
class Deletion:
    out: Path
    saved: SavedStudy
    models_only: bool
    stages: list[Stage]
    runs: list[StoredRun]
    folders: list[Path]
    kept: dict[str, int]
    """How many of the study's stages each other study uses."""

    @classmethod
    def of(cls, out: Path, name: str, models_only: bool) -> Self:
        saved, studies = find(store := Store(out), name), all_saved(store)
        others = [study for study in studies if study.name != saved.name]
        elsewhere = {name for study in others for name in study.outline}
        refuse_while_running(store, [saved], elsewhere)
        try:
            runs = stored_runs(out)
        except TrackingError as error:
            raise InputError(f"{error} Its runs are needed to know what can go.") from None

        users = {study.name: set(study.outline) for study in others}
        users["a search or a study of version 0.1"] = used_without_record(
            store, saved, studies, runs
        )
        shared = set().union(*users.values())
        stages = [stage for stage in saved.stages.values() if stage.name not in shared]
        cells = {key: cell["last"] for key, cell in saved.cells.items()}
        folders = set(saved.folders).difference(*(study.folders for study in others))
        if models_only:
            # A cell's model is a link to the weights of its last trained stage.
            trained = {stage for stage in stages if stage.phase}
            stages = [s for s in stages if s in trained or s.parents.get("model") in trained]
            names, folders = {stage.name for stage in stages}, set()
            keys = {key for key, last in cells.items() if last in names}
        else:
            keys = set(cells).difference(*(s.cells for s in others if s.title == saved.title))
        there = {name for name, stage in saved.stages.items() if store.done(stage)}
        return cls(
            *(out, saved, models_only),
            stages=[stage for stage in stages if _paths(store, stage, models_only)],
            runs=[run for run in runs if run.is_among(saved.title, keys)],
            folders=[out / folder for folder in sorted(folders) if (out / folder).exists()],
            kept={user: len(names & there) for user, names in users.items() if names & there},
        )

    @property
    def is_empty(self) -> bool:
        return self.models_only and not self._paths()

    def describe(self) -> Iterator[str]:
        if self.is_empty:
            yield f"{self.saved.name} has no models or checkpoints of its own to delete."
        else:
            what = "the models and checkpoints of " * self.models_only
            yield f"Deleting {what}{self.saved.name} frees {readable(gain(self._paths()))}:"
            kinds = Counter(stage.name.partition("-")[0] for stage in self.stages)
            if kinds:
                listed = ", ".join(f"{count} {kind}" for kind, count in sorted(kinds.items()))
                yield f"  {'the weights in these ' * self.models_only}stages: {listed}"
            if runs := [run for run in self.runs if run.folder or not self.models_only]:
                yield f"  {'the models of ' * self.models_only}{len(runs)} MLflow run(s)"
            yield from (f"  {folder}" for folder in self.folders)
        for user, count in self.kept.items():
            yield f"Kept, because {user} uses them too: {count} stage(s)."
        if self.models_only and not self.is_empty:
            yield "Scores, captions, curves and reports stay. Unfinished cells will start again."

    def carry_out(self) -> None:
        """The record goes last, so that an interrupted deletion can be repeated."""
        store = Store(self.out)
        with store.lock(LOCK):
            if Deletion.of(self.out, self.saved.name, self.models_only)._paths() != self._paths():
                raise InputError("Nothing was deleted, because the store has changed. Try again.")
            if self.models_only:
                for path in self._artifacts():
                    path.unlink()
                for stage in reversed(self.stages):
                    free_model(store, stage)
                return
            try:
                remove_runs(self.out, self.runs)
            except TrackingError as error:
                raise InputError(f"{error} Run the command again to finish.") from None
            for stage in reversed(self.stages):
                store.discard(store.path(stage))
                store.discard(store.draft(stage))
            for folder in self.folders:
                shutil.rmtree(folder)
            self.saved.path(store).unlink()

    def _paths(self) -> set[Path]:
        store = Store(self.out)
        own = (path for stage in self.stages for path in _paths(store, stage, self.models_only))
        return {*own, *self._artifacts(), *self.folders}

    def _artifacts(self) -> list[Path]:
        inside = f"artifacts/model/{WEIGHTS}" if self.models_only else ""
        paths = (run.folder / inside for run in self.runs if run.folder)
        return [path for path in paths if path.exists()]


def _paths(store: Store, stage: Stage, models_only: bool) -> list[Path]:
    if models_only:
        return model_files(store, stage)
    return [folder for folder in (store.path(stage), store.draft(stage)) if folder.exists()]
