import csv
import hashlib
import io
import shutil
from dataclasses import replace

import py7zr
import pytest
from rich.progress import Progress
from scipy.io import wavfile

from aac.data import audio, clotho
from aac.data.corpus import SPLITS, Clip, Corpus
from aac.data.load import inspect, load
from aac.data.tables import read_references
from aac.errors import InputError

NAMES = [" a.wav", "b .wav", "it&#39;s, c...wav"]


@pytest.fixture
def publish(server, record, tmp_path, monkeypatch):
    """Serves these caption files in Clotho's place, each with a 7z archive of its clips."""

    def serve(tables, twins=()):
        for split, table in tables.items():
            for name, *_ in list(csv.reader(table.decode().splitlines()))[1:]:
                record(tmp_path / split / name, sound="twin" if name in twins else split + name)
            with py7zr.SevenZipFile(packed := io.BytesIO(), "w") as archive:
                archive.writeall(tmp_path / split, split)
            server.files[f"clotho_captions_{split}.csv"] = table
            server.files[f"clotho_audio_{split}.7z"] = packed.getvalue()
        sums = {name: hashlib.md5(server.files[name]).hexdigest() for name in clotho.FILES}
        monkeypatch.setattr(clotho, "FILES", sums)
        monkeypatch.setattr(clotho, "RECORD", server.url)

    return serve


@pytest.fixture
def small(publish):
    table = "file_name,caption_1\n" + "".join(f'"{name}",a sound\n' for name in NAMES)
    publish(dict.fromkeys(SPLITS, table.encode()))


def test_clotho_is_fetched_unpacked_and_then_needs_no_archives(small, server, cache, capsys):
    assert not clotho.is_downloaded()
    corpus = load("clotho")
    assert corpus.name == "clotho" and clotho.is_downloaded()
    assert [[clip.name for clip in corpus.splits[split]] for split in SPLITS] == [NAMES] * 3
    assert "non-commercial" in capsys.readouterr().err
    assert not clotho.has_clotho_captions(corpus)
    server.stop()
    shutil.rmtree(cache / "downloads")
    assert load("clotho") == corpus


def test_a_truncated_archive_is_refused_and_the_next_run_fetches_only_that(small, server):
    name = "clotho_audio_evaluation.7z"
    whole = server.files[name]
    server.files[name] = whole[:-50]
    with pytest.raises(InputError, match=f"{name}: its checksum is wrong"):
        load("clotho")
    server.files[name], server.asked = whole, []
    assert len(load("clotho").splits["evaluation"]) == 3
    assert server.asked == [(name, 0)]


def test_a_full_disk_while_unpacking_leaves_no_half_corpus(small, monkeypatch, cache):
    def fail(*_, **__):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(py7zr.SevenZipFile, "extractall", fail)
        with pytest.raises(InputError, match="No space left"):
            load("clotho")
    assert not list(cache.glob("*clotho*"))
    assert len(load("clotho").splits["development"]) == 3


def test_offline_one_error_names_all_six_files(small, server):
    server.stop()
    (problem,) = inspect("clotho")[1]
    assert all(name in problem for name in server.files)


def test_only_the_whole_official_evaluation_split_has_clothos_captions(shared):
    references = read_references(shared / "data/clotho-csv/clotho_captions_evaluation.csv")
    clips = [Clip(name, shared, captions, "", 1) for name, captions in references.items()]

    def full(clips):
        return clotho.has_clotho_captions(Corpus("mine", {"evaluation": tuple(clips)}))

    assert full(clips)
    assert full(
        replace(c, captions=[t.lower().strip(".") for t in c.captions]) for c in clips[::-1]
    )
    assert not full(clips[1:])
    assert not full([replace(clips[0], captions=clips[0].captions[1:]), *clips[1:]])


def test_clothos_captions_on_other_audio_are_not_clotho(shared, record, tmp_path):
    references = read_references(shared / "data/clotho-csv/clotho_captions_evaluation.csv")
    official = shared / "data/clotho-sample/evaluation"

    def corpus(folder, seconds=20):
        clips = (
            Clip(name, folder / name, texts, "", seconds) for name, texts in references.items()
        )
        return Corpus("mine", {"evaluation": tuple(clips)})

    for name in clotho.LOUDEST_SECOND:
        record(tmp_path / "noise" / name, seconds=20)
        wavfile.write(tmp_path / name, 16000, audio.read(official / name, 16000) / 4)
    assert not clotho.audio_mismatch(corpus(official))
    assert not clotho.audio_mismatch(corpus(tmp_path)), "a quieter copy at 16 kHz is still Clotho"
    assert "do not last" in clotho.audio_mismatch(corpus(official, seconds=10))
    assert "is not the official recording" in clotho.audio_mismatch(corpus(tmp_path / "noise"))


def test_downloading_checking_and_unpacking_each_show_how_much_is_done(small, monkeypatch):
    shown = []
    stop = Progress.stop
    monkeypatch.setattr(Progress, "stop", lambda bars: (shown.extend(bars.tasks), stop(bars)))
    clotho.clotho_folder()
    finished = [task.description.split()[0] for task in shown if task.percentage == 100]
    assert finished == ["Downloading", "Checking"] * 6 + ["Unpacking"]


@pytest.mark.slow
def test_the_official_captions_load_whole_even_if_their_audio_repeats(shared, publish):
    paths = {split: shared / f"data/clotho-csv/clotho_captions_{split}.csv" for split in SPLITS}
    tables = {split: path.read_bytes() for split, path in paths.items()}
    official = dict(clotho.FILES)
    publish(tables, twins=["Distorted AM Radio noise.wav", "Santa Motor.wav"])
    assert all(clotho.FILES[path.name] == official[path.name] for path in paths.values())
    corpus, problems, (warning,) = inspect("clotho")
    assert ([len(corpus.splits[split]) for split in SPLITS], problems) == ([3839, 1045, 1045], [])
    assert "Santa Motor.wav" in warning
    assert all(clotho.has_clotho_captions(corpus, split) for split in SPLITS)
    assert "1,045 of the 1,045 evaluation clips do not last" in clotho.audio_mismatch(corpus)
