import math
import os
import re
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from tests.tracking.records import Mlflow, cell, launch, sync
from tracking import Tracker, TrackingError

ROOT = Path(__file__).parents[2]


def test_a_finished_cell_is_one_run_with_all_of_its_record(out, model):
    sync(out, cell(files={"model": model}))
    mlflow = Mlflow(out)
    run = mlflow.only()
    assert (run.info.run_name, run.info.status) == ("frozen, seed 0", "FINISHED")
    assert run.data.params == {"arm": "frozen", "seed": "0", "train.lr": "0.0001"}
    assert run.data.metrics == {"cider_d": 0.5, "train_loss": 0.5, "validation_loss": 2 / 3}
    assert run.data.tags["commit"] == "abc"
    assert mlflow.steps(run) == [1, 2, 3]
    assert mlflow.read(run, "model/weights.safetensors") == b"weights"
    table = mlflow.client.load_table(run.info.experiment_id, "captions.json")
    assert list(table.columns) == ["clip", "caption", "references", "loss"]
    assert list(table.iloc[1]) == [
        "001.wav",
        "frozen hears rain 1",
        "rain falls\na storm passes",
        2.5,
    ]


@pytest.mark.parametrize(("state", "status"), [("failed", "FAILED"), ("stopped", "KILLED")])
def test_an_unfinished_run_resumes_as_the_same_run(out, state, status):
    mlflow = Mlflow(out)
    sync(out, cell(epochs=2, state=state, scores={}, tags={"error": "NaN loss"}))
    first = mlflow.only()
    assert (first.info.status, first.data.tags["error"]) == (status, "NaN loss")
    mlflow.client.set_tag(first.info.run_id, "mine", "keep")

    tracker = Tracker(out, "study")
    tracker.update(launch(cell(epochs=3, state="running", scores={})))
    assert mlflow.only().info.status == "RUNNING"
    tracker.finish(launch(cell(epochs=5)))
    run = mlflow.only()
    assert (run.info.run_id, run.info.status) == (first.info.run_id, "FINISHED")
    assert mlflow.steps(run) == [1, 2, 3, 4, 5]
    assert "error" not in run.data.tags
    assert run.data.tags["mine"] == "keep"


def test_later_scores_replace_the_captions(out):
    sync(out, cell())
    ended = Mlflow(out).only().info.end_time
    later = cell(
        scores={"cider_d": 0.5, "spice": 0.1},
        captions=lambda: [{"clip": "007", "caption": "rain", "spice": 0.1}],
    )
    sync(out, later)
    mlflow = Mlflow(out)
    run = mlflow.only()
    assert mlflow.captions(run)["data"] == [["007", "rain", 0.1]]
    assert mlflow.steps(run, "cider_d") == mlflow.steps(run, "spice") == [0]
    assert run.info.end_time == ended


def test_a_corrected_score_is_the_one_shown_even_if_lower(out):
    sync(out, cell(scores={"cider_d": 0.5}))
    sync(out, cell(scores={"cider_d": 0.4}))
    assert Mlflow(out).only().data.metrics["cider_d"] == 0.4


def test_a_launcher_with_an_older_record_does_not_reopen_a_finished_run(out):
    slow = Tracker(out, "study")
    slow.update(launch(cell(epochs=1, state="running", scores={})))
    sync(out, cell())
    slow.update(launch(cell(epochs=2, state="running", scores={})))
    slow.finish(launch(cell(epochs=2, state="stopped", scores={})))
    mlflow = Mlflow(out)
    assert mlflow.only().info.status == "FINISHED"
    assert mlflow.steps(mlflow.only()) == [1, 2, 3]


def test_a_run_has_the_times_of_its_training(out):
    curves = [{"train_loss": 1.0, "finished": 1e9 + 8}, {"train_loss": 0.5, "finished": 1e9 + 20}]
    sync(out, cell(curves=curves, started=1e9, seconds=20))
    mlflow = Mlflow(out)
    run = mlflow.only()
    assert (run.info.start_time, run.info.end_time) == (1e12, 1e12 + 20_000)
    points = mlflow.client.get_metric_history(run.info.run_id, "train_loss")
    assert sorted(point.timestamp for point in points) == [1e12 + 8000, 1e12 + 20_000]
    assert "finished" not in run.data.metrics


def test_a_cell_that_was_trained_again_does_not_keep_its_old_curves(out):
    for launches, score in enumerate([0.5, 0.7, 0.7]):
        sync(out, cell(score=score), summary=str(launches))
    mlflow = Mlflow(out)
    points = mlflow.client.get_metric_history(mlflow.only().info.run_id, "train_loss")
    assert sorted(point.value for point in points) == [1.7 / 3, 1.7 / 2, 1.7]


def test_runs_are_stopped_once_their_launcher_is_dead_and_not_before(out):
    code = """if True:
        import sys
        from pathlib import Path
        from tests.tracking.records import Tracker, cell, launch
        runs = cell("shared", state="running"), cell("own", state="scheduled")
        Tracker(Path(sys.argv[1]), "study").update(launch(*runs, id="other"))
        print(flush=True)
        input()
    """

    def states(summary):
        sync(out, cell("shared", state="stopped"), summary=summary)
        return {run.data.params["arm"]: run.info.status for run in Mlflow(out).runs()}

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code, out], cwd=ROOT, **pipes) as other:
        other.stdout.readline()
        assert states("first") == {"shared": "RUNNING", "own": "SCHEDULED"}
        other.kill()
    assert states("second") == {"shared": "KILLED", "own": "KILLED"}


def test_a_cell_of_two_studies_shows_in_both_and_its_model_is_stored_once(out, model):
    for study in ("one", "two"):
        sync(out, cell(files={"model": model}), study=study)
    assert Mlflow(out).only("one").info.run_id != Mlflow(out).only("two").info.run_id
    assert (model / "weights.safetensors").stat().st_nlink == 3


def test_a_launch_with_nothing_new_neither_imports_mlflow_nor_reads_captions(out, report):
    link = sync(out, cell(), report=report)
    sync(out, cell(), study="a later study")
    code = """if True:
        import sys
        from pathlib import Path
        from tests.tracking.records import cell, sync
        print(sync(Path(sys.argv[1]), cell(captions=None), report=Path(sys.argv[2])))
        assert "mlflow" not in sys.modules
    """
    said = subprocess.check_output([sys.executable, "-c", code, out, report], cwd=ROOT, text=True)
    assert said.strip() == link


@pytest.mark.parametrize("note", ["", "[]", '{"a": '])
def test_a_damaged_note_is_ignored(out, note):
    (out / "mlflow.synced").write_text(note)
    sync(out, cell())
    assert Mlflow(out).only().info.status == "FINISHED"


def test_odd_names_and_values_are_kept_apart_and_readable(out):
    params = {"f(x)": 1, "f[x]": 2, "../up": None, "k" * 300: "v" * 7000, "db": "pg://me:hush@host"}
    params |= {f"p{n}": n for n in range(150)}
    odd = cell(
        key="it's 100%",
        name="<b>\0\udcff",
        params=params,
        tags={"error": "Traceback " + "x" * 9000 + " the cause"},
        curves=[{"loss@1": math.nan}, {"loss@1": math.inf}],
        scores={"cider_d": math.nan},
        captions=lambda: [{"clip": "a", "loss": math.nan}],
    )
    for _ in range(2):
        sync(out, odd, study="a 'study'")
    mlflow = Mlflow(out)
    run = mlflow.only("a 'study'")
    assert len(run.data.params) == len(params)
    assert run.data.params["db"] == "pg://me:***@host"
    assert run.data.tags["error"].endswith("the cause")
    assert math.isnan(run.data.metrics["cider_d"])
    assert mlflow.captions(run)["data"] == [["a", None]]


def test_a_param_keeps_its_first_value(out):
    sync(out, cell(state="stopped", params={"weights": "/old/a.pth"}))
    sync(out, cell(params={"weights": "/new/a.pth"}))
    run = Mlflow(out).only()
    assert (run.info.status, run.data.params) == ("FINISHED", {"weights": "/old/a.pth"})


@pytest.mark.parametrize("what", ["run", "experiment"])
def test_what_was_deleted_in_the_ui_comes_back(out, what):
    sync(out, cell())
    mlflow = Mlflow(out)
    info = mlflow.only().info
    getattr(mlflow.client, f"delete_{what}")(getattr(info, f"{what}_id"))
    sync(out, cell())
    assert mlflow.only().info.run_id == info.run_id


def test_a_twin_left_by_a_lost_answer_is_removed(out):
    sync(out, cell())
    mlflow = Mlflow(out)
    info = mlflow.only().info
    mlflow.client.create_run(info.experiment_id, tags={"mlflow.ablations.key": "frozen-0"})
    sync(out, cell())
    assert mlflow.only().info.run_id == info.run_id


def test_a_database_deleted_during_a_study_is_filled_again(out):
    tracker = Tracker(out, "study")
    tracker.update(launch(cell(seed=0)))
    (out / "mlflow.db").unlink()
    (out / ".mlflow-0.new").write_bytes(b"half of a database, from a killed launch")
    tracker.update(launch(cell(seed=0), cell(seed=1)))
    assert Mlflow(out).shown("=one") == ["frozen, seed 0", "frozen, seed 1"]
    assert not list(out.glob(".mlflow-*"))


def test_a_copied_folder_keeps_its_artifacts_and_leaves_the_original_alone(out, model, tmp_path):
    sync(out, cell(files={"model": model}))
    sync(out, cell(), study="other")
    copy = shutil.copytree(out, tmp_path / "my laptop é" / "runs")
    shutil.rmtree(out)
    sync(copy, cell(seed=1, files={"model": model}))
    mlflow = Mlflow(copy)
    assert [mlflow.artifacts(run) for run in mlflow.runs()] == [["captions.json", "model"]] * 2
    assert mlflow.artifacts(mlflow.only("other")) == ["captions.json"]
    assert not out.exists()


def test_each_link_has_its_own_runs_report_and_summary(out, report):
    first = sync(out, cell("a"), cell("b"), id="first", report=report, summary="b wins")
    (report / "report.html").unlink()
    (report / "report.html").write_text("second")
    second = sync(out, cell("a"), cell("c"), id="second", report=report, summary="c wins")
    mlflow = Mlflow(out)
    assert mlflow.shown(first) == ["a, seed 0", "b, seed 0"]
    assert mlflow.shown(second) == ["a, seed 0", "c, seed 0"]
    assert second.startswith("http://127.0.0.1:5000/#/experiments/")
    lines = mlflow.description().split("\n\n")
    for line, name, summary in zip(lines, ["second", "first"], ["c wins", "b wins"], strict=True):
        run, path = re.search(r"runs/(\w+)/artifacts/(.*?)\)", line).groups()
        assert mlflow.read(mlflow.client.get_run(run), path) == name.encode()
        assert f"={name})" in line and summary in line


def test_a_new_report_of_the_same_runs_replaces_the_old_and_keeps_the_users_note(out, report):
    mlflow = Mlflow(out)
    sync(out, cell(), report=report, summary="old *answer*")
    note = mlflow.description() + " Mine"
    mlflow.client.set_experiment_tag(mlflow.experiment().experiment_id, "mlflow.note.content", note)
    (report / "table.tex").unlink()
    sync(out, cell(), report=report, summary="new")
    assert mlflow.artifacts(mlflow.only(), "report") == ["report/report.html"]
    assert mlflow.description().endswith("*new*\n\nMine")
    assert "old" not in mlflow.description()


def test_the_captions_links_cover_every_arm_ten_at_a_time(out):
    runs = [cell(f"arm {n:02}", epochs=0) for n in range(12)]
    sync(out, *runs, compared=[run.key for run in runs])
    mlflow = Mlflow(out)
    pages = [
        mlflow.shown(view) for view in re.findall(r"=one-captions[-\d]*", mlflow.description())
    ]
    assert pages == [[run.name for run in part] for part in (runs[:10], runs[10:])]


def test_a_write_that_fails_half_way_is_one_line_and_is_finished_later(out, model, capfd):
    tracker, run = Tracker(out, "study"), cell(files={"model": model})
    (out / "mlartifacts").write_text("in the way")
    with pytest.raises(TrackingError, match=r"^MLflow at .*mlflow\.db: .*mlartifacts.*\Z"):
        tracker.update(launch(run))
    (out / "mlartifacts").unlink()
    tracker.update(launch(run))
    mlflow = Mlflow(out)
    assert mlflow.steps(mlflow.only()) == [1, 2, 3]
    assert mlflow.artifacts(mlflow.only()) == ["captions.json", "model"]
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("damage", ["cut off", "empty", "overwritten"])
def test_a_damaged_database_is_set_aside_and_filled_again(
    out, capfd, damage, monkeypatch, database
):
    sync(out, cell())
    whole = (out / "mlflow.db").read_bytes()
    broken = {"cut off": whole[: len(whole) // 2], "empty": b"", "overwritten": b"text" * 999}
    (out / "mlflow.db").write_bytes(broken[damage])
    if damage != "cut off":  # one test of the migrations is enough
        monkeypatch.setattr("tracking.database.create", partial(shutil.copy, database))
    sync(out, cell())
    assert Mlflow(out).only().info.status == "FINISHED"
    (aside,) = out.glob("mlflow.db.damaged-*")
    assert aside.read_bytes() == broken[damage]
    (line,) = capfd.readouterr().err.splitlines()
    assert aside.name in line


def test_another_file_in_the_tracking_uri_is_named_and_left_alone(tmp_path, monkeypatch):
    (tmp_path / "results.csv").write_text("not SQLite " * 100)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path.as_posix()}/results.csv")
    with pytest.raises(TrackingError, match=r"results\.csv: .* not a database"):
        sync(tmp_path, cell())
    assert (tmp_path / "results.csv").read_text().startswith("not SQLite")


def test_a_sqlite_file_in_the_tracking_uri_is_honoured(out, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{out.as_posix()}/mlflow.db")
    sync(tmp_path / "elsewhere", cell())
    assert Mlflow(out).only().info.status == "FINISHED"


def test_telemetry_is_off_whatever_the_environment_says(out, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "false")
    sync(out)
    assert os.environ["MLFLOW_DISABLE_TELEMETRY"] == "true"
