import subprocess
import sys

import pytest
import torch

from aac.training.checkpoint import Checkpoint
from ablations.api import check_gpu
from tests.gpu.pretend import CUDA, pretend_gpu

NARROW = {"encoder.width": 0.0625, "encoder.frames": 128, "beam.max_words": 4}


@pytest.fixture
def check(monkeypatch, capsys):
    """Checks narrow encoders on short clips. Gives whether all passed, and each one's row."""
    monkeypatch.setattr(check_gpu, "SECONDS", (0.6, 0.7, 0.8, 0.9))
    monkeypatch.setattr(check_gpu, "TIMED_STEPS", 1)

    def run(*names, card="A100"):
        with pretend_gpu(card):
            passed = check_gpu.check_all(CUDA, names, NARROW)
        lines = capsys.readouterr().out.splitlines()
        return passed, [line.split() for line in lines[2 : 2 + len(names)]]

    return run


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[pytest.mark.slow] * (n != "cnn10")) for n in check_gpu.NAMES]
)
def test_a_healthy_gpu_passes_with_room_to_spare(check, name):
    passed, [(encoder, from_cpu, resumed, _, _, result)] = check(name)
    assert passed and (encoder, result) == (name, "ok")
    assert float(from_cpu) < check_gpu.TOLERANCE / 10 and float(resumed) == 0


def test_a_gpu_whose_gradients_are_wrong_fails(check, monkeypatch):
    clip = torch.nn.utils.clip_grad_norm_

    def negated_on_the_gpu(parameters, norm):
        for parameter in parameters:
            parameter.grad *= -1 if parameter.is_cuda else 1
        return clip(parameters, norm)

    monkeypatch.setattr(torch.nn.utils, "clip_grad_norm_", negated_on_the_gpu)
    passed, [(_, from_cpu, *_, result)] = check("cnn10", card="T4")
    assert not passed and result == "FAILED" and float(from_cpu) > check_gpu.TOLERANCE


def test_a_resume_that_loses_the_weights_fails(check, monkeypatch):
    opened = Checkpoint.open
    monkeypatch.setattr(Checkpoint, "open", lambda *where: Checkpoint(opened(*where).history))
    passed, [(_, _, resumed, *_)] = check("cnn10", card="T4")
    assert not passed and float(resumed) > check_gpu.TOLERANCE


def test_an_error_in_one_encoder_does_not_stop_the_others(check):
    passed, rows = check("timm/no-such-model", "gru", card="T4")
    assert not passed and [row[-1] for row in rows] == ["FAILED", "ok"]


@pytest.mark.slow
def test_it_needs_a_gpu_and_neither_mlflow_nor_optuna(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    script = (
        "import sys; sys.modules['mlflow'] = sys.modules['optuna'] = None\n"
        "from tests.gpu.test_check_gpu import CUDA, NARROW, check_gpu, pretend_gpu\n"
        "check_gpu.SECONDS = (0.6, 0.7, 0.8)\n"
        "with pretend_gpu('T4'): check_gpu.check_all(CUDA, ['cnn10'], NARROW)\n"
        "check_gpu.main()"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "All encoders trained and captioned." in done.stdout, done.stderr
    assert done.returncode == 1 and "needs an NVIDIA GPU" in done.stderr
