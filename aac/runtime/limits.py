"""The cores and memory that this process may use. A container or a Slurm job can limit both."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

MEMBERSHIP = Path("/proc/self/cgroup")
CGROUPS = Path("/sys/fs/cgroup")


def cores() -> int:
    """Physical cores, or fewer under an affinity mask or a CPU quota."""
    counts = [psutil.cpu_count(logical=False) or psutil.cpu_count() or 1]
    with suppress(AttributeError):  # macOS has no affinity masks.
        counts.append(len(psutil.Process().cpu_affinity()))
    for folder in _cgroups("cpu"):
        match _numbers(folder, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"):
            case [quota, period]:
                counts.append(math.ceil(quota / period))
    return min(counts)


def memory() -> int:
    """Bytes: the machine's memory, or less under a limit."""
    files = "memory.max", "memory.high", "memory.limit_in_bytes"
    limits = [limit for folder in _cgroups("memory") for limit in _numbers(folder, *files)]
    return min([psutil.virtual_memory().total, *limits])


def _cgroups(controller: str) -> Iterator[Path]:
    """This process's cgroup and those above it, whose limits also apply. Covers v1 and v2."""
    for line in _read(MEMBERSHIP).splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            inside = PurePosixPath(group.lstrip("/"))
            yield from (CGROUPS / controllers / each for each in (inside, *inside.parents))


def _numbers(folder: Path, *files: str) -> list[int]:
    """The numbers in these files. "max" and -1 mean that there is no limit, and are left out."""
    return [int(word) for file in files for word in _read(folder / file).split() if word.isdigit()]


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8", errors="surrogateescape")
    except OSError:
        return ""
