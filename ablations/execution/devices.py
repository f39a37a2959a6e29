"""This machine's devices, and which worker runs on which with how many threads."""

from dataclasses import dataclass
from functools import cache

from aac.errors import checked_device
from ablations.study.options import Options

WORKER_BYTES = 4 * 2**30
MAX_CPU_WORKERS = 8


@dataclass(frozen=True)
class Slot:
    device: str
    threads: int


@dataclass(frozen=True)
class Machine:
    precisions: dict[str, str]
    """The faster precision of the CPU and of each GPU that CUDA_VISIBLE_DEVICES leaves."""
    cores: int
    memory: int

    def devices(self, options: Options) -> list[str]:
        asked = [checked_device(name, self.precisions) for name in options.devices]
        return asked or [name for name in self.precisions if name != "cpu"] or ["cpu"]

    def slots(self, options: Options, cells: int) -> list[Slot]:
        """Deal the workers out over the devices.

        It does not depend on how much is done, as another thread count would change the rounding.
        """
        devices, count = self.devices(options), options.workers
        if not count:
            on_cpu = max(1, min(self.cores, self.memory // WORKER_BYTES, MAX_CPU_WORKERS))
            count = min(cells, on_cpu if devices == ["cpu"] else len(devices))
        return [Slot(devices[i % len(devices)], max(1, self.cores // count)) for i in range(count)]

    def precision(self, options: Options) -> str:
        """What `auto` means for the devices that a study will run on."""
        if options.slurm and "gpu" in options.slurm:
            return "bfloat16"  # a login node cannot ask the GPUs
        slow = any(self.precisions[device] == "float32" for device in self.devices(options))
        return "float32" if slow else "bfloat16"


@cache
def this_machine() -> Machine:
    import joblib
    import psutil
    import torch

    from aac.runtime.device import device_names, fast_precision

    return Machine(
        {device: fast_precision(torch.device(device)) for device in device_names()},
        min(joblib.cpu_count(), psutil.cpu_count(logical=False) or 1),  # joblib heeds quotas
        psutil.virtual_memory().total,
    )
