"""What holds for every encoder on every front end."""

import copy

import pytest
import torch
from safetensors.torch import load, save

from aac.frontends.extractor import Extractor
from aac.models.network import build_encoder
from aac.parts.registry import ENCODERS

NARROW = {"width": 0.125, "depth": 0}
CASES = {
    **{name: (name, NARROW) for name in ENCODERS if not name.endswith("/") and name != "none"},
    "ast-simple": ("ast", {"width": 0.125, "depth": 2, "fold": "simple"}),
    "ast-no-canvas": ("ast", {"width": 0.125, "depth": 2, "frames": 0, "section": 3}),
    "vgg16-shallow": ("vgg16", {"width": 0.125, "depth": 2}),
    "timm-cnn": ("timm/test_resnet", {}),
    "timm-fixed-size": ("timm/test_vit3", {}),
}


@pytest.fixture(scope="module", params=CASES)
def case(request, choose):
    """An encoder that has taken a step in training, so that no norm is in its blank state."""
    name, options = CASES[request.param]
    settings = choose(name, **options)
    settings.check()
    torch.manual_seed(0)
    encoder = build_encoder(settings)
    train_step(encoder, clips_for(settings))
    return settings, encoder.eval()


def clips_for(settings):
    """Two clips of one length, a longer one, 0.2 s, five samples and silence."""
    spec = settings.input
    noise = torch.Generator().manual_seed(0)
    lengths = [spec.rate // 2, spec.rate // 2, spec.rate * 5 // 6, spec.rate // 5, 5]
    waveforms = [torch.randn(length, generator=noise) / 3**n for n, length in enumerate(lengths)]
    front_end = Extractor(settings.features, spec)
    return [front_end(waveform) for waveform in [*waveforms, torch.zeros(spec.rate // 2)]]


def train_step(encoder, clips):
    optimizer = torch.optim.Adam(encoder.parameters(), 1e-3)
    optimizer.zero_grad()
    sum((output.float() - 1).square().mean() for output in encoder(clips)).backward()
    optimizer.step()


@pytest.mark.parametrize("kind", ["mel", "cqt", "gammatone"])
@torch.no_grad()
def test_each_clip_gives_finite_frames_whatever_its_batch_mates(case, kind):
    settings, encoder = case
    clips = clips_for(settings.changed({"features.kind": kind}))
    together = encoder(clips)
    for clip, output in zip(clips, together, strict=True):
        assert output.ndim == 2 and len(output) > 0 and output.shape[1] == encoder.channels
        assert output.isfinite().all()
        torch.testing.assert_close(encoder([clip])[0], output, atol=1e-4, rtol=1e-4)
    assert not torch.equal(together[0], together[1])


def test_the_part_knows_the_number_of_blocks(case):
    settings, encoder = case
    assert len(encoder.blocks) > 1
    assert settings.encoder.blocks() in (len(encoder.blocks), None)


@torch.no_grad()
def test_any_cut_can_be_cached_and_resumed(case):
    settings, encoder = case
    clips = clips_for(settings)[1:3]
    whole = encoder(clips)
    for cut in range(1, len(encoder.blocks)):
        cached = [clip.contiguous() for clip in encoder(clips, stop=cut)]
        before = copy.deepcopy(cached)
        torch.testing.assert_close(encoder(cached, start=cut), whole, atol=1e-4, rtol=1e-4)
        torch.testing.assert_close(cached, before, atol=0, rtol=0)


@pytest.mark.parametrize("half", [False, True], ids=["float32", "bfloat16"])
def test_only_unfrozen_blocks_move(case, half):
    settings, encoder = case[0], copy.deepcopy(case[1]).train()
    cut = len(encoder.blocks) - 1
    encoder.freeze(cut)
    before = copy.deepcopy(encoder)
    with torch.autocast("cpu", enabled=half):
        train_step(encoder, clips_for(settings)[1:4])
    for index, (old, new) in enumerate(zip(before.blocks, encoder.blocks, strict=True)):
        pairs = list(zip(old.state_dict().values(), new.state_dict().values(), strict=True))
        assert all(torch.equal(*pair) for pair in pairs) == (index < cut)
        assert all(value.isfinite().all() for _, value in pairs)


@torch.no_grad()
def test_stored_weights_restore_the_encoder(case):
    settings, encoder = case
    stored = save({name: value.contiguous() for name, value in encoder.state_dict().items()})
    bare = build_encoder(settings, weights=False).eval()
    bare.load_state_dict(load(stored))
    clips = clips_for(settings)[:1]
    torch.testing.assert_close(bare(clips), encoder(clips))


def test_what_was_folded_for_validation_is_not_used_after_more_training(case):
    settings, encoder = case[0], copy.deepcopy(case[1])
    clips, fresh = clips_for(settings)[:3], build_encoder(settings).eval()
    with torch.no_grad():
        before = encoder(clips)
    train_step(encoder.train(), clips)
    fresh.load_state_dict(encoder.state_dict())
    with torch.no_grad():
        after = encoder.eval()(clips)
        torch.testing.assert_close(after, fresh(clips))
    assert not torch.equal(before[0], after[0])
