import copy
import zipfile

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from aac.errors import InputError
from aac.frontends.extractor import Extractor
from aac.models.encoders import panns_weights
from aac.models.encoders.packed import Conv, PackedBatch
from aac.models.network import build_encoder
from aac.settings import Settings
from aac.training.keywords import Tagger


def relative_error(ours, theirs):
    return np.abs(ours.numpy() - theirs).max() / np.abs(theirs).max()


@pytest.mark.parametrize("name", ["Cnn10", "Cnn14", "ResNet54"])
@torch.no_grad()
def test_networks_give_the_authors_outputs(name, shared, standin):
    expected = np.load(shared / "panns-oracle" / "expected.npz")
    settings = Settings({"encoder.name": name.lower(), "encoder.weights": str(standin(name))})
    mel = Extractor(settings.features, settings.input)(torch.tensor(expected["waveform"]))
    tagger = Tagger(build_encoder(settings), torch.full((527,), 0.5)).eval()
    official = panns_weights.read_checkpoint(standin(name))
    for ours, theirs in ((tagger.hidden, "fc1"), (tagger.output, "fc_audioset")):
        ours.load_state_dict({kind: official[f"{theirs}.{kind}"] for kind in ("weight", "bias")})

    frames = tagger.encoder([mel[:77], mel, mel[:40]])[1]

    assert relative_error(frames, expected[f"{name}.frames"]) < 1e-4
    assert relative_error(tagger([frames])[0].sigmoid(), expected[f"{name}.tags"]) < 1e-4


@given(st.lists(st.integers(1, 70), min_size=1, max_size=5))
def test_training_normalises_over_real_frames_only(lengths):
    torch.manual_seed(0)
    conv, norm = Conv(2, 3, 3), torch.nn.BatchNorm2d(3)
    twin = copy.deepcopy(norm)
    clips = [torch.randn(4, length, 2) for length in lengths]
    alone = [F.conv2d(clip.permute(2, 0, 1), conv.weight, padding=1) for clip in clips]
    expected = twin(torch.cat(alone, 2)[None])[0].permute(1, 2, 0)

    rows = conv.normed(PackedBatch.of(clips), norm)

    torch.testing.assert_close(rows, expected, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(norm.running_var, twin.running_var)
    weights = torch.randn_like(rows)
    ours, theirs = (torch.autograd.grad(x, conv.weight, weights)[0] for x in (rows, expected))
    torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=1e-3)


@torch.no_grad()
def test_new_weights_are_used_at_once():
    settings = Settings({"encoder.weights": "none", "encoder.width": 0.0625})
    first, second = (build_encoder(settings).eval() for _ in range(2))
    clip = [torch.randn(40, 64)]
    first(clip)
    first.load_state_dict(second.state_dict())
    torch.testing.assert_close(first(clip), second(clip))


def test_a_file_with_numpy_integers_under_their_old_name_opens(tmp_path):
    torch.save({"sampler": np.arange(3), "model": {"a": torch.ones(1)}}, tmp_path / "new.pth")
    with (
        zipfile.ZipFile(tmp_path / "new.pth") as new,
        zipfile.ZipFile(tmp_path / "old.pth", "w") as old,
    ):
        for name in new.namelist():
            old.writestr(name, new.read(name).replace(b"numpy._core", b"numpy.core"))
    assert list(panns_weights.read_checkpoint(tmp_path / "old.pth")) == ["a"]


def test_a_file_that_holds_objects_is_refused(tmp_path):
    torch.save({"model": torch.nn.Linear(1, 1)}, tmp_path / "module.pth")
    with pytest.raises(InputError, match="holds a Python object"):
        panns_weights.read_checkpoint(tmp_path / "module.pth")


@pytest.mark.parametrize(("name", "file"), [("cnn10", "Cnn14"), ("cnn14", "Cnn10")])
def test_another_networks_file_is_refused(name, file, standin):
    with pytest.raises(InputError, match="does not fit this encoder: conv_block5"):
        build_encoder(Settings({"encoder.name": name, "encoder.weights": str(standin(file))}))
