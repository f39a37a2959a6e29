"""The command line as a user runs it, on a tiny study."""

import contextlib
import csv
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import tomli_w

from tests.tiny import TINY

ARMS = {"frozen": {"finetune.epochs": 0}, "last-1": {"finetune.blocks": 1}}
PLAIN_METRICS = {"PATH": str(Path(sys.executable).parent), "JAVA_HOME": ""}
"""An environment without Java, which spares each run the start of a JVM."""


def write_study(path, base=None, **tables):
    study = {"question": "Does it help?", "base": TINY | (base or {}), "arms": ARMS} | tables
    path.write_text(tomli_w.dumps(study))
    return path


def start(*arguments, env=None, prefix=(), **options):
    command = [*prefix, sys.executable, "-m", "ablations", *map(str, arguments)]
    environment = os.environ | PLAIN_METRICS | (env or {})
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, env=environment, text=True, **pipes | options)


def ablations(*arguments, status=0, **options):
    process = start(*arguments, **options)
    stdout, stderr = process.communicate(timeout=900)
    assert process.returncode == status, stdout + stderr
    assert "Traceback" not in stderr
    return subprocess.CompletedProcess(process.args, status, stdout, stderr)


def kill_all(process):
    """As when the machine fails: the launcher and its workers, with no warning."""
    for each in [*workers_of(process), process]:
        with contextlib.suppress(psutil.NoSuchProcess):
            each.kill()
    process.communicate()


def workers_of(process):
    return psutil.Process(process.pid).children()


def wait_for(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


def results(out):
    """The rows of the report that was written last."""
    path = max(out.glob("reports/*/results.csv"), key=lambda path: path.stat().st_mtime_ns)
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def mlflow_runs(uri):
    """The client, and the runs of every experiment."""
    from mlflow import MlflowClient

    client = MlflowClient(uri)
    experiments = [each.experiment_id for each in client.search_experiments()]
    return client, client.search_runs(experiments)
