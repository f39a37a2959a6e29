"""Scores many systems against one set of references, doing the shared work once."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from statistics import fmean
from typing import Any, Self

from aac.errors import InputError
from aac.metrics.registry import Metrics, failures
from aac.parts.metric import Metric, References, Score
from aac.progress import waiting
from aac.text import tokenize


class Scorer:
    """Takes raw text. A program or model starts when it is first needed and lives until `close`.

    `audio` and `names` hold one item per clip. Messages name a clip by its number without them.
    """

    def __init__(
        self,
        references: Sequence[Sequence[str]],
        audio: Sequence[Path | str] | None = None,
        names: Sequence[str] | None = None,
    ) -> None:
        if not references:
            raise InputError("There are no clips to score. Give references for at least one.")
        self._clips = [list(filter(None, map(_tokenized, captions))) for captions in references]
        self._audio = [] if audio is None else self._one_each(map(Path, audio), "audio files")
        labels = names or [path.name for path in self._audio] or range(1, len(references) + 1)
        self._names = self._one_each(map(str, labels), "names")
        self._kept: dict[Callable, Any] = {}
        self._checked: list[Metric] = []
        if [] in self._clips:
            index = self._clips.index([])
            raise InputError(
                f"The references of clip {self._names[index]} hold no words: "
                f"{list(references[index])}. Give every clip at least one caption."
            )

    def prepare_all(self, metrics: Metrics) -> dict[str, str]:
        """Download and check what these metrics need. Gives the cause for each one that fails."""
        return self._each("Preparing", metrics, lambda _, part, clips: part.prepare(clips))

    def score(self, candidates: Sequence[str], metrics: Metrics) -> dict[str, Score]:
        """Score one caption per clip, given in the order of the references."""
        scores, reasons = self.score_all(candidates, metrics)
        for name, reason in reasons.items():
            raise InputError(f"Cannot score {name}. {reason}")
        return scores

    def score_all(
        self, candidates: Sequence[str], metrics: Metrics, known: Mapping[str, Score] | None = None
    ) -> tuple[dict[str, Score], dict[str, str]]:
        """The scores that can be computed, and the cause for each of the other metrics.

        `known` holds scores of the same captions, which are then not computed again.
        """
        captions = self._one_each(map(_tokenized, candidates), "captions")
        scores = dict(known or {})

        def compute(name: str, part: Metric, references: References) -> None:
            if part.needs:
                result = part.combine({need: scores[need] for need in part.needs})
            else:
                result = part.score(captions[:], references, self._audio[:] if part.listens else [])
            scores[name] = Score.checked(result, name, self._names)

        reasons = self._each("Computing", metrics, compute, *scores)
        return {name: scores[name] for name in metrics if name in scores}, reasons

    def close(self) -> None:
        while self._kept:
            if hasattr(kept := self._kept.popitem()[1], "close"):
                kept.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _each(self, verb: str, metrics: Metrics, action: Callable, *known: str) -> dict[str, str]:
        """Run `action` for each metric that can run here, with its own copy of the references."""

        def attempt(name: str, part: Metric) -> None:
            if part.listens and not self._audio:
                raise InputError(f"The metric {name} listens to the audio, and no audio was given.")
            if part not in self._checked:
                part.check()
                self._checked.append(part)
            with nullcontext() if part.quick or part.needs else waiting(f"{verb} {part.title}"):
                action(name, part, References(self._clips, self._names, self._kept))

        return failures(metrics, attempt, known)

    def _one_each(self, items: Iterable[Any], what: str) -> list[Any]:
        found = list(items)
        if len(found) != len(self._clips):
            raise InputError(
                f"Got {len(found)} {what} for {len(self._clips)} clips. Give one for each clip."
            )
        return found


def floor(references: Sequence[Sequence[str]], pool: Sequence[str]) -> str:
    """The caption in `pool` with the highest corpus CIDEr-D when given to all clips."""
    from aac.metrics.ngrams import NGrams

    captions = list(dict.fromkeys(pool))
    ngrams = NGrams(list(map(_tokenized, captions)), Scorer(references)._clips)
    return captions[ngrams.constant_cider().argmax()]


def caption_statistics(captions: Iterable[str]) -> dict[str, float]:
    """The number of different words in the captions, and their mean length in words."""
    words = list(map(tokenize, captions))
    if not words:
        raise InputError("There are no captions. Give at least one.")
    return {"vocabulary_size": len(set().union(*words)), "mean_length": fmean(map(len, words))}


def _tokenized(caption: str) -> str:
    return " ".join(tokenize(caption))
