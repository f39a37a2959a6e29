"""Three studies that each think they have the machine to themselves, as on a shared server."""

import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from aac.data.corpus import Corpus
from aac.data.demo import demo_folder
from benchmarks.command import ablations
from benchmarks.timing import Row, once

STUDY = ("finetune", "--seeds", "1", "--workers", "1", "--set", "encoder.name=cnn10")
SPINNING = {"GOMP_SPINCOUNT": "300000", "KMP_BLOCKTIME": "200"}
"""OpenMP's own defaults."""
LIMIT = 2.5


def rows(corpus: Corpus) -> Iterator[Row]:
    demo_folder()
    spinning, alone = once(lambda: _study(SPINNING)), once(lambda: _study({}))
    with ThreadPoolExecutor(3) as pool:
        together = once(lambda: list(pool.map(_study, [{}] * 3)))
    yield Row("A one-worker study alone", "the same with spinning threads", spinning, alone, 1)
    work = f"Three of them at once ({together / alone:.1f} times as long as one)"
    yield Row(work, f"a limit of {LIMIT} times one alone", LIMIT * alone, together, 1)


def _study(variables: dict[str, str]) -> None:
    with tempfile.TemporaryDirectory() as out:
        ablations("run", *STUDY, "--out", out, variables=variables)
