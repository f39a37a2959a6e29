"""What the first release stored, made by its own code from git's history, opens whole."""

import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from aac import Captioner
from aac.files import read_json
from tests.commands import ARMS, ablations, mlflow_runs, results, write_study

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[2]
RELEASE = "61827a9"
PLUGIN = """
import json, pathlib
from torch import nn
from aac.encoders import Encoder, PerClip

def encoder(settings):
    slope = json.loads(pathlib.Path(__file__).with_name("config.json").read_text())
    return Encoder([PerClip(nn.Linear(64, 8)), PerClip(nn.Linear(8, 8), nn.LeakyReLU(slope))], 8)
"""


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """The environment in which `ablations` is the first release."""
    folder = tmp_path_factory.mktemp("release")
    if subprocess.run(["git", "archive", "-o", folder / "a.tar", RELEASE], cwd=ROOT).returncode:
        pytest.skip("this copy of the project has no git history")
    with tarfile.open(folder / "a.tar") as archive:
        archive.extractall(folder, filter="data")
    audio = folder / "aac" / "audio.py"  # PyAV 19 dropped this option.
    audio.write_text(audio.read_text().replace(', metadata_errors="ignore"', ""))
    return {"PYTHONPATH": str(folder)}


def scores(out):
    return [(row["arm"], row["model"], row["bleu_4"], row["cider_d"]) for row in results(out)]


def test_the_same_command_trains_nothing_and_adds_no_run(released, tones, tmp_path):
    (tmp_path / "mine.py").write_text(PLUGIN)
    (tmp_path / "config.json").write_text("0.1")
    study = write_study(tmp_path / "s.toml", arms=ARMS | {"own": {"encoder.name": "mine:encoder"}})
    arguments = ["run", study, "--data", tones, "--preset", "small", "--seeds", 1]
    out = tmp_path / "runs"
    ablations(*arguments, env=released, cwd=tmp_path)
    assert read_json(out / "store" / "format.json") == 1
    before, runs = scores(out), mlflow_runs(f"sqlite:///{out}/mlflow.db")[1]
    untouched = shutil.copytree(out, tmp_path / "untouched")

    assert "cells to do" not in ablations(*arguments, cwd=tmp_path).stderr
    assert scores(out) == before
    after = mlflow_runs(f"sqlite:///{out}/mlflow.db")[1]
    assert {run.info.run_id for run in after} == {run.info.run_id for run in runs}
    model, clips = out / before[1][1], sorted((tones / "evaluation").iterdir())
    stored = [caption for caption, _ in read_json(model.with_name("captions.json"))]
    assert list(map(Captioner.load(model).caption, clips)) == stored

    # Format 1 did not hash this file. Its change is noticed before and after the upgrade.
    (tmp_path / "config.json").write_text("0.2")
    for folder in (out, untouched):
        said = ablations("report", *arguments[1:], "--out", folder, cwd=tmp_path)
        assert [row["state"] for row in results(folder)] == ["done", "done", "missing"], said
