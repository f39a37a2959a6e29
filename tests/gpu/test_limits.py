import psutil
import pytest

from aac.runtime import limits

GB = 2**30


@pytest.fixture
def limited(tmp_path, monkeypatch):
    """Gives the cores and memory that a 16-core machine with 64 GB has under these cgroups."""
    monkeypatch.setattr(limits, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(limits, "CGROUPS", tmp_path)
    monkeypatch.setattr(psutil, "cpu_count", lambda logical=True: 32 if logical else 16)
    monkeypatch.setattr(psutil.Process, "cpu_affinity", lambda _: range(32), raising=False)
    host = psutil.virtual_memory()._replace(total=64 * GB)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: host)

    def measure(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        return limits.cores(), limits.memory() / GB

    return measure


def test_without_limits_the_whole_machine_is_used(limited):
    assert limited({}) == (16, 64)
    assert limited({"membership": "0::/", "cpu.max": "max 100000", "memory.max": "max"}) == (16, 64)


def test_a_containers_limits_apply(limited):
    files = {"membership": "0::/", "cpu.max": "250000 100000", "memory.max": 8 * GB}
    assert limited(files) == (3, 8)


def test_the_limit_of_a_job_applies_to_its_steps(limited):
    files = {"membership": "0::/slurm/job/step", "slurm/job/step/memory.max": "max"}
    files |= {"slurm/job/memory.max": 16 * GB, "slurm/other/memory.max": GB}
    assert limited(files | {"slurm/cpu.max": "400000 100000"}) == (4, 16)


@pytest.mark.parametrize(("quota", "cores"), [(200000, 2), (-1, 16)])
def test_version_1_cgroups_apply(limited, quota, cores):
    files = {
        "membership": "4:memory:/docker/a\n3:cpuset:/\n2:cpu,cpuacct:/docker/a",
        "memory/memory.limit_in_bytes": 6 * GB,
        "cpu,cpuacct/cpu.cfs_quota_us": quota,
        "cpu,cpuacct/cpu.cfs_period_us": 100000,
    }
    assert limited(files) == (cores, 6)


def test_an_affinity_mask_applies(limited, monkeypatch):
    monkeypatch.setattr(psutil.Process, "cpu_affinity", lambda _: [2, 3, 4])
    assert limited({}) == (3, 64)
