"""This machine's devices, and which worker runs on which with how many threads."""

from dataclasses import dataclass
from functools import cache

from aac.runtime import limits
from ablations.study.options import Options

WORKER_BYTES = 4 * 2**30
MAX_CPU_WORKERS = 8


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
        return list(_precisions(options.devices))

    def slots(self, options: Options, cells: int) -> list[Slot]:
        """Divide the workers among the devices.

        It does not depend on how much is done, as another thread count would change the rounding.
        """
        devices, count = self.devices(options), options.workers
        if not count:
            most = min(self.cores, MAX_CPU_WORKERS) if devices == ["cpu"] else len(devices)
            count = max(1, min(cells, most, self.memory // WORKER_BYTES))
        return [Slot(devices[i % len(devices)], max(1, self.cores // count)) for i in range(count)]

    def precision(self, options: Options) -> str:
        """What `auto` means for the devices that a study will run on."""
        if options.slurm and "gpu" in options.slurm:
            return "bfloat16"  # A login node cannot ask the GPUs.
        return "float32" if "float32" in _precisions(options.devices).values() else "bfloat16"


def this_machine() -> Machine:
    return Machine(limits.cores(), limits.memory())


@cache
def _precisions(asked: tuple[str, ...]) -> dict[str, str]:
    from aac.runtime.gpus import usable_devices

    return usable_devices(asked)
