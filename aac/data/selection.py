"""Which clips a stage reads: a share of the study's corpus, another corpus, or a mix."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, Self

from pydantic import BaseModel

from aac.data.corpus import Clip, Corpus
from aac.data.names import stem
from aac.files import digest
from aac.parts.data import OWN
from aac.settings import Settings


class Mixed(BaseModel, frozen=True):
    corpus: str
    weight: float | Literal["all"]
    start: str


class Selection(BaseModel, frozen=True):
    """Corpora are named by their keys in `Corpus.others`. An empty key is the own corpus.

    Validation is always the own corpus', so that the scores of all epochs can be compared.
    """

    training: str = ""
    fraction: float = 1.0
    mixed: tuple[Mixed, ...] = ()
    evaluation: str = ""
    start: str = ""
    """The start token of the evaluation clips."""

    @classmethod
    def of_phase(cls, settings: Settings, phase: str) -> Self:
        name = settings.phase_corpora[phase]
        if name not in ("", OWN):
            return cls(training=settings.corpora[name].key)
        mixed = [
            Mixed(corpus=source.key, weight=source.weight, start=entry * source.start_token)
            for entry, source in settings.corpora.items()
            if source.weight and not name and phase != "pretrain"
        ]
        return cls(fraction=settings.data.fraction, mixed=tuple(mixed))

    @classmethod
    def of_phases(cls, settings: Settings) -> dict[str, Self]:
        return {phase.name: cls.of_phase(settings, phase.name) for phase in settings.phases()}

    @classmethod
    def of_evaluation(cls, settings: Settings, key: str) -> Self:
        """A corpus that the last phase mixed in is captioned from its own start token."""
        *_, last = cls.of_phases(settings).values()
        return cls(evaluation=key, start=next((m.start for m in last.mixed if m.corpus == key), ""))

    @property
    def whole(self) -> Self:
        """With all of the own training clips. Every share can read a cache of these."""
        return self.model_copy(update={"fraction": 1.0})

    def of(self, corpus: Corpus) -> Corpus:
        """The selected clips, in the usual splits."""
        pool = corpus.others.get(self.training, corpus).splits["development"]
        rows = share(pool, self.fraction)
        own, added = tuple(pool[row] for row in rows), list[Clip]()
        for each in self.mixed:
            clips = corpus.others[each.corpus].splits["development"]
            weight = 1.0 if each.weight == "all" else each.weight * len(own) / len(clips)
            added += (replace(clip, weight=weight, start=each.start) for clip in clips)
        splits = corpus.splits | {"development": (*own, *added)}
        if self.evaluation:
            clips = corpus.others[self.evaluation].splits["evaluation"]
            splits["evaluation"] = tuple(replace(clip, start=self.start) for clip in clips)
        rows = [*rows, *range(len(pool), len(pool) + len(added))] if len(own) < len(pool) else []
        return replace(corpus, splits=splits, rows=tuple(rows))


def share(clips: Sequence[Clip], fraction: float) -> list[int]:
    """The places of whole recordings that make up at least this share of the clips.

    Recordings are taken in the order of a hash of their names, so that shares are nested.
    """
    if fraction == 1:
        return list(range(len(clips)))
    led = [clip.group or clip.name for clip in clips]
    sizes, wanted = Counter(led), max(1, round(fraction * len(clips)))
    taken: set[str] = set()
    for leader in sorted(sizes, key=lambda leader: digest(["share", stem(leader)])):
        if wanted > 0:
            taken.add(leader)
            wanted -= sizes[leader]
    return [row for row, leader in enumerate(led) if leader in taken]
