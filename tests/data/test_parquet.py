"""Corpora as Hugging Face stores them, with the audio inside the tables."""

import shutil

import pyarrow as pa
import pytest
from pyarrow.parquet import write_table

from aac.data import parquet, survey
from aac.data.corpus import SPLITS
from aac.data.load import load
from aac.data.tables import read_references
from aac.errors import InputError
from aac.files import file_digest

SHARDS = {
    "train-00000-of-00002": [("a", "hail"), ("b", "wind")],
    "train-00001-of-00002": [("b", "a gale")],
    "validation-00000-of-00001": [("c", "a cow")],
    "test-00000-of-00001": [("d", "a bell"), ("d", "chimes")],
}


@pytest.fixture
def publish(tmp_path, record):
    def write(shards=SHARDS, name=lambda clip: f"{clip}.wav"):
        (tmp_path / "hub/data").mkdir(parents=True, exist_ok=True)
        for shard, clips in shards.items():
            rows = [
                {
                    "caption": caption,
                    "audio": {"bytes": record(tmp_path / f"{c}.wav").read_bytes(), "path": name(c)},
                }
                for c, caption in clips
            ]
            write_table(pa.Table.from_pylist(rows), tmp_path / f"hub/data/{shard}.parquet")
        return tmp_path / "hub"

    return write


def captions(corpus):
    return [sorted(clip.captions for clip in corpus.splits[split]) for split in SPLITS]


@pytest.mark.parametrize("name", ["{}.wav".format, lambda _: None, lambda _: "audio.wav"])
def test_rows_with_the_same_audio_are_one_clip_in_the_cache(publish, tmp_path, cache, name):
    before = sorted((root := publish(name=name)).rglob("*"))
    corpus = load(root)
    assert captions(corpus) == [
        [("a gale", "wind"), ("hail",)],
        [("a cow",)],
        [("a bell", "chimes")],
    ]
    (clip,) = corpus.splits["evaluation"]
    assert clip.path.is_relative_to(cache) and clip.digest == file_digest(tmp_path / "d.wav")
    assert len({clip.name for clip in corpus.splits["development"]}) == 2
    assert sorted(root.rglob("*")) == before


def test_audio_is_unpacked_and_decoded_once(publish, monkeypatch):
    monkeypatch.setattr(survey, "SETTLE_SECONDS", 0)
    first = load(root := publish())
    monkeypatch.setattr(survey, "blocks", None)
    with monkeypatch.context() as patch:
        patch.setattr(parquet, "_audio", None)
        assert load(root) == first
    publish({"validation-00000-of-00001": [("c", "a calf")]})
    assert captions(load(root))[1] == [("a calf",)]


def test_audio_that_was_deleted_from_the_cache_comes_back(publish, monkeypatch):
    monkeypatch.setattr(survey, "SETTLE_SECONDS", 0)
    path = load(root := publish()).splits["evaluation"][0].path
    shutil.rmtree(path.parent)
    load(root)
    assert path.is_file()


def test_a_shard_serves_as_references(publish):
    shard = publish() / "data/test-00000-of-00001.parquet"
    assert read_references(shard) == {"d.wav": ("a bell", "chimes")}


def test_audio_may_be_stored_as_samples(tmp_path):
    rows = [
        {"audio": {"array": [n / 9] * 800, "sampling_rate": 8000}, "text": "a hum", "split": word}
        for n, word in enumerate(["train", "val", "test"], 1)
    ]
    write_table(pa.Table.from_pylist(rows), tmp_path / "all.parquet")
    assert [clips[0].seconds for clips in load(tmp_path).splits.values()] == [0.1] * 3


def test_audio_that_unpacks_to_far_more_than_its_file_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "MAX_BYTES", 0)
    rows = [{"audio": {"bytes": bytes(2**22), "path": "a.wav"}, "caption": "silence"}]
    write_table(pa.Table.from_pylist(rows), tmp_path / "all.parquet", compression="zstd")
    with pytest.raises(InputError, match="more than 100 times its size"):
        load(tmp_path)
