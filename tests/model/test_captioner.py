"""A saved model in use: on arrays, tensors and lists, and after its model.json was edited."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
import torch
from hypothesis import given
from hypothesis import strategies as st

from aac import Captioner
from aac.data import audio
from aac.errors import InputError
from aac.inference.samples import at_rate

MODEL = Path(__file__).parents[1] / "engine" / "stored" / "model-1"


@pytest.fixture(scope="module")
def captioner():
    return Captioner.load(MODEL, "cpu")


@pytest.mark.parametrize(
    "form",
    [
        lambda samples: (samples, 16_000),
        lambda samples: (soxr.resample(samples, 16_000, 48_000), 48_000),
        lambda samples: ((samples * 32767).astype(np.int16), np.int64(16_000)),
        lambda samples: (np.stack([samples, samples], 1), 16_000),
        lambda samples: (torch.tensor(samples, requires_grad=True).expand(2, -1), 16_000),
        lambda samples: (torch.tensor(samples).bfloat16(), 16_000.0),
    ],
)
def test_arrays_and_tensors_get_the_captions_of_their_files(captioner, tones, form):
    files = [tones / "evaluation" / f"{index}.wav" for index in range(3)]
    pairs = [form(soundfile.read(file)[0]) for file in files]
    expected = [captioner.caption(file) for file in files]
    assert len(set(expected)) == 3
    assert captioner.caption(*pairs[0]) == captioner.caption(pairs[0]) == expected[0]
    assert captioner.caption([samples for samples, _ in pairs], rate=pairs[0][1]) == expected
    assert captioner.caption([files[0], pairs[1], str(files[2])]) == expected


@pytest.mark.parametrize(
    ("clip", "rate", "cause"),
    [
        (np.zeros(100), None, "needs its sample rate"),
        (np.zeros(100), 44.1, "not 44.1"),
        (np.zeros(0), 16_000, "empty"),
        (np.zeros((32, 16_000)), 16_000, "as a list"),
        (np.zeros(100, np.int64), 16_000, "int64"),
        (np.full(100, np.nan), 16_000, "nan"),
        (np.full(100, 32767.0), 16_000, "Scale it"),
        (np.zeros(121_000), 1000, "timed"),
        ([0.1, 0.2], 16_000, "not float"),
    ],
)
def test_samples_that_cannot_be_captioned_say_why(captioner, clip, rate, cause):
    with pytest.raises(InputError, match=cause):
        captioner.caption(clip, rate)


@given(length=st.integers(1, 5000))
def test_an_array_is_cut_into_the_windows_of_its_file(tmp_path_factory, length):
    path = tmp_path_factory.getbasetemp() / "windows.wav"
    soundfile.write(path, samples := np.linspace(-1, 1, length), 8000, "FLOAT")
    ours = audio.cut([at_rate(samples, 8000, 8000)], 8000, 0.1)
    theirs = audio.windows(path, 8000, 0.1)
    assert [(at, list(each)) for at, each in ours] == [(at, list(each)) for at, each in theirs]


def test_timed_captions_cover_an_array(captioner):
    cues = list(captioner.timed(torch.zeros(24_000), seconds=1, rate=8000))
    assert [(cue.start, cue.end) for cue in cues] == [(0, 1), (1, 2), (2, 3)]


def test_no_edit_of_a_models_description_ends_in_a_traceback(tones, tmp_path):
    file = shutil.copytree(MODEL, tmp_path / "model") / "model.json"
    original, refused = file.read_text(), 0
    stored = json.loads(original)
    sections = {name: stored["settings"][name] for name in ("features", "encoder", "decoder")}
    places = [[key] for key in stored] + [["settings", key] for key in stored["settings"]]
    places += [["settings", name, key] for name, table in sections.items() for key in table]
    for *tables, key in places:
        for value in (None, "text", 0, 3, [], ["a"]):
            table = edited = json.loads(original)
            for name in tables:
                table = table[name]
            table[key] = value
            file.write_text(json.dumps(edited))
            try:
                Captioner.load(file.parent, "cpu").caption(tones / "evaluation" / "0.wav")
            except InputError as error:
                assert str(file.parent) in str(error) and "\n" not in str(error)
                refused += 1
    assert refused > len(places)
