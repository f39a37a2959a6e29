"""How long a user waits for an answer, from a cold process."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from aac.data.corpus import Corpus
from aac.models.saved import WEIGHTS, describe_model
from aac.models.tensors import save_tensors
from benchmarks.command import ablations
from benchmarks.timing import Row, once, seconds
from benchmarks.workshop import Workshop


def rows(corpus: Corpus) -> Iterator[Row]:
    shop = Workshop(corpus)
    model = shop.task(0).network
    save_tensors(shop.store.root / WEIGHTS, model.state_dict())
    describe_model(shop.store.root, shop.settings.flat(), model, 30)
    clip = corpus.splits["evaluation"][0].path
    with tempfile.TemporaryDirectory() as out:
        study = ["finetune", "--out", out]
        yield _row("`--help`", 0.5, ["--help"])
        yield _row("A mistyped setting", 0.5, ["run", *study, "--set", "train.epoch=1"], status=1)
        yield _row("`plan`, once it has timed the machine", 2, ["plan", *study])
        yield _row("`caption`, one clip, full-size CNN10", 4, ["caption", shop.store.root, clip])
        first = once(lambda: ablations("run", *study))
        yield Row("`run finetune` on `demo`", "a limit of 240 s", 240, first, 1)
        yield _row("The same again", 5, ["run", *study])


def _row(work: str, limit: float, arguments: list[str | Path], status: int = 0) -> Row:
    took = seconds(lambda: ablations(*arguments, status=status))
    return Row(work, f"a limit of {limit} s", limit, took, 1)
