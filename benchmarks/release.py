"""What `make study-finetune` runs on `demo`, against version 0.1 with the same libraries."""

import io
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path

from aac.data.corpus import Corpus
from benchmarks.command import SOURCE, ablations
from benchmarks.timing import Row, once

COMMIT = "61827a9"


def rows(corpus: Corpus) -> Iterator[Row]:
    archive = subprocess.run(["git", "-C", SOURCE, "archive", COMMIT], capture_output=True)
    if archive.returncode:
        print(f"Skipped `release`: git does not find commit {COMMIT} here.", file=sys.stderr)
        return
    with tempfile.TemporaryDirectory() as old:
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(old, filter="data")
        # PyAV 19 no longer takes this option, which only concerns a file's tags.
        reader = Path(old, "aac", "audio.py")
        reader.write_bytes(reader.read_bytes().replace(b', metadata_errors="ignore"', b""))
        theirs, ours = _first_study(Path(old)), _first_study(SOURCE)
    yield Row("`make study-finetune` on `demo`", f"commit {COMMIT}", theirs, ours, 1.3)


def _first_study(source: Path) -> float:
    """As just after the install: the cache is empty, so the time includes making the corpus."""
    with tempfile.TemporaryDirectory() as out, tempfile.TemporaryDirectory() as cache:
        command, empty = ("run", "finetune", "--data", "demo", "--out", out), {"AAC_CACHE": cache}
        return once(lambda: ablations(*command, source=source, variables=empty))
