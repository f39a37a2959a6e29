"""What `plan` says beside the time that each bundled study then takes, on `demo` with one seed.

`python -m benchmarks.forecast STUDY [OPTION...]` takes one study.
"""

import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from aac.data.corpus import Corpus
from benchmarks.command import SOURCE, ablations
from benchmarks.timing import Row, once

UNITS = {"s": 1, "min": 60, "h": 3600}


def rows(corpus: Corpus) -> Iterator[Row]:
    studies = sorted(path.stem for path in (SOURCE / "studies").glob("*.toml"))
    return (row for study in studies if study != "search" for row in measure(study))


def measure(study: str, *options: str) -> Iterator[Row]:
    """The cache folder starts empty, so the first `plan` times the machine."""
    with tempfile.TemporaryDirectory() as folder:

        def command(verb: str, out: str) -> str:
            arguments = verb, study, "--seeds", "1", *options, "--out", Path(folder, out)
            return ablations(*arguments, variables={"AAC_CACHE": str(Path(folder, "cache"))})

        first = command("plan", "runs")
        took = once(lambda: command("run", "runs"))
        again = command("plan", "other-runs")
    for against, said in {"the first `plan`": first, "`plan` after a run": again}.items():
        ((number, unit),) = re.findall(r"Left: about ([\d.]+) (\w+)", said)
        yield Row(f"`run {study}`", against, float(number) * UNITS[unit], took, 0)


if __name__ == "__main__":
    for row in measure(*sys.argv[1:]):
        off = row.theirs / row.ours - 1
        print(f"{row.work} took {row.ours:.0f} s; {row.against}: {row.theirs:.0f} s ({off:+.0%})")
