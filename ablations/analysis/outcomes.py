"""Reading a plan's results from the store."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from aac.files import digest, read_json, write_json
from aac.metrics import METRICS, floor
from aac.parts import sources
from aac.text import has_unspaced_script
from ablations.analysis.outside import outside_captions
from ablations.analysis.results import Outcome, Predictions, Results
from ablations.analysis.scoring import FALLBACK, Scoring
from ablations.execution.plan import Plan
from ablations.execution.store import Store
from ablations.stages.captions import CAPTIONS
from ablations.stages.stage import Record, Stage
from ablations.study.cells import Cell, overrides


class Outcomes(Scoring):
    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self._outside = outside_captions(plan.study, plan.corpus)  # A bad file stops us at once.
        self._finished: dict[tuple[str, str], Outcome] = {}

    def of(self, cell: Cell, last: Stage) -> Outcome:
        if known := self._finished.get((cell.label, last.name)):
            return known
        store, trained = self._store, list(last.lineage())
        facts: dict[str, Any] = {
            "arm": cell.arm,
            "seed": cell.seed,
            "across": cell.across,
            "settings": cell.settings,
            "trained": tuple(stage.name for stage in trained),
            "key": last.name,
        }
        if store.missing([last]):
            error, so_far = store.error(last), history(store, last)
            state: Any = "failed" if error else "missing"
            return Outcome(**facts, history=so_far, state=state, error=error)
        captions, losses = map(list, zip(*read_json(store.path(last) / CAPTIONS), strict=True))
        records = list(map(store.record, trained))
        self._finished[cell.label, last.name] = outcome = Outcome(
            **facts,
            state="done",
            history=history(store, last),
            model=f"{store.root.name}/{last.name}/model",
            captions=captions,
            losses=losses,
            scores=self.scores(captions, cell.settings, store.path(last)),
            seconds=sum(record["seconds"] for record in records),
            selected=records[-1]["selected"],
            provenance=_provenance(records),
            trainable=records[-1].get("trainable", 0),
        )
        return outcome

    def results(self) -> Results:
        plan, study = self._plan, self._plan.study
        cells = [self.of(cell, last) for cell, last in plan.cells]
        caption, constant = self._floor()
        # A metric stands in the table only if every finished cell has it.
        scored = [constant.scores, *(cell.scores for cell in cells if cell.state == "done")]
        names = [name for name in self.metrics if all(name in scores for scores in scored)]
        left_out = f"the {study.preset_name} preset leaves it out; add --metrics spice"
        causes = dict.fromkeys(METRICS, left_out)
        causes |= dict.fromkeys(self.names, "not every arm has it") | self.unable
        cells = [replace(c, scores={n: c.scores[n] for n in names if n in c.scores}) for c in cells]
        return Results(
            study=study,
            metric=study.file.metric if study.file.metric in names else FALLBACK,
            titles={name: metric.title for name, metric in self.metrics.items()},
            corpus=plan.corpus,
            cells=cells,
            floor_caption=caption,
            floor={name: constant.scores[name] for name in names},
            outside={
                name: [self._predictions(captions) for captions in files]
                for name, files in self._outside.items()
            },
            unscored={n: causes[n] for n in self.metrics if n in causes and n not in names},
            versions={name: self.metrics[name].computed_by() for name in names},
            overrides=overrides(study, [cell for cell, _ in plan.cells]),
            further={name: self._results_of(other) for name, other in plan.further.items()},
        )

    def _results_of(self, plan: Plan) -> Results:
        other = Outcomes(plan)
        other.names, other.unable = self.names, other.unable | self.unable
        with other.scorer:
            return other.results()

    def _predictions(self, captions: list[str], folder: str = "none") -> Predictions:
        """Users' metrics score these with the settings that the baseline gives them."""
        cells = [cell for cell, _ in self._plan.cells]
        first = next((c for c in cells if c.arm == self._plan.study.file.baseline), cells[0])
        return Predictions(
            captions, self.scores(captions, first.settings, self._store.root / folder)
        )

    def _floor(self) -> tuple[str, Predictions]:
        corpus = self._plan.corpus
        references = [clip.captions for clip in corpus.splits["evaluation"]]
        inputs: list[Any] = [references, corpus.text]
        edits = sources.among(sources.edited(), ["aac.metrics.scorer"])
        inputs += [edits] if edits or has_unspaced_script(str(inputs)) else []
        path = self._store.root / f"floor-{digest(inputs)}" / "caption.json"
        caption = None
        with suppress(OSError, ValueError):
            caption = read_json(path)
        if caption is None:
            self._store.create()
            path.parent.mkdir(exist_ok=True)
            write_json(path, caption := floor(references, corpus.text))
        return caption, self._predictions([caption] * len(references), path.parent.name)


def history(store: Store, last: Stage) -> list[Record]:
    """The epochs of a cell's captioning stages so far, numbered through."""
    stages = [stage for stage in last.lineage() if stage.kind != "pretrain"]
    rows = [{"stage": stage.phase, **row} for stage in stages for row in store.history(stage)]
    return [{**row, "epoch": epoch} for epoch, row in enumerate(rows, 1)]


def _provenance(records: list[Record]) -> dict[str, str]:
    """What a cell's stages were trained with. Where they differ, each value is named."""
    each = [record["provenance"] for record in records]
    names = dict.fromkeys(name for stage in each for name in stage)
    return {n: " and ".join(sorted({stage[n] for stage in each if n in stage})) for n in names}
