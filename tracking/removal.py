"""Finding the runs of all studies, and deleting some of them with their artifacts."""

import shutil
import uuid
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from tracking.location import Location
from tracking.run import NAME_LENGTH, legal_text
from tracking.tracker import _discard, _stored


@dataclass(frozen=True)
class StoredRun:
    id: str
    experiment: str
    key: str
    tags: dict[str, str]
    folder: Path | None
    """Of its artifacts. None if a server keeps them."""

    def is_among(self, experiment: str, keys: Collection[str]) -> bool:
        """Keys that are hashes are stored as they are."""
        return self.key in keys and self.experiment == legal_text(experiment, NAME_LENGTH)


def stored_runs(out: Path) -> list[StoredRun]:
    location = Location(out)
    if location.file and not location.file.exists():
        return []
    with location.turn(repair=True) as client:
        from mlflow.entities import ViewType

        return [
            StoredRun(number, experiment.name, key, run.data.tags, location.file and folder)
            for experiment in client.search_experiments(ViewType.ALL)
            for key, run in _stored(client, experiment.experiment_id).items()
            for number in [run.info.run_id]
            for folder in [location.artifacts / number]
        ]


def remove_runs(out: Path, runs: Collection[StoredRun]) -> None:
    """An experiment that has no run left goes too."""
    if not runs:
        return
    with Location(out).turn(repair=False) as client:
        for run in runs:
            if run.folder:
                shutil.rmtree(run.folder, ignore_errors=True)
            _discard(client, client.get_run(run.id))
        for name in {run.experiment for run in runs}:
            experiment = client.get_experiment_by_name(name)
            number = experiment.experiment_id
            if experiment.lifecycle_stage == "active" and not client.search_runs([number]):
                # Under its own name, a later launch would restore it with all of its runs.
                client.rename_experiment(number, f"{name[:200]} (deleted {uuid.uuid4().hex[:6]})")
                client.delete_experiment(number)
