"""The stages that lead to a cell's captions, each named by a hash of all that it reads."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from functools import cache
from typing import Any, Literal

from aac import catalog
from aac.data.corpus import Corpus
from aac.files import digest
from aac.settings import Settings

VERSIONS = {
    "features": 1,
    "activations": 1,
    "words": 1,
    "pretrain": 1,
    "train": 1,
    "finetune": 1,
    "captions": 1,
}
"""Raise a kind's number when a change of code changes its results."""
CACHES = ("features", "activations")
"""Kinds that can be deleted without losing a result."""
TRAINED = ("pretrain", "train", "finetune")
FITTING_SPLITS = ("development", "validation")

Unfrozen = int | Literal["all"]


@dataclass(frozen=True, eq=False)
class Stage:
    kind: str
    name: str
    settings: Settings
    seed: int
    parents: dict[str, "Stage"] = field(default_factory=dict)
    """By role: a split's features, `words`, `encoder`, `model` or `activations`."""
    split: str = ""
    unfrozen: Unfrozen = 0
    """How many of the encoder's last blocks train in it, or lie after it."""

    @property
    def epochs(self) -> int:
        return getattr(self.settings, self.kind).epochs if self.kind in TRAINED else 0

    @property
    def label(self) -> str:
        if self.kind == "features":
            return f"features {self.settings.features.kind} {self.split}"
        encoder = [] if self.kind == "words" else [self.settings.encoder.name]
        blocks = [f"({self.unfrozen} unfrozen)"] if self.kind in ("finetune", "activations") else []
        seed = [] if self.kind == "activations" else [f"seed {self.seed}"]
        return " ".join([self.kind, *encoder, *blocks, *seed])

    def lineage(self) -> Iterator["Stage"]:
        """The trained stages behind this one, first to last, and itself if it is one."""
        if parent := self.parents.get("model") or self.parents.get("encoder"):
            yield from parent.lineage()
        if self.kind in TRAINED:
            yield self


class Stages:
    """Makes stages for one corpus. Equal stages are one object."""

    def __init__(self, corpus: Corpus, cache_gb: float = 0) -> None:
        self._cache_gb = float(cache_gb)
        splits = corpus.splits.items()
        self._audio = {split: digest([clip.digest for clip in clips]) for split, clips in splits}
        self._text = {split: digest([clip.captions for clip in clips]) for split, clips in splits}
        self._made: dict[str, Stage] = {}
        self._encoder = cache(_encoder_identity)

    def captions(self, settings: Settings, seed: int, split: str = "evaluation") -> Stage:
        parents = {"model": self._model(settings, seed), split: self._features(settings, split)}
        reads = [settings.beam.model_dump(), self._text[split]]
        return self._stage("captions", reads, settings, seed, parents, split=split)

    def _features(self, settings: Settings, split: str) -> Stage:
        spec, code = catalog.front_end_of(settings), catalog.code_identity(settings.features.kind)
        reads = [asdict(spec), code, self._audio[split]]
        return self._stage("features", reads, settings, 0, {}, split=split)

    def _words(self, settings: Settings, seed: int) -> Stage:
        reads = [settings.words.model_dump(), settings.decoder.dim, self._text["development"], seed]
        return self._stage("words", reads, settings, seed, {})

    def _model(self, settings: Settings, seed: int) -> Stage:
        audio = {split: self._features(settings, split) for split in FITTING_SPLITS}
        common = settings.model_dump(include={"augment", "train", "precision"})
        common |= {"encoder": self._encoder(settings), "seed": seed}
        common |= {split: self._text[split] for split in FITTING_SPLITS}

        def fitted(kind: str, reads: Any, parents: dict[str, Stage], unfrozen: Unfrozen) -> Stage:
            return self._stage(kind, reads, settings, seed, audio | parents, unfrozen=unfrozen)

        def cached(source: dict[str, Stage], unfrozen: Unfrozen) -> dict[str, Stage]:
            if unfrozen == "all":
                return {}
            # With the budget, or a cache cut short by a small one would stand for ever.
            reads = [common["encoder"], settings.precision, unfrozen, self._cache_gb]
            return {"activations": fitted("activations", reads, source, unfrozen)}

        source: dict[str, Stage] = {}
        if settings.encoder.weights == "keywords":
            source = {"encoder": fitted("pretrain", [_for_tagging(common, settings)], {}, "all")}
        scratch = settings.encoder.weights == "none"
        unfrozen: Unfrozen = "all" if scratch else 0
        words = {"words": self._words(settings, seed)} if settings.words.epochs else {}
        parents = source | words | cached(source, unfrozen)
        first = fitted("train", [common, settings.decoder.model_dump()], parents, unfrozen)
        if not settings.finetune.epochs:
            return first
        blocks = settings.finetune.blocks
        parents = {"model": first} | cached({"model": first} if scratch else source, blocks)
        return fitted("finetune", settings.finetune.model_dump(), parents, blocks)

    def _stage(
        self,
        kind: str,
        reads: Any,
        settings: Settings,
        seed: int,
        parents: dict[str, Stage],
        **details: Any,
    ) -> Stage:
        # The cache of activations changes no result, so it is in no key.
        inputs = {role: parent.name for role, parent in parents.items() if role != "activations"}
        name = f"{kind}-{digest([VERSIONS[kind], reads, inputs])}"
        return self._made.setdefault(name, Stage(kind, name, settings, seed, parents, **details))


def _encoder_identity(settings: Settings) -> dict[str, Any]:
    return settings.encoder.model_dump() | {
        "weights": catalog.weights_identity(settings),
        "code": catalog.code_identity(settings.encoder.name),
    }


def _for_tagging(common: dict[str, Any], settings: Settings) -> dict[str, Any]:
    """What pre-training reads, so that arms which differ only in captioning share it."""
    loop = {"lr_decay", "weight_decay", "clip_norm", "swa_epochs"}
    return common | {
        "pretrain": settings.pretrain.model_dump(),
        "train": settings.train.model_dump(include=loop),
        "augment": settings.augment.model_dump(exclude={"mixup"}),
    }
