"""Studies on hardware that fails, and on real servers."""

import contextlib
import json
import random
import signal
import time
from pathlib import Path

import optuna
import pytest

from tests.commands import (
    ablations,
    kill_all,
    mlflow_runs,
    results,
    start,
    wait_for,
    workers_of,
    write_study,
)
from tests.servers import free_port, mlflow_server, postgres

pytestmark = pytest.mark.slow
EPOCHS = {"pretrain.epochs": 20, "train.epochs": 40, "finetune.epochs": 20}


@pytest.fixture(scope="module")
def study(tones, tmp_path_factory):
    path = write_study(tmp_path_factory.mktemp("study") / "faults.toml", EPOCHS, seeds=3)
    return [path, "--data", tones, "--preset", "small"]


@pytest.fixture(scope="module")
def undisturbed(study, tmp_path_factory):
    out = tmp_path_factory.mktemp("undisturbed")
    ablations("run", *study, "--out", out, "--workers", 2)
    return outputs(out)


def outputs(out):
    """Scores, and each clip's caption and loss to the last bit."""
    rows = results(out)
    return rows, [(out / row["model"]).with_name("captions.json").read_text() for row in rows]


def records(out):
    for path in [*out.glob("store/*/status.json"), *out.glob("store/*/stage.json")]:
        with contextlib.suppress(FileNotFoundError):
            yield json.loads(path.read_text())


def epochs_done(out):
    return sum(len(record.get("history", [])) for record in records(out))


def midway(record):
    return bool(record.get("history")) and record.get("share", 1) < 0.8


def as_in_a_terminal():
    """Under a script's background job, a new process ignores SIGINT until it has started up."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def assert_tracked_once(uri, tmp_path):
    client, runs = mlflow_runs(uri)
    assert [run.info.status for run in runs] == ["FINISHED"] * 6
    assert len({run.info.run_name for run in runs}) == 6
    for run in runs:
        steps = [point.step for point in client.get_metric_history(run.info.run_id, "train_loss")]
        assert sorted(steps) == list(range(1, 41 if run.data.params["arm"] == "frozen" else 61))
        table = client.download_artifacts(run.info.run_id, "captions.json", tmp_path)
        assert len(json.loads(Path(table).read_text())["data"]) == 6


def test_twenty_kills_at_random_moments_change_nothing(study, undisturbed, tmp_path):
    rng, out = random.Random(0), tmp_path / "runs"
    arguments = ["run", *study, "--out", out, "--workers", 2]
    moments = [(out / "store").exists, (out / "store/queue.db").exists, (out / "mlflow.db").exists]
    for kill in range(20):
        goal = epochs_done(out) + rng.randint(1, 8)
        launcher = start(*arguments, preexec_fn=as_in_a_terminal)
        if kill < len(moments):
            wait_for(moments[kill])
        elif kill % 4 == 3:
            time.sleep(rng.uniform(0.2, 3))
        else:
            wait_for(lambda goal=goal: epochs_done(out) >= goal)
        time.sleep(rng.uniform(0, 0.1))
        assert launcher.poll() is None, "the study ended before it was killed twenty times"
        if how := rng.choice([None, None, signal.SIGKILL, signal.SIGTERM, signal.SIGINT]):
            launcher.send_signal(how)
            said = launcher.communicate()
            assert launcher.returncode, f"kill {kill} ({how.name}) was ignored: {said[1]}"
        else:
            kill_all(launcher)
    ablations(*arguments)
    assert outputs(out) == undisturbed
    assert_tracked_once(f"sqlite:///{out}/mlflow.db", tmp_path)


def test_two_launches_share_the_work_and_a_killed_worker_is_replaced(study, undisturbed, tmp_path):
    out = tmp_path / "runs"
    launchers = [start("run", *study, "--out", out, "--workers", 2) for _ in range(2)]
    wait_for(lambda: epochs_done(out) > 10)
    workers_of(launchers[0])[0].kill()
    logs = [launcher.communicate() for launcher in launchers]
    assert [launcher.returncode for launcher in launchers] == [0, 0], logs
    assert outputs(out) == undisturbed
    assert_tracked_once(f"sqlite:///{out}/mlflow.db", tmp_path)


def test_separate_workers_on_postgres_and_an_mlflow_server(study, tmp_path):
    out = tmp_path / "runs"
    with postgres(tmp_path / "db") as database, mlflow_server(tmp_path / "mlflow") as server:
        env = {"OPTUNA_STORAGE": database, "MLFLOW_TRACKING_URI": server}
        launcher = start("run", *study, "--out", out, "--workers", 0, env=env)
        doomed, survivor = (
            start(
                "worker", *study, "--out", out, "--workers", 1, env=env | {"OMP_NUM_THREADS": "1"}
            )
            for _ in range(2)
        )
        wait_for(lambda: sum(map(midway, records(out))) == 2)
        kill_all(doomed)
        said = "".join(survivor.communicate() + launcher.communicate())
        assert (survivor.returncode, launcher.returncode) == (0, 0), said

        (summary,) = optuna.get_all_study_summaries(database)
        trials = optuna.load_study(study_name=summary.study_name, storage=database).trials
        complete = [t.user_attrs["stage"] for t in trials if t.state.name == "COMPLETE"]
        assert sorted(complete) == sorted({trial.user_attrs["stage"] for trial in trials})
        assert [t.state.name for t in trials if t.state.name != "COMPLETE"] == ["FAIL"]
        assert_tracked_once(server, tmp_path)
    password = database.split(":")[2].split("@")[0]
    written = [path.read_bytes() for path in tmp_path.glob("[rm]*/**/*.*") if path.is_file()]
    assert password not in said and not any(password.encode() in data for data in written)
    assert not (out / "store/queue.db").exists() and not (out / "mlflow.db").exists()

    refused = ablations("run", *study, "--out", out, "--seeds", 4, env=env, status=1).stderr
    assert "Cannot open Optuna's storage" in refused and password not in refused


def test_mlflow_catches_up_after_its_server_went_away(study, undisturbed, tmp_path):
    out, port = tmp_path / "runs", free_port()
    with mlflow_server(tmp_path / "mlflow", port) as server:
        env = {"MLFLOW_TRACKING_URI": server}
        launcher = start("run", *study, "--out", out, "--workers", 2, env=env)
        wait_for(lambda: mlflow_runs(server)[1])
    assert "Nothing is lost" in launcher.communicate()[1] and launcher.returncode == 0
    assert outputs(out) == undisturbed
    with mlflow_server(tmp_path / "mlflow", port):
        ablations("run", *study, "--out", out, env=env)
        assert_tracked_once(server, tmp_path)
