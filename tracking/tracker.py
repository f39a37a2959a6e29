"""Keeps one MLflow experiment equal to the records it is given, through kills and outages."""

import json
import math
import shutil
import socket
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from tracking.errors import reporting
from tracking.launch import Launch, page
from tracking.location import Location
from tracking.run import NAME_LENGTH, OURS, Run, artifacts, legal_name, legal_text, stamp
from tracking.write import OPEN, RECORD, STATUS, tags_of, write

KEY = f"{OURS}key"
STUDY = f"{OURS}study"
OWNER = f"{OURS}owner"
REPORT = f"{OURS}report"
PAGE = 100  # as many runs as a busy server lists in time


class Tracker:
    """Each call is safe to repeat, and fails only with a TrackingError."""

    def __init__(self, out: Path, experiment: str) -> None:
        self._out, self._name = out, legal_text(experiment, NAME_LENGTH)
        self._sent: dict[str, str] = {}
        self._created: int | None = None

    def update(self, launch: Launch) -> None:
        """Write the runs that changed since the last call."""
        if any(self._sent.get(run.key) != run.fingerprint for run in launch.runs):
            location = Location(self._out)
            with location.turn(repair=not self._sent) as client:
                self._sync(location, client, launch)

    def finish(self, launch: Launch) -> str:
        """Compare everything with MLflow, attach the report, and return the launch's link.

        A note beside a local database says what was last written. While neither the launch nor
        the file has changed since, there is nothing to do, and MLflow is not imported.
        """
        location = Location(self._out)
        with reporting(location.name):
            fingerprint = launch.fingerprint()
        if (noted := _read_note(location).get(self._name)) and noted[0] == fingerprint:
            return noted[1]
        self._sent = {}
        with location.turn(repair=True) as client:
            note = _read_note(location)
            link = location.site() + page(self._sync(location, client, launch), launch.id)
            if location.file:
                text = json.dumps({_state(location.file): note | {self._name: [fingerprint, link]}})
                location.file.with_suffix(".synced").write_text(text)
        return link

    def _sync(self, location: Location, client: Any, launch: Launch) -> str:
        sent, self._sent = self._sent, {}  # after a failure, everything is compared again
        experiment = self._experiment(location, client)
        number = experiment.experiment_id
        if experiment.creation_time != self._created:  # the database is new to us
            sent, self._created = {}, experiment.creation_time
        everything = None if sent else _stored(client, number)
        ids = {}
        for run in launch.runs:
            if sent.get(run.key) != run.fingerprint:
                key = legal_name(run.key)
                stored = _stored(client, number, key) if everything is None else everything
                ids[run.key] = _write(location, client, number, launch, run, stored.pop(key, None))
        if everything is not None:
            for other in everything.values():
                if other.info.status in OPEN and not _is_deleted(other) and not _is_live(other):
                    end = other.info.start_time if other.info.status == "SCHEDULED" else None
                    client.set_terminated(other.info.run_id, STATUS["stopped"], end)
            report = _attach(location, client, launch, ids)
            room = 20_000 if location.file else 5_000  # older servers accept no more
            tags = {STUDY: "yes"} | launch.experiment_tags(experiment, ids, report, room)
            for name, value in tags.items():
                if experiment.tags.get(name) != value:
                    client.set_experiment_tag(number, name, value)
        self._sent = {run.key: run.fingerprint for run in launch.runs}
        return number

    def _experiment(self, location: Location, client: Any) -> Any:
        if not (experiment := client.get_experiment_by_name(self._name)):
            root = location.artifacts.as_uri() if location.file else None
            return client.get_experiment(client.create_experiment(self._name, root, {STUDY: "yes"}))
        if experiment.lifecycle_stage == "deleted":
            client.restore_experiment(experiment.experiment_id)
        return experiment


def _stored(client: Any, experiment: str, key: str = "") -> dict[str, Any]:
    """Our runs by key, deleted or not: all of them, or the one with this key."""
    from mlflow.entities import ViewType

    where = f"tags.`{KEY}` = '{key}'" if key else f"tags.`{KEY}` != ''"
    search = [experiment], where, ViewType.ALL, PAGE, ["attributes.start_time"]
    runs = list(found := client.search_runs(*search))
    while found.token:
        runs += (found := client.search_runs(*search, found.token))
    stored: dict[str, Any] = {}
    for run in runs:
        if stored.setdefault(run.data.tags[KEY], run) is not run:
            _discard(client, run)  # a request that timed out but arrived made it twice
    return stored


def _write(
    location: Location, client: Any, experiment: str, launch: Launch, run: Run, stored: Any
) -> str:
    """Create or update one run, and return its id."""
    if stored and _is_deleted(stored):
        client.restore_run(stored.info.run_id)
    if stored and _is_retrained(stored, run):
        _discard(client, stored)
        stored = None
    if not stored:
        tags = tags_of(run) | {KEY: legal_name(run.key), launch.tag: "yes"}
        start = run.started and round(1000 * run.started)
        stored = client.create_run(experiment, start, tags)
    number, status, tags = stored.info.run_id, stored.info.status, stored.data.tags
    if launch.tag not in tags:
        client.set_tag(number, launch.tag, "yes", synchronous=True)
    if status == STATUS["done"] and run.state != "done":
        return number  # another launcher has seen it finish since this record was read
    if run.state == "stopped" and status in OPEN and _is_live(stored):
        return number
    marks = {OWNER: _owner(psutil.Process())} if STATUS[run.state] in OPEN else {}
    if status != STATUS[run.state] or (marks | {RECORD: run.fingerprint}).items() - tags.items():
        write(location, client, stored, run, marks)
    return number


def _attach(location: Location, client: Any, launch: Launch, ids: dict[str, str]) -> str:
    """Keep the report with the launch's first run, and return the address of its folder."""
    if not (launch.report and ids):
        return ""
    holder = client.get_run(number := ids[launch.runs[0].key])
    first = holder.data.tags.get(REPORT, launch.id)  # launches that share it have a folder each
    folder = "report" if first == launch.id else f"report-{launch.id}"
    files, tag = artifacts({folder: launch.report}), f"{REPORT}.{launch.id}"
    if holder.data.tags.get(tag) != stamp(files):
        client.set_tag(number, REPORT, first, synchronous=True)
        shutil.rmtree(location.artifacts / number / "artifacts" / folder, ignore_errors=True)
        location.put(client, number, files)
        client.set_tag(number, tag, stamp(files), synchronous=True)
    return f"#/experiments/{holder.info.experiment_id}/runs/{number}/artifacts/{folder}"


def _discard(client: Any, stored: Any) -> None:
    """Delete a run so that no later launch restores it."""
    client.restore_run(stored.info.run_id)  # MLflow changes the tags of active runs only
    client.delete_tag(stored.info.run_id, KEY)
    client.delete_run(stored.info.run_id)


def _is_deleted(stored: Any) -> bool:
    return stored.info.lifecycle_stage == "deleted"


def _is_retrained(stored: Any, run: Run) -> bool:
    """Whether a stored curve ends on a value that the finished run never had."""
    return run.state == "done" and any(
        math.isfinite(value) and all(row.get(name) != value for row in run.curves)
        for name, value in stored.data.metrics.items()
        if run.curves and name in run.curves[0]
    )


def _owner(process: psutil.Process) -> str:
    return f"{socket.gethostname()} {process.pid} {process.create_time():.0f}"


def _is_live(stored: Any) -> bool:
    """Whether another launcher still looks after a run. One on another machine is assumed to."""
    owner = stored.data.tags.get(OWNER, _owner(psutil.Process()))
    host, pid, _ = owner.rsplit(" ", 2)
    with suppress(psutil.NoSuchProcess):
        other = host == socket.gethostname() and psutil.Process(int(pid))
        return not other or (other != psutil.Process() and _owner(other) == owner)
    return False


def _state(database: Path) -> str:
    return f"{database} {database.stat().st_size} {database.stat().st_mtime_ns}"


def _read_note(location: Location) -> dict[str, list[str]]:
    """For each experiment, the fingerprint and link of its last launch, if the note is current."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        if location.file:
            note = json.loads(location.file.with_suffix(".synced").read_bytes())
            return note[_state(location.file)]
    return {}
