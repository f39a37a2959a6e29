"""The store finds its damaged files, and makes again what they held."""

import contextlib
import shutil

import optuna
import pytest

from ablations import Study
from ablations.analysis.outcomes import Outcomes
from ablations.execution import storage
from ablations.execution.plan import Plan
from ablations.execution.repair import repair
from ablations.execution.space import usage
from ablations.execution.worker import Worker
from ablations.search.trials import Pruned, Trials
from tests.commands import write_study
from tests.stages import Bench
from tests.tiny import tiny

SETTINGS = tiny(pretrain__epochs=1, train__epochs=2, finetune__epochs=1)


@pytest.fixture(scope="module")
def whole(tones, tmp_path_factory):
    bench = Bench(tones, tmp_path_factory.mktemp("runs"))
    return bench, bench.captions(bench.run(SETTINGS))


@pytest.fixture
def bench(whole, tones, tmp_path):
    return Bench(tones, shutil.copytree(whole[0].store.root.parent, tmp_path / "runs"))


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


@pytest.mark.parametrize(
    ("pattern", "harm", "again"),
    [
        ("captions-*/captions.json", cut, ["captions"]),
        ("captions-*/model/weights.safetensors", lambda path: path.unlink(), ["captions"]),
        ("finetune-*/weights.safetensors", lambda path: path.unlink(), []),
        ("train-*/weights.safetensors", cut, ["train"]),
        ("train-*/stage.json", lambda path: path.write_text(""), ["train"]),
        ("features-*/clips.bin", cut, []),
    ],
)
def test_a_damaged_file_is_named_and_made_again(pattern, harm, again, bench, whole, capsys):
    harm(damaged := next(bench.store.root.glob(pattern)))
    repair(bench.store, [last := bench.plan(SETTINGS)])
    assert str(damaged) in capsys.readouterr().err
    assert [stage.kind for stage in bench.store.missing([last])] == again
    assert bench.captions(bench.run(SETTINGS)) == whole[1]
    assert damaged.exists() != pattern.startswith("features")


def test_a_cut_off_checkpoint_costs_its_epochs_and_no_more(whole, tones, tmp_path, capsys):
    bench = Bench(tones, tmp_path)

    def interrupt(history):
        if history and "validation_cider_d" in history[0]:
            raise KeyboardInterrupt

    with contextlib.suppress(KeyboardInterrupt):
        bench.run(SETTINGS, on_epoch=interrupt)
    cut(next(tmp_path.glob("store/train-*/checkpoint.safetensors")))
    next(tmp_path.glob("store/train-*/status.json")).write_text("")
    bench.store.reopen(bench.store.missing([bench.plan(SETTINGS)]))
    assert "checkpoint.safetensors is missing or damaged" in capsys.readouterr().err
    assert bench.captions(bench.run(SETTINGS)) == whole[1]


def test_damaged_scores_are_computed_again(tones, tmp_path, capsys):
    def floor():
        study = Study.load(write_study(tmp_path / "s.toml"), data=tones, out=tmp_path)
        outcomes = Outcomes(Plan.of(study))
        outcomes.hurry()
        return outcomes.results().floor

    before = floor()
    for pattern in ("scores-*/stage.json", "floor-*/caption.json", "format.json"):
        next(tmp_path.glob(f"store/{pattern}")).write_text("")
    assert floor() == before and "stage.json is missing or damaged" in capsys.readouterr().err


@pytest.mark.parametrize("file", [storage.SEARCHES, storage.QUEUE])
def test_a_cut_off_database_is_set_aside(file, bench, capsys):
    storage.open_study(bench.store, "a", "minimize", file)
    cut(bench.store.root.parent / file)
    assert isinstance(storage.open_study(bench.store, "a", "minimize", file), optuna.Study)
    assert "damaged" in capsys.readouterr().err and len([*bench.store.root.glob("damaged/*")]) == 1


@pytest.mark.parametrize("shared", [True, False])
def test_pruning_keeps_a_draft_that_a_study_has_begun(shared, tones, tmp_path):
    path = write_study(tmp_path / "s.toml", search={"train.lr": {"log": [1e-4, 1e-2]}})
    trials = Trials.of(Study.load(path, data=tones, out=tmp_path))
    store, stage = trials.store, trials.last({}).ancestry()[0]
    store.create()
    store.reopen([stage] * shared)

    def prune(_):
        raise Pruned

    with pytest.raises(Pruned):
        trials._build(stage, Worker(store, trials.corpus, "cpu", 0), prune)
    assert store.draft(stage).exists() == shared


def test_a_cache_that_found_no_room_is_filled_once_there_is_some(tones, tmp_path, monkeypatch):
    bench = Bench(tones, tmp_path)
    with monkeypatch.context() as full_disk:
        full_disk.setattr("ablations.execution.space.free_bytes", lambda _: 10**9)
        cache = bench.run(SETTINGS).parents["model"].parents["activations"]
    empty = usage(bench.store)["activations"]
    assert not cache.is_whole(bench.store.path(cache), bench.corpus)
    bench.run(SETTINGS.changed({"finetune.lr": 0.01}))
    assert cache.is_whole(bench.store.path(cache), bench.corpus)
    assert usage(bench.store)["activations"] > empty


def test_the_papers_study_needs_the_caches_of_one_encoder_at_a_time(tones, tmp_path):
    plan = Plan.of(Study.load("finetune", data=tones, out=tmp_path), "float32")
    users = [s.values["encoder.name"] for s in plan.work.workable() if "encoder.name" in s.values]
    assert users == sorted(users, key=["cnn10", "cnn14", "resnet54"].index)
