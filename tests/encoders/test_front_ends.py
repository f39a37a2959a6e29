import math
from dataclasses import replace

import librosa
import numpy as np
import pytest
import torch
from gammatone.gtgram import gtgram
from hypothesis import given
from hypothesis import strategies as st
from nnAudio.features import CQT1992v2
from scipy.io import wavfile
from torchaudio.compliance import kaldi

from aac.errors import InputError
from aac.frontends.extractor import Extractor
from aac.models.encoders.parts import IMAGE, KALDI, WHISPER
from aac.parts import Input
from aac.settings import Settings

PANNS = Input()
FRONT_ENDS = ("mel", "cqt", "gammatone")
SPECS = {"panns": PANNS, "image": IMAGE, "kaldi": KALDI, "whisper": WHISPER}


def sound(rate, seconds=1.0):
    """A loud sweep that stops halfway, over quiet noise."""
    time = np.arange(int(rate * seconds)) / rate
    sweep = 0.5 * np.sin(2 * np.pi * (60 + 3000 * time) * time) * (time < seconds / 2)
    return (sweep + np.random.default_rng(0).normal(0, 0.003, len(time))).astype(np.float32)


def build(spec):
    return Extractor(Settings({"features.kind": spec.kind}).features, spec)


def ours(spec, waveform, **changes):
    return build(replace(spec, **changes))(torch.as_tensor(waveform)).numpy()


def test_the_panns_mel_matches_the_authors_front_end(shared):
    oracle = np.load(shared / "panns-oracle" / "expected.npz")
    np.testing.assert_allclose(ours(PANNS, oracle["waveform"]), oracle["log_mel"], atol=1e-3)


@pytest.mark.parametrize(
    ("spec", "rate", "hop", "low", "high"),
    [(PANNS, 32000, 320, 50, 14000), (IMAGE, 44100, 512, 0, None)],
)
def test_mel_matches_librosa(spec, rate, hop, low, high):
    waveform = sound(rate, 3.5)
    spectrum = librosa.stft(waveform, n_fft=1024, hop_length=hop, pad_mode="reflect")
    bank = librosa.filters.mel(sr=rate, n_fft=1024, n_mels=64, fmin=low, fmax=high)
    expected = 10 * np.log10(bank @ np.abs(spectrum) ** 2).T
    np.testing.assert_allclose(ours(spec, waveform), expected, atol=2e-3)


def test_asts_mel_matches_kaldi():
    waveform = sound(16000) + 0.1
    expected = kaldi.fbank(
        torch.tensor(waveform)[None], window_type="hanning", num_mel_bins=64, frame_shift=15
    )
    np.testing.assert_allclose(ours(KALDI, waveform), expected, atol=1e-3)


@pytest.mark.slow
def test_whispers_mel_matches_transformers():
    from transformers import WhisperFeatureExtractor

    waveform = sound(16000, 30)
    expected = WhisperFeatureExtractor()(waveform, sampling_rate=16000).input_features[0]
    np.testing.assert_allclose(ours(WHISPER, waveform), expected.T, atol=1e-4)


@pytest.mark.parametrize("hop", [320, 333, 2000])
def test_cqt_matches_nnaudio(hop):
    waveform = sound(32000, 2)
    per_octave = 64 / math.log2(14000 / 50)
    cqt = CQT1992v2(32000, hop, 50, None, 64, per_octave, pad_mode="constant", verbose=False)
    magnitude = 10 ** (ours(PANNS, waveform, kind="cqt", hop=hop) / 20)
    np.testing.assert_allclose(magnitude, cqt(torch.tensor(waveform))[0].T, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(("rate", "hop"), [(32000, 320), (44100, 512), (32000, 1333)])
def test_gammatone_matches_gtgram(rate, hop):
    waveform = sound(rate, 1.5)
    expected = gtgram(np.pad(waveform, 512), rate, 1024 / rate, hop / rate, 64, 50, 14000)
    expected = 20 * np.log10(expected.clip(1e-5)).T
    result = ours(PANNS, waveform, kind="gammatone", rate=rate, hop=hop)
    np.testing.assert_allclose(result, expected, atol=1e-4)


@pytest.fixture(scope="module", params=SPECS)
def kinds(request):
    spec = replace(SPECS[request.param], low=50.0)
    return spec, [build(replace(spec, kind=kind)) for kind in FRONT_ENDS]


@given(samples=st.integers(1, 24_000))
def test_all_kinds_give_the_same_shape_at_any_length(kinds, samples):
    spec, front_ends = kinds
    results = [front_end(torch.zeros(samples)) for front_end in front_ends]
    assert len({result.shape for result in results}) == 1
    for result in results:
        assert len(result) >= 32 and result.shape[1] == spec.bins
        assert result.dtype == torch.float32 and result.isfinite().all()


def test_all_kinds_put_a_click_at_the_same_time(kinds):
    spec, front_ends = kinds
    click = torch.zeros(spec.rate)
    click[40 * spec.hop + (200 if spec.style == "kaldi" else 0)] = 1
    for front_end in front_ends:
        top = front_end(click)[:, -1]
        (loud,) = (top > top.max() - 0.01).nonzero(as_tuple=True)
        assert loud.float().mean() == pytest.approx(40, abs=0.5)


def test_front_ends_keep_to_float32_and_hold_no_state(kinds):
    spec, front_ends = kinds
    waveform = torch.tensor(sound(spec.rate))
    for front_end in front_ends:
        with torch.autocast("cpu"):
            result = front_end(waveform)
        assert torch.equal(result, front_end(waveform))
        assert not front_end._module.state_dict()


def test_a_file_is_resampled_for_its_encoder(tmp_path, choose):
    wavfile.write(tmp_path / "a.wav", 8000, sound(8000))
    for name, shape in {"cnn10": (101, 64), "whisper": (100, 80)}.items():
        extract = build(choose(name).input)
        assert extract(extract.read(tmp_path / "a.wav")).shape == shape


@pytest.mark.parametrize(
    ("result", "message"),
    [("torch.ones(64, 101)", r"\(64, 101\).*\(101, 64\)"), ("torch.zeros(101, 64).log()", "NaN")],
)
def test_a_users_front_end_that_breaks_the_contract_is_named(user_code, result, message):
    user_code(
        "odd.py",
        "import torch\n"
        "class Front(torch.nn.Identity):\n"
        f"    def forward(self, waveform): return {result}\n",
    )
    with pytest.raises(InputError, match=f"odd:Front.*{message}"):
        ours(PANNS, sound(32000), kind="odd:Front")
