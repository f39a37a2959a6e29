"""Finds damaged files in the store, so that what they held is made again."""

from collections.abc import Iterable

from aac.files import link
from aac.progress import console
from ablations.execution.integrity import is_whole
from ablations.execution.space import FREED
from ablations.execution.store import RECORD, Store
from ablations.stages.captions import Captions
from ablations.stages.stage import WEIGHTS, Stage, with_ancestors


def repair(store: Store, goals: Iterable[Stage]) -> None:
    """Set aside each finished stage behind these goals that has a missing or cut-off file."""
    every = with_ancestors(goals)
    stages = [stage for stage in every if store.done(stage)]
    for record in (store.draft(stage) / RECORD for stage in every if store.is_freed(stage)):
        if not is_whole(record):
            store.set_aside(record, record)
    for stage in stages:
        if isinstance(stage, Captions) and store.done(model := stage.parents["model"]):
            copy, original = store.path(stage) / "model" / WEIGHTS, store.path(model) / WEIGHTS
            if not original.exists() and is_whole(copy):
                link(copy, original)
                console.print(f"{original} was missing, and is restored from {copy}.")
    for stage in stages:
        freed = (store.path(stage) / "model" / FREED).exists()
        names = [name for name in stage.outputs if not (freed and name.startswith("model/"))]
        paths = (store.path(stage) / name for name in (RECORD, *names))
        if damaged := next((path for path in paths if not is_whole(path)), None):
            store.set_aside(store.path(stage), damaged, keep=not stage.is_cache)
