"""Each example is a study that runs from a folder of the user's own."""

import shutil
from pathlib import Path

import pytest

from ablations import Study
from tests.commands import ablations, results
from tests.stages import Bench

EXAMPLES = Path(__file__).parents[1] / "examples"
NAMES = sorted(path.stem for path in EXAMPLES.glob("*.py"))
BRIEF = {"pretrain.epochs": 1, "train.epochs": 15, "finetune.epochs": 1, "words.epochs": 1}


def copy(name, folder):
    for suffix in (".py", ".toml"):
        shutil.copy(EXAMPLES / f"{name}{suffix}", folder)
    return folder / f"{name}.toml"


@pytest.fixture(scope="module")
def bench(tones, tmp_path_factory):
    return Bench(tones, tmp_path_factory.mktemp("runs"))


@pytest.mark.parametrize("name", NAMES)
def test_an_example_trains_and_has_its_effect(name, bench, tones, tmp_path, user_code):
    options = {
        "data": tones,
        "preset": "small",
        "seeds": 1,
        "set": BRIEF | {"precision": "float32"},
    }
    cells = Study.load(copy(name, tmp_path), **options).cells
    first, second = (bench.captions(bench.run(cell.settings)) for cell in cells)
    # On these short captions, any sound decoding method finds what the beam finds.
    assert (first == second) == (name == "penalized_decoding")


def test_the_manual_walks_through_every_example():
    page = (EXAMPLES.parent / "docs" / "extending.md").read_text(encoding="utf-8")
    assert [name for name in NAMES if f"examples/{name}.py" not in page] == []


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_an_example_runs_as_a_study_outside_the_checkout(name, tones, tmp_path):
    options = ["--data", tones, "--preset", "small", "--seeds", 1, "--workers", 1]
    brief = [f"{setting}={value}" for setting, value in BRIEF.items()]
    ablations("run", copy(name, tmp_path).name, *options, "--set", *brief, cwd=tmp_path)
    rows = results(tmp_path / "runs")
    assert [row["state"] for row in rows] == ["done", "done"]
    assert name != "pace_metric" or float(rows[0]["readable"]) <= float(rows[1]["readable"])
