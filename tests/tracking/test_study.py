"""What a real study leaves in MLflow."""

import re
import shutil
import time

import pytest

from ablations import Study
from ablations.analysis.outcomes import Outcomes
from ablations.execution.plan import Plan
from ablations.report.mlflow_sync import MlflowSync
from tests.commands import ablations, write_study
from tests.tracking.records import Mlflow

TITLE = "study-tones-small"


def test_runs_appear_at_the_start_and_a_failed_one_gets_its_log(out, tones):
    path = write_study(out.parent / "study.toml", seeds=1)
    plan = Plan.of(Study.load(path, data=tones, preset="small", out=out))
    mlflow = Mlflow(out)

    def states():
        return {run.data.params["arm"]: run.info.status for run in mlflow.runs(TITLE)}

    assert MlflowSync(plan, Outcomes(plan)).finish() is None  # a report of a study that never ran
    sync = MlflowSync(plan, Outcomes(plan))
    sync.update()
    assert states() == {"frozen": "SCHEDULED", "last-1": "SCHEDULED"}

    plan.store.create()
    finetune = plan.cells[1][1].parents["model"]
    plan.store.update_status(finetune, share=0.1)
    sync.update()
    assert states() == {"frozen": "SCHEDULED", "last-1": "RUNNING"}

    plan.store.update_status(finetune, error="the loss is nan")
    plan.store.log(finetune).write_text("what it printed")
    sync.finish()
    assert states() == {"frozen": "KILLED", "last-1": "FAILED"}
    (failed,) = mlflow.runs(TITLE, "params.arm = 'last-1'")
    assert "the loss is nan" in failed.data.tags["error"]
    assert mlflow.read(failed, f"logs/{finetune.name}.txt") == b"what it printed"


@pytest.fixture(scope="module")
def finished(tmp_path_factory, database, tones):
    out, start = tmp_path_factory.mktemp("finished"), time.time()
    shutil.copy(database, out)
    path = write_study(out / "study.toml", {"train.swa_epochs": 0}, seeds=1)
    arguments = [path, "--data", tones, "--preset", "small", "--out", out]
    ablations("run", *arguments)
    return arguments, Mlflow(out), start


@pytest.mark.slow
def test_a_run_has_true_times_the_selected_step_and_readable_references(finished):
    (path, _, tones, *_, out), mlflow, start = finished
    plan = Plan.of(Study.load(path, data=tones, preset="small", out=out))
    records = [plan.store.record(stage) for stage in plan.cells[1][1].lineage()]
    (run,) = mlflow.runs(TITLE, "params.arm = 'last-1'")
    seconds = sum(record["seconds"] for record in records)
    assert run.info.end_time - run.info.start_time == pytest.approx(1000 * seconds, abs=1)
    points = mlflow.client.get_metric_history(run.info.run_id, "train_loss")
    times = [point.timestamp for point in sorted(points, key=lambda point: point.step)]
    assert (
        1000 * start < times[0] < times[-1] == round(1000 * records[-1]["history"][-1]["finished"])
    )
    epoch = int(records[-1]["selected"].removeprefix("epoch "))
    assert run.data.tags["selected"].startswith(f"step {3 + epoch} ")
    first = mlflow.captions(run)["data"][0][0]
    assert first == "0.wav\n(1) A low tone rings.\n(2) a low beep sounds on"


@pytest.mark.slow
def test_a_new_report_reaches_mlflow_and_a_repeated_one_does_not_import_it(finished):
    arguments, mlflow, _ = finished
    before = mlflow.experiment(TITLE).tags["mlflow.note.content"]
    arguments[0].write_text(arguments[0].read_text().replace("Does it help?", "Is it better?"))
    ablations("report", *arguments, "--baseline", "last-1")
    run, path = re.search(r"runs/(\w+)/artifacts/(.*?)\)", before).groups()
    assert b"Is it better?" in mlflow.read(mlflow.client.get_run(run), path)
    assert len(mlflow.runs(TITLE)) == 2
    again = ablations(
        "run", *arguments, "--baseline", "last-1", env={"PYTHONPROFILEIMPORTTIME": "1"}
    )
    assert "viewStateShareKey" in again.stderr
    assert not re.search(r" (mlflow|torch|pandas)\n", again.stderr)
