import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from aac.data import survey
from aac.data.corpus import SPLITS
from aac.data.load import inspect, load
from aac.errors import InputError

CLIPS = {
    "development": {" a.wav": ("dog barks", "rain falls"), "twin.wav": ("wind blows",)},
    "validation": {"007.wav": ("a bell rings",)},
    "evaluation": {"twin.wav": ("birds sing", "water drips")},
}
SHORT = dict(zip(SPLITS, ("train", "val", "test"), strict=True))


def write(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines), encoding="utf-8")


def names(corpus):
    return [[clip.name for clip in corpus.splits[split]] for split in SPLITS]


@pytest.fixture
def lay_out(record):
    def make(root, tables=".", audio="."):
        for split, clips in CLIPS.items():
            rows = [",".join([name, *captions]) for name, captions in clips.items()]
            table = root / tables / f"clotho_captions_{split}.csv"
            write(table, "file_name,caption_1,caption_2", *rows)
            write(root / tables / f"clotho_metadata_{split}.csv", "file_name,keywords")
            for name in clips:
                record(root / audio / split / name, sound=split + name)
        return root

    return make


@pytest.fixture
def folder(tmp_path, lay_out):
    return lay_out(tmp_path / "mine")


@pytest.fixture
def flat(tmp_path, record):
    """Writes clips of these names and one table, with these splits if any are given."""

    def make(clips, splits=None):
        for name in clips:
            if not (tmp_path / name).exists():
                record(tmp_path / name)
        labels = splits or [""] * len(clips)
        rows = [f"{name},a sound,{label}" for name, label in zip(clips, labels, strict=True)]
        write(tmp_path / "captions.csv", "file_name,caption,split", *rows)
        return tmp_path

    return make


def test_clothos_layout_keeps_one_name_in_two_splits_apart(folder):
    corpus = load(folder)
    assert {s: {c.name: c.captions for c in corpus.splits[s]} for s in SPLITS} == CLIPS
    assert all(clip.path.parent.name == s for s in SPLITS for clip in corpus.splits[s])
    assert corpus.splits["validation"][0].seconds == 0.02
    assert (corpus.name, corpus.synthetic, corpus.skipped) == ("mine", False, ())


def test_every_layout_and_row_order_gives_the_same_clips(folder, tmp_path, lay_out, record):
    lay_out(tmp_path / "nested/CLOTHO_v2.1", "clotho_csv_files", "clotho_audio_files")
    rows = [(n, c, SHORT[s]) for s in SPLITS for n in CLIPS[s] for c in CLIPS[s][n]][::-1]
    write(tmp_path / "csv/all.csv", "Audio;Caption;Split", *map(";".join, rows))
    keys = ("file_name", "caption", "split")
    write(tmp_path / "json/a.jsonl", *(json.dumps(dict(zip(keys, r, strict=True))) for r in rows))
    for split in SPLITS:
        for name in CLIPS[split]:
            record(tmp_path / "csv/audio" / SHORT[split] / name, sound=split + name)
            record(tmp_path / "json" / split / name, sound=split + name)

    def content(data):
        splits = load(data).splits
        return [(s, c.name, c.captions, c.digest, c.seconds) for s in SPLITS for c in splits[s]]

    for other in ("nested", "nested/CLOTHO_v2.1", "csv", "csv/all.csv", "json"):
        assert content(tmp_path / other) == content(folder)


@pytest.mark.parametrize(
    ("tables", "audio"),
    [
        (".", "{split}/Y{video}.wav"),
        (".", "wavs/{video}_30.wav"),
        ("AUDIOCAPS/csv_files_v1", "AUDIOCAPS/audio_32000Hz/{split}/{video}_30.flac"),
    ],
)
def test_audiocaps_loads_under_each_naming(tmp_path, record, tables, audio):
    for split in SHORT.values():
        video = f"-{split}_9"
        header = "audiocap_id,youtube_id,start_time,caption"
        write(tmp_path / tables / f"{split}.csv", header, f"1,{video},30,a", f"2,{video},30,b")
        record(tmp_path / audio.format(split=split, video=video))
    corpus = load(tmp_path)
    assert names(corpus) == [["-train_9_30"], ["-val_9_30"], ["-test_9_30"]]
    assert corpus.splits["evaluation"][0].captions == ("a", "b")


@pytest.mark.parametrize(
    "words", ["Train VAL test", "dev val eval", "train dev test", "training eval testing"]
)
def test_split_words_mean_what_they_do_beside_each_other(flat, words):
    corpus = load(flat(["a.wav", "b.wav", "c.wav"], words.split()))
    assert names(corpus) == [["a.wav"], ["b.wav"], ["c.wav"]]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["train", "dev", "val", "test"], "cannot tell which"),
        (["train", "val", "test", "holdout"], r"\('d.wav'\) it is 'holdout'.*train=holdout"),
        (["train", "val", "test", ""], r"\('d.wav'\) it is not given"),
        (["train", "train", "val", "val"], "evaluation split is empty.*test=val"),
    ],
)
def test_unclear_splits_are_refused(flat, words, cause):
    with pytest.raises(InputError, match=cause):
        load(flat(["a.wav", "b.wav", "c.wav", "d.wav"], words))


def test_folders_give_the_splits_when_no_table_does(flat):
    clips = ["train/a.wav", "dev/b.wav", "test/c.wav"]
    assert names(load(flat(clips))) == [[name] for name in clips]


def test_one_table_of_clothos_three_is_not_split_anew(folder):
    for split in SPLITS[1:]:
        (folder / f"clotho_captions_{split}.csv").unlink()
    assert [problem.split()[1] for problem in inspect(folder)[1]] == ["evaluation"]


def test_adding_and_editing_clips_moves_no_other_and_copies_stay_together(flat, record):
    clips = [f"{n}.wav" for n in range(200)]
    before = names(load(root := flat(clips[:100])))
    record(root / "0.wav", sound="edited")
    copies = [shutil.copy(root / name, root / f"copy of {name}").name for name in clips[:100]]
    after = names(load(flat(clips + copies)))
    for old, new in zip(before, after, strict=True):
        assert {*old, *(f"copy of {name}" for name in old)} <= set(new)
    shares = [len(set(split) & set(clips)) / 200 for split in after]
    assert shares == pytest.approx([0.8, 0.1, 0.1], abs=0.085)  # Three standard errors.


def test_names_may_be_windows_paths_bare_or_in_another_unicode_form(tmp_path, record):
    for name in ("audio/x/a.wav", "audio/b.mp3", "cafe\u0301.wav"):
        record(tmp_path / name)
    rows = ["x\\a.wav,s,train", "b,s,val", "caf\u00e9.wav,s,test"]
    write(tmp_path / "captions.csv", "file,caption,split", *rows)
    assert names(load(tmp_path)) == [["x\\a.wav"], ["b"], ["caf\u00e9.wav"]]


def test_every_problem_is_listed_at_once(record, tmp_path):
    record(tmp_path / "long.wav", seconds=121, rate=1000)
    (tmp_path / "empty.wav").touch()
    write(tmp_path / "text.wav", "not a sound")
    samples, rate = soundfile.read(record(tmp_path / "leak.wav"), dtype="int16")
    soundfile.write(tmp_path / "same.flac", samples, rate)
    for name in ("x/two.wav", "y/two.wav", "bare.wav", "wordy.wav"):
        record(tmp_path / name)
    rows = [f"{name}.wav,a sound,train" for name in ("long", "empty", "text", "leak", "two")]
    rows += [f"gone{n}.wav,a sound,train" for n in range(40)]
    rows += ["same.flac,a sound,test", "bare.wav,...,test", f"wordy.wav,{'la ' * 101},test"]
    write(tmp_path / "captions.csv", "file_name,caption,split", *rows)
    with pytest.raises(InputError) as caught:
        load(tmp_path)
    expected = [
        r"Missing audio \(40\): 'gone0.wav'.* 35 more.*--skip-missing",
        r"Unusable audio \(2\).*empty.wav.*text.wav",
        "two splits.*leak.wav.*same.flac",
        "several files.*two.wav",
        "no caption.*bare.wav",
        "over 100 words.*wordy.wav",
        "over 120 s.*long.wav",
    ]
    for line, pattern in zip(str(caught.value).splitlines()[1:], expected, strict=True):
        assert re.search(pattern, line)


def test_a_missing_clip_is_not_taken_from_another_split_and_can_be_skipped(folder):
    (folder / "development/twin.wav").unlink()
    with pytest.raises(InputError, match=r"Missing audio \(1\): 'twin.wav' in development"):
        load(folder)
    corpus, problems, warnings = inspect(folder, skip_missing=True)
    assert (names(corpus)[0], corpus.skipped, problems) == ([" a.wav"], ("twin.wav",), [])
    assert "twin.wav" in warnings[0]


def test_skipping_cannot_empty_a_split(folder):
    (folder / "validation/007.wav").write_bytes(b"")
    with pytest.raises(InputError, match="validation split is empty"):
        load(folder, skip_missing=True)


def test_silence_in_two_splits_is_no_leak(flat, tmp_path):
    clips = ["a.wav", "b.wav", "c.wav"]
    for name in clips:
        soundfile.write(tmp_path / name, np.zeros(800), 8000)
    assert inspect(flat(clips, list(SHORT.values())))[1:] == ([], [])


def test_a_folder_with_no_table_or_several_says_so(tmp_path):
    assert "No corpus at" in inspect(tmp_path / "nowhere")[1][0]
    assert "holds no caption file" in inspect(tmp_path)[1][0]
    write(tmp_path / "a.csv"), write(tmp_path / "b.csv")
    assert "several tables ('a.csv', 'b.csv')" in inspect(tmp_path)[1][0]


@pytest.fixture
def decoded(monkeypatch):
    """The names of the files that are decoded from now on."""
    seen, blocks = [], survey.blocks
    monkeypatch.setattr(survey, "blocks", lambda path: seen.append(path.name) or blocks(path))
    return seen


def test_only_edited_audio_is_read_again_even_with_its_size_and_date_kept(
    folder, record, decoded, monkeypatch
):
    monkeypatch.setattr(survey, "SETTLE_SECONDS", 0)
    files, first = sorted(folder.rglob("*")), load(folder)
    decoded.clear()
    assert (load(folder), decoded) == (first, [])
    path = folder / "validation/007.wav"
    old = path.stat()
    while path.stat().st_ctime_ns == old.st_ctime_ns:
        os.utime(record(path, sound="edited"), ns=(old.st_atime_ns, old.st_mtime_ns))
    assert load(folder).splits["validation"][0].digest != first.splits["validation"][0].digest
    assert decoded == ["007.wav"]
    assert sorted(folder.rglob("*")) == files


def test_audio_written_a_moment_ago_is_not_trusted_to_stay(folder, decoded, monkeypatch):
    monkeypatch.setattr(survey, "SETTLE_SECONDS", 3600)
    load(folder), load(folder)
    assert decoded.count("007.wav") == 2


def test_loading_imports_no_heavy_library(folder):
    code = (
        "import sys; from aac.data.load import load; load(sys.argv[1]);"
        "assert not {'torch', 'pandas', 'scipy', 'pooch', 'py7zr', 'pyarrow', 'openpyxl', 'yaml'}"
        " & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, folder], check=True)


def test_the_example_in_the_docs_loads(tmp_path):
    page = (Path(__file__).parents[2] / "docs/data.md").read_text(encoding="utf-8")
    tree, table = re.findall(r"```(?:text|csv)\n(.*?)```", page, flags=re.DOTALL)
    root, captions, *files = tree.split()
    write(tmp_path / root / captions, table)
    (tmp_path / root / "audio").mkdir()
    for seed, name in enumerate(files):
        noise = np.random.default_rng(seed).uniform(-0.5, 0.5, 8000)
        soundfile.write(tmp_path / root / name, noise, 16000)
    corpus = load(tmp_path / root)
    assert names(corpus) == [["owl.wav"], ["gulls.flac"], ["wren.mp3"]]
    assert len(corpus.splits["development"][0].captions) == 2


def test_real_clotho_clips_load(shared):
    corpus, problems, warnings = inspect(shared / "data/clotho-sample")
    assert (list(map(len, names(corpus))), problems, warnings) == ([16, 6, 10], [], [])
    for clip in corpus.splits["evaluation"]:
        assert clip.seconds == pytest.approx(soundfile.info(clip.path).duration)
