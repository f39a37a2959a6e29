"""The worker processes of this machine."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ablations.execution.devices import Slot
from ablations.execution.job import Job
from tracking import redact

MAX_RESTARTS = 1000


class WorkerError(OSError):
    """Workers ended for a reason outside any stage, such as a full disk or a lost database."""


class Process:
    def __init__(self, job: Job, slot: Slot) -> None:
        self.slot = slot
        self.log = tempfile.TemporaryFile()  # noqa: SIM115
        threads = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
        search_path = os.pathsep.join(str(Path(folder).resolve()) for folder in sys.path)
        environment = os.environ | dict.fromkeys(threads, str(slot.threads))
        self.popen = subprocess.Popen(
            [sys.executable, "-P", "-m", "ablations.execution.job", slot.device],
            stdin=subprocess.PIPE,
            stdout=self.log,
            stderr=self.log,
            env=environment | {"PYTHONPATH": search_path},
        )
        assert self.popen.stdin
        self.popen.stdin.write(job.model_dump_json().encode() + b"\n")
        self.popen.stdin.flush()

    def last_words(self) -> str:
        self.log.seek(0)
        lines = self.log.read().decode(errors="replace").strip().splitlines()
        return redact("\n".join(lines[-3:])) or f"exit status {self.popen.returncode}"

    def stop(self) -> None:
        self.popen.kill()  # the store is safe at every moment, so there is nothing to wait for
        with suppress(OSError):
            self.popen.communicate()
        self.log.close()


@contextmanager
def local_crew(job: Job, slots: list[Slot]) -> Iterator[Callable[[], bool]]:
    """Start a worker per slot. Yields a check that replaces killed ones and says if any work."""
    processes = [Process(job, slot) for slot in slots]
    restarts = iter(range(MAX_RESTARTS))

    def busy() -> bool:
        for index, process in enumerate(processes):
            # 1 is Python's status for an error, which a new process would only meet again.
            if process.popen.poll() not in (None, 0, 1) and next(restarts, None) is not None:
                process.stop()
                processes[index] = Process(job, process.slot)
        statuses = [process.popen.poll() for process in processes]
        if None not in statuses and 0 not in statuses:
            raise WorkerError(f"The workers stopped: {processes[0].last_words()}")
        return None in statuses

    try:
        yield busy
    finally:
        for process in processes:
            process.stop()
