"""Which GPUs work. For each one that does not, what is wrong and how to fix it."""

import json
import os
import re
import shutil
import subprocess
import sys
import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import torch

from aac.errors import InputError, checked_device
from aac.progress import console, waiting
from aac.runtime.device import fast_precision, set_up

MIN_FREE_BYTES = 10**9
TIMEOUT_SECONDS = 120
REINSTALL = "`make install` installs a torch that fits this machine (see docs/install.md)"
FULL = "Wait for the jobs that use it, which nvidia-smi lists."


class Health(NamedTuple):
    precision: str = ""
    """The faster precision of a device that works."""
    fault: str = ""
    free: int = 0
    """Bytes of a GPU's memory."""


def choose_device(name: str | None = None) -> torch.device:
    """The named device, or else the first GPU that works, set up for use in this process."""
    tried = {}
    for device in candidates([name] if name else [], "--device"):
        tried[device] = try_device(device)
        if not tried[device].fault:
            break
    return set_up(next(iter(_working(tried, "--device"))))


def usable_devices(asked: Sequence[str]) -> dict[str, Health]:
    """The devices that work, among those asked for or else all GPUs.

    Each GPU is tried in a process of its own, so that this one holds no memory on any of them.
    """
    devices = candidates(asked, "--devices")
    with waiting("Trying the devices"), ThreadPoolExecutor(len(devices)) as pool:
        tried = dict(zip(devices, pool.map(_try_apart, devices), strict=True))
    return _working(tried, "--devices")


def candidates(asked: Sequence[str], option: str) -> list[str]:
    """The full names of the devices to try. The CPU is the default only where there is no GPU."""
    if set(asked) == {"cpu"}:
        return ["cpu"]
    with warnings.catch_warnings(action="ignore"):
        gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if not gpus and (fault := _why_torch_sees_no_gpu()):
        raise InputError(f"{fault} To use the CPU, pass {option} cpu.")
    return [checked_device(name, ["cpu", *gpus]) for name in asked] or gpus or ["cpu"]


def try_device(name: str) -> Health:
    """Run a convolution and a matrix product, which also load cuDNN and cuBLAS."""
    if name == "cpu":
        return Health(fast_precision(torch.device(name)))
    try:
        with warnings.catch_warnings(action="ignore"):
            device = set_up(name)
            if fault := _too_old(device) or _too_full(device):
                return Health(fault=fault)
            ones = torch.ones(8, 8, 8, 8, device=device)
            (torch.conv2d(ones, ones, padding=1) @ torch.ones(3, 3, device=device)).sum().item()
            return Health(fast_precision(device), free=int(torch.cuda.mem_get_info(device)[0]))
    except Exception as error:  # torch raises several types, depending on where CUDA fails.
        return Health(fault=_explain(str(error).strip() or repr(error)))


def _try_apart(name: str) -> Health:
    if name == "cpu":
        return try_device(name)
    command = [sys.executable, "-P", "-m", __name__, name]
    path = os.pathsep.join(folder or os.curdir for folder in sys.path)
    try:
        done = _run(command, PYTHONPATH=path)
    except subprocess.TimeoutExpired:
        return Health(fault=f"it did not answer in {TIMEOUT_SECONDS} s. Check it with nvidia-smi.")
    if done.returncode:
        last = done.stderr.strip().rpartition("\n")[2]
        return Health(fault=_explain(last or f"exit status {done.returncode}"))
    return Health(*json.loads(done.stdout.splitlines()[-1]))


def _working(tried: dict[str, Health], option: str) -> dict[str, Health]:
    working = {name: health for name, health in tried.items() if not health.fault}
    faults = [
        f"Cannot use {', '.join(name for name in tried if tried[name].fault == fault)}: {fault}"
        for fault in dict.fromkeys(health.fault for health in tried.values() if health.fault)
    ]
    if not working:
        raise InputError("\n".join([*faults, f"To use the CPU, pass {option} cpu."]))
    if faults:
        console.print(*faults, f"Continuing on {', '.join(working)}.", sep="\n", style="yellow")
    return working


def _too_old(device: torch.device) -> str:
    major, minor = torch.cuda.get_device_capability(device)
    built = [int(number) for number in re.findall(r"sm_(\d+)", str(torch.cuda.get_arch_list()))]
    if 10 * major + minor >= min(built, default=0):
        return ""
    return (
        f"the {torch.cuda.get_device_name(device)} has compute capability {major}.{minor}, and "
        f"torch {torch.__version__} needs {min(built) / 10} or more. {REINSTALL}."
    )


def _too_full(device: torch.device) -> str:
    free, total = torch.cuda.mem_get_info(device)
    if free + torch.cuda.memory_reserved(device) >= MIN_FREE_BYTES:
        return ""
    return f"it is full, with {free / 1e9:.1f} of {total / 1e9:.1f} GB free. {FULL}"


def _explain(error: str) -> str:
    if re.search("driver.*(too old|insufficient)|forward compatibility", error):
        return (
            f"the NVIDIA driver is too old for torch {torch.__version__}, which is built for CUDA "
            f"{torch.version.cuda}. Update the driver, or keep it: {REINSTALL}."
        )
    if "no kernel image" in error:
        return f"torch {torch.__version__} was not built for this card. {REINSTALL}."
    if re.search("out of memory|ALLOC_FAILED|busy or unavailable", error):
        return f"it is full or reserved by another process. {FULL}"
    return f"a small computation failed ({error.splitlines()[0]}). Check it with nvidia-smi."


def _why_torch_sees_no_gpu() -> str:
    """Empty if the machine has no NVIDIA GPU, or if the user has hidden all of them."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible in ("", "-1", "NoDevFiles") or not shutil.which("nvidia-smi"):
        return ""
    try:
        listing = _run(["nvidia-smi", "-L"]).stdout.strip()
    except subprocess.TimeoutExpired:
        return "nvidia-smi does not answer, and torch finds no GPU. Restart the machine."
    if "mismatch" in listing:
        return "The NVIDIA driver was updated and is not loaded yet. Restart the machine."
    if not listing.startswith("GPU"):
        return ""
    if not torch.version.cuda:
        return f"This machine has a GPU, but torch {torch.__version__} has no CUDA. {REINSTALL}."
    if visible:
        return f"CUDA_VISIBLE_DEVICES={visible} selects none of the GPUs that nvidia-smi lists."
    return f"nvidia-smi lists a GPU, but torch {torch.__version__} finds none. {REINSTALL}."


def _run(command: list[str], **environment: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="replace",
        timeout=TIMEOUT_SECONDS,
        env=os.environ | environment,
    )


if __name__ == "__main__":
    print(json.dumps(try_device(sys.argv[1])))
