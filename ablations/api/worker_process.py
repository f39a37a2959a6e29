"""The entry point of a worker process: `python -m ablations.api.worker_process ... < JOB`."""

import os
import sys
import threading
import time
from contextlib import suppress
from typing import NoReturn

import psutil

from aac.runtime.garbage import collect_rarely
from ablations.execution.job import Job
from ablations.execution.pool import RESTART, RETIRE
from ablations.execution.store import Store
from ablations.execution.work import ANY, Work
from ablations.execution.worker import DeviceFaultError, ProcessSpoiltError, Worker


def work(job: Job, device: str, role: str = ANY, debug: bool = False) -> None:
    """Build the job's stages until none is left."""
    from aac.runtime.cpu import tune_memory
    from aac.runtime.spinning import spin_only_on_free_cores
    from ablations.execution.queue import Queue

    tune_memory()
    if not debug:  # Its thread would outlive the study in the user's own process.
        spin_only_on_free_cores()
    options, store = job.study.options, Store(job.study.options.out)
    todo = Work(store, job.study.title(job.corpus.name), job.goals)
    room = options.cache_gb * 1e9
    worker = Worker(store, job.corpus, device, room, todo.missing, job.opened, debug)
    if job.search:
        from ablations.search.trials import work_on

        work_on(job, worker)
    else:
        Queue(todo).drain(worker.build, role)


def main(device: str, role: str, launcher: str) -> NoReturn:
    collect_rarely()
    threading.Thread(target=_end_with, args=[int(launcher)], daemon=True).start()
    try:
        work(Job.from_json(sys.stdin.buffer.read()), device, role)
    except ProcessSpoiltError:
        os._exit(RESTART)
    except DeviceFaultError as error:
        print(error, file=sys.stderr, flush=True)
        os._exit(RETIRE)
    os._exit(0)  # Everything is on disk, and tearing torch down takes a second.


def _end_with(launcher: int) -> None:
    """Leave no worker behind, even after `kill -9`."""
    with suppress(psutil.Error):
        process = psutil.Process(launcher)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.2)
    os._exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
