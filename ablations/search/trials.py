"""A search's trials: TPE proposes settings, the store builds them, validation scores them."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import optuna
from optuna.trial import Trial, TrialState

from aac.data.corpus import Corpus
from aac.errors import InputError
from aac.files import digest, read_json
from aac.metrics import Scorer
from aac.settings import Changes, Settings
from ablations.analysis.outcomes import history
from ablations.execution import storage
from ablations.execution.devices import this_machine
from ablations.execution.format1 import OldNames
from ablations.execution.job import Job
from ablations.execution.locating import planner_for
from ablations.execution.plan import begun_in, check_lengths, corpus_of, epochs_meant_for, exact
from ablations.execution.repair import repair
from ablations.execution.store import Store
from ablations.execution.worker import ProcessSpoiltError, Worker
from ablations.stages.captions import CAPTIONS, Captions
from ablations.stages.planner import Planner
from ablations.stages.stage import FITTING_SPLITS, Stage
from ablations.study.cells import resolve
from ablations.study.changes import refuse_unknown
from ablations.study.definition import Definition
from ablations.study.epochs import lengthened
from ablations.study.file import Range

OBJECTIVE = "validation_cider_d"
RANDOM_TRIALS = 6
"""Trials before TPE begins to model the scores."""


class Pruned(BaseException):
    """Stops a trial's stage. Like an interrupt, it is not a failure of that stage."""


@dataclass
class Trials:
    study: Definition
    corpus: Corpus
    """Without its evaluation split."""
    store: Store
    precision: str
    meant_for: int | None
    """How many training clips the preset's epochs are meant for."""
    current: list[Stage] = field(default_factory=list)
    """The last stage of the trial that this process works on."""

    @classmethod
    def of(cls, study: Definition) -> Self:
        if not (ranges := study.ranges):
            raise InputError(f"{study.name} has no ranges to search. Add a [search] table.")
        every = [resolve(study, changes) for changes in extreme_changes(ranges)]
        refuse_unknown(ranges, every)
        for settings in every:
            settings.check()
        corpus, store = corpus_of(study, every), Store(study.options.out)
        corpus = replace(corpus, splits={split: corpus.splits[split] for split in FITTING_SPLITS})

        def defaults(precision: str, meant_for: int | None) -> list[Stage]:
            return [cls(study, corpus, store, precision, meant_for).last({})]

        clips = epochs_meant_for(study, store, defaults)
        begun = begun_in(store, lambda each: defaults(each, clips))
        trials = cls(study, corpus, store, begun or this_machine().precision(study.options), clips)
        repair(store, trials.extremes())
        return trials

    def job(self, opened: dict[str, str], budget: int, deadline: float | None) -> Job:
        """`deadline` is when it stops starting trials, in seconds since the epoch."""
        search = {"name": self.name, "budget": budget, "deadline": deadline}
        search["meant_for"] = self.meant_for
        goals = self.extremes()
        files = {path: value for goal in goals for path, value in goal.identity.files.items()}
        return Job(self.study, self.corpus, self.precision, goals, files | opened, search)

    @property
    def title(self) -> str:
        return self.study.title(self.corpus.name)

    @cached_property
    def name(self) -> str:
        """The same for a larger budget, and another for other ranges, settings or data."""

        def name_of(stages: list[Any]) -> str:
            return f"{self.title} {digest([self.study.ranges, stages])[:8]}"

        if self.store.has_format_1:
            names, ends = OldNames(self.corpus), extreme_changes(self.study.ranges)
            old = name_of([names.of(self.last(end), self.settings(end)) for end in ends])
            if old in storage.study_names(self.store):
                return old
        return name_of([stage.key for stage in self.extremes()])

    @cached_property
    def optuna(self) -> optuna.Study:
        study = storage.open_study(self.store, self.name, "maximize")
        study.pruner = optuna.pruners.MedianPruner(n_startup_trials=3, n_warmup_steps=3)
        return study

    def settings(self, changes: Changes) -> Settings:
        """What a trial with these changes trains with."""
        settings = exact(resolve(self.study, changes), self.precision)
        return lengthened(settings, self.corpus, self.meant_for)

    def last(self, changes: Changes) -> Stage:
        """The stage that captions the validation split under these changes."""
        settings = self.settings(changes)
        settings.check()
        check_lengths(settings, self.corpus)
        return Captions.plan(self._planner, settings, self.study.seeds[0], "validation")

    def extremes(self) -> list[Stage]:
        """The defaults, and each end of each range. Making them finds mistakes in the ranges."""
        return [self.last(changes) for changes in extreme_changes(self.study.ranges)]

    def drain(self, worker: Worker, budget: int, deadline: float | None) -> None:
        while deadline is None or time.time() < deadline:
            with self._next(budget) as trial:
                if trial is None:
                    if not self.optuna.get_trials(False, (TrialState.RUNNING,)):
                        return
                    time.sleep(1)  # To take over, should a peer die in its trial.
                    continue
                try:
                    self._tell(trial, TrialState.COMPLETE, self._try(trial, worker))
                except Pruned:
                    self._tell(trial, TrialState.PRUNED)
                except (InputError, ProcessSpoiltError) as error:
                    trial.set_user_attr("error", str(error))
                    self._tell(trial, TrialState.FAIL)
                    if isinstance(error, ProcessSpoiltError):
                        raise

    def _tell(self, trial: Trial, state: TrialState, value: float | None = None) -> None:
        with self.store.lock(storage.LOCK):
            self.optuna.tell(trial, value, state)

    @cached_property
    def _planner(self) -> Planner:
        return planner_for(self.store, self.corpus, self.study.options.cache_gb)

    @contextmanager
    def _next(self, budget: int) -> Iterator[Trial | None]:
        """Hold a trial whose worker died, or else a new one while the budget lasts."""
        study = self.optuna
        with ExitStack() as held:
            with self.store.lock(storage.LOCK):
                known, trial = study.get_trials(deepcopy=False), None
                # Seeded by the count, or workers would all propose the same settings.
                study.sampler = optuna.samplers.TPESampler(
                    seed=len(known), n_startup_trials=RANDOM_TRIALS, constant_liar=True
                )
                for running in (t for t in known if t.state == TrialState.RUNNING):
                    if held.enter_context(self.store.if_free(self._lock(running.number))):
                        trial = Trial(study, running._trial_id)
                        break
                if trial is None and len(known) < budget:
                    trial = study.ask()
                    held.enter_context(self.store.lock(self._lock(trial.number)))
                if trial:
                    for name, span in self.study.ranges.items():
                        _suggest(trial, name, span)
            yield trial

    def _try(self, trial: Trial, worker: Worker) -> float:
        last = self.last(trial.params)
        self.current = [last]
        repair(self.store, [last])
        reported = set(self.optuna.get_trials(False)[trial.number].intermediate_values)

        def report(_: Any = None, may_prune: bool = True) -> None:
            rows = [row for row in history(self.store, last) if row["epoch"] not in reported]
            with self.store.lock(storage.LOCK):
                for row in rows:
                    trial.report(row[OBJECTIVE], row["epoch"])
                    reported.add(row["epoch"])
                if rows and may_prune and trial.should_prune():
                    raise Pruned

        while missing := self.store.missing([last]):
            stage = missing[0]
            with self.store.lock(stage.name):
                if not self.store.done(stage):
                    self._build(stage, worker, report)
                if error := self.store.error(stage):
                    raise InputError(error)
        report(may_prune=False)
        captions = [caption for caption, _ in read_json(self.store.path(last) / CAPTIONS)]
        scorer = Scorer([clip.captions for clip in self.corpus.splits["validation"]])
        return scorer.score(captions, ["cider_d"])["cider_d"].corpus

    def _build(self, stage: Stage, worker: Worker, report: Any) -> None:
        ours = not self.store.draft(stage).exists()
        try:
            worker.build(stage, report)
        except Pruned:
            if ours:  # Otherwise an interrupted study may be waiting to resume it.
                self.store.discard(self.store.draft(stage))
            raise

    def _lock(self, number: int) -> str:
        return f"trial-{digest(self.name)}-{number}"


def work_on(job: Job, worker: Worker) -> None:
    """Run trials of the launcher's search until its budget is spent."""
    trials = Trials(job.study, job.corpus, worker.store, job.precision, job.search["meant_for"])
    trials.name = job.search["name"]

    def remaining() -> list[Stage]:
        """Any trial may come next, so the caches of all extremes are worth keeping."""
        return [stage for last in trials.current + job.goals for stage in last.lineage()]

    trials.drain(replace(worker, remaining=remaining), job.search["budget"], job.search["deadline"])


def extreme_changes(ranges: dict[str, Range]) -> list[Changes]:
    """No change, and then each end of each range."""
    return [{}, *({name: end} for name, span in ranges.items() for end in _ends(span))]


def _ends(span: Range) -> list[Any]:
    ((kind, values),) = span.items()
    return [float(value) for value in values] if kind in ("log", "uniform") else values


def _suggest(trial: Trial, name: str, span: Range) -> None:
    ((kind, values),) = span.items()
    if kind == "choice":
        trial.suggest_categorical(name, values)
    elif kind == "integer":
        trial.suggest_int(name, *values)
    else:
        trial.suggest_float(name, *values, log=kind == "log")
