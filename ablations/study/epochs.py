"""A preset's epochs on a corpus that is smaller than the one they are meant for."""

from aac.data.corpus import Corpus
from aac.data.selection import Selection
from aac.settings import Settings

LARGEST_FACTOR = 8
"""With very few clips, more epochs would cost time and teach nothing."""


def lengthened(settings: Settings, corpus: Corpus, meant_for: int | None) -> Settings:
    """Multiply the epochs that come from the preset, so that training keeps its number of steps."""
    if meant_for is None:
        return settings
    factors = {
        phase: _factor(clips, corpus, meant_for)
        for phase, clips in Selection.of_phases(settings).items()
    }
    preset, usual = settings.from_preset(), factors["train"]
    changes = {
        name: value * factors.get(name.removesuffix(".epochs"), usual)
        for name, value in preset.items()
        if name.endswith(".epochs")
    }
    # All phases share the decay. It stays as it is if the user gave the epochs of each.
    if usual > 1 and "train.lr_decay" in preset and any(f"{p}.epochs" in preset for p in factors):
        changes["train.lr_decay"] = round(preset["train.lr_decay"] ** (1 / usual), 4)
    return settings.with_preset(changes)


def _factor(clips: Selection, corpus: Corpus, meant_for: int) -> int:
    """A whole number, so that it seldom changes when a corpus grows."""
    corpus = corpus.others.get(clips.training, corpus)
    size = len(corpus.splits["development"])
    enough = size if corpus.synthetic else meant_for  # Synthetic sound is easy to learn.
    return max(1, round(min(LARGEST_FACTOR, enough / (size * clips.fraction))))
