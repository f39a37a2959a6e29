import multiprocessing
import random
import time

import pytest

from tests.tracking.records import Mlflow, cell, launch, steps, sync
from tracking import Tracker

pytestmark = pytest.mark.slow

CELLS, EPOCHS, CLIPS = 16, 4, 50
SPAWN = multiprocessing.get_context("spawn")


def launcher(out, model, report, started):
    """`started` is set when a change begins, so that kills land in the writing."""
    import mlflow.store.tracking.sqlalchemy_store  # noqa: F401

    tracker, database = Tracker(out, "study"), out / "mlflow.db"
    if not database.exists():
        started.set()
    runs = [cell(seed=seed, epochs=0, state="scheduled", scores={}) for seed in range(CELLS)]
    tracker.update(launch(*runs))
    for seed in range(CELLS):
        for epoch in range(1, EPOCHS):
            before = database.stat().st_mtime_ns
            runs[seed] = cell(seed=seed, epochs=epoch, state="running", scores={})
            tracker.update(launch(*runs))
            if database.stat().st_mtime_ns != before:
                started.set()
        runs[seed] = cell(seed=seed, epochs=EPOCHS, clips=CLIPS, files={"model": model})
    tracker.finish(launch(*runs, report=report))
    started.set()


def start(*folders):
    process = SPAWN.Process(target=launcher, args=(*folders, started := SPAWN.Event()))
    process.start()
    process.started = started
    return process


def assert_whole(out):
    mlflow = Mlflow(out)
    runs = mlflow.runs()
    assert sorted(int(run.data.params["seed"]) for run in runs) == list(range(CELLS))
    assert len(mlflow.shown("=one")) == CELLS
    for run in runs:
        assert run.info.status == "FINISHED"
        assert mlflow.steps(run) == steps(EPOCHS)
        assert mlflow.steps(run, "cider_d") == [0]
        assert len(mlflow.captions(run)["data"]) == CLIPS
        assert mlflow.read(run, "model/weights.safetensors") == b"weights"
    assert sum(len(mlflow.artifacts(run, "report")) for run in runs) == 2


def test_kills_at_random_moments_leave_no_trace(tmp_path, model, report):
    out, chance = tmp_path / "runs", random.Random(0)
    for kill in range(14):
        if kill == 3:
            assert list(out.glob(".mlflow-*.new")) or (out / "mlflow.db").exists()
            sync(out)  # the first three were aimed at the migrations
        process = start(out, model, report)
        assert process.started.wait(120)
        time.sleep(chance.uniform(0.1, 0.6) if kill < 3 else chance.uniform(0, 0.2))
        process.kill()
        process.join()
    last = start(out, model, report)
    last.join()
    assert last.exitcode == 0
    assert_whole(out)


def test_two_launchers_that_start_together_make_each_run_once(tmp_path, model, report):
    launchers = [start(tmp_path / "runs", model, report) for _ in range(2)]
    for launcher in launchers:
        launcher.join()
    assert [launcher.exitcode for launcher in launchers] == [0, 0]
    assert_whole(tmp_path / "runs")
