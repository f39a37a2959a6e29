"""Features that were computed beforehand, as a .npy file for each clip."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

from aac.data import stored, survey
from aac.data.corpus import SPLITS
from aac.data.load import load
from aac.errors import InputError
from aac.settings import Settings
from aac.training.tensor_cache import TensorCache
from ablations.execution.preflight import preflight
from ablations.stages.features import CLIPS, Features
from ablations.stages.planner import Planner
from tests.encoders.stand_ins import write_features
from tests.stages import Bench
from tests.tiny import TINY


@pytest.fixture
def features(tones, tmp_path):
    return write_features(load(tones), tmp_path / "features")


@pytest.fixture
def tables(tones, tmp_path):
    """The corpus without its audio."""
    return shutil.copytree(tones, tmp_path / "tables", ignore=shutil.ignore_patterns(*SPLITS))


def choose(folder, **changes):
    own = {"encoder.name": "none", "features.kind": "stored", "features.path": str(folder)}
    return Settings(own | {k.replace("__", "."): v for k, v in changes.items()}, TINY)


def keys(corpus, folder):
    planner = Planner(corpus)
    return [Features.plan(planner, choose(folder), split).key for split in SPLITS]


def test_a_model_learns_from_the_files_and_reads_them_unchanged(tones, features, tmp_path):
    settings = choose(features, train__epochs=25, train__lr=0.01, encoder__dropout=0.0)
    bench = Bench(tones, tmp_path / "runs")
    settings.check()
    preflight(bench.store.missing([bench.plan(settings)]), bench.corpus, bench.store)
    last = bench.run(settings)
    clips = bench.corpus.splits["evaluation"]
    read = TensorCache(bench.store.path(last.parents["evaluation"]) / CLIPS, torch.device("cpu"))
    for index, (clip, (caption, _)) in enumerate(zip(clips, bench.captions(last), strict=True)):
        assert np.array_equal(read[index], np.load(features / "evaluation" / f"{index}.npy"))
        assert clip.captions[0].split()[1] in caption.split()


def test_without_an_encoder_no_stage_unfreezes_anything(tones, features, tmp_path):
    bench = Bench(tones, tmp_path / "runs")
    last = bench.plan(choose(features, finetune__blocks=2))
    assert [stage.unfrozen for stage in last.lineage()] == [0, 0]
    assert bench.plan(choose(features, finetune__blocks="all")).key == last.key
    with pytest.raises(InputError, match="there is no encoder"):
        bench.plan(choose(features, finetune__encoder_lr=1e-5))


def test_the_key_follows_the_content_and_not_the_place_or_the_audio(tones, features, tables):
    before = keys(load(tones), features)
    moved = features.rename(features.with_name("moved"))
    (moved / "validation").rename(moved / "val")
    (moved / "val" / "1.npy").rename(moved / "val" / "1.wav.npy")
    assert keys(load(tones), moved) == before
    assert keys(load(tables, needs_audio=False), moved) == before
    np.save(moved / "val" / "0.npy", np.load(moved / "val" / "0.npy") + 1)
    assert [a == b for a, b in zip(keys(load(tones), moved), before, strict=True)] == [1, 0, 1]


def test_a_corpus_without_audio_is_refused_unless_no_audio_is_needed(tables):
    with pytest.raises(InputError, match="Missing audio"):
        load(tables)


def test_unchanged_files_are_not_read_again(tones, features, monkeypatch):
    corpus = load(tones)
    monkeypatch.setattr(survey, "SETTLE_SECONDS", 0)
    before = keys(corpus, features)
    monkeypatch.setattr(stored, "file_digest", None)
    assert keys(corpus, features) == before


def test_a_file_that_changes_after_planning_stops_its_stage(tones, features, tmp_path):
    bench = Bench(tones, tmp_path / "runs")
    stage = bench.plan(choose(features)).parents["evaluation"]
    np.save(features / "evaluation" / "0.npy", np.ones((3, 6)))
    with pytest.raises(InputError, match="changed while the study ran"):
        stage.build(bench.context(stage))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (np.ones(6), r"holds float64 of the shape \(6,\)"),
        (np.ones((0, 6)), r"of the shape \(0, 6\)"),
        (np.ones((6, 9)), r"must be \(frames, 6\).*transpose"),
        (np.full((2, 6), np.nan), "NaN or infinite"),
        (np.array([[{}] * 6]), "holds something else"),
        (b"", "cut off"),
    ],
)
def test_a_bad_file_is_named_at_planning(tones, features, content, message):
    path = features / "evaluation" / "5.npy"
    path.write_bytes(content) if isinstance(content, bytes) else np.save(path, content)
    with pytest.raises(InputError, match=rf"5\.npy.*{message}"):
        keys(load(tones), features)


def test_a_clip_never_gets_the_file_of_another_clip_with_its_name(tones, features):
    (features / "evaluation" / "5.npy").unlink()
    with pytest.raises(InputError, match=r"5\.npy fits both .*development/5\.wav and .*5\.wav"):
        keys(load(tones), features)
    (features / "evaluation" / "0.npy").unlink()
    with pytest.raises(InputError, match=r"evaluation/0\.wav could be"):
        keys(load(tones), features)


def test_missing_files_are_counted(tones, features):
    for name in ("10.npy", "11.npy"):
        (features / "development" / name).unlink()
    with pytest.raises(InputError, match=r"no \.npy file for 2 .* '10\.wav' needs 10\.npy"):
        keys(load(tones), features)


def test_a_flat_folder_is_matched_by_name(tones, tmp_path):
    corpus = load(tones)
    corpus = replace(corpus, splits={"validation": corpus.splits["validation"]})
    folder = write_features(corpus, tmp_path / "features") / "validation"
    flat = folder.rename(tmp_path / "flat")
    names = [file.path.name for file in stored.find(flat, corpus, "validation", 6)]
    assert names == ["0.npy", "1.npy", "2.npy"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"features__path": ""}, "set features.path"),
        ({"features__path": "nowhere"}, "must be a folder with .npy files"),
        ({"encoder__name": "cnn10"}, 'go with encoder.name = "none"'),
        ({"features__kind": "mel"}, "none does not take features.kind = 'mel'"),
    ],
)
def test_a_mistake_in_the_settings_is_named(features, changes, message):
    with pytest.raises(InputError, match=message):
        choose(features, **changes).check()
