"""Brings one MLflow run up to date with its record. Each step can be interrupted and repeated."""

import json
import math
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

from tracking.location import Location
from tracking.run import NAME_LENGTH, OURS, Run, artifacts, legal, legal_name, legal_text, stamp

STATUS = {
    "scheduled": "SCHEDULED",
    "running": "RUNNING",
    "done": "FINISHED",
    "failed": "FAILED",
    "stopped": "KILLED",
}
OPEN = ("SCHEDULED", "RUNNING")
RECORD = f"{OURS}record"
TAGS = f"{OURS}tags"
FILES = f"{OURS}files"
CAPTIONS = "captions.json"


def tags_of(run: Run) -> dict[str, str]:
    """With a list of their names, which tells them from tags that the user added."""
    tags = legal(run.tags)
    return tags | {
        TAGS: json.dumps(list(tags)),
        "mlflow.runName": legal_text(run.name, NAME_LENGTH),
    }


def write(location: Location, client: Any, stored: Any, run: Run, marks: dict[str, str]) -> None:
    """Add to `stored`, an `mlflow.entities.Run`, what it lacks of `run`, and then tag it."""
    from mlflow.entities import Metric, Param, RunTag

    number, start, data = stored.info.run_id, stored.info.start_time, stored.data
    tags = tags_of(run)
    for name in (set(json.loads(data.tags.get(TAGS, "[]"))) - set(tags)) & set(data.tags):
        client.delete_tag(number, name)
    # MLflow drops a point that it has with the same time, as when a request timed out but arrived.
    points = [
        Metric(name, value, round(1000 * time) if time else start, step)
        for name, value, time, step in _new_points(client, stored, run)
    ]
    params = [Param(*param) for param in legal(run.params).items() if param[0] not in data.params]
    changed = [RunTag(*tag) for tag in tags.items() - data.tags.items()]
    client.log_batch(number, points, params, changed, synchronous=True)

    files = artifacts(run.files)
    marks = marks | {FILES: stamp(files), RECORD: run.fingerprint}
    if files and data.tags.get(FILES) != marks[FILES]:
        location.put(client, number, files)
    if run.state == "done" and (rows := run.captions()):
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, CAPTIONS).write_text(_table(rows), encoding="utf-8")
            location.put(client, number, {CAPTIONS: Path(scratch, CAPTIONS)})
        marks["mlflow.loggedArtifacts"] = json.dumps([{"path": CAPTIONS, "type": "table"}])
    if STATUS[run.state] not in OPEN:
        # A run's start cannot be changed, so its end is what makes its duration the true one.
        client.set_terminated(number, STATUS[run.state], start + round(1000 * run.seconds))
    elif stored.info.status != STATUS[run.state]:
        client.update_run(number, STATUS[run.state])
    # This comes last, so that a run which was interrupted above is written again.
    client.log_batch(number, tags=[RunTag(*tag) for tag in marks.items()], synchronous=True)


def _new_points(client: Any, stored: Any, run: Run) -> Iterator[tuple[str, float, Any, int]]:
    """(metric, value, time, step) of what is not logged yet. A changed score takes a new step."""

    def logged(name: str) -> set[int]:
        if name not in stored.data.metrics:
            return set()
        return {point.step for point in client.get_metric_history(stored.info.run_id, name)}

    for curve in dict.fromkeys(name for row in run.curves for name in row if name != "finished"):
        steps = logged(name := legal_name(curve))
        for step, row in enumerate(run.curves, 1):
            if row.get(curve) is not None and step not in steps:
                yield name, float(row[curve]), row.get("finished"), step
    for score, value in run.scores.items():
        old = stored.data.metrics.get(name := legal_name(score))
        if old is None or not (old == value or (math.isnan(old) and math.isnan(value))):
            yield name, float(value), None, max(logged(name), default=-1) + 1


def _table(rows: Sequence[Mapping[str, Any]]) -> str:
    """Rows as the JSON of `mlflow.log_table`, which itself can only append."""
    columns = list(dict.fromkeys(column for row in rows for column in row))
    data = [[_cell(row.get(column)) for column in columns] for row in rows]
    return json.dumps({"columns": columns, "data": data}, default=float)


def _cell(value: Any) -> Any:
    return None if isinstance(value, Real) and not math.isfinite(value) else value
