from collections import Counter

import pytest
import torch
import torch.nn.functional as F

from aac.encoders import Encoder
from aac.models.ensemble import Ensemble
from aac.models.minimum_risk import consensus, sample
from aac.models.network import Model
from aac.models.parts import Beam, MinimumRisk
from aac.models.vocabulary import END, PAD, START, UNKNOWN, Vocabulary
from aac.text import FUNCTION_WORDS
from benchmarks import stock
from tests.tiny import tiny

VOCABULARY = Vocabulary.of(["a dog barks and the rain falls on a roof"])


def make(seed=0, **changes):
    torch.manual_seed(seed)
    model = Model(tiny(**changes), Encoder([], 12), VOCABULARY).eval()
    model.decoder.output.weight.data *= 3
    return model, [3 * torch.randn(length, 12) for length in (5, 1, 9, 3, 7, 2)]


def losses(model, memory, captions, smoothing=0.0):
    logits, targets = model.predict(memory, captions)
    return F.cross_entropy(logits, targets, reduction="none", label_smoothing=smoothing)


def naive_beam(model, frames, beam):
    """One clip and one hypothesis at a time, with nothing kept and no early stop."""
    memory = model.build_memory([frames])
    hypotheses = [(0.0, [START])]
    for step in range(beam.max_words):
        longer = [(score, ids) for score, ids in hypotheses if ids[-1] == END]
        for score, ids in (pair for pair in hypotheses if pair[1][-1] != END):
            hidden, _ = model.decoder(torch.tensor([[ids]]), memory, [])
            log_p = model.decoder.output(hidden[0, 0, -1]).log_softmax(0).tolist()
            banned = {PAD, START, UNKNOWN} | ({END} if step == 0 else set())
            if beam.ban_repeats:
                banned |= {i for i in ids if VOCABULARY.words[i] not in FUNCTION_WORDS}
            longer += [(score + p, [*ids, i]) for i, p in enumerate(log_p) if i not in banned]
        hypotheses = sorted(longer, reverse=True)[: beam.size]
    best = max(hypotheses, key=lambda pair: pair[0] / (len(pair[1]) - 1 if beam.normalize else 1))
    return VOCABULARY.decode(best[1])


@pytest.mark.parametrize("kind", ["transformer", "gru"])
@pytest.mark.parametrize("size", [1, 3, 12])
@pytest.mark.parametrize(("normalize", "ban"), [(False, False), (True, False), (True, True)])
@torch.no_grad()
def test_beam_search_equals_a_naive_one_on_each_clip_alone(kind, size, normalize, ban):
    model, frames = make(size, decoder__kind=kind, decoder__positions=ban)
    beam = Beam(size=size, max_words=6, normalize=normalize, ban_repeats=ban)
    found = beam.generate(model, model.build_memory(frames))
    assert found == [naive_beam(model, clip, beam) for clip in frames]
    assert all(found)


@torch.no_grad()
def test_the_transformer_is_torchs_own_with_padding_masked():
    model, frames = make()
    texts = ["a dog barks", "rain", "the rain falls on a roof", "a cat", "dog", "a roof"]
    captions = [VOCABULARY.encode(text) for text in texts]
    tokens, _ = stock.padded([torch.tensor(ids) for ids in captions])
    theirs = stock.Decoder(model).eval().loss(*stock.padded(frames), tokens)
    ours = losses(model, model.build_memory(frames), [[ids] for ids in captions], smoothing=0.1)
    assert len(ours) == sum(len(text.split()) + 1 for text in texts)
    torch.testing.assert_close(ours.mean(), theirs)


@pytest.mark.parametrize("kind", ["transformer", "gru"])
@torch.no_grad()
def test_captions_that_share_a_clip_lose_what_they_would_alone(kind):
    model, frames = make(decoder__kind=kind)
    texts = [["a dog barks", "rain", "the roof"], ["the rain falls on a roof"]]
    captions = [[VOCABULARY.encode(text) for text in clip] for clip in texts]
    alone = [
        losses(model, model.build_memory([clip]), [[ids]])
        for clip, group in zip(frames, captions, strict=False)
        for ids in group
    ]
    torch.testing.assert_close(
        losses(model, model.build_memory(frames[:2]), captions), torch.cat(alone)
    )


@pytest.mark.parametrize("positions", [False, True])
@torch.no_grad()
def test_only_positions_let_the_decoder_hear_order(positions):
    model, frames = make(decoder__positions=positions)
    caption = [[VOCABULARY.encode("a dog barks")]]
    forth, back = (
        losses(model, model.build_memory([x]), caption) for x in (frames[0], frames[0].flip(0))
    )
    assert torch.allclose(forth, back, atol=1e-5) != positions


@pytest.mark.parametrize("method", [Beam, MinimumRisk])
@torch.no_grad()
def test_no_caption_is_shorter_than_the_minimum(method):
    model, frames = make()
    model.decoder.output.bias[END] += 50
    memory = model.build_memory(frames)
    for least in (1, 4):
        captions = method(min_words=least).generate(model, memory)
        assert {len(caption.split()) for caption in captions} == {least}


@torch.no_grad()
def test_samples_follow_the_tempered_probabilities_within_the_nucleus():
    model, frames = make()
    words = [VOCABULARY.ids[word] for word in ("dog", "rain", "roof")]
    model.decoder.output.weight.zero_()
    model.decoder.output.bias.fill_(-99)
    model.decoder.output.bias[words] = torch.tensor([0.6, 0.3, 0.1]).log() / 2
    draws = torch.arange(0.5, 90)[None, :, None] / 90
    drawn = sample(model, model.build_memory(frames[:1]), draws, 0.5, 0.8, 1)
    assert Counter(drawn) == {"dog": 60, "rain": 30}


def test_reranking_keeps_the_caption_that_agrees_most_with_the_others():
    dogs = ["a dog barks loudly", "a dog barks", "a big dog barks", "then a dog barks twice"]
    assert consensus(["rain", "rain", *dogs]) == "a dog barks"
    assert consensus(["rain"] * 4 + dogs) == "rain"


@torch.no_grad()
def test_sampled_captions_depend_on_neither_the_batch_nor_the_global_seed():
    model, frames = make()
    method = MinimumRisk(samples=8, temperature=1.0, max_words=6)
    together = method.generate(model, model.build_memory(frames))
    torch.manual_seed(1)
    assert [method.generate(model, model.build_memory([clip]))[0] for clip in frames] == together
    assert len(set(together)) > 1


@pytest.mark.parametrize("kind", ["transformer", "gru"])
@torch.no_grad()
def test_an_ensemble_averages_its_members_probabilities(kind):
    (first, frames), (second, _) = (make(seed, decoder__kind=kind) for seed in (0, 1))
    both, tokens = Ensemble([first, second]), torch.tensor([[[START, 5, 6]]] * len(frames))
    memory = both.build_memory(both.encoder(frames))
    each = [m.log_probs(tokens, m.build_memory(frames)).exp() for m in (first, second)]
    torch.testing.assert_close(both.log_probs(tokens, memory).exp(), sum(each) / 2)
    beam = Beam(max_words=5)
    alone = [naive_beam(both, clip, beam) for clip in both.encoder(frames)]
    assert beam.generate(both, memory) == alone
