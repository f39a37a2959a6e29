"""A study's further corpora, without the recordings that would leak into an evaluation."""

from collections.abc import Iterable
from dataclasses import replace

from aac.data import clotho
from aac.data.columns import Columns, parse
from aac.data.corpus import Clip, Corpus
from aac.data.load import load
from aac.errors import InputError
from aac.settings import Settings


def load_all(
    data: str, every: Iterable[Settings], skip_missing: bool = False, columns: Columns | None = None
) -> Corpus:
    """The own corpus, with all that these settings use as its `others`."""
    every = list(every)
    sources = {source.key: source for settings in every for source in settings.used_corpora()}
    scored = evaluated(every)
    needs_ids = sources or any(settings.data.fraction < 1 for settings in every)
    if needs_ids and "clotho" in [data, *(source.path for source in sources.values())]:
        clotho.add_metadata()
    needs_audio = not all(settings.features.folder() for settings in every)
    own = load(data, skip_missing, columns, needs_audio)
    if not sources:
        return own
    others = {
        key: load(s.path, skip_missing, parse([s.columns]), needs_audio)
        for key, s in sources.items()
    }
    held_out = {key: _marks(others[key].splits["evaluation"]) for key in scored}
    held_out[""] = _marks(own.splits["evaluation"] + own.splits["validation"])
    trained = {s.key for settings in every for s in settings.used_corpora(training=True)}

    def cleaned(key: str, corpus: Corpus) -> Corpus:
        """A corpus' own split stands as it is, so that its scores match published ones."""
        return _without(corpus, set().union(*(held_out[k] for k in held_out if k != key)))

    others |= {key: cleaned(key, others[key]) for key in trained}
    return replace(cleaned("", own), others=others)


def evaluated(every: list[Settings]) -> dict[str, str]:
    """The name of each further evaluation corpus, by its key."""
    first, *rest = (
        {source.key: name for name, source in settings.corpora.items() if source.evaluate}
        for settings in every
    )
    for other in rest:
        for _, name in sorted(first.items() ^ other.items()):
            raise InputError(
                f"Only some arms are scored on corpora.{name}, so they cannot be compared on it. "
                "Give its path and `evaluate = true` in [base], for all arms."
            )
    return first


def _without(corpus: Corpus, held_out: set[str]) -> Corpus:
    clips = corpus.splits["development"]
    kept = tuple(clip for clip in clips if held_out.isdisjoint((clip.sound, clip.source)))
    if not kept:
        raise InputError(
            f"All {len(clips):,} training clips of {corpus.name} are also evaluation or validation "
            "recordings of another corpus in this study, so none is left to train on."
        )
    splits = corpus.splits | {"development": kept}
    return replace(corpus, splits=splits, left_out=len(clips) - len(kept))


def _marks(clips: Iterable[Clip]) -> set[str]:
    return {mark for clip in clips for mark in (clip.sound, clip.source) if mark}
