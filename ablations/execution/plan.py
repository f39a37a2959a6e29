"""A study laid against its corpus and the store."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Self

from aac.data.corpus import Corpus
from aac.errors import InputError
from aac.settings import Settings
from ablations.execution.devices import this_machine
from ablations.execution.locating import planner_for
from ablations.execution.repair import repair
from ablations.execution.store import Store
from ablations.execution.work import Work
from ablations.stages.captions import Captions
from ablations.stages.planner import Planner
from ablations.stages.stage import Stage
from ablations.study.cells import Cell, grid
from ablations.study.definition import Definition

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

    @classmethod
    def of(
        cls, study: Definition, precision: str = "", fastest: Callable[[], str] | None = None
    ) -> Self:
        """`precision` decides what `auto` means. For a study not yet begun, `fastest` does."""
        corpus, store, cells = study.corpus(), Store(study.options.out), grid(study)
        planner = planner_for(store, corpus, study.options.cache_gb)
        for settings in {cell.settings for cell in cells}:
            check_lengths(settings, corpus)

        @cache
        def planned(precision: str) -> list[tuple[Cell, Stage]]:
            fixed = {id(c.settings): c.settings for c in cells}
            fixed = {key: exact(settings, precision) for key, settings in fixed.items()}
            chosen = (replace(cell, settings=fixed[id(cell.settings)]) for cell in cells)
            return [(cell, Captions.plan(planner, cell.settings, cell.seed)) for cell in chosen]

        if all(cell.settings.precision != "auto" for cell in cells):
            precision = cells[0].settings.precision
        precision = precision or begun_in(store, lambda each: (s for _, s in planned(each)))
        precision = precision or (fastest() if fastest else this_machine().precision(study.options))
        repair(store, (last for _, last in planned(precision)))
        # Arms that `--only` leaves out stay in the report if they are finished.
        only = study.options.only
        left_out = {c.arm for c, last in planned(precision) if only and store.missing([last])}
        kept = [pair for pair in planned(precision) if pair[0].arm not in left_out - set(only)]
        return cls(study, corpus, store, planner, precision, kept)

    @property
    def title(self) -> str:
        return self.study.title(self.corpus.name)

    @cached_property
    def work(self) -> Work:
        return Work(self.store, self.title, [last for _, last in self.cells])

    def missing(self) -> list[Stage]:
        return self.work.missing()


def exact(settings: Settings, precision: str) -> Settings:
    return settings.changed({"precision": precision}) if settings.precision == "auto" else settings


def begun_in(store: Store, last_stages: Callable[[str], Iterable[Stage]]) -> str:
    """The precision in which more of a study is begun, so that it carries on anywhere."""
    begun = {
        precision: sum(
            2 * store.done(stage) + store.draft(stage).exists()
            for stage in {stage for last in last_stages(precision) for stage in last.lineage()}
        )
        for precision in PRECISIONS
    }
    return max(PRECISIONS, key=begun.__getitem__) if len(set(begun.values())) > 1 else ""


def check_lengths(settings: Settings, corpus: Corpus) -> None:
    every_clip = [clip for clips in corpus.splits.values() for clip in clips]
    longest = max(every_clip, key=lambda clip: clip.seconds)
    if longest.seconds > (limit := settings.max_seconds):
        raise InputError(
            f"{longest.path} lasts {longest.seconds:.1f} s, but {settings.encoder.name} takes "
            f"{limit:.1f} s with these settings, and audio is never cut."
        )
