"""What a worker process is told, and its entry point."""

import os
import sys
import threading
from typing import NoReturn

from pydantic import BaseModel

from ablations.api.study import Study

RESTART = 75
"""The exit status with which a worker asks for a fresh process in its place."""


class Job(BaseModel, frozen=True):
    study: Study
    precision: str
    trials: int = 0
    """The budget of a search. 0 runs the study's cells instead."""
    deadline: float | None = None
    """When a search stops starting trials, in seconds since the epoch."""


def work(job: Job, device_name: str) -> None:
    import torch

    from aac.runtime.device import tune_memory
    from ablations.execution.plan import Plan
    from ablations.execution.queue import Queue
    from ablations.execution.worker import Worker
    from ablations.search.trials import Trials

    tune_memory()
    device = torch.device(device_name)
    if device.type == "cuda":
        torch.cuda.set_device(device)
        torch.backends.cudnn.allow_tf32 = False  # float32 means float32
    budget = job.study.options.cache_gb * 1e9
    if job.trials:
        trials = Trials.of(job.study, job.precision)
        worker = Worker(trials.store, trials.corpus, device, budget, trials.remaining)
        trials.drain(worker.build, job.trials, job.deadline)
    else:
        plan = Plan.of(job.study, job.precision)
        Queue(plan).drain(Worker(plan.store, plan.corpus, device, budget, plan.missing).build)


def main() -> NoReturn:
    job = Job.model_validate_json(sys.stdin.buffer.readline())
    threading.Thread(target=_end_with_launcher, daemon=True).start()

    from ablations.execution.worker import DeviceLostError

    try:
        work(job, sys.argv[1])
    except DeviceLostError:
        os._exit(RESTART)
    os._exit(0)  # everything is on disk, and tearing torch down takes a second


def _end_with_launcher() -> None:
    """The launcher holds our input open, so that even `kill -9` leaves no worker behind."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    main()
