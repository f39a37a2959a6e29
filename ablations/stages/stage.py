"""A stage: one step towards a cell's scores, named by a hash of all that it reads."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:  # `ablations status` needs stages, and has no time to import the parts.
    import torch

    from aac.data.corpus import Corpus
    from aac.data.selection import Selection
    from aac.parts.identity import Identity
    from aac.parts.sections import Unfrozen
    from aac.settings import Changes, Settings

FITTING_SPLITS = ("development", "validation")
WEIGHTS, DESCRIPTION, CHECKPOINT = "weights.safetensors", "model.json", "checkpoint.safetensors"
Record = dict[str, Any]


@dataclass(frozen=True)
class Context:
    """What a stage is built with."""

    root: Path
    """Holds a folder for each finished stage."""
    draft: Path
    """The folder to fill."""
    corpus: "Corpus"
    """The stage's own clips: `stage.clips.of(corpus)`."""
    device: "torch.device"
    text: list[str]
    """The captions behind the vocabulary. A sample of a corpus keeps those of the whole."""
    watch: Callable[[float, list[Record]], None] = lambda *_: None
    """Is told the share of the stage that is done, and the epochs so far."""
    cache_room: Callable[[], float] = lambda: math.inf

    @property
    def longest(self) -> float:
        """The seconds of the longest training clip."""
        return max(clip.seconds for clip in self.corpus.splits["development"])


@dataclass(frozen=True)
class Cost:
    once: float
    """Seconds, as are the next two."""
    epoch: float = 0
    uncached_epoch: float = 0
    """What an epoch takes in addition when the frozen blocks' output is not cached."""
    bytes: float = 0


def _own_clips() -> "Selection":
    from aac.data.selection import Selection

    return Selection()


@dataclass(frozen=True, eq=False, kw_only=True)
class Stage:
    """Plain data, so that workers get the very stages that the launcher planned."""

    kind: ClassVar[str]
    version: ClassVar[int] = 1
    """Raise this when a release changes the results of this kind of stage."""
    outputs: ClassVar[tuple[str, ...]] = ()
    """The files that it leaves in its folder."""
    is_cache: ClassVar[bool] = False
    """Whether it can be deleted without losing a result."""
    needs_device: ClassVar[bool] = True
    """False if a CPU does it well, so that it need not keep a GPU waiting."""

    key: str
    name: str
    """Its folder. This is the key, unless an earlier release stored it under another name."""
    label: str
    values: "Changes"
    """The settings that it reads. It is built with these alone, so its key cannot miss one."""
    identity: "Identity"
    parents: dict[str, "Stage"] = field(default_factory=dict)
    """By role: a split's features, `words`, `encoder`, `model` or `activations`."""
    clips: "Selection" = field(default_factory=_own_clips)
    seed: int = 0
    split: str = ""
    phase: str = ""
    """The section that describes its training. Empty if it trains no network."""
    epochs: int = 0
    lr: float = 0.0
    unfrozen: "Unfrozen" = 0
    """How many of the encoder's last blocks train in it, or come after it."""

    @cached_property
    def settings(self) -> "Settings":
        from aac.settings import Settings

        return Settings(self.values)

    def build(self, context: Context) -> Record:
        """Fill the draft, and return what its record should say."""
        raise NotImplementedError

    def cost(self, stopwatch: Any) -> Cost:
        """What building it would take, from its real code on a few clips."""
        raise NotImplementedError

    def folder_of(self, role: str, context: Context) -> Path:
        return context.root / self.parents[role].name

    def lineage(self) -> Iterator["Stage"]:
        """The trained stages behind this one, first to last, and itself if it is one."""
        if parent := self.parents.get("model") or self.parents.get("encoder"):
            yield from parent.lineage()
        if self.phase:
            yield self

    def ancestry(self) -> list["Stage"]:
        """All stages that it is made from and itself, parents first."""
        return [*with_ancestors(self.parents.values()), self]

    def all_inputs(self) -> Record:
        """What its key and the keys of its ancestors were made from."""
        return {k: v for stage in self.ancestry() for k, v in stage.identity.inputs.items()}


def with_ancestors(stages: Iterable[Stage]) -> list[Stage]:
    """Each once, parents first."""
    return list(dict.fromkeys(each for stage in stages for each in stage.ancestry()))
