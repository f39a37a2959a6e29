"""`plan` after a study has run and one caption is edited, which changes every trained stage."""

import shutil
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from aac.data.corpus import Corpus
from aac.data.demo import demo_folder
from aac.data.survey import SETTLE_SECONDS
from benchmarks.command import SHORT_STUDY, ablations
from benchmarks.timing import Row, once

LIMIT = 2


def rows(corpus: Corpus) -> Iterator[Row]:
    """The cache folder starts empty, so `plan` has never timed this machine."""
    with tempfile.TemporaryDirectory() as folder:
        data = Path(shutil.copytree(demo_folder(), Path(folder, "demo")))
        time.sleep(SETTLE_SECONDS)
        study = *SHORT_STUDY, "--data", data, "--preset", "small", "--out", Path(folder, "runs")
        command = partial(ablations, variables={"AAC_CACHE": str(Path(folder, "cache"))})
        command("run", *study)
        table = data / "clotho_captions_development.csv"
        table.write_text(table.read_text().replace(" and ", " and also ", 1))
        took = once(lambda: command("plan", *study))
        if "Left: about" not in command("plan", *study):
            raise RuntimeError("The edit changed no caption.")
    yield Row("`plan` after one caption is edited", f"a limit of {LIMIT} s", LIMIT, took, 1)
