"""Whole studies, through the command line and through Python."""

import csv
import os
import shutil
import signal
import subprocess
import sys
import tomllib

import optuna
import pytest

from aac import Captioner
from aac.errors import InputError
from tests.commands import (
    ARMS,
    PLAIN_METRICS,
    ablations,
    mlflow_runs,
    results,
    start,
    wait_for,
    workers_of,
    write_study,
)
from tests.tiny import write_tone


@pytest.fixture(scope="module")
def finished(tones, tmp_path_factory):
    """The arguments and the folder of a study that has run."""
    folder = tmp_path_factory.mktemp("study")
    study = write_study(folder / "depth.toml", seeds=2)
    arguments = [study, "--data", tones, "--preset", "small", "--out", folder / "runs"]
    first = ablations("run", *arguments)
    assert "meteor will not be scored" in first.stderr.split("cells to do")[0]
    return arguments, folder / "runs"


@pytest.fixture(scope="module")
def model(finished):
    return finished[1] / results(finished[1])[-1]["model"]


def stamps(out):
    return {path: path.stat().st_mtime_ns for path in out.glob("store/*/weights.safetensors")}


def test_a_study_leaves_a_row_and_a_whole_mlflow_run_per_cell(finished):
    _, out = finished
    rows = results(out)
    assert [(row["arm"], row["seed"]) for row in rows] == [(a, s) for a in ARMS for s in "01"]
    client, runs = mlflow_runs(f"sqlite:///{out}/mlflow.db")
    assert [run.info.status for run in runs] == ["FINISHED"] * 4
    (run,) = (run for run in runs if run.info.run_name == "last-1 seed 1")
    assert run.data.metrics["cider_d"] == pytest.approx(float(rows[-1]["cider_d"]))
    assert run.data.params["finetune.blocks"] == "1"
    assert {"commit", "data", "device", "version.torch"} <= run.data.tags.keys()
    steps = [point.step for point in client.get_metric_history(run.info.run_id, "train_loss")]
    assert sorted(steps) == [1, 2, 3, 4, 5]
    artifacts = {file.path for file in client.list_artifacts(run.info.run_id)}
    assert {"model", "audio", "captions.json"} <= artifacts


def test_running_again_trains_nothing_and_needs_no_torch(finished):
    arguments, out = finished
    before = stamps(out), results(out)
    again = ablations("run", *arguments, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert (stamps(out), results(out)) == before
    assert "Does it help?" in again.stdout and "floor" in again.stdout
    assert " torch\n" not in again.stderr
    assert "4 of 4 cells are done" in ablations("plan", *arguments).stdout


def test_plan_counts_and_prices_only_what_is_new(finished):
    said = ablations("plan", *finished[0], "--set", "beam.size=2", "beam.max_words=5").stdout
    table = {line.split()[0]: line.split()[1:5] for line in said.splitlines()}
    assert table["train"] == ["2", "2", "2", "0"]
    assert table["captions"] == ["4", "0", "0", "4"]
    assert "Left: about" in said


def test_plan_takes_the_times_of_the_last_run_after_a_caption_is_edited(finished, tones, tmp_path):
    arguments, _ = finished
    data = shutil.copytree(tones, tmp_path / tones.name)
    table = next(data.glob("*development*.csv"))
    table.write_text(table.read_text().replace(" tone", " beep", 1))
    edited = [data if each == tones else each for each in arguments]
    said = ablations("plan", *edited, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "the captions of the development split changed" in said.stdout
    assert " torch\n" not in said.stderr
    assert "0 of 4 cells are done" in said.stdout and "Left: about" in said.stdout


def test_python_runs_from_a_script_without_a_main_guard(finished, tones, tmp_path):
    arguments, out = finished
    out = shutil.copytree(out, tmp_path / "moved")
    (tmp_path / "script.py").write_text(
        "from ablations import Study\n"
        f"study = Study.load({str(arguments[0])!r}, data={str(tones)!r}, preset='small',\n"
        "                   out='moved', seeds=3, only=['frozen'])\n"
        "results = study.run()\n"
        "print(len(results.table()), len(results.scores), len(results.captions()))\n"
    )
    before = stamps(out)
    script = subprocess.run(
        [sys.executable, "script.py"],
        cwd=tmp_path,
        env=os.environ | PLAIN_METRICS,
        capture_output=True,
        text=True,
    )
    assert script.stdout.split() == ["1", "3", "18"], script.stderr
    assert before.items() < stamps(out).items()


def test_a_diverging_arm_fails_alone_and_is_tried_again(finished, tones, tmp_path):
    out = shutil.copytree(finished[1], tmp_path / "runs", ignore=shutil.ignore_patterns("reports"))
    study = write_study(tmp_path / "s.toml", seeds=2, arms=ARMS | {"wild": {"finetune.lr": 1e30}})
    for _ in range(2):
        arguments = [study, "--data", tones, "--preset", "small", "--out", out]
        failed = ablations("run", *arguments, status=1)
        assert "2 of 6 cells to do" in failed.stderr and "the loss is nan" in failed.stderr
    assert [row["state"] for row in results(out)] == ["done"] * 4 + ["failed"] * 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--set", "train.epoch=1"], "Did you mean 'train.epochs'?"),
        (["--set", "train.epochs=many"], "train.epochs = 'many'"),
        (["--data", "nowhere"], "No corpus at 'nowhere'"),
        (["--set", "encoder.weights=gone.pth"], "gone.pth is not a file"),
        (["--set", f"encoder.weights={__file__}"], "is not a torch or safetensors file"),
        (["--devices", "cuda:99"], "no device 'cuda:99'"),
    ],
)
def test_bad_input_is_a_short_error_before_any_training(tones, tmp_path, options, message):
    arguments = ["finetune", "--preset", "small", "--data", tones, "--out", tmp_path / "runs"]
    error = ablations("run", *arguments, *options, status=1).stderr
    assert message in error and len(error.splitlines()) == 1
    assert not (tmp_path / "runs").exists()


def test_check_lists_every_problem_at_once(tones, tmp_path):
    data = shutil.copytree(tones, tmp_path / "data")
    assert "Nothing stops a study" in ablations("check", data).stdout
    (data / "development" / "1.wav").unlink()
    (data / "validation" / "2.wav").write_text("not sound")
    shutil.copy(data / "development" / "3.wav", data / "evaluation" / "4.wav")
    said = ablations("check", data, "--set", "features.kind=cqt", status=1).stdout
    for cause in ("Missing audio", "Unusable audio", "two splits", "do not fit", "Java", "disk"):
        assert cause in said


@pytest.mark.parametrize("how", ["terminate", "kill"])
def test_workers_end_with_their_launcher(tones, tmp_path, how):
    study = write_study(tmp_path / "s.toml", {"train.epochs": 10_000}, seeds=1)
    launcher = start("run", study, "--data", tones, "--preset", "small", "--out", tmp_path)
    wait_for(lambda: list(tmp_path.glob("store/train-*/checkpoint.safetensors")))
    workers = workers_of(launcher)
    getattr(launcher, how)()
    launcher.communicate()
    wait_for(lambda: all(not w.is_running() or w.status() == "zombie" for w in workers), 30)
    if how == "terminate":
        assert launcher.returncode == 128 + signal.SIGINT
        _, runs = mlflow_runs(f"sqlite:///{tmp_path}/mlflow.db")
        assert "RUNNING" not in {run.info.status for run in runs}


def test_caption_writes_a_dcase_submission_and_passes_over_bad_files(model, tones, tmp_path):
    folder = shutil.copytree(tones / "evaluation", tmp_path / "audio")
    (folder / "broken.wav").write_text("not sound")
    write_tone(folder / "a, short one.wav", 200, 0.01)
    said = ablations("caption", model, folder, status=1)
    header, *rows = csv.reader(said.stdout.splitlines())
    assert header == ["file_name", "caption_predicted"]
    assert [name for name, _ in rows] == [*(f"{i}.wav" for i in range(6)), "a, short one.wav"]
    assert rows[0][1] == Captioner.load(model).caption(folder / "0.wav")
    assert "broken.wav" in said.stderr and len(said.stderr.splitlines()) == 1


def test_every_real_audio_file_is_captioned_or_gets_a_reason(model, shared):
    folder = shared / "data" / "audio-formats"
    files = [path for path in folder.rglob("*.*") if "LICENSE" not in path.name]
    said = ablations("caption", model, folder, status=1)
    assert len(said.stderr.splitlines()) == 3  # the empty file and the two big-endian ones
    assert len(said.stdout.splitlines()) == 1 + len(files) - 3


def test_a_long_recording_gets_timed_captions(model, tmp_path):
    write_tone(tmp_path / "long.wav", 900, 130)
    with pytest.raises(InputError, match="timed"):
        Captioner.load(model).caption(tmp_path / "long.wav")
    rows = list(csv.DictReader(ablations("caption", model, tmp_path).stdout.splitlines()))
    assert [row["start"] for row in rows[1:]] == [row["end"] for row in rows[:-1]]
    assert (rows[0]["start"], rows[-1]["end"]) == ("0.00", "130.00")
    vtt = ablations("caption", model, tmp_path, "--vtt", "--window", 65).stdout.splitlines()
    assert (vtt[0], vtt[5]) == ("WEBVTT", "00:01:05.000 --> 00:02:10.000")


def test_a_model_runs_the_code_it_names_only_when_trusted(model, tmp_path, monkeypatch):
    copy = shutil.copytree(model, tmp_path / "model")
    description = copy / "model.json"
    description.write_text(description.read_text().replace('"cnn10"', '"their_net:cnn10"'))
    (tmp_path / "their_net.py").write_text("from aac.models.encoders.parts import Cnn10 as cnn10\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match="--trust-code"):
        Captioner.load(copy)
    assert "their_net" not in sys.modules
    Captioner.load(copy, trust_code=True)
    assert "their_net" in sys.modules


def test_a_search_resumes_extends_and_never_sees_the_evaluation_split(tones, tmp_path):
    ranges = {"train.lr": {"log": [1e-5, 1e-2]}, "finetune.blocks": {"integer": [0, 1]}}
    ranges |= {"beam.normalize": {"choice": [False, True]}, "trials": 4}
    study = write_study(tmp_path / "tune.toml", {"train.epochs": 6}, search=ranges)
    arguments = [study, "--data", tones, "--preset", "small", "--out", tmp_path]
    killed = start("search", *arguments)
    wait_for(lambda: list(tmp_path.glob("store/train-*")))
    killed.kill()
    killed.communicate()
    ablations("search", *arguments)
    ablations("search", *arguments, "--trials", 12)

    (summary,) = optuna.get_all_study_summaries(f"sqlite:///{tmp_path}/optuna.db")
    search = optuna.load_study(
        study_name=summary.study_name, storage=f"sqlite:///{tmp_path}/optuna.db"
    )
    assert len(search.trials) == 12
    assert {trial.state.name for trial in search.trials} <= {"COMPLETE", "PRUNED"}
    _, runs = mlflow_runs(f"sqlite:///{tmp_path}/mlflow.db")
    assert len(runs) == 12 and "RUNNING" not in {run.info.status for run in runs}
    assert len(list(tmp_path.glob("store/features-*"))) == 2
    assert len(list(tmp_path.glob("store/pretrain-*"))) == 1
    assert len(list(tmp_path.glob("reports/*/*.png"))) == 2

    (path,) = tmp_path.glob("reports/*/tune-winner.toml")
    winner = tomllib.loads(path.read_text())
    assert winner["arms"] == {"defaults": {}, "winner": search.best_params}
    rematch = ablations("run", path, *arguments[1:], "--seeds", 1)
    assert "winner" in rematch.stdout and results(tmp_path)[0]["seed"] == "1"


def test_an_interrupt_that_a_finaliser_swallows_still_stops_the_study():
    code = """if True:
        import signal
        from ablations.execution import stopping
        stopping.listen()
        class Careless:
            def __del__(self):
                signal.raise_signal(signal.SIGTERM)
        Careless()
        print("swallowed")
        stopping.check()
        print("carried on")
    """
    said = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert said.stdout.split() == ["swallowed"]
