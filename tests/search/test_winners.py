import shlex
import sys
import tomllib
from importlib.util import find_spec

import pytest

from aac.errors import InputError
from ablations import Study
from ablations.search.winners import arm_studies, rematch, tuned, write
from tests.commands import ablations, results
from tests.search.invented import invent_trials, tunable
from tests.tracking.conftest import database, out  # noqa: F401
from tests.tracking.records import Mlflow


def test_a_second_search_leaves_the_first_ones_folder_alone(out, tones):  # noqa: F811
    def search(epochs, scores):
        study = tunable(out.parent, tones, {"train.epochs": epochs})
        invent_trials(study, scores)
        return study.search(len(scores))

    first = search(2, [0.9, 0.8])
    before = {file: file.read_bytes() for file in first.parent.iterdir()}
    second = search(3, [0.1, 0.2])
    assert {file: file.read_bytes() for file in first.parent.iterdir()} == before
    rates = [
        tomllib.loads(path.read_text())["arms"]["winner"]["train.lr"] for path in (first, second)
    ]
    assert rates == [0.001, 0.002]


def test_each_arm_gets_the_best_of_the_same_number_of_trials(out, tones):  # noqa: F811
    study = tunable(out.parent, tones, baseline="last-1", first_seed=4, seeds=2)
    frozen, unfrozen = arm_studies(study).values()
    invent_trials(frozen, [0.2, 0.1, 0.9])  # an earlier command gave it a third trial
    invent_trials(unfrozen, [0.1, 0.3])
    result = Study.load(study.search(2, per_arm=True), data=tones, preset="small")
    settings = {cell.arm: cell.settings for cell in result.cells}
    assert (settings["frozen"].train.lr, settings["frozen"].finetune.epochs) == (0.001, 0)
    assert (settings["last-1"].train.lr, settings["last-1"].finetune.blocks) == (0.002, 1)
    assert (result.file.question, result.file.baseline) == ("Does it help?", "last-1")
    assert list(result.seeds) == [5, 6]


def test_an_arm_searches_only_the_settings_that_it_reads(tmp_path, tones):
    arms = {"gru": {"decoder.kind": "gru"}, "transformer": {}, "frozen": {"finetune.epochs": 0}}
    arms["both"] = arms["gru"] | arms["frozen"]
    search = {"decoder.ffn": {"choice": [16, 32]}, "finetune.lr": {"log": [1e-5, 1e-3]}}
    studies = arm_studies(tunable(tmp_path, tones, arms=arms, search=search))
    assert {arm: list(study.file.search.ranges) for arm, study in studies.items()} == {
        "gru": ["finetune.lr"],
        "transformer": ["decoder.ffn", "finetune.lr"],
        "frozen": ["decoder.ffn"],
    }


def test_the_tuned_study_keeps_generated_arms_labels_and_outside_files(tmp_path, tones):
    tables = {"changes": {"wide": {"beam.size": 5}}, "generate": "add-one", "arms": {}}
    study = tunable(tmp_path, tones, outside={"theirs": "a.csv"}, labels={"theirs": "X"}, **tables)
    (tmp_path / "elsewhere").mkdir()
    file = Study.load(write(tmp_path / "elsewhere/tuned.toml", tuned(study, {}))).file
    for kept in ("arms", "comparisons", "labels", "baseline"):
        assert getattr(file, kept) == getattr(study.file, kept)
    assert file.outside == {"theirs": [str(tmp_path / "a.csv")]}


def test_a_winners_study_finds_the_code_beside_the_searched_study(tmp_path, tones, monkeypatch):
    before = list(sys.path)
    (tmp_path / "beside_search.py").touch()
    (tmp_path / "elsewhere").mkdir()
    path = write(tmp_path / "elsewhere/winner.toml", rematch(tunable(tmp_path, tones), {}))
    monkeypatch.setattr(sys, "path", before)
    assert not find_spec("beside_search")
    Study.load(path)
    assert find_spec("beside_search")


@pytest.mark.parametrize(
    ("tables", "minutes", "complaint"),
    [
        ({"search": {"train.rate": {"log": [1, 2]}}}, None, "Unknown setting 'train.rate'"),
        ({}, 5, "Use --trials"),
        ({"arms": {"only": {}}}, None, "has only one"),
        ({"across": {"beam.size": [1, 2]}}, None, "--set beam.size=1"),
        ({"arms": {"a": {}, "b": {"train.lr": 0.1}}}, None, "Arm 'b' sets train.lr"),
    ],
)
def test_tuning_that_would_not_be_fair_is_refused(tmp_path, tones, tables, minutes, complaint):
    with pytest.raises(InputError, match=complaint):
        tunable(tmp_path, tones, **tables).search(minutes=minutes, per_arm=True)
    assert not (tmp_path / "runs").exists()


@pytest.mark.slow
def test_the_command_tunes_each_arm_and_prints_one_that_compares_them(out, tones):  # noqa: F811
    tunable(out.parent, tones, seeds=1)
    options = ["--data", tones, "--preset", "small", "--out", out]
    said = ablations("search", out.parent / "tune.toml", *options, "--per-arm", "--trials", 2)
    runs = Mlflow(out).runs("tune-tones-small")
    trials = sorted(run.info.run_name.removesuffix(" (winner)") for run in runs)
    assert trials == [f"{arm} trial {n}" for arm in ("frozen", "last-1") for n in (0, 1)]
    assert all(run.info.end_time > run.info.start_time for run in runs)
    ablations(*shlex.split(said.stdout.partition("fresh seeds: ablations")[2]))
    assert [(row["arm"], row["seed"]) for row in results(out)] == [("frozen", "1"), ("last-1", "1")]
