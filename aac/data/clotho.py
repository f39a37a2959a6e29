"""Clotho v2.1 (Drossos, Lipping and Virtanen 2020): fetching it, and recognising it."""

import re
import shutil
import sys
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

from aac.data.corpus import SPLITS, Clip, Corpus
from aac.data.download import download_path, fetch
from aac.data.folders import build
from aac.data.layouts import Entry
from aac.data.names import stem
from aac.errors import InputError
from aac.files import cache_folder, digest

RECORD = "https://zenodo.org/record/4783391"
FILES = {
    "clotho_captions_development.csv": "d4090b39ce9f2491908eebf4d5b09bae",
    "clotho_captions_validation.csv": "5879e023032b22a2c930aaa0528bead4",
    "clotho_captions_evaluation.csv": "1b16b9e57cf7bdb7f13a13802aeb57e2",
    "clotho_audio_development.7z": "c8b05bc7acdb13895bb3c6a29608667e",
    "clotho_audio_validation.7z": "7dba730be08bada48bd15dc4e668df59",
    "clotho_audio_evaluation.7z": "4569624ccadf96223f19cb59fe4f849f",
}
FINGERPRINTS = {
    "development": "6ba45e04788e7d8fbf62",
    "validation": "23205a89acd8f678ac2e",
    "evaluation": "a3083187644f4f6cf7f4",
}
TERMS = (
    "Clotho is by K. Drossos, S. Lipping and T. Virtanen, Tampere University. Its captions are for "
    "non-commercial use with attribution, and each recording keeps its own Freesound licence. "
    f"The full terms are at {RECORD}."
)


def clotho_folder() -> Path:
    """The corpus in the cache, downloaded and unpacked if it is not there yet."""
    folder = cache_folder() / "clotho-v2.1"
    build(folder, _fill)
    return folder


def is_full_clotho(corpus: Corpus) -> bool:
    """Whether the evaluation split is the whole official one, which published figures are for."""
    return fingerprint(corpus.splits["evaluation"]) == FINGERPRINTS["evaluation"]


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
        sorted(
            (stem(clip.name).rpartition("/")[2], sorted(letters(c.lower()) for c in clip.captions))
            for clip in clips
        )
    )


def _fill(folder: Path) -> None:
    import py7zr

    print(TERMS, file=sys.stderr)
    for path in [_fetch(name) for name in FILES]:
        if path.suffix == ".csv":
            shutil.copyfile(path, folder / path.name)
        else:
            print(f"Unpacking {path.name}", file=sys.stderr)
            with py7zr.SevenZipFile(path) as archive:
                archive.extractall(folder)


def _fetch(name: str) -> Path:
    try:
        return fetch(f"{RECORD}/files/{name}", name, FILES[name])
    except InputError as error:
        others = [other for other in FILES if other != name and not download_path(other).exists()]
        also = f" Do the same for {', '.join(others)}." if others else ""
        raise InputError(f"{error}{also}") from error
