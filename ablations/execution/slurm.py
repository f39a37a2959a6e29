"""Workers as Slurm jobs, through submitit."""

import shlex
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from shutil import which

import submitit

from aac.errors import InputError
from ablations.execution.devices import this_machine
from ablations.execution.job import Job
from ablations.execution.pool import local_pool
from ablations.execution.saved import slurm_folder

MAX_TIMEOUTS = 100
"""How often a job may run out of time and be queued again. Pre-emptions are not counted."""
CANCELLED = "cancelled"
"""A file that tells the launcher at once. Slurm's accounting may be slow, or turned off."""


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
    folder, title = options.out / slurm_folder(job.study), job.study.title(job.corpus.name)
    (folder / CANCELLED).unlink(missing_ok=True)
    executor = submitit.SlurmExecutor(folder, max_num_timeout=MAX_TIMEOUTS)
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
    if not job.search:
        stop = shlex.join(["ablations", "cancel", title, "--out", str(options.out)])
        print(f"They outlive this command. To stop them: {stop}", flush=True)

    def busy() -> bool:
        if (folder / CANCELLED).exists():
            raise InputError("The Slurm jobs were cancelled. Run the study again to resume it.")
        return unfinished() and not all(job.done() for job in jobs)

    yield busy


def queued(folders: Iterable[Path]) -> list[str]:
    """The ids of the waiting and running jobs that were submitted from these folders."""
    if not (ours := {folder.resolve() for folder in folders if folder.exists()}):
        return []
    lines = _call("squeue", "--noheader", "--format=%F %o").splitlines()
    jobs = (line.partition(" ")[::2] for line in lines)
    return sorted({number for number, script in jobs if Path(script).parent in ours})


def cancel(folders: list[Path]) -> list[str]:
    if jobs := queued(folders):
        _call("scancel", *jobs)
        for folder in filter(Path.exists, folders):
            (folder / CANCELLED).touch()
    return jobs


def _call(*command: str) -> str:
    if not which(command[0]):
        raise InputError(f"This needs Slurm's {command[0]} on the PATH. Run it on a login node.")
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise InputError(f"{command[0]} failed: {done.stderr.strip()}")
    return done.stdout
