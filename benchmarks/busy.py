"""Three studies that each think they have the machine to themselves, as on a shared server."""

import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from aac.data.corpus import Corpus
from aac.data.load import load
from benchmarks.command import SHORT_STUDY, ablations
from benchmarks.timing import Row, once

SPINNING = {"GOMP_SPINCOUNT": "300000"}
"""OpenMP's own default. Once it is set, the toolkit leaves the spinning alone."""
LIMIT = 2.5


def rows(corpus: Corpus) -> Iterator[Row]:
    load("demo")  # Made and checked once, outside the times.
    spinning, alone = once(lambda: _study(SPINNING)), once(lambda: _study({}))
    with ThreadPoolExecutor(3) as pool:
        together = once(lambda: list(pool.map(_study, [{}] * 3)))
    yield Row(
        "A one-worker study alone", "the same with threads that always spin", spinning, alone, 1
    )
    work = f"Three of them at once ({together / alone:.1f} times as long as one)"
    yield Row(work, f"a limit of {LIMIT} times one alone", LIMIT * alone, together, 1)


def _study(variables: dict[str, str]) -> None:
    with tempfile.TemporaryDirectory() as out:
        ablations("run", *SHORT_STUDY, "--workers", "1", "--out", out, variables=variables)
