"""`plan` after one caption is edited, which changes the key of every trained stage."""

import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from aac.data.corpus import Corpus
from aac.data.demo import demo_folder
from aac.data.survey import SETTLE_SECONDS
from benchmarks.command import ablations
from benchmarks.timing import Row, seconds

LIMIT = 2


def rows(corpus: Corpus) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        data = Path(shutil.copytree(demo_folder(), Path(folder, "demo")))
        time.sleep(SETTLE_SECONDS)
        table = data / "clotho_captions_development.csv"

        def edit_and_plan() -> None:
            table.write_text(table.read_text().replace(" a ", " one ", 1))
            ablations("plan", "finetune", "--data", data, "--preset", "small", "--out", out)

        out = Path(folder, "runs")
        took = seconds(edit_and_plan)
    yield Row("`plan` after one caption is edited", f"a limit of {LIMIT} s", LIMIT, took, 1)
