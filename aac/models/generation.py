"""Beam search over many clips at once, with the decoder's keys and values kept between steps."""

import math

import torch
from torch import Tensor

from aac.models.decoders.contract import Memory, State
from aac.models.network import Model


def beam_search(
    model: Model,
    memory: Memory,
    size: int = 1,
    max_words: int = 30,
    normalize: bool = False,
    ban_repeats: bool = False,
    min_words: int = 1,
) -> list[str]:
    """The best caption of each clip.

    Each step keeps a clip's `size` likeliest hypotheses. A finished one keeps its place
    until likelier ones push it out. A clip leaves the batch once its result cannot change.
    """
    decoder, vocabulary, device = model.decoder, model.vocabulary, memory[0].device
    memory = [tensor.contiguous() for tensor in memory]
    repeatable = torch.tensor(vocabulary.repeatable, device=device)
    clips = torch.arange(len(memory[0]), device=device)
    tokens = torch.full((len(clips), 1, 1), model.start, device=device)
    scores = torch.zeros(len(clips), 1, device=device)
    ended = torch.zeros_like(scores, dtype=torch.bool)
    state: State = []
    captions = [""] * len(clips)

    for step in range(max_words):
        hidden, state = decoder(tokens[..., -1:], memory, state)
        log_p = decoder.output(hidden[:, :, 0]).float().log_softmax(-1)
        if ban_repeats:
            log_p.scatter_(2, tokens, log_p.gather(2, tokens).where(repeatable[tokens], -math.inf))
        log_p[..., [*vocabulary.banned, *[model.end] * (step < min_words)]] = -math.inf
        tokens, scores, parents = _extend(tokens, scores, log_p, size, ended, model.end)

        ended = (tokens[..., -1] == model.end) | scores.isinf()
        # Sums only fall, so a finished leader wins. Means can rise, so all must finish.
        done = (ended.all(1) if normalize else ended[:, 0]) | (step == max_words - 1)
        if done.any():
            lengths = (tokens[..., 1:] != model.end).sum(2) + ended
            merit = scores / lengths if normalize else scores
            best = tokens[done, merit[done].argmax(1)]
            for clip, ids in zip(clips[done].tolist(), best.tolist(), strict=True):
                captions[clip] = vocabulary.decode(ids)
            if done.all():
                break
            clips, tokens, scores = clips[~done], tokens[~done], scores[~done]
            ended, parents = ended[~done], parents[~done]
            memory = [tensor[~done] for tensor in memory]
        state = [tensor.index_select(0, parents.flatten()) for tensor in state]
    return captions


def _extend(
    tokens: Tensor, scores: Tensor, log_p: Tensor, size: int, ended: Tensor, end: int
) -> tuple[Tensor, Tensor, Tensor]:
    """The likeliest longer hypotheses, their scores, and their parents' rows in the state."""
    gains, words = log_p.topk(min(size, log_p.shape[2]))
    ended = ended[..., None]
    only_once = torch.full_like(gains[0, 0], -math.inf)
    only_once[0] = 0
    gains, words = only_once.where(ended, gains), words.masked_fill(ended, end)

    totals = (scores[..., None] + gains).flatten(1)
    scores, chosen = totals.topk(min(size, totals.shape[1]))
    rows = torch.arange(len(tokens), device=tokens.device)[:, None] * tokens.shape[1]
    parents = rows + chosen // words.shape[2]
    newest = words.flatten(1).gather(1, chosen)[..., None]
    return torch.cat([tokens.flatten(0, 1)[parents], newest], 2), scores, parents
