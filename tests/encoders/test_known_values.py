"""The PANNs networks against a few outputs of their authors' code, with no reference data."""

import zlib

import numpy as np
import pytest
import torch

from aac.models.encoders import panns_weights
from aac.models.network import build_encoder
from aac.settings import Settings

# From qiuqiangkong/audioset_tagging_cnn, given the weights and the spectrogram below: the mean over
# frequency of the last block's output. A row has its mean, its maximum and its last frame's norm.
KNOWN = {
    "cnn10": [0.2567802, 2.384894, 10.16429],
    "cnn14": [0.09448391, 0.9009506, 6.987294],
    "resnet54": [8.118954, 93.73798, 563.1691],
}


def made_up(name, shape):
    """Values that depend only on a tensor's official name and shape."""
    rng = np.random.RandomState(zlib.crc32(name.encode()))
    if len(shape) == 4:
        values = rng.uniform(-1, 1, shape) * np.sqrt(5 / np.prod(shape[1:]))
    elif name.endswith(("weight", "running_var")):
        values = rng.uniform(0.5, 1.2, shape)
    else:
        values = rng.uniform(-0.2, 0.2, shape)
    return torch.tensor(values, dtype=torch.float32)


def summary(frames):
    return [frames.mean().item(), frames.max().item(), frames[-1].norm().item()]


@pytest.mark.parametrize("name", KNOWN)
@torch.no_grad()
def test_a_network_gives_its_authors_values(name, monkeypatch):
    encoder = build_encoder(Settings({"encoder.name": name}), weights=False).eval()
    names = {k: panns_weights._official_name(k, name == "resnet54") for k in encoder.state_dict()}
    official = {names[k]: made_up(names[k], v.shape) for k, v in encoder.state_dict().items()}
    monkeypatch.setattr(panns_weights, "read_checkpoint", lambda *_: official)
    panns_weights.load(encoder, None)
    (frames,) = encoder([20 * made_up("spectrogram", (77, 64))])
    assert summary(frames) == pytest.approx(KNOWN[name], rel=1e-4)
