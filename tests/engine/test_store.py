import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Event
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aac.data.load import load
from aac.errors import InputError
from ablations import Study
from ablations.execution.plan import Plan
from ablations.execution.queue import Queue
from ablations.execution.space import cache_room, free_caches
from ablations.execution.store import Store
from ablations.stages.captions import Captions
from ablations.stages.planner import Planner
from ablations.study.changes import built_in_types
from tests.stages import Bench
from tests.tiny import tiny, write_tone


def names(corpus, settings, seed=0):
    last = Captions.plan(Planner(corpus), settings, seed)
    return {stage.kind: stage.name for stage in [*last.lineage(), last]}


def changed(before, after):
    return {kind for kind in before if before[kind] != after.get(kind)}


def another(name, value):
    special = {"encoder.name": "cnn14", "encoder.weights": "none", "features.kind": "cqt"}
    special |= {"decoder.kind": "gru", "train.optimizer": "adamw", "train.schedule": "cosine"}
    if name in special:
        return special[name]
    if isinstance(value, str):
        return next(x for x in get_args(built_in_types()[name]) if x not in (value, "auto"))
    if isinstance(value, bool):
        return not value
    return (2 * value or 1) if isinstance(value, int) else (value / 2 or 0.5)


UNCHANGEABLE = {"adapter.kind", "beam.kind", "train.encoder_lr"}
# These name other data, and test_corpora.py checks their keys.
UNCHANGEABLE |= {"pretrain.corpus", "train.corpus", "finetune.corpus", "train.start_from"}


@pytest.mark.parametrize("name", sorted(tiny().flat().keys() - UNCHANGEABLE))
def test_every_setting_is_in_the_key_of_the_stages_that_read_it_and_no_earlier_one(name, tones):
    corpus, before = load(tones), tiny()
    after = tiny(**{name: another(name, before.flat()[name])})
    order = ["pretrain", "train", "finetune", "captions"]
    captioning = ("train.epochs", "train.sampling", "train.batch", "train.buckets", "words")
    captioning += ("train.smoothing", "augment.mixup", "decoder")
    captioning += ("train.accumulate", "train.select", "train.patience")
    first = {"beam": 3, "finetune": 2}.get(name.split(".")[0], 0)
    first = first or int(name.startswith(captioning) or name == "train.lr")
    assert changed(names(corpus, before), names(corpus, after)) == set(order[first:])


@given(st.integers(0, 99), st.integers(0, 99))
def test_seeds_share_no_trained_stage(tones, one, other):
    corpus = load(tones)
    differing = changed(names(corpus, tiny(), one), names(corpus, tiny(), other))
    assert len(differing) == (0 if one == other else 4)


def test_keys_follow_the_content_of_the_data_and_not_its_place(tones, tmp_path):
    before, copy = names(load(tones), tiny()), shutil.copytree(tones, tmp_path / "elsewhere")
    assert names(load(copy), tiny()) == before
    write_tone(copy / "evaluation" / "0.wav", 440, 0.7)
    assert changed(before, names(load(copy), tiny())) == {"captions"}
    captions = copy / "clotho_captions_development.csv"
    captions.write_text(captions.read_text().replace("rings", "hums", 1))
    assert len(changed(before, names(load(copy), tiny()))) == 4


def test_keys_follow_the_content_of_a_checkpoint_and_not_its_place(tones, tmp_path):
    def keys(file, content):
        (tmp_path / file).write_text(content)
        return names(load(tones), tiny(encoder__weights=str(tmp_path / file)))

    assert keys("a.pth", "one") == keys("b.pth", "one") != keys("b.pth", "three")


def plan_of(tones, out, **options):
    plan = Plan.of(Study.load("finetune", data=tones, preset="small", out=out, **options))
    plan.store.create()
    return plan


def pretend(store, built):
    def build(stage):
        assert all(map(store.done, stage.parents.values()))
        built.append(stage)
        store.publish(stage, {})

    return build


def test_the_frozen_stage_trains_once_per_encoder_and_seed_whatever_the_workers(tones, tmp_path):
    plan, built = plan_of(tones, tmp_path), []
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: Queue(plan.work).drain(pretend(plan.store, built)), range(4)))
    counts = Counter(stage.kind for stage in built)
    assert (counts["train"], counts["finetune"], counts["captions"]) == (2 * 3, 2 * 3 * 3, 24)
    assert len(set(built)) == len(built)
    more = plan.store.missing(plan_of(tones, tmp_path / "other", seeds=4).work.goals)
    assert more and {stage.seed for stage in more} == {3}


def test_no_worker_waits_on_a_shared_stage_while_other_work_is_ready(tones, tmp_path):
    plan, built, rest_done = plan_of(tones, tmp_path), [], Event()
    slow = next(stage for stage in plan.missing() if stage.kind == "train")

    def build(stage):
        assert stage is not slow or rest_done.wait(60)
        pretend(plan.store, built)(stage)
        if sum(stage.kind == "captions" for stage in built) == 24 - 4:
            rest_done.set()

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda _: Queue(plan.work).drain(build), range(2)))
    assert not plan.missing()


def test_a_study_keeps_the_precision_it_was_begun_in(tones, tmp_path):
    study = plan_of(tones, tmp_path).study
    other = {"float32": "bfloat16", "bfloat16": "float32"}[Plan.of(study).precision]
    Store(tmp_path).reopen(Plan.of(study, other).missing())
    assert Plan.of(study).precision == other


def test_a_full_disk_loses_no_finished_epoch(tones, tmp_path, monkeypatch):
    bench, losses = Bench(tones, tmp_path), []

    def full(*_):
        raise OSError(28, "No space left on device")

    def fill_disk(history):
        if len(history) == 1:
            losses.append(history[0])
            monkeypatch.setattr("aac.models.tensors.save_file", full)

    with pytest.raises(AssertionError, match="No space left"):
        bench.run(tiny(), on_epoch=fill_disk)
    monkeypatch.undo()
    pretrain = next(bench.run(tiny()).lineage())
    assert bench.store.history(pretrain)[:1] == losses


def test_freeing_the_caches_loses_no_result(tones, tmp_path):
    bench = Bench(tones, tmp_path)
    last = bench.run(tiny())
    free_caches(bench.store)
    assert not [*bench.store.root.glob("features-*"), *bench.store.root.glob("activations-*")]
    assert not bench.store.missing([last])
    assert bench.store.done(bench.run(tiny(finetune__blocks=1)))


def test_caches_that_are_not_wanted_make_way(tmp_path):
    store = Store(tmp_path)
    for name in ("activations-old", "activations-wanted"):
        (store.root / name).mkdir(parents=True)
        (store.root / name / "clips.bin").write_bytes(bytes(100))
    assert cache_room(store, 250, {"activations-wanted"}) == 50
    assert cache_room(store, 150, {"activations-wanted"}) == 50
    assert cache_room(store, 50, {"activations-wanted"}) == -50
    assert [path.name for path in store.root.iterdir()] == ["activations-wanted"]


def test_a_store_from_a_newer_version_is_refused(tmp_path):
    Store(tmp_path).create()
    (tmp_path / "store" / "format.json").write_text("3")
    with pytest.raises(InputError, match="newer version"):
        Store(tmp_path)


def test_the_progress_of_a_cache_counts_clips_and_not_splits(tones, tmp_path):
    bench, shares = Bench(tones, tmp_path), []
    cache = bench.plan(tiny(pretrain__epochs=1)).parents["model"].parents["activations"]
    for stage in bench.store.missing([cache]):
        bench.worker.build(stage)
    context = replace(bench.context(cache), draft=tmp_path)
    cache.build(replace(context, watch=lambda share, _: shares.append(share)))
    assert shares == [0, 12 / 15]
