"""`hf/` encoders, against `transformers` itself."""

import math
import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from aac.errors import InputError
from aac.inference.captioner import Captioner
from aac.models.network import build_encoder
from aac.settings import Settings
from aac.training.augmentations import SpecAugment
from tests.encoders.stand_ins import write_model
from tests.stages import Bench
from tests.tiny import TINY

BLOCKS = {"wav2vec2": 4, "whisper": 4, "hubert": 4, "wavlm": 4, "w2v-bert": 4, "ast": 4, "clap": 5}
BLOCKS |= {"conformer": 1}  # Its layers take positions that the model computes for each clip.
FAMILIES = [pytest.param(name, marks=pytest.mark.slow) for name in BLOCKS]


def choose(source, **changes):
    own = {name.replace("__", "."): value for name, value in changes.items()}
    return Settings({"encoder.name": f"hf/{source}"} | own, TINY)


def noise(seconds, rate=16_000):
    count = round(seconds * rate)
    return torch.randn(count, generator=torch.manual_seed(count)) * torch.linspace(0.3, 0, count)


def theirs(model, front_end, samples):
    """What `transformers` gives for one window, as (time, channels)."""
    inputs = front_end(samples.numpy(), sampling_rate=front_end.sampling_rate, return_tensors="pt")
    match model.config.model_type:
        case "whisper":
            frames = model.get_encoder()(**inputs).last_hidden_state[0]
            return frames[: math.ceil(len(samples) / 320)]
        case "clap":
            frames = model.audio_model(**inputs).last_hidden_state[0].mean(1).T
            return frames[: math.ceil(32 * len(samples) / 480_000)]
        case "audio-spectrogram-transformer":
            frames = model.base_model(**inputs).last_hidden_state[0, 2:].view(12, 20, -1).mean(0)
            return frames[: math.ceil(20 * len(samples) / 33_200)]
        case "wav2vec2-bert":
            return model(**inputs).last_hidden_state[inputs.attention_mask.bool()]
    return model.base_model(**inputs).last_hidden_state[0]


@pytest.fixture
def folder(tmp_path):
    """As much of a model as planning reads."""
    (folder := tmp_path / "model").mkdir()
    (folder / "config.json").write_text('{"model_type": "wav2vec2"}')
    (folder / "preprocessor_config.json").write_text('{"sampling_rate": 8000}')
    (folder / "model.safetensors").write_bytes(b"one")
    return folder


def test_a_preset_leaves_the_model_its_own_weights_and_rate(folder):
    settings = choose(folder)
    settings.check()
    assert TINY["encoder.weights"] == "keywords" and settings.encoder.weights == "own"
    assert (settings.features.kind, settings.input.rate) == ("waveform", 8000)
    assert choose(folder, encoder__weights="none").encoder.weights == "none"


def test_a_folder_counts_by_its_content(folder, tones, tmp_path):
    bench = Bench(tones, tmp_path / "runs")
    before = bench.plan(choose(folder)).key
    moved = folder.rename(tmp_path / "moved")
    assert bench.plan(choose(moved)).key == before
    assert bench.plan(choose(moved, encoder__weights="none")).key != before
    (moved / "model.safetensors").write_bytes(b"two")
    assert bench.plan(choose(moved)).key != before


def test_planning_imports_neither_torch_nor_transformers(folder):
    code = (
        f"import sys, aac.settings as s; s.Settings({{'encoder.name': {f'hf/{folder}'!r}}}).check()"
    )
    code += "\nsys.exit(bool({'torch', 'transformers'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("config.json", '{"auto_map": {"AutoModel": "code.Model"}}', "never runs such code"),
        ("config.json", "{", "Could not read config.json"),
        ("preprocessor_config.json", '{"size": 224}', "is no audio model"),
        ("preprocessor_config.json", "", "needs a preprocessor_config.json"),
    ],
)
def test_a_model_that_cannot_be_used_is_refused_at_planning(folder, file, content, message):
    (folder / file).write_text(content)
    with pytest.raises(InputError, match=message):
        choose(folder)


def test_a_frequency_mask_stops_one_band_of_a_waveform_and_keeps_the_rest():
    samples = noise(1)
    masks = SpecAugment(time_masks=0, frequency_masks=1, frequency_width=30)
    masked = masks.apply(samples, 16_000, np.random.default_rng(0))
    before, after = torch.fft.rfft(samples), torch.fft.rfft(masked)
    stopped = after.abs() < 1e-3
    assert 0.05 < stopped.float().mean() < 0.75 and stopped.diff().sum() <= 2
    torch.testing.assert_close(after[~stopped], before[~stopped], atol=1e-3, rtol=0)


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_gives_its_own_output_block_by_block_and_trains(family, tmp_path):
    model, front_end = write_model(family, tmp_path)
    encoder = build_encoder(choose(tmp_path)).eval()
    assert (len(encoder.blocks), encoder.divisible) == (BLOCKS[family], BLOCKS[family] > 1)
    clips = [noise(seconds, front_end.sampling_rate) for seconds in (0.32, 1.3, 1.71)]
    with torch.no_grad():
        expected = [theirs(model, front_end, clip) for clip in clips]
        for cut in range(len(encoder.blocks)):
            ours = encoder(encoder(clips, stop=cut), start=cut)
            torch.testing.assert_close(ours, expected, atol=1e-4, rtol=1e-4)
        bare = build_encoder(choose(tmp_path), weights=False).eval()
        bare.load_state_dict(encoder.state_dict())
        torch.testing.assert_close(bare(clips[:1]), ours[:1])
    assert ours[0].shape[1] == encoder.channels

    encoder.train().freeze(len(encoder.blocks) - 1)
    with torch.autocast("cpu"):
        encoder(clips[:1])[0].square().sum().backward()
    moves = [any(p.grad is not None for p in block.parameters()) for block in encoder.blocks]
    assert moves == [False] * (len(moves) - 1) + [True]


@pytest.mark.slow
@pytest.mark.parametrize(("family", "window"), [("whisper", 0.0), ("wavlm", 2.0)])
@torch.no_grad()
def test_a_long_clip_is_encoded_in_equal_windows(family, window, tmp_path):
    model, front_end = write_model(family, tmp_path)
    clip = noise(4.5)
    (ours,) = build_encoder(choose(tmp_path, encoder__window=window)).eval()([clip])
    expected = torch.cat([theirs(model, front_end, piece) for piece in clip.chunk(3)])
    torch.testing.assert_close(ours, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.slow
def test_too_long_a_window_and_missing_weights_are_refused(tmp_path):
    write_model("whisper", tmp_path)
    with pytest.raises(InputError, match="takes 2 s at a time"):
        build_encoder(choose(tmp_path, encoder__window=3.0))
    weights = load_file(tmp_path / "model.safetensors")
    del weights["model.encoder.conv1.bias"]
    save_file(weights, tmp_path / "model.safetensors", {"format": "pt"})
    with pytest.raises(InputError, match="lacks 1 of its encoder's weights"):
        build_encoder(choose(tmp_path))


@pytest.mark.slow
def test_a_stopped_run_and_one_without_a_cache_end_with_the_same_weights(tones, tmp_path):
    write_model("wav2vec2", folder := tmp_path / "model")
    settings = choose(folder, train__epochs=1, finetune__epochs=3)
    whole, stopped = Bench(tones, tmp_path / "a"), Bench(tones, tmp_path / "b", cache_bytes=0)
    last = whole.run(settings)

    def stop_in_fine_tuning(history):
        if len(history) == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        stopped.run(settings, on_epoch=stop_in_fine_tuning)
    again = stopped.run(settings)
    ours, expected = stopped.weights(again.parents["model"]), whole.weights(last.parents["model"])
    torch.testing.assert_close(ours, expected, atol=0, rtol=0)

    saved, clips = whole.store.path(last) / "model", whole.corpus.splits["evaluation"]
    captioner = Captioner.load(saved, "cpu")
    assert [captioner.caption(c.path) for c in clips] == [text for text, _ in whole.captions(last)]
    folder.rename(tmp_path / "moved")
    with pytest.raises(InputError, match="needs the folder"):
        Captioner.load(saved, "cpu")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "blocks"), [("facebook/wav2vec2-base-960h", 13), ("openai/whisper-tiny", 5)]
)
@torch.no_grad()
def test_published_weights_give_the_output_of_transformers(source, blocks):
    from transformers import AutoFeatureExtractor, AutoModel

    settings, clips = choose(source), [noise(1.0), noise(2.37)]
    encoder = build_encoder(settings).eval()
    model, front_end = (kind.from_pretrained(source) for kind in (AutoModel, AutoFeatureExtractor))
    expected = [theirs(model, front_end, clip) for clip in clips]
    torch.testing.assert_close(encoder(clips), expected, atol=1e-4, rtol=1e-4)
    assert len(encoder.blocks) == blocks
    assert len(settings.encoder.identity()["name"].removeprefix(f"hf/{source}@")) == 40
