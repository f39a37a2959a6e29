"""Seeing, debugging, redoing and deleting studies, through the command line."""

import json
import os
import shutil
import subprocess
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pytest
from typer.testing import CliRunner

from aac import Captioner
from aac.errors import InputError
from ablations import Study
from ablations.api.reopen import load_or_reopen
from ablations.cli import app
from ablations.execution.plan import Plan
from ablations.execution.saved import all_saved, save
from ablations.execution.space import gain, readable, size
from ablations.execution.store import Store
from tests.commands import ARMS, PLAIN_METRICS, ablations, mlflow_runs, results, start, write_study

DEPTH = "depth-tones-small"
SLOWER = {"frozen": ARMS["frozen"], "느림": {"finetune.lr": 1e-4}}
TALKER = """
from aac import parts

class Talker(parts.Loss):
    then: str = "pass"

    def build(self, sizes):
        steps = []

        def term(step):
            steps.append(step)
            print("hello from the loss")
            if len(steps) > 1:  # The trial step before training passes.
                exec(self.then)
            return 0 * step.logits.sum()

        return term
"""


def cli(*words, answer=None):
    """The command in this process, which spares it the imports. Raises what it raises."""
    words = list(map(str, words))
    result = CliRunner().invoke(app, words, answer, PLAIN_METRICS, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def cells(name):
    return json.loads(cli("status", name, "--json"))["cells"]


def weights():
    files = Path("runs").glob("store/*/weights.safetensors")
    return {path.parent.name: path.stat().st_mtime_ns for path in files}


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def active_runs():
    return mlflow_runs(f"sqlite:///{Path('runs/mlflow.db').resolve()}")[1]


@pytest.fixture(scope="module")
def project(tones, tmp_path_factory):
    """A folder with a corpus, and a finished study whose arms share their first stage."""
    folder = tmp_path_factory.mktemp("living") / "project"
    shutil.copytree(tones, folder / "tones")
    write_study(folder / "depth.toml", {"precision": "auto"})
    write_study(folder / "speed.toml", {"precision": "auto"}, arms=SLOWER)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        cli("run", "depth.toml", "--data", "tones", "--preset", "small", "--seeds", 1, "--debug")
    return folder


@pytest.fixture
def here(project, monkeypatch):
    """Enters the project, and restores it afterwards. `cp` keeps the hard links."""
    subprocess.run(["cp", "-a", project, backup := project.with_name("backup")], check=True)
    monkeypatch.chdir(project)
    yield project
    os.chdir(backup.parent)
    shutil.rmtree(project)
    backup.rename(project)


def run_speed():
    cli("run", "speed.toml", "--data", "tones", "--preset", "small", "--seeds", 1, "--debug")


def test_status_lists_the_studies_and_the_cells_of_one(here):
    assert cli("status").splitlines()[1].split()[:5] == [DEPTH, "2", "0", "0", "0"]
    for name in (DEPTH, "depth", "depth.toml"):
        assert [(c["arm"], c["seed"], c["state"]) for c in cells(name)] == [
            (arm, 0, "done") for arm in ARMS
        ]
    with pytest.raises(InputError, match=f"Did you mean '{DEPTH}'"):
        cli("status", "depth-tones-smal")


def test_status_of_a_thousand_running_cells_reads_only_the_record_and_the_store(here):
    plan = Plan.of(Study.load("depth.toml", data="tones", preset="small", seeds=500))
    store, first = plan.store, [next(last.lineage()) for _, last in plan.cells[1:4]]
    save(plan)
    store.reopen(plan.missing())
    where = {"host": "node7", "pid": 1, "device": "cuda:1"}
    for stage in first:
        store.update_status(stage, **where, share=0.5, history=[{"seconds": 90}])
    store.update_status(first[1], error="the loss is nan")
    store.log(first[1]).write_text("a traceback")
    shutil.rmtree("tones")
    Path("depth.toml").unlink()
    with store.lock(first[0].name):  # The worker of the third stage has died.
        said = ablations("status", "depth", env={"PYTHONPROFILEIMPORTTIME": "1"})
        running, failed, dead = cells("depth")[1:4]
    assert "2 done, 2 running, 2 failed, 994 missing" in said.stdout
    assert "on node7 cuda:1: epoch 2 of 2, about 0:01:30 left" in said.stdout
    slow = ("torch", "mlflow", "pandas", "numpy", "aac.parts", "rich.console")
    assert not [name for name in slow if f" {name}\n" in said.stderr]
    assert (running["state"], running["host"], dead["state"]) == ("running", "node7", "missing")
    assert (failed["error"], Path(failed["log"]).read_text()) == ("the loss is nan", "a traceback")


def test_a_study_is_reported_again_by_its_name_from_any_folder(here, monkeypatch):
    table = cli("report", "depth.toml")
    assert "Does it help?" in table and "last-1" in table
    monkeypatch.chdir(here.parent)
    assert "Does it help?" in cli("report", DEPTH, "--out", "project/runs")
    assert [folder.name for folder in here.glob("runs/reports/*/")] == [DEPTH]
    assert len(results(here / "runs")) == 2


def test_two_files_with_one_name_are_two_studies_and_a_moved_project_is_one(here, monkeypatch):
    def launch(file):
        return save(Plan.of(Study.load(file, data="tones", preset="small"))).name

    Path("other").mkdir()
    assert launch(shutil.copy("depth.toml", "other")) == f"{DEPTH}.2"
    with pytest.raises(InputError, match=f"Choose from: {DEPTH}, {DEPTH}.2"):
        cli("status", "depth")
    monkeypatch.chdir(shutil.copytree(here, here / "moved", ignore=lambda *_: ["mlartifacts"]))
    assert launch("depth.toml") == DEPTH


def test_a_copy_of_the_project_uses_its_own_file_and_a_copy_of_runs_the_original(here, monkeypatch):
    copy = shutil.copytree(here, here / "copy", ignore=lambda *_: ["mlartifacts"])
    alone = shutil.copytree(copy / "runs", here / "disk" / "runs")
    monkeypatch.chdir(copy)
    assert len(cells("depth.toml")) == 2
    for out, folder in ((copy / "runs", copy), (alone, here)):
        assert load_or_reopen(DEPTH, {"out": out}, for_report=False).folder == folder == Path.cwd()


def test_nothing_is_deleted_without_a_yes_or_while_the_study_runs(here):
    before, store = weights(), Store(Path("runs"))
    for answer in ("n\n", ""):
        with pytest.raises(InputError, match="Nothing was deleted"):
            cli("delete", "depth", answer=answer)
    (saved,) = all_saved(store)
    with saved.launched(store), pytest.raises(InputError, match="is running"):
        cli("delete", "depth", "--yes")
    with ExitStack() as held:
        store.draft(stage := replace(saved.stages[min(before)], name="train-new")).mkdir()
        held.enter_context(store.lock(stage.name))
        with pytest.raises(InputError, match="A worker is running"):
            cli("delete", "depth", "--models", "--yes")
    assert weights() == before


def test_a_file_counts_as_freed_only_with_its_last_link(tmp_path):
    (tmp_path / "a").write_bytes(b"12345")
    (tmp_path / "b").hardlink_to(tmp_path / "a")
    assert gain([tmp_path / "a"]) == 0
    assert gain([tmp_path / "a", tmp_path / "b"]) == gain([tmp_path, tmp_path / "a"]) == 5


@pytest.mark.slow
@pytest.mark.parametrize("speed_has", ["a record", "only its runs and report", "only its report"])
def test_deleting_one_study_leaves_the_report_of_another_unchanged(here, speed_has):
    run_speed()
    store, report = Store(Path("runs")), contents("runs/reports/speed-tones-small")
    if speed_has != "a record":  # As after version 0.1, whose stages had no `inputs` either.
        all_saved(store)[1].path(store).unlink()
        for path in store.root.glob("*/stage.json"):
            record = json.loads(path.read_text())
            path.write_text(json.dumps({k: v for k, v in record.items() if k != "inputs"}))
        assert "speed-tones-small" in cli("status").splitlines()[-1]
    if speed_has == "only its report":
        Path("runs/mlflow.db").unlink()
    before, space = weights(), size(Path("runs"))
    said = cli("delete", "depth", answer="y\n")

    promised = float(said.split("frees ")[1].split()[0])
    assert promised == pytest.approx((space - size(Path("runs"))) / 1e6, abs=0.1)
    assert not Path("runs/reports", DEPTH).exists() and DEPTH not in cli("status")
    gone = [name.partition("-")[0] for name in before.keys() - weights().keys()]
    assert gone == (["finetune"] if speed_has != "only its report" else [])
    if speed_has != "only its report":
        assert sorted(run.data.params["arm"] for run in active_runs()) == sorted(SLOWER)
    before = weights()
    run_speed()
    assert weights() == before
    assert contents("runs/reports/speed-tones-small") == report


@pytest.mark.slow
def test_freed_models_keep_their_results_and_are_trained_again_only_for_a_new_arm(here):
    report, space = contents("runs/reports"), size(Path("runs"))
    said = cli("delete", "depth", "--models", "--yes")
    assert f"frees {readable(space - size(Path('runs')))}" in said
    assert [name.partition("-")[0] for name in weights()] == ["words"]
    assert len(list(Path("runs").rglob("*.safetensors"))) == 1
    assert "no models" in cli("delete", "depth", "--models")

    cli("run", DEPTH)
    assert len(weights()) == 1 and not Path("runs/store/damaged").exists()
    assert contents("runs/reports") == report
    assert {cell["state"] for cell in cells("depth")} == {"done"}
    before = results(Path("runs"))
    with pytest.raises(InputError, match="--redo"):
        Captioner.load(Path("runs", before[0]["model"]))

    write_study(here / "depth.toml", {"precision": "auto"}, arms=ARMS | SLOWER)
    cli("run", DEPTH, "--debug")
    kinds = sorted(name.partition("-")[0] for name in weights())
    assert kinds == ["finetune", "pretrain", "train", "words"]
    assert results(Path("runs"))[:2] == before and not Path("runs/store/damaged").exists()


@pytest.mark.slow
def test_redo_trains_only_the_arms_own_stages_and_mlflow_shows_the_new_result(here, monkeypatch):
    before, old = weights(), {run.data.params["arm"]: run for run in active_runs()}
    with pytest.raises(InputError, match="Did you mean 'last-1'"):
        cli("run", DEPTH, "--redo", "last1")
    # A change that no key covers, as a library's upgrade would be.
    monkeypatch.setattr("aac.models.vocabulary.Vocabulary.decode", lambda *_: "a beep sounds")
    cli("run", DEPTH, "--redo", "last-1", "--only", "last-1", "--debug")

    again = [name.partition("-")[0] for name, time in weights().items() if before[name] != time]
    assert again == ["finetune"]
    new = {run.data.params["arm"]: run for run in active_runs()}
    assert len(active_runs()) == 2 and new["frozen"].info.run_id == old["frozen"].info.run_id
    score = new["last-1"].data.metrics["bleu_1"]
    assert score == pytest.approx(float(results(Path("runs"))[1]["bleu_1"]))
    assert score != old["last-1"].data.metrics["bleu_1"]


@pytest.mark.slow
def test_a_worker_logs_what_code_prints_and_debug_brings_it_to_the_terminal(here):
    (here / "talker.py").write_text(TALKER)
    loss = {"kind": "talker:Talker", "then": "breakpoint()"}
    arms = {"floor": ARMS["frozen"], "말": ARMS["frozen"] | {"losses": {"talk": loss}}}
    write_study(here / "talk.toml", {"precision": "auto"}, arms=arms, seeds=1)
    ablations("run", "talk.toml", "--data", "tones", "--preset", "small", status=1)
    floor, failed = cells("talk")
    assert (floor["state"], failed["state"], failed["arm"]) == ("done", "failed", "말")
    assert "ablations run --debug" in failed["error"] and "talker.py, line" in failed["error"]
    assert "hello from the loss" in Path(failed["log"]).read_text()
    logs = Path("runs/mlartifacts").glob("*/artifacts/logs/*")
    assert any("hello from the loss" in log.read_text() for log in logs)

    debugger = start("run", "talk", "--debug", stdin=subprocess.PIPE)
    said, errors = debugger.communicate("p 6 * 7\nquit\n", timeout=600)
    assert "hello from the loss" in said and "(Pdb) 42" in said, errors
    assert debugger.returncode == 1 and "Traceback" not in errors

    (here / "talker.py").write_text(TALKER.replace("exec(self.then)", "1 / 0"))
    with pytest.raises(InputError, match=r"ZeroDivisionError.*talker\.py, line"):
        cli("plan", "talk")
    crash = CliRunner().invoke(app, ["run", "talk", "--debug"], env=PLAIN_METRICS)
    assert crash.exit_code == 1 and "1 / 0\n" in crash.stderr and "Traceback" in crash.stderr


def test_best_is_chosen_by_validation_and_captions_audio(here):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in PLAIN_METRICS.items():
            patch.setenv(name, value)
        found = Study.load("depth.toml", data="tones", preset="small", seeds=1).report()
    assert isinstance(found.best().load().caption("tones/evaluation/0.wav"), str)
    assert found.best().validation == max(found.best(arm).validation for arm in ARMS)
