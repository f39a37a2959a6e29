"""A real Slurm, whose one node lives in a network namespace of its own."""

import os
import shutil
import subprocess
from contextlib import ExitStack, contextmanager

import psutil
import pytest

from tests.commands import wait_for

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


@contextmanager
def slurm_node(tmp_path):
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
