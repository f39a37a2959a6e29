"""Whole commands, whose every process sees the same pretend GPUs."""

import os
from pathlib import Path

import pytest

from tests.commands import ablations, results, write_study

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[2]


@pytest.fixture
def machine(tmp_path):
    """Gives the environment of a machine with these cards, an empty cache and no downloads."""

    def environment(*cards):
        (tmp_path / "sitecustomize.py").write_text(
            "import sys\n"
            "from tests.gpu.pretend import pretend_gpu\n"
            f"gpus = pretend_gpu(*{cards})\n"
            "gpus.__enter__()\n"
            "sys.modules['aac.data.transfer'] = None\n"
        )
        path = os.pathsep.join([str(tmp_path), str(ROOT)])
        return {"PYTHONPATH": path, "AAC_CACHE": str(tmp_path / "cache")}

    return environment


@pytest.mark.parametrize(
    ("card", "cause"), [("old-driver", "driver is too old"), ("V100", "compute capability 7.0")]
)
def test_a_machine_whose_gpus_cannot_run_stops_before_any_download(machine, tmp_path, card, cause):
    arguments = ["run", "finetune", "--data", "clotho", "--out", tmp_path / "runs"]
    said = ablations(*arguments, env=machine(card), status=1).stderr
    assert cause in said and "make install" in said and "--devices cpu" in said
    assert not (tmp_path / "cache" / "downloads").exists()


def test_the_cpu_works_beside_a_driver_that_is_too_old(machine, tones, tmp_path):
    study = write_study(tmp_path / "study.toml")
    options = ["--data", tones, "--out", tmp_path, "--seeds", 1, "--devices", "cpu", "--workers", 1]
    assert "driver" not in ablations("run", study, *options, env=machine("old-driver")).stderr
    assert [row["state"] for row in results(tmp_path)] == ["done"] * 2


def test_plan_run_and_caption_use_the_good_gpu_and_name_the_bad_one(machine, tones, tmp_path):
    env, study = machine("full", "A100"), write_study(tmp_path / "study.toml")
    options = ["--data", tones, "--out", tmp_path, "--seeds", 1]
    assert "cuda:1" in ablations("plan", study, *options, env=env).stdout
    said = ablations("run", study, *options, env=env).stderr
    assert said.count("Cannot use cuda:0: it is full") == 1 and " on cuda:1, in" in said
    assert [row["state"] for row in results(tmp_path)] == ["done"] * 2
    model = next(tmp_path.glob("store/captions-*/model"))
    said = ablations("caption", model, tones / "evaluation" / "0.wav", env=env)
    assert "Continuing on cuda:1" in said.stderr and said.stdout.strip()
