"""Data as a setting: shares, further corpora, saved models, and a preset's epochs."""

import csv
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import tomli_w
import torch
from hypothesis import given
from hypothesis import strategies as st

from aac import Captioner
from aac.data.corpus import Clip
from aac.data.load import load
from aac.data.selection import share
from aac.errors import InputError
from aac.files import read_json
from aac.training.sampling import weighted
from ablations import Study
from ablations.analysis.outcomes import Outcomes
from ablations.analysis.summary import summarize
from ablations.execution.format1 import OldNames
from ablations.execution.job import Job
from ablations.execution.plan import Plan
from ablations.execution.worker import Worker
from ablations.report import data_size, markup, notes
from ablations.report.tables import tables
from ablations.search.mlflow_runs import launch_of
from ablations.search.trials import Trials
from tests.tiny import TINY, write_tone

BRIEF = TINY | {"pretrain.epochs": 1, "train.epochs": 1, "finetune.epochs": 1}
ONE_STAGE = {"encoder.weights": "none", "finetune.epochs": 0}


def write_rows(folder, rows):
    with (folder / "captions.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return folder


@pytest.fixture(scope="module")
def hums(tones, tmp_path_factory):
    """Another corpus with other words. Two training clips are held out by `tones`, and one of its
    evaluation clips is a training clip there."""
    folder, rows = tmp_path_factory.mktemp("hums"), [["file_name", "caption", "split"]]
    for index, split in enumerate(["train"] * 8 + ["val"] + ["test"] * 3):
        write_tone(folder / f"{index}.wav", [200, 3500][index % 2], 0.7, seed=100 + index)
        rows.append([f"{index}.wav", ["deep hum", "shrill whistle"][index % 2], split])
    for index, split in {0: "evaluation", 1: "validation", 11: "development"}.items():
        shutil.copyfile(tones / split / "0.wav", folder / f"{index}.wav")
    return write_rows(folder, rows)


@pytest.fixture
def study(tones, tmp_path):
    def make(arms=None, base=BRIEF, data=tones, **more):
        file = {"metric": "cider_d", "base": base, "arms": arms or {"only": {}}, **more}
        (tmp_path / "s.toml").write_text(tomli_w.dumps(file))
        found = Study.load(tmp_path / "s.toml", data=data, preset="small", seeds=1, out=tmp_path)
        quick = found.preset.model_copy(update={"metrics": ("cider_d",)})
        return found.model_copy(update={"preset": quick})

    return make


def built(study):
    """The plan, after a worker has built what the launcher would send it."""
    plan = Plan.of(study)
    job = Job.from_json(Job(study, plan.corpus, plan.precision, plan.work.goals, {}).to_json())
    plan.store.create()
    for stage in plan.store.missing(job.goals):
        Worker(plan.store, job.corpus, "cpu", 1e9, debug=True).build(stage)
    return plan


def words(plan, stage):
    return read_json(plan.store.path(stage) / "model.json")["words"]


def weights(plan, stage):
    from safetensors.torch import load_file

    return load_file(plan.store.path(stage) / "weights.safetensors")


@given(
    st.lists(st.integers(0, 15), min_size=1, max_size=40), st.floats(0.01, 1), st.floats(0.01, 1)
)
def test_shares_are_nested_and_hold_whole_recordings(groups, one, other):
    clips = [Clip(str(i), Path(), (), "", 1, group=f"r{g}") for i, g in enumerate(groups)]
    small, large = (share(clips, fraction) for fraction in sorted([one, other]))
    assert set(small) <= set(large)
    assert small == [i for i, g in enumerate(groups) if g in {groups[row] for row in small}]
    assert 0 <= len(small) - round(min(one, other) * len(clips)) <= max(Counter(groups).values())


def test_a_group_column_keeps_pieces_together_in_a_share(tmp_path):
    rows = [["file_name", "caption", "split", "take"]]
    for index, split in enumerate(["train"] * 9 + ["val", "test"]):
        write_tone(tmp_path / f"{'abcdefghijk'[index]}.wav", 200, 0.05, seed=index)
        rows.append([f"{'abcdefghijk'[index]}.wav", "a hum", split, f"t{index // 3}"])
    clips = load(write_rows(tmp_path, rows), columns={"group": "take"}).splits["development"]
    assert share(clips, 0.1) in ([0, 1, 2], [3, 4, 5], [6, 7, 8])


@given(st.lists(st.sampled_from([0.1, 1 / 3, 1.0, 2.5]), min_size=1, max_size=30))
def test_an_epoch_draws_each_sample_by_its_weight_and_always_has_the_same_length(each):
    epochs = [Counter(weighted(each, np.random.default_rng(seed))) for seed in range(3)]
    assert {drawn.total() for drawn in epochs} == {np.ceil(round(sum(each), 6))}
    assert all(abs(drawn[i] - weight) < 1 for drawn in epochs for i, weight in enumerate(each))


def test_a_share_trains_as_a_corpus_of_those_clips_alone_would(study, tones, tmp_path):
    plan = built(study({"half": {"data.fraction": 0.5}}))
    ours = plan.cells[0][1].parents["model"]
    kept = {clip.name for clip in ours.clips.of(plan.corpus).splits["development"]}
    table = shutil.copytree(tones, tmp_path / "cut") / "clotho_captions_development.csv"
    first, *rows = table.read_text().splitlines()
    table.write_text("\n".join([first, *(row for row in rows if row.split(",")[0] in kept)]))
    alone = built(study(data=table.parent))
    theirs = alone.cells[0][1].parents["model"]
    assert len(kept) == 6 and theirs.key != ours.key
    torch.testing.assert_close(weights(plan, ours), weights(alone, theirs))


def test_shares_read_the_caches_of_the_whole_and_give_a_learning_curve(study, tmp_path):
    source = built(study(base=BRIEF | ONE_STAGE))
    model = source.store.path(source.cells[0][1]) / "model"
    base = BRIEF | {"train.start_from": str(model), "finetune.epochs": 0}
    loaded = study({"half": {"data.fraction": 0.5}, "all": {}}, base)
    plan = built(loaded)
    assert len(list(tmp_path.glob("store/activations-*"))) == 1
    assert len(list(tmp_path.glob("store/features-*"))) == 3
    options = loaded.options.model_copy(update={"cache_gb": 0, "out": tmp_path / "uncached"})
    plain = built(loaded.model_copy(update={"options": options}))
    torch.testing.assert_close(
        *(weights(each, each.cells[0][1].parents["model"]) for each in (plan, plain)),
        atol=1e-3,
        rtol=0,
    )
    axes = data_size.figure(summarize(Outcomes(plan).results())).axes[0]
    assert list(axes.lines[0].get_xdata()) == [6, 12]


def test_training_first_on_another_corpus_adds_the_own_words_later(study, hums):
    other = {"corpora.hums.path": str(hums), "train.corpus": "hums", "finetune.lr": 1e-9}
    plan = built(study(base=BRIEF | other))
    _, first, second = plan.cells[0][1].lineage()
    before, after = words(plan, first), words(plan, second)
    assert "whistle" in before and "tone" not in before
    assert after[: len(before)] == before and "tone" in after
    old, new = (weights(plan, stage)["decoder.embedding.weight"] for stage in (first, second))
    torch.testing.assert_close(new[: len(before)], old)


def test_a_mixed_model_captions_each_corpus_in_its_style_and_has_a_table_for_each(study, hums):
    mixed = {"corpora.hums": {"path": str(hums), "weight": 1.0, "evaluate": True}}
    plan = built(study(base=BRIEF | ONE_STAGE | mixed | {"train.epochs": 12, "train.lr": 1e-2}))
    results = Outcomes(plan).results()
    own, other = (
        set(" ".join(r.cells[0].captions).split()) for r in (results, results.further["hums"])
    )
    style = {"deep", "hum", "shrill", "whistle"}
    assert other and other <= style and own and not own & style
    summary = summarize(results)
    found = tables(summary)
    assert [table.title.startswith("On hums") for table in found] == [False, True]
    assert "Corpus hums (3 evaluation clips)" in markup.latex(summary, found[1:])
    said = " ".join(notes.notes(summary))
    assert "own corpus has 11 training clips, after leaving out 1 " in said
    assert "hums has 6 training clips, after leaving out 2 " in said
    captioner = Captioner.load(plan.store.path(plan.cells[0][1]) / "model", "cpu")
    assert (
        captioner.caption(plan.corpus.splits["evaluation"][0].path) == results.cells[0].captions[0]
    )


def test_recordings_are_also_recognised_by_their_freesound_id(study, tmp_path):
    for name, ids in {"own": [1, 2, 3, 4], "other": [4, 5, 6, 7]}.items():
        (folder := tmp_path / name).mkdir()
        rows = [["file_name", "caption", "split", "sound_id"]]
        for number, split in zip(ids, ["train", "train", "val", "test"], strict=True):
            write_tone(folder / f"{number}.wav", 200, 0.1, seed=number + 10 * len(name))
            rows.append([f"{number}.wav", "a hum", split, number])
        write_rows(folder, rows)
    base = BRIEF | {"corpora.other": {"path": "other", "weight": "all"}}
    (other,) = Plan.of(study(base=base, data=tmp_path / "own")).corpus.others.values()
    assert [clip.name for clip in other.splits["development"]] == ["5.wav"]


def test_each_choice_of_data_has_its_own_key_and_none_comes_from_format_1(study, hums):
    arms = {
        "plain": {},
        "half": {"data.fraction": 0.5},
        "tags": {"pretrain.corpus": "hums"},
        "last": {"finetune.corpus": "hums"},
        "first": {"train.corpus": "hums"},
        "mixed": {"corpora.hums.weight": 1.0},
        "lighter": {"corpora.hums.weight": 0.5},
        "one-start": {"corpora.hums.weight": 1.0, "corpora.hums.start_token": False},
        "then-own": {"corpora.hums.weight": 1.0, "finetune.corpus": "own"},
    }
    without = Plan.of(study()).cells[0][1]
    plan = Plan.of(study(arms, BRIEF | {"corpora.hums.path": str(hums)}))
    assert len({last.key for _, last in plan.cells}) == len(arms)
    assert plan.cells[0][1].key == without.key
    old = [OldNames(plan.corpus).of(last, cell.settings) for cell, last in plan.cells]
    assert old[0] and not any(old[1:])


def test_a_saved_model_counts_by_its_content_and_must_fit_the_settings(study, tmp_path):
    source = built(study(base=BRIEF | ONE_STAGE))
    shutil.copytree(source.store.path(source.cells[0][1]) / "model", tmp_path / "model")
    base = BRIEF | {"train.start_from": "model", "train.lr": 1e-9, "finetune.epochs": 0}
    plan = built(study(base=base))
    (trained,) = plan.cells[0][1].lineage()
    torch.testing.assert_close(
        weights(plan, trained), weights(source, source.cells[0][1].parents["model"])
    )
    (tmp_path / "model").rename(tmp_path / "moved")
    base["train.start_from"] = "moved"
    assert not Plan.of(study(base=base)).missing()
    with pytest.raises(InputError, match=r"has decoder.heads = 4 \(here 2\)"):
        study(base=base | {"decoder.heads": 2})
    with (tmp_path / "moved" / "weights.safetensors").open("ab") as file:
        file.write(b" ")
    assert Plan.of(study(base=base)).cells[0][1].key != plan.cells[0][1].key


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"data.fraction": 0}, "data.fraction"),
        ({"train.corpus": "hum"}, "Unknown train.corpus 'hum'"),
        ({"corpora.x.weight": 1.0}, "corpora.x.path"),
        ({"corpora.own.path": "demo"}, "stands for --data"),
        ({"corpora.x": {"path": "nowhere", "weight": 1.0}}, "No corpus at 'nowhere'"),
        ({"corpora.x": {"path": "demo", "evaluate": True}}, "Only some arms"),
        ({"train.start_from": "nowhere"}, "not a folder with weights.safetensors"),
    ],
)
def test_mistakes_are_refused_before_training(study, changes, message):
    with pytest.raises(InputError, match=message):
        Plan.of(study({"plain": {}, "wrong": changes}))


def epochs(settings):
    return [phase.epochs for phase in settings.phases()]


def test_the_small_preset_trains_longer_on_few_clips_but_keeps_given_epochs(study):
    arms = {"preset": {}, "given": {"train.epochs": 6}}
    plan = Plan.of(study(arms, {"precision": "float32"}))
    preset, own = (cell.settings for cell, _ in plan.cells)
    assert (epochs(preset), epochs(own)) == ([64, 48, 24], [64, 6, 24])
    assert preset.schedule.lr_decay**48 == pytest.approx(0.9**6, rel=0.01)
    assert "train.epochs = 48" in " ".join(notes.notes(summarize(Outcomes(plan).results())))
    assert Plan.of(study()).cells[0][0].settings.schedule.lr_decay == 0.9


def test_a_search_trains_longer_too(study):
    search = {"train.lr": {"log": [1e-4, 1e-2]}}
    trials = Trials.of(study(base={"precision": "float32"}, search=search))
    assert [stage.epochs for stage in trials.last({}).lineage()] == [64, 48, 24]


def test_the_mlflow_run_of_a_trial_gives_the_epochs_that_it_trains(study):
    search = {"train.lr": {"log": [1e-4, 1e-2]}}
    trials = Trials.of(study(base={"precision": "float32"}, search=search))
    trials.store.create()
    trials.optuna.ask().suggest_float("train.lr", 1e-4, 1e-2, log=True)
    (run,) = launch_of(trials, "", "running").runs
    assert run.params["train.epochs"] == 48


def test_synthetic_sound_keeps_the_presets_epochs(study, tones, tmp_path):
    (shutil.copytree(tones, tmp_path / "demo") / "SYNTHETIC.txt").touch()
    loaded = study(base={"precision": "float32"}, data=tmp_path / "demo")
    assert Plan.of(loaded).cells[0][0].settings == loaded.cells[0].settings


def test_a_study_that_the_first_release_began_keeps_its_epochs(study, tones, tmp_path):
    loaded = study(base={"precision": "float32"})
    (tmp_path / "store").mkdir()
    (tmp_path / "store" / "format.json").write_text("1")
    assert epochs(Plan.of(loaded).cells[0][0].settings) == [64, 48, 24]
    chain = dict(OldNames(load(tones))._chain(loaded.cells[0].settings, 0, ""))
    (tmp_path / "store" / f"{chain['pretrain']}.draft").mkdir()
    cell, last = Plan.of(loaded).cells[0]
    assert epochs(cell.settings) == [8, 6, 3] and next(last.lineage()).name == chain["pretrain"]
