import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from aac.errors import InputError
from aac.frontends.extractor import Extractor
from aac.models.encoders import ast_reshaping
from aac.models.network import build_encoder

NUMBERED = torch.tensor([[10 * frame + band for band in (1, 2)] for frame in range(1, 9)])


def test_the_simple_fold_stacks_the_two_halves():
    expected = [[11, 12, 51, 52], [21, 22, 61, 62], [31, 32, 71, 72], [41, 42, 81, 82]]
    assert ast_reshaping.simple(NUMBERED).tolist() == expected


def test_the_time_preserving_fold_stacks_odd_and_even_sections():
    by_one = [[11, 12, 21, 22], [31, 32, 41, 42], [51, 52, 61, 62], [71, 72, 81, 82]]
    by_two = [[11, 12, 31, 32], [21, 22, 41, 42], [51, 52, 71, 72], [61, 62, 81, 82]]
    assert ast_reshaping.time_preserving(NUMBERED, 1).tolist() == by_one
    assert ast_reshaping.time_preserving(NUMBERED, 2).tolist() == by_two


@given(frames=st.integers(1, 2048), section=st.integers(1, 300))
def test_a_fold_keeps_each_frame_once(frames, section):
    numbered = torch.arange(1, frames + 1)[:, None]
    for folded in ast_reshaping.simple(numbered), ast_reshaping.time_preserving(numbered, section):
        assert folded[folded > 0].sort().values.tolist() == list(range(1, frames + 1))


@pytest.mark.parametrize("fold", ["simple", "time-preserving"])
@pytest.mark.parametrize("canvas", [2048, 0])
@pytest.mark.parametrize("seconds", [30.0, 30.72])
def test_every_frame_of_a_long_clip_reaches_a_patch(choose, fold, canvas, seconds):
    settings = choose("ast", width=0.02, depth=1, fold=fold, frames=canvas)
    assert settings.max_seconds >= seconds
    clip = Extractor(settings.features, settings.input)(torch.randn(int(seconds * 16000)))
    (tokens,) = build_encoder(settings)([clip.requires_grad_()], stop=1)
    tokens.square().sum().backward()
    assert clip.grad.any(dim=1).all()


@pytest.mark.parametrize(
    ("fold", "patches"),
    [
        ("time-preserving", 12 * 10),  # 100 columns: patches start at 0, 10, ... 90.
        ("simple", 7 * 20),  # 200 columns of the lower 64 bins: rows start at 0, 10, ... 60.
    ],
)
def test_patches_of_padding_alone_are_left_out(choose, fold, patches):
    encoder = build_encoder(choose("ast", width=0.02, depth=1, fold=fold))
    assert len(encoder([torch.zeros(200, 64)])[0]) == patches


def test_a_clip_past_the_canvas_is_refused_and_not_cut(choose):
    with pytest.raises(InputError, match="2049 frames"):
        build_encoder(choose("ast", width=0.02, depth=1))([torch.zeros(2049, 64)])


def test_without_a_canvas_a_clip_may_outrun_the_published_positions(choose):
    encoder = build_encoder(choose("ast", width=0.02, depth=1, frames=0))
    assert len(encoder([torch.zeros(2 * 1506, 64)])[0]) == 12 * 150
