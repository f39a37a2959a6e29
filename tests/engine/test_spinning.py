"""Idle threads on a crowded machine."""

import os
import platform
import threading

import psutil
import pytest
import torch

from aac.runtime.spinning import follow, spin_only_on_free_cores
from tests.commands import wait_for

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs GNU OpenMP")


def test_openmp_has_more_threads_than_cpus_only_while_the_machine_is_crowded():
    def new_threads():
        return {thread.id for thread in psutil.Process().threads()} - before

    def crowding():
        for crowded in (False, True, True, False):
            counts.append(len(new_threads()))
            yield crowded

    threads, counts = torch.get_num_threads(), []
    before = {thread.id for thread in psutil.Process().threads()}
    follow(crowding(), threads)
    sleepers = counts[2] - 1
    assert counts[:2] == [0, 0] and counts[3] == counts[2]
    assert threads + sleepers > len(os.sched_getaffinity(0))
    wait_for(lambda: not new_threads())
    assert torch.get_num_threads() == threads


def test_a_users_own_wait_policy_is_left_alone(monkeypatch):
    monkeypatch.setenv("OMP_WAIT_POLICY", "ACTIVE")
    before = set(threading.enumerate())
    spin_only_on_free_cores()
    assert set(threading.enumerate()) <= before
