"""The data's own split is honoured, and a split that we make keeps recordings whole."""

import json
import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aac.data import splits
from aac.data.corpus import SPLITS
from aac.data.layouts import Entry, Listing
from aac.data.load import inspect, load
from aac.errors import InputError

WORDS = ["train"] * 4 + ["val", "test"]
CLIPS = [f"{letter}.wav" for letter in "abcdef"]
EXPECTED = [CLIPS[:4], CLIPS[4:5], CLIPS[5:]]


def names(corpus):
    return [[Path(clip.name).name for clip in corpus.splits[split]] for split in SPLITS]


@pytest.fixture
def make(tmp_path, record):
    """Writes audio at these paths, and a table that lists it with these other columns."""

    def write(paths=CLIPS, table="captions.csv", listed=None, **columns):
        for path in paths:
            record(tmp_path / path, sound=ascii(path))
        columns = {"file_name": listed or paths, "caption": ["a sound"] * len(paths)} | columns
        rows = [columns, *zip(*columns.values(), strict=True)]
        (tmp_path / table).parent.mkdir(parents=True, exist_ok=True)
        text = "\n".join(",".join(map(str, row)) for row in rows)
        (tmp_path / table).write_text(text, encoding="utf-8")
        return tmp_path

    return write


@pytest.mark.parametrize("title", ["data_split", "fold", "usage"])
def test_a_column_of_split_words_is_honoured_under_any_title(make, title):
    corpus = load(make(**{title: WORDS}))
    assert names(corpus) == EXPECTED
    assert f"column '{title}'" in corpus.split_source


@pytest.mark.parametrize(
    "form", ["{}_audio/{}", "wav/{}Set/{}", "dev/{}/{}", "{}/train/{}", "{}_{}"]
)
def test_folders_and_names_that_show_a_split_are_honoured(make, form):
    paths = [form.format(word, clip) for word, clip in zip(WORDS, CLIPS, strict=True)]
    if form == "{}_{}":
        paths = [f"{word}_{n}.wav" for n, word in enumerate(WORDS)]
    corpus = load(make(paths))
    assert [[c.name for c in corpus.splits[s]] for s in SPLITS] == [
        paths[:4],
        paths[4:5],
        paths[5:],
    ]


@pytest.mark.parametrize("kind", ["lists", "tables", "json", "column"])
def test_a_split_in_other_files_is_honoured(make, kind):
    root = make()
    parts = dict(zip(("train", "val", "test"), EXPECTED, strict=True))
    files = {
        "lists": {f"{word}.txt": "\n".join(clips) for word, clips in parts.items()},
        "tables": {f"{word}.csv": "\n".join(["file", *clips]) for word, clips in parts.items()},
        "json": {"splits.json": json.dumps(parts)},
        "column": {"meta.csv": "\n".join(["file,set", *map("{},{}".format, CLIPS, WORDS)])},
    }
    for name, text in files[kind].items():
        (root / name).write_text(text)
    assert names(load(root)) == EXPECTED


def test_validation_is_held_out_of_training_and_the_test_clips_stay(make):
    clips = [f"{n}.wav" for n in range(40)]
    paths = [f"{'train' if n < 30 else 'test'}_audio/{clip}" for n, clip in enumerate(clips)]
    corpus = load(make(paths, listed=clips))
    development, validation, evaluation = map(set, names(corpus))
    assert (development | validation, evaluation) == (set(clips[:30]), set(clips[30:]))
    assert validation and "no validation split" in corpus.split_source


@pytest.mark.parametrize(
    ("layout", "question", "answer"),
    [
        ({"fold": [1, 2, 3, 3, 4, 5]}, "column 'fold'.*test=5,val=4", {"val": "4", "test": "5"}),
        ({"a": WORDS, "b": WORDS[::-1]}, "could be in 'a', 'b'", {"split": "a"}),
        (
            {"paths": [f"fold{n}/{clip}" for n, clip in zip("111123", CLIPS, strict=True)]},
            "folders.*test=fold3,val=fold2",
            {"val": "fold2", "test": "fold3"},
        ),
        (
            {"paths": [*CLIPS[:4], "val/e.wav", "test/f.wav"]},
            "4 clips .* is not given",
            {"test": "test"},
        ),
    ],
)
def test_an_unclear_split_stops_the_study_until_the_user_explains(make, layout, question, answer):
    root = make(**layout)
    with pytest.raises(InputError, match=question):
        load(root)
    assert names(load(root, columns=answer)) == EXPECTED
    assert "hash" in load(root, columns={"split": "none"}).split_source


def test_a_flag_is_a_split_too(make):
    root = make(is_test=[False] * 5 + [True])
    with pytest.raises(InputError, match="test=True"):
        load(root)
    assert names(load(root, columns={"test": "true"}))[2] == ["f.wav"]


@pytest.mark.parametrize("columns", [{"split": "nowhere"}, {"test": "9"}, {"colour": "red"}])
def test_a_mistaken_option_is_refused(make, columns):
    with pytest.raises(InputError, match="--columns"):
        load(make(split=WORDS), columns=columns)


def test_sounds_of_trains_and_test_tones_are_not_a_split(make):
    for classes in (["train", "dog", "rain"] * 2, ["test_tones", "dog", "rain"] * 2):
        root = make([f"{c}/{clip}" for c, clip in zip(classes, CLIPS, strict=True)], label=classes)
        assert "shows no split" in load(root).split_source
    root = make(interval=[1, 2] * 3, is_valid=[True, False] * 3, folder=["a", "b"] * 3)
    assert "shows no split" in load(root).split_source


@pytest.mark.parametrize(
    ("table", "audio"),
    [
        ("{0}/metadata.csv", "{0}/{1}"),
        ("data/{0}/metadata.csv", "data/{0}/{1}"),
        ("birds_{0}.csv", "{1}"),
        ("AUDIOCAPS/csv_files_v2/{0}.csv", "AUDIOCAPS/audio_32000Hz/{0}_v2/{1}"),
        ("CLOTHO_v2/clotho_csv_files/clotho_captions_{0}.csv", "CLOTHO_v2/audio/{0}/{1}"),
    ],
)
def test_a_table_for_each_split_is_found(make, table, audio):
    for word, clips in zip(("train", "val", "test"), EXPECTED, strict=True):
        root = make([audio.format(word, clip) for clip in clips], table.format(word), clips)
    (root / "dataset_info.json").write_text('{"description": "Some sounds", "licence": "free"}')
    assert names(load(root)) == EXPECTED


@pytest.mark.parametrize("text", ["file_name,caption\nz.wav,\n", "file_name\nz.wav\n"])
def test_a_test_table_without_captions_is_not_a_split(make, text):
    for split, clips in zip(SPLITS, EXPECTED, strict=True):
        root = make(clips, f"{split}.csv")
    (root / "test.csv").write_text(text)
    corpus, _, (warning,) = inspect(root)
    assert names(corpus) == EXPECTED and "test.csv has no captions" in warning


def test_a_yaml_corpus_is_found_beside_another_table(tmp_path, record):
    for clip in CLIPS:
        record(tmp_path / "MACS/audio" / clip)
    rows = (
        f"- {{filename: {c}, sentence: hail, set: {w}}}" for c, w in zip(CLIPS, WORDS, strict=True)
    )
    (tmp_path / "MACS/MACS.yaml").write_text("\n".join(rows))
    (tmp_path / "MACS/skill.csv").write_text("annotator,skill\n1,0.5\n")
    assert names(load(tmp_path)) == names(load(tmp_path / "MACS")) == EXPECTED


@pytest.mark.parametrize(
    ("listed", "stored"),
    [
        ("/old/disk/{}.wav", "wav/{}.wav"),
        ("x/{}.npy", "x/{}.wav"),
        ("7/{}.wav", "audio/7/{}.short.wav"),
    ],
)
def test_audio_under_a_similar_name_is_found_and_shown(make, listed, stored):
    paths, given = ([form.format(letter) for letter in "abcdef"] for form in (stored, listed))
    corpus, _, (warning,) = inspect(root := make(paths, listed=given, split=WORDS))
    assert corpus.splits["evaluation"][0].path == root / paths[5]
    assert "similar name (6)" in warning


def test_a_missing_clip_does_not_get_the_audio_of_another(make):
    root = make(["cat/1.wav", "cat/2.wav", "cat/3.wav"], listed=["dog/1.wav", "cat/2.wav", "2.mp3"])
    assert "Missing audio (2)" in inspect(root)[1][0]


def test_a_name_that_is_not_utf8_and_a_link_to_itself_stop_nothing(make):
    root = make([os.fsdecode(b"\xe9.wav"), *CLIPS[1:]], listed=["é.wav", *CLIPS[1:]], split=WORDS)
    (root / "loop.wav").symlink_to("loop.wav")
    assert names(load(root))[0] == [*CLIPS[1:4], "é.wav"]


def divide(clips, ids=None, sounds=None, **columns):
    """Each clip's split, and the sentences on it."""
    ids, sounds = ids or {}, sounds or {}
    entries = [Entry(name, (), Path(), ids=frozenset(ids.get(name, ()))) for name in clips]
    placed, told = splits.completed(entries, [sounds.get(n, "") for n in clips], Listing(), columns)
    return {entry.name: entry.split for entry in placed}, told


PIECES = [
    "{}_part{}.wav",
    "{}-seg-{:03}.flac",
    "{}_{}.wav",
    "{} ({}).wav",
    "{}/{:02}.wav",
    "{}_{}.5.wav",
]


@given(
    sizes=st.dictionaries(st.text("abz", min_size=2, max_size=6), st.integers(2, 3), min_size=3),
    form=st.sampled_from(PIECES),
    data=st.data(),
)
def test_no_made_up_split_parts_a_group(sizes, form, data):
    groups = [[form.format(name, n + 1) for n in range(size)] for name, size in sizes.items()]
    clips = [clip for group in groups for clip in group]
    if max(sizes.values()) > len(clips) / 3:  # So large a share could be a class of sounds.
        clips += [f"other{letter}.wav" for letter in "xyz"]
    some = st.lists(st.sampled_from(clips), min_size=1, max_size=3)
    sessions, copies = data.draw(st.lists(some, max_size=3)), data.draw(some)
    ids = {c: [("column", str(n)) for n, s in enumerate(sessions) if c in s] for c in clips}
    sounds = dict.fromkeys(copies, "hash")

    placed, _ = divide(clips, ids, sounds)

    for group in [*groups, *sessions, copies]:
        assert len({placed[clip] for clip in group}) == 1
    assert divide(data.draw(st.permutations(clips)), ids, sounds)[0] == placed


@pytest.mark.parametrize(
    "clips",
    [
        [f"clip_{n:03}.wav" for n in range(200)],
        [f"audio_segment_{n}.wav" for n in range(200)],
        [f"{kind}_{n}.wav" for kind in ("dog", "rain", "bell") for n in range(60)],
        [f"{chr(97 + n % 20)}_{n}.wav" for n in range(200)],
        [f"{n // 4}/{5000 + n}.mp3" for n in range(200)],
    ],
)
def test_numbers_that_count_clips_make_no_groups(clips):
    assert divide(clips)[0] == divide(clips, group="none")[0]


def test_the_user_is_told_of_names_that_may_be_pieces():
    clips = [f"{place}_{n}.wav" for place in ("wood", "town", "lake") for n in range(60)]
    assert "--columns group=name" in divide(clips)[1]
    placed, told = divide(clips, group="name")
    assert len({(name[:4], split) for name, split in placed.items()}) == 3
    assert set(placed.values()) == set(SPLITS) and "180 clips are in 3 groups" in told


@pytest.mark.parametrize(
    ("title", "columns"), [("recording_id", {}), ("sound_id", {}), ("night", {"group": "night"})]
)
def test_a_column_keeps_recordings_together(make, title, columns):
    clips = [f"{n}.wav" for n in range(40)]
    corpus = load(make(clips, **{title: [n % 8 for n in range(40)]}), columns=columns)
    assert sum(len({int(name[:-4]) % 8 for name in split}) for split in names(corpus)) == 8
    assert "40 clips are in 8 groups" in corpus.split_source


def test_clips_know_their_source_from_metadata_and_a_given_split_stays(make):
    for split, clips in zip(SPLITS, EXPECTED, strict=True):
        root = make(clips, f"clotho_captions_{split}.csv")
        rows = [f"{clip},{'Not found' if clip == 'b.wav' else 77}" for clip in clips]
        (root / f"clotho_metadata_{split}.csv").write_text("\n".join(["file_name,sound_id", *rows]))
    corpus, _, (warning,) = inspect(root)
    assert names(corpus) == EXPECTED and "pieces in two splits" in warning
    assert [clip.source for clip in corpus.splits["development"][:2]] == ["freesound:77", ""]
    assert len({clip.sound for clips in corpus.splits.values() for clip in clips}) == 6


def test_clips_of_one_youtube_video_stay_together(make):
    clips = [f"aB{n:02}cD-eF_w_{start}.wav" for n in range(12) for start in (n + 30, n + 500)]
    corpus = load(make(clips))
    sources = [{clip.source for clip in corpus.splits[split]} for split in SPLITS]
    assert sum(map(len, sources)) == 12 and "youtube:aB00cD-eF_w" in set.union(*sources)


@pytest.mark.slow
def test_no_recording_of_esc10_is_in_two_splits(shared, tmp_path):
    (tmp_path / "audio").symlink_to(shared / "data/esc10")
    clips = [f"{path.name},a sound" for path in (shared / "data/esc10").glob("*/*.ogg")]
    (tmp_path / "captions.csv").write_text("\n".join(["file_name,caption", *clips]))
    sources = [{name.split("-")[1] for name in split} for split in names(load(tmp_path))]
    assert sum(map(len, sources)) == len(set.union(*sources)) < 400
