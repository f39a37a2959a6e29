"""Scores many systems against one set of references, doing the shared work once."""

from collections.abc import Sequence
from importlib import import_module
from typing import Self

from aac.errors import InputError
from aac.metrics.engine import Engine
from aac.metrics.registry import engines
from aac.metrics.score import Score
from aac.text import tokenize

FLUENCY_PENALTY = 0.9
"""The share of its SPIDEr that a caption with a fluency error loses in SPIDEr-FL."""


class Scorer:
    """Takes raw text. Each engine starts when first needed and lives until `close`."""

    def __init__(self, references: Sequence[Sequence[str]]) -> None:
        self._references = _tokenized_references(references)
        self._running: dict[str, Engine] = {}

    def prepare(self, names: Sequence[str]) -> None:
        """Download and check now what these metrics will need, or raise `InputError`."""
        for engine in engines(names):
            _engine_type(engine).prepare(self._references)

    def score(self, candidates: Sequence[str], names: Sequence[str]) -> dict[str, Score]:
        """Score one caption per clip, given in the order of the references."""
        if len(candidates) != len(self._references):
            raise InputError(
                f"Got {len(candidates)} captions for {len(self._references)} clips. "
                "Give one for each clip."
            )
        captions = [_tokenized(candidate) for candidate in candidates]
        scores: dict[str, Score] = {}
        for engine in engines(names):
            scores |= self._score_with(engine, captions)
        return {name: _combined(name, scores) for name in names}

    def _score_with(self, engine: str, captions: list[str]) -> dict[str, Score]:
        if engine not in self._running:
            self._running[engine] = _engine_type(engine)(self._references)
        try:
            return self._running[engine].score(captions)
        except BaseException:
            # After Ctrl-C, a JVM would give the next call the answer to this one.
            self._running.pop(engine).close()
            raise

    def close(self) -> None:
        while self._running:
            self._running.popitem()[1].close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def floor(references: Sequence[Sequence[str]], pool: Sequence[str]) -> str:
    """The caption in `pool` with the highest corpus CIDEr-D when given to all clips."""
    from aac.metrics.constant import constant_scores

    captions = list(dict.fromkeys(pool))
    scores = constant_scores(_tokenized_references(references), list(map(_tokenized, captions)))
    return captions[scores.argmax()]


def _combined(name: str, scores: dict[str, Score]) -> Score:
    if name == "spider":
        pairs = zip(scores["cider_d"].clips, scores["spice"].clips, strict=True)
        return Score.mean((cider + spice) / 2 for cider, spice in pairs)
    if name == "spider_fl":
        pairs = zip(_combined("spider", scores).clips, scores["fer"].clips, strict=True)
        return Score.mean(spider * (1 - FLUENCY_PENALTY * error) for spider, error in pairs)
    return scores[name]


def _engine_type(engine: str) -> type[Engine]:
    return getattr(import_module(f"aac.metrics.{engine}"), engine.capitalize())


def _tokenized(caption: str) -> str:
    return " ".join(tokenize(caption))


def _tokenized_references(references: Sequence[Sequence[str]]) -> list[list[str]]:
    clips = [list(filter(None, map(_tokenized, captions))) for captions in references]
    if not clips:
        raise InputError("There are no clips to score. Give references for at least one.")
    if [] in clips:
        index = clips.index([])
        raise InputError(
            f"The references of clip {index + 1} hold no words: {list(references[index])}. "
            "Give every clip at least one caption."
        )
    return clips
