"""Minimum-Bayes-risk decoding: sample many captions, and keep the one most like the others."""

import math
from collections import Counter

import torch
from torch import Tensor

from aac.models.decoders.contract import Memory, State
from aac.models.network import Model
from aac.text import tokenize

ORDER = 4


def minimum_risk(
    model: Model,
    memory: Memory,
    samples: int,
    temperature: float,
    top_p: float,
    min_words: int,
    max_words: int,
) -> list[str]:
    """Each clip is sampled alone and with the same random numbers, so its batch has no effect."""
    draws = torch.rand(max_words, samples, 1, generator=torch.Generator().manual_seed(0))
    draws = draws.to(memory[0].device)
    clips = ([tensor[clip : clip + 1] for tensor in memory] for clip in range(len(memory[0])))
    return [consensus(sample(model, clip, draws, temperature, top_p, min_words)) for clip in clips]


def sample(
    model: Model, memory: Memory, draws: Tensor, temperature: float, top_p: float, min_words: int
) -> list[str]:
    """Captions of one clip by nucleus sampling, from (steps, samples, 1) uniform numbers."""
    tokens = torch.full((draws.shape[1], 1), model.start, device=draws.device)
    ended = torch.zeros_like(tokens, dtype=torch.bool)
    state: State = []
    for step, draw in enumerate(draws):
        hidden, state = model.decoder(tokens[None, :, -1:], memory, state)
        logits = model.decoder.output(hidden[0, :, 0]).float()
        logits[:, [*model.vocabulary.banned, *[model.end] * (step < min_words)]] = -math.inf
        shares, words = (logits / temperature).softmax(1).sort(descending=True, stable=True)
        totals = shares.cumsum(1)
        nucleus = totals.where(totals - shares < top_p, 0).amax(1, keepdim=True)
        chosen = words.gather(1, (totals < draw * nucleus).sum(1, keepdim=True))
        tokens = torch.cat([tokens, chosen.masked_fill(ended, model.end)], 1)
        if (ended := tokens[:, -1:] == model.end).all():
            break
    return [model.vocabulary.decode(ids) for ids in tokens.tolist()]


def consensus(captions: list[str]) -> str:
    """The caption whose 1- to 4-grams have the highest mean F1 score against all the captions."""
    counts = Counter(captions)
    ngrams = {caption: _ngrams(tokenize(caption)) for caption in counts}

    def agreement(caption: str) -> float:
        return sum(count * _f1(ngrams[caption], ngrams[other]) for other, count in counts.items())

    return max(counts, key=agreement)


def _ngrams(words: list[str]) -> Counter[tuple[str, ...]]:
    sizes = range(1, ORDER + 1)
    return Counter(tuple(words[i : i + n]) for n in sizes for i in range(len(words) - n + 1))


def _f1(one: Counter, other: Counter) -> float:
    return 2 * (one & other).total() / max(1, one.total() + other.total())
