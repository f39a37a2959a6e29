"""What scheduling and tracking cost a cell, with the training taken out."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from aac.data.corpus import Corpus
from aac.files import write_json
from ablations import Study
from ablations.analysis.outcomes import Outcomes
from ablations.execution.plan import Plan
from ablations.execution.queue import Queue
from ablations.report.mlflow_sync import MlflowSync
from ablations.stages.stage import Stage
from benchmarks.timing import Row, once

LIMIT = 0.3
EPOCH = {"train_loss": 1.0, "validation_loss": 1.0, "validation_cider_d": 0.1, "seconds": 1.0}


def rows(corpus: Corpus) -> Iterator[Row]:
    _per_cell(4)  # pays for the imports
    for cells in (100, 1000):
        work = f"Scheduling and tracking, per cell of {cells:,}"
        yield Row(work, f"a limit of {LIMIT} s", LIMIT, _per_cell(cells), 1)


def _per_cell(cells: int) -> float:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as out:
        chosen = {"encoder.name": "cnn10", "train.epochs": 30, "finetune.epochs": 30}
        study = Study.load("finetune", out=Path(out), seeds=cells // 4, set=chosen)
        plan = Plan.of(study)
        store, clips = plan.store, plan.corpus.splits["evaluation"]

        def pretend(stage: Stage) -> None:
            store.update_status(stage, share=0.0)
            if stage.kind == "captions":
                write_json(store.draft(stage) / "captions.json", [["a sound", 1.0]] * len(clips))
                (store.draft(stage) / "model").mkdir()
                write_json(store.draft(stage) / "model" / "model.json", {})
            facts = {"seconds": 0, "provenance": {}, "selected": ""}
            store.publish(stage, {"history": [EPOCH] * stage.epochs, **facts})

        store.create()
        scheduling = once(lambda: (store.reopen(plan.missing()), Queue(plan.work).drain(pretend)))
        outcomes = Outcomes(plan)
        outcomes.hurry()
        outcomes.results()  # scoring has a row of its own
        return (scheduling + once(MlflowSync(plan, outcomes).finish)) / cells
