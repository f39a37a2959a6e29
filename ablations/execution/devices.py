"""This machine's devices, and which worker runs on which with how many threads."""

from dataclasses import dataclass
from functools import cache
from itertools import cycle, islice
from typing import TYPE_CHECKING

from aac.runtime import limits
from ablations.study.options import Options

if TYPE_CHECKING:
    from aac.runtime.gpus import Health

WORKER_BYTES = 4 * 2**30
MAX_CPU_WORKERS = 8
GPU_WORKER_BYTES = 12 * 10**9
"""GPU memory for a worker: its steps, and caches of the size of Clotho's."""
MAX_GPU_WORKERS = 6
"""On one GPU. A single worker cannot launch kernels as fast as a GPU runs them."""


@dataclass(frozen=True)
class Slot:
    device: str
    threads: int


@dataclass(frozen=True)
class Machine:
    cores: int
    memory: int
    """Bytes."""

    def devices(self, options: Options) -> list[str]:
        """The devices that work. The first call tries them, and raises if there is none."""
        return list(_usable(options.devices))

    def slots(self, options: Options, cells: int) -> list[Slot]:
        """Divide the workers among the devices.

        It does not depend on how much is done, as another thread count would change the rounding.
        """
        usable = _usable(options.devices)
        if options.workers:
            chosen = list(islice(cycle(usable), options.workers))
        else:
            most = {name: health.free // GPU_WORKER_BYTES for name, health in usable.items()}
            turns = range(1, MAX_GPU_WORKERS)
            chosen = [*usable, *(name for turn in turns for name in usable if turn < most[name])]
            if chosen == ["cpu"]:
                chosen *= MAX_CPU_WORKERS
            count = min(cells, max(self.cores, len(usable)), self.memory // WORKER_BYTES)
            chosen = chosen[: max(1, count)]
        return [Slot(name, max(1, self.cores // len(chosen))) for name in chosen]

    def precision(self, options: Options) -> str:
        """What `auto` means for the devices that a study will run on."""
        if options.slurm and "gpu" in options.slurm:
            return "bfloat16"  # A login node cannot ask the GPUs.
        fastest = {health.precision for health in _usable(options.devices).values()}
        return "float32" if "float32" in fastest else "bfloat16"


def host_slots(slots: list[Slot], stages: int) -> list[Slot]:
    """Further workers beside those on GPUs, for this many stages that need only a CPU."""
    if any(slot.device == "cpu" for slot in slots):
        return []
    cores = sum(slot.threads for slot in slots)
    count = min(stages, max(1, cores // 2), MAX_CPU_WORKERS)
    return [Slot("cpu", cores // count) for _ in range(count)]


def this_machine() -> Machine:
    return Machine(limits.cores(), limits.memory())


@cache
def _usable(asked: tuple[str, ...]) -> dict[str, "Health"]:
    from aac.runtime.gpus import usable_devices

    return usable_devices(asked)
