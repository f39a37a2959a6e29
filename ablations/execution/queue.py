"""The queue: an Optuna study with a trial for each stage that the store lacks.

A trial changes hands only under its stage's lock. So a running trial whose lock is free has lost
its worker, and needs no heartbeat to say so. A trial's value is the seconds that its stage took.
"""

import time
from collections.abc import Callable
from contextlib import suppress

from optuna.distributions import CategoricalDistribution
from optuna.exceptions import UpdateFinishedTrialError
from optuna.trial import FrozenTrial, TrialState, create_trial

from ablations.execution import storage
from ablations.execution.work import ANY, DEVICE, HOST, Work
from ablations.stages.kinds import KINDS
from ablations.stages.stage import Stage

LONGEST_PAUSE = 3.0
"""Seconds between looks at the queue, at most, while others hold all that is ready."""
PATIENCE = 5.0
"""Seconds that a GPU's worker stays idle before it takes a stage that needs no GPU."""


class Queue:
    def __init__(self, work: Work) -> None:
        self._work, self._store = work, work.store
        study = storage.open_study(work.store, work.name, "minimize", storage.QUEUE)
        # Only the storage lets a worker claim one particular trial: the first that is ready.
        self._storage, self._id = study._storage, study._study_id

    def fill(self) -> list[tuple[int, Stage]]:
        """Make the queue follow the store. Returns its unfinished trials' ids, in order of work."""
        with self._store.lock(storage.LOCK):
            needed = {stage.name: stage for stage in self._work.workable()}
            states = (TrialState.WAITING, TrialState.RUNNING)
            live = {
                trial.user_attrs["stage"]: trial._trial_id
                for trial in self._storage.get_all_trials(self._id, False, states)
                if self._keep(trial, trial.user_attrs["stage"] in needed)
            }
            for name, stage in needed.items():
                if name not in live:
                    notes = {"stage": name, "label": stage.label}
                    waiting = create_trial(
                        state=TrialState.WAITING,
                        params={"kind": stage.kind},
                        distributions={"kind": CategoricalDistribution(list(KINDS))},
                        user_attrs=notes,
                    )
                    live[name] = self._storage.create_new_trial(self._id, waiting)
        return [(live[name], stage) for name, stage in needed.items()]

    def drain(self, build: Callable[[Stage], None], role: str = ANY) -> None:
        """Build whatever is ready and free until nothing is left, taking over from dead peers."""
        idle_since = time.monotonic()
        while trials := [(n, s) for n, s in self.fill() if not (role == HOST and s.needs_device)]:
            if role == DEVICE and time.monotonic() - idle_since < PATIENCE:
                trials = [(trial, stage) for trial, stage in trials if stage.needs_device]
            if sum(self._try(trial, stage, build) for trial, stage in trials):
                idle_since = time.monotonic()
            else:
                time.sleep(min(LONGEST_PAUSE, 0.05 + (time.monotonic() - idle_since) / 10))

    def _try(self, trial: int, stage: Stage, build: Callable[[Stage], None]) -> bool:
        store = self._store
        if store.done(stage) or not all(map(store.done, stage.parents.values())):
            return False
        with store.if_free(stage.name) as free:
            if not free or store.done(stage) or store.status(stage).get("error"):
                return False
            with store.lock(storage.LOCK):
                if not self._set(trial, TrialState.RUNNING):
                    return False
            start = time.monotonic()
            build(stage)
            with store.lock(storage.LOCK):
                self._close(trial, stage.name, time.monotonic() - start)
        return True

    def _keep(self, trial: FrozenTrial, needed: bool) -> bool:
        if needed and trial.state == TrialState.WAITING:
            return True
        with self._store.if_free(trial.user_attrs["stage"]) as free:
            if free:
                self._close(trial._trial_id, trial.user_attrs["stage"])
            return not free

    def _close(self, trial: int, name: str, seconds: float = 0.0) -> None:
        if (self._store.root / name).exists():
            self._set(trial, TrialState.COMPLETE, [seconds])
        else:
            self._set(trial, TrialState.FAIL)

    def _set(self, trial: int, state: TrialState, values: list[float] | None = None) -> bool:
        with suppress(UpdateFinishedTrialError):
            return self._storage.set_trial_state_values(trial, state, values)
        return False
