"""A study through a real Slurm."""

import pytest

from ablations.execution.slurm import sbatch_options
from tests.cluster import slurm, slurm_node
from tests.commands import ablations, results, start, wait_for, write_study


def test_options_are_taken_as_people_write_them_for_sbatch():
    options = sbatch_options("partition=gpu --gres=gpu:1 exclusive comment='two words'")
    assert options == {
        "partition": "gpu",
        "gres": "gpu:1",
        "exclusive": True,
        "comment": "two words",
    }


@pytest.fixture
def cluster(tmp_path):
    with slurm_node(tmp_path) as node:
        yield node


@pytest.mark.slow
def test_a_study_runs_on_slurm_and_a_pre_empted_job_resumes(cluster, tones, tmp_path):
    enter, env = cluster
    out = tmp_path / "runs"
    study = write_study(tmp_path / "s.toml", {"train.epochs": 150}, seeds=1)
    options = ["--out", out, "--workers", 1, "--slurm", "partition=work time=30"]
    launcher = start(
        "run", study, "--data", tones, "--preset", "small", *options, env=env, prefix=enter
    )
    wait_for(lambda: list(out.glob("store/train-*.draft/checkpoint.safetensors")), 180)
    job = slurm(enter, env, "squeue", "--noheader", "--format=%i").strip()
    slurm(enter, env, "scancel", "--signal=USR2", job)  # the warning that comes before pre-emption
    wait_for(lambda: "PENDING" in slurm(enter, env, "squeue", "--format=%T"), 90)
    assert not list(out.glob("store/train-*/weights.safetensors"))
    slurm(enter, env, "scontrol", "update", f"JobId={job}", "StartTime=now")

    said = launcher.communicate(timeout=300)
    assert launcher.returncode == 0, said
    assert [row["state"] for row in results(out)] == ["done", "done"]


@pytest.mark.slow
def test_cancel_ends_the_jobs_of_one_study_and_its_launcher(cluster, tones, tmp_path):
    enter, env = cluster
    node, out = {"env": env, "prefix": enter}, tmp_path / "my runs"
    other = slurm(enter, env, "sbatch", "--parsable", "--hold", "--job-name=ablations", "--wrap=:")
    options = ["--out", out, "--workers", 2, "--slurm", "hold"]
    study = write_study(tmp_path / "s.toml", seeds=1)
    launcher = start("run", study, "--data", tones, "--preset", "small", *options, **node)
    assert "Submitted" in launcher.stdout.readline()

    refused = ablations("delete", "s", "--out", out, "--yes", status=1, **node)
    assert "ablations cancel" in refused.stderr
    assert "Cancelled Slurm jobs" in ablations("cancel", "s", "--out", out, **node).stdout
    assert "were cancelled" in launcher.communicate(timeout=300)[1]
    assert slurm(enter, env, "squeue", "--noheader", "--format=%i") == other
    assert "no Slurm jobs" in ablations("cancel", "s", "--out", out, **node).stdout
