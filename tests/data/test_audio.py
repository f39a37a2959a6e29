import os
import struct
import sys
import tracemalloc
from itertools import accumulate

import av
import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import wavfile

from aac.data import audio
from aac.errors import InputError


def tone(rate, seconds=1.0, hertz=440):
    return 0.5 * np.sin(2 * np.pi * hertz * np.arange(round(rate * seconds)) / rate)


def encode(path, codec, rate=48000):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=rate, layout="mono")
        frame = av.AudioFrame.from_ndarray(tone(rate)[None], format="dbl", layout="mono")
        frame.sample_rate, frame.pts = rate, 0
        container.mux(stream.encode(frame) + stream.encode(None))
    return path


@pytest.mark.parametrize("depth", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE"])
@pytest.mark.parametrize("channels", [1, 2, 6, 16])
def test_a_wav_is_the_mean_of_its_channels_at_full_scale_one(tmp_path, depth, channels):
    path = tmp_path / "a.wav"
    soundfile.write(path, np.random.default_rng(0).uniform(-1, 1, (9000, channels)), 8000, depth)
    samples = audio.read(path, 8000)
    assert samples.dtype == np.float32
    np.testing.assert_allclose(samples, soundfile.read(path, always_2d=True)[0].mean(1), atol=1e-6)


@pytest.mark.parametrize("stored", [8000, 44100, 96000])
def test_resampling_keeps_pitch_level_and_timing(tmp_path, stored):
    wavfile.write(tmp_path / "a.wav", stored, tone(stored))
    samples = audio.read(tmp_path / "a.wav", 32000)
    np.testing.assert_allclose(samples[500:-500], tone(32000)[500:-500], atol=1e-4)


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.flac", "flac"),
        ("a.ogg", "libopus"),
        ("a.opus", "libopus"),
        ("a.mp3", "mp3"),
        ("a.m4a", "aac"),
        ("a.webm", "libopus"),
        ("a.aiff", "pcm_s16be"),
    ],
)
def test_other_formats_give_the_sound_that_was_saved(tmp_path, name, codec):
    samples = audio.read(encode(tmp_path / name, codec), 16000)
    assert len(samples) == pytest.approx(16000, abs=500)
    assert np.std(samples[2000:14000] - tone(16000)[2000:14000]) < 0.04


def test_joined_mp3s_are_read_through_their_tags_and_change_of_rate(tmp_path):
    parts = [encode(tmp_path / f"{rate}.mp3", "mp3", rate).read_bytes() for rate in (48000, 32000)]
    (tmp_path / "both.mp3").write_bytes(b"".join(parts))
    samples = audio.read(tmp_path / "both.mp3", 16000)
    assert len(samples) == pytest.approx(32000, rel=0.1)
    assert np.abs(np.fft.rfft(samples[-12000:-4000], 16000)).argmax() == 440


def test_one_sample_and_silence_are_audio(tmp_path):
    wavfile.write(tmp_path / "one.wav", 96000, np.array([16384], np.int16))
    wavfile.write(tmp_path / "still.wav", 8000, np.zeros(800, np.int16))
    assert audio.read(tmp_path / "one.wav", 16000).tolist() == [0.5]
    assert audio.read(tmp_path / "still.wav", 16000).tolist() == [0] * 1600


@pytest.mark.parametrize(
    ("write", "reason"),
    [
        (lambda path: None, "No such file"),
        (lambda path: path.touch(), "empty"),
        (lambda path: wavfile.write(path, 8000, np.zeros(0, np.int16)), "empty"),
        (lambda path: path.write_text("not a sound " * 50), "cannot be read"),
        (lambda path: wavfile.write(path, 8000, np.array([0, np.nan])), "NaN"),
        (lambda path: wavfile.write(path, 8000, np.array([0, -1e25], "f")), r"sample of 1e\+25"),
        (lambda path: wavfile.write(path, 8000, np.array([[1e300, -1e300]])), r"of 1e\+300"),
        (lambda path: path.symlink_to(path), "symbolic links"),
        (lambda path: soundfile.write(path, tone(8000), 8000, endian="BIG"), "big-endian"),
    ],
)
def test_unusable_audio_gets_a_one_line_reason(tmp_path, write, reason):
    write(tmp_path / "bad.wav")
    with pytest.raises(InputError, match=rf"^.*bad\.wav: .*{reason}.*\Z"):
        audio.read(tmp_path / "bad.wav", 16000)


def test_a_float_wav_may_go_over_full_scale(tmp_path):
    wavfile.write(tmp_path / "loud.wav", 8000, np.array([0, 4, -30], np.float32))
    assert audio.read(tmp_path / "loud.wav", 8000).tolist() == [0, 4, -30]


@pytest.mark.skipif(sys.platform != "linux", reason="names must be Unicode")
def test_a_name_that_is_not_utf8_is_found_and_read(tmp_path, record):
    path = record(tmp_path / os.fsdecode(b"\xe9t\xe9/caf\xe9.wav"), sound="any")
    assert audio.find([tmp_path]) == [path]
    assert len(audio.read(path, 8000)) == 160


def test_a_link_to_itself_does_not_hide_the_other_files(tmp_path, record):
    (tmp_path / "loop").symlink_to("loop")
    (tmp_path / "loop.wav").symlink_to("loop.wav")
    assert audio.find([record(tmp_path / "z.wav").parent])[-1] == tmp_path / "z.wav"
    assert list(audio.walk(tmp_path / "loop")) == []


def test_tags_that_are_not_utf8_do_no_harm(tmp_path, record):
    wav = record(tmp_path / "a.wav").read_bytes()
    tags = b"LIST" + struct.pack("<I", 16) + b"INFOINAM" + struct.pack("<I", 4) + b"caf\xe9"
    (tmp_path / "b.wav").write_bytes(wav[:36] + tags + wav[36:])
    assert len(audio.read(tmp_path / "b.wav", 8000)) == 160


@pytest.mark.skipif(sys.platform == "win32", reason="names cannot hold a colon")
def test_a_name_is_never_a_protocol(tmp_path, record, monkeypatch):
    monkeypatch.chdir(tmp_path)
    record(tmp_path / "b.wav", seconds=1)
    record(tmp_path / "file:b.wav", seconds=0.5)
    assert len(audio.read("file:b.wav", 8000)) == 4000


def test_a_playlist_under_an_audio_name_opens_no_other_file(tmp_path, record):
    record(tmp_path / "b.wav")
    (tmp_path / "list.wav").write_text("ffconcat version 1.0\nfile b.wav\n")
    with pytest.raises(InputError):
        audio.read(tmp_path / "list.wav", 8000)


@given(length=st.integers(1, 60_000), size=st.integers(200, 30_000), rate=st.sampled_from([8, 11]))
def test_windows_tile_a_file_with_no_sliver(tmp_path_factory, length, size, rate):
    path, rate = tmp_path_factory.getbasetemp() / "tiled.wav", rate * 1000
    wavfile.write(path, 8000, np.random.default_rng(length).integers(-99, 99, length, np.int16))
    whole = audio.read(path, rate)
    starts, pieces = zip(*audio.windows(path, rate, size / rate), strict=True)
    lengths = [len(piece) for piece in pieces]
    assert np.array_equal(np.concatenate(pieces), whole)
    assert starts == tuple(n / rate for n in accumulate(lengths[:-1], initial=0))
    assert max(lengths) <= size
    assert len(pieces) == 1 if len(whole) <= size else min(lengths) >= size // 2


def test_windows_hold_a_small_part_of_a_long_file(tmp_path, record):
    path = record(tmp_path / "long.wav", seconds=600)
    tracemalloc.start()
    total = sum(piece.nbytes for _, piece in audio.windows(path, 16000, 5))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == 600 * 16000 * 4
    assert peak < total / 10


def test_find_keeps_files_as_given_and_searches_folders_in_order(tmp_path, record):
    for name in ("b.WAV", "a/z.mp3", "a/._z.mp3", "notes.txt", ".git/c.wav"):
        record(tmp_path / name)
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    found = audio.find([tmp_path / "notes.txt", tmp_path])
    assert found == [tmp_path / "notes.txt", tmp_path / "a/z.mp3", tmp_path / "b.WAV"]


def test_a_folder_without_audio_is_an_error(tmp_path):
    with pytest.raises(InputError, match="holds no audio"):
        audio.find([tmp_path])


def test_files_from_other_programs_match_libsndfile_or_are_refused(shared):
    paths, refused = audio.find([shared / "data/audio-formats"]), []
    for path in paths:
        try:
            samples = audio.read(path, 32000)
        except InputError:
            refused.append(path.name)
            continue
        if path.suffix in (".m4a", ".webm"):
            assert len(samples) > 32000
            continue
        expected, rate = soundfile.read(path, always_2d=True)
        np.testing.assert_allclose(audio.read(path, rate), expected.mean(1), atol=1e-5)
    assert refused == [path.name for path in paths if "-be" in path.name or "empty" in path.name]
