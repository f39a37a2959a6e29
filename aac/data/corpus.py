"""A corpus: clips and their captions, in three splits."""

from dataclasses import dataclass, field
from pathlib import Path

SPLITS = ("development", "validation", "evaluation")


@dataclass(frozen=True)
class Clip:
    name: str
    """As the caption file spells it. Two splits may use one name for different audio."""
    path: Path
    captions: tuple[str, ...]
    digest: str
    """Hash of the audio file's bytes."""
    seconds: float
    source: str = ""
    """The recording that it was cut from, if known: `freesound:<id>` or `youtube:<id>`."""
    sound: str = ""
    """Hash of its samples, whatever the file's tags and lossless format. Empty for silence."""
    group: str = ""
    """A name that all pieces and copies of its recording in this split share."""
    weight: float = 1.0
    """How often an epoch draws it, on average. Only mixing corpora changes this."""
    start: str = ""
    """The name of the token that its captions start with. Empty for the usual one."""


@dataclass(frozen=True)
class Corpus:
    name: str
    splits: dict[str, tuple[Clip, ...]]
    synthetic: bool = False
    """Whether this is synthesised sound, on which results say nothing about real sound."""
    skipped: tuple[str, ...] = ()
    """Clips without audio that the user chose to leave out."""
    split_source: str = ""
    """A few sentences on where the splits came from, and on the recordings kept together."""
    others: dict[str, "Corpus"] = field(default_factory=dict, repr=False)
    """The study's further corpora."""
    left_out: int = 0
    """How many training clips were removed, because another corpus holds them out."""
    rows: tuple[int, ...] = ()
    """For a share of a corpus, the places of its training clips among those of the whole."""

    @property
    def text(self) -> list[str]:
        """The training captions, from which the vocabulary comes."""
        return [caption for clip in self.splits["development"] for caption in clip.captions]
