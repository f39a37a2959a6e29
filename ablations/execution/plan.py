"""A study laid against its corpus and the store."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Self

from aac import catalog
from aac.data.corpus import Corpus
from aac.errors import InputError
from aac.files import digest
from aac.settings import Settings
from ablations.api.study import Study
from ablations.execution.devices import Machine, this_machine
from ablations.execution.store import Store
from ablations.stages.stage import Stage, Stages
from ablations.study.cells import Cell

PRECISIONS = ("bfloat16", "float32")


@dataclass(frozen=True)
class Plan:
    study: Study
    corpus: Corpus
    store: Store
    precision: str
    """What `auto` stands for."""
    cells: list[tuple[Cell, Stage]]
    """Each with its last stage."""

    @classmethod
    def of(
        cls, study: Study, precision: str = "", machine: Callable[[], Machine] = this_machine
    ) -> Self:
        corpus = study.corpus()
        store, stages = Store(study.options.out), Stages(corpus, study.options.cache_gb)
        for settings in {cell.settings for cell in study.cells}:
            check_lengths(settings, corpus)

        def last_stages(precision: str) -> list[Stage]:
            return [stages.captions(exact(c.settings, precision), c.seed) for c in study.cells]

        if all(cell.settings.precision != "auto" for cell in study.cells):
            precision = study.cells[0].settings.precision
        precision = precision or auto_precision(study, last_stages, machine)
        only = study.options.only
        cells = [
            (replace(cell, settings=exact(cell.settings, precision)), last)
            for cell, last in zip(study.cells, last_stages(precision), strict=True)
        ]
        # Arms that `--only` leaves out stay in the report if they are finished.
        unfinished = {cell.arm for cell, last in cells if only and not store.done(last)}
        cells = [pair for pair in cells if pair[0].arm not in unfinished - set(only)]
        return cls(study, corpus, store, precision, cells)

    @property
    def title(self) -> str:
        return self.study.title(self.corpus.name)

    @property
    def queue_name(self) -> str:
        return f"{self.title} {digest([last.name for _, last in self.cells])[:8]}"

    def missing(self) -> list[Stage]:
        return self.store.missing(last for _, last in self.cells)

    def workable(self) -> list[Stage]:
        """What is missing, less that which serves only failed cells, in the order of work.

        Seeds go in turn, so that a study that is cut short has whole ones to show. Each starts a
        stage behind the one before, so that the last does not leave all workers but one idle.
        """
        missing, failed = self.missing(), set[Stage]()
        for stage in missing:
            if self.store.status(stage).get("error") or failed & set(stage.parents.values()):
                failed.add(stage)
        alive = (stage for stage in missing if stage.kind == "captions" and stage not in failed)
        stages = self.store.missing(alive) if failed else missing
        return sorted(stages, key=lambda stage: stage.seed + len(list(stage.lineage())))


def exact(settings: Settings, precision: str) -> Settings:
    auto = settings.precision == "auto"
    return settings.model_copy(update={"precision": precision}) if auto else settings


def auto_precision(
    study: Study,
    last_stages: Callable[[str], Iterable[Stage]],
    machine: Callable[[], Machine] = this_machine,
) -> str:
    """That in which more of a study is begun, so that it carries on anywhere, or the faster."""
    store = Store(study.options.out)
    begun = {
        precision: sum(
            2 * store.done(stage) + store.draft(stage).exists()
            for stage in {stage for last in last_stages(precision) for stage in last.lineage()}
        )
        for precision in PRECISIONS
    }
    if len(set(begun.values())) == 1:
        return machine().precision(study.options)
    return max(PRECISIONS, key=begun.__getitem__)


def check_lengths(settings: Settings, corpus: Corpus) -> None:
    every_clip = [clip for clips in corpus.splits.values() for clip in clips]
    longest = max(every_clip, key=lambda clip: clip.seconds)
    if longest.seconds > (limit := catalog.max_seconds(settings)):
        raise InputError(
            f"{longest.path} lasts {longest.seconds:.1f} s, but {settings.encoder.name} takes "
            f"{limit:.1f} s with these settings, and audio is never cut."
        )
