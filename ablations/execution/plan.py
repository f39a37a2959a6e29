"""A study laid against its corpus and the store."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Self

from aac.data.corpora import evaluated, load_all
from aac.data.corpus import Corpus
from aac.data.selection import Selection
from aac.errors import InputError
from aac.settings import Settings
from ablations.execution.devices import this_machine
from ablations.execution.locating import planner_for
from ablations.execution.repair import repair
from ablations.execution.store import Store
from ablations.execution.work import Work
from ablations.stages.captions import Captions
from ablations.stages.planner import Planner
from ablations.stages.stage import Record, Stage
from ablations.study.cells import Cell, grid
from ablations.study.definition import Definition
from ablations.study.epochs import lengthened

PRECISIONS = ("bfloat16", "float32")


@dataclass(frozen=True)
class Plan:
    study: Definition
    corpus: Corpus
    store: Store
    planner: Planner
    precision: str
    """What `auto` stands for."""
    cells: list[tuple[Cell, Stage]]
    """Each with its last stage."""
    further: dict[str, "Plan"] = field(default_factory=dict)
    """The same cells on each further evaluation corpus."""

    @classmethod
    def of(
        cls, study: Definition, precision: str = "", fastest: Callable[[], str] | None = None
    ) -> Self:
        """`precision` decides what `auto` means. For a study not yet begun, `fastest` does."""
        store, cells = Store(study.options.out), grid(study)
        every = list(dict.fromkeys(cell.settings for cell in cells))
        corpus = corpus_of(study, every)
        planner = planner_for(store, corpus, study.options.cache_gb)
        for settings in every:
            check_lengths(settings, corpus)

        @cache
        def planned(precision: str, meant_for: int | None) -> list[tuple[Cell, Stage]]:
            fixed = {id(c.settings): c.settings for c in cells}
            fixed = {
                k: lengthened(exact(s, precision), corpus, meant_for) for k, s in fixed.items()
            }
            chosen = (replace(cell, settings=fixed[id(cell.settings)]) for cell in cells)
            return [(cell, Captions.plan(planner, cell.settings, cell.seed)) for cell in chosen]

        def lasts(precision: str, meant_for: int | None) -> list[Stage]:
            return [last for _, last in planned(precision, meant_for)]

        clips = epochs_meant_for(study, store, lasts)
        if all(cell.settings.precision != "auto" for cell in cells):
            precision = cells[0].settings.precision
        precision = precision or begun_in(store, lambda each: lasts(each, clips))
        precision = precision or (fastest() if fastest else this_machine().precision(study.options))
        repair(store, lasts(precision, clips))
        # Arms that `--only` leaves out stay in the report if they are finished.
        only, pairs = study.options.only, planned(precision, clips)
        left_out = {c.arm for c, last in pairs if only and store.missing([last])}
        kept = [pair for pair in pairs if pair[0].arm not in left_out - set(only)]
        plan = cls(study, corpus, store, planner, precision, kept)
        further = {name: plan._scored_on(key, name) for key, name in evaluated(every).items()}
        return replace(plan, further=further)

    @property
    def title(self) -> str:
        return self.study.title(self.corpus.name)

    @cached_property
    def work(self) -> Work:
        plans = [self, *self.further.values()]
        return Work(self.store, self.title, [last for plan in plans for _, last in plan.cells])

    def missing(self) -> list[Stage]:
        return self.work.missing()

    def _scored_on(self, key: str, name: str) -> "Plan":
        cells: list[tuple[Cell, Stage]] = []
        for cell, _ in self.cells:
            planner = self.planner.on(Selection.of_evaluation(cell.settings, key))
            cells.append((cell, Captions.plan(planner, cell.settings, cell.seed)))
        repair(self.store, (last for _, last in cells))
        planner = self.planner.on(Selection(evaluation=key))
        other = self.corpus.others[key]
        facts: Record = {"synthetic": other.synthetic, "skipped": other.skipped}
        corpus = replace(planner.corpus, name=name, split_source=other.split_source, **facts)
        # The prediction files of outside systems are for the study's own corpus.
        file = self.study.file.model_copy(update={"outside": {}})
        study = self.study.model_copy(update={"file": file})
        return replace(self, study=study, corpus=corpus, planner=planner, cells=cells)


def corpus_of(study: Definition, every: list[Settings]) -> Corpus:
    options = study.options
    return load_all(options.data, every, options.skip_missing, options.columns)


def exact(settings: Settings, precision: str) -> Settings:
    return settings.changed({"precision": precision}) if settings.precision == "auto" else settings


def begun_in(store: Store, last_stages: Callable[[str], Iterable[Stage]]) -> str:
    """The precision in which more of a study is begun, so that it carries on anywhere."""
    begun = {precision: _begun(store, last_stages(precision)) for precision in PRECISIONS}
    return max(PRECISIONS, key=begun.__getitem__) if len(set(begun.values())) > 1 else ""


def epochs_meant_for(
    study: Definition, store: Store, last_stages: Callable[[str, int | None], Iterable[Stage]]
) -> int | None:
    """The preset's `clips`, or None for a study that version 0.1 began with its plain epochs."""

    def begun(clips: int | None) -> int:
        return max(_begun(store, last_stages(precision, clips)) for precision in PRECISIONS)

    clips = study.preset.clips
    return None if store.has_format_1 and begun(None) > begun(clips) else clips


def _begun(store: Store, goals: Iterable[Stage]) -> int:
    trained = {stage for last in goals for stage in last.lineage()}
    return sum(2 * store.done(stage) + store.draft(stage).exists() for stage in trained)


def check_lengths(settings: Settings, corpus: Corpus) -> None:
    every_clip = [clip for clips in corpus.splits.values() for clip in clips]
    for source in settings.used_corpora():
        splits = corpus.others[source.key].splits
        every_clip += splits["development"] * (source in settings.used_corpora(training=True))
        every_clip += splits["evaluation"] * source.evaluate
    longest = max(every_clip, key=lambda clip: clip.seconds)
    if longest.seconds > (limit := settings.max_seconds):
        raise InputError(
            f"{longest.path} lasts {longest.seconds:.1f} s, but {settings.encoder.name} takes "
            f"{limit:.1f} s with these settings, and audio is never cut."
        )
