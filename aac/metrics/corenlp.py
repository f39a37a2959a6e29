"""The CoreNLP release that SPICE parses with."""

from pathlib import Path

from aac.data.download import fetch
from aac.files import cache_folder, file_digest

RELEASE = "https://repo.maven.apache.org/maven2/edu/stanford/nlp/stanford-corenlp/3.6.0"
SHA256 = {
    "": "d341d5863276f55782c5ef73212222d6b3b48e02ae1951ab6de7618d28b12742",
    "-models": "d285157bd7887ee3018094b5dbae092e49088b023361ccdb550ee1daf9b2c9bd",
}


def corenlp_jars() -> list[Path]:
    """CoreNLP's code and models. They are downloaded unless the cache's corenlp/ has them."""
    return [_jar(f"stanford-corenlp-3.6.0{part}.jar", sha256) for part, sha256 in SHA256.items()]


def _jar(name: str, sha256: str) -> Path:
    placed = cache_folder() / "corenlp" / name
    if placed.exists() and sha256.startswith(file_digest(placed)):
        return placed
    return fetch(f"{RELEASE}/{name}", name, f"sha256:{sha256}")
