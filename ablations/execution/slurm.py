"""Workers as Slurm jobs, through submitit."""

import shlex
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from shutil import which

import submitit

from aac.errors import InputError
from ablations.execution.devices import this_machine
from ablations.execution.job import Job
from ablations.execution.pool import local_pool

MAX_TIMEOUTS = 100
"""How often a job may run out of time and be queued again. Pre-emptions are not counted."""


class SlurmWorker(submitit.helpers.Checkpointable):
    """After a pre-emption it is submitted again unchanged, as its state lies in the store."""

    def __call__(self, job_json: str) -> None:
        job = Job.from_json(job_json)
        options = job.study.options.model_copy(update={"workers": None})
        with local_pool(job, this_machine().slots(options, len(job.goals))) as busy:
            while busy():
                time.sleep(1)


def sbatch_options(text: str) -> dict[str, str | bool]:
    """`partition=gpu --gpus=1 exclusive` as sbatch's long options."""
    words = [word.lstrip("-").partition("=") for word in shlex.split(text)]
    return {name: value if equals else True for name, equals, value in words}


@contextmanager
def slurm_pool(job: Job, unfinished: Callable[[], bool]) -> Iterator[Callable[[], bool]]:
    """Submit the jobs, which outlive the launcher. Each runs a worker per device it gets."""
    options = job.study.options
    if not which("sbatch"):
        raise InputError("--slurm needs Slurm's sbatch on the PATH. Run this on a login node.")
    executor = submitit.SlurmExecutor(options.out / "slurm", max_num_timeout=MAX_TIMEOUTS)
    executor.update_parameters(
        job_name="ablations",
        time=4 * 60,
        additional_parameters=sbatch_options(options.slurm or ""),
    )
    try:
        jobs = executor.map_array(SlurmWorker(), [job.to_json()] * (options.workers or 1))
    except submitit.core.utils.FailedJobError as error:
        raise InputError(f"Slurm refused the jobs: {str(error).strip()}") from None
    print(f"Submitted Slurm jobs {', '.join(str(job.job_id) for job in jobs)}.", flush=True)
    yield lambda: unfinished() and not all(job.done() for job in jobs)
