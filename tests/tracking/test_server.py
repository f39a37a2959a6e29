import socket
import traceback

import pytest
import sqlalchemy

from tests.servers import free_port, mlflow_server, postgres
from tests.tracking.records import Mlflow, cell, launch, sync
from tracking import Tracker, TrackingError
from tracking.ui import dashboard


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("http://me:hush@127.0.0.1:{port}", "refused"),
        ("http://me:hush/hush@127.0.0.1:{port}", "Percent-encode"),
        ("http://me:[hush]@127.0.0.1:{port}", "Percent-encode"),
        ("postgresql://me:hush@127.0.0.1:{port}/runs", "http://HOST:PORT"),
        ("me:hush@127.0.0.1:{port}", "http://HOST:PORT"),
    ],
)
def test_a_bad_address_is_one_line_without_its_password(tmp_path, monkeypatch, capfd, url, cause):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", url.format(port=free_port()))
    with pytest.raises(TrackingError, match=cause) as caught:
        sync(tmp_path, cell())
    assert "\n" not in str(caught.value)
    assert "hush" not in "".join([*traceback.format_exception(caught.value), *capfd.readouterr()])


@pytest.mark.slow
def test_a_silent_server_is_asked_only_once(tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{silent.getsockname()[1]}")
        with pytest.raises(TrackingError, match="timed out"):
            sync(tmp_path, cell())
        silent.setblocking(False)
        silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()


@pytest.mark.slow
def test_a_tracker_catches_up_once_its_server_is_back(tmp_path, monkeypatch, capfd, model, report):
    port = free_port()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:hush@127.0.0.1:{port}")
    monkeypatch.setattr("tracking.tracker.PAGE", 2)
    tracker = Tracker(tmp_path / "runs", "study")
    files = {"model": model, "audio/a, b#.wav": model / "weights.safetensors"}
    with mlflow_server(tmp_path / "server", port):
        sync(tmp_path / "runs", cell("earlier"), id="earlier")
        tracker.update(launch(cell(epochs=1, state="running", scores={})))
    with pytest.raises(TrackingError, match="refused"):
        tracker.update(launch(cell(files=files)))

    with mlflow_server(tmp_path / "server", port) as url:
        mlflow = Mlflow(url)
        tracker.update(launch(cell(files=files), cell(seed=1, state="running")))
        mlflow.client.delete_experiment(mlflow.experiment().experiment_id)
        scored = cell(files=files, scores={"cider_d": 0.5, "spice": float("nan")})
        link = tracker.finish(launch(scored, cell(seed=1, state="stopped"), report=report))

        assert link.startswith(f"{url}/#/experiments/")
        assert mlflow.shown(link) == ["frozen, seed 0", "frozen, seed 1"]
        stopped, run, earlier = mlflow.runs()
        assert (run.info.status, stopped.info.status) == ("FINISHED", "KILLED")
        assert mlflow.steps(run) == [1, 2, 3]
        assert mlflow.steps(run, "spice") == [0]
        assert len(mlflow.captions(run)["data"]) == 4
        assert mlflow.artifacts(run, "audio") == ["audio/a, b_.wav"]
        assert mlflow.read(run, "model/weights.safetensors") == b"weights"
        assert mlflow.read(run, "report/report.html") == b"first"
        assert mlflow.artifacts(earlier, "report") == []
        links = []
        dashboard(tmp_path / "runs", free_port(), links.append)
        assert links == [f"study: {link}"]
    assert "hush" not in "".join(capfd.readouterr())
    assert not (tmp_path / "runs/mlflow.db").exists()


@pytest.mark.slow
def test_the_test_database_needs_its_password(tmp_path):
    with postgres(tmp_path) as url:
        with sqlalchemy.create_engine(url).connect() as connection:
            assert connection.scalar(sqlalchemy.text("SELECT 6 * 7")) == 42
        wrong = sqlalchemy.make_url(url).set(password="wrong")
        with pytest.raises(sqlalchemy.exc.OperationalError, match="password authentication"):
            sqlalchemy.create_engine(wrong).connect()
