"""A search's trials: TPE proposes settings, the store builds them, validation scores them."""

import time
from collections.abc import Callable, Iterator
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
from ablations.analysis.scoring import history
from ablations.api.study import Study
from ablations.execution import storage
from ablations.execution.plan import auto_precision, check_lengths, exact
from ablations.execution.store import Store
from ablations.execution.worker import DeviceLostError
from ablations.stages.stage import FITTING_SPLITS, Stage, Stages
from ablations.study.cells import resolve
from ablations.study.changes import Changes
from ablations.study.file import Range

OBJECTIVE = "validation_cider_d"
RANDOM_TRIALS = 6
"""Trials before TPE begins to model the scores."""
Build = Callable[[Stage, Callable[[Any], None]], None]


@dataclass
class Trials:
    study: Study
    corpus: Corpus
    """Without its evaluation split."""
    store: Store
    precision: str = ""
    _current: list[Stage] = field(default_factory=list)

    @classmethod
    def of(cls, study: Study, precision: str = "") -> Self:
        if not set(study.file.search.ranges) - set(study.options.set):
            raise InputError(f"{study.name} has no ranges to search. Add a [search] table.")
        corpus = study.corpus()
        corpus = replace(corpus, splits={split: corpus.splits[split] for split in FITTING_SPLITS})
        trials = cls(study, corpus, Store(study.options.out), precision)
        trials.precision = precision or auto_precision(
            study, lambda each: [replace(trials, precision=each).last({})]
        )
        return trials

    @property
    def ranges(self) -> dict[str, Range]:
        """`--set` fixes a setting, and so takes it out of the search."""
        ranges = self.study.file.search.ranges
        return {name: span for name, span in ranges.items() if name not in self.study.options.set}

    @property
    def title(self) -> str:
        return self.study.title(self.corpus.name)

    @cached_property
    def name(self) -> str:
        """The same for a larger budget, and another for other ranges, settings or data."""
        return f"{self.title} {digest([self.ranges, [s.name for s in self.extremes()]])[:8]}"

    @cached_property
    def optuna(self) -> optuna.Study:
        study = storage.open_study(self.store, self.name, "maximize")
        study.pruner = optuna.pruners.MedianPruner(n_startup_trials=3, n_warmup_steps=3)
        return study

    def last(self, changes: Changes) -> Stage:
        """The stage that captions the validation split under these changes."""
        settings = exact(resolve(self.study, changes), self.precision)
        check_lengths(settings, self.corpus)
        return self._stages.captions(settings, self.study.seeds[0], "validation")

    def extremes(self) -> list[Stage]:
        """The defaults, and each end of each range. Making them finds mistakes in the ranges."""
        ends = [{name: end} for name, span in self.ranges.items() for end in _ends(span)]
        return [self.last(changes) for changes in [{}, *ends]]

    def remaining(self) -> list[Stage]:
        """Any trial may come next, so the caches of all extremes are worth keeping."""
        return [s for last in self._current + self.extremes() for s in last.lineage()]

    def drain(self, build: Build, budget: int, deadline: float | None) -> None:
        while deadline is None or time.time() < deadline:
            with self._next(budget) as trial:
                if trial is None:
                    if not self.optuna.get_trials(False, (TrialState.RUNNING,)):
                        return
                    time.sleep(1)  # to take over, should a peer die in its trial
                    continue
                try:
                    self._tell(trial, TrialState.COMPLETE, self._try(trial, build))
                except optuna.TrialPruned:
                    self._tell(trial, TrialState.PRUNED)
                except (InputError, DeviceLostError) as error:
                    trial.set_user_attr("error", str(error))
                    self._tell(trial, TrialState.FAIL)
                    if isinstance(error, DeviceLostError):
                        raise

    def _tell(self, trial: Trial, state: TrialState, value: float | None = None) -> None:
        with self.store.lock(storage.LOCK):
            self.optuna.tell(trial, value, state)

    @cached_property
    def _stages(self) -> Stages:
        return Stages(self.corpus, self.study.options.cache_gb)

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
                    for name, span in self.ranges.items():
                        _suggest(trial, name, span)
            yield trial

    def _try(self, trial: Trial, build: Build) -> float:
        last = self.last(trial.params)
        self._current = [last]
        reported = set(self.optuna.get_trials(False)[trial.number].intermediate_values)

        def report(_: Any = None, may_prune: bool = True) -> None:
            rows = [row for row in history(self.store, last) if row["epoch"] not in reported]
            with self.store.lock(storage.LOCK):
                for row in rows:
                    trial.report(row[OBJECTIVE], row["epoch"])
                    reported.add(row["epoch"])
                if rows and may_prune and trial.should_prune():
                    raise optuna.TrialPruned

        while missing := self.store.missing([last]):
            stage = missing[0]
            with self.store.lock(stage.name):
                if not self.store.done(stage):
                    build(stage, report)
                if error := self.store.error(stage):
                    raise InputError(error)
        report(may_prune=False)
        captions = [caption for caption, _ in read_json(self.store.path(last) / "captions.json")]
        scorer = Scorer([clip.captions for clip in self.corpus.splits["validation"]])
        return scorer.score(captions, ["cider_d"])["cider_d"].corpus

    def _lock(self, number: int) -> str:
        return f"trial-{digest(self.name)}-{number}"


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
