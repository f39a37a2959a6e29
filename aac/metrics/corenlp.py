"""Fetches the CoreNLP release that SPICE parses with, once, into the shared cache."""

from pathlib import Path

from filelock import FileLock

from aac.data.download import fetch
from aac.files import cache_folder, file_digest

RELEASE = "https://repo.maven.apache.org/maven2/edu/stanford/nlp/stanford-corenlp/3.6.0"
JARS = {
    "stanford-corenlp-3.6.0.jar": ("a1eaf7c9f615d867e84c19f1e6566c7e", "d341d5863276f55782c5"),
    "stanford-corenlp-3.6.0-models.jar": (
        "a511704f2aeef3f07f4f6df1893f2362",
        "d285157bd7887ee30180",
    ),
}
"""For each jar, the MD5 for its download and the start of the SHA-256 for the cached file."""


def corenlp_jars() -> list[Path]:
    """CoreNLP's code and models. A jar that is missing or damaged is downloaded."""
    folder = cache_folder() / "corenlp"
    folder.mkdir(exist_ok=True)
    with FileLock(folder / "lock"):
        for name, (md5, sha256) in JARS.items():
            if not ((folder / name).exists() and file_digest(folder / name) == sha256):
                fetch(f"{RELEASE}/{name}", name, md5).replace(folder / name)
    return [folder / name for name in JARS]
