"""What `plan` says beside the time that each bundled study then takes, on `demo` with one seed.

`python -m benchmarks.forecast STUDY...` takes only some studies.
"""

import re
import sys
import tempfile
from collections.abc import Iterator

from aac.data.corpus import Corpus
from benchmarks.command import SOURCE, ablations
from benchmarks.timing import Row, once

UNITS = {"s": 1, "min": 60, "h": 3600}


def rows(corpus: Corpus) -> Iterator[Row]:
    studies = sorted(path.stem for path in (SOURCE / "studies").glob("*.toml"))
    return (measure(study) for study in studies if study != "search")


def measure(study: str) -> Row:
    with tempfile.TemporaryDirectory() as out:
        arguments = study, "--seeds", "1", "--out", out
        ((number, unit),) = re.findall(r"Left: about ([\d.]+) (\w+)", ablations("plan", *arguments))
        took = once(lambda: ablations("run", *arguments))
    return Row(f"`run {study}`", "what `plan` said", float(number) * UNITS[unit], took, 0)


if __name__ == "__main__":
    for row in map(measure, sys.argv[1:]):
        off = row.theirs / row.ours - 1
        print(f"{row.work}: {row.ours:.0f} s. `plan` said {row.theirs:.0f} s ({off:+.0%}).")
