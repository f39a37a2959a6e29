"""Clotho v2.1 (Drossos, Lipping and Virtanen 2020): fetching it, and recognising it."""

import re
import shutil
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from aac.data import audio
from aac.data.corpus import SPLITS, Clip, Corpus
from aac.data.download import download_path, fetch
from aac.data.folders import build
from aac.data.layouts import Entry
from aac.data.names import stem
from aac.errors import InputError
from aac.files import cache_folder, digest, replacing
from aac.progress import console

RECORD = "https://zenodo.org/record/4783391"
FILES = {
    "clotho_captions_development.csv": "d4090b39ce9f2491908eebf4d5b09bae",
    "clotho_captions_validation.csv": "5879e023032b22a2c930aaa0528bead4",
    "clotho_captions_evaluation.csv": "1b16b9e57cf7bdb7f13a13802aeb57e2",
    "clotho_audio_development.7z": "c8b05bc7acdb13895bb3c6a29608667e",
    "clotho_audio_validation.7z": "7dba730be08bada48bd15dc4e668df59",
    "clotho_audio_evaluation.7z": "4569624ccadf96223f19cb59fe4f849f",
}
METADATA = {
    "clotho_metadata_development.csv": "170d20935ecfdf161ce1bb154118cda5",
    "clotho_metadata_validation.csv": "2e010427c56b1ce6008b0f03f41048ce",
    "clotho_metadata_evaluation.csv": "13946f054d4e1bf48079813aac61bf77",
}
"""These give each clip's Freesound id."""
FINGERPRINTS = {
    "development": "6ba45e04788e7d8fbf62",
    "validation": "23205a89acd8f678ac2e",
    "evaluation": "a3083187644f4f6cf7f4",
}
SECONDS = (15, 30)
"""The shortest and the longest clip."""
LOUDEST_SECOND = {
    "01 barreau bunker original.wav": 13,
    "01 hospital elevator with computer voice.wav": 13,
    "Flipping Pages.wav": 7,
}
"""Which of its first 15 seconds is loudest, for three evaluation clips. Resampling, lossy coding
and a change of level leave this as it is."""
FOLDER = "clotho-v2.1"
TERMS = (
    "Clotho is by K. Drossos, S. Lipping and T. Virtanen, Tampere University. Its captions are for "
    "non-commercial use with attribution, and each recording keeps its own Freesound licence. "
    f"The full terms are at {RECORD}."
)


def clotho_folder() -> Path:
    """The corpus in the cache, downloaded and unpacked if it is not there yet."""
    folder = cache_folder() / FOLDER
    build(folder, _fill)
    return folder


def add_metadata() -> None:
    """Only studies that need the ids fetch them, so that all others still run offline."""
    folder = clotho_folder()
    for name in (name for name in METADATA if not (folder / name).exists()):
        with replacing(folder / name) as scratch:
            shutil.copyfile(_fetch(name, METADATA), scratch)


def is_downloaded() -> bool:
    return any((cache_folder() / FOLDER).glob("*"))


def has_clotho_captions(corpus: Corpus, split: str = "evaluation") -> bool:
    """Whether a split has all the official names and captions, and no others."""
    return fingerprint(corpus.splits[split]) == FINGERPRINTS[split]


def audio_mismatch(corpus: Corpus) -> str:
    """For a corpus with Clotho's captions: a sentence on why its audio is not Clotho's, or ""."""
    clips = [clip for clip in corpus.splits["evaluation"] if clip.seconds]  # Others have no audio.
    shortest, longest = SECONDS
    if odd := _of_other_length(clips):
        return (
            f"The audio is not Clotho's: {len(odd):,} of the {len(clips):,} evaluation clips do "
            f"not last {shortest} to {longest} s ({odd[0].name} lasts {odd[0].seconds:.1f} s)."
        )
    known = {_key(name): second for name, second in LOUDEST_SECOND.items()}
    for clip in clips:
        if _key(clip.name) in known and _loudest_second(clip.path) != known[_key(clip.name)]:
            return f"The audio is not Clotho's: {clip.name} is not the official recording."
    return ""


def training_mismatch(corpus: Corpus) -> str:
    """A sentence on why the training clips are not those of Clotho v2.1, or ""."""
    clips = corpus.splits["development"]
    if not has_clotho_captions(corpus, "development"):
        return f"The {len(clips):,} training clips are not Clotho v2.1's development split."
    if len(_of_other_length(clips)) > len(clips) / 2:
        return "Most training clips do not last {} to {} s, as Clotho's do.".format(*SECONDS)
    return ""


def is_official(entries: Sequence[Entry]) -> bool:
    """Whether these are the clips and captions of all three official splits."""
    return all(
        fingerprint(entry for entry in entries if entry.split == split) == FINGERPRINTS[split]
        for split in SPLITS
    )


def fingerprint(clips: Iterable[Clip | Entry]) -> str:
    """A hash of names and captions that ignores order, folders, case, spacing and punctuation."""
    letters = partial(re.compile(r"\W+").sub, "")
    return digest(
        sorted((_key(c.name), sorted(letters(text.lower()) for text in c.captions)) for c in clips)
    )


def _of_other_length(clips: Iterable[Clip]) -> list[Clip]:
    shortest, longest = SECONDS
    return [c for c in clips if c.seconds and not shortest - 0.5 <= c.seconds <= longest + 0.5]


def _key(name: str) -> str:
    return stem(name).rpartition("/")[2]


def _loudest_second(path: Path, rate: int = 2000) -> int:
    power = np.square(audio.read(path, rate)[: SECONDS[0] * rate])
    return int(np.add.reduceat(power, range(0, len(power), rate)).argmax())


def _fill(folder: Path) -> None:
    from aac.data.unpack import unpack

    console.print(TERMS)
    paths = [_fetch(name, FILES) for name in FILES]
    unpack([path for path in paths if path.suffix == ".7z"], folder, "Unpacking Clotho")
    for path in paths:
        if path.suffix == ".csv":
            shutil.copyfile(path, folder / path.name)


def _fetch(name: str, files: dict[str, str]) -> Path:
    try:
        return fetch(f"{RECORD}/files/{name}", name, files[name])
    except InputError as error:
        others = [other for other in files if other != name and not download_path(other).exists()]
        also = f" Do the same for {', '.join(others)}." if others else ""
        raise InputError(f"{error}{also}") from error
