"""Starting workers, and following them until they are done."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from threading import Event

from aac.progress import console
from ablations.execution import stopping
from ablations.execution.breakpoints import no_breakpoints
from ablations.execution.devices import this_machine
from ablations.execution.job import Job
from ablations.execution.pool import local_pool
from ablations.study.options import Options

PAUSE = 0.2
LOOKING_SHARE = 0.02
"""The share of one core that following them may take, however large the study."""


def try_devices(options: Options) -> None:
    """Raise InputError if this machine has to train and has no device that works."""
    if options.slurm is None and options.workers != 0:
        this_machine().devices(options)


def try_devices_before_download(options: Options) -> None:
    from aac.data.clotho import is_downloaded

    if options.data == "clotho" and not is_downloaded():
        try_devices(options)


def supervise(
    job: Job,
    tasks: int,
    unfinished: Callable[[], bool],
    show: Callable[[], None],
    track: Callable[[], None],
) -> None:
    """Run workers for `tasks` cells or trials, calling `show` and `track` now and then.

    `track` may score for minutes, so another thread replaces dead workers and calls `show`.
    """
    left = Event()

    def follow() -> None:
        _repeat(show, lambda: not left.is_set() and busy())
        show()

    with no_breakpoints(), _pool(job, tasks, unfinished) as busy, ThreadPoolExecutor(1) as thread:
        try:
            workers = thread.submit(follow)
            _repeat(track, lambda: not workers.done())
            workers.result()
        finally:
            left.set()


def _repeat(look: Callable[[], None], goes_on: Callable[[], bool]) -> None:
    due = 0.0
    while goes_on():
        stopping.check()
        time.sleep(PAUSE)
        if time.monotonic() >= due:
            start = time.thread_time()
            look()
            due = time.monotonic() + min(60.0, (time.thread_time() - start) / LOOKING_SHARE)


def _pool(
    job: Job, tasks: int, unfinished: Callable[[], bool]
) -> AbstractContextManager[Callable[[], bool]]:
    options = job.study.options
    if options.slurm is not None:
        from ablations.execution.slurm import slurm_pool

        return slurm_pool(job, unfinished)
    if options.workers == 0:
        console.print("Waiting for `ablations worker` to join.")
        return nullcontext(unfinished)
    here = this_machine().slots(options, tasks)
    devices = ", ".join(dict.fromkeys(slot.device for slot in here))
    console.print(f"Workers: {len(here)} on {devices}, in {job.precision}.")
    return local_pool(job, here)
