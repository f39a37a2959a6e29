"""Reading a plan's results from the store, and scoring those that lack a metric."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from aac import metrics
from aac.errors import InputError
from aac.files import digest, read_json, write_json
from aac.metrics.score import Score
from ablations.analysis.outside import outside_captions
from ablations.analysis.results import Outcome, Predictions, Results
from ablations.analysis.summary import TITLES
from ablations.execution.plan import Plan
from ablations.execution.store import Store
from ablations.stages.stage import Stage
from ablations.study.cells import Cell

FALLBACK = "cider_d"
PLAIN = ("bleu", "rouge", "cider")
"""How the names begin of the metrics that need neither Java nor a model."""


class Outcomes:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._store = plan, plan.store
        study = plan.study
        self._references = [clip.captions for clip in plan.corpus.splits["evaluation"]]
        self._outside = outside_captions(study, plan.corpus)  # a bad file stops us before training
        self.scorer = metrics.Scorer(self._references)
        wanted = {*study.preset.metrics, *study.options.metrics, FALLBACK}
        wanted |= {study.file.metric} & set(metrics.EXTRAS)
        wanted |= {"spice", "spider"} if wanted & {"spice", "spider", "spider_fl"} else set()
        self.names = [name for name in (*metrics.METRICS, *metrics.EXTRAS) if name in wanted]
        self._versions = metrics.versions((*metrics.METRICS, *metrics.EXTRAS))
        self.unable = metrics.unavailable(self.names)
        """Metrics that cannot be scored now, each with the reason."""
        self._finished: dict[tuple[str, str], Outcome] = {}

    def prepare(self) -> None:
        """Set the metrics up, so that what cannot be scored is known before training."""
        for name in self.names:
            try:
                if name not in self.unable:
                    self.scorer.prepare([name])
            except InputError as error:
                self.unable[name] = str(error)

    def stop_scoring(self) -> None:
        """Leave what is not yet scored to the next run, so that Ctrl-C need not wait for Java."""
        self.names = [name for name in self.names if name.startswith(PLAIN)]

    def of(self, cell: Cell, last: Stage) -> Outcome:
        if known := self._finished.get((cell.label, last.name)):
            return known
        store, trained = self._store, list(last.lineage())
        done = store.done(last)
        facts: dict[str, Any] = {
            "arm": cell.arm,
            "seed": cell.seed,
            "across": cell.across,
            "settings": cell.settings,
            "trained": tuple(stage.name for stage in trained),
            "history": history(store, last),
            "key": last.name,
        }
        if not done:
            error = store.error(last)
            return Outcome(**facts, state="failed" if error else "missing", error=error)
        captions, losses = map(
            list, zip(*read_json(store.path(last) / "captions.json"), strict=True)
        )
        records = [store.record(stage) for stage in trained if store.done(stage)]
        self._finished[cell.label, last.name] = outcome = Outcome(
            **facts,
            state="done",
            model=f"{store.root.name}/{last.name}/model",
            captions=captions,
            losses=losses,
            scores=self._scores(store.path(last) / "scores.json", captions),
            seconds=sum(record["seconds"] for record in records),
            selected=records[-1]["selected"] if records else "",
            provenance=_provenance(records),
        )
        return outcome

    def results(self) -> Results:
        plan, study = self._plan, self._plan.study
        cells = [self.of(cell, last) for cell, last in plan.cells]
        caption, floor = self._floor()
        # A metric stands in the table only if every finished cell has it.
        scored = [floor, *(cell.scores for cell in cells if cell.state == "done")]
        names = [name for name in self._versions if all(name in scores for scores in scored)]
        left_out = f"the {study.preset_name} preset leaves it out; add --metrics spice"
        unscored = [name for name in (*metrics.METRICS, *self.names) if name not in names]
        return Results(
            study=study,
            metric=study.file.metric if study.file.metric in names else FALLBACK,
            titles=TITLES,
            corpus=plan.corpus,
            cells=[_with_scores(cell, names) for cell in cells],
            floor_caption=caption,
            floor={name: floor[name] for name in names},
            outside={
                name: [self._predictions(captions) for captions in files]
                for name, files in self._outside.items()
            },
            unscored={name: self.unable.get(name, left_out) for name in unscored},
            versions={name: self._versions[name] for name in names},
            overrides=study.options.set,
        )

    def _predictions(self, captions: list[str]) -> Predictions:
        folder = self._store.root / f"outside-{digest([self._references, captions])}"
        folder.mkdir(parents=True, exist_ok=True)
        return Predictions(captions, self._scores(folder / "scores.json", captions))

    def _floor(self) -> tuple[str, dict[str, Score]]:
        pool = [text for clip in self._plan.corpus.splits["development"] for text in clip.captions]
        folder = self._store.root / f"floor-{digest([self._references, pool])}"
        if not (folder / "caption.json").exists():
            folder.mkdir(parents=True, exist_ok=True)
            write_json(folder / "caption.json", metrics.floor(self._references, pool))
        caption = read_json(folder / "caption.json")
        return caption, self._scores(folder / "scores.json", [caption] * len(self._references))

    def _scores(self, path: Path, captions: list[str]) -> dict[str, Score]:
        """The scores kept at `path`, after adding those that are wanted and can be had."""
        kept = read_json(path) if path.exists() else {}
        kept = {name: s for name, s in kept.items() if s["version"] == self._versions.get(name)}
        lacking = [name for name in self.names if name not in kept and name not in self.unable]
        plain = [name for name in lacking if name.startswith(PLAIN)]
        # Apart, so that trouble with Java or a model costs only the metrics that need them.
        for group in filter(None, (plain, [name for name in lacking if name not in plain])):
            try:
                fresh = self.scorer.score(captions, group)
            except InputError as error:
                self.unable |= dict.fromkeys(group, str(error))
                continue
            for name, score in fresh.items():
                kept[name] = {"version": self._versions[name], "score": vars(score)}
            write_json(path, kept)
        return {name: Score(**kept[name]["score"]) for name in self._versions if name in kept}


def history(store: Store, last: Stage) -> list[dict[str, Any]]:
    """The epochs of a cell's captioning stages so far, numbered through."""
    stages = [stage for stage in last.lineage() if stage.kind != "pretrain"]
    rows = [{"stage": stage.kind, **row} for stage in stages for row in store.history(stage)]
    return [{**row, "epoch": epoch} for epoch, row in enumerate(rows, 1)]


def _provenance(records: list[dict[str, Any]]) -> dict[str, str]:
    """What a cell's stages were trained with. Where they differ, each value is named."""
    each = [record["provenance"] for record in records]
    names = dict.fromkeys(name for stage in each for name in stage)
    return {n: " and ".join(sorted({stage[n] for stage in each if n in stage})) for n in names}


def _with_scores(cell: Outcome, names: list[str]) -> Outcome:
    return replace(cell, scores={name: cell.scores[name] for name in names if name in cell.scores})
