"""A corpus: clips and their captions, in three splits."""

from dataclasses import dataclass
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

    @property
    def text(self) -> list[str]:
        """The training captions, from which the vocabulary comes."""
        return [caption for clip in self.splits["development"] for caption in clip.captions]
