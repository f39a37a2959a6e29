"""A study through a real Slurm, whose one node lives in a network namespace of its own."""

import os
import shutil
import subprocess
from contextlib import ExitStack

import psutil
import pytest

from ablations.execution.slurm import sbatch_options
from tests.commands import ablations, results, start, wait_for, write_study

CONFIGURATION = """
ClusterName=test
SlurmctldHost=node(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
ReturnToService=2
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
NodeName=node NodeAddr=127.0.0.1 CPUs=2
PartitionName=work Nodes=node Default=YES
"""
NAMESPACE = (
    "hostname node && ip link set lo up"
    # Slurm resolves no address on a host that has only 127.0.0.1.
    " && ip address add 127.0.0.2/8 dev lo && echo ready && exec cat"
)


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
    """Yields the command prefix that enters the node, and the environment to use there."""
    if not (shutil.which("slurmctld") and os.geteuid() == 0):
        pytest.skip("needs Slurm, and root to make a namespace")
    folder = tmp_path / "slurm"
    folder.mkdir()
    (folder / "slurm.conf").write_text(CONFIGURATION.format(folder=folder))
    (folder / "munge.key").write_bytes(os.urandom(64))
    env = {"SLURM_CONF": str(folder / "slurm.conf"), "PATH": os.environ["PATH"]}
    munge = [f"--{name}={folder}/munge.{name}" for name in ("socket", "pid-file", "seed-file")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with ExitStack() as stack, (folder / "log").open("w") as log:
        node = stack.enter_context(
            subprocess.Popen(["unshare", "--net", "--uts", "sh", "-c", NAMESPACE], **pipes)
        )
        if not node.stdout.readline():
            pytest.skip("this machine makes no network namespaces")
        enter = ["nsenter", "--net", "--uts", f"--target={node.pid}"]
        for daemon in (
            ["munged", "--foreground", "--force", f"--key-file={folder}/munge.key", *munge],
            ["slurmctld", "-D"],
            ["slurmd", "-D"],
        ):
            process = subprocess.Popen([*enter, *daemon], env=env, stdout=log, stderr=log)
            stack.callback(stop, process)
            wait_for((folder / "munge.socket").exists, 30)
        wait_for(lambda: "idle" in slurm(enter, env, "sinfo"), 60)
        yield enter, env
        slurm(enter, env, "scancel", "--user=root")
        wait_for(lambda: not slurm(enter, env, "squeue", "--noheader"), 90)


def stop(process):
    for each in [*psutil.Process(process.pid).children(recursive=True), process]:
        each.kill()
    process.wait()


def slurm(enter, env, *command):
    return subprocess.run([*enter, *command], env=env, capture_output=True, text=True).stdout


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
