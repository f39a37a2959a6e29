"""The worker processes of this machine."""

import os
import platform
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from aac.progress import console
from ablations.execution.devices import Slot, host_slots
from ablations.execution.job import Job
from ablations.execution.store import Store
from ablations.execution.work import ANY, DEVICE, HOST
from tracking import redact

ENTRY_POINT = "ablations.api.worker_process"
RESTART, RETIRE = 75, 76
"""Exit statuses: the worker asks for a fresh process in its place, or its device is of no use."""
MAX_RESTARTS = 1000
MAX_DEATHS = 3
"""A stage fails once this many workers have died in it without writing a checkpoint."""
STOPS = ("SIGTERM", "SIGINT", "SIGHUP", "SIGUSR1", "SIGUSR2")
"""Signals that come from a person or a scheduler, and so say nothing about the stage."""


class WorkerError(OSError):
    """Workers ended for a reason outside any stage, such as a full disk or a lost database."""


class Process:
    def __init__(self, job: bytes, slot: Slot, role: str, shared: bool) -> None:
        """`shared` says that other workers were on its device when it started."""
        self.slot, self.role, self.shared = slot, role, shared
        self.log = tempfile.TemporaryFile()  # noqa: SIM115
        threads = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
        search_path = os.pathsep.join(str(Path(folder).resolve()) for folder in sys.path)
        environment = os.environ | dict.fromkeys(threads, str(slot.threads))
        command = [sys.executable, "-P", "-u", "-m", ENTRY_POINT]
        # A file and not a pipe: on Windows, imports hang while a thread waits on a pipe.
        with tempfile.TemporaryFile() as stdin:
            stdin.write(job)
            stdin.seek(0)
            self.popen = subprocess.Popen(
                [*command, slot.device, role, str(os.getpid())],
                stdin=stdin,
                stdout=self.log,
                stderr=self.log,
                env=environment | {"PYTHONPATH": search_path},
            )

    def last_words(self, count: int = 3) -> str:
        self.log.seek(0)
        lines = self.log.read().decode(errors="replace").strip().splitlines()
        return redact("\n".join(lines[-count:])) or f"exit status {self.popen.returncode}"

    def stop(self) -> None:
        self.popen.kill()  # The store is safe at every moment, so there is nothing to wait for.
        self.popen.wait()
        self.log.close()


@contextmanager
def local_pool(job: Job, slots: list[Slot]) -> Iterator[Callable[[], bool]]:
    """Start a worker per slot. Yields a check that replaces dead ones and says if any work."""
    text, store = job.to_json().encode(), Store(job.study.options.out)
    on_host = sum(not stage.needs_device for stage in store.missing(job.goals))
    helpers = [] if job.search else host_slots(slots, on_host)
    role, counts = DEVICE if helpers else ANY, Counter(slot.device for slot in slots)
    processes = [Process(text, slot, role, counts[slot.device] > 1) for slot in slots]
    processes += [Process(text, slot, HOST, shared=False) for slot in helpers]
    restarts = iter(range(MAX_RESTARTS))

    def successors(ended: Process) -> list[Process]:
        others = [each for each in processes if each is not ended and each.role != HOST]
        if ended.popen.returncode != RETIRE:
            _count_death(store, ended.popen)
            return [Process(text, ended.slot, ended.role, ended.shared)]
        device, cause = ended.slot.device, ended.last_words(1)
        if any(each.slot.device == device for each in others):
            console.print(f"{device} goes on with one worker fewer: {cause}", style="yellow")
        elif ended.shared:  # The other workers may have been what filled the GPU.
            return [Process(text, ended.slot, ended.role, shared=False)]
        elif others:
            console.print(
                f"{device} cannot be used: {cause} The other workers take over.", style="yellow"
            )
        else:
            advice = "Nothing is lost. Run again, or pass --devices."
            raise WorkerError(f"{device} cannot be used: {cause} {advice}")
        return []

    def busy() -> bool:
        for process in list(processes):
            # 1 is Python's status for an error, which a new process would only meet again.
            if process.popen.poll() not in (None, 0, 1) and next(restarts, None) is not None:
                processes.extend(successors(process))
                processes.remove(process)
                process.stop()
        workers = [process for process in processes if process.role != HOST]
        statuses = [process.popen.returncode for process in workers]
        if None not in statuses and 0 not in statuses:
            raise WorkerError(f"The workers stopped: {workers[0].last_words()}")
        return None in statuses

    try:
        yield busy
    finally:
        for process in processes:
            process.stop()


def _count_death(store: Store, worker: subprocess.Popen) -> None:
    """Hold a death against the stage. A pre-emption ends the pool too, so it is never counted."""
    names = {-number.value: number.name for number in signal.Signals}
    how = names.get(worker.returncode, f"exit status {worker.returncode}")
    if worker.returncode == RESTART or how in STOPS:
        return
    for name, status in store.statuses().items():
        if (status.get("host"), status.get("pid")) == (platform.node(), worker.pid):
            saved = sum(not row.get("provisional") for row in status.get("history", []))
            deaths = store.count_death(name, saved)
            if deaths >= MAX_DEATHS:
                likely = ", most likely for lack of memory" * (how == "SIGKILL")
                store.give_up(name, f"{deaths} workers died in it ({how}){likely}")
