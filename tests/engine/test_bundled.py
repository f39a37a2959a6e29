"""The bundled studies, as users run them."""

import csv
import os
import shutil

import pytest

from ablations import Study
from tests.commands import ablations, results

BRIEF = ["--seeds", 1, "--set", "pretrain.epochs=1", "train.epochs=1", "finetune.epochs=1"]


def test_the_sampling_study_compares_the_real_presets():
    arms = {cell.arm: cell.settings for cell in Study.load("sampling", preset="paper").cells}
    for preset, settings in arms.items():
        assert settings == Study.load("search", preset=preset).cells[0].settings


@pytest.mark.slow
@pytest.mark.parametrize("name", ["finetune", "pretraining", "spectrogram", "ast"])
def test_the_papers_studies_run_on_real_clotho_clips(name, shared, tmp_path):
    data = shared / "data" / "clotho-sample"
    said = ablations("run", name, "--data", data, "--preset", "small", "--out", tmp_path, *BRIEF)
    assert len(results(tmp_path)) == len(Study.load(name, seeds=1).cells)
    assert "audioset" not in said.stdout.lower()


@pytest.mark.slow
def test_every_arm_of_the_dcase_study_runs(tones, tmp_path):
    options = ["--preset", "small", "--workers", 1, "--out", tmp_path]
    ablations("run", "dcase2024", "--data", tones, *options, *BRIEF[:-1])
    assert [row["state"] for row in results(tmp_path)] == ["done"] * 7


@pytest.mark.slow
def test_full_size_cnn10_trains_from_an_official_checkpoint(shared, standin, tmp_path):
    data = shared / "data" / "clotho-sample"
    cnn10 = ["encoder.name=cnn10", f"encoder.weights={standin('Cnn10')}"]
    options = ["--preset", "fast", *BRIEF, *cnn10]
    said = ablations("run", "finetune", "--data", data, "--out", tmp_path, *options)
    assert [row["state"] for row in results(tmp_path)] == ["done"] * 4
    assert "Encoder weights: Cnn10.pth" in said.stdout
    assert len(list(tmp_path.glob("store/activations-*"))) == 3


@pytest.mark.slow
def test_the_small_study_learns_from_240_real_clips(shared, tmp_path):
    ablations("scenes", tmp_path / "scenes", "--bank", shared / "data" / "esc10", "--clips", 336)
    options = ["--preset", "small", "--seeds", 1, "--set", "encoder.name=cnn10"]
    ablations("run", "finetune", "--data", tmp_path / "scenes", "--out", tmp_path, *options)
    with next(tmp_path.glob("reports/*/table.csv")).open(encoding="utf-8") as file:
        scores = {row["arm"]: float(row["cider_d"]) for row in csv.DictReader(file)}
    floor = scores.pop("floor")
    assert len(scores) == 4 and min(scores.values()) >= 2 * floor


@pytest.mark.slow
def test_metrics_that_needed_java_are_filled_in_later_without_training(tones, tmp_path):
    if not shutil.which("java"):
        pytest.skip("Java is not installed")
    arguments = ["run", "spectrogram", "--data", tones, "--preset", "small", "--out", tmp_path]
    arguments += ["--metrics", "spice", "--only", "mel", *BRIEF]
    assert "On CIDEr-D" in ablations(*arguments).stdout
    assert not results(tmp_path)[0].get("spider")
    again = ablations(*arguments, env={"PATH": os.environ["PATH"]})
    assert "On SPIDEr" in again.stdout and "cells to do" not in again.stderr
    row = results(tmp_path)[0]
    assert float(row["spider"]) == pytest.approx((float(row["cider_d"]) + float(row["spice"])) / 2)
