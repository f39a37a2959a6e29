"""The ConvNeXt, against timm's implementation and librosa's spectrogram."""

import re

import librosa
import pytest
import timm
import torch
from torch import nn

from aac.errors import InputError
from aac.frontends.extractor import Extractor
from aac.models.encoders import convnext
from aac.models.network import build_encoder

FROM_TIMM = {
    r"^stem": "downsample_layers.0",
    r"stages\.(\d)\.downsample": r"downsample_layers.\1",
    r"\.blocks": "",
    r"conv_dw": "dwconv",
    r"mlp\.fc": "pwconv",
    r"head\.norm": "norm",
    r"head\.fc": "head_audioset",
}


@pytest.fixture(scope="module")
def reference():
    """timm's ConvNeXt-Tiny at a sixth of its width, with the audio stem and random weights."""
    torch.manual_seed(0)
    network = timm.create_model("convnext_tiny", dims=(16, 32, 64, 128), in_chans=1)
    network.stem[0].padding = (4, 0)
    network.bn0 = nn.BatchNorm2d(224)
    for value in network.parameters():
        value.data += 0.1 * torch.randn_like(value)
    network.bn0.running_mean.normal_(-10, 3)
    network.bn0.running_var.uniform_(50, 200)
    return network.eval()


def published(network, path, **extra):
    state = network.state_dict()
    for pattern, replacement in FROM_TIMM.items():
        state = {re.sub(pattern, replacement, name): value for name, value in state.items()}
    torch.save({"model": state | extra}, path)
    return path


@torch.no_grad()
def test_ten_seconds_give_the_31_frames_of_an_independent_implementation(
    reference, choose, tmp_path
):
    settings = choose("convnext", width=1 / 6)
    encoder = build_encoder(settings).eval()
    convnext.load(encoder, published(reference, tmp_path / "weights.pth"))
    samples = torch.randn(320_000) * torch.linspace(0.01, 0.3, 320_000)
    bands = {"sr": 32_000, "n_fft": 1024, "n_mels": 224, "fmin": 50, "fmax": 14_000}
    power = torch.stft(samples, 1024, 320, window=torch.hann_window(1024), return_complex=True)
    mel = 10 * (torch.from_numpy(librosa.filters.mel(**bands)) @ power.abs().square()).log10()
    image = reference.bn0(mel[None, ..., None]).transpose(1, 3)
    expected = reference.forward_features(image)[0].mean(2).T

    (frames,) = encoder([Extractor(settings.features, settings.input)(samples)])
    assert frames.shape == (31, 128)
    torch.testing.assert_close(frames, expected, atol=1e-4, rtol=1e-4)


def test_the_file_of_a_deeper_convnext_is_refused(reference, choose, tmp_path):
    path = published(reference, tmp_path / "small.pth", **{"stages.2.9.gamma": torch.ones(64)})
    with pytest.raises(InputError, match=r"'stages\.2\.9\.gamma' has no place"):
        convnext.load(build_encoder(choose("convnext", width=1 / 6)), path)
