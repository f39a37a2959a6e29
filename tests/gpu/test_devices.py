import os
import sys

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from aac.errors import InputError
from aac.runtime import gpus
from aac.runtime.device import set_up
from ablations.execution import devices
from ablations.execution.devices import Machine, Slot
from ablations.study.options import Options
from tests.gpu.cards import plug_in

SERVER = Machine(32, 2**38)
CPU = Options(devices=("cpu",))


@pytest.fixture(autouse=True)
def untried(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    devices._usable.cache_clear()
    yield
    devices._usable.cache_clear()


@pytest.fixture
def cards(monkeypatch):
    monkeypatch.setattr(gpus, "_try_apart", gpus.try_device)
    return lambda *cards: plug_in(cards, monkeypatch.setattr)


@pytest.fixture
def nvidia_smi(cards, tmp_path, monkeypatch):
    """A machine on which torch finds no GPU, and nvidia-smi prints the given text."""
    if sys.platform == "win32":
        pytest.skip("the stand-in for nvidia-smi is a shell script")

    def prints(text):
        cards()
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{text}'\n")
        (tmp_path / "nvidia-smi").chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path))

    return prints


def test_every_gpu_gets_as_many_workers_as_its_memory_and_the_cores_allow(cards):
    cards(*["A100"] * 8)
    assert SERVER.slots(Options(), 60) == [Slot(f"cuda:{i}", 1) for i in range(8)] * 3
    assert SERVER.slots(Options(), 8) == [Slot(f"cuda:{i}", 4) for i in range(8)]
    assert Machine(4, SERVER.memory).slots(Options(), 60) == [
        Slot(f"cuda:{i}", 1) for i in range(8)
    ]
    assert SERVER.slots(Options(workers=16), 60) == [Slot(f"cuda:{i}", 2) for i in range(8)] * 2
    chosen = SERVER.slots(Options(devices=("cuda:5", "cuda:2")), 60)
    assert chosen == [Slot("cuda:5", 5), Slot("cuda:2", 5)] * 3
    with pytest.raises(InputError, match="no device 'cuda:8'"):
        SERVER.slots(Options(devices=("cuda:8",)), 60)


@given(st.integers(1, 256), st.integers(1, 512), st.integers(1, 100))
def test_cpu_workers_oversubscribe_neither_cores_nor_memory(cores, gigabytes, cells):
    slots = Machine(cores, gigabytes * 2**30).slots(CPU, cells)
    assert 1 <= sum(slot.threads for slot in slots) <= cores
    assert len(slots) <= max(1, gigabytes // 4)


def test_auto_precision_is_what_all_the_devices_are_fast_in(cards):
    cards("A100", "T4")
    assert SERVER.precision(Options(devices=("cuda:0",))) == "bfloat16"
    assert SERVER.precision(Options()) == "float32"


@pytest.mark.parametrize(
    ("card", "message"),
    [
        ("old-driver", "the NVIDIA driver is too old .* Update the driver.* `make install`"),
        ("V100", r"the V100 has compute capability 7\.0, .* needs 7\.5 or more\. `make install`"),
        ("too-new", "torch .* was not built for this card. `make install`"),
        ("full", r"it is full, with 0\.3 of 40\.0 GB free\. Wait"),
        ("exclusive", "it is full or reserved by another process"),
        ("broken", r"a small computation failed \(CUDA error: uncorrectable ECC .*ed\)"),
    ],
)
def test_when_no_gpu_works_the_error_gives_the_cause_and_the_fix(cards, card, message):
    cards(card, card)
    with pytest.raises(InputError, match=f"^Cannot use cuda:0, cuda:1: {message}.*\n.*devices cpu"):
        SERVER.slots(Options(), 4)
    with pytest.raises(InputError, match=f"{message}.*\n.*--device cpu"):
        gpus.choose_device()


def test_a_bad_gpu_among_good_ones_is_left_out_with_one_message(cards, capsys):
    cards("V100", "A100", "full", "A100")
    assert SERVER.precision(Options()) == "bfloat16"
    assert SERVER.slots(Options(), 60) == [Slot("cuda:1", 5), Slot("cuda:3", 5)] * 3
    old, full, rest = capsys.readouterr().err.splitlines()
    assert old.startswith("Cannot use cuda:0: the V100") and "cuda:2: it is full" in full
    assert rest == "Continuing on cuda:1, cuda:3."
    assert gpus.choose_device() == torch.device("cuda:1")


def test_choosing_the_cpu_never_touches_cuda(monkeypatch):
    monkeypatch.setattr(torch, "cuda", None)
    assert [slot.device for slot in Machine(1, 2**33).slots(CPU, 4)] == ["cpu"]
    assert SERVER.precision(CPU) in ("float32", "bfloat16")
    assert gpus.choose_device("cpu") == torch.device("cpu")


def test_a_gpu_is_set_up_without_tf32_or_cudnn_attention(cards):
    cards("A100")
    torch.backends.cudnn.allow_tf32 = True
    torch.backends.cuda.enable_cudnn_sdp(True)
    set_up("cuda:0")
    assert not torch.backends.cudnn.allow_tf32 and not torch.backends.cuda.cudnn_sdp_enabled()


def test_a_gpu_that_torch_cannot_see_is_never_replaced_by_the_cpu(nvidia_smi, monkeypatch):
    nvidia_smi("Failed to initialize NVML: Driver/library version mismatch")
    with pytest.raises(InputError, match="Restart the machine"):
        SERVER.devices(Options())
    nvidia_smi("GPU 0: Tesla T4 (UUID: GPU-0)")
    monkeypatch.setattr(torch.version, "cuda", None)
    with pytest.raises(InputError, match=r"has a GPU, but torch .* has no CUDA.*--devices cpu"):
        SERVER.devices(Options())
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "7")
    with pytest.raises(InputError, match="CUDA_VISIBLE_DEVICES=7 selects none"):
        SERVER.devices(Options())
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert SERVER.devices(Options()) == ["cpu"]


def test_a_login_node_with_a_driver_and_no_card_uses_the_cpu(nvidia_smi):
    nvidia_smi("No devices were found")
    assert SERVER.devices(Options()) == ["cpu"]


@pytest.mark.slow
def test_gpus_are_tried_in_other_processes_which_may_crash(tmp_path, monkeypatch, capsys):
    cards = ["broken", "T4", "A100"]
    (tmp_path / "sitecustomize.py").write_text(
        "import os, sys\n"
        "if 'cuda:2' in sys.orig_argv: os._exit(139)\n"
        f"from tests.gpu.cards import plug_in; plug_in({cards})\n"
    )
    monkeypatch.syspath_prepend(os.fspath(tmp_path))
    monkeypatch.setattr(torch.cuda, "device_count", lambda: len(cards))
    assert gpus.usable_devices([]) == {"cuda:1": gpus.Health("float32", free=39 * 10**9)}
    said = capsys.readouterr().err
    assert "ECC error" in said and "exit status 139" in said
    assert not torch.cuda.is_initialized()
