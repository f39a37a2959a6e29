import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from aac.inference.captioner import Cue
from aac.inference.subtitles import webvtt
from aac.models.vocabulary import UNKNOWN, Vocabulary, word2vec
from aac.runtime.layers import Conv2d, Dropout
from aac.training.augmentations import Mixup, SpecAugment
from aac.training.sampling import shuffled_batches
from aac.training.tensor_cache import TensorCache, write_cache


@given(st.integers(1, 300), st.integers(0, 1000))
def test_spec_augment_fills_a_few_narrow_stripes_with_the_mean(frames, seed):
    spectrogram = torch.randn(frames, 64, generator=torch.Generator().manual_seed(seed))
    before = spectrogram.clone()
    masked = SpecAugment().apply(spectrogram, 100, np.random.default_rng(seed))
    changed = masked == before.mean()
    rows, columns = changed.all(1), changed.all(0)
    assert torch.equal(spectrogram, before)
    assert torch.equal(masked[~changed], before[~changed])
    assert torch.equal(changed, rows[:, None] | columns)
    assert rows.sum() <= 2 * 29
    assert rows.all() or columns.sum() <= 2 * 14


@given(st.integers(0, 1000))
def test_mixup_keeps_each_clips_length_and_its_larger_share(seed):
    short, long = Mixup(mixup=0.4).apply(
        [torch.zeros(2, 3), torch.ones(5, 3)], np.random.default_rng(seed)
    )
    assert short.shape == (2, 3) and (short <= 0.5).all()
    assert (long[:2] >= 0.5).all() and torch.equal(long[2:], torch.ones(3, 3))


@given(st.lists(st.integers(1, 99), min_size=1, max_size=200), st.integers(1, 9), st.booleans())
def test_an_epoch_has_every_sample_once(lengths, size, buckets):
    batches = shuffled_batches(lengths, size, buckets, np.random.default_rng(0))
    assert sorted(index for batch in batches for index in batch) == list(range(len(lengths)))
    assert len(batches) == -(-len(lengths) // size)


def test_buckets_bring_like_lengths_together():
    batches = shuffled_batches(range(1280), 8, True, np.random.default_rng(0))
    assert np.mean([max(batch) - min(batch) for batch in batches]) < 1280 / 10


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_dropout_drops_its_share_keeps_the_mean_and_follows_the_seed(dtype):
    ones = torch.ones(999, 1001, dtype=dtype, requires_grad=True)
    outputs = []
    for seed in (0, 0, 1):
        torch.manual_seed(seed)
        outputs.append(Dropout(0.2)(ones))
    assert outputs[0].unique().tolist() == [0, 1.25]
    assert (outputs[0] == 0).float().mean().item() == pytest.approx(0.2, abs=0.002)
    assert torch.equal(outputs[0], outputs[1]) and not torch.equal(outputs[0], outputs[2])
    assert torch.equal(torch.autograd.grad(outputs[0].sum(), ones)[0], outputs[0])


def test_a_cache_gives_back_what_was_written_whatever_readers_do(tmp_path):
    tensors = [torch.randn(3, 5).bfloat16(), torch.randn(7, 2, 3).mT, torch.randn(1)]
    write_cache(tmp_path / "clips.bin", tensors)
    cache = TensorCache(tmp_path / "clips.bin", torch.device("cpu"))
    cache[1].zero_()
    assert cache.lengths() == [3, 7, 1]
    assert all(torch.equal(cache[index], tensor) for index, tensor in enumerate(tensors))


def test_word2vec_follows_the_seed_and_the_vocabulary():
    captions = ["A dog barks.", "Rain falls on the roof"] * 20
    vocabulary = Vocabulary.of(captions)
    first, again, other = (word2vec(captions, 8, 3, seed) for seed in (0, 0, 1))
    assert first.shape == (len(vocabulary), 8)
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    assert first[vocabulary.ids["dog"]].any() and not first[UNKNOWN].any()
    assert vocabulary.decode(vocabulary.encode("The cat barks!")) == "the barks"


def test_webvtt_has_its_header_clock_and_escapes():
    lines = list(webvtt([Cue(59.9996, 3725.5, "<b> & -->")]))
    assert lines == ["WEBVTT", "", "00:01:00.000 --> 01:02:05.500", "&lt;b&gt; &amp; --&gt;"]


def test_a_wide_convolution_learns_as_torchs_does_and_stays_channels_last():
    torch.manual_seed(0)
    ours, stock = Conv2d(64, 8, 3, padding=1), torch.nn.Conv2d(64, 8, 3, padding=1)
    stock.load_state_dict(ours.state_dict())
    image = torch.randn(1, 64, 4, 9).contiguous(memory_format=torch.channels_last).requires_grad_()
    found = []
    for conv in (ours, stock):
        result = conv(image)
        assert result.is_contiguous(memory_format=torch.channels_last)
        found.append([result, *torch.autograd.grad(result.sin().sum(), [image, conv.weight])])
    torch.testing.assert_close(*found, atol=1e-4, rtol=1e-4)
